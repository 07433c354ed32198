"""The draws that have a value for one question, with their weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core.types import Array, Mask
from banditfw.sampling import nonresponse
from banditfw.sampling.draws import DrawColumns, require_units
from banditfw.sampling.logistic import fitted_chances
from banditfw.sampling.plan import Plan, in_order
from banditfw.sampling.population import Population
from banditfw.sampling.quantity import GroupModel
from banditfw.sampling.sample import Sample
from banditfw.sampling.weighting import weigh


class Basis:
    """`lost` are the draws that were tried and gave no value for it. `adjust` names columns.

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
        self.adjust, self._traits, self._chances = adjust, np.empty((0, 0)), np.zeros(1)
        weighed, predictors = told, population.predictors_of(told.units)
        if adjust:
            response, self._traits = nonresponse.traits_of([*map(population.column, adjust)])
            tried, is_drawn = self._tried, told.weights > 0
            chances = np.ones(is_drawn.size)
            self._chances = fitted_chances(response[tried.units], self._answered)
            chances[is_drawn] = self._chances[self._answered]
            weighed = told._replace(weights=told.weights / chances)
            predictors = np.column_stack([predictors, self._traits[told.units]])
            sums = [np.bincount(population.strata, trait) / plan.sizes for trait in self._traits.T]
            plan = plan._replace(centres=np.column_stack([plan.centres, *sums]))
        self.sample, self._hosts, self.emptied = weigh(
            plan, weighed, predictors, self.missing, self.pending, self._traits.shape[1]
        )

    def members_of(self, among_all: Mask) -> Mask:
        return among_all[require_units(self.told.units)]

    def model(self, values: Array, among_all: Mask, *, additive: bool) -> GroupModel | None:
        """Return what predictors say of a sub-group. Strata alone leave it to its own draws."""
        sample, population = self.sample, self._population
        if not sample.predictors.shape[1]:
            return None
        slopes, size = sample.slopes(values), int(among_all.sum())
        sums = [x[among_all].sum(axis=0) for x in (population.predictors, self._traits) if x.size]
        explained = sample.predictors @ slopes
        levels = sample.means(values - explained, sample.design_weights)[self._hosts]
        counts = np.bincount(population.strata[among_all], minlength=levels.size)
        mean = (counts @ levels + np.concatenate(sums) @ slopes) / size
        variances = sample.variances(sample.residuals(values) / sample.shrinkage)
        shares = counts / sample.plan.sizes[self._hosts]
        error = np.sqrt(shares @ variances[self._hosts]) * sample.plan.sizes.sum() / size
        fitted = levels[self.told.strata] + explained
        return GroupModel(fitted, float(mean), float(error), size if additive else None)

    @cached_property
    def contrasts(self) -> list[nonresponse.Contrast]:
        if not self._lost.units.size:
            return []
        rows = self._population.rows_of(self._tried.units)
        rows = rows.drop(
            columns=[self._population.column(name).name for name in self.adjust], errors="ignore"
        )
        return nonresponse.contrasts(rows, self._tried.strata, self._answered, self._chances)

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
