"""Wide probes at the end of a descent. From close by, steps look flat and kinks look final."""

import numpy as np

from banditfw._core.types import Array
from banditfw.search.local.search import Search, Steps

_FINEST = 1e-4  # probes shrink to this share of a range, and the descent does the rest
_LOOK = 0.1  # the first look to either side goes this share of a range
_OFF_CENTRE = 0.02  # a parabola's minimum is read if it lies more than this share of a look away
_REACHES = (0.3, 0.03, 0.003)  # probes go these shares of the way to a vertex
_MIN_PAIRS = 6
_FLAT_LENGTHS = 3  # the loss counts as flat once probes of this many lengths have not changed it


def probe_widely(search: Search, gradient: Array, *, jumped: bool) -> Steps[None]:
    """Move to any better point that narrow probes have missed."""
    flat = search.free & (gradient == 0)
    flat[list(search.unresponsive)] = False
    for j in np.flatnonzero(search.free).tolist():
        if j in search.unresponsive:
            continue
        is_suspect = flat[j] or jumped or (yield from _improves_afar(search, j))
        if is_suspect and not (yield from _along(search, _direction(search, j))):
            search.unresponsive.add(j)
    flat[list(search.unresponsive)] = False
    if jumped or flat.sum() > 1:  # at a kink, only several coordinates together may lead down
        yield from _towards_vertices(search)


def _improves_afar(search: Search, j: int) -> Steps[bool]:
    """Look to either side, and at the least of the parabola through what is seen."""
    x, step = search.best, _LOOK * _direction(search, j)
    ends = _ends(search, step)
    if search.left <= len(ends) or not len(ends):
        return False
    points, values = yield from search.read(ends)
    places, rises = (points - x) @ step / (step @ step), values - search.value
    if len(ends) == 2 and (rises > 0).all():
        bend, slope = np.linalg.solve(np.column_stack([places**2, places]), rises)
        if abs(least := -slope / (2 * bend)) > _OFF_CENTRE:
            points, values = yield from search.read(x + least * step[None])
    return _move_to_best(search, points, values)


def _towards_vertices(search: Search) -> Steps[None]:
    n_pairs = max(search.dim, _MIN_PAIRS)
    for reach in _REACHES:
        while search.left >= 2 * n_pairs:
            edges = search.opposite_vertices(n_pairs) - search.best
            if not _move_to_best(search, *(yield from search.read(search.best + reach * edges))):
                break


def _ends(search: Search, step: Array) -> Array:
    ends = np.array([search.within_set(side * step) for side in (1, -1)])
    return ends[(ends != search.best).any(axis=1)]


def _move_to_best(search: Search, points: Array, values: Array) -> bool:
    if improves := bool((values < search.value).any()):
        best = np.nanargmin(values)
        search.best, search.value = points[best], float(values[best])
    return improves


def _direction(search: Search, j: int) -> Array:
    """Return a tangent that moves coordinate j through its range."""
    direction = np.eye(1, search.best.size, j)[0]
    search.hull.tangent(direction)
    return direction * search.spans[j] / direction[j]


def _along(search: Search, direction: Array) -> Steps[bool]:
    """Probe both ways along a line, ever closer, and tell whether the loss responded."""
    length, responded, n_flat = 1.0, False, 0
    while length > _FINEST and search.left >= 2 and n_flat < (1 if responded else _FLAT_LENGTHS):
        if not len(ends := _ends(search, length * direction)):
            return True  # the set leaves no room to probe, so flatness is not shown
        points, values = yield from search.read(ends)
        is_flat = bool((values == search.value).all())
        responded, n_flat = responded or not is_flat, (n_flat + 1) * is_flat
        if not _move_to_best(search, points, values):
            length /= 2
    return responded or n_flat < _FLAT_LENGTHS
