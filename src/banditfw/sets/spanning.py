"""Measure a set through its oracle alone."""

from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array, FlatMap
from banditfw.sets.geometry import (
    Chart,
    Geometry,
    Hull,
    Subspace,
    WholeSpace,
    make_chart,
    make_geometry,
)

MAX_SIZE = 5000  # the search keeps square matrices of this side
_FLAT = 1e-7  # a set thinner than this share of its ranges is flat there; LP solvers are no finer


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
