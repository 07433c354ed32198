"""A set's geometry: its centre, its affine hull and its radii."""

from typing import NamedTuple, Protocol

import numpy as np

from banditfw._core.jit.marks import compiled, part
from banditfw._core.types import Array
from banditfw._core.vectors import add, combine, dot, fill


@part
class Chart(NamedTuple):
    """Coordinates y = (x - center) / unit, all flat. A pinned coordinate has unit 0."""

    center: Array
    unit: Array
    per_unit: Array  # 1/unit, or 0
    low: Array  # each coordinate's least value over the set
    high: Array
    identity: bool = False  # y is x, and the passes over the arrays above can be skipped

    def place(self, out: Array, y: Array, reach: float, direction: Array) -> None:
        """Write the point with coordinates y + reach direction."""
        if self.identity:
            combine(out, 1.0, y, reach, direction)
        else:
            _place(out, y, reach, direction, self.center, self.unit, self.low, self.high)

    def point(self, y: Array) -> Array:
        out = np.empty(y.size)
        self.place(out, y, 0.0, y)
        return out

    def coordinates(self, x: Array) -> Array:
        return (x - self.center) * self.per_unit


@compiled
def _place(
    out: Array,
    y: Array,
    reach: float,
    direction: Array,
    center: Array,
    unit: Array,
    low: Array,
    high: Array,
) -> None:
    for i in range(out.size):
        # Rounding must not carry a point past a bound, where a loss may be undefined.
        x = center[i] + unit[i] * (y[i] + reach * direction[i])
        out[i] = min(max(x, low[i]), high[i])


class Hull(Protocol):
    """The directions in which a set extends.

    `tangent` drops, in place, what points out of the set's affine hull. The orthonormal rows of
    `basis` span what is left.
    """

    def tangent(self, vector: Array) -> None: ...
    def basis(self) -> Array: ...


class Geometry(NamedTuple):
    """A set in a chart: within its hull it lies between two balls about y = 0."""

    chart: Chart
    hull: Hull
    dim: int  # of the hull: m
    inner_radius: float  # r, a certified lower bound
    outer_radius: float  # R, an upper bound


def widths(low: Array, high: Array) -> Array:
    """Return each coordinate's range, with 0 for a range at rounding level."""
    width = high - low
    return np.where(width > 8 * np.spacing(np.maximum(abs(low), abs(high))) + 1e-300, width, 0.0)


def make_chart(center: Array, low: Array, high: Array, *, rescaled: bool) -> Chart:
    """Return a chart with the set's own units, or one in which each free range is 1."""
    width = widths(low, high)
    unit = width if rescaled else np.sign(width)
    per_unit = np.divide(1.0, unit, out=np.zeros(unit.size), where=unit > 0)
    return Chart(center.copy(), unit, per_unit, low.copy(), high.copy())


def make_geometry(chart: Chart, hull: Hull, dim: int, inner: float, outer: float) -> Geometry:
    if dim == 0:  # any radius bounds a single point from both sides, and 1 divides safely
        inner = outer = 1.0
    return Geometry(chart, hull, int(dim), float(inner), float(outer))


@part
class WholeSpace(NamedTuple):
    size: int

    def tangent(self, vector: Array) -> None:
        pass

    def basis(self) -> Array:
        return np.eye(self.size)


@part
class Slice(NamedTuple):
    """Some coordinates are pinned, and the others may have to keep a weighted sum."""

    free: Array  # 1 or 0 for each coordinate
    normal: Array  # the weights of that sum, with length 1; or 0 for no sum

    def tangent(self, vector: Array) -> None:
        along = dot(vector, self.normal)
        for i in range(vector.size):
            vector[i] = self.free[i] * vector[i] - along * self.normal[i]

    def basis(self) -> Array:
        axes = np.diag(self.free)[self.free > 0]
        if not self.normal.any():
            return axes
        # The reflection that takes the first axis to -normal takes the others into the slice.
        mirror = axes[0] + self.normal
        return axes[1:] - np.outer(axes[1:] @ mirror, 2 * mirror / (mirror @ mirror))


@part
class Subspace(NamedTuple):
    rows: Array  # orthonormal

    def tangent(self, vector: Array) -> None:
        _keep_span(self.rows, vector)

    def basis(self) -> Array:
        return self.rows


@compiled(allocates=True)
def _keep_span(rows: Array, vector: Array) -> None:
    original = vector.copy()
    fill(vector, 0.0)
    for i in range(len(rows)):
        add(vector, dot(rows[i], original), rows[i])


def zero_sum_basis(size: int) -> Array:
    return Slice(np.ones(size), np.full(size, size**-0.5)).basis()


def enclosed_geometry(chart: Chart, basis: Array | None, inner: float) -> Geometry:
    """Take the outer radius from the coordinates' ranges. No basis means the whole space."""
    size = chart.center.size
    dim = size if basis is None else len(basis)
    hull: Hull = WholeSpace(size) if basis is None or dim == size else Subspace(basis)
    reach = np.maximum(chart.coordinates(chart.high), -chart.coordinates(chart.low))
    return make_geometry(chart, hull, dim, inner, float(np.linalg.norm(reach)))
