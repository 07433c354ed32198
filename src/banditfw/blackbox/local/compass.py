"""Wide probes along single coordinates, for a loss that looks flat or jumps from close by."""

import numpy as np

from banditfw._core.types import Array, Indices
from banditfw.blackbox.local.search import Search, Steps

_FINEST = 1e-4  # of a range; the descent does the rest
_LOOK = 0.1  # of a range
_OFF_CENTRE = 0.02  # of that: a parabola whose least lies so far off is worth a reading
_FLAT_LENGTHS = 3  # at which the loss has not changed, before it counts as flat


def widen(search: Search, coordinates: Indices) -> Steps[None]:
    """Search along each with steps that halve from its whole range."""
    for j in coordinates:
        if not (yield from _along(search, _direction(search, j))):
            search.unresponsive.add(int(j))


def hidden_slopes(search: Search) -> Steps[Indices]:
    """Return the coordinates along which a wide look finds a better point, and move there.

    Under an equality every probe moves several coordinates, so a flat one does not show as such.
    """
    found = []
    for j in np.flatnonzero(search.free).tolist():
        x, step = search.best, _LOOK * _direction(search, j)
        ends = np.array([search.within_set(side * step) for side in (1, -1)])
        ends = ends[(ends != x).any(axis=1)]
        if search.left <= len(ends) or not len(ends):
            continue
        points, values = yield from search.read(ends)
        places, rises = (points - x) @ step / (step @ step), values - search.value
        if len(ends) == 2 and (rises > 0).all():
            bend, slope = np.linalg.solve(np.column_stack([places**2, places]), rises)
            if abs(least := -slope / (2 * bend)) > _OFF_CENTRE:
                points, values = yield from search.read(x + least * step[None])
        if (values < search.value).any():
            best = np.nanargmin(values)
            search.best, search.value = points[best], float(values[best])
            found.append(j)
    return np.array(found, np.int64)


def _direction(search: Search, j: int) -> Array:
    """Return a tangent that moves coordinate j through its range."""
    direction = np.eye(1, search.best.size, j)[0]
    search.hull.tangent(direction)
    return direction * search.spans[j] / direction[j]


def _along(search: Search, direction: Array) -> Steps[bool]:
    """Tell whether the loss responded."""
    length, responded, n_flat = 1.0, False, 0
    while length > _FINEST and search.left >= 2 and n_flat < (1 if responded else _FLAT_LENGTHS):
        ends = np.array([search.within_set(side * length * direction) for side in (1, -1)])
        ends = ends[(ends != search.best).any(axis=1)]
        if not len(ends):
            return True  # nothing can be said
        points, values = yield from search.read(ends)
        is_flat = bool((values == search.value).all())
        responded, n_flat = responded or not is_flat, (n_flat + 1) * is_flat
        if (values < search.value).any():
            best = np.nanargmin(values)
            search.best, search.value = points[best], float(values[best])
        else:
            length /= 2
    return responded
