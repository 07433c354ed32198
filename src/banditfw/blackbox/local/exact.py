"""The rule for exact values: forward differences, a BFGS model and a line search."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.blackbox.local.compass import hidden_slopes, widen
from banditfw.blackbox.local.search import Search, Steps
from banditfw.solvers.wolfe import Wolfe

EXTRA_READINGS = 15  # one step takes m readings and this many more

_LINE = (np.arange(10) / 9) ** 1.5  # uneven, so that rounding errors do not repeat
_INSIDE = 1e-12  # many losses are undefined on the boundary
_JUMP = 1e-4  # of the decrease so far: a step that promises more, and fails, has met a jump
_REAL_GAIN = 1e-7  # of the loss's size: less is not worth another descent
_FLATTEST = 1e-9  # of the first model's curvature; the inner solver cannot resolve less


class Rounding(NamedTuple):
    sigma: float  # the readings' error
    variation: float  # F: how much the loss changes across the set
    spacing: float  # h: the length of a difference


def exact_rule(search: Search, tol: float) -> Steps[float | None]:
    """Improve `search.best`. Return the rounding error if the optimum did not end the descent.

    What is measured at a very steep start misleads later on, so each ending is checked.
    """
    first, rounding = search.value, (yield from _measure_rounding(search))
    while True:
        stalled, jumped, gradient = yield from _descend(search, rounding, tol)
        noisy = rounding.sigma > (1e-12 if stalled else 1e-6) * rounding.variation
        if search.left < search.dim + EXTRA_READINGS:
            return None
        if (yield from _gains_from_afar(search, rounding, gradient, jumped, first)):
            continue
        if not noisy and not (yield from _still_falls(search, gradient, tol)):
            return rounding.sigma if stalled and search.troubled else None
        earlier, rounding = rounding, (yield from _measure_rounding(search))
        if noisy and rounding.sigma >= earlier.sigma / 1000:
            return earlier.sigma


def _gains_from_afar(
    search: Search, rounding: Rounding, gradient: Array, jumped: bool, first: float
) -> Steps[bool]:
    """Probe widely where narrow probes cannot be believed: where it is flat, or at a jump."""
    before, doubted = search.value, search.free & (jumped | (gradient == 0))
    doubted[list(search.unresponsive)] = False
    coordinates = np.flatnonzero(doubted)
    if not coordinates.size and search.dim < search.free.sum():
        coordinates = yield from hidden_slopes(search)
    yield from widen(search, coordinates)
    scale = min(rounding.variation, max(first - before, abs(before)))
    return before - search.value > _REAL_GAIN * scale + rounding.sigma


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


def _descend(search: Search, rounding: Rounding, tol: float) -> Steps[tuple[bool, bool, Array]]:
    """Step until the model promises no more.

    Tell whether a stall came first; whether the loss jumped there; and the gradient.
    """
    basis, first = search.hull.basis(), search.value
    wolfe = Wolfe(search.lmo, search.best.size)
    pairs = deque[tuple[Array, Array]](maxlen=30)
    slopes, previous, stalled, promise = np.zeros(len(basis)), None, False, 0.0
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
        target, promise = wolfe.minimise(x, gradient, root, calls=50)
        if promise <= tol * (first - search.value):
            break
        stalled = not (yield from _backtrack(search, gradient, target * (1 - _INSIDE)))
    jumped = stalled and promise > _JUMP * max(first - search.value, rounding.sigma / _JUMP**2)
    return stalled, jumped, slopes @ basis / rounding.spacing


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
        where, values = _LINE[np.isfinite(values)], values[np.isfinite(values)]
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
    if values.size <= 4:  # the line failed, so nothing speaks of rounding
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
        pairs.append(
            (step, change + max(flattest - float(step @ change / (step @ step)), 0) * step)
        )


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
