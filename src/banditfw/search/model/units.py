"""The coordinates that the models work in."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search.gaussian_process.fit import Coordinates
from banditfw.search.gaussian_process.warps import Stretch
from banditfw.search.problem import Problem
from banditfw.search.space.variables import Choice, Variable, codec_of, log_share
from banditfw.search.trials import TrialRecord

CURRENT, NOW = -2, -1  # the two contexts that follow those of the rows
PINCH = 0.05  # above this share of its range, an ingredient's scale may become logarithmic
_TRIED_SINGLY = 4  # with more ranges whose scale is open, all take the same one


class Covariate(NamedTuple):
    """A coordinate that the rows recorded, but that a trial does not choose."""

    values: Array  # in each row, and then in `CURRENT` and `NOW`
    unordered: bool = False
    log_share: float = 0.0
    pinch: float = 0.0


class Units:
    """Each range becomes [0, 1].

    Further coordinates are the context, any variable that has since been dropped, and the rows'
    order under drift. Predictions are for how those stand now, so what they did is not credited
    to the variables.
    """

    def __init__(
        self, problem: Problem, rows: list[TrialRecord], points: Array, context: Mapping[str, Any]
    ) -> None:
        ranges, self._variables = problem.layout.ranges, problem.context_variables
        self._lower, self.unordered = ranges.lower, ranges.unordered
        # A variable that is pinned has no range of its own, but earlier rows may have varied it.
        spread = abs(points - ranges.lower).max(axis=0, initial=0)
        self.width = np.where((ranges.upper == ranges.lower) & (spread > 0), spread, ranges.width)
        settings = [*(row.setting for row in rows), context, context]
        covariates = [_context(name, x, settings) for name, x in self._variables.items()]
        covariates += _dropped_variables(problem, rows)
        if problem.assumed.drifting:
            span = 2 ** math.ceil(math.log2(max(len(rows), 32)))
            covariates.append(Covariate(np.r_[: len(rows) + 1, len(rows)] / span))
        self.has_covariates = bool(covariates)
        self._context = np.array([x.values for x in covariates]).T
        self.coordinates = _coordinates(problem, self.width, covariates)

    def of(self, points: Array, rows: Any = None) -> Array:
        """Scale points, in the context of these rows or else in the present one."""
        scaled = (points - self._lower) / self.width
        if not self.has_covariates:
            return scaled
        return np.hstack(
            [scaled, self._context[np.full(len(points), NOW if rows is None else rows)]]
        )

    def undone(self, scaled: Array) -> Array:
        return self._lower + scaled[:, : self.width.size] * self.width

    def within(self, points: Array, contexts: Sequence[Mapping[str, Any]]) -> Array:
        """Scale points, each in a context of its own."""
        scaled = self.of(points)
        for j, (name, variable) in enumerate(self._variables.items(), self.width.size):
            scaled[:, j] = _context(name, variable, contexts).values
        return scaled

    def gaps(self, point: Array, row: int, other: Array) -> tuple[float, float]:
        """Return how far a row lies from another point, and its context from the present one.

        Each is the largest share of a range, in the logarithm where that may be the scale.
        """
        unordered, given, options = self.coordinates
        stretch = Stretch(np.where(given > 0, given, options.max(axis=0, initial=0)))
        a, b = stretch(self.of(np.array([point, other]), [row, NOW]))
        gaps, d = np.where(unordered, a != b, abs(a - b)), self.width.size
        return gaps[:d].max(), gaps[d : d + len(self._variables)].max(initial=0)

    def per_variable(self, gradients: Array) -> Array:
        return gradients[:, : self.width.size] / self.width


def _coordinates(problem: Problem, width: Array, covariates: list[Covariate]) -> Coordinates:
    ranges = problem.layout.ranges
    unordered = np.append(ranges.unordered, [x.unordered for x in covariates]) > 0
    shares = np.append(ranges.log_share, [x.log_share for x in covariates])
    pinches = np.append(ranges.lower / width, [x.pinch for x in covariates])
    amounts = np.append(problem.layout.amounts, [False] * len(covariates)) * (shares < 1)
    undecided = (shares > 0) & (shares < 1)
    groups = np.diag(undecided)[undecided] if undecided.sum() <= _TRIED_SINGLY else undecided[None]
    options = np.vstack([PINCH * amounts, groups * pinches])
    return Coordinates(unordered, (shares == 1) * pinches, options[options.any(axis=1)])


def _context(name: str, variable: Variable, settings: Sequence[Mapping[str, Any]]) -> Covariate:
    """A run that failed may lack its context, and so may the present. The middle stands in."""
    (lower, upper, *_), encode, _ = codec_of(variable)
    middle, width = (lower + upper) / 2, upper - lower or 1.0
    values = np.array([encode(name, x[name]) if name in x else middle for x in settings])
    return Covariate(
        (values - lower) / width, isinstance(variable, Choice), log_share(variable), lower / width
    )


def _dropped_variables(problem: Problem, rows: list[TrialRecord]) -> Iterator[Covariate]:
    for name, held in problem.retired.held.items():
        settings = [*(row.setting for row in rows), problem.options.x0 or {}, {}]
        variable = problem.retired.variables[name]
        encode = codec_of(variable).encode
        values = np.array([encode(name, setting.get(name, held)) for setting in settings])
        if width := np.ptp(values):
            yield Covariate((values - values.min()) / width, isinstance(variable, Choice))
