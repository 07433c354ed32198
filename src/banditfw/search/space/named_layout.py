"""Named variables, and perhaps a table of the only settings that may be tried."""

from collections.abc import Iterator, Mapping, Sized
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.checks import rounding_error
from banditfw._core.messages import keyword, quoted
from banditfw._core.types import Array
from banditfw.search.space.branching import nearest_point
from banditfw.search.space.constraints import Comparison, Constraint, plain_sums
from banditfw.search.space.layout import Layout, Setting, central
from banditfw.search.space.parsing import listed, names_in
from banditfw.search.space.region import CandidateRegion, Region
from banditfw.search.space.system import System
from banditfw.search.space.variables import (
    Point,
    Range,
    Variable,
    checked_value,
    log_share,
    with_retired,
)
from banditfw.sets.domain import ConvexSet
from banditfw.sets.polytope import simplest_set


class NamedLayout(Layout):
    """The layout of a `Space`: it encodes settings by name as points, and back."""

    variables: dict[str, Variable]
    recorded: dict[str, Variable]

    def __init__(
        self,
        variables: dict[str, Variable],
        constraints: Any,
        candidates: Any,
        context: dict[str, Variable],
        retired: Mapping[str, Variable] | None = None,
    ) -> None:
        """A retired option gets a place beyond its choice's range, so no region contains it."""
        self.variables, self.context = variables, context
        self.recorded = with_retired(variables | context, retired or {})
        self._chosen = {name: self.recorded[name] for name in variables}
        grids = np.array([variable._grid for variable in variables.values()])
        lower, upper, step, scale = grids.T.copy()
        unordered = np.array([not isinstance(x, Range) for x in variables.values()])
        parsed = tuple(self.parse(constraints))
        kinds = unordered, np.array([log_share(x) for x in variables.values()])
        self.system = System(tuple(variables), lower, upper, step, lower, scale, *kinds, parsed)
        self.candidates = None
        if candidates is not None:
            self.candidates = np.unique(self.matrix("candidates", candidates) + 0.0, axis=0)
            if not self.system.with_constraints(()).contains(self.candidates).any():
                raise ValueError("no candidate lies within the variables' ranges and steps")

    @cached_property
    def convex(self) -> ConvexSet | None:
        system = self.system
        linear = all(isinstance(constraint, Comparison) for constraint in system.constraints)
        if self.candidates is not None or system.step.any() or not linear:
            return None
        return simplest_set(system.lower, system.upper, *system.linear)

    def start(self, x0: Any) -> Array:
        if x0 is None:
            return self.convex.center if self.convex else central(self.whole.pool, self.ranges)
        start = self.vector(keyword("x0"), x0)
        if self.violation(start):
            start = self._moved_in(start)
        if violation := self.violation(start):
            raise ValueError(f"{keyword('x0')} lies outside the Space: {violation}")
        return np.where(self.system.step > 0, self.ranges.snapped(start), start)

    def _moved_in(self, point: Array) -> Array:
        """Return a feasible point that rounds to this one, or else this one."""
        system = self.system
        numbers = np.where(system.unordered, 0, point)
        error = rounding_error(numbers, system.width) * ~system.unordered
        if self.candidates is not None:
            is_near = (abs(self.candidates - point) <= error).all(axis=1)
            return self.candidates[is_near.argmax()] if is_near.any() else point
        low = np.maximum(system.lower, point - error)
        high = np.minimum(system.upper, point + error)
        box = replace(system, lower=low, upper=high).tightened()
        found = nearest_point(box, point.copy()) if (box.lower <= box.upper).all() else None
        return point if found is None else found

    def violation(self, vector: Array) -> str | None:
        """Say which rule a point breaks."""
        return next(self.violations(vector), None)

    def violations(self, vector: Array) -> Iterator[str]:
        system, found = self.system, []
        for j in np.flatnonzero(~system.on_levels(vector)):
            name, value = self.names[j], self.cells(vector)[j]
            if not isinstance(x := self.variables[name], Range):
                found.append(f"{quoted(name)} is {quoted(value)}, which is not on offer")
            elif x.lower <= value <= x.upper:
                found.append(f"{quoted(name)} is {value:.12g}, between its steps of {x.step:.12g}")
            else:
                span = f"{x.lower:.12g} to {x.upper:.12g}"
                found.append(f"{quoted(name)} is {value:.12g}, outside its range of {span}")
        for rule in system.constraints:
            if not system.meets(rule, vector[None])[0]:
                sums = [x for x in plain_sums([rule]) if 1 in x.weights.values()]
                total = "".join(f", with a sum of {system.row(x) @ vector:.12g}" for x in sums)
                found.append(f"it breaks {quoted(rule.text)}{total}")
        if not (found or self.whole.contains(vector[None])[0]):
            found.append("it is none of the candidates")
        yield from dict.fromkeys(found)

    def parse(self, where: Any) -> list[Constraint]:
        try:
            return super().parse(where)
        except ValueError:
            texts = [text for text in listed(where, "constraint") if isinstance(text, str)]
            if named := [name for text in texts for name in names_in(text) if name in self.context]:
                problem = "is context, which is not chosen, so no constraint can name it"
                raise ValueError(f"{quoted(named[0])} {problem}") from None
            raise

    def vector(self, name: str, point: Any) -> Array:
        return self.matrix(name, [point])[0]

    def changed(self, setting: Setting, x: Any) -> Setting:
        if not hasattr(x, "keys"):
            return setting | self.decode(self.vector("x", x))
        return setting | {name: self.checked(name, value) for name, value in dict(x).items()}

    def checked(self, name: str, value: Any) -> Any:
        return checked_value(name, value, self.recorded, self.names)

    def matrix(self, name: str, points: Any) -> Array:
        columns = self._columns(name, points)
        matrix = np.empty((len(columns[0]), len(columns)))
        for j, (key, variable) in enumerate(self._chosen.items()):
            for row, value in enumerate(columns[j]):
                try:
                    matrix[row, j] = variable._encode(key, value)
                except (TypeError, ValueError) as error:
                    place = f"{name}, row {row}" if len(matrix) > 1 else name
                    raise type(error)(f"{place}: {error}") from None
        return matrix

    def point(self, vector: Array) -> Point:
        return Point(self.decode(vector))

    def decode(self, vector: Array) -> Setting:
        return self.named(vector)

    def settings(self, points: Any, matrix: Array) -> list[Setting]:
        settings = list(map(self.decode, matrix))
        for key in (name for name in self.recorded if name not in self.variables):
            if hasattr(points, "keys"):
                cells = np.broadcast_to(np.array(points.get(key), object), len(settings)).tolist()
            else:
                cells = [x.get(key) if hasattr(x, "keys") else None for x in points]
            for setting, cell in zip(settings, cells, strict=True):
                if cell is not None and cell == cell:
                    setting[key] = self.checked(key, cell)
        return settings

    def encode(self, setting: Setting) -> Array:
        return np.array([x._encode(name, setting[name]) for name, x in self._chosen.items()])

    def recorded_cells(self, setting: Setting | None) -> list[Any]:
        return [(setting or {}).get(name) for name in self.recorded]

    def cells(self, vector: Array) -> list[Any]:
        pairs = zip(self._chosen.values(), vector.tolist(), strict=True)
        return [variable._decode(number) for variable, number in pairs]

    def _columns(self, name: str, points: Any) -> list[list[Any]]:
        """Take a DataFrame, a mapping to columns or to values, or a list of points."""
        if hasattr(points, "keys"):
            columns = [np.atleast_1d(np.array(x, object)) for x in self._by_name(name, points)]
            if len({column.shape for column in columns}) > 1 or columns[0].ndim > 1:
                wanted = "one column for each variable, all of one length"
                raise ValueError(f"{name} must have {wanted}")
            return [column.tolist() for column in columns]
        if isinstance(points, str) or not np.iterable(points):
            raise TypeError(f"{name} must be a DataFrame or a list of points, not {quoted(points)}")
        rows = [self._by_name(name, x) if hasattr(x, "keys") else x for x in points]
        for row in rows:
            if isinstance(row, str) or not isinstance(row, Sized) or len(row) != len(self.names):
                wanted = f"a value for each of the {len(self.names)} variables"
                raise ValueError(f"a point of {name} must have {wanted}, not {quoted(row)}")
        return [[row[j] for row in rows] for j in range(len(self.names))]

    def _by_name(self, name: str, given: Mapping[str, Any]) -> list[Any]:
        for key in self.names:
            if key not in given:
                others = [other for other in given.keys() if other not in self.variables]  # noqa: SIM118
                has = f", but has {', '.join(map(quoted, others[:8]))}" if others else ""
                raise ValueError(f"{name} lacks the variable {quoted(key)}{has}")
        return [given[key] for key in self.names]

    @property
    def _within(self) -> str:
        return super()._within if self.candidates is None else " among the candidates"

    def _region(self, constraints: list[Constraint]) -> Region | None:
        if self.candidates is None:
            return super()._region(constraints)
        system = self.system.with_constraints(constraints)
        points = self.candidates[system.contains(self.candidates)]
        return CandidateRegion(points, self.system) if len(points) else None
