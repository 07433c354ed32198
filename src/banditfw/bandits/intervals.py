"""Confidence sequences for the arms' means, which hold however the draws were spread.

They have two heuristics for arms with few values. They are widened as Student's t is. And since
rare large values raise the variance along with the mean, their side allows for that, as Wilson's
interval does for a proportion.
"""

from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw.bandits import tuning
from banditfw.bandits.evidence import Evidence


def confidence_sequence(u: Any, risk: float, degrees: Any = None) -> Any:
    """Return z² for Waudby-Smith and others' asymptotic confidence sequence, of mean ± z errors.

    `u` is the sample size over that of the mixing prior. `degrees` widen it as Student's t does.
    """
    exponent = np.log((1 + u) / risk**2)
    return (1 + 1 / u) * (exponent if degrees is None else degrees * np.expm1(exponent / degrees))


def arm_table(evidence: Evidence, level: float, bounds: Any) -> pd.DataFrame:
    """Return each arm's mean and confidence sequence, with Bonferroni's correction for the arms."""
    told, mean, squares, sd = evidence.moments
    n, risk, tuned = np.maximum(told, 1), (1 - level) / told.size, tuning.BANDIT
    z_squared = confidence_sequence(n / tuned.prior_draws, risk, n + tuned.prior_degrees)
    # The slope of the variance against the mean is the third cumulant over the second.
    pooled = evidence.cubes.sum() / (squares.sum() or 1) * (1 + tuned.unseen_tail / n.sum())
    own, ends = evidence.cubes / np.where(squares > 0, squares, 1), []
    limits = _limits(evidence, bounds)
    for sign, limit in zip((-1, 1), limits, strict=True):
        by_chance = tuned.chance_skew * sd * np.sqrt(6 / n)
        slope = np.maximum(np.maximum(sign * own - by_chance, sign * pooled), 0)
        half = z_squared / n * slope / 2
        margin = half + np.hypot(half, sd * np.sqrt(z_squared / n))
        if np.isfinite(limit):  # values at the limit may all have been missed so far
            margin = np.maximum(margin, -np.expm1(-z_squared / 2 / n) * sign * (limit - mean))
        is_known = (told >= tuned.min_values) & ((squares > 0) | np.isfinite(limit))
        ends.append(np.clip(mean + sign * np.where(is_known, margin, np.inf), *limits))
    low, high = ends
    columns = {"mean": np.where(told > 0, mean, np.nan), "low": low, "high": high}
    return pd.DataFrame(columns | {"could_be_best": low <= high.min()}).rename_axis("arm")


def _limits(evidence: Evidence, bounds: Any) -> tuple[float, float]:
    """Return the least and the greatest value that an arm can give.

    Without bounds, values that have all been 0 or 1, or 0 or -1, are taken to stay so.
    """
    n, mean, squares, _ = evidence.moments
    if bounds is not None:
        least, most = checks.bounds(bounds)
        if (outside := (n > 0) & ((mean < least) | (mean > most))).any():
            arm = outside.argmax()
            raise ValueError(f"arm {arm} has a mean of {mean[arm]:g}, outside the bounds")
        return least, most
    for side in (1.0, -1.0):
        if squares.any() and np.allclose(squares, n * mean * (side - mean), rtol=1e-9, atol=0):
            return min(side, 0), max(side, 0)
    return -np.inf, np.inf
