"""A stratified mean from weighted values, and its interval."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from banditfw._core import checks
from banditfw._core.errors import warn
from banditfw._core.labels import encode
from banditfw._core.types import Array, Indices
from banditfw.allocation.sampling.by_stratum import in_order, lined_up, split_mapping

_MAX_SKEWNESS = 2.0


@dataclass(frozen=True, eq=False)
class Estimate:
    """The estimated mean of a population. Times the population's size, it is the total.

    Examples:
        >>> estimate = bfw.stratified_estimate([1, 3, 5, 9], list("aabb"), {"a": 30, "b": 10})
        >>> estimate.mean, round(estimate.std_error, 3)
        (3.25, 0.851)
    """

    mean: float
    std_error: float
    interval: tuple[float, float]
    """The confidence interval, as (low, high)."""
    strata: pd.DataFrame = field(repr=False)
    """A row for each stratum: size or weight, told, pending, missing, mean and sd."""

    def __str__(self) -> str:
        low, high = self.interval
        spread = f"standard error {self.std_error:.3g}, interval {low:.6g} to {high:.6g}"
        text = f"{self.mean:.6g} ({spread})"
        if missing := self.strata["missing"].sum():
            text += f"; {missing} missing, assumed to be missing at random within their stratum"
        return text


@dataclass
class Sample:
    """The told values, each with its stratum's number and the weight that its draw got."""

    labels: list[Hashable]
    sizes: Array  # for endless sources, any weights
    finite: bool  # whether units are drawn from a frame without replacement
    codes: Indices
    values: Array
    weights: Array

    def total(self, terms: Any) -> Array:
        return np.bincount(self.codes, terms, minlength=len(self.labels)).astype(float)

    @cached_property
    def n(self) -> Array:
        return self.total(None)

    @cached_property
    def taken(self) -> Array:
        """f: the share of each stratum that is known."""
        return self.n / self.sizes if self.finite else np.zeros(self.n.size)

    @cached_property
    def within(self) -> Array:
        """a: each value's share of its stratum's weights."""
        return self.weights / self.total(self.weights)[self.codes]

    @cached_property
    def unit_weights(self) -> Array:
        """How many units each value stands for. Their weighted mean is the estimate."""
        taken = self.taken[self.codes]
        return self.sizes[self.codes] * (taken / self.n[self.codes] + (1 - taken) * self.within)

    def mean_by(self, weights: Array) -> Array:
        """Average about a value of each stratum, so that equal values give exactly that value."""
        origin = np.full(self.n.size, np.nan)
        origin[self.codes] = self.values
        offsets = self.total(weights * (self.values - origin[self.codes]))
        return origin + offsets / np.maximum(self.total(weights), 1e-300)

    @cached_property
    def deviations(self) -> Array:
        return self.values - self.mean_by(np.ones(self.values.size))[self.codes]

    def describe(self, pending: Any = 0, missing: Any = 0) -> pd.DataFrame:
        variance = self.total(self.deviations**2) / np.where(self.n > 1, self.n - 1, np.nan)
        size = {"size": self.sizes.astype(np.int64)} if self.finite else {"weight": self.sizes}
        counts = {"told": self.n.astype(np.int64), "pending": pending, "missing": missing}
        spread = {"mean": self.mean_by(self.unit_weights), "sd": np.sqrt(variance)}
        index = pd.Index(self.labels, name="stratum", tupleize_cols=False)
        table = pd.DataFrame(size | counts | spread, index)
        position = {label: k for k, label in enumerate(self.labels)}
        return table.iloc[[position[x] for x in in_order(self.labels)]] if self.finite else table


class TooFewValues(ValueError):
    pass


