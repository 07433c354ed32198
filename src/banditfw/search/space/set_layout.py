"""A set, with its coordinates named x[0], x[1] and so on."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.types import Array, Mask
from banditfw.search.space.constraints import Comparison, Constraint
from banditfw.search.space.layout import Layout
from banditfw.search.space.oracle_region import CutRegion, OracleRegion
from banditfw.search.space.region import Region
from banditfw.search.space.system import System
from banditfw.sets.domain import ConvexSet, with_labels
from banditfw.sets.points import PointReader

_NO_BOUND = 1e15  # a polytope's bound of this size or more stands for none


class SetLayout(Layout):
    _within = " within the set"

    def __init__(self, domain: ConvexSet) -> None:
        self.reader, self._domain, self._shape = PointReader(domain), domain, domain.shape
        self._domain._require_dense("a search")
        self._domain._require_any_direction("a search without gradients")
        self._given = self._domain._constraints
        names = tuple(checks.entry("x", index) for index in np.ndindex(self._shape))
        self.variables = self.recorded = dict.fromkeys(names, 0.0)
        zeros, chart = np.zeros(len(names)), self._domain._rescaled.chart
        self.system = System(names, chart.low, chart.high, zeros, zeros, zeros, zeros > 0, zeros)
        if given := self._given:
            below = zip(given.A_ub, np.full(given.b_ub.size, -math.inf), given.b_ub, strict=True)
            equal = zip(given.A_eq, given.b_eq, given.b_eq, strict=True)
            rows = tuple(_linear(names, *row) for row in (*below, *equal) if row[0].any())
            far = _NO_BOUND * np.maximum(abs(chart.low), abs(chart.high))
            lower = np.where(given.lower < -far, -math.inf, given.lower)
            upper = np.where(given.upper > far, math.inf, given.upper)
            self.system = replace(self.system, lower=lower, upper=upper, constraints=rows)

    @property
    def convex(self) -> ConvexSet:
        return self._domain

    def start(self, x0: Any) -> Array:
        return self.reader.start(x0)

    def vector(self, name: str, point: Any) -> Array:
        return self.reader.point(name, point)

    def matrix(self, name: str, points: Any) -> Array:
        if set(self.names) <= set(getattr(points, "columns", ())):
            points = points[list(self.names)]
        else:
            is_one = hasattr(points, "keys") and not hasattr(points, "columns")
            points = self.reader.in_order(name, points, axis="index" if is_one else "columns")
        array = checks.finite_array(name, points)
        flat = array.shape[1:] == (len(self.names),) or (array.ndim, self._shape) == (1, (1,))
        if array.size and not flat and self._shape not in (array.shape, array.shape[1:]):
            raise ValueError(f"{name} must hold points of shape {self._shape}, not {array.shape}")
        return array.reshape(-1, len(self.names))

    def point(self, vector: Array) -> Array:
        return vector.reshape(self._shape).copy()

    def stored(self, vector: Array) -> Any:
        return with_labels(self.point(vector), self.reader.labels)

    def fingerprint(self) -> Array:
        return self._domain._fingerprint()

    def require_fingerprint(self, saved: Any) -> None:
        self._domain._require_fingerprint(saved)

    @property
    def amounts(self) -> Mask:
        chart, _, dim, *_ = self._domain._rescaled
        if self._given:
            return super().amounts
        return (chart.unit > 0) & (dim < np.count_nonzero(chart.unit)) & (chart.low >= 0).all()

    def _tightened(self, system: System) -> System:
        system, chart = system.tightened(), self._domain._rescaled.chart
        lower = np.where(np.isinf(system.lower), chart.low, system.lower)
        upper = np.where(np.isinf(system.upper), chart.high, system.upper)
        return replace(system, lower=lower, upper=upper)

    @cached_property
    def _by_oracle(self) -> OracleRegion:
        return OracleRegion(self._domain, self.system)

    def _region(self, constraints: list[Constraint]) -> Region | None:
        if self._given:
            return super()._region(constraints)
        if not all(isinstance(constraint, Comparison) for constraint in constraints):
            raise ValueError("nonzero(...) and if need a Space, a Box, a Simplex or a Polytope")
        if not constraints:
            return self._by_oracle
        cut = CutRegion(self._by_oracle, self.system.with_constraints(constraints))
        return None if cut.is_empty() else cut


def _linear(names: tuple[str, ...], row: Array, least: float, most: float) -> Comparison:
    weights = {names[j]: float(row[j]) for j in np.flatnonzero(row)}
    terms = " + ".join(name if w == 1 else f"{w:g}*{name}" for name, w in weights.items())
    return Comparison(f"{terms} {'==' if least == most else '<='} {most:g}", weights, least, most)
