"""The rule for exact values: forward differences, BFGS, and a compass search at the end."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.local.search import Search, Steps
from banditfw.solvers.fully_corrective import Wolfe

EXTRA_READINGS = 15  # one step takes a reading for each dimension, and this many more
_LINE = (np.arange(10) / 9) ** 1.5  # uneven, so that rounding errors do not repeat
_INSIDE = 1e-12  # many losses are undefined on the boundary
_FLATTEST = 1e-9  # the inner solver cannot resolve less than this share of the first curvature


class Rounding(NamedTuple):
    sigma: float  # the readings' error
    variation: float  # how much the loss changes across the set
    spacing: float  # the length of a finite difference


class Descent(NamedTuple):
    """How a descent ended."""

    stalled: bool  # the line search failed, though the model predicted a decrease
    jumped: bool  # it predicted so much that the loss must have a jump or a kink there
    converged: bool  # false if the budget ended it
    gradient: Array


def exact_rule(search: Search, tol: float) -> Steps[tuple[Descent, float | None]]:
    """Improve `search.best`. Also return the rounding error, if that is what ended the descent.

    A rounding error that was measured at a very steep start misleads later on. So whenever a
    descent ends, the rule tests whether the loss still falls, and measures again.
    """
    first, rounding = search.value, (yield from _measure_rounding(search))
    while True:
        descent = yield from _descend(search, rounding, tol, first)
        noisy = rounding.sigma > (1e-12 if descent.stalled else 1e-6) * rounding.variation
        if search.left < search.dim + EXTRA_READINGS:
            return descent, None
        before = search.value
        yield from _compass_search(search, descent.gradient, jumped=descent.jumped)
        slight = max(tuning.LOCAL.real_gain * abs(before), tol * (first - before), rounding.sigma)
        gained = before - search.value > slight
        if search.left < search.dim + EXTRA_READINGS:
            return descent._replace(converged=descent.converged and not gained), None
        if gained:
            continue
        if not noisy and not (yield from _still_falls(search, descent.gradient, tol)):
            return descent, rounding.sigma if descent.stalled and search.has_failures else None
        earlier, first = rounding, search.value
        rounding = yield from _measure_rounding(search)
        if noisy and rounding.sigma >= earlier.sigma / 1000:
            return descent, earlier.sigma


def _still_falls(search: Search, gradient: Array, tol: float) -> Steps[bool]:
    """Try one step that is far longer than the distance to the optimum should now be."""
    x, length = search.best, max(1e-4, 100 * math.sqrt(tol))
    step = search.pull(x + length * (search.lmo(gradient) - x), x) - x
    if length >= 1 or gradient @ step >= -1e-10 * length * np.linalg.norm(gradient) * search.radius:
        return False
    value = yield from search.read_one(x + step)
    if falls := bool(value < search.value + gradient @ step / 2):
        search.best, search.value = x + step, value
    return falls


def _descend(search: Search, rounding: Rounding, tol: float, first: float) -> Steps[Descent]:
    """Step until the predicted decrease is a small share of that since the value `first`."""
    basis = search.hull.basis()
    wolfe = Wolfe(search.lmo, search.best.size)
    pairs = deque[tuple[Array, Array]](maxlen=30)
    slopes, previous, stalled, predicted_decrease = np.zeros(len(basis)), None, False, 0.0
    converged = True
    while search.left >= len(basis) + 2 and not stalled:
        x = search.best
        base = x * (1 - 1.001 * rounding.spacing / search.inner_radius)
        slopes = yield from _differences(search, base, rounding.spacing * basis, slopes)
        gradient = slopes @ basis / rounding.spacing
        if not gradient.any():
            break
        if previous is not None:
            flattest = _FLATTEST * float(np.linalg.norm(gradient)) / search.radius
            _remember(pairs, base - previous[0], gradient - previous[1], flattest)
        previous = base, gradient
        root = _bfgs_root(pairs, gradient, search.radius)
        target, predicted_decrease = wolfe.minimise(x, gradient, root, calls=50)
        if predicted_decrease <= tol * (first - search.value):
            break
        stalled = not (yield from _backtrack(search, gradient, target * (1 - _INSIDE)))
    else:
        converged = stalled
    bias = rounding.variation * rounding.spacing / search.radius  # of forward differences
    jump, decrease = tuning.LOCAL.jump, first - search.value
    jumped = stalled and predicted_decrease > max(jump * decrease, rounding.sigma / jump, bias)
    return Descent(stalled, jumped, converged, slopes @ basis / rounding.spacing)


def _measure_rounding(search: Search) -> Steps[Rounding]:
    """Read along a short line. What a cubic cannot fit is rounding error."""
    x, at_x, r = search.best, search.value, search.inner_radius
    ends, aside = search.opposite_vertices(1), search.tangents(1)[0]
    end = ends[np.linalg.norm(ends - x, axis=1).argmax()]
    # Near the vertex, not at it: there the loss may be undefined, or level with the start.
    edge = 0.8 * end + 0.15 * r * aside / np.linalg.norm(aside) - x
    longest = search.reach(edge).item()
    span = min(1e-3, longest)
    line = (yield from search.read(x + np.append(longest, span * _LINE[1:])[:, None] * edge)).values
    across, line = abs(line[0] - at_x) / longest, line[1:]
    while True:
        values = np.append(0, line - at_x)
        where = _LINE[np.isfinite(values)]
        values = values[np.isfinite(values)]
        tied = 2 * np.unique(values).size <= values.size
        if not tied or span == longest or search.left < search.dim + 11:
            break
        span = min(10 * span, longest)
        line = (yield from search.read(x + span * _LINE[1:, None] * edge)).values

    sigma = 0.0
    if values.size > 4:
        residuals = values - np.polyval(np.polyfit(where, values, 3), where)
        sigma = math.hypot(*residuals) / math.sqrt(values.size - 4)
    variation = float(np.nan_to_num(across) + abs(values[-1]) / span)
    widest = r / 2
    if search.max_step is not None:
        widest = min(widest, search.max_step / (1.002 / r + 1 / search.spans[search.free].min()))
    if values.size <= 4:  # too many readings failed to estimate the rounding error
        balanced = 0.0
    elif tied or variation == 0:
        balanced = widest
    else:
        balanced = 2 * math.sqrt(sigma / variation * r * search.radius)
    return Rounding(sigma, variation, min(max(balanced, 1e-8 * search.radius), widest))


def _differences(search: Search, base: Array, steps: Array, old: Array) -> Steps[Array]:
    """Return f(base + step) - f(base) for each step. One that keeps failing stays as it was."""
    values = (yield from search.read(np.vstack([base, base + steps]))).values
    level = values[0]
    for _ in range(2):
        if math.isnan(level):
            level = yield from search.read_one(base)
    changes = values[1:] - (search.value if math.isnan(level) else level)
    for sign in (-1, 1):
        failed = np.isnan(changes)
        if failed.any() and not math.isnan(level):
            again = yield from search.read(base + sign * steps[failed])
            changes[failed] = sign * (again.values - level)
    return np.where(np.isnan(changes), old, changes)


def _remember(
    pairs: deque[tuple[Array, Array]], step: Array, change: Array, flattest: float
) -> None:
    if step @ change > 1e-10 * np.linalg.norm(step) * np.linalg.norm(change):
        missing_curvature = max(flattest - float(step @ change / (step @ step)), 0)
        pairs.append((step, change + missing_curvature * step))


def _bfgs_root(pairs: deque[tuple[Array, Array]], gradient: Array, radius: float) -> Array:
    """Return J with J J' the BFGS matrix, a form that rounding cannot make indefinite."""
    if not pairs:
        return np.full(gradient.size, math.sqrt(np.linalg.norm(gradient) / radius))
    step, change = pairs[-1]
    root = math.sqrt(step @ change / (step @ step)) * np.eye(gradient.size)
    for step, change in pairs:
        axis = step @ root
        axis /= np.linalg.norm(axis)
        root += np.outer(change / math.sqrt(step @ change) - root @ axis, axis)
    return root