def estimate_from(sample: Sample, level: float, pending: Any = 0, missing: Any = 0) -> Estimate:
    tail = (1 - checks.probability("level", level)) / 2
    n, taken, shares = sample.n, sample.taken, sample.sizes / sample.sizes.sum()
    for k in np.flatnonzero((n < 2) & (taken < 1))[:1]:
        raise TooFewValues(
            f"an estimate needs two values from every stratum, "
            f"but the stratum {sample.labels[k]!r} has {n[k]:.0f}"
        )
    mean = float(shares @ sample.mean_by(sample.unit_weights))
    a = sample.within
    residuals = sample.values - sample.mean_by(a)[sample.codes]
    concentration = sample.total(a**2)  # e: 1/n for equal weights
    unseen = (1 - taken) / n + (1 - taken) ** 2 * (concentration - 1 / n)
    scatter = n / np.maximum(n - 1, 1) * sample.total((a * residuals) ** 2)
    variances = shares**2 * scatter * unseen / concentration
    variance = float(variances.sum())

    if (taken == 1).all():
        interval = mean, mean
    elif np.isin(sample.values, (0, 1)).all():
        mean = min(max(mean, 0.0), 1.0)
        trials = mean * (1 - mean) / variance if variance else 1 / (shares**2 @ concentration)
        interval = _clopper_pearson(mean * trials, trials, tail)
    elif variance == 0:
        interval = mean, mean
        warn("no stratum's values vary, so the interval has no width. Unseen units may differ")
    else:
        below, above = _skewed_t(sample, variances, tail)
        interval = mean - below, mean + above
    return Estimate(mean, math.sqrt(variance), interval, sample.describe(pending, missing))


def _clopper_pearson(ones: float, trials: float, tail: float) -> tuple[float, float]:
    low = betaincinv(ones, trials - ones + 1, tail) if ones > 0 else 0.0
    high = betaincinv(ones + 1, trials - ones, 1 - tail) if ones < trials else 1.0
    return float(low), float(high)


def _skewed_t(sample: Sample, variances: Array, tail: float) -> tuple[float, float]:
    """Return both arms of Satterthwaite's t interval, with the skewed one lengthened."""
    n, error, blame = sample.n, math.sqrt(variances.sum()), variances / variances.sum()
    t = stdtrit(1 / (blame**2 / np.maximum(n - 1, 1)).sum(), 1 - tail)
    second, third = (sample.total((sample.deviations / error) ** power) / n for power in (2, 3))
    if blame @ (abs(third) / np.maximum(second**1.5, 1e-300)) > _MAX_SKEWNESS:
        warn(
            "rare huge values within a stratum make this interval unsafe: it may well miss. "
            "Cut the strata by a measure of size, or more finely, with stratify"
        )
    cumulant = np.where(n > 2, n**2 * third / np.maximum((n - 1) * (n - 2), 1), 0.0)
    reach = sample.sizes / sample.sizes.sum() * (1 - sample.taken)
    skewness = np.clip((reach**3 * sample.total(sample.within**3)) @ cumulant, -1, 1)
    lean = skewness * (2 * t**2 + 1) / 6
    return float(error * (t - min(lean, 0))), float(error * (t + max(lean, 0)))


def stratified_estimate(
    values: ArrayLike, labels: Any, sizes: Any, *, level: float = 0.95
) -> Estimate:
    """Estimate a mean from a fixed design: a simple random sample within each stratum.

    Args:
        values: The sampled values.
        labels: The stratum of each.
        sizes: A mapping from each stratum's label to its number of units in the population.
        level: The confidence level of the interval.

    Examples:
        >>> bfw.stratified_estimate([0, 1, 1, 1], list("aabb"), {"a": 500, "b": 500}).mean
        0.75
    """
    numbers = checks.vector("values", values)
    codes, seen = encode(labels)
    if codes.size != numbers.size:
        raise ValueError(f"there are {numbers.size} values, but {codes.size} labels")
    names, counts = split_mapping("sizes", sizes)
    position = {name: k for k, name in enumerate(names)}
    codes = np.array(lined_up("sizes", position, seen))[codes]
    sample = Sample(names, counts, True, codes, numbers, np.ones(numbers.size))
    for k in np.flatnonzero(sample.n > counts)[:1]:
        raise ValueError(
            f"the stratum {names[k]!r} has {sample.n[k]:.0f} values, but a size of {counts[k]:g}"
        )
    return estimate_from(sample, level)
