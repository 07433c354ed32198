"""Frank-Wolfe with BFGS steps among its atoms, for gradients that are costly."""

import numpy as np

from banditfw._core.mixtures import nearest_mixture
from banditfw._core.types import Array, FlatMap
from banditfw.solvers.blended_pairwise import BlendedPairwise

MAX_SIZE = 500  # the model is a square matrix of this side


class QuasiNewton(BlendedPairwise):
    """Shifts weight among all atoms at once. The oracle still sees only true gradients."""

    def __init__(self, gradient: FlatMap, lmo: FlatMap, start: Array) -> None:
        super().__init__(gradient, lmo, start)
        self._hessian: Array | None = None

    def _shift_weight(self) -> bool:
        if self._hessian is None or np.ptp(self._atoms @ self.gradient) <= self.gap / 2:
            return super()._shift_weight()
        try:
            root = np.linalg.cholesky(self._hessian)
            shift = np.linalg.solve(root, self.gradient)
            wanted = nearest_mixture((self._atoms - self.x) @ root + shift)
        except (np.linalg.LinAlgError, RuntimeError):  # rounding has spoilt the model
            self._hessian = None
            return super()._shift_weight()
        length = self._search((wanted - self._weights) @ self._atoms, 1.0)
        if length == 0:
            return super()._shift_weight()
        self._weights = (1 - length) * self._weights + length * wanted
        self._drop_unused()
        return True

    def _search(self, edge: Array, limit: float) -> float:
        x, gradient = self.x, self.gradient
        length = super()._search(edge, limit)
        step, change = self.x - x, self.gradient - gradient
        bend = step @ change
        if bend > 1e-10 * np.linalg.norm(step) * np.linalg.norm(change):
            hessian = (
                bend / (step @ step) * np.eye(x.size) if self._hessian is None else self._hessian
            )
            expected = hessian @ step
            if (foreseen := step @ expected) > 0:
                gain = np.outer(change, change / bend) - np.outer(expected, expected / foreseen)
                self._hessian = hessian + gain
        return length
