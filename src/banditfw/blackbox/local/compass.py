"""Wide probes along single coordinates, for a loss that looks flat or jumps from close by."""

import numpy as np

from banditfw._core.types import Array, Indices
from banditfw.blackbox.local.search import Search, Steps

_FINEST = 1e-7  # of a range
_FLAT_LENGTHS = 3  # at which the loss has not changed, before it counts as flat


def widen(search: Search, coordinates: Indices) -> Steps[bool]:
    """Search along each with steps that halve from its whole range. Tell whether any gained."""
    before = search.value
    for j in coordinates:
        direction = np.eye(1, search.best.size, j)[0]
        search.hull.tangent(direction)
        direction *= search.spans[j] / direction[j]
        if not (yield from _along(search, direction)):
            search.unresponsive.add(int(j))
    return search.value < before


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
