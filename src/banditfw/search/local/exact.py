"""The rule for exact values: forward differences, a BFGS model and a line search."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search.local.compass import probe_widely
from banditfw.search.local.search import Search, Steps
from banditfw.solvers.fully_corrective import Wolfe

EXTRA_READINGS = 15  # one step takes m readings and this many more

_LINE = (np.arange(10) / 9) ** 1.5  # uneven, so that rounding errors do not repeat
_INSIDE = 1e-12  # many losses are undefined on the boundary
_JUMP = 1e-4  # a failed step that promised over this share of the decrease so far has met a jump
_REAL_GAIN = 1e-7  # a gain under this share of the loss is not worth another descent
_FLATTEST = 1e-9  # the inner solver cannot resolve less than this share of the first curvature


class Rounding(NamedTuple):
    sigma: float  # the readings' error
    variation: float  # F: how much the loss changes across the set
    spacing: float  # h: the length of a difference


class Descent(NamedTuple):
    """How a descent ended."""

    stalled: bool  # the line search failed, though the model promised more
    jumped: bool  # it promised so much that the loss must have a jump or a kink there
    converged: bool  # false if the budget ended it
    gradient: Array


def exact_rule(search: Search, tol: float) -> Steps[tuple[Descent, float | None]]:
    """Improve `search.best`. Also return the rounding error, if that is what ended the descent.

    What is measured at a very steep start misleads later on, so each ending is checked.
    """
    first, rounding = search.value, (yield from _measure_rounding(search))
    while True:
        descent = yield from _descend(search, rounding, tol, first)
        noisy = rounding.sigma > (1e-12 if descent.stalled else 1e-6) * rounding.variation
        if search.left < search.dim + EXTRA_READINGS:
            return descent, None
        before = search.value
        yield from probe_widely(search, descent.gradient, jumped=descent.jumped)
        slight = max(_REAL_GAIN * abs(before), tol * (first - before), rounding.sigma)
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
    """Step until the model promises no more, compared with the decrease from `first`."""
    basis = search.hull.basis()
    wolfe = Wolfe(search.lmo, search.best.size)
    pairs = deque[tuple[Array, Array]](maxlen=30)
    slopes, previous, stalled, promise = np.zeros(len(basis)), None, False, 0.0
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
        target, promise = wolfe.minimise(x, gradient, root, calls=50)
        if promise <= tol * (first - search.value):
            break
        stalled = not (yield from _backtrack(search, gradient, target * (1 - _INSIDE)))
    else:
        converged = stalled
    bias = rounding.variation * rounding.spacing / search.radius  # of forward differences
    jumped = stalled and promise > max(_JUMP * (first - search.value), rounding.sigma / _JUMP, bias)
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
