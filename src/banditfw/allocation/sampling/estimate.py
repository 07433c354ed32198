"""What an estimator returns."""

from dataclasses import dataclass, field

import pandas as pd

from banditfw._core.errors import warn


@dataclass(frozen=True, eq=False)
class Estimate:
    """The estimated mean of a population or a sub-group, or a ratio.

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
    total: float | None = None
    """None for a ratio, and for endless sources."""
    total_interval: tuple[float, float] | None = None
    warnings: tuple[str, ...] = ()
    """Why the interval may not hold. Each is also issued as a Python warning."""

    def __str__(self) -> str:
        low, high = self.interval
        spread = f"standard error {self.std_error:.3g}, interval {low:.6g} to {high:.6g}"
        text = f"{self.mean:.6g} ({spread})"
        if missing := self.strata["missing"].sum():
            text += f"; {missing} missing, assumed to be missing at random within their stratum"
        return text


def announced(estimate: Estimate) -> Estimate:
    for warning in estimate.warnings:
        warn(warning)
    return estimate
