"""The record of a run, and its regret."""

import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array, Indices
from banditfw.research.comparator import Comparator

SLOPE_MARGIN = 0.1  # a fit over a few decades may miss an asymptotic exponent by this much


class Trace:
    """What `simulate` returns. All but `losses` is computed on first use. Rounds count from 0.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(2), feedback=bfw.Gradient())
        >>> trace = bfw.simulate(learner, bfw.LinearLosses([[1, 0], [1, 0], [0, 1]]))
        >>> trace.losses.round(2), trace.best_point, trace.gap
        (array([0.5 , 0.25, 0.93]), array([0., 1.]), 0.0)
        >>> round(trace.regret, 2), round(trace.dynamic_regret([2]), 2)
        (0.68, 1.68)
    """

    losses: Array
    """For each round, the mean loss of the points played, without reading noise."""

    def __init__(self, losses: Array, comparator: Comparator, points: Array | None) -> None:
        self.losses = losses
        self._comparator, self._points = comparator, points
        self._game, self._shape = comparator.game, comparator.view.domain.shape

    @property
    def points(self) -> Array:
        """The decision of each round, before its loss was seen. It needs `keep_points=True`."""
        if self._points is None:
            raise AttributeError("the points were not kept: pass keep_points=True to simulate")
        return self._points.reshape(-1, *self._shape)

    @property
    def best_point(self) -> Array:
        """The fixed point of the set with the least total loss."""
        return self._comparator.solution[0].reshape(self._shape).copy()

    @property
    def gap(self) -> float | None:
        """No fixed point beats `best_point` by more than this; None without gradients."""
        return None if self._game.total_gradient is None else self._comparator.solution[1]

    @cached_property
    def regret_curve(self) -> Array:
        """The running sum of the losses minus those of `best_point`."""
        return np.cumsum(self.losses - self._comparator.losses)

    @property
    def regret(self) -> float:
        """The total loss minus that of `best_point`."""
        return float(self.regret_curve[-1])

    def interval_regret(self, a: int, b: int) -> float:
        """Return the regret of rounds a to b - 1, against their own best point."""
        a, b = checks.count("a", a, least=0), checks.count("b", b, least=0)
        if not a < b <= self.losses.size:
            raise ValueError(f"an interval needs a < b <= {self.losses.size}, not {a} and {b}")
        best = Comparator(self._game, self._comparator.view, a, b)
        return float((self.losses[a:b] - best.losses).sum())

    def dynamic_regret(self, breaks: Iterable[int]) -> float:
        """Return the regret against the best point of each segment.

        Args:
            breaks: The first round of each later segment, in order.
        """
        checks.instance("breaks", breaks, Iterable, "a list of rounds, such as [500]")
        firsts, horizon = [checks.count("each break", x, least=0) for x in breaks], self.losses.size
        if firsts[:1] != [0]:
            firsts.insert(0, 0)
        segments = list(itertools.pairwise([*firsts, horizon]))
        if any(a >= b for a, b in segments):
            raise ValueError(f"breaks must increase, and lie below the horizon of {horizon}")
        return sum(self.interval_regret(a, b) for a, b in segments)

    def regret_against(self, point: ArrayLike) -> float:
        """Return the total loss minus that of a point, or of a point for each round."""
        axis = "columns" if hasattr(point, "columns") else "index"
        point = self._comparator.view.in_order("point", point, axis=axis)
        given, horizon = checks.finite_array("point", point), self.losses.size
        if given.shape == (horizon, *self._shape):
            theirs = np.array([self._game.value(t, x.ravel()) for t, x in enumerate(given)])
        else:
            fixed = checks.numbers("point", given, self._shape).ravel()
            theirs = self._game.values(fixed, 0, horizon)
        return float((self.losses - theirs).sum())

    def __repr__(self) -> str:
        return f"Trace(rounds={self.losses.size}, total_loss={self.losses.sum():.6g})"


def spaced(last: int, n: int, *, log: bool = False, first: int = 1) -> Indices:
    """Return up to n whole numbers that end at the last."""
    return np.unique((np.geomspace if log else np.linspace)(first, last, n).round().astype(int))


def fitted_slope(x: Any, y: Any) -> float:
    """Return the exponent of the power law that fits best."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])
