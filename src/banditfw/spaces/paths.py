"""Move one variable through its range, while the others give way no more than they must."""

import numpy as np

from banditfw._core.types import Array
from banditfw.spaces.programmes import nearest_point
from banditfw.spaces.regions.listed import CandidateRegion
from banditfw.spaces.regions.region import Region
from banditfw.spaces.system import System

N_LEVELS = 13
MAX_OPTIONS = 12


def path_through(point: Array, j: int, system: System, region: Region) -> Array:
    """Return feasible points in the order of variable j. The given one is among them."""
    if isinstance(region, CandidateRegion):
        found = _nearest_candidates(point, j, system, region.pool)
    else:
        moved = (_moved(point, j, level, system) for level in _levels(point, j, system))
        found = np.array([x for x in moved if x is not None]).reshape(-1, point.size)
    path = np.vstack([point, found])
    return path[np.unique(path[:, j], return_index=True)[1]]


def _levels(point: Array, j: int, system: System) -> Array:
    if system.unordered[j]:
        return system.levels(j)[:MAX_OPTIONS]
    targets = np.tile(point, (N_LEVELS, 1))
    targets[:, j] = np.linspace(system.lower[j], system.upper[j], N_LEVELS)
    return np.unique(system.snapped(targets)[:, j])


def _moved(point: Array, j: int, level: float, system: System) -> Array | None:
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


def _nearest_candidates(point: Array, j: int, system: System, candidates: Array) -> Array:
    offsets = np.where(system.unordered, candidates != point, (candidates - point) / system.width)
    by_distance = candidates[np.argsort(np.linalg.norm(np.delete(offsets, j, axis=1), axis=1))]
    bins = np.rint(by_distance[:, j] / (1 if system.unordered[j] else system.width[j] / N_LEVELS))
    first = np.sort(np.unique(bins, return_index=True)[1])
    return by_distance[first[: MAX_OPTIONS if system.unordered[j] else None]]
