"""Answer a question from the table of draws: a mean, a difference, a ratio or a quantile."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import matched_rows
from banditfw._core.labels import encode
from banditfw._core.messages import keyword
from banditfw._core.types import Array
from banditfw.sampling import columns
from banditfw.sampling.design.plan import Plan, lined_up, plain_plan, split_mapping
from banditfw.sampling.draws import VALUE, DrawColumns, Draws
from banditfw.sampling.estimate.estimate import (
    Estimate,
    announced,
    warnings_of_draws,
    warnings_of_quantile,
    warnings_of_values,
)
from banditfw.sampling.estimate.quantity import (
    SHARE,
    Bounds,
    Quantity,
    check_bounds,
    names_in,
    quantity_of,
    require_within,
)
from banditfw.sampling.estimate.sample import TooFewValues
from banditfw.sampling.estimate.weights import Respondents
from banditfw.sampling.intervals.interval import Interval, interval, quantile_of
from banditfw.sampling.intervals.sequential import safe_level
from banditfw.sampling.population import FramePopulation, Population, SubGroup


class Inquiry(NamedTuple):
    """The arguments of `StratifiedSampler.estimate`, which describes them."""

    outcome: Any = None
    difference: Any = None
    ratio: Any = None
    quantile: Any = None
    adjust: Any = None
    anytime: bool = False
    group: SubGroup | None = None
    n_verdicts: int = 1  # the number of verdicts that share alpha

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
        self._respondents: dict[Any, Respondents] = {}

    def respondents(self, names: Sequence[str] = (), adjust: Any = None) -> Respondents:
        """Weigh the draws that have a value for each of these outcomes."""
        told, adjust = self._told, tuple(columns.listed(adjust))
        asked = told.values[:, [self.outcomes.index(name) for name in names]]
        gaps: Any = np.isnan(asked).any(axis=1)
        if (key := (gaps.tobytes(), adjust)) not in self._respondents:
            lost = self._missing.joined(told.take(gaps & (told.weights > 0)))
            draws = told.take(~gaps), lost, self._pending
            self._respondents[key] = Respondents(self.plan, self.population, *draws, adjust)
        return self._respondents[key]

    def values(self, respondents: Respondents) -> dict[str, Array]:
        return dict(zip(self.outcomes, respondents.told.values.T, strict=True))

    def strata(self, inquiry: Inquiry) -> pd.DataFrame:
        """Describe the values in each stratum; of a ratio, its first outcome."""
        respondents, quantity = self.read(inquiry._replace(adjust=None))
        return respondents.describe(quantity.numerator)

    def estimate(self, level: float, inquiry: Inquiry) -> Estimate:
        level = checks.probability("level", level)
        (respondents, quantity) = self.read(inquiry)
        found, group = self.interval(respondents, quantity, level, inquiry), inquiry.group
        adjusted = tuple(map(str, columns.listed(inquiry.adjust)))
        warnings = warnings_of_draws(respondents)
        uncertain, size = respondents.sample.root_fpc > 0, float(self.plan.sizes.sum())
        if group is not None:
            members = respondents.members_of(group.members)
            size = float(group.members.sum())
            uncertain &= members & (members.sum() < size)
        if inquiry.quantile is not None:
            warnings += warnings_of_quantile(found)
        elif uncertain.any():
            warnings += warnings_of_values(quantity, uncertain, found)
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
        self, respondents: Respondents, quantity: Quantity, level: float, inquiry: Inquiry
    ) -> Interval:
        """Return the interval of a quantity.

        Of the inquiry, only `quantile`, `anytime` and `group` are read.
        """
        sample, group, members, model = respondents.sample, inquiry.group, None, None
        sample.require_enough(self._least)
        if inquiry.anytime:
            n_closed = int(np.count_nonzero(self._told.weights)) + self._missing.units.size
            level = safe_level(level, self.plan, n_closed)
        if group is not None:
            members = respondents.members_of(group.members)
            if not members.any():
                raise TooFewValues(f"the sub-group {group.name} has no draws")
            if members.sum() == group.members.sum():
                return _exactly(quantity, members, inquiry.quantile)
            if np.sum(members & (sample.root_fpc > 0)) < 2:
                needs = "needs two draws besides those taken whole"
                raise TooFewValues(f"the sub-group {group.name} {needs}")
        if inquiry.quantile is not None:
            found = quantile_of(sample, quantity.numerator, members, inquiry.quantile, level)
            return found.clipped(*quantity.limits) if quantity.limits else found
        if group is not None and quantity.denominator is None:
            # Where units differ in size, their count is too weak a guide to scale an amount by.
            is_amount = quantity.extremes != SHARE and np.unique(quantity.numerator).size > 3
            model = respondents.model(
                quantity.numerator, group.members, additive=self.plan.by_size and is_amount
            )
        found = interval(sample, quantity.linearise(sample, members, model), level)
        if group is not None and quantity.denominator is None and quantity.extremes is None:
            found = found.clipped(0 if quantity.numerator.min() >= 0 else -np.inf, np.inf)
        return found.clipped(*quantity.limits) if quantity.limits else found

    def read(self, inquiry: Inquiry) -> tuple[Respondents, Quantity]:
        names = inquiry.names(self.outcomes)
        if inquiry.quantile is not None:
            checks.probability(keyword("quantile"), inquiry.quantile)
            if inquiry.ratio is not None:
                raise ValueError("a ratio of totals has no quantile: tell each unit's own ratio")
        respondents, is_ratio = self.respondents(names, inquiry.adjust), inquiry.ratio is not None
        return respondents, quantity_of(
            self.values(respondents), names, self.bounds, is_ratio=is_ratio
        )


def _exactly(quantity: Quantity, members: Any, quantile: float | None) -> Interval:
    """Answer for a sub-group all of whose units have a value."""
    numerator = quantity.numerator[members]
    if quantile is not None:
        exact = float(np.quantile(numerator, quantile, method="inverted_cdf"))
    elif (
        denominator := numerator.size
        if quantity.denominator is None
        else quantity.denominator[members].sum()
    ):
        exact = float(numerator.sum() / denominator)
    else:
        raise TooFewValues("the ratio divides by an outcome whose total is 0")
    return Interval(exact, exact, exact, 0.0)


def design_columns(results: Results, adjust: Any = None) -> dict[str, Any]:
    """Return the columns from which other software gives the same estimates and errors."""
    respondents = results.respondents((), adjust)
    sample, plan = respondents.sample, respondents.sample.plan
    # Other software sees that known units add no error from a size that equals their count.
    sizes = np.where(np.arange(sample.n.size) == sample.known, sample.n, plan.sizes)
    sizes = sizes.astype(np.int64) if plan.finite and not (sizes % 1).any() else sizes
    design: dict[str, Any] = {
        "stratum": [plan.labels[k] for k in sample.codes],
        "stratum size": sizes[sample.codes],
        "weight": sample.unit_weights,
    }
    for name, values in results.values(respondents).items():
        if (gaps := np.isnan(values)).any():
            design[f"weight for {name}"] = weights = np.zeros(gaps.size)
            weights[~gaps] = results.respondents([name], adjust).sample.unit_weights
    return design | {f"regressor {j}": x for j, x in enumerate(sample.regressors.T, 1)}


def stratified_estimate(
    values: ArrayLike,
    labels: Any,
    sizes: Any,
    *,
    level: float = 0.95,
    bounds: tuple[float, float] | None = None,
    quantile: float | None = None,
) -> Estimate:
    """Estimate a mean from a fixed design: a simple random sample within each stratum.

    A stratum with one value gets a cautious variance, and a warning.

    Args:
        values: The sampled values.
        labels: The stratum of each.
        sizes: A mapping from each stratum's label to its number of units in the population.
        level: The confidence level of the interval.
        bounds: The least and the greatest value that a unit can have, if they are known.
        quantile: Estimate this quantile in place of the mean, such as 0.5 for the median.

    Examples:
        >>> bfw.stratified_estimate([0, 1, 1, 1], list("aabb"), {"a": 500, "b": 500}).mean
        0.75
    """
    numbers = checks.vector("values", values)
    codes, seen = encode(matched_rows("labels", labels, values, "values"))
    if codes.size != numbers.size:
        raise ValueError(f"there are {numbers.size} values, but {codes.size} labels")
    names, counts = split_mapping("sizes", sizes)
    position = {name: k for k, name in enumerate(names)}
    codes = np.array(lined_up("sizes", position, seen))[codes]
    drawn = np.bincount(codes, minlength=counts.size)
    if (drawn > counts).any():
        k = (drawn > counts).argmax()
        problem = f"has {drawn[k]} values, but a size of {counts[k]:g}"
        raise ValueError(f"the stratum {names[k]!r} {problem}")
    require_within(declared := check_bounds(bounds), {VALUE: numbers})
    told = DrawColumns(codes, np.ones(codes.size), np.arange(codes.size), numbers[:, None])
    plan = plain_plan(names, counts, True, np.ones(counts.size))
    results = Results(plan, Draws(), FramePopulation(), declared, fixed=told)
    return announced(results.estimate(level, Inquiry(quantile=quantile)))
