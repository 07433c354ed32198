"""Told values under a plan: their weights, and the variance of a weighted mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling.plan import Plan, in_order

# A slope needs this many rows beyond one in each stratum, or it adds more error than it removes.
_ROWS_PER_SLOPE = 5


class TooFewValues(ValueError):
    pass


class _Regression(NamedTuple):
    """The regression of a value on the predictors within strata, weighted by w^2 (1 - f)."""

    centred: Array  # the predictors
    slopes: Array  # times the values, it gives the slopes
    shift: Array  # what it adds to each value's weight


@dataclass
class Sample:
    plan: Plan
    codes: Indices  # each value's stratum
    weights: Array  # that its draw got
    predictors: Array

    def total(self, terms: Any) -> Array:
        return np.bincount(self.codes, terms, minlength=len(self.plan.labels)).astype(float)

    @cached_property
    def n(self) -> Array:
        return self.total(None)

    @cached_property
    def taken(self) -> Array:
        """f: the share of each stratum that is known."""
        return self.n / self.plan.sizes if self.plan.finite else np.zeros(self.n.size)

    @cached_property
    def within(self) -> Array:
        """a: each value's share of its stratum's weights."""
        return self.weights / self.total(self.weights)[self.codes]

    @cached_property
    def design_weights(self) -> Array:
        """w: how many units each value stands for."""
        taken, sizes = self.taken[self.codes], self.plan.sizes[self.codes]
        return sizes * (taken / self.n[self.codes] + (1 - taken) * self.within)

    @cached_property
    def unit_weights(self) -> Array:
        """g: the same, calibrated so that they give each predictor's known total."""
        return self.design_weights + self._regression.shift

    @cached_property
    def lone(self) -> Mask:
        """The strata whose one value says nothing of their spread."""
        return (self.n == 1) & (self.taken < 1)

    def require_enough(self, least: int) -> None:
        if (short := (self.n < least) & (self.taken < 1)).any():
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

    def residuals(self, values: Array) -> Array:
        """Return what strata and predictors leave, scaled for the calibration and for leverage."""
        centred, slopes, _ = self._regression
        left = self.centred(values, self.within)
        left = left - centred @ (slopes @ left)
        free = 1 - 1 / np.maximum(self.n[self.codes], 2)
        kept = np.maximum(free - np.einsum("ij,ji->i", centred, slopes), 0.05)
        scaled = left * self.unit_weights / self.design_weights * np.sqrt(free / kept)
        if self.lone.any():
            within = (self.total(left**2) / np.maximum(self.n - 1, 1)).max()
            aloof = (values - np.average(values, weights=self.design_weights)) ** 2
            widest = np.sqrt(np.maximum(aloof, max(within, values.var(ddof=1))))
            return np.where(self.lone[self.codes], widest, scaled)
        return scaled

    def variances(self, residuals: Array) -> Array:
        """Return what each stratum adds to the variance of the mean."""
        n, unknown, shares = self.n, 1 - self.taken, self.plan.sizes / self.plan.sizes.sum()
        concentration = self.total(self.within**2)  # e: 1/n for equal weights
        unseen = unknown / n + unknown**2 * (concentration - 1 / n)
        scatter = n / np.maximum(n - 1, 1) * self.total((self.within * residuals) ** 2)
        return shares**2 * scatter * unseen / concentration

    def describe(self, values: Array, pending: Any = 0, missing: Any = 0) -> pd.DataFrame:
        plan, spare = self.plan, np.where(self.n > 1, self.n - 1, np.nan)
        size = {"size": plan.sizes.astype(np.int64)} if plan.finite else {"weight": plan.sizes}
        counts = {"told": self.n.astype(np.int64), "pending": pending, "missing": missing}
        sd = np.sqrt(self.total(self.centred(values) ** 2) / spare)
        spread = {"mean": self.means(values, self.unit_weights), "sd": sd}
        index = pd.Index(plan.labels, name="stratum", tupleize_cols=False)
        table = pd.DataFrame(size | counts | spread, index)
        if not plan.finite or len(plan.allocations):
            return table
        position = {label: k for k, label in enumerate(plan.labels)}
        return table.iloc[[position[label] for label in in_order(plan.labels)]]

    @cached_property
    def _regression(self) -> _Regression:
        x, weights = self.predictors, self.design_weights
        unknown, size = 1 - self.taken[self.codes], self.codes.size
        spare = np.sum((self.n - 1) * (self.taken < 1))
        if not 0 < x.shape[1] * _ROWS_PER_SLOPE <= spare or not self.n.all():
            return _Regression(x[:, :0], np.empty((0, size)), np.zeros(size))
        means = np.column_stack([self.means(column, weights) for column in x.T])
        centred = np.column_stack([self.centred(column, weights**2) for column in x.T])
        root = weights * np.sqrt(unknown)
        scale = np.linalg.norm(centred * root[:, None], axis=0)
        scale = np.where(scale > 1e-10 * np.linalg.norm(x * root[:, None], axis=0), scale, np.inf)
        slopes = np.linalg.pinv(centred * root[:, None] / scale, rcond=1e-6) * root / scale[:, None]
        return _Regression(centred, slopes, self.plan.sizes @ (self.plan.centres - means) @ slopes)


def pooled(sample: Sample, emptied: Mask) -> Sample:
    """Join each such stratum to the one with the nearest predictors, or else the nearest size.

    Its value, if it has one, keeps the weight of its own stratum.
    """
    plan, hosts = sample.plan, np.flatnonzero(~emptied & (sample.n >= 2) & (sample.taken < 1))
    if not emptied.any() or not hosts.size:
        return sample
    traits = plan.centres if plan.centres.size else plan.sizes[:, None]
    traits, joined = traits / (traits.std(axis=0) + 1e-300), np.arange(emptied.size)
    for k in np.flatnonzero(emptied):
        joined[k] = hosts[np.linalg.norm(traits[hosts] - traits[k], axis=1).argmin()]
    kept, place = np.unique(joined, return_inverse=True)
    sizes = np.bincount(place, plan.sizes).astype(float)
    centres = np.zeros((kept.size, plan.centres.shape[1]))
    np.add.at(centres, place, plan.centres * (plan.sizes / sizes[place])[:, None])
    fewer = plan._replace(labels=[plan.labels[k] for k in kept], sizes=sizes, centres=centres)
    weights = sample.within * plan.sizes[sample.codes]
    return Sample(fewer, place[sample.codes], weights, sample.predictors)
