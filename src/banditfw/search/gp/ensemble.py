"""A fully Bayesian model of one outcome: a mixture over samples of the hyperparameters."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.special import softmax, stdtrit

from banditfw._core.types import Array, Indices, Mask
from banditfw.search import tuning
from banditfw.search.gp import kernel
from banditfw.search.gp.baseline import Baseline
from banditfw.search.gp.chain import Chain, Hyperparameters, Observations
from banditfw.search.gp.collapses import collapses_among, cost_process, costs_of
from banditfw.search.gp.likelihood import LEVEL_VARIANCE
from banditfw.search.gp.outliers import MAX_DISTANCE, log_odds_of_outlier, outlier_variances
from banditfw.search.gp.prior import median_kernel
from banditfw.search.gp.process import (
    Conditioned,
    Process,
    Surrogate,
    conditioned,
    prior_covariances,
)

T = TypeVar("T")
_N_DRAWS = 8192


class Ensemble:
    """A model of one outcome, averaged over n samples of the hyperparameters and the outliers.

    `surrogate` predicts in warped units; intervals and draws are in the outcome's own. `memo` saves
    the work of running the same chain again, and changes no result.

    Attributes:
        outliers: The readings that most samples take for outliers.
        collapses: Those of them that most samples count towards the mean.
        carries_over: The coordinates that act through a stock in most samples.
    """

    def __init__(self, readings: Observations, n: int, memo: dict[Any, Any]) -> None:
        gp, size, seen_rows = tuning.GP, readings.values.size, _rows_for_chain(readings.values.size)
        self.readings, seen = readings, readings.take(seen_rows)
        self._chain = chain = remembered(memo, "chain", seen, lambda: Chain(seen))
        self.input_warp, self.output_warp = chain.input_warp, chain.output_warp
        self._degrees, n_inducing = min(max(size, 2), gp.degrees), min(size, gp.max_inducing)
        # All private arrays have the inducing rows first.
        self._order = order = _inducing_first(readings.values)
        self._baseline = Baseline(readings.times, readings.points, order, n_inducing)
        self._stocks = self.input_warp(readings.stocks[:, order])
        self._values = self.output_warp(readings.values[order])
        self._scales = (chain.unit * self.output_warp.slopes(readings.values[order])) ** 2
        self._samples = self._chosen_samples(math.ceil(n * min(gp.fully_sampled / size, 1) ** 2))
        self.carries_over = np.mean([x.carries_over for x in self._samples], axis=0) > 0.5
        self._outliers = self._with_other_rows(seen_rows)
        self._fits = list(map(self._conditioned, self._samples, self._outliers))
        self._errors, points = np.array([fit.errors for fit in self._fits]), self._stocks[0]
        self._collapses = collapses_among(self._outliers, self._errors, points, readings.is_loss)
        self.outliers = self._in_order(self._outliers.mean(axis=0) > 0.5)
        self.collapses = self._in_order(self._collapses.mean(axis=0) > 0.5)

    @cached_property
    def surrogate(self) -> Surrogate:
        samples, unordered = self._samples, self.readings.coordinates.unordered
        levels = self._baseline.levels(np.array([x.baseline for x in samples])) + LEVEL_VARIANCE
        kernels, points = np.array([x.kernel for x in samples]), list(map(self._points, samples))
        parts = [Process.of(kernels, unordered, points, self._fits, levels)]
        if self._collapses.any():
            values = self.readings.values[self._order]
            regular = self._values.clip(-MAX_DISTANCE, MAX_DISTANCE) - self._errors
            both = zip(self._collapses, regular, strict=True)
            costs = np.array([costs_of(marked, values, x, self.output_warp) for marked, x in both])
            shares, m = kernels[:, kernel.SHARES :].mean(axis=0), self._baseline.n_inducing
            parts.append(cost_process(costs, self._stocks[0], unordered, shares, m))
        noise = np.array([x.noise * np.median(self._scales) + x.nugget for x in samples])
        return Surrogate(self.input_warp, self.output_warp, parts, noise)

    def interval(self, points: Array, level: float) -> Array:
        """Return three rows: the true value's median, and the ends of its central interval."""
        mean, sd = self.surrogate.predict(points)
        return self.central(mean, np.sqrt(sd**2 + self._misfit), level)

    def central(self, mean: Array, sd: Array, level: float) -> Array:
        """Return the same rows, given warped means and standard deviations."""
        reach = stdtrit(self._degrees, (1 + level) / 2) * sd
        return self.output_warp.inverse(np.array([mean, mean - reach, mean + reach]))

    def draws(self, points: Array) -> Array:
        """Return rows of true values at some points, spread over their joint posterior."""
        means, covariances = self.surrogate.jointly(points)
        roots = _symmetric_roots(covariances + self._misfit * np.eye(len(points)))
        warped = self._drawn(means, roots, _N_DRAWS // len(means))
        return self.output_warp.inverse(warped.reshape(-1, len(points)))

    def paths(self, lines: Array, n: int, n_samples: int) -> Array:
        """Draw about n times, from fewer samples, how the values run along some lines of points.

        What the kernel leaves unexplained is left out, since it would pass for an effect. Under
        a sample in which no line varies, only the first point is drawn, and stands for all.
        """
        surrogate, points = self.surrogate, lines.reshape(-1, lines.shape[2])
        kept = surrogate.spread_rows(n_samples)
        varies = surrogate.depends_on(np.ptp(lines, axis=1).any(axis=0))[kept]
        n_each = max(n // varies.size // 2, 1) * 2
        found = np.empty((varies.size, n_each, len(points)))
        for rows, drawn in ((varies, points), (~varies, points[:1])):
            if rows.any():
                means, covariances = surrogate.take(kept[rows]).jointly(drawn)
                found[rows] = self._drawn(means, _quick_roots(covariances), n_each)
        return self._tamed(found.reshape(-1, *lines.shape[:2]))

    def _tamed(self, warped: Array) -> Array:
        """Undo the warp, but no more steeply beyond the readings than on average across them.

        Nothing shows that it goes on bending there, and the best of many draws would explode.
        """
        values, seen = self.output_warp.inverse(warped), self.readings.values[~self.outliers]
        if not seen.size or not np.ptp(seen):
            return values
        least, most = ends = np.array([seen.min(), seen.max()])
        low, high = self.output_warp(ends)
        line = least + (warped - low) * ((most - least) / (high - low))
        return np.clip(values, np.minimum(line, least), np.maximum(line, most))

    def _drawn(self, means: Array, roots: Array, n_each: int) -> Array:
        rng, shape = np.random.default_rng(0), (len(means), n_each // 2)
        errors = rng.normal(size=(*shape, means.shape[1])) @ roots
        errors /= np.sqrt(rng.chisquare(self._degrees, (*shape, 1)) / self._degrees)
        return means[:, None] + np.concatenate([errors, -errors], axis=1)

    def left_out(self) -> tuple[Array, Array]:
        """Return each warped reading's leave-one-out error, and its standard deviation.

        Importance weights take out what the reading itself did to the hyperparameters.
        """
        errors, extra = self._errors, self._outliers * outlier_variances(self._values)
        variances = np.array([fit.variances for fit in self._fits])
        weights = softmax((errors**2 / variances + np.log(variances)) / 2, axis=0)
        mean = (weights * errors).sum(axis=0)
        variance = (weights * (abs(variances - extra) + (errors - mean) ** 2)).sum(axis=0)
        return self._in_order(mean), self._in_order(np.sqrt(variance))

    def is_informative(self) -> bool:
        """Tell whether it predicts the readings that it leaves out as well as their mean does."""
        kept = ~self.outliers
        spread = self._in_order(self._values)[kept].var()
        return bool(not spread or np.mean(self.left_out()[0][kept] ** 2) <= spread)

    def noise_near(self, value: Array) -> float:
        """Return the standard deviation of a reading of about this size."""
        noise, nugget = np.sqrt(np.mean([(x.noise, x.nugget) for x in self._samples], axis=0))
        return math.hypot(noise * self._chain.unit, nugget / self.output_warp.slopes(value))

    @cached_property
    def baselines(self) -> dict[str, Array]:
        """What each cause added to each warped reading, about its mean, with a row for a sample."""
        variances = np.array([x.baseline for x in self._samples])
        found = self._baseline.causes(np.array([fit.alpha for fit in self._fits]), variances)
        return {cause: self._in_order(x.T).T for cause, x in found.items()}

    @cached_property
    def causes(self) -> dict[str, Array]:
        """The mean effects of those that are large in nearly every sample."""
        least = tuning.GP.notable * np.sqrt(self.surrogate.noise.mean() + 0.01)
        sizes = {cause: np.quantile(x.std(axis=1), 0.1) for cause, x in self.baselines.items()}
        return {x: self.baselines[x].mean(axis=0) for x, size in sizes.items() if size > least}

    @property
    def _misfit(self) -> float:
        """Where the noise is declared, the nugget belongs to the true value."""
        is_declared = self.readings.noise is not None
        return is_declared * float(np.mean([x.nugget for x in self._samples]))

    def _in_order(self, rows: Any) -> Any:
        return rows[np.argsort(self._order)]

    def _points(self, sample: Hyperparameters) -> Array:
        return self._stocks[sample.decays, :, np.arange(sample.decays.size)].T

    def _chosen_samples(self, n: int) -> list[Hyperparameters]:
        """Return up to n. Of rows that the chain did not see, they are the best at predicting."""
        has_unseen = self._values.size > tuning.GP.max_fitted
        samples = self._chain.samples(max(n, tuning.GP.warm_up * has_unseen))
        # No data can rule out a slow stock, so drop those that are less likely than a priori.
        carries = np.array([x.carries_over for x in samples])
        is_kept = ~carries[:, carries.mean(axis=0) < tuning.GP.carry_over].any(axis=1)
        samples = [samples[k] for k in np.flatnonzero(is_kept)] or samples
        if has_unseen:
            samples = sorted(map(_with_small_effects, samples), key=self._log_loss)
        return samples[:n]

    def _log_loss(self, sample: Hyperparameters) -> float:
        """Score the leave-one-out predictions of the inducing rows that were taken at random."""
        m, outliers = self._baseline.n_inducing, abs(self._values) > MAX_DISTANCE
        *_, errors, variances = self._conditioned(sample, outliers, slice(m))
        capped = np.minimum(errors**2 / variances, 2 * tuning.GP.outlier_sd**2)
        return float(np.sum((capped + np.log(variances))[m // 4 :]))

    def _conditioned(
        self, sample: Hyperparameters, outliers: Mask, rows: slice = slice(None)
    ) -> Conditioned:
        unordered, m = self.readings.coordinates.unordered, self._baseline.n_inducing
        cross, prior = prior_covariances(sample.kernel, unordered, self._points(sample)[rows], m)
        self._baseline.add_to(cross, prior, sample.baseline)
        values = np.where(outliers, self._values.clip(-MAX_DISTANCE, MAX_DISTANCE), self._values)
        noise = sample.noise * self._scales + sample.nugget + outliers * outlier_variances(values)
        cross, prior = cross + LEVEL_VARIANCE, prior + LEVEL_VARIANCE
        return conditioned(cross, prior, values[rows], noise[rows])

    def _with_other_rows(self, seen_rows: Indices) -> Mask:
        """Return each sample's outliers. Rows that had no part in the chain are classified here.

        An outlier makes its neighbours look wrong too, so a second round clears those.
        """
        places, eligible = np.argsort(self._order)[seen_rows], self.readings.eligible[self._order]
        marked = eligible & (abs(self._values) > MAX_DISTANCE)
        marked[places], eligible[places] = self._samples[0].outliers, False
        extra = outlier_variances(self._values)
        for _ in range(2 * eligible.any()):
            *_, errors, variances = self._conditioned(self._samples[0], marked)
            log_odds = log_odds_of_outlier(errors, variances, extra, marked)
            if not (flips := eligible & ((log_odds > 0) != marked)).any():
                break
            marked ^= flips
        outliers = np.tile(marked, (len(self._samples), 1))
        outliers[:, places] = [x.outliers for x in self._samples]
        return outliers


def _symmetric_roots(covariances: Array) -> Array:
    """Unlike other roots, these do not depend on how ties among the eigenvalues fall."""
    variances, axes = np.linalg.eigh(covariances)
    return axes * np.sqrt(abs(variances))[:, None] @ axes.swapaxes(1, 2)


def _quick_roots(covariances: Array) -> Array:
    """Cholesky's take a tenth of the time, but rounding can leave a matrix without one."""
    try:
        lower: Any = np.linalg.cholesky(covariances + 1e-9 * np.eye(covariances.shape[1]))
        return lower.swapaxes(1, 2)
    except np.linalg.LinAlgError:
        return _symmetric_roots(covariances)


def remembered(memo: dict[Any, Any], name: Any, readings: Observations, make: Callable[[], T]) -> T:
    """Make something from some readings, unless the latest of that name came from the same."""
    arrays = readings.stocks, readings.values, *readings.times, readings.eligible
    if memo.get(name, [None])[0] != (key := [array.tobytes() for array in arrays]):
        memo[name] = key, make()
    return memo[name][1]


def _rows_for_chain(n: int) -> Indices:
    """Return the rows that the chain sees. Of many, they change only now and then."""
    least, growth = tuning.GP.fully_sampled, tuning.GP.refit_growth
    if n > least:
        n = int(least * growth ** math.floor(math.log(n / least, growth)))
    return np.linspace(0, n - 1, min(n, tuning.GP.max_fitted)).round().astype(int)


def _with_small_effects(sample: Hyperparameters) -> Hyperparameters:
    """Let every variable matter a little. All rows may show what the chain's few could not."""
    sizes, shares = np.split(sample.kernel, [kernel.SHARES])
    sizes = sizes if shares.any() else median_kernel()
    return sample._replace(kernel=np.r_[sizes, shares + 1 / tuning.GP.max_fitted])


def _inducing_first(values: Array) -> Indices:
    """Order the rows. If not all can be inducing, those are the best and an even spread."""
    n, m = values.size, tuning.GP.max_inducing
    if n <= m:
        return np.arange(n)
    priority = np.random.default_rng(0).random(n)
    priority[np.argsort(values, kind="stable")[: m // 4]] = -1
    return np.argsort(priority, kind="stable")
