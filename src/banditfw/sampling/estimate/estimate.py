"""What an estimator returns, with warnings of what its interval cannot allow for."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from banditfw._core.messages import figure, keyword, listing, notebook_table, quoted, span, warn
from banditfw._core.types import Mask
from banditfw.sampling.estimate.quantity import Quantity
from banditfw.sampling.estimate.weights import Respondents
from banditfw.sampling.intervals.interval import Interval

_SHOWN_STRATA = 30
_NO_WIDTH = "no stratum's values vary, so the interval has no width. Unseen units may differ"
_OPEN_END = "there are too few values to put an end to the interval of so extreme a quantile"
_MOST_NAMED = 5
_FEW = 10  # with fewer unusual values than this, the largest is no guide to those not seen


@dataclass(frozen=True, eq=False)
class Estimate:
    """The estimated mean of a population or a sub-group, or a difference, a ratio or a quantile.

    Examples:
        >>> estimate = bfw.stratified_estimate([1, 3, 5, 9], list("aabb"), {"a": 30, "b": 10})
        >>> estimate.mean, round(estimate.std_error, 3)
        (3.25, 0.851)
    """

    mean: float
    """The estimate itself, also of a ratio or a quantile."""
    std_error: float
    interval: tuple[float, float]
    """The confidence interval, as (low, high)."""
    strata: pd.DataFrame = field(repr=False)
    """A row for each stratum: size or weight, told, pending, missing, mean and sd."""
    total: float | None = None
    """None for a ratio or a quantile, and for endless sources."""
    total_interval: tuple[float, float] | None = None
    warnings: tuple[str, ...] = ()
    """Why the interval may not hold. Each is also issued as a Python warning."""
    verdict: str | None = None
    """Of a difference: whether the first outcome is "higher" or "lower", or else "undecided".

    Unlike the ordinary interval, it holds however often one has looked.
    """
    adjusted: tuple[str, ...] = ()
    """The columns by which non-response was corrected."""

    def __str__(self) -> str:
        low, high = self.interval
        spread = f"standard error {self.std_error:.3g}, interval {span(self.interval)}"
        text = f"{figure(self.mean, low, high)} ({spread})"
        if self.verdict is not None:
            text += f"; the verdict is {self.verdict}"
        if missing := self.strata["missing"].sum():
            given = f" and given {listing(self.adjusted)}" if self.adjusted else ""
            text += (
                f"; {missing} missing, assumed to be missing at random within their stratum{given}"
            )
        return text

    def _repr_html_(self) -> str:
        rows = [
            [
                "estimate" if self.total is None else "mean",
                figure(self.mean, *self.interval),
                span(self.interval),
            ]
        ]
        if self.total_interval is not None:
            total = figure(self.total, *self.total_interval)
            rows.append(["total", total, span(self.total_interval)])
        rows += [["verdict", self.verdict, ""]] if self.verdict else []
        rows += [["warning", warning, ""] for warning in self.warnings]
        strata = self.strata.reset_index().head(_SHOWN_STRATA)
        caption = f"Strata, the first {len(strata)}" if len(self.strata) > len(strata) else "Strata"
        return notebook_table("Estimate", rows, ["", "estimate", "interval"]) + notebook_table(
            caption, strata.astype(object).to_numpy().tolist(), list(strata.columns)
        )


def announced(estimate: Estimate) -> Estimate:
    for warning in estimate.warnings:
        warn(warning)
    return estimate


def warnings_of_draws(respondents: Respondents) -> list[str]:
    plan, sample, warnings = respondents.plan, respondents.sample, []
    n_whole = np.sum(respondents.told.strata == plan.whole)
    if plan.whole is not None and (unseen := plan.sizes[plan.whole] - n_whole):
        warnings.append(
            f"{unseen:.0f} of the largest units, which were to be taken whole, have no value. "
            "The interval assumes that they are like the other large ones"
        )
    if singletons := [quoted(sample.plan.labels[k]) for k in np.flatnonzero(sample.singletons)]:
        warnings.append(
            f"one value cannot show the spread of {listing(singletons, _MOST_NAMED)}. It is taken "
            "to be the widest that the sample shows, which is no guarantee"
        )
    if emptied := [
        quoted(plan.labels[k])
        for k in np.flatnonzero(respondents.emptied & (respondents.missing > 0))
    ]:
        warnings.append(
            f"non-response left {listing(emptied, _MOST_NAMED)} with under two values. "
            "Each is pooled with a like stratum, which may bias the estimate"
        )
    if differing := [x for x in respondents.contrasts if x.differs]:
        name, measure, answered, missing, _ = differing[0]
        wanted = [*respondents.adjust, name] if respondents.adjust else name
        warnings.append(
            f"those who answered differ in {listing(quoted(x.column) for x in differing)}: the "
            f"{measure} is {figure(answered, missing, digits=3)}, and "
            f"{figure(missing, answered, digits=3)} among the others. That may bias the estimate, "
            f"which {keyword('adjust', wanted)} corrects"
        )
    return warnings


def warnings_of_quantile(found: Interval) -> list[str]:
    return [] if math.isfinite(found.high - found.low) else [_OPEN_END]


def warnings_of_values(quantity: Quantity, rows: Mask, found: Interval) -> list[str]:
    if found.low == found.high:
        return [_NO_WIDTH]
    warnings = []
    for name, column in quantity.undeclared.items():
        values = column[rows]
        commonest = int(np.unique(values, return_counts=True)[1].max())
        if commonest > max(values.size / 2, 1) and (unusual := values.size - commonest) < _FEW:
            least, most = (column.min(), column.max()) if np.ptp(column) else (0, 1)
            share = f"all but {unusual} of the" if unusual else "all"
            warnings.append(
                f"{quoted(name)} is {np.median(values):g} in {share} {values.size} draws, so the "
                f"interval cannot be trusted if other units lie outside {least:g} to {most:g}. "
                "Declare its bounds, such as 0 and 1, or for errors in amounts take an audit sample"
            )
    return warnings
