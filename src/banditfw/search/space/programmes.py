"""A system's oracles: linear and mixed-integer programmes, which HiGHS solves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from banditfw._core.types import Array, Mask
from banditfw.search.space.system import System

_PRECISION = 0.01  # a sum that misses by over this fraction of its tolerance is polished
_SECONDS = 20.0  # an exhaustive search stops here, since HiGHS cannot tell how long it would take
_SUPPORTS = 50  # sets of nonzero variables that an exhaustive search tries
_STACKED = 20_000  # about the most coefficients that go into one call
_INFEASIBLE = 2  # milp's status


class Rows(NamedTuple):
    """One linear constraint for each of several programmes."""

    weights: Array
    least: Array
    most: Array


def undecided() -> ValueError:
    return ValueError("no setting that meets the constraints was found, though one may exist")


def vertices(
    system: System, directions: Array, lower: Array, upper: Array, further: Sequence[Rows] = ()
) -> Array | None:
    """For each direction, minimise over the rows and its own bounds, with no regard to steps."""
    rows, least, most = system.linear
    ends = np.where(directions < 0, upper, lower)
    if not (len(rows) or further):
        return ends
    if len(rows) == 1 and not further:
        return _knapsack(rows[0], least[0], most[0], directions, ends, lower + upper - ends)
    # A call of HiGHS costs more than the pivots of a small programme, so stack those.
    size, found = _STACKED // max(rows.size, 1) + 1, []
    for part in (slice(first, first + size) for first in range(0, len(directions), size)):
        more = [Rows(*(x[part] for x in own)) for own in further]
        if (solved := _stacked(system, directions[part], lower[part], upper[part], more)) is None:
            return None
        found.append(solved)
    return np.vstack(found)


def _stacked(
    system: System, directions: Array, lower: Array, upper: Array, further: Sequence[Rows]
) -> Array | None:
    """Solve several programmes as one. HiGHS's tolerances are absolute, so all are scaled."""
    n = len(directions)
    rows, least, most = (
        np.concatenate([np.broadcast_to(own, (n, *own.shape)), *(x[:, None] for x in more)], axis=1)
        for own, *more in zip(system.linear, *further, strict=True)
    )
    width = np.where(upper > lower, upper - lower, 0.0)
    costs, blocks, spent = directions * width, rows * width[:, None], (rows * lower[:, None]).sum(2)
    sizes = np.maximum(abs(blocks).max(axis=2), 1e6 * abs(rows) @ system.slack + 1e-300)
    costs /= np.maximum(abs(costs).max(axis=1, keepdims=True), 1e-300)
    matrix = scipy.sparse.bsr_array((blocks / sizes[..., None], np.arange(n), np.arange(n + 1)))
    limits = [((end - spent) / sizes).ravel() for end in (least, most)]
    options = {"presolve": rows[0].size < _STACKED}  # on many dense rows it takes most of the time
    shares = milp(costs.ravel(), bounds=(0, 1), constraints=(matrix, *limits), options=options).x
    return None if shares is None else lower + width * shares.reshape(lower.shape)


def _knapsack(
    row: Array, least: float, most: float, directions: Array, ends: Array, others: Array
) -> Array:
    """From the best corner, move the variables that restore the row most cheaply."""
    sums = ends @ row
    need = (np.clip(sums, least, most) - sums)[:, None]
    room = np.maximum((others - ends) * row * np.sign(need), 0)
    order = np.argsort(abs(directions) / np.where(row == 0, 1, abs(row)), axis=1)
    index = np.arange(len(ends))[:, None], order
    before = np.empty(room.shape)
    before[index] = room[index].cumsum(axis=1) - room[index]
    share = np.minimum(np.maximum(abs(need) - before, 0), room) / np.where(room > 0, room, 1)
    return np.where(share == 1, others, ends + share * (others - ends))


