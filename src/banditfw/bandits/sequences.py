"""Intervals for the arms' means, which hold at all times and however the draws were spread.

Each is Wang and Ramdas's confidence sequence for a normal mean of unknown variance, which is proved
for normal values. For others it is a heuristic. Rare large values raise the variance along with the
mean, so on their side the interval allows for that, as Wilson's does for a share.
"""

import numpy as np
import pandas as pd

from banditfw.bandits.evidence import Evidence

_PRIOR_DRAWS = 4.0  # more would narrow the late intervals a little, and delay the first


def arm_table(evidence: Evidence, level: float) -> pd.DataFrame:
    """The arms share the risk, so all the intervals hold together."""
    told, mean, squares, _ = evidence.moments
    n, risk = np.maximum(told, 1), (1 - level) / told.size
    growth = 1 + n / _PRIOR_DRAWS
    share = -np.expm1(np.log(risk**2 / growth) / n) * (n + _PRIOR_DRAWS) / n
    is_known = (share < 1) & (squares.sum() > 0)
    odds = np.divide(share, 1 - share, out=np.zeros(n.size), where=is_known)

    # The slope of the variance against the mean is the third cumulant over the second.
    pooled = evidence.cubes.sum() / (squares.sum() or 1)
    own = evidence.cubes / np.where(squares > 0, squares, 1)
    unvaried = 2 * np.sqrt(squares.sum() / n.sum()) * (squares == 0)
    ends = []
    for sign in (-1, 1):
        half = odds * np.maximum(np.maximum(sign * own, sign * pooled), unvaried) / 2
        arm = half + np.hypot(half, np.sqrt(odds * squares / n))
        ends.append(mean + sign * np.where(is_known, arm, np.inf))
    low, high = ends
    columns = {"mean": np.where(told > 0, mean, np.nan), "low": low, "high": high}
    return pd.DataFrame(columns | {"could_be_best": low <= high.min()}).rename_axis("arm")
