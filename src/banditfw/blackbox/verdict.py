"""Whether a search has succeeded, in SciPy's terms."""

import math
from typing import NamedTuple

import numpy as np

from banditfw.blackbox.campaign import Campaign
from banditfw.blackbox.model.prediction import MIN_ROWS
from banditfw.blackbox.strategy import SPENT, Recommendation, Unconverged

SUCCESS, UNCONVERGED, NO_ANSWER, STOPPED = 0, 1, 2, 99


class Verdict(NamedTuple):
    status: int
    message: str


def verdict(campaign: Campaign, found: Recommendation) -> Verdict:
    """Success takes a loss that responded, and an end that the method itself had in view."""
    ending = campaign.ending
    if found.doubt:
        return Verdict(NO_ANSWER, found.doubt)
    if ending is None:
        return Verdict(UNCONVERGED, "stopped early")
    if flatness := _flatness(campaign, found.noise):
        return Verdict(NO_ANSWER, f"the loss did not respond: {flatness}")
    if ending == SPENT and len(campaign.table.rows) <= MIN_ROWS:
        return Verdict(UNCONVERGED, f"{SPENT} before anything could be learnt")
    return Verdict(UNCONVERGED if isinstance(ending, Unconverged) else SUCCESS, str(ending))


def _flatness(campaign: Campaign, noise: float | None) -> str | None:
    told = [row for row in campaign.table.rows.values() if row.status == "told"]
    if all(np.array_equal(row.point, told[0].point) for row in told):
        return None
    values = np.array([row.value for row in told])
    if not np.ptp(values):
        return f"every reading was {values[0]:.6g}"
    # Pure noise passes this by chance once in six times, and a real response nearly always.
    if noise and (values / noise).var(ddof=1) < 1 + math.sqrt(2 / values.size):
        return f"its readings vary no more than a noise of {noise:.3g} makes them"
    return None
