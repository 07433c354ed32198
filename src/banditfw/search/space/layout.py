"""What a search needs of a domain, be it a `Space` or a set."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Array, Mask
from banditfw.search.space.branching import nearest_point
from banditfw.search.space.constrained_region import ConstrainedRegion
from banditfw.search.space.constraints import Comparison, Constraint
from banditfw.search.space.parsing import parse_all
from banditfw.search.space.region import ListedRegion, Region, list_points
from banditfw.search.space.system import System
from banditfw.search.space.variables import Variable
from banditfw.sets.domain import ConvexSet

# A point as a trial keeps it: a dictionary by the variables' names, or a set's flat coordinates.
Setting: TypeAlias = Any

_N_CORNERS = 100


class Layout(ABC):
    """Turns the user's points into flat vectors and back, and constraints into regions."""

    variables: Mapping[str, Variable | float]  # by every name that a constraint may use
    # The variables, then the context's, then the dropped ones.
    recorded: Mapping[str, Variable | float]
    system: System

    @property
    def names(self) -> tuple[str, ...]:
        return self.system.names

    @property
    @abstractmethod
    def convex(self) -> ConvexSet | None:
        """The domain as a set, if it is one."""

    @abstractmethod
    def start(self, x0: Any) -> Array:
        """Return `x0` once it is checked, or a point in the middle."""

    @abstractmethod
    def vector(self, name: str, point: Any) -> Array:
        """Read one point, feasible or not."""

    @abstractmethod
    def matrix(self, name: str, points: Any) -> Array:
        """Read several points, feasible or not."""

    @abstractmethod
    def point(self, vector: Array) -> Any: ...

    def stored(self, vector: Array) -> Any:
        """Return a point in plain types, with its labels if it has any."""
        return dict(self.point(vector))

    def decode(self, vector: Array) -> Setting:
        return vector

    def settings(self, points: Any, matrix: Array) -> list[Setting]:
        """Decode the points that `matrix` has read, with the other variables that they record."""
        return list(matrix)

    def encode(self, setting: Setting) -> Array:
        return setting

    def named(self, vector: Array) -> dict[str, Any]:
        return dict(zip(self.names, self.cells(vector), strict=True))

    def changed(self, setting: Setting, x: Any) -> Setting:
        """Read what was run in place of a setting. It needs only the names that differ."""
        return self.vector("x", x)

    def recorded_cells(self, setting: Setting | None) -> list[Any]:
        return [None] * len(self.names) if setting is None else setting.tolist()

    def cells(self, vector: Array) -> list[Any]:
        """Return the value under each name."""
        return vector.tolist()

    def fingerprint(self) -> Array | None:
        """Return what a stored file keeps to know the domain again, if it may not keep it whole."""
        return None

    def require_fingerprint(self, saved: Any) -> None:  # noqa: B027
        """Refuse a domain that is not the one which a file was saved with."""

    @cached_property
    def ranges(self) -> System:
        """The system with the ranges that its variables can really take."""
        return self._tightened(self.system)

    @property
    def amounts(self) -> Mask:
        """Which variables share a total."""
        rows, least, most = self.ranges.linear
        alike = (rows >= 0).all(axis=1) | (rows <= 0).all(axis=1)
        return rows[alike & (least == most)].any(axis=0)

    def parse(self, where: Any) -> list[Constraint]:
        return parse_all(where, self.variables, "constraint")

    @cached_property
    def whole(self) -> Region:
        return self._require(list(self.system.constraints))

    @cached_property
    def extremes(self) -> Array:
        """Feasible points from all over the domain, with some of its corners."""
        starts, rng = self.whole.pool[:_N_CORNERS], np.random.default_rng(0)
        directions = rng.normal(size=starts.shape) / self.ranges.width
        corners = self.ranges.snapped(self.whole.step(starts, directions, np.ones(starts.shape)))
        return np.vstack([self.whole.pool, corners[self.whole.contains(corners, True)]])

    def region(self, extra: Sequence[Constraint]) -> Region:
        return self._require(self.constraints_with(extra)) if extra else self.whole

    def constraints_with(self, extra: Sequence[Constraint]) -> list[Constraint]:
        """Return the constraints with these added. An equality replaces one on the same sum."""
        kept = [c for c in self.system.constraints if not any(_same_sum(c, new) for new in extra)]
        return [*kept, *extra]

    def _require(self, constraints: list[Constraint]) -> Region:
        if (region := self._region(constraints)) is not None:
            return region
        *others, last = dict.fromkeys(quoted(c.text) for c in self._conflict(constraints))
        together = f"{', '.join(others)} and {last} together" if others else last
        raise ValueError(f"no setting meets {together}{self._within}")

    def _conflict(self, constraints: list[Constraint]) -> list[Constraint]:
        """Return a few constraints that conflict, by dropping ever smaller groups of the others."""
        size = len(constraints)
        while size > 1:
            size, first = size // 2, 0
            while first < len(constraints):
                rest = constraints[:first] + constraints[first + size :]
                if rest and self._region(rest) is None:
                    constraints = rest
                else:
                    first += size
        return constraints

    @property
    def _within(self) -> str:
        return f" within the variables' ranges{' and steps' if self.system.step.any() else ''}"

    def _tightened(self, system: System) -> System:
        return system.tightened()

    def _region(self, constraints: list[Constraint]) -> Region | None:
        """Return None where nothing is feasible."""
        system = self._tightened(self.system.with_constraints(constraints))
        if (system.lower > system.upper).any():
            return None
        if (points := list_points(system)) is not None:
            return ListedRegion(points, system) if len(points) else None
        inside = nearest_point(system, (system.lower + system.upper) / 2, exhaustive=True)
        return None if inside is None else ConstrainedRegion(system, inside)


def _same_sum(one: Constraint, other: Constraint) -> bool:
    """Tell whether two equalities differ only in their totals, unlike a == b and a + b == 1."""
    if not (isinstance(one, Comparison) and isinstance(other, Comparison)):
        return False
    are_equalities = one.least == one.most and other.least == other.most
    if not are_equalities or one.weights.keys() != other.weights.keys():
        return False
    factors = [weight / other.weights[name] for name, weight in one.weights.items()]
    return all(math.isclose(factor, factors[0]) for factor in factors)


def central(points: Array, ranges: System) -> Array:
    """Return the point that is nearest to the points' mean."""
    offsets = (points - points.mean(axis=0)) / ranges.width
    return points[np.linalg.norm(offsets[:, ~ranges.unordered], axis=1).argmin()]
