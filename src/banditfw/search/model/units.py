"""The coordinates that the models work in."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from banditfw._core.types import Array
from banditfw.search.gaussian_process.surrogate import Coordinates
from banditfw.search.problem import Problem
from banditfw.search.space.variables import Choice, codec_of
from banditfw.search.trials import TrialRecord

CURRENT, NOW = -2, -1  # the two contexts that follow those of the rows


class Units:
    """Each range becomes [0, 1].

    What the rows recorded, but a trial does not choose, gives further coordinates: their order
    under drift, and any variable that has since been dropped. Predictions are for how those stand
    now, so what a dropped variable did is not credited to the others.
    """

    def __init__(self, problem: Problem, rows: list[TrialRecord], points: Array) -> None:
        ranges = problem.layout.ranges
        self._lower, self.unordered = ranges.lower, ranges.unordered
        # A variable that is pinned has no range of its own, but earlier rows may have varied it.
        spread = abs(points - ranges.lower).max(axis=0, initial=0)
        self.width = np.where((ranges.upper == ranges.lower) & (spread > 0), spread, ranges.width)
        context = list(_dropped_variables(problem, rows))
        if problem.assumed.drifting:
            span = 2 ** math.ceil(math.log2(max(len(rows), 32)))
            context.append((np.r_[: len(rows) + 1, len(rows)] / span, False))
        self.has_context = bool(context)
        self._context = np.array([values for values, _ in context]).T
        unordered = np.append(self.unordered, [is_choice for _, is_choice in context]) > 0
        amounts = np.append(problem.layout.amounts, [False] * len(context)) > 0
        self.coordinates = Coordinates(unordered, amounts)

    def of(self, points: Array, rows: Any = None) -> Array:
        """Scale points, in the context of these rows or else in the present one."""
        scaled = (points - self._lower) / self.width
        if not self.has_context:
            return scaled
        return np.hstack(
            [scaled, self._context[np.full(len(points), NOW if rows is None else rows)]]
        )

    def per_variable(self, gradients: Array) -> Array:
        return gradients[:, : self.width.size] / self.width


def _dropped_variables(problem: Problem, rows: list[TrialRecord]) -> Iterator[tuple[Array, bool]]:
    """Yield each one's scaled value in every context, and whether it was a choice."""
    for name, held in problem.retired.held.items():
        settings = [*(row.setting for row in rows), problem.options.x0 or {}, {}]
        variable = problem.retired.variables[name]
        encode = codec_of(variable).encode
        values = np.array([encode(name, setting.get(name, held)) for setting in settings])
        if width := np.ptp(values):
            yield (values - values.min()) / width, isinstance(variable, Choice)
