"""What an estimator returns."""

from dataclasses import dataclass, field

import pandas as pd

from banditfw._core.display import figure, notebook_table, span
from banditfw._core.messages import listing, warn

_SHOWN_STRATA = 30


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
