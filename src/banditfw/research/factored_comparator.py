"""The best fixed point in hindsight, on a factored set."""

import math
from collections.abc import Callable
from functools import cached_property

from banditfw._core.factors import Sum, frobenius, inner
from banditfw._core.low_rank import LowRank
from banditfw._core.messages import warn
from banditfw._core.randomness import make_stream
from banditfw._core.types import Array
from banditfw.research.streams.stream import FactoredGame
from banditfw.sets.factored.base import FactoredSet
from banditfw.sets.factored.projection import ProjectedStep

_TOLERANCE = 1e-8  # the search ends when the duality gap is this share of the gap at the centre
LOOSE = 1e-3  # a final gap above this share draws a warning
_MAX_RANK = 200
_STEPS_BETWEEN_GAPS = 10
_PATIENCE = 6  # the gap must halve within this many of its measurements


def warn_of_gap(gap: float, cause: str) -> None:
    warn(
        f"the best fixed point is certified only to within {gap:.3g}, so the regret may be "
        f"understated by that much: its search is slow where {cause}. If you know a better point, "
        "use regret_against"
    )


class FactoredComparator:
    """As `Comparator`. It searches the whole set, whatever the `max_rank` of its learners."""

    def __init__(self, game: FactoredGame, region: FactoredSet, first: int, stop: int) -> None:
        self._game, self._region, self._rounds = game, region, (first, stop)

    def between(self, first: int, stop: int) -> "FactoredComparator":
        return FactoredComparator(self._game, self._region, first, stop)

    @cached_property
    def solution(self) -> tuple[LowRank, float]:
        if not self._game.has_gradient:
            raise ValueError(
                "on a factored set, the best fixed point can only be found with the losses' "
                "gradient: give FunctionLosses gradient=, or use regret_against"
            )
        x, gap, first_gap = _descend(self._region, self._gradient)
        if gap > LOOSE * first_gap:
            warn_of_gap(gap, "it has a high rank, or losses have kinks")
        return x, gap

    @property
    def gap(self) -> float | None:
        return self.solution[1] if self._game.has_gradient else None

    @cached_property
    def losses(self) -> Array:
        return self._game.values(self.solution[0], *self._rounds)

    def _gradient(self, x: LowRank) -> Sum:
        return Sum.of((self._game.gradient(t, x) for t in range(*self._rounds)), x.shape)


def _descend(
    region: FactoredSet, gradient_at: Callable[[LowRank], Sum]
) -> tuple[LowRank, float, float]:
    """Take projected steps, by the inverse of the curvature along the last step.

    Return the point with the least duality gap, that gap, and the gap at the centre.
    """
    x, stream = region.center, make_stream(0)
    gradient = gradient_at(x)
    best, least = x, _gap(region, x, gradient)
    first_gap = to_beat = least
    step, tries_left = 0.1 * region.outer_radius**2 / (first_gap or 1.0), _PATIENCE
    while tries_left and least > _TOLERANCE * first_gap:
        for _ in range(_STEPS_BETWEEN_GAPS):
            earlier = x, gradient
            x = ProjectedStep(region, x, gradient, stream).take(step, _MAX_RANK)
            move, gradient = region.diagonal(x - earlier[0]), gradient_at(x)
            curvature = inner(gradient, move) - inner(earlier[1], move)
            secant = frobenius(move) ** 2 / curvature if curvature > 0 else math.inf
            step = min(2 * step, secant, 1e6 * region.outer_radius**2 / first_gap)
        if (gap := _gap(region, x, gradient)) < least:
            best, least = x, gap
        to_beat, tries_left = (gap / 2, _PATIENCE) if gap < to_beat else (to_beat, tries_left - 1)
    return best, least, first_gap


def _gap(region: FactoredSet, x: LowRank, gradient: Sum) -> float:
    return max(inner(gradient, x - region.vertex(gradient)), 0.0)
