"""Projected L-BFGS, for sets that are as quick to project onto as their oracle is to ask.

Frank-Wolfe finds one vertex a step, so it is slow where the optimum mixes hundreds. A projection
finds a whole face at once.
"""

import math
from collections import deque

import numpy as np
from scipy.linalg.blas import daxpy, ddot

from banditfw._core.types import Array, FlatMap
from banditfw.solvers.fully_corrective import QuasiNewton
from banditfw.solvers.projections import Projection

_MEMORY = 20  # L-BFGS keeps this many pairs of a move and the gradient's change
_MOVES = 10  # in a step, between two measurements of the gap
_PATIENCE = 30  # Frank-Wolfe takes over once the gap has not halved in this many steps
_PROBE = 0.03  # a gradient step of this share of the usual length finds the face that x lies on
_OVERSHOOT = 0.9  # a move may end on a slope that rises by this share of its first fall
_LAST_BITS = 1e-14  # a projected point is off its face by up to this share


class ProjectedQuasiNewton(QuasiNewton):
    """Takes L-BFGS steps along the face that holds x, and Frank-Wolfe's if those stall."""

    def __init__(self, gradient: FlatMap, lmo: FlatMap, start: Array, project: Projection) -> None:
        super().__init__(gradient, lmo, start)
        self._project = project

    def restart(self, x: Array, gradient: Array) -> None:
        super().restart(x, gradient)
        self._to_halve, self._steps_left = self.gap / 2, _PATIENCE
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
        self._previous: tuple[Array, Array] | None = None
        self._step_sizes = np.full(x.size, self.gap / (float(gradient @ gradient) or 1.0))

    def step(self) -> bool:
        if self._steps_left == 0:
            return super().step()
        before = self.x
        try:
            is_moving = all(self._move() for _ in range(_MOVES))
        finally:
            self._certify()
        self._steps_left -= 1
        if self.gap < self._to_halve:
            self._to_halve, self._steps_left = self.gap / 2, _PATIENCE
        if not is_moving or self._steps_left == 0:
            self._steps_left = 0
            super().restart(self.x, self.gradient)
        return self.x is not before or super().step()

    def _move(self) -> bool:
        """Take one quasi-Newton step, or else a gradient step. Tell whether either descends."""
        x, size = self.x, self._step_sizes
        nearby = self._project(x - _PROBE * size * self.gradient, size)
        reduced = (x - nearby) / (_PROBE * size)  # the part of the gradient along the face
        normal = self.gradient - reduced
        self._remember(reduced)
        # The normal part of the gradient presses the step against the face.
        if self._backtrack(self._project(x - self._newton(reduced) - size * normal, size), normal):
            return True
        self._pairs.clear()
        return self._backtrack(nearby, normal)

    def _remember(self, reduced: Array) -> None:
        if self._previous is not None:
            move, change = self.x - self._previous[0], reduced - self._previous[1]
            if (bend := float(move.dot(change))) > 0:
                self._pairs.append((move, change, bend))
        self._previous = self.x, reduced

    def _newton(self, reduced: Array) -> Array:
        """Multiply by the inverse Hessian, with Nocedal's two-loop recursion."""
        if not self._pairs:
            return self._step_sizes * reduced
        product, shares = reduced.copy(), []
        for move, change, bend in reversed(self._pairs):
            shares.append(ddot(move, product) / bend)
            product = daxpy(change, product, a=-shares[-1])
        _, change, bend = self._pairs[-1]
        product *= bend / change.dot(change)
        for move, change, bend in self._pairs:
            product = daxpy(move, product, a=shares.pop() - ddot(change, product) / bend)
        return product

    def _backtrack(self, target: Array, normal: Array) -> bool:
        """Move x to the target, or towards it, and tell whether that was possible."""
        edge = target - self.x
        # Along a face the normal has no slope. Its rounding error would hide the last of the fall.
        error = float(normal @ edge)
        if abs(error) > _LAST_BITS * (abs(normal) @ abs(self.x)):
            error = 0.0
        first = float(self.gradient @ edge) - error
        if not first < 0:
            return False
        length, x = 1.0, target
        for _ in range(20):
            gradient = self.gradient_at(x)
            slope = float(gradient @ edge) - error if np.isfinite(gradient).all() else math.inf
            is_near = slope <= -_OVERSHOOT * first
            if is_near and self.admits(x):
                self._measure_curvature(x - self.x, gradient - self.gradient)
                self.x, self.gradient = x, gradient
                return True
            if not is_near and slope < math.inf:
                length *= max(first / (first - slope), 0.1)
            else:  # most losses that fail do so only on the boundary, where the target lies
                length *= 0.9 if length == 1 else 0.5
            x = self.x + length * edge
        return False

    def _measure_curvature(self, move: Array, change: Array) -> None:
        """Set the step sizes to the inverse curvature, for each coordinate if the loss allows it.

        An entropy's curvatures span many powers of ten, which L-BFGS cannot learn. But in a sum of
        one convex term for each coordinate, each slope changes only with its own coordinate.
        """
        bends = move * change
        is_bent = bends > 0
        if (is_bent | (change == 0)).all():
            # A coordinate that moved without any change of slope may go much further.
            if_straight = np.where(move == 0, 1, 10) * self._step_sizes
            self._step_sizes = np.divide(move, change, out=if_straight, where=is_bent)
            self._pairs.clear()
            self._previous = None
        elif (bend := bends.sum()) > 0:
            self._step_sizes = np.full(move.size, move.dot(move) / bend)
