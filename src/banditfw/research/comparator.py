"""The best fixed point in hindsight, on a dense set or on a factored one."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from banditfw._core.factors import Sum, frobenius, inner
from banditfw._core.low_rank import LowRank
from banditfw._core.messages import warn
from banditfw._core.randomness import make_stream
from banditfw._core.types import Array, FlatMap
from banditfw.research.streams.stream import BoundStream, FactoredStream
from banditfw.sets.domain import ConvexSet
from banditfw.sets.factored.base import FactoredSet, ProjectedStep
from banditfw.solvers.blended_pairwise import BlendedPairwise

_TOLERANCE = 1e-10  # the search ends when the duality gap is this share of the gap at the centre
_KINK_TOLERANCE = 1e-6  # cutting planes stop sooner, since their linear programmes are no finer
_FIRST_STEPS = 30
_MAX_STEPS = 2000
_PATIENCE = 200  # the gap must halve within this many passes over a user's stream
_MAX_RESTARTS = 5
_MAX_PLANES = 300
_FACTORED_TOLERANCE = 1e-8  # the same for the search on factors
LOOSE = 1e-3  # a final gap above this share draws a warning
_MAX_RANK = 200
_STEPS_BETWEEN_GAPS = 10
_FACTORED_PATIENCE = 6  # the gap must halve within this many of its measurements


class _Stalled(Exception):
    pass


def comparator_of(
    stream: BoundStream | FactoredStream, domain: ConvexSet
) -> "Comparator | FactoredComparator":
    """Search on factors wherever both the set and the losses allow it."""
    factored = stream if isinstance(stream, FactoredStream) else stream.factored
    region = domain._on_factors()
    if factored is not None and region is not None:
        return FactoredComparator(factored, region, 0, stream.horizon)
    return Comparator(cast(BoundStream, stream), domain, 0, stream.horizon)


class Comparator:
    """The best point for rounds first to stop - 1, found on first use and certified by its gap."""

    def __init__(self, stream: BoundStream, domain: ConvexSet, first: int, stop: int) -> None:
        self.stream, self.domain, self._rounds = stream, domain, (first, stop)

    def between(self, first: int, stop: int) -> "Comparator":
        return Comparator(self.stream, self.domain, first, stop)

    @property
    def gap(self) -> float | None:
        return None if self.stream.total_gradient is None else self.solution[1]

    @cached_property
    def solution(self) -> tuple[Array, float | None]:
        """The flat point and its duality gap."""
        if self.stream.total_gradient is None:
            from banditfw.search.minimize import minimize  # SciPy's optimisers load slowly

            return minimize(self._total, self.domain, noise="exact", seed=0).x.ravel(), None
        gradient = self.stream.total_gradient(*self._rounds)
        solver = BlendedPairwise(gradient, self.domain._flat_lmo, self.domain.center.ravel())
        x, gap = self._smooth(solver) if self.stream.is_smooth else self._any_convex(solver)
        if gap > LOOSE * self._scale(solver, x) and not solver.converged(0):
            warn_of_gap(gap, "losses have kinks or many coordinates")
        return x, gap

    @cached_property
    def losses(self) -> Array:
        return self.stream.values(self.solution[0], *self._rounds)

    def _smooth(self, solver: BlendedPairwise) -> tuple[Array, float]:
        solver.solve(_TOLERANCE, _FIRST_STEPS)
        if not solver.converged(_TOLERANCE) and self.domain._projector is not None:
            near = projected_descent(
                solver.gradient_at, self.domain._projector.project, solver.x, 500
            )
            polished = BlendedPairwise(solver.gradient_at, self.domain._flat_lmo, near)
            polished.first_gap = solver.first_gap
            solver = polished if polished.gap < solver.gap else solver
        solver.solve(_TOLERANCE, _MAX_STEPS - _FIRST_STEPS)
        return solver.x, solver.gap

    def _any_convex(self, solver: BlendedPairwise) -> tuple[Array, float]:
        """Treat the losses as smooth while that makes progress, and then use cutting planes."""
        gradient, attempt = solver.gradient_at, solver
        for _ in range(_MAX_RESTARTS):  # a steep centre inflates the first gap
            attempt.gradient_at = watchdog = _Watchdog(gradient, self.domain._flat_lmo)
            try:
                x, gap = self._smooth(attempt)
            except _Stalled:
                x, gap = watchdog.best
            if gap > _TOLERANCE * attempt.first_gap or gap <= _KINK_TOLERANCE * abs(self._total(x)):
                break
            attempt = BlendedPairwise(gradient, self.domain._flat_lmo, x)
        wanted = _KINK_TOLERANCE * self._scale(solver, x)
        if gap <= wanted:
            return x, gap
        from banditfw.solvers.cutting_planes import cutting_planes

        return cutting_planes(self._total, gradient, self.domain._flat_lmo, x, wanted, _MAX_PLANES)

    def _scale(self, solver: BlendedPairwise, x: Array) -> float:
        return min(solver.first_gap, max(abs(self._total(x)), 1.0))

    def _total(self, x: Array) -> float:
        return float(self.stream.values(x.ravel(), *self._rounds).sum())


class _Watchdog:
    """A gradient that keeps the point with the least gap, and raises once that stops falling."""

    def __init__(self, gradient: FlatMap, lmo: FlatMap) -> None:
        self._gradient, self._lmo = gradient, lmo
        self.best: tuple[Array, float] = np.empty(0), np.inf
        self._to_beat, self._calls_left = np.inf, _PATIENCE

    def __call__(self, x: Array) -> Array:
        if self._calls_left == 0:
            raise _Stalled
        self._calls_left -= 1
        slope = self._gradient(x)
        gap = np.inf
        if np.isfinite(slope).all():
            gap = max(float(slope @ (x - self._lmo(slope))), 0.0)
        if gap < self.best[1] or not self.best[0].size:
            self.best = x, gap
        if gap < self._to_beat:
            self._to_beat, self._calls_left = gap / 2, _PATIENCE
        return slope


def projected_descent(
    gradient: FlatMap, project: Callable[[Array], None], x: Array, steps: int
) -> Array:
    """Take steps whose size follows the local curvature, and stop once x no longer moves."""
    slope = gradient(x)
    step_size = 1e-3 * float(np.linalg.norm(x) or 1) / float(np.linalg.norm(slope))
    for _ in range(steps):
        ahead = x - step_size * slope
        project(ahead)
        new_slope = gradient(ahead)
        moved = float(np.linalg.norm(ahead - x))
        if moved <= 1e-14 * np.linalg.norm(x):
            break
        if not math.isfinite(change := float(np.linalg.norm(new_slope - slope))):
            step_size /= 4
            continue
        if step_size * change <= 2 * moved:  # otherwise the step overshot
            x, slope = ahead, new_slope
        step_size = min(1.5 * step_size, 0.7 * moved / (change or 1e-300))
    return x


def warn_of_gap(gap: float, cause: str) -> None:
    warn(
        f"the best fixed point is certified only to within {gap:.3g}, so the regret may be "
        f"understated by that much: its search is slow where {cause}. If you know a better point, "
        "use regret_against"
    )


class FactoredComparator:
    """As `Comparator`. It searches the whole set, whatever the `max_rank` of its learners."""

    def __init__(self, stream: FactoredStream, region: FactoredSet, first: int, stop: int) -> None:
        self._stream, self._region, self._rounds = stream, region, (first, stop)

    def between(self, first: int, stop: int) -> "FactoredComparator":
        return FactoredComparator(self._stream, self._region, first, stop)

    @cached_property
    def solution(self) -> tuple[LowRank, float]:
        if not self._stream.has_gradient:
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
        return self.solution[1] if self._stream.has_gradient else None

    @cached_property
    def losses(self) -> Array:
        return self._stream.values(self.solution[0], *self._rounds)

    def _gradient(self, x: LowRank) -> Sum:
        return Sum.of((self._stream.gradient(t, x) for t in range(*self._rounds)), x.shape)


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
    step, tries_left = 0.1 * region.outer_radius**2 / (first_gap or 1.0), _FACTORED_PATIENCE
    while tries_left and least > _FACTORED_TOLERANCE * first_gap:
        for _ in range(_STEPS_BETWEEN_GAPS):
            earlier = x, gradient
            x = ProjectedStep(region, x, gradient, stream).take(step, _MAX_RANK)
            move = region.diagonal(x - earlier[0])
            gradient = gradient_at(x)
            curvature = inner(gradient, move) - inner(earlier[1], move)
            secant = frobenius(move) ** 2 / curvature if curvature > 0 else math.inf
            step = min(2 * step, secant, 1e6 * region.outer_radius**2 / first_gap)
        if (gap := _gap(region, x, gradient)) < least:
            best, least = x, gap
        to_beat, tries_left = (
            (gap / 2, _FACTORED_PATIENCE) if gap < to_beat else (to_beat, tries_left - 1)
        )
    return best, least, first_gap


def _gap(region: FactoredSet, x: LowRank, gradient: Sum) -> float:
    return max(inner(gradient, x - region.vertex(gradient)), 0.0)
