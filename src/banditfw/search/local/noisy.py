"""The rule for noisy or drifting values: a response surface, fitted to probes towards vertices."""

import math

import numpy as np
import scipy.linalg

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.local.search import Search, Steps
from banditfw.search.penalties import PenaltyScreen, starts_on_penalty
from banditfw.solvers.fully_corrective import Wolfe

RESERVE = 4  # readings kept to check that the recommendation does not fail
_INSIDE = 1e-6  # many losses are undefined on the boundary


def pairs_in_epoch(n_free: int) -> int:
    """Return the pairs of probes between steps. Few are best, so that readings are used soon."""
    return max(3, n_free // 4)


def least_budget(n_free: int) -> int:
    """Count the start twice, a small pilot with its repeats, one epoch, and the reserve."""
    return 2 + 4 * tuning.LOCAL.pilot_pairs[0] + 2 * pairs_in_epoch(n_free) + RESERVE


def noisy_rule(search: Search, *, drifting: bool, kept: int) -> Steps[None]:
    """Improve `search.best` until only `kept` readings are left."""
    if not drifting:  # under drift, the level itself may leap
        search.penalty_screen = PenaltyScreen(search.value, search.noise or 0.0)
    sigma, variation = yield from _pilot(search)
    tuned = tuning.LOCAL
    d, free = int(search.free.sum()), search.free
    p, noise = pairs_in_epoch(d), sigma / variation  # below, values are in units of the variation
    # The root of the noise balances the noise in a slope against the regression's misfit.
    balanced = (tuned.drift_reach if drifting else 1) * math.sqrt(noise)
    first_reach = float(np.clip(balanced, *tuned.reach))
    variance = noise**2 + (tuned.misfit * first_reach) ** 2
    model = DiagonalModel(d, search.radius / math.sqrt(d), variance)
    forgotten = min(tuned.forgetting[0] * p / d, tuned.forgetting[1]) if drifting else 0.0
    centring, stepping = Wolfe(search.lmo, free.size), Wolfe(search.lmo, free.size)
    x = center = search.best
    gradient, root, t = np.zeros(x.size), np.ones(x.size), 0
    while (n_pairs := min(p, (search.left - kept) // 2)) >= 2:
        narrowed = 1 if drifting else (1 + t * p / (tuned.narrowing * d)) ** 0.25
        reach = min(first_reach / narrowed, search.max_step or 1)
        # The probes' mean is about (1 - reach) center, which should be as near to x as can be.
        offset = center - x / (1 - reach)
        center, _ = centring.minimise(center, offset, np.ones(x.size), calls=tuned.oracle_calls)
        probes = center + reach * (search.opposite_vertices(n_pairs) - center)
        points, values = yield from search.read(probes * (1 - _INSIDE), flexible=True)

        good = np.isfinite(values)
        model.forget(min((t / (t + 1)) ** tuned.recency, 1 - forgotten))
        if good.sum() >= 2:
            times = np.flatnonzero(good).astype(float) if drifting else None
            model.add(points[good][:, free], values[good] / variation, times)
        if 2 * good.sum() < good.size and search.last_good is not None:
            x = (x + search.last_good) / 2
        else:
            least_curvature = 1 / math.sqrt(d) / (1 + t / tuned.trust_epochs)
            gradient[free], root[free] = model.at(x[free], least_curvature)
            target, _ = stepping.minimise(x, gradient, root, calls=tuned.oracle_calls)
            x = x + tuned.damping * (target - x)
        weight = min(1, max(tuned.averaging / (t + 1), forgotten))
        average = search.best + weight * (x - search.best)
        search.best, search.value = search.pull(average, x, tuned.lag), math.nan
        t += 1


def _pilot(search: Search) -> Steps[tuple[float, float]]:
    """Return the noise, unless it is declared, and how much the loss varies across the set."""
    x, n = search.best, tuning.LOCAL.pilot_pairs[search.left >= tuning.LOCAL.ample_budget]
    edges = search.opposite_vertices(n) - x
    reach = min(tuning.LOCAL.pilot_reach, search.max_step or 1)
    repeats = np.tile(x, (2 * n * (search.noise is None), 1))
    points, values = yield from search.read(np.vstack([x + reach * edges, repeats]))
    can_repeat = search.left >= 2 * values.size + least_budget(n)
    if search.penalty_screen and can_repeat and starts_on_penalty(search.value, points, values):
        search.best = points[np.nanargmin(values)]
        search.value = float(np.nanmin(values))
        search.penalty_screen = PenaltyScreen(search.value, search.noise or 0.0)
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
    """Read the recommendation. While that fails, move it halfway to the last point that worked."""
    readings: list[float] = []
    fallback = search.last_good
    while search.left and not (readings and search.has_failures):
        if search.has_failed(search.best) and fallback is not None:
            search.best = (search.best + fallback) / 2
        value = yield from search.read_one(search.best)
        readings = [] if math.isnan(value) else [*readings, value]
        search.value = float(np.mean(readings)) if readings else math.nan
        if search.has_failed(search.best):
            search.last_good = fallback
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
        self._ridge = size * variance * np.repeat(tuning.LOCAL.ridges, [size, size, 1])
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
        floor = max(tuning.LOCAL.curvature_floor * abs(curvature).mean(), least_curvature)
        # A coordinate that is known to be much flatter than the others would crawl under the floor.
        errors = self._curvature_errors(factor[0])
        floors = np.minimum(floor, abs(curvature) + tuning.LOCAL.floor_errors * errors)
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
