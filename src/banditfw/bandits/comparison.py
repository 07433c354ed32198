"""Compare arms within waves, so that whatever differs between the waves cancels.

In a wave where two arms have n and m values, the difference of their means gets the weight
nm / (n + m), as in Mantel and Haenszel's test. Between equal arms the weighted sum of those
differences is a martingale, however the shares were chosen, so a confidence sequence bounds it.
"""

from typing import Any, NamedTuple

import numpy as np

from banditfw._core.types import Array, Indices, Mask
from banditfw.bandits import tuning

ROUNDING = 1e-12  # a spread below this share of the values is only their last bits


def confidence_sequence(u: Any, risk: Any, degrees: Any = None, *, moment: bool = False) -> Any:
    """Return z² for Waudby-Smith and others' asymptotic confidence sequence, of mean ± z errors.

    `u` is the sample size over that of the normal mixing prior. `degrees` widen it as Student's t
    does. Johnson and Rossell's `moment` prior, x² times the normal one, wastes no risk on tiny
    effects. It is narrower for u up to 10 or so, and wider far beyond.
    """
    exponent = np.log((1 + u) / risk**2)
    if moment:  # it multiplies the likelihood ratio by (1 + q) / (1 + u), with q the exponent
        q = 0.0
        for _ in range(5):  # Newton's steps
            q = q - (q + 2 * np.log((1 + q) / (1 + u)) - exponent) / (1 + 2 / (1 + q))
        exponent = q
    return (1 + 1 / u) * (exponent if degrees is None else degrees * np.expm1(exponent / degrees))


class Cells(NamedTuple):
    """Groups of values, such as each arm's in each wave. An empty group has zeros."""

    n: Array
    mean: Array
    squares: Array  # summed about the mean

    def at(self, index: Any) -> "Cells":
        return Cells(*(x[index] for x in self))

    def agree_with(self, other: "Cells") -> bool:
        """Tell whether these are the same figures but for rounding. Further arms must be empty."""
        size = min(self.n.size, other.n.size)
        own, others = self.at(np.s_[:size]), other.at(np.s_[:size])
        if not (own.n == others.n).all() or self.n.sum() != other.n.sum():
            return False
        sd, others_sd = np.sqrt(own.variance), np.sqrt(others.variance)
        gaps = np.maximum(abs(own.mean - others.mean), abs(sd - others_sd))
        return bool((gaps <= 1e-10 * (abs(own.mean) + sd)).all())

    @property
    def variance(self) -> Array:
        return self.squares / np.maximum(self.n - 1, 1)


def cells_of(groups: Indices, values: Array, n_groups: int) -> Cells:
    n = np.bincount(groups, minlength=n_groups).astype(float)
    mean = _sums(groups, values, n_groups) / np.maximum(n, 1)
    return Cells(n, mean, _sums(groups, (values - mean[groups]) ** 2, n_groups))


def merged(groups: Indices, cells: Cells, n_groups: int) -> Cells:
    """Return the cells that the values would have given, had they been grouped like this."""
    n = _sums(groups, cells.n, n_groups)
    mean = _sums(groups, cells.n * cells.mean, n_groups) / np.maximum(n, 1)
    squares = cells.squares + cells.n * (cells.mean - mean[groups]) ** 2
    return Cells(n, mean, _sums(groups, squares, n_groups))


def _sums(groups: Indices, values: Array, n_groups: int) -> Array:
    return np.bincount(groups, values, n_groups).astype(float)  # without values it has integers


class Values(NamedTuple):
    """What the values of all arms and waves have in common."""

    variance: Any  # pooled, within arms and waves
    have_one_sign: bool  # as far as their means show
    are_binary: bool


def values_of(cells: Cells, variance: Any) -> Values:
    """Values are binary if the figures are those of zeros and ones, or zeros and minus ones."""
    n, mean, squares = cells
    have_one_sign, ones = (mean >= 0).all() or (mean <= 0).all(), abs(n * mean).round()
    fits = np.allclose([abs(n * mean), squares], [ones, ones * (1 - abs(mean))], 1e-11, 1e-300)
    return Values(variance, bool(have_one_sign), bool(have_one_sign and fits))


def wave_terms(arm: Cells, other: Cells) -> Array:
    """Return what each wave adds to a `WaveComparison`. The first axis runs over its sums."""
    weight = arm.n * other.n / np.maximum(arm.n + other.n, 1)
    terms = [weight > 0, weight, weight * (arm.mean - other.mean), weight * other.mean]
    for own in (arm, other):
        # One value shows no spread, so its distance from the other arm stands in for that.
        variance = np.where(own.n > 1, own.variance, (arm.mean - other.mean) ** 2)
        per_variance = weight**2 / np.maximum(own.n, 1)
        terms += [per_variance * variance, per_variance]
    return np.array(terms)


