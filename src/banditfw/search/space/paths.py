"""Move one variable, while the others that share a sum with it make way."""

import numpy as np

from banditfw._core.types import Array
from banditfw.search.space.branching import nearest_point
from banditfw.search.space.system import System

MAX_OPTIONS = 200  # the most options of a choice that a path goes through


def levels_of(system: System, j: int, n: int, *, is_log: bool = False) -> Array:
    """Return n values from end to end of a number's range, or the options of a choice."""
    if system.unordered[j]:
        return system.levels(j)[:MAX_OPTIONS]
    targets = np.tile(system.lower, (n, 1))
    targets[:, j] = (np.geomspace if is_log else np.linspace)(system.lower[j], system.upper[j], n)
    return np.unique(system.snapped(targets)[:, j])


def path_through(point: Array, j: int, levels: Array, system: System) -> Array:
    """Return feasible points in the order of variable j. The given one is among them."""
    found = (with_variable_at(point, j, level, system) for level in levels)
    path = np.vstack([point, *(x for x in found if x is not None)])
    return path[np.unique(path[:, j], return_index=True)[1]]


def with_variable_at(point: Array, j: int, level: float, system: System) -> Array | None:
    """Return the nearest feasible point that has variable j at this level."""
    target = shifted(point[None], {j: level}, system)[0]
    return nearest_point(system.pinned(j, level), target)


def shifted(points: Array, levels: dict[int, Array | float], system: System) -> Array:
    """Give some variables these levels, and mend each linear constraint that has one of them.

    That is quick, but the points may break steps and constraints of other kinds.
    """
    points, is_free = points.copy(), np.ones(points.shape[1], bool)
    for j, level in levels.items():
        points[:, j], is_free[j] = level, False
    for row, least, most in zip(*system.linear, strict=True):
        if row[~is_free].any():
            totals = np.clip(points @ row, least, most)
            points += _making_way(points, row * is_free, totals - points @ row, system)
    return points


def _making_way(points: Array, row: Array, needs: Array, system: System) -> Array:
    """Change a sum by moving its terms in proportion to what each has above its lower bound."""
    x, needs = points.copy(), needs[:, None]
    for _ in range(np.count_nonzero(row)):
        need = needs - (x - points) @ row[:, None]
        direction = np.sign(row * need) * (abs(need) > abs(row) @ system.slack / 10)
        room = np.where(direction > 0, system.upper - x, x - system.lower).clip(0) * abs(direction)
        if not room.any():
            break
        weights = (x - system.lower).clip(0) * (room > 0)
        weights = np.where(weights.any(axis=1, keepdims=True), weights, room)
        shares = weights / np.maximum(weights @ abs(row)[:, None], 1e-300)
        x += direction * np.minimum(abs(need) * shares, room)
    return x - points
