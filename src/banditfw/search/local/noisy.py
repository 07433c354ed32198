"""The rule for noisy or drifting values: wide probes towards vertices, and a regression."""

import math

import numpy as np
import scipy.linalg

from banditfw._core.types import Array
from banditfw.search.local.search import CliffFilter, Search, Steps, is_plateau
from banditfw.solvers.fully_corrective import Wolfe

RESERVE = 4  # readings kept to check that the recommendation does not fail
_INSIDE = 1e-6  # many losses are undefined on the boundary

# A probe's reach is the share of the way to a vertex. The root of the noise balances the noise in a
# slope against the model's misfit.
_REACH = (0.01, 0.7)  # shorter probes drown in rounding, and the hub cannot centre longer ones
_DRIFT_REACH = 0.3  # under drift every probe's loss counts, so the reach is cut to this share
_NARROWING = 10  # past this many pairs for each coordinate, the reach falls as their fourth root
_PILOT_REACH = 0.5  # the pilot probes widely, so that the loss shows above the noise
_PILOT_PAIRS = (3, 8)  # the pilot's pairs with a small budget, and with an ample one
_AMPLE = 198  # with this many readings, the larger pilot takes a sixth of them at most

_MISFIT = 0.01  # even without noise, the model errs by this share of the reach
_RECENCY = 1.25  # epoch t weighs t to this power: more follows x closer, less averages more noise
_TURNOVER = (0.4, 0.5)  # under drift, the share forgotten for each d pairs, and at most in an epoch
_TRUST_EPOCHS = 8  # the curvature's floor, which keeps early steps short, halves in so many epochs
_DAMPING = 0.3  # only this share of the model's step is taken, since it rests on few readings
_AVERAGING = 4  # the recommendation weighs epoch t as t ** (this - 1), so it forgets the start
_PACE = 0.25  # the recommendation may lag by this share of max_step; the probes get the rest
_ORACLE_CALLS = 10  # each model is too rough to repay more oracle calls than this

# The ridges on the slopes, on each coordinate's curvature (the noisiest) and on the shared one.
_SHRINKAGE = (0.01, 0.1, 0.01)
_FLOOR = 0.3  # no curvature falls under this share of the mean, so that noise cannot cause a leap
_ERRORS = 3  # a floor lies at most this many standard errors above the curvature's estimate


