"""Find a feasible point of a region that is a union of pieces, by depth-first branching.

The programme first ignores conditions, least counts and nonlinear limits. Whichever its answer
breaks is then imposed, by each of its alternatives in turn. A nonlinear limit is imposed by its
tangent, as in Newton's method. Only with those may the search miss a feasible point.
"""

import math
from collections.abc import Iterator

import numpy as np

from banditfw._core.types import Array
from banditfw.search.space import programmes
from banditfw.search.space.constraints import (
    Cardinality,
    Comparison,
    Constraint,
    Disjunction,
    Nonlinear,
)
from banditfw.search.space.system import System

_EXHAUSTIVE_NODES = 1000
_NEWTON_STEPS = 10
_OVERSHOOT = 0.1  # a step aims this share of its way past a nonlinear limit, so as to end inside
_N_SCREENED, _N_RESTARTS = 2000, 12  # random points, and the best that start a search


def nearest_point(system: System, target: Array, *, exhaustive: bool = False) -> Array | None:
    """Return a feasible point that is near the target in the l1 norm, or None if none is found.

    Raises:
        ValueError: An `exhaustive` search could not decide. Its None means that there is no point.
    """
    if not system.disjunctive:
        return programmes.nearest_relaxed_point(system, target, exhaustive=exhaustive)
    for start in _starts(system, target) if exhaustive else [target]:
        if (found := _searched(system, start, exhaustive)) is not None:
            return found
    return None


def _starts(system: System, target: Array) -> Iterator[Array]:
    """Newton's steps may miss the part within a nonlinear limit, so they start from many places."""
    yield target
    if nonlinear := [c for c in system.disjunctive if isinstance(c, Nonlinear)]:
        points = system.scattered(_N_SCREENED, np.random.default_rng(0))
        excess = sum(abs(_excess(c, points)).argsort().argsort() for c in nonlinear)
        yield from points[np.argsort(excess)[:_N_RESTARTS]]


def _searched(system: System, target: Array, exhaustive: bool) -> Array | None:
    smooth: list[Constraint] = [
        c for c in system.constraints if not isinstance(c, Disjunction | Nonlinear)
    ]
    nodes: list[tuple[list[Constraint], list[Constraint], Array, int]] = [(smooth, [], target, 0)]
    n_nodes = _EXHAUSTIVE_NODES * exhaustive + 2 * _NEWTON_STEPS + 4 * len(system.disjunctive)
    for _ in range(n_nodes):
        if not nodes:
            return None
        chosen, tangents, aim, n_steps = nodes.pop()
        piece = system.with_constraints([*chosen, *tangents]).tightened()
        if (piece.lower > piece.upper).any():
            continue
        if (point := programmes.nearest_relaxed_point(piece, aim, exhaustive=exhaustive)) is None:
            continue
        broken = [c for c in system.disjunctive if not system.meets(c, point[None], True)[0]]
        if not broken:
            return point
        if branching := [c for c in broken if not isinstance(c, Nonlinear)]:
            ways = _ways_to_meet(branching[0], system, point)
            nodes += [([*chosen, way], tangents, aim, n_steps) for way in reversed(ways)]
            if len(branching) > 1 and not exhaustive:  # the nearest ways mostly go together
                nearest = (x for c in branching for x in _ways_to_meet(c, system, point)[:1])
                nodes.append(([*chosen, *nearest], tangents, aim, n_steps))
        elif n_steps < _NEWTON_STEPS and (tangents := _tangents(system, point)):
            nodes.append((chosen, tangents, point, n_steps + 1))
    if exhaustive and nodes:
        raise programmes.undecided()
    return None


def _ways_to_meet(constraint: Constraint, system: System, point: Array) -> list[Constraint]:
    """Return the branches that would meet a constraint.

    The nearest comes first. Another option is as far away as the other end of a range.
    """

    def distance(way: Constraint) -> float:
        if not isinstance(way, Comparison):
            return 1.0
        row = system.row(way)
        gap = abs(row @ point - np.clip(row @ point, way.least, way.most))
        return float(gap / abs(row * system.width).max())

    if isinstance(constraint, Disjunction):
        return sorted(constraint.alternatives, key=distance)
    assert isinstance(constraint, Cardinality)
    ways: list[Constraint] = []
    for name in constraint.names:
        j = system.place[name]
        if not system.is_clearly_nonzero(point)[j]:
            ends = (system.least_nonzero[j], math.inf), (-math.inf, -system.least_nonzero[j])
            ways += [Comparison(constraint.text, {name: 1.0}, *side) for side in ends]
    return sorted(ways, key=distance)


def _tangents(system: System, point: Array) -> list[Constraint]:
    """Return none where a limit is broken and has no slope to follow."""
    found: list[Constraint] = []
    for c in (c for c in system.disjunctive if isinstance(c, Nonlinear)):
        slopes = system.slopes(c.function, point[None])[0]
        excess = _excess(c, point[None])[0]
        if not (slopes.any() and np.isfinite(excess)):
            if excess:
                return []
            continue
        level = slopes @ point - c.function(point[None])[0]
        overshoot = _OVERSHOOT * abs(excess) + 10 * abs(slopes) @ system.slack
        inward = min(overshoot, (c.most - c.least) / 2)
        weights = {system.names[j]: float(slopes[j]) for j in np.flatnonzero(slopes)}
        found.append(Comparison(c.text, weights, level + c.least + inward, level + c.most - inward))
    return found


def _excess(c: Nonlinear, points: Array) -> Array:
    values = c.function(points)
    return np.where(np.isfinite(values), values - np.clip(values, c.least, c.most), np.inf)
