"""A stratified sample: its weights, and the variance of a weighted mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling import tuning
from banditfw.sampling.design.plan import Plan


class TooFewValues(ValueError):
    pass


class _Regression(NamedTuple):
    """The regression of a value on the predictors within strata, weighted by w^2 (1 - f)."""

    used: Mask  # among the predictors
    centred: Array  # the covariates in use, less their strata's means
    slopes: Array  # times the values, it gives the slopes
    shift: Array  # what it adds to each value's weight


@dataclass
class Sample:
    """The respondents' design weights and strata, and the calibration of those weights."""

    plan: Plan
    codes: Indices  # each value's stratum
    weights: Array  # each value's design weight
    predictors: Array
    n_adjusting: int = 0  # so many of the last predictors are to correct for non-response
    known: int | None = None  # a stratum that was not drawn, and whose weights are final

    def total(self, terms: Any) -> Array:
        """Sum terms by stratum. None counts the values."""
        return np.bincount(self.codes, terms, minlength=len(self.plan.labels)).astype(float)

    @cached_property
    def n(self) -> Array:
        return self.total(None)

    @cached_property
    def sampling_fractions(self) -> Array:
        """The share f of each stratum that is known."""
        shares = np.minimum(self.n / self.plan.sizes, 1) * self.plan.finite
        return np.where(np.arange(shares.size) == self.known, 1.0, shares)

    @cached_property
    def root_fpc(self) -> Array:
        """The root of the finite population correction 1 - f, for each value."""
        return np.sqrt(1 - self.sampling_fractions[self.codes])

    @cached_property
    def weight_shares(self) -> Array:
        """Each value's share of its stratum's weights."""
        return self.weights / self.total(self.weights)[self.codes]

    @cached_property
    def design_weights(self) -> Array:
        """How many units each value stands for."""
        taken, sizes = self.sampling_fractions[self.codes], self.plan.sizes[self.codes]
        drawn = sizes * (taken / self.n[self.codes] + (1 - taken) * self.weight_shares)
        return np.where(self.codes == self.known, self.weights, drawn)

    @cached_property
    def unit_weights(self) -> Array:
        """The weights, calibrated (GREG) to give each predictor's known total."""
        return self.design_weights + self._regression.shift

    @cached_property
    def singletons(self) -> Mask:
        """The strata with one value, which says nothing of their variance."""
        return (self.n == 1) & (self.sampling_fractions < 1)

    def require_enough(self, least: int) -> None:
        if (short := (self.n < least) & (self.sampling_fractions < 1)).any():
            k = short.argmax()
            raise TooFewValues(
                f"an estimate needs {'two values' if least > 1 else 'a value'} from every stratum, "
                f"but the stratum {self.plan.labels[k]!r} has {self.n[k]:.0f}"
            )

    def means(self, values: Array, weights: Array) -> Array:
        """Average about a value of each stratum, so that equal values give exactly that value."""
        origin = np.full(self.n.size, np.nan)
        origin[self.codes] = values
        offsets = self.total(weights * (values - origin[self.codes]))
        return origin + offsets / np.where(self.n > 0, self.total(weights), 1)

    def centred(self, values: Array, weights: Array | None = None) -> Array:
        weights = np.ones(values.size) if weights is None else weights
        return values - self.means(values, weights)[self.codes]

    @property
    def regressors(self) -> Array:
        """The predictors that the weights are calibrated on."""
        return self.predictors[:, self._regression.used]

    def slopes(self, values: Array) -> Array:
        """Return one for each predictor, which is 0 for one that is not used."""
        used, _, slopes, _ = self._regression
        found = np.zeros(used.size)
        found[used] = slopes @ self.centred(values, self.weight_shares)
        return found

    def residuals(self, values: Array) -> Array:
        """Return the regression's residuals, times the g-weights.

        A singleton gets the largest residual that the sample suggests.
        """
        _, centred, slopes, _ = self._regression
        left = self.centred(values, self.weight_shares)
        left = self.centred(left - centred @ (slopes @ left), self.weight_shares)
        scaled = left * self.unit_weights / self.design_weights
        if self.singletons.any():
            within = (self.total(left**2) / np.maximum(self.n - 1, 1)).max()
            from_mean = (values - np.average(values, weights=self.design_weights)) ** 2
            widest = np.sqrt(np.maximum(from_mean, max(within, values.var(ddof=1))))
            return np.where(self.singletons[self.codes], widest, scaled)
        return scaled

    @cached_property
    def leverage_factors(self) -> Array:
        """By how much the fit shrinks each residual, as in the HC2 variance estimator."""
        _, centred, slopes, _ = self._regression
        free = 1 - 1 / np.maximum(self.n[self.codes], 2)
        return np.sqrt(np.maximum(free - np.einsum("ij,ji->i", centred, slopes), 0.05) / free)

    def std_error(self, residuals: Array) -> float:
        about_zero = np.where(
            self.singletons[self.codes], residuals, self.centred(residuals, self.weight_shares)
        )
        return float(np.sqrt(self.variances(about_zero).sum()))

    def variances(self, residuals: Array) -> Array:
        """Return what each stratum adds to the variance of the mean."""
        n = self.n
        unknown = 1 - self.sampling_fractions
        shares = self.plan.sizes / self.plan.sizes.sum()
        concentration = self.total(self.weight_shares**2)  # 1/n for equal weights
        unseen = unknown / n + unknown**2 * (concentration - 1 / n)
        scatter = n / np.maximum(n - 1, 1) * self.total((self.weight_shares * residuals) ** 2)
        return shares**2 * scatter * unseen / concentration

    @cached_property
    def relative_sizes(self) -> Array:
        """Each row's size by the skewed columns that are adjusted for, about 1 on average.

        No plan has cut such a column into strata, so a few large units carry much of the estimate.
        """
        auxiliaries = self.predictors[:, self.predictors.shape[1] - self.n_adjusting :]
        if auxiliaries.size:
            heights = auxiliaries - auxiliaries.min(axis=0)
            means = np.average(heights, axis=0, weights=self.design_weights)
            medians = np.median(heights, axis=0)
            if (
                is_skewed := (means > tuning.CALIBRATION.skewed_mean * medians) & (medians > 0)
            ).any():
                return tuning.CALIBRATION.size_offset + (
                    heights[:, is_skewed] / means[is_skewed]
                ).mean(axis=1)
        return np.ones(self.codes.size)

    @cached_property
    def _regression(self) -> _Regression:
        x, weights = self.predictors, self.design_weights
        spare = np.sum((self.n - 1) * (self.sampling_fractions < 1))
        if (
            not 0 < x.shape[1] * tuning.CALIBRATION.degrees_per_covariate <= spare
            or not self.n.all()
        ):
            if self.n_adjusting and spare:
                raise TooFewValues(
                    "there are too few values to adjust for so many columns or groups"
                )
            return _Regression(np.zeros(x.shape[1], bool), x[:, :0], x[:, :0].T, 0 * weights)
        means = np.column_stack([self.means(column, weights) for column in x.T])
        gaps = self.plan.sizes @ (self.plan.centres - means)
        is_adjusting = np.arange(x.shape[1])[::-1] < self.n_adjusting
        root = weights / np.sqrt(self.relative_sizes)  # as the ratio estimator weighs
        centred = np.column_stack([self.centred(column, root**2) for column in x.T])
        root = root * self.root_fpc
        scale = np.linalg.norm(centred * root[:, None], axis=0)  # about a gap's standard error
        used = scale > 1e-10 * np.linalg.norm(x * root[:, None], axis=0)
        used &= (abs(gaps) <= tuning.CALIBRATION.max_imbalance * scale) | is_adjusting
        centred, scale = centred[:, used], scale[used]
        slopes = np.linalg.pinv(centred * root[:, None] / scale, rcond=1e-6) * root / scale[:, None]
        shift = gaps[used] @ slopes
        damping = 1 / max(np.max(-shift / weights) / (1 - tuning.CALIBRATION.min_weight), 1)
        return _Regression(used, centred, damping * slopes, damping * shift)
