"""Shares of a total, with optional bounds on each."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import labels_of
from banditfw._core.jit.marks import compiled, part, shared
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import assign, least_index
from banditfw.sets.domain import (
    Constraints,
    ExplicitDomain,
    bound_violation,
    check_order,
    with_labels,
)
from banditfw.sets.geometry import Geometry, Slice, make_chart, make_geometry, widths
from banditfw.sets.lp_norms import project_to_total
from banditfw.sets.sizes import require_extent, require_moderate


class Simplex(ExplicitDomain):
    """The points with sum(x) = total and lower <= x <= upper: a budget, a blend, a portfolio.

    Args:
        dim: The number of shares.
        total: What they add up to.
        lower: One bound for all shares, or one for each. The default is 0.
        upper: The same for caps. The default, like infinity, is no cap.

    Examples:
        >>> bfw.Simplex(3).lmo([1, 2, 3])
        array([1., 0., 0.])
        >>> bfw.Simplex(3, total=100, lower=10, upper=60).lmo([1, 2, 3])
        array([60., 30., 10.])
    """

    _has_only_bounds = True

    def __init__(
        self,
        dim: int,
        *,
        total: float = 1.0,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
    ) -> None:
        dim = checks.count("dim", dim)
        self.shape = (dim,)
        self._total = total = checks.finite("total", total)
        self._labels = labels_of(lower, upper)
        lower, upper = self._in_order("lower", lower), self._in_order("upper", upper)
        low = checks.vector("lower", 0.0 if lower is None else lower, dim)
        require_moderate("total", np.array(total))
        require_moderate("lower", low)
        caps = checks.numbers("upper", np.inf if upper is None else upper)
        no_cap = abs(total) + 2 * abs(low).sum()
        high = checks.vector("upper", np.where(caps == np.inf, no_cap, caps), dim)
        check_order(low, high)
        self._settings = {
            "dim": dim,
            "total": total,
            "lower": None if lower is None else with_labels(low, self._labels),
            "upper": None if upper is None else with_labels(caps.copy(), self._labels),
        }
        rows = np.empty((0, dim)), np.empty(0), np.ones((1, dim)), np.array([total])
        self._constraints = Constraints(*rows, low, np.full(dim, caps))
        self._rounding = 8 * np.spacing(abs(total) + abs(low).sum())
        self._lower, self._upper = self._tighten(low, high)
        require_extent(self._lower, self._upper)
        spare = max(total - math.fsum(self._lower), 0.0)
        capped = bool((self._upper - self._lower < spare - self._rounding).any())
        self._oracle = self._projector = SimplexOracle(self._lower, self._upper, spare, capped)

    def _tighten(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the range that each share can really take."""
        spare = self._total - math.fsum(low)
        if spare < -self._rounding:
            raise ValueError(
                f"the set is empty: the lower bounds add up to {low.sum():.12g}, "
                f"above the total {self._total:.12g}"
            )
        high = np.minimum(high, low + max(spare, 0.0))
        excess = math.fsum(high) - self._total
        if excess < -self._rounding:
            raise ValueError(
                f"the set is empty: the upper bounds add up to {high.sum():.12g}, "
                f"below the total {self._total:.12g}"
            )
        if spare <= self._rounding:
            return low, low
        if excess <= self._rounding:
            return high, high
        return np.maximum(low, high - excess), high

    def _measure(self, *, rescaled: bool) -> Geometry:
        low, width = self._lower, widths(self._lower, self._upper)
        free = width > 0
        if free.sum() < 2:
            chart = make_chart(low, low, low, rescaled=rescaled)
            return make_geometry(chart, Slice(0 * width, 0 * width), 0, 0.0, 0.0)
        filled = (self._total - math.fsum(low)) / width.sum()
        chart = make_chart(low + filled * width, low, self._upper, rescaled=rescaled)
        normal = chart.unit / np.linalg.norm(chart.unit)
        span = width * chart.per_unit
        reach = np.sqrt(1 - normal[free] ** 2)  # the most that a unit tangent moves each coordinate
        inner = min(filled, 1 - filled) * (span[free] / reach).min()
        # y^2 <= span y on [0, span] bounds the squared distance by a linear function.
        slope = (1 - 2 * filled) * span * chart.per_unit
        outer = math.sqrt(filled**2 * (span @ span) + slope @ (self.lmo(-slope) - low))
        return make_geometry(chart, Slice(free.astype(float), normal), free.sum() - 1, inner, outer)

    def _violation(self, x: Array, tol: float) -> str | None:
        size = max(abs(self._total), (self._upper - self._lower).max())
        slack = tol * size + self._rounding
        if abs(math.fsum(x) - self._total) > slack:
            return f"its entries add up to {x.sum():.12g}, not {self._total:.12g}"
        return bound_violation(x, self._lower, self._upper, slack)


@part
class SimplexOracle(NamedTuple):
    lower: Array
    upper: Array
    spare: float  # what is left of the total once every share has its lower bound
    capped: bool  # whether some share cannot take all of that

    def vertex(self, direction: Array, out: Array) -> None:
        assign(out, 1.0, self.lower)
        if self.capped:
            _fill_cheapest_first(out, direction, self.upper, self.spare)
        else:
            cheapest = least_index(direction)
            out[cheapest] = self.upper[cheapest]

    def project(self, x: Array) -> None:
        project_to_total(x, self.lower, self.upper, self.spare)


@compiled(allocates=True)
def _fill_cheapest_first(x: Array, price: Array, upper: Array, spare: float) -> None:
    """Take the shares from a heap: few are needed as a rule, and a sort is slow to compile."""
    heap = np.empty(x.size, np.int64)
    for top in range(x.size - 1, -1, -1):
        _sift_down(heap, price, top, x.size, top)
    for last in range(x.size - 1, -1, -1):
        i = heap[0]
        room = upper[i] - x[i]
        if room >= spare:
            x[i] = min(x[i] + spare, upper[i])
            return
        x[i] = upper[i]
        spare -= room
        _sift_down(heap, price, np.int64(0), last, heap[last])


@compiled
def _sift_down(heap: Indices, price: Array, place: Any, size: int, share: int) -> None:
    """Put a share at this place of the heap, or below. Of equal prices the first share leads."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _is_cheaper(price, heap[child + 1], heap[child]):
            child += 1
        if _is_cheaper(price, share, heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = share


@shared
def _is_cheaper(price: Array, i: int, j: int) -> bool:
    return price[i] < price[j] or (price[i] == price[j] and i < j)
