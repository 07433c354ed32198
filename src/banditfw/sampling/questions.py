"""Answer a question from the table of draws: a mean, a difference, a ratio or a quantile."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.messages import keyword
from banditfw._core.types import Array
from banditfw.sampling import cautions, columns
from banditfw.sampling.basis import Basis
from banditfw.sampling.draws import VALUE, DrawColumns, Draws
from banditfw.sampling.estimate import Estimate
from banditfw.sampling.intervals import Interval, interval
from banditfw.sampling.linearised import SHARE
from banditfw.sampling.looks import safe_level
from banditfw.sampling.plan import Plan
from banditfw.sampling.population import Population, SubGroup
from banditfw.sampling.quantiles import quantile_of
from banditfw.sampling.quantity import Bounds, Quantity, names_in, quantity_of
from banditfw.sampling.sample import TooFewValues


class Inquiry(NamedTuple):
    """The arguments of `StratifiedSampler.estimate`, which describes them."""

    outcome: Any = None
    difference: Any = None
    ratio: Any = None
    quantile: Any = None
    adjust: Any = None
    anytime: bool = False
    group: SubGroup | None = None
    n_verdicts: int = 1  # that are given side by side, and share the risk of a false one

    def names(self, outcomes: Sequence[str]) -> list[str]:
        """Return the outcomes that it is about."""
        return names_in(outcomes, self.outcome, self.difference, self.ratio)


class Results:
    """The draws of a plan.

    `fixed` are values from elsewhere. No more will come, so a stratum with one has to do.
    """

    def __init__(
        self,
        plan: Plan,
        draws: Draws,
        population: Population,
        bounds: Bounds,
        *,
        fixed: DrawColumns | None = None,
    ) -> None:
        self.plan, self.population, self.bounds = plan, population, bounds
        self.outcomes, self._told = draws.outcomes or (VALUE,), fixed or draws.columns()
        self._missing, self._pending = draws.columns("missing"), draws.columns("pending")
        self._least = 1 if fixed and fixed.strata.size > 1 else 2  # values in a stratum
        self._bases: dict[Any, Basis] = {}

    def basis(self, names: Sequence[str] = (), adjust: Any = None) -> Basis:
        """Weigh the draws that have a value for each of these outcomes."""
        told, adjust = self._told, tuple(columns.listed(adjust))
        asked = told.values[:, [self.outcomes.index(name) for name in names]]
        gaps: Any = np.isnan(asked).any(axis=1)
        if (key := (gaps.tobytes(), adjust)) not in self._bases:
            lost = self._missing.joined(told.take(gaps & (told.weights > 0)))
            draws = told.take(~gaps), lost, self._pending
            self._bases[key] = Basis(self.plan, self.population, *draws, adjust)
        return self._bases[key]

    def values(self, basis: Basis) -> dict[str, Array]:
        return dict(zip(self.outcomes, basis.told.values.T, strict=True))

    def strata(self, inquiry: Inquiry) -> pd.DataFrame:
        """Describe the values in each stratum; of a ratio, its first outcome."""
        basis, quantity = self.read(inquiry._replace(adjust=None))
        return basis.describe(quantity.over)

    def estimate(self, level: float, inquiry: Inquiry) -> Estimate:
        level, (basis, quantity) = checks.probability("level", level), self.read(inquiry)
        found, group = self.interval(basis, quantity, level, inquiry), inquiry.group
        adjusted = tuple(map(str, columns.listed(inquiry.adjust)))
        warnings = cautions.of_the_draws(basis)
        doubtful, size = basis.sample.doubt > 0, float(self.plan.sizes.sum())
        if group is not None:
            members, size = basis.members_of(group.members), float(group.members.sum())
            doubtful &= members & (members.sum() < size)
        if inquiry.quantile is not None:
            warnings += cautions.of_a_quantile(found)
        elif doubtful.any():
            warnings += cautions.of_the_values(quantity, doubtful, found)
        total = ends = verdict = None
        if self.plan.finite and inquiry.ratio is None and inquiry.quantile is None:
            total, ends = found.mean * size, (found.low * size, found.high * size)
        if inquiry.difference is not None and inquiry.quantile is None:
            verdict = self.verdict(level, inquiry)
        figures = found.mean, found.std_error, (found.low, found.high), self.strata(inquiry)
        return Estimate(*figures, total, ends, tuple(warnings), verdict, adjusted)

    def verdict(self, level: float, inquiry: Inquiry) -> str:
        shared = 1 - (1 - level) / inquiry.n_verdicts
        safe = self.interval(*self.read(inquiry), shared, inquiry._replace(anytime=True))
        return "higher" if safe.low > 0 else "lower" if safe.high < 0 else "undecided"

    def interval(
        self, basis: Basis, quantity: Quantity, level: float, inquiry: Inquiry
    ) -> Interval:
        """Of the inquiry, only `quantile`, `anytime` and `group` are read."""
        sample, group, members, model = basis.sample, inquiry.group, None, None
        sample.require_enough(self._least)
        if inquiry.anytime:
            n_closed = int(np.count_nonzero(self._told.weights)) + self._missing.units.size
            level = safe_level(level, self.plan, n_closed)
        if group is not None:
            members = basis.members_of(group.members)
            if not members.any():
                raise TooFewValues(f"the sub-group {group.name} has no draws")
            if members.sum() == group.members.sum():
                return _exactly(quantity, members, inquiry.quantile)
            if np.sum(members & (sample.doubt > 0)) < 2:
                needs = "needs two draws besides those taken whole"
                raise TooFewValues(f"the sub-group {group.name} {needs}")
        if inquiry.quantile is not None:
            found = quantile_of(sample, quantity.over, members, inquiry.quantile, level)
            return found.clipped(*quantity.limits) if quantity.limits else found
        if group is not None and quantity.under is None:
            # Where units differ in size, their count is too weak a guide to scale an amount by.
            is_amount = quantity.extremes != SHARE and np.unique(quantity.over).size > 3
            model = basis.model(
                quantity.over, group.members, additive=self.plan.by_size and is_amount
            )
        found = interval(sample, quantity.evidence(sample, members, model), level)
        if group is not None and quantity.under is None and quantity.extremes is None:
            found = found.clipped(0 if quantity.over.min() >= 0 else -np.inf, np.inf)
        return found.clipped(*quantity.limits) if quantity.limits else found

    def read(self, inquiry: Inquiry) -> tuple[Basis, Quantity]:
        names = inquiry.names(self.outcomes)
        if inquiry.quantile is not None:
            checks.probability(keyword("quantile"), inquiry.quantile)
            if inquiry.ratio is not None:
                raise ValueError("a ratio of totals has no quantile: tell each unit's own ratio")
        basis, is_ratio = self.basis(names, inquiry.adjust), inquiry.ratio is not None
        return basis, quantity_of(self.values(basis), names, self.bounds, is_ratio=is_ratio)


def _exactly(quantity: Quantity, members: Any, quantile: float | None) -> Interval:
    """Answer for a sub-group all of whose units have a value."""
    over = quantity.over[members]
    if quantile is not None:
        exact = float(np.quantile(over, quantile, method="inverted_cdf"))
    elif under := over.size if quantity.under is None else quantity.under[members].sum():
        exact = float(over.sum() / under)
    else:
        raise TooFewValues("the ratio divides by an outcome whose total is 0")
    return Interval(exact, exact, exact, 0.0)
