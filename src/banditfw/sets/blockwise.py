"""The oracle, the projection and the geometry of a product, from those of its parts."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import compiled, part, shared
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import largest_magnitude
from banditfw.sets.geometry import Chart, Geometry, Hull, WholeSpace, make_geometry
from banditfw.sets.shifted import Shifted, shifted
from banditfw.sets.stacks import Placed, stacked, unstacked


def product_oracle(oracles: Sequence[Placed], method: str) -> Any:
    """Join oracles, for the method "vertex", or projectors, for "project"."""
    edges = np.array([0, *(place.stop for place, _ in oracles)])
    offset, about_zero = np.zeros(edges[-1]), []
    for place, oracle in oracles:  # one shift serves all, and leaves fewer classes to compile
        if isinstance(oracle, Shifted):
            offset[place], oracle = oracle.offset, oracle.about_zero
        about_zero.append((place, oracle))
    return shifted(ProductOracle(stacked(about_zero, method), edges), offset)


@part
class ProductOracle(NamedTuple):
    stack: Any  # of oracles, or of projectors
    edges: Indices  # of the parts' slices

    def vertex(self, direction: Array, out: Array) -> None:
        _product_vertex(self, direction, out)

    def project(self, x: Array) -> None:
        self.stack.apply(x, x)


def _product_vertex(oracle: ProductOracle, direction: Array, out: Array) -> None:
    scaled = direction.copy()
    _scale_extremes(scaled, oracle.edges)
    oracle.stack.apply(scaled, out)


shared(_product_vertex, allocates=True)


@compiled
def _scale_extremes(direction: Array, edges: Indices) -> None:
    """Bring each piece to size 1 if it is so long or short that its powers could overflow."""
    for k in range(edges.size - 1):
        piece = direction[edges[k] : edges[k + 1]]
        top = largest_magnitude(piece)
        if top > 1e30 or 0 < top < 1e-30:
            for i in range(piece.size):
                piece[i] /= top


def in_ranges(geometry: Geometry) -> Geometry:
    """Scale a chart in which all ranges are alike, so that they are 1, as in any other part."""
    chart, hull, dim, inner, outer = geometry
    width = float(((chart.high - chart.low) * chart.per_unit).max()) or 1.0
    chart = Chart(chart.center, chart.unit * width, chart.per_unit / width, chart.low, chart.high)
    return make_geometry(chart, hull, dim, inner / width, outer / width)


def product_geometry(parts: Sequence[Placed], *, from_python: bool) -> Geometry:
    """Join geometries. The product holds its parts' least inner ball."""
    geometries: list[Geometry] = [geometry for _, geometry in parts]
    *arrays, identities = zip(*(geometry.chart for geometry in geometries), strict=True)
    center, unit, per_unit, low, high = map(np.concatenate, arrays)
    chart = Chart(center, unit, per_unit, low, high, all(identities))
    flat = [(place, x.hull) for place, x in parts if x.dim < x.chart.center.size]
    hull: Hull = WholeSpace(center.size)
    if flat:
        hull = ProductHull(stacked(flat, "tangent", from_python=from_python), center.size)
    extended = [geometry for geometry in geometries if geometry.dim]
    inner = min((x.inner_radius for x in extended), default=0.0)
    outer = math.hypot(*(x.outer_radius for x in extended))
    return make_geometry(chart, hull, sum(x.dim for x in extended), inner, outer)


@part
class ProductHull(NamedTuple):
    stack: Any  # the hulls of those parts that have equalities
    size: int

    def tangent(self, vector: Array) -> None:
        self.stack.apply(vector, vector)

    def basis(self) -> Array:
        is_free, blocks = np.ones(self.size, bool), []
        for place, hull in unstacked(self.stack):
            own = hull.basis()
            blocks.append(np.pad(own, ((0, 0), (place.start, self.size - place.stop))))
            is_free[place] = False
        return np.vstack([np.eye(self.size)[is_free], *blocks])
