"""Sets and linear constraints in terms of each other, for packages that search a set."""

from typing import Any

import numpy as np
from scipy.optimize import Bounds

from banditfw._core.types import Array
from banditfw.sets.box import Box
from banditfw.sets.constrained import ConstrainedDomain, Constraints
from banditfw.sets.domain import Domain, ExplicitDomain
from banditfw.sets.geometry import Geometry
from banditfw.sets.lp_ball import LpBall
from banditfw.sets.polytope import Polytope
from banditfw.sets.simplex import Simplex


class SetView:
    """A set on flat points. These names stay off `Domain`, where they would be public."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain

    def lmo(self, direction: Array) -> Array:
        return self.domain._flat_lmo(direction)

    @property
    def geometry(self) -> Geometry:
        """In units where all ranges are alike."""
        return self.domain._rescaled

    @property
    def is_l1_ball(self) -> bool:
        return isinstance(self.domain, LpBall) and self.domain._settings["p"] == 1

    def start(self, x0: Any) -> Array:
        """Return `x0` once it is checked, or the centre."""
        return self.domain._start(x0)

    def contains(self, point: Array) -> bool | None:
        """Return None where only the oracle can tell."""
        domain, shaped = self.domain, point.reshape(self.domain.shape)
        return domain.contains(shaped) if isinstance(domain, ExplicitDomain) else None

    def landmarks(self) -> Array:
        """Return what a stored file keeps, to know the set again by."""
        return self.domain._landmarks()

    def require_landmarks(self, saved: Array) -> None:
        self.domain._require_landmarks(saved)

    def constraints(self) -> Constraints | None:
        """Return the set as it was given, if that was by linear constraints."""
        domain = self.domain
        if isinstance(domain, ConstrainedDomain):
            return domain._constraints
        if not isinstance(domain, Box | Simplex):
            return None
        given, size = domain._settings, domain._lower.size
        none = np.empty((0, size)), np.empty(0)
        lower, upper = (
            np.full(size, default if given[side] is None else np.ravel(given[side]))
            for side, default in (("lower", 0.0), ("upper", np.inf))
        )
        total = (np.ones((1, size)), np.array([given["total"]])) if "total" in given else none
        return Constraints._make([*none, *total, lower, upper])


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
