"""Frank-Wolfe that optimises over all its atoms: Wolfe's method, and BFGS steps built on it."""

import numpy as np

from banditfw._core.types import Array, FlatMap
from banditfw.sets.decomposition import nearest_mixture
from banditfw.solvers.blended_pairwise import BlendedPairwise

_GAP_SHARE = 0.01  # Wolfe's method stops once the gap is this share of the decrease so far
MAX_SIZE = 500  # the model is a square matrix of this side


class Wolfe:
    """Minimises a series of similar models over one set, and keeps its atoms between them."""

    def __init__(self, lmo: FlatMap, size: int) -> None:
        self._lmo = lmo
        self._atoms = np.empty((0, size))

    def minimise(self, x: Array, gradient: Array, root: Array, calls: int) -> tuple[Array, float]:
        """Return a point y that makes g'(y - x) + |J'(y - x)|^2 / 2 small, and the decrease.

        Args:
            x: A point of the set.
            gradient: g.
            root: J, a regular matrix, or a vector that stands for a diagonal one.
            calls: The most oracle calls to spend.
        """
        times = np.matmul if root.ndim == 2 else np.multiply
        shift = np.linalg.solve(root, gradient) if root.ndim == 2 else gradient / root
        best, decrease = x, 0.0
        atoms = np.vstack([x, self._atoms])
        edges = times(atoms - x, root)
        for call in range(calls + 1):
            weights = nearest_mixture(edges + shift)
            atoms, edges, weights = (part[weights > 0] for part in (atoms, edges, weights))
            step, bent = weights @ (atoms - x), weights @ edges
            gain = -float(gradient @ step + bent @ bent / 2)
            if gain > decrease:
                best, decrease = x + step, gain
            if call == calls:
                break
            slope = gradient + times(root, bent)
            vertex = self._lmo(slope)
            if slope @ (x + step - vertex) <= _GAP_SHARE * decrease:
                break
            atoms, edges = np.vstack([atoms, vertex]), np.vstack([edges, times(vertex - x, root)])
        self._atoms = atoms
        return best, decrease


class QuasiNewton(BlendedPairwise):
    """Shifts weight among all atoms at once. The oracle still sees only true gradients."""

    def restart(self, x: Array, gradient: Array) -> None:
        super().restart(x, gradient)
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
        before, n_atoms = self.x, len(self._atoms)
        length = self._search((wanted - self._weights) @ self._atoms, 1.0)
        if length == 0:
            return super()._shift_weight()
        self._weights = (1 - length) * self._weights + length * wanted
        self._drop_unused()
        is_rounding = (abs(self.x - before) <= 1e-15 * abs(before).max()).all()
        return len(self._atoms) < n_atoms or not is_rounding

    def _search(self, edge: Array, limit: float) -> float:
        x, gradient = self.x, self.gradient
        length = super()._search(edge, limit)
        if x.size > MAX_SIZE:  # without a model, weight is shifted between pairs of atoms
            return length
        step, change = self.x - x, self.gradient - gradient
        bend = step @ change
        if bend > 1e-10 * np.linalg.norm(step) * np.linalg.norm(change):
            hessian = self._hessian
            if hessian is None:
                hessian = bend / (step @ step) * np.eye(x.size)
            expected = hessian @ step
            if (foreseen := step @ expected) > 0:
                gain = np.outer(change, change / bend) - np.outer(expected, expected / foreseen)
                self._hessian = hessian + gain
        return length
