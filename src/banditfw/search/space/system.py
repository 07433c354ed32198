"""Variables and their constraints, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from banditfw._core.checks import SINGLE
from banditfw._core.types import Array, Indices, Mask
from banditfw.search.space.constraints import (
    Cardinality,
    Comparison,
    Constraint,
    Disjunction,
    Excluded,
    Nonlinear,
    names_of,
)
from banditfw.sets.domain import TOLERANCE

STRICT_MARGIN = 1e-3  # trials keep this fraction of a range or a step clear of a strict bound
_LEAST_SHARE = 0.01  # an ingredient under this fraction of its range does not count as used
_DIFFERENCE = 1e-6  # the step of a finite difference, as a fraction of the range


@dataclass(frozen=True)
class System:
    """Variables with ranges, steps and constraints. Its methods take points as rows."""

    names: tuple[str, ...]
    lower: Array
    upper: Array
    step: Array  # 0 for a continuous variable, 1 for a choice
    origin: Array  # a value from which the steps count
    scale: Array  # the power of ten that makes a variable's values whole, or 0
    unordered: Mask
    log_share: Array  # 1 where the scale is the logarithm's, 1/2 where it may be, and otherwise 0
    constraints: tuple[Constraint, ...] = ()

    def with_constraints(self, constraints: Sequence[Constraint]) -> Self:
        return replace(self, constraints=tuple(constraints))

    def pinned(self, j: int, value: float) -> Self:
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[j] = upper[j] = value
        return replace(self, lower=lower, upper=upper)

    @cached_property
    def place(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def linear(self) -> tuple[Array, Array, Array]:
        """The rows, and each one's least and greatest value."""
        given = [c for c in self.constraints if isinstance(c, Comparison)]
        least, most = np.reshape([self.ends(c) for c in given], (-1, 2)).T
        return np.reshape([self.row(c) for c in given], (-1, len(self.names))), least, most

    def row(self, comparison: Comparison) -> Array:
        row = np.zeros(len(self.names))
        row[[self.place[name] for name in comparison.weights]] = [*comparison.weights.values()]
        return row

    def ends(self, comparison: Comparison) -> tuple[float, float]:
        """Return the least and the greatest sum that a trial may be given."""
        if not comparison.is_strict:
            return comparison.least, comparison.most
        sizes = abs(self.row(comparison))
        moves = sizes * np.where(self.step > 0, self.step, self.upper - self.lower)
        least_move = float(min(moves[moves > 0], default=0))
        margin = max(STRICT_MARGIN * least_move, float(4 * sizes @ self.slack), 1e-300)
        return comparison.least + margin, comparison.most - margin

    @cached_property
    def counted(self) -> tuple[Array, Array, Array]:
        """A row of 0 and 1 for each cardinality constraint, and its least and greatest count."""
        given = [c for c in self.constraints if isinstance(c, Cardinality)]
        groups = np.array([np.isin(self.names, c.names) for c in given], float)
        least, most = np.reshape([(c.least, c.most) for c in given], (-1, 2)).T
        return groups.reshape(-1, len(self.names)), least, most

    @cached_property
    def grouped(self) -> Mask:
        """Which variables are in a group that may not all differ from 0."""
        groups, _, most = self.counted
        return groups[most < groups.sum(axis=1)].sum(axis=0) > 0

    @cached_property
    def least_nonzero(self) -> Array:
        """The least size at which a trial's variable counts towards `nonzero(...) >= k`."""
        share = _LEAST_SHARE * (self.upper - self.lower)
        least = np.where(self.step > 0, STRICT_MARGIN * self.step, share)
        return np.maximum(least, np.maximum(4 * self.slack, 1e-300))

    def is_clearly_nonzero(self, points: Array) -> Mask:
        return abs(points) >= self.least_nonzero - self.slack

    @cached_property
    def disjunctive(self) -> list[Constraint]:
        """The constraints that make the region a union of pieces, and are left to `branching`."""
        others = (c for c in self.constraints if not isinstance(c, Comparison | Excluded))
        return [c for c in others if not isinstance(c, Cardinality) or c.least]

    @cached_property
    def linked(self) -> Mask:
        """Which variables a constraint ties to others."""
        in_cuts = np.isin(self.names, [name for cut in self.disjunctive for name in names_of(cut)])
        return self.grouped | in_cuts | (abs(self.linear[0]).sum(axis=0) > 0)

    @cached_property
    def excluded(self) -> dict[int, list[int]]:
        """For some choices, the places of the options that they may not take."""
        found: dict[int, list[int]] = {}
        for constraint in self.constraints:
            if isinstance(constraint, Excluded):
                found.setdefault(self.place[constraint.name], []).extend(constraint.places)
        return found

    @cached_property
    def width(self) -> Array:
        """Each variable's range, or 1 where it has none."""
        return np.where(self.upper > self.lower, self.upper - self.lower, 1.0)

    @cached_property
    def slack(self) -> Array:
        """How far rounding may carry each variable."""
        size = np.maximum(abs(self.lower), abs(self.upper))
        share = np.minimum(TOLERANCE * (self.upper - self.lower), 1e-4 * self._unit_or(np.inf))
        return np.maximum(share, 0) + 1e-14 * size

    def design_coordinates(self, points: Array) -> Array:
        """Return shares of each range, on the scale on which the initial design is uniform."""
        shares = (points - self.lower) / self.width
        if not (j := np.flatnonzero(self.log_share * (self.upper > self.lower))).size:
            return shares
        lower, ratios = self.lower[j], np.maximum(points[:, j] / self.lower[j], 1)
        logs = np.log(ratios) / np.log(self.upper[j] / lower)
        shares[:, j] += self.log_share[j] * (logs - shares[:, j])
        return shares

    def first_of_same(self, points: Array) -> Indices:
        """Return for each point the first one that is the same setting. This is the one rule.

        Numbers are the same if they differ by no more than rounding to float32 could make them.
        Next to 0 they may differ by 1e-8 of their range, and they never span two steps.
        """
        size = np.maximum(np.maximum(abs(self.lower), abs(self.upper)), self.width)
        ratio = np.minimum(SINGLE, np.minimum(1e-4 * self.width, self._unit_or(np.inf) / 4) / size)
        near_zero = np.where(self.log_share > 0, self.lower, 1e-8 / SINGLE * self.width)
        # The inverse hyperbolic sine is linear near 0 and a logarithm beyond.
        scaled = np.arcsinh(np.clip(points / near_zero, -1e300, 1e300)) / ratio
        distinct, first, places = np.unique(scaled, True, True, axis=0)
        pairs = KDTree(distinct).query_pairs(1, p=np.inf, output_type="ndarray")
        if len(pairs):
            graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(first.size, first.size))
            groups = connected_components(graph, directed=False)[1]
            earliest = np.full(first.size, len(points))
            np.minimum.at(earliest, groups, first)
            first = earliest[groups]
        return first[places.ravel()]

    def is_same(self, point: Array, other: Array) -> bool:
        return not self.first_of_same(np.array([point, other])).any()

    def levels(self, j: int) -> Array:
        """Return the values that a stepped or pinned variable may take."""
        count = round((self.upper[j] - self.lower[j]) / (self.step[j] or 1)) + 1
        values = self.lower[j] + self.step[j] * np.arange(count)
        return values[~np.isin(values, self.excluded.get(j, ()))]

    def snapped(self, points: Array) -> Array:
        """Round to the steps, to exact decimals, and to a bound or to 0 from next to it."""
        if self.step.any():
            points = np.where(self.step > 0, self._on_grid(points, np.rint), points)
        near = 1e-3 * self.slack
        points = np.where(abs(points) <= near, 0.0, points)
        points = np.where(points <= self.lower + near, self.lower, points)
        return np.where(points >= self.upper - near, self.upper, points)

    def scattered(self, n: int, rng: Generator) -> Array:
        """Return random points on the variables' levels, with no regard to what links them."""
        half = self.step / 2
        points = self.snapped(rng.uniform(self.lower - half, self.upper + half, (n, half.size)))
        for j in self.excluded:
            points[:, j] = rng.choice(self.levels(j), n)
        return points

    def slopes(self, function: Callable[[Array], Array], points: Array) -> Array:
        """Return a function's gradients by differences. Along a choice they are 0."""
        differences = np.diag(_DIFFERENCE * self.width * ~self.unordered)
        shape = (-1, points.shape[1])
        nudged = ((points[:, None] + x).reshape(shape) for x in (differences, -differences))
        ahead, behind = map(function, nudged)
        with np.errstate(all="ignore"):
            slopes = (ahead - behind).reshape(shape) / (2 * _DIFFERENCE * self.width)
        return np.where(np.isfinite(slopes), slopes, 0.0)

    def meets_rows(self, points: Array, share: float = 1.0) -> Mask:
        """Mark the points that meet the linear constraints, within `share` times the tolerance."""
        rows, least, most = self.linear
        sums, slack = points @ rows.T, share * abs(rows) @ self.slack
        return np.all((sums >= least - slack) & (sums <= most + slack), axis=1)

    def on_levels(self, points: Array) -> Mask:
        """Tell for each entry whether its variable's range and step allow it."""
        fits = (points >= self.lower - self.slack) & (points <= self.upper + self.slack)
        if self.step.any():
            fits &= (self.step == 0) | (abs(points - self._on_grid(points, np.rint)) <= self.slack)
        return fits

    def contains(self, points: Array, with_margin: bool = False) -> Mask:
        """Mark the feasible points.

        `with_margin` is for new trials, which keep clear of strict bounds and of mere traces.
        """
        fits = self.contains_relaxed(points)
        for cut in self.disjunctive:
            fits &= self.meets(cut, points, with_margin)
        return fits

    def contains_relaxed(self, points: Array) -> Mask:
        """Ignore the `disjunctive` constraints."""
        fits = self.on_levels(points)
        for j, places in self.excluded.items():
            fits[:, j] &= ~np.isin(points[:, j], places)
        groups, _, most = self.counted
        few = ((points != 0) @ groups.T <= most).all(axis=1)
        return fits.all(axis=1) & few & self.meets_rows(points)

    def meets(self, c: Constraint, points: Array, with_margin: bool = False) -> Mask:
        match c:
            case Disjunction():
                return np.any([self.meets(x, points, with_margin) for x in c.alternatives], axis=0)
            case Excluded():
                return ~np.isin(points[:, self.place[c.name]], c.places)
            case Nonlinear():
                values = c.function(points)
                give = 0.0 if with_margin else 1e-12 * abs(values)
                return np.isfinite(values) & (values + give >= c.least) & (values - give <= c.most)
            case Cardinality():
                group = np.isin(self.names, c.names).astype(float)
                some = self.is_clearly_nonzero(points) if with_margin else points != 0
                return (some @ group >= c.least) & ((points != 0) @ group <= c.most)
        row = self.row(c)
        sums, slack = points @ row, abs(row) @ self.slack
        if c.is_strict and not with_margin:
            return (sums > c.least + slack) & (sums < c.most - slack)
        least, most = self.ends(c)
        return (sums >= least - slack) & (sums <= most + slack)

    def tightened(self) -> Self:
        """Propagate the linear constraints into the bounds, and drop those on one variable.

        Where nothing is feasible, a lower bound may end above its upper one.
        """
        lower, upper = self.lower.copy(), self.upper.copy()
        rows, least, most = self.linear
        halves = [*zip(rows, most, strict=True), *zip(-rows, -least, strict=True)]
        for row, limit in [half for half in halves if np.isfinite(half[1])] * 2:
            used = np.flatnonzero(row)
            weights = row[used]
            cheapest = weights * np.where(weights > 0, lower[used], upper[used])
            others = np.where(np.eye(used.size, dtype=bool), 0, cheapest).sum(axis=1)
            ends = (limit - others) / weights
            # Each further row would magnify a move that is only rounding.
            rounding = 1e-14 * abs(others / weights)
            caps = (weights > 0) & (ends < upper[used] - rounding)
            lifts = (weights < 0) & (ends > lower[used] + rounding)
            upper[used[caps]], lower[used[lifts]] = ends[caps], ends[lifts]
        slack = np.where(np.isfinite(self.slack), self.slack, 0)
        # Rounding must not shut out 0, which a count of nonzero variables may need.
        lower = np.where((self.lower <= 0) & (lower > 0) & (lower <= slack), 0.0, lower)
        upper = np.where((self.upper >= 0) & (upper < 0) & (upper >= -slack), 0.0, upper)
        if (stepped := self.step > 0).any():
            give = np.maximum(slack, 1e-6 * self.step)  # a pinned variable has next to no slack
            lower = np.where(stepped, self._on_grid(lower - give, np.ceil), lower)
            upper = np.where(stepped, self._on_grid(upper + give, np.floor), upper)
            is_past = (upper > self.upper + slack) & (self.upper - self.lower >= self.step)
            upper = np.where(stepped & is_past, self._on_grid(upper - self.step, np.rint), upper)
        crossed = (lower > upper) & (lower <= upper + slack)
        lower[crossed] = upper[crossed] = np.clip(upper, self.lower, self.upper)[crossed]
        kept = tuple(
            Comparison(c.text, c.weights, *self.ends(c)) if isinstance(c, Comparison) else c
            for c in self.constraints
            if not isinstance(c, Comparison) or len(c.weights) > 1
        )
        return replace(self, lower=lower + 0.0, upper=upper + 0.0, constraints=kept)

    def _unit_or(self, otherwise: float) -> Array:
        return np.where(self.step > 0, self.step, otherwise)

    def _on_grid(self, points: Array, rounding: np.ufunc) -> Array:
        step, scale = self._unit_or(1.0), np.maximum(self.scale, 1)
        values = self.origin + step * rounding((points - self.origin) / step)
        return np.where(self.scale > 0, np.rint(values * scale) / scale, values)
