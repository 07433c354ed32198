"""What other packages know of a set. These names stay off `Domain`, where they would be public."""

from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.types import Array
from banditfw.sets.domain import TOLERANCE, Constraints, Domain, Oracle, Projector
from banditfw.sets.geometry import Geometry
from banditfw.sets.lp_ball import LpBall


class SetView:
    """A set on flat points."""

    def __init__(self, domain: Domain) -> None:
        checks.instance("domain", domain, Domain, "a set such as Simplex(3)")
        self.domain = domain
        domain._prepare()

    def lmo(self, direction: Array) -> Array:
        """Return the best point to full precision, for offline solvers."""
        return self.domain._flat_lmo(direction)

    def vertex(self, direction: Array) -> Array:
        """Return the best point as `Domain.lmo` does."""
        return self.domain._consult(self.domain._vertex, direction).ravel()

    @property
    def oracle(self) -> Oracle:
        return self.domain._oracle

    @property
    def projector(self) -> Projector | None:
        return self.domain._projector

    @property
    def euclidean(self) -> Geometry:
        """In the set's own units."""
        return self.domain._euclidean

    @property
    def rescaled(self) -> Geometry:
        """In units where all ranges are alike."""
        return self.domain._rescaled

    @property
    def strong_convexity(self) -> float:
        return self.domain._strong_convexity

    @property
    def is_l1_ball(self) -> bool:
        return isinstance(self.domain, LpBall) and self.domain._settings["p"] == 1

    @property
    def constraints(self) -> Constraints | None:
        """The set as it was given, if that was by linear constraints."""
        return self.domain._constraints

    def start(self, x0: Any) -> Array:
        """Return `x0` once it is checked, or the centre."""
        name, domain = "center" if x0 is None else "x0", self.domain
        point = checks.finite_array(name, domain.center if x0 is None else x0, domain.shape)
        self.require_inside(name, point)
        return point.ravel()

    def violation(self, point: Array) -> str | None:
        """Say which constraint a point is known to break."""
        return self.domain._violation(point.reshape(self.domain.shape), TOLERANCE)

    def require_inside(self, name: str, point: Array) -> None:
        if violation := self.violation(point):
            raise ValueError(f"{name} lies outside the {type(self.domain).__name__}: {violation}")

    def contains(self, point: Array) -> bool | None:
        """Return None where only the oracle can tell."""
        test = getattr(self.domain, "contains", None)
        return None if test is None else bool(test(point.reshape(self.domain.shape).copy()))

    def fingerprint(self) -> Array:
        """Return what fixes the learners' coordinates, for a stored file to know the set by."""
        chart = self.rescaled.chart
        return np.array([chart.center, chart.low, chart.high])

    def require_fingerprint(self, saved: Array) -> None:
        own = self.fingerprint()
        if own.shape != saved.shape or abs(own - saved).max() > 1e-7 * abs(saved).max():
            raise ValueError("the domain differs from the one that it was saved with")
