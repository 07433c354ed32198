"""Confidence sequences for the arms' means, which hold however the draws were spread.

They have two heuristics for arms with few values. They are widened as Student's t is. And since
rare large values raise the variance along with the mean, their side allows for that, as Wilson's
interval does for a proportion.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.types import Array, Mask
from banditfw.bandits import tuning
from banditfw.bandits.comparison import ROUNDING, Cells, confidence_sequence, merged
from banditfw.bandits.evidence import Evidence
from banditfw.bandits.waves import WaveCells

_SIDES = np.array([[-1], [1]])


class Ends(NamedTuple):
    """Each has a row for the low side and one for the high side, by arm."""

    ends: Array
    unseen: Array  # how far values that an arm has not shown yet could move its mean


def arm_table(
    evidence: Evidence, level: float, bounds: Any, closed: WaveCells | None, sign: float
) -> pd.DataFrame:
    """Return each arm's mean and interval and, given the closed waves, whether it could be best.

    `sign` is 1 if the least mean is best, and else -1.
    """
    told, limits = Cells(*evidence.moments[:3]), _limits(evidence, bounds)
    slopes, risk = _slopes(evidence), (1 - level) / told.n.size  # Bonferroni's
    (low, high), _ = _ends(told, slopes, limits, risk)
    verdict = {}
    if closed is not None:
        # Values that come early may differ from the rest, so the closed waves' interval counts too.
        sure = _ends(merged(closed.arms, closed.cells, told.n.size), slopes, limits, risk)
        low, high = np.minimum(low, sure.ends[0]), np.maximum(high, sure.ends[1])
        verdict["could_be_best"] = _could_be_best(closed, sure.unseen, level, sign)
    columns = {"mean": np.where(told.n > 0, told.mean, np.nan), "low": low, "high": high}
    return pd.DataFrame(columns | verdict).rename_axis("arm")


def _could_be_best(closed: WaveCells, unseen: Array, level: float, sign: float) -> Mask:
    better, worse = unseen[:: int(sign)]
    is_beaten, n_arms = np.zeros(better.size, bool), better.size
    for rival, comparison in closed.comparisons(n_arms, (1 - level) / max(n_arms - 1, 1)):
        margin = np.maximum(comparison.margin, better + worse[rival])
        is_beaten |= sign * comparison.difference > margin
    return ~is_beaten | is_beaten.all()


def _slopes(evidence: Evidence) -> Array:
    """Return how fast each arm's variance grows as its mean moves down, and as it moves up.

    That is the third cumulant over the second: its own, or that of all arms if it is greater.
    """
    (told, _, squares, sd), tuned = evidence.moments, tuning.BANDIT
    n = np.maximum(told, 1)
    pooled = evidence.cubes.sum() / (squares.sum() or 1) * (1 + tuned.unseen_tail / n.sum())
    own = evidence.cubes / np.where(squares > 0, squares, 1)
    by_chance = tuned.chance_skew * sd * np.sqrt(6 / n)
    return np.maximum(np.maximum(_SIDES * own - by_chance, _SIDES * pooled), 0)


def _ends(cells: Cells, slopes: Array, limits: tuple[float, float], risk: float) -> Ends:
    n, tuned = np.maximum(cells.n, 1), tuning.BANDIT
    z_squared = confidence_sequence(n / tuned.prior_draws, risk, n + tuned.prior_degrees)
    if np.isfinite(limits[0]):  # values at a limit may all have been missed so far
        unseen = -np.expm1(-z_squared / 2 / n) * abs(np.c_[list(limits)] - cells.mean)
    else:
        unseen = np.where(cells.squares > (ROUNDING * cells.mean) ** 2 * n, 0 * _SIDES, np.inf)
    unseen = np.where(cells.n >= tuned.min_values, unseen, np.inf)
    half = z_squared / n * slopes / 2
    margin = np.maximum(half + np.hypot(half, np.sqrt(cells.variance * z_squared / n)), unseen)
    return Ends(np.clip(cells.mean + _SIDES * margin, *limits), unseen)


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
