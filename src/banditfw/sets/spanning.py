"""Find a set's ranges and its affine hull with its oracle alone."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.messages import progress_bar
from banditfw._core.types import Array, FlatMap
from banditfw.sets.geometry import Chart, Geometry, enclosed_geometry, make_chart
from banditfw.sets.sizes import require_extent, require_moderate

MAX_SIZE = 5000  # the search keeps square matrices of this side
_FLAT = 1e-7  # a set thinner than this share of its ranges is flat there; LP solvers are no finer
_PATIENCE = 2.0  # seconds until a progress bar appears


class SpanningSimplex(NamedTuple):
    """Vertices that span a set's affine hull, found by its oracle."""

    low: Array
    high: Array
    corners: Array  # m + 1 points of the set that span its affine hull


@contextmanager
def _progress(label: str) -> Iterator[Callable[[float], None]]:
    """Show a bar once the work proves slow, if a terminal or a notebook is there to show it."""
    is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    began, bar = time.perf_counter(), None
    with ExitStack() as stack:

        def show(share: float) -> None:
            nonlocal bar
            if bar is None and time.perf_counter() - began >= _PATIENCE:
                bar = stack.enter_context(progress_bar(label, shown=is_watched))
            if bar is not None:
                bar(share)

        yield show


def coordinate_ranges(lmo: FlatMap, size: int, axes: Iterable[Any] = ()) -> tuple[Array, Array]:
    """Return the least and greatest value of some coordinates, or of all, from 2 calls for each."""
    chosen = list(axes) or range(size)
    low, high = np.empty((2, len(chosen)))
    with _progress("Measuring the set's ranges") as show:
        for k, i in enumerate(chosen):
            axis = np.zeros(size)
            axis[i] = 1.0
            low[k], high[k] = lmo(axis)[i], lmo(-axis)[i]
            show(k / len(chosen))
    magnitude = max(abs(low).max(), abs(high).max())
    require_moderate("the largest coordinate", np.array(magnitude))
    require_extent(low, high)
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
            "give OracleSet its center, inner_radius and outer_radius"
        )
    low, high = coordinate_ranges(lmo, size)
    per_unit = make_chart(low, low, high, rescaled=True).per_unit
    free = per_unit > 0
    rng = np.random.default_rng(0)  # a set has one centre, whatever seed a learner has
    corners = [lmo(rng.standard_normal(size) * per_unit)]
    basis = np.zeros((free.sum(), size))
    with _progress("Finding the set's centre") as show:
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
            show((found / len(basis)) ** 2)  # a step's cost grows with the basis
    return SpanningSimplex(low, high, np.array(corners))


def _new_part(vector: Array, basis: Array) -> Array:
    for _ in range(2):  # the second pass removes the first one's rounding errors
        vector = vector - basis.T @ (basis @ vector)
    return vector / np.linalg.norm(vector)


def span(chart: Chart, corners: Array) -> tuple[Array, Array]:
    """Return an orthonormal basis of the hull, and the simplex's edges in it as columns."""
    basis, edges = np.linalg.qr(_edges(chart, corners))
    return np.ascontiguousarray(basis.T * (chart.unit > 0)), edges


def _edges(chart: Chart, corners: Array) -> Array:
    return ((corners[1:] - corners[0]) * chart.per_unit).T


def simplex_geometry(found: SpanningSimplex, *, rescaled: bool) -> Geometry:
    """Centre the set in the spanning simplex, whose inscribed ball certifies the inner radius."""
    corners = found.corners
    chart = make_chart(corners.mean(axis=0), found.low, found.high, rescaled=rescaled)
    is_whole = len(corners) > chart.center.size
    basis, edges = (None, _edges(chart, corners)) if is_whole else span(chart, corners)
    slopes = np.linalg.inv(edges)  # a barycentric coordinate's slope is 1/height
    steepest = np.linalg.norm(np.vstack([slopes, slopes.sum(axis=0)]), axis=1).max()
    inner = 1 / (steepest * len(corners)) if len(edges) else 0.0
    return enclosed_geometry(chart, basis, inner)
