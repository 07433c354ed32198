"""Linear constraints as a set."""

import numpy as np
from scipy.optimize import Bounds

from banditfw._core.types import Array
from banditfw.sets.box import Box
from banditfw.sets.domain import Domain
from banditfw.sets.polytope import Polytope
from banditfw.sets.simplex import Simplex


def simplest_set(lower: Array, upper: Array, rows: Array, least: Array, most: Array) -> Domain:
    """Return the simplest set with least <= rows x <= most, because its oracle is the fastest."""
    if not len(rows):
        return Box(lower, upper)
    equal = least == most
    is_sum = equal.all() and len(rows) == 1 and rows[0, 0] != 0 and np.ptp(rows) == 0
    if is_sum and np.isfinite(lower).all():
        return Simplex(lower.size, total=most[0] / rows[0, 0], lower=lower, upper=upper)
    below, above = ~equal & np.isfinite(most), ~equal & np.isfinite(least)
    return Polytope(
        A_ub=np.vstack([rows[below], -rows[above]]),
        b_ub=np.concatenate([most[below], -least[above]]),
        A_eq=rows[equal],
        b_eq=most[equal],
        bounds=Bounds(lower, upper),
    )
