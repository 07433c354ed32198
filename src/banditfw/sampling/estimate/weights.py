"""Weigh the draws that have a value, allowing for known units and for non-response."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling.design.plan import KNOWN, Plan, in_order
from banditfw.sampling.draws import DrawColumns, require_units
from banditfw.sampling.estimate.nonresponse import (
    Contrast,
    auxiliaries_of,
    compare_respondents,
    logistic_probabilities,
)
from banditfw.sampling.estimate.quantity import GroupModel
from banditfw.sampling.estimate.sample import Sample
from banditfw.sampling.population import Population

_NEXT_TO_NOTHING = 1e-12


class Respondents:
    """The draws that have a value for one question, with their weights.

    `lost` are the draws that were tried and gave no value for it. `adjust` names the columns for
    response propensities and calibration.

    Attributes:
        sample: The values' weights, in the strata that estimates use.
        emptied: The plan's strata with under two values, which are pooled with others.
    """

    def __init__(
        self,
        plan: Plan,
        population: Population,
        told: DrawColumns,
        lost: DrawColumns,
        pending: DrawColumns,
        adjust: Sequence[Any] = (),
    ) -> None:
        self.plan, self.told, self._population, self._lost = plan, told, population, lost
        self.missing, self.pending = (self._counts(x) for x in (lost, pending))
        self.adjust = adjust
        self._auxiliaries = np.empty((0, 0))
        self._propensities = np.zeros(1)
        weighed, predictors = told, population.predictors_of(told.units)
        if adjust:
            response, self._auxiliaries = auxiliaries_of([*map(population.column, adjust)])
            tried, is_drawn = self._tried, told.weights > 0
            propensities = np.ones(is_drawn.size)
            self._propensities = logistic_probabilities(response[tried.units], self._answered)
            propensities[is_drawn] = self._propensities[self._answered]
            weighed = told._replace(weights=told.weights / propensities)
            predictors = np.column_stack([predictors, self._auxiliaries[told.units]])
            sums = [
                np.bincount(population.strata, trait) / plan.sizes for trait in self._auxiliaries.T
            ]
            plan = plan._replace(centres=np.column_stack([plan.centres, *sums]))
        self.sample, self._pooled_into, self.emptied = weigh(
            plan, weighed, predictors, self.missing, self.pending, self._auxiliaries.shape[1]
        )

    def members_of(self, among_all: Mask) -> Mask:
        return among_all[require_units(self.told.units)]

    def model(self, values: Array, among_all: Mask, *, additive: bool) -> GroupModel | None:
        """Return a synthetic estimate of a sub-group's mean, if there are predictors."""
        sample, population = self.sample, self._population
        if not sample.predictors.shape[1]:
            return None
        slopes, size = sample.slopes(values), int(among_all.sum())
        sums = [
            x[among_all].sum(axis=0) for x in (population.predictors, self._auxiliaries) if x.size
        ]
        explained = sample.predictors @ slopes
        levels = sample.means(values - explained, sample.design_weights)[self._pooled_into]
        counts = np.bincount(population.strata[among_all], minlength=levels.size)
        mean = (counts @ levels + np.concatenate(sums) @ slopes) / size
        variances = sample.variances(sample.residuals(values) / sample.leverage_factors)
        shares = counts / sample.plan.sizes[self._pooled_into]
        error = np.sqrt(shares @ variances[self._pooled_into]) * sample.plan.sizes.sum() / size
        fitted = levels[self.told.strata] + explained
        return GroupModel(fitted, float(mean), float(error), size if additive else None)

    @cached_property
    def contrasts(self) -> list[Contrast]:
        if not self._lost.units.size:
            return []
        rows = self._population.rows_of(self._tried.units)
        rows = rows.drop(
            columns=[self._population.column(name).name for name in self.adjust], errors="ignore"
        )
        return compare_respondents(rows, self._tried.strata, self._answered, self._propensities)

    def describe(self, values: Array) -> pd.DataFrame:
        """Return a row for each of the plan's strata."""
        plan = self.plan
        own = Sample(plan, self.told.strata, self.told.weights, self.sample.predictors)
        size = {"size": plan.sizes.astype(np.int64)} if plan.finite else {"weight": plan.sizes}
        counts = {"told": own.n.astype(np.int64), "pending": self.pending, "missing": self.missing}
        sd = np.sqrt(own.total(own.centred(values) ** 2) / np.where(own.n > 1, own.n - 1, np.nan))
        spread = {"mean": own.means(values, self.sample.unit_weights), "sd": sd}
        index = pd.Index(plan.labels, name="stratum", tupleize_cols=False)
        table = pd.DataFrame(size | counts | spread, index)
        if not plan.finite or len(plan.allocations):
            return table
        position = {label: k for k, label in enumerate(plan.labels)}
        return table.iloc[[position[label] for label in in_order(plan.labels)]]

    def _counts(self, draws: DrawColumns) -> Any:
        return np.bincount(draws.strata, minlength=self.plan.sizes.size)

    @cached_property
    def _tried(self) -> DrawColumns:
        drawn = self.told.take(self.told.weights > 0)
        return drawn.joined(self._lost)

    @property
    def _answered(self) -> Mask:
        n_tried = self._tried.units.size
        return np.arange(n_tried) < n_tried - self._lost.units.size


