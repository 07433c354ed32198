"""Intervals for the arms' means, which hold at all times and however the draws were spread.

Each is Waudby-Smith and others' asymptotic confidence sequence, with two heuristics for arms that
have few values. It is widened as Student's t is. And since rare large values raise the variance
along with the mean, their side allows for that, as Wilson's interval does for a share.
"""

from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw.bandits.evidence import Evidence

_LEAST_VALUES = 8
_PRIOR_DRAWS = 3.0  # more would narrow the late intervals a little, and widen the early ones
_PRIOR_FREEDOM = 10  # the early looks use little of the risk, so they need less than Student's
_CHANCE = 1.5  # so many standard errors of an arm's skewness are put down to chance
# Few values hide most of a long tail, so the skew of n values is scaled by 1 + this / n.
_UNSEEN_TAIL = 200


def arm_table(evidence: Evidence, level: float, bounds: Any) -> pd.DataFrame:
    """The arms share the risk, so all the intervals hold together."""
    told, mean, squares, sd = evidence.moments
    n, risk = np.maximum(told, 1), (1 - level) / told.size
    freedom, surprise = n + _PRIOR_FREEDOM, np.log((1 + n / _PRIOR_DRAWS) / risk**2)
    z_squared = (1 + _PRIOR_DRAWS / n) * freedom * np.expm1(surprise / freedom)

    # The slope of the variance against the mean is the third cumulant over the second.
    pooled = evidence.cubes.sum() / (squares.sum() or 1) * (1 + _UNSEEN_TAIL / n.sum())
    own, ends = evidence.cubes / np.where(squares > 0, squares, 1), []
    limits = _limits(evidence, bounds)
    for sign, limit in zip((-1, 1), limits, strict=True):
        slope = np.maximum(np.maximum(sign * own - _CHANCE * sd * np.sqrt(6 / n), sign * pooled), 0)
        half = z_squared / n * slope / 2
        arm = half + np.hypot(half, sd * np.sqrt(z_squared / n))
        if np.isfinite(limit):  # values at the limit may all have been missed so far
            arm = np.maximum(arm, -np.expm1(-z_squared / 2 / n) * sign * (limit - mean))
        is_known = (told >= _LEAST_VALUES) & ((squares > 0) | np.isfinite(limit))
        ends.append(np.clip(mean + sign * np.where(is_known, arm, np.inf), *limits))
    low, high = ends
    columns = {"mean": np.where(told > 0, mean, np.nan), "low": low, "high": high}
    return pd.DataFrame(columns | {"could_be_best": low <= high.min()}).rename_axis("arm")


def _limits(evidence: Evidence, bounds: Any) -> tuple[float, float]:
    """Without bounds, values that have all been 0 or 1, or 0 or -1, are taken to stay so."""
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
