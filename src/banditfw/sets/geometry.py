"""A set's geometry: its centre, its affine hull and its radii, given or found by its oracle."""

from typing import NamedTuple, Protocol

import numpy as np

from banditfw._core.jit.marks import compiled, part
from banditfw._core.types import Array, FlatMap
from banditfw._core.vectors import add, combine, dot, fill

MAX_SIZE = 5000  # the search keeps square matrices of this side
_FLAT = 1e-7  # a set thinner than this share of its ranges is flat there; LP solvers are no finer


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
    return np.where(width > 8 * np.spacing(np.maximum(abs(low), abs(high))), width, 0.0)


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


class SpanningSimplex(NamedTuple):
    """Vertices that span a set's affine hull, found by its oracle."""

    low: Array
    high: Array
    corners: Array  # m + 1 points of the set that span its affine hull


def coordinate_ranges(lmo: FlatMap, size: int) -> tuple[Array, Array]:
    """Return each coordinate's least and greatest value, from 2 calls along each axis."""
    low, high, magnitude = np.empty(size), np.empty(size), 0.0
    for i in range(size):
        axis = np.zeros(size)
        axis[i] = 1.0
        least, greatest = lmo(axis), lmo(-axis)
        low[i], high[i] = least[i], greatest[i]
        magnitude = max(magnitude, abs(low[i]), abs(high[i]))
    if (low > high + _FLAT * magnitude).any():
        raise ValueError("lmo maximises the inner product, but must return the minimiser")
    # An oracle that computes its answer leaves rounding errors in coordinates that are pinned.
    return low, np.where(high - low > 1e-14 * magnitude, high, low)


def spanning_simplex(lmo: FlatMap, size: int, *, is_curved: bool) -> SpanningSimplex:
    """Grow a simplex of vertices until no direction leads out of its affine hull.

    `is_curved` says that the set may be curved, in which case each new direction is checked twice.
    """
    if size > MAX_SIZE:
        raise ValueError(
            f"a set's centre and hull can be found for up to {MAX_SIZE} coordinates, not {size}: "
            "give OracleSet its center and inner_radius"
        )
    low, high = coordinate_ranges(lmo, size)
    per_unit = make_chart(low, low, high, rescaled=True).per_unit
    free = per_unit > 0
    rng = np.random.default_rng(0)  # a set has one centre, whatever seed a learner has
    corners = [lmo(rng.standard_normal(size) * per_unit)]
    basis = np.zeros((free.sum(), size))
    for found in range(len(basis)):
        direction = _new_part(rng.standard_normal(size) * free, basis[:found])
        ends = [lmo(sign * direction * per_unit) for sign in (1, -1)]
        edges = [(end - corners[0]) * per_unit for end in ends]
        farther = int(abs(edges[1] @ direction) > abs(edges[0] @ direction))
        if abs(edges[farther] @ direction) < _FLAT:
            break
        if is_curved and found:
            # Given a direction orthogonal to a curved set's hull, an oracle normalises its own
            # rounding errors. A slightly tilted direction tells those from a real extent.
            tilted = (2 * (0.5 - farther) * direction + _FLAT / 10 * basis[0]) * per_unit
            if abs((lmo(tilted) - corners[0]) * per_unit @ direction) < _FLAT:
                break
        basis[found] = _new_part(edges[farther], basis[:found])
        corners.append(ends[farther])
    return SpanningSimplex(low, high, np.array(corners))


def _new_part(vector: Array, basis: Array) -> Array:
    for _ in range(2):  # the second pass removes the first one's rounding errors
        vector = vector - basis.T @ (basis @ vector)
    return vector / np.linalg.norm(vector)


def span(chart: Chart, corners: Array) -> tuple[Array, Array]:
    """Return an orthonormal basis of the hull, and the simplex's edges in it as columns."""
    basis, edges = np.linalg.qr(((corners[1:] - corners[0]) * chart.per_unit).T)
    return np.ascontiguousarray(basis.T * (chart.unit > 0)), edges


def simplex_geometry(found: SpanningSimplex, *, rescaled: bool) -> Geometry:
    """Centre the set in the spanning simplex, whose inscribed ball certifies the inner radius."""
    chart = make_chart(found.corners.mean(axis=0), found.low, found.high, rescaled=rescaled)
    basis, edges = span(chart, found.corners)
    slopes = np.linalg.inv(edges)  # a barycentric coordinate's slope is 1/height
    steepest = np.linalg.norm(np.vstack([slopes, slopes.sum(axis=0)]), axis=1).max()
    inner = 1 / (steepest * len(found.corners)) if len(basis) else 0.0
    return enclosed_geometry(chart, basis, inner)


def enclosed_geometry(chart: Chart, basis: Array | None, inner: float) -> Geometry:
    """Take the outer radius from the coordinates' ranges. No basis means the whole space."""
    size = chart.center.size
    dim = size if basis is None else len(basis)
    hull: Hull = WholeSpace(size) if basis is None or dim == size else Subspace(basis)
    reach = np.maximum(chart.coordinates(chart.high), -chart.coordinates(chart.low))
    return make_geometry(chart, hull, dim, inner, float(np.linalg.norm(reach)))
