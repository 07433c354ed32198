"""Find a feasible point where conditions, least counts or curved limits cut a region into pieces.

The programme first ignores them. Whichever its answer breaks is then made to hold, by each of its
alternatives in turn: a search in depth, which is complete but for curved limits.
"""

import math
from collections.abc import Iterator

import numpy as np

from banditfw._core.types import Array
from banditfw.search.space import programmes
from banditfw.search.space.constraints import Comparison, Constraint, Count, Curved, Either
from banditfw.search.space.system import System

_PATIENT_NODES = 1000
_NEWTON_STEPS = 10
_OVERSHOOT = 0.1  # a step aims this share of its way past a curved limit, so as to end inside
_N_SCREENED, _N_RESTARTS = 2000, 12


def nearest_point(system: System, target: Array, *, patient: bool = False) -> Array | None:
    """Return a feasible point that is near the target in the l1 norm, or None if none is found.

    Raises:
        ValueError: With `patient`, where None means that there is none: it could not be told.
    """
    if not system.cuts:
        return programmes.nearest_point(system, target, patient=patient)
    for start in _starts(system, target) if patient else [target]:
        if (found := _searched(system, start, patient)) is not None:
            return found
    return None


def _starts(system: System, target: Array) -> Iterator[Array]:
    """Newton's steps may miss the part within a curved limit, so they start from many places."""
    yield target
    if curved := [c for c in system.cuts if isinstance(c, Curved)]:
        points = system.scattered(_N_SCREENED, np.random.default_rng(0))
        excess = sum(abs(_excess(c, points)).argsort().argsort() for c in curved)
        yield from points[np.argsort(excess)[:_N_RESTARTS]]


def _searched(system: System, target: Array, patient: bool) -> Array | None:
    smooth: list[Constraint] = [c for c in system.constraints if not isinstance(c, Either | Curved)]
    nodes: list[tuple[list[Constraint], list[Constraint], Array, int]] = [(smooth, [], target, 0)]
    for _ in range(_PATIENT_NODES * patient + 2 * _NEWTON_STEPS + 4 * len(system.cuts)):
        if not nodes:
            return None
        chosen, tangents, aim, n_steps = nodes.pop()
        piece = system.with_constraints([*chosen, *tangents]).tightened()
        is_empty = (piece.lower > piece.upper).any()
        point = None if is_empty else programmes.nearest_point(piece, aim, patient=patient)
        if point is None:
            continue
        if not (broken := [c for c in system.cuts if not system.meets(c, point[None], True)[0]]):
            return point
        if branching := [c for c in broken if not isinstance(c, Curved)]:
            ways = _ways_to_meet(branching[0], system, point)
            nodes += [([*chosen, way], tangents, aim, n_steps) for way in reversed(ways)]
            if len(branching) > 1 and not patient:  # the nearest ways mostly go together
                nearest = (x for c in branching for x in _ways_to_meet(c, system, point)[:1])
                nodes.append(([*chosen, *nearest], tangents, aim, n_steps))
        elif n_steps < _NEWTON_STEPS and (tangents := _tangents(system, point)):
            nodes.append((chosen, tangents, point, n_steps + 1))
    if patient and nodes:
        raise programmes.undecided()
    return None


def _ways_to_meet(constraint: Constraint, system: System, point: Array) -> list[Constraint]:
    """The nearest comes first. Another option is as far away as the other end of a range."""

    def distance(way: Constraint) -> float:
        if not isinstance(way, Comparison):
            return 1.0
        row = system.row(way)
        gap = abs(row @ point - np.clip(row @ point, way.least, way.most))
        return float(gap / abs(row * system.width).max())

    if isinstance(constraint, Either):
        return sorted(constraint.alternatives, key=distance)
    assert isinstance(constraint, Count)
    ways: list[Constraint] = []
    for name in constraint.names:
        j = system.place[name]
        if not system.is_dosed(point)[j]:
            ends = (system.dose[j], math.inf), (-math.inf, -system.dose[j])
            ways += [Comparison(constraint.text, {name: 1.0}, *side) for side in ends]
    return sorted(ways, key=distance)


def _tangents(system: System, point: Array) -> list[Constraint]:
    """Return none where a limit is broken and has no slope to follow."""
    found: list[Constraint] = []
    for c in (c for c in system.cuts if isinstance(c, Curved)):
        slopes, excess = system.slopes(c.function, point[None])[0], _excess(c, point[None])[0]
        if not (slopes.any() and np.isfinite(excess)):
            if excess:
                return []
            continue
        level = slopes @ point - c.function(point[None])[0]
        inward = min(
            _OVERSHOOT * abs(excess) + 10 * abs(slopes) @ system.slack, (c.most - c.least) / 2
        )
        weights = {system.names[j]: float(slopes[j]) for j in np.flatnonzero(slopes)}
        found.append(Comparison(c.text, weights, level + c.least + inward, level + c.most - inward))
    return found


def _excess(c: Curved, points: Array) -> Array:
    values = c.function(points)
    return np.where(np.isfinite(values), values - np.clip(values, c.least, c.most), np.inf)
