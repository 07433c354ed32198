"""What every feasible set offers."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.compiled import Kernel, shared
from banditfw._core.settings import Configured
from banditfw._core.types import Array, Shape
from banditfw._core.vectors import largest_magnitude
from banditfw.sets.geometry import Geometry
from banditfw.sets.survey import Survey, survey

TOLERANCE = 1e-9


class Oracle(Protocol):
    """The numeric side of a set, on flat arrays: a compiled part, or any Python object."""

    def vertex(self, direction: Array, out: Array) -> None:
        """Write the point that minimises the inner product with the direction."""


class Projector(Protocol):
    def project(self, x: Array) -> None:
        """Move x, in place, to the nearest point of the set."""


class Domain(Configured, ABC):
    """A compact convex set, known through its linear minimisation oracle."""

    shape: Shape
    """The shape of a point."""

    _oracle: Oracle
    _fine_oracle: Oracle | None = None  # for offline solvers, where `_oracle` is approximate
    _projector: Projector | None = None
    _strong_convexity = 0.0  # in the Euclidean norm

    @property
    def center(self) -> Array:
        """A point well inside the set, where learners start."""
        return self._euclidean.chart.center.reshape(self.shape).copy()

    def lmo(self, direction: ArrayLike) -> Array:
        """Return the point of the set that minimises the inner product with `direction`."""
        return self._consult(self._vertex, direction)

    def _consult(self, oracle: Kernel, direction: ArrayLike) -> Array:
        array = checks.numbers("direction", direction, self.shape)
        flat = array.ravel()
        size = largest_magnitude(flat)
        if not math.isfinite(size):
            checks.require_finite("direction", array)
        if size > 0 and not 1e-30 < size < 1e30:  # oracles take powers of the entries
            flat = flat / size
        out = np.empty(flat.size)
        oracle(flat, out)
        return out.reshape(self.shape)

    @abstractmethod
    def _measure(self, *, rescaled: bool) -> Geometry:
        """Describe the set in its own units, or in units where all ranges are alike."""

    @abstractmethod
    def _violation(self, x: Array, tol: float) -> str | None:
        """Say which constraint a point of the right shape is known to break."""

    @cached_property
    def _euclidean(self) -> Geometry:
        return self._measure(rescaled=False)

    @cached_property
    def _rescaled(self) -> Geometry:
        return self._measure(rescaled=True)

    @cached_property
    def _survey(self) -> Survey:
        """For sets whose shape has no closed form."""
        return survey(self._flat_lmo, math.prod(self.shape))

    @cached_property
    def _vertex(self) -> Kernel:
        return Kernel(_vertex, self._oracle)

    @cached_property
    def _fine_vertex(self) -> Kernel:
        return Kernel(_vertex, self._fine_oracle or self._oracle)

    def _flat_lmo(self, direction: Array) -> Array:
        return self._consult(self._fine_vertex, direction.reshape(self.shape)).ravel()

    def _landmarks(self) -> Array:
        """Return what fixes the learners' coordinates, to know the set again by."""
        chart = self._rescaled.chart
        return np.array([chart.center, chart.low, chart.high])

    def _require_landmarks(self, saved: Array) -> None:
        own = self._landmarks()
        if own.shape != saved.shape or abs(own - saved).max() > 1e-7 * abs(saved).max():
            raise ValueError("the domain differs from the one that it was saved with")

    def _start(self, x0: ArrayLike | None) -> Array:
        """Return `x0` as a flat array once it is checked, or the centre."""
        name = "center" if x0 is None else "x0"
        point = self.center if x0 is None else checks.finite_array("x0", x0, self.shape)
        if violation := self._violation(point, TOLERANCE):
            raise ValueError(f"{name} lies outside the {type(self).__name__}: {violation}")
        return point.ravel()


class ExplicitDomain(Domain):
    """A set whose constraints are known, so that it can test a point."""

    def contains(self, x: ArrayLike, tol: float = TOLERANCE) -> bool:
        """Tell whether `x` lies in the set, to a tolerance relative to the set's size."""
        point = checks.numbers("x", x, self.shape)
        tol = checks.non_negative("tol", tol)
        return bool(np.isfinite(point).all()) and self._violation(point, tol) is None


@shared
def _vertex(oracle: Oracle, direction: Array, out: Array) -> None:
    oracle.vertex(direction, out)


def check_domain(domain: Any) -> None:
    checks.instance("domain", domain, Domain, "a set such as Simplex(3)")


def bound_violation(x: Array, low: Array, high: Array, slack: Array | float) -> str | None:
    """Name the first coordinate that is out of its bounds by more than the slack."""
    slack = slack + 4 * np.spacing(abs(x))
    for side, bound, broken in (
        ("below its lower", low, x < low - slack),
        ("above its upper", high, x > high + slack),
    ):
        if broken.any():
            index = np.unravel_index(broken.argmax(), x.shape)
            name = checks.entry("x", index)
            return f"{name} = {x[index]:.12g} is {side} bound {bound[index]:.12g}"
    return None


def check_order(lower: Array, upper: Array) -> None:
    if (lower > upper).any():
        index = np.unravel_index((lower > upper).argmax(), lower.shape)
        raise ValueError(
            f"the set is empty: {checks.entry('lower', index)} = {lower[index]:g} is above "
            f"{checks.entry('upper', index)} = {upper[index]:g}"
        )
