"""Move one variable through its range, while the others give way no more than they must."""

import numpy as np

from banditfw._core.types import Array
from banditfw.spaces.programmes import nearest_point
from banditfw.spaces.system import System

N_LEVELS = 13
MAX_OPTIONS = 200


def path_through(point: Array, j: int, system: System) -> Array:
    """Return feasible points in the order of variable j. The given one is among them."""
    if system.unordered[j]:
        levels = system.levels(j)[:MAX_OPTIONS]
    else:
        targets = np.tile(point, (N_LEVELS, 1))
        targets[:, j] = np.linspace(system.lower[j], system.upper[j], N_LEVELS)
        levels = np.unique(system.snapped(targets)[:, j])
    found = (moved(point, j, level, system) for level in levels)
    path = np.vstack([point, *(x for x in found if x is not None)])
    return path[np.unique(path[:, j], return_index=True)[1]]


def moved(point: Array, j: int, level: float, system: System) -> Array | None:
    pinned, target = system.pinned(j, level), point.copy()
    target[j] = level
    for row, least, most in zip(*system.linear, strict=True):
        if row[j]:
            target = _shared_out(target, row, np.clip(row @ target, least, most), pinned)
    return nearest_point(pinned, target)


def _shared_out(x: Array, row: Array, total: float, system: System) -> Array:
    """Meet a sum by changing its terms in proportion to what each has above its lower bound."""
    for _ in range(np.count_nonzero(row)):
        need = total - row @ x
        way = np.sign(row * need)
        room = np.where(way > 0, system.upper - x, x - system.lower) * abs(way)
        weights = (x - system.lower) * (room > 0)
        weights = weights if weights.any() else room
        if abs(need) <= abs(row) @ system.slack / 10 or not weights.any():
            break
        x = x + way * np.minimum(abs(need) * weights / (abs(row) @ weights), room)
    return x
