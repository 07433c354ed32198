"""Bounds on each coordinate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import labels_of, matched
from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw.sets.domain import (
    Constraints,
    ExplicitDomain,
    bound_violation,
    check_order,
    with_labels,
)
from banditfw.sets.geometry import Geometry, Slice, make_chart, make_geometry
from banditfw.sets.sizes import require_extent, require_moderate


class Box(ExplicitDomain):
    """The points with lower <= x <= upper. Equal bounds pin a coordinate.

    Args:
        lower: Finite lower bounds, of any shape.
        upper: Finite upper bounds. One number on either side stands for all coordinates.

    Examples:
        >>> bfw.Box([0, 10], [1, 20]).lmo([1, -1])
        array([ 0., 20.])
    """

    _has_only_bounds = True

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        self._labels, columns = labels_of(lower, upper), labels_of(lower, upper, axis="columns")

        def read(name: str, bound: ArrayLike) -> Array:
            if columns is not None:
                bound = matched(name, bound, columns, "lower", axis="columns")
            return checks.finite_array(name, self._in_order(name, bound))

        low, high = read("lower", lower), read("upper", upper)
        if low.ndim and high.ndim and low.shape != high.shape:
            raise ValueError(f"lower has shape {low.shape}, but upper has shape {high.shape}")
        self.shape = checks.dimensions(low.shape or high.shape or 1)
        self._lower, self._upper = np.full(self.shape, low), np.full(self.shape, high)
        check_order(self._lower, self._upper)
        require_moderate("lower", low)
        require_moderate("upper", high)
        require_extent(self._lower, self._upper)
        self._settings = {"lower": with_labels(self._lower, self._labels), "upper": self._upper}
        self._oracle = self._projector = BoxOracle(self._lower.ravel(), self._upper.ravel())
        none = np.empty((0, self._lower.size)), np.empty(0)
        self._constraints = Constraints(*none, *none, self._lower.ravel(), self._upper.ravel())

    def _measure(self, *, rescaled: bool) -> Geometry:
        low, high = self._lower.ravel(), self._upper.ravel()
        chart = make_chart((low + high) / 2, low, high, rescaled=rescaled)
        free = chart.unit > 0
        half = ((high - low) * chart.per_unit)[free] / 2
        hull = Slice(free.astype(float), np.zeros(free.size))
        inner = half.min(initial=np.inf)
        outer = float(np.linalg.norm(half))
        return make_geometry(chart, hull, half.size, inner, outer)

    def _violation(self, x: Array, tol: float) -> str | None:
        width = self._upper - self._lower
        size = np.where(width > 0, width, np.maximum(width.max(), abs(self._upper)))
        return bound_violation(x, self._lower, self._upper, tol * size)


@part
class BoxOracle(NamedTuple):
    lower: Array
    upper: Array

    def vertex(self, direction: Array, out: Array) -> None:
        for i in range(out.size):
            out[i] = self.upper[i] if direction[i] < 0 else self.lower[i]

    def project(self, x: Array) -> None:
        for i in range(x.size):
            x[i] = min(max(x[i], self.lower[i]), self.upper[i])