def nearest_relaxed_point(
    system: System, target: Array, *, exhaustive: bool = False
) -> Array | None:
    """Do as `branching.nearest_relaxed_point`, ignoring the `disjunctive` constraints."""
    groups, fewest, _ = system.counted
    if (groups @ ((system.lower != 0) | (system.upper != 0)) < fewest).any():
        return None
    target = np.clip(target, system.lower, system.upper)
    for j in system.excluded:
        if not (levels := system.levels(j)).size:
            return None
        target[j] = levels[abs(levels - target[j]).argmin()]
    if _is_precise(system, rounded := system.snapped(target[None])):
        return rounded[0]
    lower, upper = (np.where(system.unordered, rounded[0], x) for x in (system.lower, system.upper))
    unit = np.where(system.step > 0, system.step, system.width)
    limit = {"time_limit": _SECONDS} if exhaustive else {"node_limit": 200}
    options = {"mip_rel_gap": 0.5} | limit
    programme = _programme(system, target, lower, upper, unit)
    is_fine = (upper - lower > 1e6 * unit).any()
    cuts = list[LinearConstraint]()
    rows = programme.pop("constraints")
    for _ in range(_SUPPORTS if exhaustive else 1):
        found = milp(**programme, constraints=[rows, *cuts], options=options)
        # HiGHS's presolve may fail, or with very fine steps call a feasible programme infeasible.
        is_doubtful = "Solve error" in found.message or (is_fine and found.status == _INFEASIBLE)
        if found.x is None and is_doubtful:
            plain = options | {"presolve": False}
            found = milp(**programme, constraints=[rows, *cuts], options=plain)
        if found.x is None:
            break
        shares, _, used = found.x.reshape(3, -1)
        point = np.where(used < 0.5, 0.0, lower + unit * shares)
        point = _polished(system, point, target, used < 0.5, (lower, upper))
        if system.contains_relaxed(point)[0]:
            return point[0]
        if not (used < 0.5).any():
            break
        # Within HiGHS's tolerance a zero may be far from 0, so call for another nonzero variable.
        cuts.append(LinearConstraint(np.r_[0 * used, 0 * used, used < 0.5], lb=1))
    if exhaustive and (cuts or found.status != _INFEASIBLE):
        raise undecided()
    return None


def _is_precise(system: System, point: Array) -> bool:
    return bool(system.contains_relaxed(point)[0] and system.meets_rows(point, _PRECISION)[0])


def _polished(
    system: System, x: Array, target: Array, zero: Mask, box: tuple[Array, Array]
) -> Array:
    """HiGHS may err by 1e-6 of a range, so move the continuous variables a little if need be."""
    if _is_precise(system, point := system.snapped(x[None])):
        return point
    give = np.where((system.step > 0) | zero, 0, 1e-5 * system.width)
    near = np.maximum(point - give, box[0]), np.minimum(point + give, box[1])
    polished = vertices(system, point - target, *near)
    return point if polished is None else system.snapped(polished)


def _programme(
    system: System, target: Array, lower: Array, upper: Array, unit: Array
) -> dict[str, Any]:
    """Build the mixed-integer programme for the feasible point nearest to a target.

    The unknowns are (x - lower)/unit, each distance to the target, and whether x is nonzero.
    """
    (rows, least, most), (groups, fewest, counts) = system.linear, system.counted
    d, grouped = target.size, system.grouped
    sizes = abs(rows * unit).max(axis=1, initial=0)
    least, most = (least - rows @ lower) / sizes, (most - rows @ lower) / sizes
    eye = np.eye(d)
    share = np.diag(unit / system.width)
    aim = (target - lower) / system.width
    none, free = np.zeros((d, d)), np.full(d, np.inf)
    blocks = [
        ([rows * unit / sizes[:, None], 0 * rows, 0 * rows], least, most),
        ([share, -eye, none], -free, aim),
        ([share, eye, none], aim, free),
        ([eye, none, -np.diag(upper / unit)], -free, np.where(grouped, -lower / unit, free)),
        ([eye, none, -np.diag(lower / unit)], np.where(grouped, -lower / unit, -free), free),
        ([0 * groups, 0 * groups, groups], fewest, counts),
    ]
    matrices, floors, ceilings = zip(*blocks, strict=True)
    top = np.where(system.step > 0, np.rint((upper - lower) / unit), (upper - lower) / unit)
    return {
        "c": np.repeat([0.0, 1.0, 0.0], d),
        "integrality": np.concatenate([system.step > 0, np.zeros(d), grouped]),
        "bounds": Bounds(np.r_[np.zeros(2 * d), ~grouped], np.r_[top, free, np.ones(d)]),
        "constraints": LinearConstraint(
            np.block(list(matrices)), np.concatenate(floors), np.concatenate(ceilings)
        ),
    }
