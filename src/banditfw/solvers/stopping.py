"""When a descent has converged, whatever its start and the units of its loss."""

import math
from collections.abc import Callable

import numpy as np

from banditfw.solvers.blended_pairwise import BlendedPairwise

_PATIENCE = 20  # steps, within which a gap that is still falling halves


class Convergence:
    """The gap must be under `tol` of the first gap, which a steep start inflates, and of the loss.

    A least loss of 0 gives no scale. The gap must then fall by `tol` once more, or stop falling,
    or be all rounding.
    """

    def __init__(self, solver: BlendedPairwise, loss: Callable[[], float], tol: float) -> None:
        self._solver, self._loss, self._tol = solver, loss, tol
        self._first_met, self._to_halve, self._idle = math.nan, math.inf, 0
        self._rounding = 0.0

    @property
    def reached(self) -> bool:
        solver, tol = self._solver, self._tol
        if not solver.converged(tol):
            return False
        if solver.converged(0) or solver.gap <= max(self._rounding, tol * abs(self._loss())):
            return True
        return solver.gap <= tol and (
            solver.gap <= tol * self._first_met or self._idle >= _PATIENCE
        )

    def step(self) -> bool:
        """Take a step, and tell whether x has moved."""
        solver, before = self._solver, self._solver.x
        moved = solver.step()
        self._idle = self._idle + 1 if moved else _PATIENCE
        if moved and solver.gap < self._to_halve:
            self._to_halve, self._idle = solver.gap / 2, 0
        if solver.converged(self._tol):
            self._first_met = float(np.fmax(self._first_met, solver.gap))
            is_still = abs(solver.x - before).max() <= 1e-9 * abs(before).max()
            if solver.gap <= self._tol or is_still:
                self._rounding = self._gap_from_rounding()
        return moved

    def _gap_from_rounding(self) -> float:
        """Return what the last bits of x alone can make of the gap."""
        solver = self._solver
        edge = solver.vertex - solver.x
        last_bits = 16 * np.spacing(abs(solver.x))
        nudged = solver.gradient_at(solver.x + edge.clip(-last_bits, last_bits))
        return float(np.nan_to_num(abs(nudged - solver.gradient) @ abs(edge), posinf=0))
