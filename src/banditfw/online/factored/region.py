"""A factored set as Algorithms 1 and 2 see it, so that their lines are written only once."""

from dataclasses import dataclass, replace
from typing import Any

from banditfw._core.factors import Matrix, Sum, inner
from banditfw._core.low_rank import LowRank
from banditfw._core.vectors import exact_step
from banditfw.sets.factored.base import FactoredSet


def drawn_in(region: FactoredSet, x: LowRank, factor: float) -> LowRank:
    """Scale a point about the centre, as K_delta is."""
    return x if factor == 1 else factor * x + (1 - factor) * region.center


@dataclass
class Cell:
    """Holds a `LowRank` or a `Sum`, which cannot be changed in place as an array can."""

    value: Any = None


class FactoredRegion:
    """The operations of `CentredSet`, on cells."""

    def __init__(self, region: FactoredSet, shrink: float) -> None:
        self._region = region
        self._shrink = shrink
        self.direction = Cell()
        self.corner = Cell()

    def accumulate(self, total: Cell, term: Matrix) -> None:
        """Add a term to a sum, which is truncated at twice the rank that a point may have."""
        total.value += term
        if isinstance(term, LowRank):
            max_rank = self._region.max_rank and 2 * self._region.max_rank
            low_rank = self._region.diagonal(total.value.low_rank, max_rank)
            total.value = replace(total.value, low_rank=low_rank)

    def set_direction(self, x: Cell, a: float, first: Cell, b: float, second: Cell) -> None:
        points = first.value.low_rank if isinstance(first.value, Sum) else first.value
        self.direction.value = (second.value * b + a * points) * -1 + x.value

    def lmo(self, direction: Cell, out: Cell) -> None:
        out.value = drawn_in(self._region, self._region.vertex(direction.value), self._shrink)

    def line_search(self, x: Cell, tolerance: float) -> None:
        region, vertex = self._region, self.corner.value
        away = x.value - vertex
        if share := exact_step(inner(self.direction.value, away), inner(away, away)):
            x.value = region.diagonal((1 - share) * x.value + share * vertex, region.max_rank)


class OnFactors:
    """One of those algorithms as a `FactoredRule`."""

    def __init__(self, rule: Any, region: FactoredSet) -> None:
        self._rule, self._region = rule, FactoredRegion(region, 1 - rule.share)
        self._cells = {name: x for name, x in rule._asdict().items() if isinstance(x, Cell)}

    @property
    def x(self) -> LowRank:
        return self._rule.x.value

    def probe_share(self, t: int) -> float:
        return self._rule.probe_share(t)

    def update(self, region: FactoredSet, t: int, anchor: LowRank, gradient: Matrix) -> None:
        self._rule.update(self._region, t, anchor, gradient)

    def snapshot(self) -> dict[str, Any]:
        held = {name: cell.value for name, cell in self._cells.items()}
        return {k: tuple(vars(x).values()) if isinstance(x, Sum) else x for k, x in held.items()}

    def resume(self, saved: dict[str, Any]) -> None:
        for name, cell in self._cells.items():
            cell.value = Sum(*saved[name]) if isinstance(saved[name], tuple) else saved[name]
