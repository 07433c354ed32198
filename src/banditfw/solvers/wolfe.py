"""Fully corrective Frank-Wolfe (Wolfe's method) for a quadratic model."""

import numpy as np

from banditfw._core.mixtures import nearest_mixture
from banditfw._core.types import Array, FlatMap

_GAP_SHARE = 0.01  # of the decrease found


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
