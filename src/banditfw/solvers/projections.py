"""Projections onto boxes, simplices and l1 balls, in NumPy.

The sets' own are loops for compiled learners. A single descent would end before numba has loaded.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from banditfw._core.types import Array
from banditfw.sets.box import BoxOracle
from banditfw.sets.domain import ConvexSet
from banditfw.sets.norm_balls import LpOracle
from banditfw.sets.simplex import SimplexOracle

Projection = Callable[[Array, Array], Array]
"""Takes x and a positive scale, and returns the set's y of least sum((y - x)^2 / scale)."""


def quick_projection(domain: ConvexSet) -> Projection | None:
    """Return the projection onto a set, if that is a polytope and it takes only a sort."""
    match domain._oracle:
        case BoxOracle(lower=lower, upper=upper):
            return lambda x, _: x.clip(lower, upper)
        case LpOracle(p=math.inf, radius=radius):
            return lambda x, _: x.clip(-radius, radius)
        case LpOracle(p=1, radius=radius):
            return partial(_onto_l1_ball, radius)
        case SimplexOracle() as simplex:
            return partial(_onto_bounded_simplex, simplex)
    return None


def _onto_l1_ball(radius: float, x: Array, scale: Array) -> Array:
    size = abs(x)
    return x if size.sum() <= radius else np.copysign(_onto_simplex(radius, size, scale), x)


def _onto_bounded_simplex(simplex: SimplexOracle, x: Array, scale: Array) -> Array:
    """Hold the entries that pass their caps there, which only raises the rest."""
    lower, upper, spare = simplex.lower, simplex.upper, simplex.spare
    point, free = upper.copy(), np.arange(x.size)
    while free.size:
        shares = lower[free] + _onto_simplex(max(spare, 0.0), (x - lower)[free], scale[free])
        is_over = shares > upper[free]
        if not is_over.any():
            point[free] = shares
            break
        spare -= (upper - lower)[free[is_over]].sum()
        free = free[~is_over]
    return point


def _onto_simplex(total: float, x: Array, scale: Array) -> Array:
    """Lower the entries by one multiple of their scales, and cut them off at 0."""
    for _ in range(20):  # a far point loses the total to rounding, and each pass brings it nearer
        order = (-x / scale).argsort()
        excess = x[order].cumsum() - total
        levels = excess / scale[order].cumsum()
        last = levels.argmax()
        x = x - levels[last] * scale
        if abs(excess[last]) <= total:
            break
    return np.maximum(x, 0.0)
