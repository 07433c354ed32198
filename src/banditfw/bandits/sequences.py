"""Intervals for the arms' means, which hold at all times and however the draws were spread.

Each is Waudby-Smith and others' asymptotic confidence sequence, with two heuristics for arms that
have few values. It is widened as Student's t is. And since rare large values raise the variance
along with the mean, their side allows for that, as Wilson's interval does for a share.
"""

import numpy as np
import pandas as pd

from banditfw.bandits.evidence import Evidence

_LEAST_VALUES = 8
_PRIOR_DRAWS = 3.0  # more would narrow the late intervals a little, and widen the early ones
_PRIOR_FREEDOM = 10  # the early looks use little of the risk, so they need less than Student's
_CHANCE = 1.5  # so many standard errors of an arm's skewness are put down to chance


def arm_table(evidence: Evidence, level: float) -> pd.DataFrame:
    """The arms share the risk, so all the intervals hold together."""
    told, mean, squares, sd = evidence.moments
    n, risk = np.maximum(told, 1), (1 - level) / told.size
    freedom, surprise = n + _PRIOR_FREEDOM, np.log((1 + n / _PRIOR_DRAWS) / risk**2)
    z_squared = (1 + _PRIOR_DRAWS / n) * freedom * np.expm1(surprise / freedom)

    # The slope of the variance against the mean is the third cumulant over the second.
    pooled, pooled_sd = (
        evidence.cubes.sum() / (squares.sum() or 1),
        np.sqrt(squares.sum() / n.sum()),
    )
    own = evidence.cubes / np.where(squares > 0, squares, 1)
    unvaried = 2 * max(pooled_sd, abs(pooled)) * (squares == 0)
    is_known, ends = (told >= _LEAST_VALUES) & (pooled_sd > 0), []
    for sign in (-1, 1):
        slopes = sign * own - _CHANCE * sd * np.sqrt(6 / n), sign * pooled + 0 * n, unvaried
        half = z_squared / n * np.max(slopes, axis=0) / 2
        arm = half + np.hypot(half, sd * np.sqrt(z_squared / n))
        ends.append(mean + sign * np.where(is_known, arm, np.inf))
    low, high = ends
    columns = {"mean": np.where(told > 0, mean, np.nan), "low": low, "high": high}
    return pd.DataFrame(columns | {"could_be_best": low <= high.min()}).rename_axis("arm")
