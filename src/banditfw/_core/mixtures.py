"""The point of least norm among the mixtures of given points."""

import numpy as np
from scipy.optimize import nnls

from banditfw._core.types import Array


def nearest_mixture(points: Array) -> Array:
    """Return the weights of the point of least norm in the rows' convex hull.

    Lawson and Hanson's non-negative least squares takes the same steps as Wolfe's inner loop.
    """
    size = np.linalg.norm(points, axis=1).max() or 1.0
    system = np.vstack([points.T / size, np.ones(len(points))])
    target = np.zeros(len(system))
    target[-1] = 1
    weights = nnls(system, target, maxiter=30 * len(points) + 100)[0]
    return weights / weights.sum()
