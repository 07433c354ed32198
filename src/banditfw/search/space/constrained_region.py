"""A region that is known by its constraints and is too large to list, and random moves in it."""

import itertools
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array, Mask
from banditfw.search.space import programmes
from banditfw.search.space.branching import nearest_point
from banditfw.search.space.constraints import (
    Cardinality,
    Comparison,
    Constraint,
    Disjunction,
    Nonlinear,
)
from banditfw.search.space.programmes import Rows
from banditfw.search.space.region import Region, mixtures
from banditfw.search.space.system import System

_MAX_PAIRS = 2000  # the most pairs of variables that a move trades between
_TO_ZERO = 0.25  # the share of moves that drop an ingredient, where ingredients are counted
_ROUNDED = 16  # a non-convex region has only this many starts: each costs a mixed-integer programme
_MAX_WALK = 120  # steps of the walk that spreads points over the region
_SCATTERED = 32  # further starts, where conditions may leave pieces that no walk connects


class Moves:
    """Directions for a hit-and-run walk. They keep the equalities and the steps.

    One variable moves alone, or two trade with each other. Equalities that allow neither are kept
    by the differences between the feasible `points`.
    """

    def __init__(self, system: System, points: Array, rng: Generator) -> None:
        self._system = system
        rows, least, most = system.linear
        equalities, axes = rows[least == most], np.diag(system.upper > system.lower).astype(float)
        tied = equalities.any(axis=0)
        linked = np.flatnonzero(axes.any(axis=0) & system.linked & ~system.unordered)
        pairs = rng.permutation(list(itertools.combinations(linked, 2)))[:_MAX_PAIRS]
        found = [axis * (system.step[j] or 1) for j, axis in enumerate(axes) if not tied[j]]
        trades = [self._trade(equalities if tied[i] or tied[j] else rows, i, j) for i, j in pairs]
        found = found * (1 + len(trades) // len(axes)) + trades
        if len(equalities) > 1 or (tied.any() and np.ptp(abs(equalities[0, tied])) > 0):
            found += list(map(self._shortest, np.diff(points[: len(found) + 8], axis=0)))
        moves = np.array([*found, 0 * axes[0]])
        keeps = abs(moves @ equalities.T) <= 1e-12 * abs(moves) @ abs(equalities.T)
        useful = moves.any(axis=1) & keeps.all(axis=1)
        self._moves = moves[useful] if useful.any() else moves[-1:]
        self._stepped = abs(self._moves) @ system.step > 0
        self._of_choice = abs(self._moves) @ system.unordered > 0
        self._sides = np.vstack([axes, rows[least < most]])
        self._least = np.append(axes @ system.lower, least[least < most])
        self._most = np.append(axes @ system.upper, most[least < most])

    def take(self, points: Array, rng: Generator, *, local: bool) -> Array:
        """Move each point along a line: uniformly, or if `local` mostly a little or to its end."""
        system, n = self._system, len(points)
        chosen = rng.integers(len(self._moves), size=n)
        moves, stepped = self._moves[chosen], self._stepped[chosen]
        back, forth = self._room(points, moves)
        back = np.where(stepped, np.ceil(back - 1e-7), back)
        forth = np.where(stepped, np.floor(forth + 1e-7), forth)
        length = back + (forth - back + stepped) * rng.random(n)
        length = np.where(stepped, np.floor(length), length)
        if local:
            end = np.where(length > 0, forth, np.where(length < 0, back, 0))
            short = end * np.minimum(1.2 * rng.random(n) ** 2, 1)
            short = np.where(stepped, np.sign(short) * np.ceil(abs(short)), short)
            length = np.where(self._of_choice[chosen], length, short)
        if (grouped := system.grouped).any():
            index = np.arange(n), ((moves != 0) * grouped * rng.random(moves.shape)).argmax(axis=1)
            drops = (rng.random(n) < _TO_ZERO) & (moves[index] != 0) & grouped[index[1]]
            length = np.where(drops, -points[index] / np.where(drops, moves[index], 1), length)
            length = np.where(stepped, np.rint(length), length)
        return self._moved(points, length, moves)

    def towards(self, points: Array, j: int, targets: Array, rng: Generator) -> Array:
        """Move each point along a line, until variable j is as near its target as that allows."""
        if not (lines := np.flatnonzero(self._moves[:, j])).size:
            return points
        chosen = rng.choice(lines, len(points))
        moves = self._moves[chosen]
        length = np.clip((targets - points[:, j]) / moves[:, j], *self._room(points, moves))
        return self._moved(points, np.where(self._stepped[chosen], np.trunc(length), length), moves)

    def _moved(self, points: Array, length: Array, moves: Array) -> Array:
        moved = self._system.snapped(points + length[:, None] * moves)
        return np.where(self._system.contains(moved, with_margin=True)[:, None], moved, points)

    def _room(self, points: Array, moves: Array) -> tuple[Array, Array]:
        """Return the least and the greatest multiple of each move that the inequalities allow."""
        at, rates = points @ self._sides.T, moves @ self._sides.T
        with np.errstate(divide="ignore", invalid="ignore"):
            one, other = (self._least - at) / rates, (self._most - at) / rates
        back = np.where(rates == 0, -np.inf, np.minimum(one, other)).max(axis=1)
        forth = np.where(rates == 0, np.inf, np.maximum(one, other)).min(axis=1)
        moving = moves.any(axis=1)
        return np.where(moving, np.minimum(back, 0), 0), np.where(moving, np.maximum(forth, 0), 0)

    def _trade(self, rows: Array, i: int, j: int) -> Array:
        """Raise one variable and lower another, so that the first row with both stays level."""
        step, move = self._system.step, np.zeros(rows.shape[1])
        both = rows[(rows[:, i] != 0) & (rows[:, j] != 0)]
        ratio = both[0, i] / both[0, j] if len(both) else 1.0
        if step[i] and step[j]:
            steps = Fraction(ratio * step[i] / step[j]).limit_denominator(1000)
            move[[i, j]] = steps.denominator * step[i], -steps.numerator * step[j]
        else:
            move[[i, j]] = np.array([1, -ratio]) * (step[i] or step[j] / ratio or 1)
        return move

    def _shortest(self, difference: Array) -> Array:
        system = self._system
        difference = np.where(system.unordered | (abs(difference) <= system.slack), 0, difference)
        steps = np.rint(difference[system.step > 0] / system.step[system.step > 0])
        return difference / (np.gcd.reduce(steps.astype(np.int64)) or 1)


class ConstrainedRegion(Region):
    """Frank-Wolfe steps ignore the variables' steps, and stay in each point's convex piece."""

    def __init__(self, system: System, inside: Array) -> None:
        self._system, self._inside = system, inside
        self.convex = not (system.step.any() or system.grouped.any() or system.disjunctive)
        self.can_step = bool((~system.unordered & (system.upper > system.lower)).any())

    def cut(self, further: Sequence[Constraint], inside: Array) -> "ConstrainedRegion":
        """Return the part that meets further constraints, given a point in that part."""
        system = self._system.with_constraints([*self._system.constraints, *further])
        return ConstrainedRegion(system.tightened(), inside)

    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        return self._system.contains(points)

    def neighbours(self, points: Array, rng: Generator) -> Array:
        moved = self._moves.take(points, rng, local=True)
        moved[::2] = self._moves.take(moved[::2], rng, local=True)
        return moved

    def step(self, points: Array, gradients: Array, reach: Array) -> Array:
        system = self._system
        (lower, upper, rows), room = pieces_at(system, points), reach * system.width
        box = np.maximum(points - room, lower), np.minimum(points + room, upper)
        moved = programmes.vertices(system, gradients, *box, rows)
        if moved is None:
            return points
        return np.where(system.meets_rows(moved)[:, None], moved, points)

    def repair(self, point: Array) -> Array | None:
        return nearest_point(self._system, point)

    @cached_property
    def _starts(self) -> Array:
        system, rng = self._system, np.random.default_rng(0)
        n = 128 if self.convex else _ROUNDED
        d = len(system.names)
        box = np.tile(system.lower, (4 * n, 1)), np.tile(system.upper, (4 * n, 1))
        corners = programmes.vertices(system, rng.normal(size=(4 * n, d)) / system.width, *box)
        targets = self._inside[None] if corners is None else mixtures(corners, n, 5, rng)
        if system.disjunctive:
            targets = np.vstack([targets, system.scattered(_SCATTERED, rng)])
        found = (self.repair(target) for target in targets)
        return np.array([self._inside, *(point for point in found if point is not None)])

    @cached_property
    def _moves(self) -> Moves:
        return Moves(self._system, self._starts, np.random.default_rng(0))

    def _sample(self, n: int, rng: Generator) -> Array:
        system = self._system
        points = self._starts[rng.integers(len(self._starts), size=n)]
        for _ in range(min(8 * int(system.linked.sum()), _MAX_WALK)):
            points = self._moves.take(points, rng, local=False)
        points = np.where(system.linked, points, system.scattered(n, rng))
        for j in np.flatnonzero(system.log_share).tolist():
            rows = rng.random(n) < system.log_share[j]
            span = system.upper[j] / system.lower[j]
            targets = system.lower[j] * span ** rng.random(rows.sum())
            points[rows] = self._moves.towards(points[rows], j, targets, rng)
        return points


class Pieces(NamedTuple):
    """For each of several points, the convex piece of the region in which it may move."""

    lower: Array
    upper: Array
    rows: list[Rows]  # besides the system's own


def pieces_at(system: System, points: Array) -> Pieces:
    """Return the convex piece of the region around each point, in which a step may move.

    Choices stay, and so do the zeros of a cardinality constraint. A nonlinear limit is replaced by
    its tangent.
    """
    held = system.unordered | (system.grouped & (points == 0))
    pieces = Pieces(np.where(held, points, system.lower), np.where(held, points, system.upper), [])
    for cut in system.disjunctive:
        if isinstance(cut, Cardinality):
            _keep_nonzero(pieces, system, cut, points)
        elif isinstance(cut, Disjunction):
            _keep_alternative(pieces, system, cut, points)
        elif isinstance(cut, Nonlinear):
            slopes = system.slopes(cut.function, points)
            level = np.nan_to_num((slopes * points).sum(axis=1) - cut.function(points))
            _keep(pieces, points, slopes, level + cut.least, level + cut.most)
    return Pieces(np.minimum(pieces.lower, points), np.maximum(pieces.upper, points), pieces.rows)


def _keep_nonzero(pieces: Pieces, system: System, count: Cardinality, points: Array) -> None:
    """Keep the largest ingredients away from 0, as many as the constraint requires."""
    sizes = np.where(np.isin(system.names, count.names), abs(points) / system.width, -1)
    stays = (-sizes).argsort(axis=1).argsort(axis=1) < count.least
    np.maximum(pieces.lower, system.least_nonzero, out=pieces.lower, where=stays & (points > 0))
    np.minimum(pieces.upper, -system.least_nonzero, out=pieces.upper, where=stays & (points < 0))


def _keep_alternative(pieces: Pieces, system: System, either: Disjunction, points: Array) -> None:
    """Hold each point to one alternative that it meets, by preference one on a choice."""
    waiting = np.ones(len(points), bool)
    for way in sorted(either.alternatives, key=lambda way: isinstance(way, Comparison)):
        taken = waiting & system.meets(way, points)
        waiting &= ~taken
        if not (isinstance(way, Comparison) and taken.any()):
            continue
        row, (least, most) = system.row(way), system.ends(way)
        ends = np.where(taken, least, -np.inf), np.where(taken, most, np.inf)
        if len(way.weights) > 1:
            _keep(pieces, points, np.tile(row, (len(points), 1)), *ends)
            continue
        j = int(abs(row).argmax())
        low, high = np.sort(np.array(ends) / row[j], axis=0)
        pieces.lower[:, j] = np.maximum(pieces.lower[:, j], low)
        pieces.upper[:, j] = np.minimum(pieces.upper[:, j], high)


def _keep(pieces: Pieces, points: Array, rows: Array, least: Array, most: Array) -> None:
    """Add linear constraints, relaxed as far as each point already breaks them."""
    at = (rows * points).sum(axis=1)
    pieces.rows.append(Rows(rows, np.minimum(least, at), np.maximum(most, at)))
