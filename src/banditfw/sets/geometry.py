"""The coordinates in which learners work, and the shape of a set in them."""

from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import inlined, part
from banditfw._core.types import Array
from banditfw._core.vectors import combine
from banditfw.sets.hulls import Hull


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


@inlined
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
