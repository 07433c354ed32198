"""Blended pairwise Frank-Wolfe for a smooth convex function, its duality gap, and when to stop."""

import math
from collections.abc import Callable

import numpy as np

from banditfw._core.types import Array, FlatMap

_MAX_ATOMS = 300  # on a curved set every vertex is new, and old ones only slow the search
_MAX_LOCAL_STEPS = 200
_LAST_BITS = 1e-15
_PATIENCE = 20  # a gap that has not halved in this many steps has stopped falling
_SOLVED = 1e-10  # a start whose gap is under this share of the loss is taken for the optimum


class BlendedPairwise:
    """Keeps x as a mixture of atoms, and asks the oracle only when shifting weight gains little.

    Attributes:
        x: The current point, flat.
        gap: <gradient, x - vertex> at x. For a convex function, f(x) - min f is at most this.
        admits: Is asked before x moves to a point. A caller who has the function's values can
            refuse a point at which it fails or has risen.
    """

    def __init__(self, gradient: FlatMap, lmo: FlatMap, start: Array) -> None:
        self.gradient_at, self._lmo = gradient, lmo
        self.admits: Callable[[Array], bool] = lambda _: True
        self._low = self._high = start
        first = gradient(start)
        if not np.isfinite(first).all():
            raise ValueError("the gradient is not finite at the starting point")
        self.restart(start, first)
        self.first_gap = self.gap

    def restart(self, x: Array, gradient: Array) -> None:
        """Go on from a point of the set, as the only atom."""
        self.x, self.gradient = x, gradient
        self._low, self._high = np.fmin(self._low, x), np.fmax(self._high, x)
        self._atoms, self._weights = x[None].copy(), np.ones(1)
        self._curvature = 0.0  # measured along the last step, it suggests the next one's length
        self._certify()

    def solve(self, tol: float, max_steps: int) -> None:
        """Step until the gap is under `tol` of the first one, or nothing more can be gained."""
        for _ in range(max_steps):
            if self.converged(tol) or not self.step():
                return

    def converged(self, tol: float) -> bool:
        rounding = _LAST_BITS * float(abs(self.gradient) @ abs(self.x))
        return self.gap <= max(tol * self.first_gap, rounding)

    def step(self) -> bool:
        """Move to the oracle's vertex, then among the atoms. Tell whether x has changed."""
        before = self.x
        try:
            self._frank_wolfe_step()
            for _ in range(_MAX_LOCAL_STEPS):
                if not self._shift_weight():
                    break
        finally:  # a caller's budget may end the step early; the gap must still be that of x
            self._certify()
        return not np.array_equal(before, self.x)

    def _certify(self) -> None:
        self.vertex = self._lmo(self.gradient)
        self._low, self._high = np.fmin(self._low, self.vertex), np.fmax(self._high, self.vertex)
        self.gap = max(float(self.gradient @ (self.x - self.vertex)), 0.0)

    def _frank_wolfe_step(self) -> None:
        length = self._search(self.vertex - self.x, 1.0)
        self._weights *= 1 - length
        (known,) = np.nonzero((self._atoms == self.vertex).all(axis=1))
        if known.size:
            self._weights[known[0]] += length
        else:
            self._atoms = np.vstack([self._atoms, self.vertex])
            self._weights = np.append(self._weights, length)
        self._drop_unused()
        if len(self._atoms) > max(_MAX_ATOMS, min(2 * self.x.size, 10 * _MAX_ATOMS)):
            self._atoms = self.x[None].copy()
            self._weights = np.ones(1)

    def _shift_weight(self) -> bool:
        slopes = self._atoms @ self.gradient
        worst, best = slopes.argmax(), slopes.argmin()
        if slopes[worst] - slopes[best] <= self.gap / 2:
            return False
        before, n_atoms = self.x, len(self._atoms)
        length = self._search(self._atoms[best] - self._atoms[worst], self._weights[worst])
        self._weights[worst] -= length
        self._weights[best] += length
        self._drop_unused()
        is_rounding = (abs(self.x - before) <= _LAST_BITS * abs(before)).all()
        return len(self._atoms) < n_atoms or not is_rounding

    def _drop_unused(self) -> None:
        used = self._weights > 0
        if not used.all():
            self._atoms, self._weights = self._atoms[used], self._weights[used]

    def _search(self, edge: Array, limit: float) -> float:
        """Move x along the edge to where the slope is about 0, by guarded secant steps.

        A point that is refused, or whose gradient is not finite, counts as beyond the minimum.
        """
        origin = self.x
        first = float(self.gradient @ edge)
        square = float(edge @ edge)
        if not first < 0:
            return 0.0
        low, low_slope, high, high_slope, taken = 0.0, first, math.inf, math.inf, 0.0
        length = min(limit, -first / (self._curvature * square)) if self._curvature else limit
        for attempt in range(40):
            x = (origin + length * edge).clip(self._low, self._high)  # rounding must stay inside
            gradient = self.gradient_at(x)
            slope = float(gradient @ edge) if np.isfinite(gradient).all() else math.inf
            flat = abs(slope) <= -1e-2 * first
            if (slope <= 0 or flat) and not self.admits(x):
                slope, flat = math.inf, False
            if slope <= 0 or flat:
                self.x, self.gradient, taken = x, gradient, length
                self._curvature = max(slope - first, 0.0) / (length * square)
                if flat or length == limit:
                    break
                low, low_slope = length, slope
            else:
                high, high_slope = length, slope
            if high == math.inf:
                length = min(limit, low * first / (first - slope)) if slope > first else limit
            elif high_slope == math.inf or attempt % 3 == 2:
                length = (low + high) / 2
            else:
                length = low + (high - low) * low_slope / (low_slope - high_slope)
        return taken


class Convergence:
    """Decides when a descent has converged, whatever its start and the units of its loss.

    The gap must be under `tol` times the first gap, and also under `tol` times the loss, since a
    steep start inflates the first gap. If the least loss is 0, the second test can never pass. Then
    the gap must shrink by another factor of `tol`, or stop falling, or be due to rounding. A
    start that is already the optimum has a first gap of mere rounding, which cannot shrink.
    """

    def __init__(self, solver: BlendedPairwise, loss: Callable[[], float], tol: float) -> None:
        self._solver, self._loss, self._tol = solver, loss, tol
        self._first_met, self._to_halve, self._idle = math.nan, math.inf, 0
        self._rounding = 0.0

    @property
    def reached(self) -> bool:
        solver, tol = self._solver, self._tol
        scale = min(abs(self._loss()), float(abs(solver.gradient) @ abs(solver.x)))
        if max(solver.gap, solver.first_gap) <= min(tol, _SOLVED) * scale:
            return True
        if not solver.converged(tol):
            return False
        if solver.converged(0) or solver.gap <= max(self._rounding, tol * abs(self._loss())):
            return True
        may_be_zero = abs(self._loss()) <= solver.gap
        has_settled = self._idle >= _PATIENCE or (
            may_be_zero and solver.gap <= tol * self._first_met
        )
        return solver.gap <= tol and has_settled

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
        """Return the gap that rounding errors in x could cause by themselves."""
        solver = self._solver
        edge = solver.vertex - solver.x
        last_bits = 16 * np.spacing(abs(solver.x))
        nudged = solver.gradient_at(solver.x + edge.clip(-last_bits, last_bits))
        return float(np.nan_to_num(abs(nudged - solver.gradient) @ abs(edge), posinf=0))
