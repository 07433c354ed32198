"""Write a point as a mixture of the oracle's points."""

import numpy as np
from scipy.optimize import nnls

from banditfw._core.types import Array, FlatMap
from banditfw.sets.geometry import Chart, widths

_ROUNDING = 1e-12  # the tolerance, as a fraction of each coordinate's range
_CALLS_PER_COORDINATE = 50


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


def peel(lmo: FlatMap, x: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Caratheodory's construction, for a set whose only inequalities are bounds.

    Take a vertex of the least face that holds the point, and as much of it as the bounds allow.
    """
    width = widths(low, high)
    free, vertices, weights, left = width > 0, [], [], 1.0
    above = ((x - low)[free] / width[free]).clip(0, 1)
    while left > _ROUNDING * x.size:
        at_low, at_high = above <= _ROUNDING, above >= left - _ROUNDING
        direction = np.zeros(x.size)
        direction[free] = (at_low.astype(float) - at_high) / width[free]
        vertex = lmo(direction)
        share = (vertex - low)[free] / width[free]
        rises, falls = (share > _ROUNDING) & ~at_low, (share < 1 - _ROUNDING) & ~at_high
        limits = np.append(above[rises] / share[rises], (left - above)[falls] / (1 - share[falls]))
        weight = limits.min(initial=left)
        vertices.append(vertex)
        weights.append(weight)
        left -= weight
        above = (above - weight * share).clip(0, left)
    return np.array(vertices), np.array(weights) / sum(weights)


def nearest_in_hull(lmo: FlatMap, x: Array, chart: Chart) -> tuple[Array, Array]:
    """Wolfe's method: the mixture that is nearest to x, in units of the coordinates' ranges."""
    vertices = lmo(chart.center - x)[None]
    weights = np.ones(1)
    least = np.inf
    close = _ROUNDING * min(((chart.high - chart.low) * chart.per_unit).max(), 1.0)
    for _ in range(_CALLS_PER_COORDINATE * x.size + 100):
        miss = (weights @ vertices - x) * chart.per_unit
        if not close < (distance := np.linalg.norm(miss)) < least:
            break
        vertices = np.vstack([vertices, lmo(miss * chart.per_unit)])
        least = float(distance)
        weights = nearest_mixture((vertices - x) * chart.per_unit)
        vertices, weights = vertices[weights > 0], weights[weights > 0]
    return vertices, weights