def pairs_in_epoch(n_free: int) -> int:
    """A few pairs between steps use each reading sooner than a whole gradient would."""
    return max(3, n_free // 4)


def least_budget(n_free: int) -> int:
    """Count the start twice, a small pilot with its repeats, one epoch, and the reserve."""
    return 2 + 4 * _PILOT_PAIRS[0] + 2 * pairs_in_epoch(n_free) + RESERVE


def noisy_rule(search: Search, *, drifting: bool, kept: int) -> Steps[None]:
    """Improve `search.best` until only `kept` readings are left."""
    if not drifting:  # under drift, the level itself may leap
        search.cliffs = CliffFilter(search.value, search.noise or 0.0)
    sigma, variation = yield from _pilot(search)
    d, free = int(search.free.sum()), search.free
    p, noise = pairs_in_epoch(d), sigma / variation  # below, values are in units of the variation
    first_reach = float(np.clip((_DRIFT_REACH if drifting else 1) * math.sqrt(noise), *_REACH))
    variance = noise**2 + (_MISFIT * first_reach) ** 2
    model = DiagonalModel(d, search.radius / math.sqrt(d), variance)
    turnover = min(_TURNOVER[0] * p / d, _TURNOVER[1]) if drifting else 0.0
    centring, stepping = Wolfe(search.lmo, free.size), Wolfe(search.lmo, free.size)
    x = hub = search.best
    gradient, root, t = np.zeros(x.size), np.ones(x.size), 0
    while (n_pairs := min(p, (search.left - kept) // 2)) >= 2:
        reach = first_reach if drifting else first_reach / (1 + t * p / (_NARROWING * d)) ** 0.25
        reach = min(reach, search.max_step or 1)
        # The probes' mean is about (1 - reach) hub, which should be as near to x as can be.
        hub, _ = centring.minimise(hub, hub - x / (1 - reach), np.ones(x.size), calls=_ORACLE_CALLS)
        probes = hub + reach * (search.opposite_vertices(n_pairs) - hub)
        points, values = yield from search.read(probes * (1 - _INSIDE), flexible=True)

        good = np.isfinite(values)
        model.forget(min((t / (t + 1)) ** _RECENCY, 1 - turnover))
        if good.sum() >= 2:
            times = np.flatnonzero(good).astype(float) if drifting else None
            model.add(points[good][:, free], values[good] / variation, times)
        if 2 * good.sum() < good.size and search.last_good is not None:
            x = (x + search.last_good) / 2
        else:
            least_curvature = 1 / math.sqrt(d) / (1 + t / _TRUST_EPOCHS)
            gradient[free], root[free] = model.at(x[free], least_curvature)
            x = x + _DAMPING * (stepping.minimise(x, gradient, root, calls=_ORACLE_CALLS)[0] - x)
        average = search.best + min(1, max(_AVERAGING / (t + 1), turnover)) * (x - search.best)
        search.best, search.value = search.pull(average, x, _PACE), math.nan
        t += 1


def _pilot(search: Search) -> Steps[tuple[float, float]]:
    """Return the noise, unless it is declared, and how much the loss varies across the set."""
    x, n = search.best, _PILOT_PAIRS[search.left >= _AMPLE]
    edges = search.opposite_vertices(n) - x
    reach = min(_PILOT_REACH, search.max_step or 1)
    repeats = np.tile(x, (2 * n * (search.noise is None), 1))
    points, values = yield from search.read(np.vstack([x + reach * edges, repeats]))
    can_repeat = search.left >= 2 * values.size + least_budget(n)
    if search.cliffs and can_repeat and is_plateau(search.value, points, values):
        search.best, search.value = points[np.nanargmin(values)], float(np.nanmin(values))
        search.cliffs = CliffFilter(search.value, search.noise or 0.0)
        return (yield from _pilot(search))
    differences = values[::2] - values[1::2]
    if search.noise is None:
        search.noise = root_mean_square(differences[n:]) / math.sqrt(2)
    slopes = differences[:n] / (2 * reach)
    failed = np.isnan(slopes)
    if failed.any() and search.left >= 2 * failed.sum() + RESERVE:
        again = (yield from search.read(x + reach / 2 * edges[failed.repeat(2)])).values
        slopes[failed] = (again[::2] - again[1::2]) / reach
    return search.noise, root_mean_square(slopes) or search.noise or 1.0


def keep_start_unless_worse(search: Search, start: Array) -> Steps[None]:
    """Read the recommendation and the start in turn. The start wins unless it is clearly worse."""
    n = (search.left - RESERVE) // 2
    if n < 1:
        return
    values = (yield from search.read(np.tile([search.best, start], (n, 1)))).values
    gains = values[1::2] - values[::2]
    gains = gains[np.isfinite(gains)]
    if gains.size and not search.has_failed(start):
        error = (search.noise or 0.0) * math.sqrt(2 / gains.size)
        if gains.mean() <= error:
            search.best = start


def confirm(search: Search) -> Steps[None]:
    """Read the recommendation, and halve towards the last good point for as long as that fails."""
    readings: list[float] = []
    refuge = search.last_good
    while search.left and not (readings and search.has_failures):
        if search.has_failed(search.best) and refuge is not None:
            search.best = (search.best + refuge) / 2
        value = yield from search.read_one(search.best)
        readings = [] if math.isnan(value) else [*readings, value]
        search.value = float(np.mean(readings)) if readings else math.nan
        if search.has_failed(search.best):
            search.last_good = refuge
    if search.left and readings:
        # One more failure at the recommendation would bar it, so the rest is read beside it.
        beside = np.tile(search.best * (1 - _INSIDE), (search.left, 1))
        search.value = float(np.nanmean([*readings, *(yield from search.read(beside)).values]))


class DiagonalModel:
    """Ridge regression on [w, w^2/2, |w|^2/2], with w the point in units of `unit`.

    The last feature is the curvature that all coordinates share, so it is shrunk least.
    `variance` is that of one reading about the model.
    """

    def __init__(self, size: int, unit: float, variance: float) -> None:
        self._unit, self._variance = unit, variance
        self._ridge = size * variance * np.repeat(_SHRINKAGE, [size, size, 1])
        self._gram = np.zeros((self._ridge.size, self._ridge.size))
        self._moment = np.zeros(self._ridge.size)

    def forget(self, keep: float) -> None:
        self._gram *= keep
        self._moment *= keep

    def add(self, points: Array, values: Array, times: Array | None) -> None:
        """Add an epoch, without its level and, given times, without its linear trend."""
        w = points / self._unit
        rows = np.column_stack([w, w**2 / 2, (w**2).sum(axis=1) / 2, values])
        rows -= rows.mean(axis=0)
        if times is not None:
            trend = times - times.mean()
            rows -= np.outer(trend, trend @ rows / (trend @ trend))
        self._gram += rows[:, :-1].T @ rows[:, :-1]
        self._moment += rows[:, -1] @ rows[:, :-1]

    def at(self, x: Array, least_curvature: float) -> tuple[Array, Array]:
        """Return the gradient at x, and the root of a curvature that is safely positive."""
        factor = scipy.linalg.cho_factor(self._gram + np.diag(self._ridge), check_finite=False)
        fit = scipy.linalg.cho_solve(factor, self._moment, check_finite=False)
        curvature = fit[x.size : -1] + fit[-1]
        gradient = (fit[: x.size] + curvature * x / self._unit) / self._unit
        floor = max(_FLOOR * abs(curvature).mean(), least_curvature)
        # A coordinate that is known to be much flatter than the others would crawl under the floor.
        floors = np.minimum(floor, abs(curvature) + _ERRORS * self._curvature_errors(factor[0]))
        return gradient, np.sqrt(np.maximum(curvature, floors)) / self._unit

    def _curvature_errors(self, upper: Array) -> Array:
        """Return each one's standard error, from the Cholesky factor of the normal equations."""
        size = len(upper) // 2
        sums = np.vstack([np.eye(size), np.ones(size)])  # a coordinate's own, plus the shared one
        white = scipy.linalg.solve_triangular(upper[size:, size:], sums, "T", check_finite=False)
        return np.sqrt(self._variance * (white**2).sum(axis=0))


def root_mean_square(values: Array) -> float:
    """Leave out failed readings, and give 0 if none is left."""
    good = values[np.isfinite(values)]
    return math.hypot(*good) / math.sqrt(max(good.size, 1))
