"""Rounds on points of low rank: their probes, and the set as Algorithms 1 and 2 see it."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import numpy as np

from banditfw._core.factors import Matrix, Sum, frobenius, inner, read_matrix
from banditfw._core.jit.marks import refill
from banditfw._core.jit.tiers import interpreting
from banditfw._core.low_rank import LowRank, zero
from banditfw._core.vectors import exact_step
from banditfw.online.factored.default import FactoredDefault
from banditfw.online.feedback.prober import Prober
from banditfw.online.player import Player, Terms, unusable
from banditfw.sets.factored.base import FactoredSet
from banditfw.sets.geometry import Geometry, WholeSpace, make_chart, make_geometry


class FactoredRule(Protocol):
    """As a `Rule`, but its state is replaced and never changed in place."""

    @property
    def x(self) -> LowRank: ...

    def probe_share(self, t: int) -> float: ...

    def update(self, region: FactoredSet, t: int, anchor: LowRank, gradient: Matrix) -> None: ...

    def snapshot(self) -> dict[str, Any]: ...

    def resume(self, saved: dict[str, Any]) -> None: ...


def probing_geometry(region: FactoredSet, n_directions: int) -> Geometry:
    """Return the set as an estimator sees it: only through a round's directions, as its axes."""
    ends = np.ones(n_directions)
    chart = make_chart(0 * ends, -ends, ends, rescaled=False)._replace(identity=True)
    radii = region.inner_radius, region.outer_radius
    return make_geometry(chart, WholeSpace(n_directions), region.dim, *radii)


class FactoredPlayer(Player):
    rule: FactoredRule
    region: FactoredSet

    def __init__(
        self, rule: FactoredRule, region: FactoredSet, prober: Prober, terms: Terms
    ) -> None:
        super().__init__(rule, region, prober, terms)
        self._n_directions = prober.estimator.n_directions

    @property
    def decision(self) -> LowRank:
        return self.rule.x

    @property
    def oracle_calls(self) -> int:
        return self.region.oracle_calls

    def _probe(self, share: float) -> tuple[list[LowRank], list[LowRank]]:
        prober, geometry = self.prober, self.prober.geometry
        anchor = drawn_in(self.region, self.rule.x, (1 - share) / prober.shrink)
        if self.terms.takes_gradients:
            return [anchor], [anchor]
        directions = [self.region.direction(prober.stream) for _ in range(self._n_directions)]
        offsets = np.empty((prober.estimator.n_points, self._n_directions))
        with interpreting():
            axes = np.eye(self._n_directions)
            origin = np.zeros(self._n_directions)
            prober.estimator.probe(geometry, origin, share * geometry.inner_radius, axes, offsets)
        return [anchor, *directions], [_combined(anchor, row, directions) for row in offsets]

    def _frame(self, anchor: LowRank, directions: list[LowRank]) -> list[LowRank]:
        return [anchor, *directions]

    def _anchors(self, points: list[LowRank]) -> list[LowRank]:
        return points

    def _learn_several(self, anchors: list[LowRank], gradients: list[Any]) -> None:
        self.rule.update(self.region, self.rounds + 1, anchors[0], cast(Any, gradients))

    def _gradient_from(self, value: Any) -> Matrix:
        gradient = read_matrix("the gradient", value, self.terms.shape)
        if not frobenius(gradient) < 1e300:
            raise ValueError("the gradient is so large that its norm overflows")
        return gradient

    def _learn(self, share: float, frame: list[LowRank], readings: Any, delay: int) -> None:
        if isinstance(self.rule, FactoredDefault):
            self.rule.delay = len(self.ledger.open) - 1
            if self.terms.takes_gradients and self.rule.learn_entries(frame[0], readings):
                return
        if self.terms.takes_gradients:
            gradient = self._guarded(readings)
        else:
            origin, slopes = np.zeros((2, self._n_directions))
            with interpreting():
                if not self.prober.read(share, origin, np.eye(slopes.size), readings, slopes):
                    raise unusable(readings)
            gradient = _combined(zero(self.terms.shape), slopes, frame[1:])
        self.rule.update(self.region, self.rounds + 1, frame[0], gradient)

    def _guarded(self, gradient: Matrix) -> Matrix:
        guard = self.prober.guard
        factor = guard.admit(frobenius(gradient), True, True) if guard.active else 1.0
        return gradient if factor == 1 else gradient * factor

    def _memory(self) -> dict[str, Any]:
        return self.rule.snapshot() | self._probers_memory()

    def _recall(self, memory: dict[str, Any]) -> None:
        refill(self._probers_memory(), memory)
        self.rule.resume(memory)


def _combined(start: LowRank, weights: Any, terms: list[LowRank]) -> LowRank:
    return sum(
        (weight * term for weight, term in zip(weights, terms, strict=True) if weight), start
    )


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
