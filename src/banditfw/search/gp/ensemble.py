"""A fully Bayesian model of one outcome: a mixture over samples of the hyperparameters."""

import copy
import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.gp.baseline import TERMS, Baseline
from banditfw.search.gp.fit import Fit, Observations, best_fit, log_signs, sample_hyperparameters
from banditfw.search.gp.hyperparameters import Hyperparameters
from banditfw.search.gp.outliers import MAX_DISTANCE, classify_outliers
from banditfw.search.gp.process import Process, Surrogate

_N_DRAWS = 8192


class Ensemble:
    """A model of one outcome, averaged over samples of the hyperparameters.

    `predict` and `compare` are in warped units; intervals and draws are in the outcome's own.
    `memo` saves the work of making the same fit again, and changes no result.

    Attributes:
        most_probable: The surrogate at the mode of the hyperparameters, which the search uses.
    """

    def __init__(self, readings: Observations, memo: dict[str, Any] | None = None) -> None:
        self.readings, self._baseline = readings, Baseline(readings.times, readings.points)
        self._rows = _fitted_rows(readings.values.size)
        signs = log_signs(readings.values)
        self._fitted = fitted = readings.take(self._rows)
        arrays = fitted.points, fitted.values, *fitted.times, fitted.eligible
        key = (signs, [array.tobytes() for array in arrays])
        memo = {} if memo is None else memo
        if memo.get("key") != key:
            memo.update(key=key, fit=best_fit(fitted, signs), draws=[])
        self._fit: Fit = memo["fit"]
        self._chain: list[tuple[Hyperparameters, Mask]] = memo["draws"]
        self.output_warp, self._hyperparameters = self._fit.output_warp, self._fit.hyperparameters()
        self.most_probable = self._most_probable()

    @cached_property
    def samples(self) -> list[Surrogate]:
        """A surrogate for each posterior sample of the hyperparameters and the outliers."""
        if not (count := self._n_samples):
            return [self.most_probable]
        if len(self._chain) < count:
            drawn = sample_hyperparameters(self._fitted, self._fit)
            self._chain[:] = itertools.islice(
                drawn, 3, 3 + tuning.GP.thinning * count, tuning.GP.thinning
            )
        return [self._sample(*draw) for draw in self._chain[:count]]

    def sample_stream(self) -> Iterator[Surrogate]:
        """Yield such surrogates without burn-in or thinning, which is enough to vary a search."""
        if self._n_samples < tuning.GP.n_samples:
            return itertools.repeat(self.most_probable)
        return itertools.starmap(self._sample, sample_hyperparameters(self._fitted, self._fit))

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of the true value, over the samples."""
        return _pooled([sample.predict(points) for sample in self._level_samples])

    def compare(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and sd at the average baseline, by which settings are best ranked."""
        return _pooled([sample.at_mean_baseline().predict(points) for sample in self.samples])

    def interval(self, points: Array, level: float) -> Array:
        """Return three rows: the true value's median, and the ends of its central interval."""
        mean, sd = self.predict(points)
        degrees: Any = None
        # A moving baseline is known only from its batches, so use Satterthwaite's degrees of
        # freedom.
        if self.causes:
            share = np.maximum(1 - (self.compare(points)[1] / sd) ** 2, 0)
            n_batches = np.unique(self.readings.times.batch).size
            degrees = 1 / ((1 - share) ** 2 / self._degrees + share**2 / max(n_batches - 1, 2))
            degrees = np.minimum(degrees, self._degrees)
        return self.central(mean, np.sqrt(sd**2 + self._misfit), level, degrees)

    def central(self, mean: Array, sd: Array, level: float, degrees: Array | None = None) -> Array:
        """Return the same rows, given warped means and standard deviations."""
        reach = stdtrit(self._degrees if degrees is None else degrees, (1 + level) / 2) * sd
        return self.output_warp.inverse(np.array([mean, mean - reach, mean + reach]))

    def draws(self, points: Array) -> Array:
        """Return rows of true values at some points, spread over their joint posterior."""
        rng = np.random.default_rng(0)
        size = _N_DRAWS // len(self.samples) // 2
        found = []
        for sample in self.samples:
            mean, covariance = sample.jointly(points)
            variances, axes = np.linalg.eigh(covariance + self._misfit * np.eye(len(points)))
            # The symmetric root does not depend on how ties among the eigenvalues fall.
            root = axes * np.sqrt(abs(variances)) @ axes.T
            errors = rng.normal(size=(size, len(points))) @ root
            errors /= np.sqrt(rng.chisquare(self._degrees, (size, 1)) / self._degrees)
            found += [mean + errors, mean - errors]
        return self.output_warp.inverse(np.vstack(found))

    def left_out(self, *, refitted: bool) -> tuple[Array, Array]:
        """Return each warped reading's leave-one-out error, and its standard deviation.

        If `refitted`, the hyperparameters are chosen without that reading too.
        """
        if not refitted:
            return self.most_probable.process.left_out()
        hyperposterior = copy.copy(self._fit.hyperposterior)
        outliers = self.most_probable.outliers
        found = []
        for row, is_left_out in enumerate(np.eye(outliers.size)):
            hyperposterior.noise = self._fit.hyperposterior.noise + 1e6 * is_left_out
            errors, sds = self._process(
                hyperposterior.hyperparameters(hyperposterior.mode()[0]), outliers
            ).left_out()
            found.append((errors[row], sds[row]))
        errors, sds = np.transpose(found)
        return errors, sds

    def baselines(self) -> dict[str, Array]:
        """Return what each cause most likely added to each warped reading, about its mean."""
        return self._baseline.causes(
            self.most_probable.process.alpha, self._hyperparameters.baseline
        )

    @cached_property
    def causes(self) -> dict[str, Array]:
        """The same, of those that are large enough to matter."""
        noise = math.sqrt(self.most_probable.nugget)
        least = max(tuning.GP.notable_by_noise * noise, tuning.GP.notable_by_spread)
        return {cause: x for cause, x in self.baselines().items() if x.std() > least}

    @cached_property
    def _level_samples(self) -> list[Surrogate]:
        """The samples that predict a level. They extrapolate a drift only if one is notable."""
        members = self.samples
        if self.causes or not self._n_samples:
            return members
        still = {name: 0.0 for name, term in TERMS.items() if term.cause == "drift"}
        draws = self._chain[: len(members)]
        return [
            self._sample(x._replace(baseline=x.baseline | still), outliers) for x, outliers in draws
        ]

    @property
    def _n_samples(self) -> int:
        count = int(
            tuning.GP.n_samples * min(tuning.GP.fully_sampled / self.readings.values.size, 1) ** 2
        )
        return count if count >= tuning.GP.min_samples else 0

    @property
    def _misfit(self) -> float:
        """Where the noise is declared, the nugget belongs to the true value."""
        return 0.0 if self.readings.noise is None else self.most_probable.nugget

    @property
    def _degrees(self) -> float:
        """Tails are Student's, since no sample's kernel is quite the true one."""
        return max(self.readings.values.size, 2)

    def _most_probable(self) -> Surrogate:
        """Rows that had no part in the fit are classified here, under its hyperparameters."""
        readings = self.readings
        outliers = readings.eligible & (abs(self.output_warp(readings.values)) > MAX_DISTANCE)
        outliers[self._rows] = self._fit.outliers
        surrogate = self._surrogate(self._hyperparameters, outliers)
        if self._rows.size == outliers.size or not readings.eligible.any():
            return surrogate
        values = readings.warped(self.output_warp, outliers)[0]
        found = classify_outliers(
            surrogate.process.precision(), values, outliers, readings.eligible
        )
        return (
            surrogate
            if (found == outliers).all()
            else self._surrogate(self._hyperparameters, found)
        )

    def _sample(self, hyperparameters: Hyperparameters, drawn: Mask) -> Surrogate:
        outliers = self.most_probable.outliers.copy()
        outliers[self._rows] = drawn
        return self._surrogate(hyperparameters, outliers)

    def _surrogate(self, hyperparameters: Hyperparameters, outliers: Mask) -> Surrogate:
        process = self._process(hyperparameters, outliers)
        return Surrogate(
            self._fit.input_warp, self.output_warp, process, hyperparameters.nugget, outliers
        )

    def _process(self, hyperparameters: Hyperparameters, outliers: Mask) -> Process:
        points = self._fit.input_warp(self.readings.points)
        values, noise = self.readings.warped(self.output_warp, outliers)
        return Process.given(hyperparameters, self._baseline, points, values, noise)


def _pooled(predictions: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    means, sds = np.array(predictions).transpose(1, 0, 2)
    return means.mean(axis=0), np.sqrt((sds**2).mean(axis=0) + means.var(axis=0))


def _fitted_rows(n: int) -> Any:
    """Return the rows that choose the hyperparameters. Of many, they change only now and then."""
    least, growth = tuning.GP.always_refitted, tuning.GP.refit_growth
    if n > least:
        n = int(least * growth ** math.floor(math.log(n / least, growth)))
    return np.linspace(0, n - 1, min(n, tuning.GP.max_fitted)).round().astype(int)
