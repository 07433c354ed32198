"""Whether a search has succeeded, in SciPy's terms."""

import math
from typing import NamedTuple

import numpy as np

from banditfw.blackbox.campaign import Campaign
from banditfw.blackbox.local.schedule import UNFINISHED

SUCCESS, UNCONVERGED, NO_ANSWER, STOPPED = 0, 1, 2, 99


class Verdict(NamedTuple):
    status: int
    message: str


def verdict(campaign: Campaign, doubt: str | None) -> Verdict:
    """Success takes a loss that responded, and an end that the method itself had in view."""
    ending = campaign.ending
    if doubt:
        return Verdict(NO_ANSWER, doubt)
    if ending is None:
        return Verdict(UNCONVERGED, "stopped early")
    if flatness := _flatness(campaign):
        return Verdict(NO_ANSWER, f"the loss did not respond: {flatness}")
    return Verdict(UNCONVERGED if ending.startswith(UNFINISHED) else SUCCESS, ending)


def _flatness(campaign: Campaign) -> str | None:
    told = [row for row in campaign.table.rows.values() if row.status == "told"]
    if all(np.array_equal(row.point, told[0].point) for row in told):
        return None
    values, noise = np.array([row.value for row in told]), campaign.setup.options.noise
    if not np.ptp(values):
        return f"every reading was {values[0]:.6g}"
    # Pure noise passes this by chance once in six times, and a real response nearly always.
    if noise and (values / noise).var(ddof=1) < 1 + math.sqrt(2 / values.size):
        return f"its readings vary no more than a noise of {noise:g} makes them"
    return None