def _backtrack(search: Search, gradient: Array, target: Array) -> Steps[bool]:
    """Halve the step until Armijo's test passes, and tell whether it did."""
    x = search.best
    step = search.pull(target, x) - x
    for _ in range(21):
        trial = yield from search.read((x + step)[None])
        if trial.values[0] < search.value + 1e-4 * min(float(gradient @ step), 0):
            search.best, search.value = trial.points[0], float(trial.values[0])
            return True
        step /= 2
    return False


def _compass_search(search: Search, gradient: Array, *, jumped: bool) -> Steps[None]:
    """Probe widely along each coordinate. From close by, steps look flat and kinks look final."""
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
    """Probe to either side, and at the minimum of the parabola through the three readings."""
    x, step = search.best, tuning.LOCAL.compass_step * _direction(search, j)
    ends = _ends(search, step)
    if search.left <= len(ends) or not len(ends):
        return False
    points, values = yield from search.read(ends)
    places, rises = (points - x) @ step / (step @ step), values - search.value
    if len(ends) == 2 and (rises > 0).all():
        bend, slope = np.linalg.solve(np.column_stack([places**2, places]), rises)
        if abs(least := -slope / (2 * bend)) > tuning.LOCAL.off_centre:
            points, values = yield from search.read(x + least * step[None])
    return _move_to_best(search, points, values)


def _towards_vertices(search: Search) -> Steps[None]:
    n_pairs = max(search.dim, tuning.LOCAL.min_vertex_pairs)
    for reach in tuning.LOCAL.vertex_reaches:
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
    while (
        length > tuning.LOCAL.finest_step
        and search.left >= 2
        and n_flat < (1 if responded else tuning.LOCAL.flat_lengths)
    ):
        if not len(ends := _ends(search, length * direction)):
            return True  # the set leaves no room to probe, so flatness is not shown
        points, values = yield from search.read(ends)
        is_flat = bool((values == search.value).all())
        responded, n_flat = responded or not is_flat, (n_flat + 1) * is_flat
        if not _move_to_best(search, points, values):
            length /= 2
    return responded or n_flat < tuning.LOCAL.flat_lengths
