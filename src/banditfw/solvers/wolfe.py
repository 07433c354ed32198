"""Fully corrective Frank-Wolfe (Wolfe's method) for a quadratic model."""

import numpy as np
from scipy.optimize import nnls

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
            weights = _nearest_mixture(edges + shift)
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


def _nearest_mixture(points: Array) -> Array:
    """Return the weights of the point of least norm in the rows' convex hull.

    Lawson and Hanson's non-negative least squares takes the same steps as Wolfe's inner loop.
    """
    size = np.linalg.norm(points, axis=1).max() or 1.0
    system = np.vstack([points.T / size, np.ones(len(points))])
    target = np.zeros(len(system))
    target[-1] = 1
    weights = nnls(system, target, maxiter=30 * len(points) + 100)[0]
    return weights / weights.sum()
