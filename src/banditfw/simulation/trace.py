"""The record of a run, and its regret."""

from functools import cached_property

import numpy as np

from banditfw._core.types import Array
from banditfw.sets.domain import Domain
from banditfw.simulation.stream import Game
from banditfw.solvers.blended_pairwise import BlendedPairwise
from banditfw.solvers.projected_descent import projected_descent

_TOLERANCE = 1e-10  # of the duality gap at the centre
_FIRST_STEPS = 30
_MAX_STEPS = 2000


class Comparator:
    """The best fixed point in hindsight, found on first use, and certified by its duality gap."""

    def __init__(self, game: Game, domain: Domain) -> None:
        self.game, self.domain = game, domain

    @cached_property
    def solution(self) -> tuple[Array, float | None]:
        """The flat point and its duality gap."""
        if self.game.total_gradient is None:
            from banditfw.blackbox.minimize import minimize  # SciPy's optimisers load slowly

            found = minimize(self._total, self.domain, noise="exact", seed=0)
            return found.x.ravel(), None
        gradient, lmo = self.game.total_gradient, self.domain._flat_lmo
        solver = BlendedPairwise(gradient, lmo, self.domain.center.ravel())
        solver.solve(_TOLERANCE, _FIRST_STEPS)
        if not solver.converged(_TOLERANCE) and self.domain._projector is not None:
            near = projected_descent(gradient, self.domain._projector.project, solver.x, 500)
            polished = BlendedPairwise(gradient, lmo, near)
            polished.first_gap = solver.first_gap
            solver = polished if polished.gap < solver.gap else solver
        solver.solve(_TOLERANCE, _MAX_STEPS - _FIRST_STEPS)
        return solver.x, solver.gap

    def _total(self, x: Array) -> float:
        return float(self.game.values(x.ravel()).sum())

    @cached_property
    def losses(self) -> Array:
        return self.game.values(self.solution[0])


class Trace:
    """What `simulate` returns. All but `losses` is computed on first use.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(2), feedback=bfw.Gradient())
        >>> trace = bfw.simulate(learner, bfw.LinearLosses([[1, 0], [1, 0], [1, 0]]))
        >>> trace.losses.round(3), round(trace.regret, 3), trace.gap
        (array([0.5  , 0.25 , 0.073]), 0.823, 0.0)
    """

    losses: Array
    """For each round, the mean loss of the points played, without reading noise."""

    def __init__(self, losses: Array, comparator: Comparator) -> None:
        self.losses = losses
        self._comparator = comparator

    @property
    def best_point(self) -> Array:
        """The fixed point of the set with the least total loss."""
        return self._comparator.solution[0].reshape(self._comparator.domain.shape).copy()

    @property
    def gap(self) -> float | None:
        """No fixed point beats `best_point` by more than this; None without gradients."""
        return (
            None if self._comparator.game.total_gradient is None else self._comparator.solution[1]
        )

    @cached_property
    def regret_curve(self) -> Array:
        """The running sum of the losses minus those of `best_point`."""
        return np.cumsum(self.losses - self._comparator.losses)

    @property
    def regret(self) -> float:
        """The total loss minus that of `best_point`."""
        return float(self.regret_curve[-1])

    def __repr__(self) -> str:
        return f"Trace(rounds={self.losses.size}, total_loss={self.losses.sum():.6g})"