class Weighting(NamedTuple):
    sample: Sample
    pooled_into: Indices  # for each of the plan's strata, the sample's one that stands for it
    emptied: Mask  # the plan's strata that were left with under two values


def weigh(
    plan: Plan,
    told: DrawColumns,
    predictors: Array,
    missing: Indices,
    pending: Indices,
    n_adjusting: int,
) -> Weighting:
    """Return the design weights of the draws that have a value.

    `missing` and `pending` count the other draws of each stratum.
    """
    sample = _with_known(Sample(plan, told.strata, told.weights, predictors, n_adjusting))
    n_strata = plan.sizes.size
    # A random sample that was added may leave a stratum short by chance, as non-response does.
    by_chance = (np.arange(n_strata) != plan.whole) & (plan.n_random >= 2 * n_strata)
    is_short = (sample.n < 2) & (sample.sampling_fractions < 1)
    emptied = is_short[:n_strata] & ((missing > 0) | by_chance) & (pending == 0)
    sample, pooled_into = _collapsed(sample, np.flatnonzero(emptied))
    return Weighting(sample, pooled_into[:n_strata], emptied)


def _with_known(sample: Sample) -> Sample:
    """Move the units that were not chosen at random into a stratum of their own.

    Each draw stands for the units that were unknown when it was made, and the known ones fill in
    the rest of its stratum, as in Des Raj's estimator. So a unit that was known from the start
    counts once, and a later one counts for the share of the draws that came after it. That keeps
    the estimate unbiased however the known units were picked.
    """
    plan, codes = sample.plan, sample.codes
    if sample.weights.all():
        return sample
    weights = np.where((sample.n == plan.sizes)[codes], 1.0, sample.weights)  # nothing is unknown
    is_known = weights == 0
    rows = pd.DataFrame({"weight": weights, "known": is_known * 1, "drawn": ~is_known * 1})
    so_far = rows.groupby(codes).cumsum()
    drawn = sample.total(weights)[codes]
    later = 1 - so_far["weight"].to_numpy() / np.where(drawn > 0, drawn, 1)
    counts = np.maximum(later, _NEXT_TO_NOTHING) * is_known
    # Earlier draws are known to later ones too. Between two additions, order does not count.
    turn = so_far["drawn"].mask(is_known).groupby([codes, so_far["known"]]).transform("mean")
    undrawn = (plan.sizes[codes] - so_far["known"] - 2 * turn + 1).to_numpy()
    weights = np.where(is_known, counts, weights * np.maximum(undrawn, _NEXT_TO_NOTHING))
    if not is_known.any():
        return Sample(plan, codes, weights, sample.predictors, sample.n_adjusting)
    sizes = np.append(plan.sizes - sample.total(counts), counts.sum())
    moved = _sums(codes, sample.predictors * counts[:, None], plan.sizes.size)
    sums = np.vstack([plan.centres * plan.sizes[:, None] - moved, moved.sum(axis=0)])
    more = plan._replace(labels=[*plan.labels, KNOWN], sizes=sizes, centres=sums / sizes[:, None])
    known = plan.sizes.size
    codes = np.where(is_known, known, codes)
    return Sample(more, codes, weights, sample.predictors, sample.n_adjusting, known)


def _collapsed(sample: Sample, emptied: Indices) -> tuple[Sample, Indices]:
    """Collapse each emptied stratum with the one that is nearest in predictors or size.

    Its value, if it has one, keeps the weight of its own stratum.
    """
    plan, joined = sample.plan, np.arange(sample.n.size)
    donors = np.flatnonzero((sample.n >= 2) & (sample.sampling_fractions < 1))
    if not emptied.size or not donors.size:
        return sample, joined
    auxiliaries = plan.centres if plan.centres.size else plan.sizes[:, None]
    auxiliaries = auxiliaries / (auxiliaries.std(axis=0) + 1e-300)
    for k in emptied:
        joined[k] = donors[np.linalg.norm(auxiliaries[donors] - auxiliaries[k], axis=1).argmin()]
    kept, place = np.unique(joined, return_inverse=True)
    sizes = np.bincount(place, plan.sizes).astype(float)
    centres = _sums(place, plan.centres * plan.sizes[:, None], kept.size) / sizes[:, None]
    fewer = plan._replace(labels=[plan.labels[k] for k in kept], sizes=sizes, centres=centres)
    weights = sample.weight_shares * plan.sizes[sample.codes]
    known = None if sample.known is None else int(place[sample.known])
    codes = place[sample.codes]
    return Sample(fewer, codes, weights, sample.predictors, sample.n_adjusting, known), place


def _sums(codes: Indices, rows: Array, n_strata: int) -> Array:
    sums = np.zeros((n_strata, rows.shape[1]))
    np.add.at(sums, codes, rows)
    return sums
