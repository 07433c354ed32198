"""The best fixed point in hindsight."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from banditfw._core.types import Array, FlatMap
from banditfw.research.factored_comparator import LOOSE, FactoredComparator, warn_of_gap
from banditfw.research.streams.stream import FactoredGame, Game
from banditfw.sets.view import SetView
from banditfw.solvers.blended_pairwise import BlendedPairwise

_TOLERANCE = 1e-10  # the search ends when the duality gap is this share of the gap at the centre
_KINK_TOLERANCE = 1e-6  # cutting planes stop sooner, since their linear programmes are no finer
_FIRST_STEPS = 30
_MAX_STEPS = 2000
_PATIENCE = 200  # the gap must halve within this many passes over a user's stream
_MAX_RESTARTS = 5
_MAX_PLANES = 300


class _Stalled(Exception):
    pass


def comparator_of(game: Game | FactoredGame, view: SetView) -> "Comparator | FactoredComparator":
    """Search on factors wherever both the set and the losses allow it."""
    factored, region = game if isinstance(game, FactoredGame) else game.factored, view.on_factors
    if factored is not None and region is not None:
        return FactoredComparator(factored, region, 0, game.horizon)
    return Comparator(cast(Game, game), view, 0, game.horizon)


class Comparator:
    """The best point for rounds first to stop - 1, found on first use and certified by its gap."""

    def __init__(self, game: Game, view: SetView, first: int, stop: int) -> None:
        self.game, self.view, self._rounds = game, view, (first, stop)

    def between(self, first: int, stop: int) -> "Comparator":
        return Comparator(self.game, self.view, first, stop)

    @property
    def gap(self) -> float | None:
        return None if self.game.total_gradient is None else self.solution[1]

    @cached_property
    def solution(self) -> tuple[Array, float | None]:
        """The flat point and its duality gap."""
        if self.game.total_gradient is None:
            from banditfw.search.minimize import minimize  # SciPy's optimisers load slowly

            return minimize(self._total, self.view.domain, noise="exact", seed=0).x.ravel(), None
        gradient = self.game.total_gradient(*self._rounds)
        solver = BlendedPairwise(gradient, self.view.lmo, self.view.domain.center.ravel())
        x, gap = self._smooth(solver) if self.game.is_smooth else self._any_convex(solver)
        if gap > LOOSE * self._scale(solver, x) and not solver.converged(0):
            warn_of_gap(gap, "losses have kinks or many coordinates")
        return x, gap

    @cached_property
    def losses(self) -> Array:
        return self.game.values(self.solution[0], *self._rounds)

    def _smooth(self, solver: BlendedPairwise) -> tuple[Array, float]:
        solver.solve(_TOLERANCE, _FIRST_STEPS)
        if not solver.converged(_TOLERANCE) and self.view.projector is not None:
            near = projected_descent(solver.gradient_at, self.view.projector.project, solver.x, 500)
            polished = BlendedPairwise(solver.gradient_at, self.view.lmo, near)
            polished.first_gap = solver.first_gap
            solver = polished if polished.gap < solver.gap else solver
        solver.solve(_TOLERANCE, _MAX_STEPS - _FIRST_STEPS)
        return solver.x, solver.gap

    def _any_convex(self, solver: BlendedPairwise) -> tuple[Array, float]:
        """Treat the losses as smooth while that makes progress, and then use cutting planes."""
        gradient, attempt = solver.gradient_at, solver
        for _ in range(_MAX_RESTARTS):  # a steep centre inflates the first gap
            attempt.gradient_at = watchdog = _Watchdog(gradient, self.view.lmo)
            try:
                x, gap = self._smooth(attempt)
            except _Stalled:
                x, gap = watchdog.best
            if gap > _TOLERANCE * attempt.first_gap or gap <= _KINK_TOLERANCE * abs(self._total(x)):
                break
            attempt = BlendedPairwise(gradient, self.view.lmo, x)
        wanted = _KINK_TOLERANCE * self._scale(solver, x)
        if gap <= wanted:
            return x, gap
        from banditfw.solvers.cutting_planes import cutting_planes

        return cutting_planes(self._total, gradient, self.view.lmo, x, wanted, _MAX_PLANES)

    def _scale(self, solver: BlendedPairwise, x: Array) -> float:
        return min(solver.first_gap, max(abs(self._total(x)), 1.0))

    def _total(self, x: Array) -> float:
        return float(self.game.values(x.ravel(), *self._rounds).sum())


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
        new_slope, moved = gradient(ahead), float(np.linalg.norm(ahead - x))
        if moved <= 1e-14 * np.linalg.norm(x):
            break
        if not math.isfinite(change := float(np.linalg.norm(new_slope - slope))):
            step_size /= 4
            continue
        if step_size * change <= 2 * moved:  # otherwise the step overshot
            x, slope = ahead, new_slope
        step_size = min(1.5 * step_size, 0.7 * moved / (change or 1e-300))
    return x