class WaveComparison:
    """Arms against one other arm, each over the waves that the two have shared.

    Args:
        sums: The `wave_terms`, added up.
        values: What is known of all the arms' values.
        risk: The chance that an interval ever misses.
        prior: The weight at which the intervals begin to be sharp.
        moment: As for `confidence_sequence`. It suits a test whose size is planned.

    Attributes:
        difference: Each arm's mean less the other's, or 0 if they never shared a wave.
        margin: The half-width of its interval, which may be infinite.
    """

    def __init__(
        self, sums: Array, values: Values, risk: Any, prior: float, *, moment: bool = False
    ) -> None:
        self.n_waves, self.weight, difference, base, *spreads = sums
        self._risk, self._prior, self._moment = risk, prior, moment
        weight = np.where(self.weight > 0, self.weight, np.inf)
        self.difference, self.base = difference / weight, base / weight
        # From here on the first axis has the arm and then the other. A unit is about 1 / n.
        own, unit = (np.array(spreads[k::2]) / weight**2 for k in (0, 1))
        means = np.array([self.base + self.difference, self.base])
        # Where no arm varies, the gap between them counts as one value's deviation.
        pooled = values.variance + self.difference**2 / (4 * weight)
        # An arm that has missed its large values so far shows too little variance. So there are
        # two more, for what it would show if the means were equal, and the widest interval counts.
        scaled = _at_equal_means(own, unit, means) if values.have_one_sign else own
        pooling = tuning.COMPARISON.pooling
        self._variances = own + pooling * (np.array([own, pooled * unit, scaled]) - own)
        self.error = np.sqrt(self._variances.sum(axis=1).max(axis=0))
        # Unless values are binary, an arm that has never varied gives no hint of their size.
        is_constant = own <= unit * (ROUNDING * means) ** 2
        is_blank = is_constant & (unit * tuning.COMPARISON.constant_values > 1)
        self._is_known = (self.weight > 0) & (pooled > (ROUNDING * self.base) ** 2)
        self._is_known &= values.are_binary | ~is_blank.any(axis=0)
        self._least_lift = np.where(values.are_binary | (means[0] == 0), -1, -np.inf)
        self._z = self._critical_value(self.weight, self.n_waves)
        self.margin = np.where(self._is_known, self._z * self.error, np.inf)

    def margins_after(self, growth: Array) -> Array:
        """Return the margins that would follow if the waves grew by these factors."""
        z = self._critical_value(self.weight * growth, self.n_waves * growth)
        return np.where(self._is_known, z * self.error / np.sqrt(growth), np.inf)

    def _critical_value(self, weight: Array, n_waves: Array) -> Array:
        weight, n_waves = np.maximum(weight, 0.5), np.maximum(n_waves, 1)
        u, degrees = weight / self._prior, weight + tuning.BANDIT.prior_degrees
        z = np.sqrt(confidence_sequence(u, self._risk, degrees, moment=self._moment))
        # The bound allows for a look after every value. Siegmund's correction gives back what
        # looks between waves cannot use.
        return z - tuning.COMPARISON.overshoot / np.sqrt(n_waves)

    @property
    def lead(self) -> Array:
        """The difference in margins. Beyond 1 the arm's mean is higher, and beyond -1 lower."""
        return self.difference / self.margin

    def differences(self) -> tuple[Array, Array, Array]:
        """Return the estimates, and the two ends of their intervals."""
        estimate = np.where(self.weight > 0, self.difference, np.nan)
        return estimate, self.difference - self.margin, self.difference + self.margin

    def lifts(self) -> tuple[Array, Array, Array]:
        """Return the same for the difference over the other's mean, which must be positive.

        Fieller's interval holds each lift l for which mean - (1 + l) other could be 0. Its ends
        are the roots of a quadratic, a l² - 2 b l + c.
        """
        # In the units of the means, no square overflows.
        unit = np.maximum(abs(self.base) + abs(self.difference) + self.error, 1e-150)
        base, difference = self.base / unit, self.difference / unit
        own, others = (self._z**2 * (self._variances / unit**2)).swapaxes(0, 1)
        a, b = base**2 - others, base * difference + others
        mean = base + difference
        with np.errstate(divide="ignore", invalid="ignore"):
            root = np.sqrt(others * mean**2 + own * a)
            # If the other's mean could be 0, only a clearly positive or negative arm has an end.
            has_low: Mask = (a > 0) | ((mean > 0) & (mean**2 > own))
            has_high: Mask = (a > 0) | ((mean < 0) & (mean**2 > own))
            low = np.fmin.reduce(np.where(has_low, (b - root) / a, -np.inf))
            high = np.fmax.reduce(np.where(has_high, (b + root) / a, np.inf))
            estimate = np.where(base >= 0, difference / base, np.nan)
        is_known = self._is_known & (base >= 0)
        low = np.where(is_known & (low > -np.inf), np.maximum(low, self._least_lift), -np.inf)
        return estimate, low, np.where(is_known, high, np.inf)


def _at_equal_means(own: Array, unit: Array, means: Array) -> Array:
    """Return the variances of two means, had each arm had more or fewer values that are not 0.

    That is how Wilson's interval treats a proportion. It leaves alone an arm whose mean is larger
    than its standard deviation.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        shift = (means[::-1] - means) * (own / own.sum(axis=0))
        growth = np.maximum(own - unit * means**2, 0) * (shift / means)
    return np.maximum(own + np.where(np.isfinite(growth), growth, 0), 0)
