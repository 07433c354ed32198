"""How a search ended, in SciPy's terms."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.messages import notebook_table
from banditfw.search.campaign import Campaign
from banditfw.search.model.posterior import MIN_ROWS
from banditfw.search.strategy import SPENT, Recommendation, Unconverged
from banditfw.search.trials import column_of

_SHOWN = 50  # coordinates
SUCCESS, UNCONVERGED, NO_ANSWER, STOPPED = 0, 1, 2, 99


class SearchResult(OptimizeResult):  # type: ignore[misc]
    def _repr_html_(self) -> str:
        if isinstance(self.x, Mapping):
            point = list(self.x.items())
        else:
            point = [(checks.entry("x", at), float(x)) for at, x in np.ndenumerate(self.x)]
        part = f", its first {_SHOWN} entries" if len(point) > _SHOWN else ""
        caption = f"The best point{part}"
        facts = [(name, x) for name, x in self.items() if isinstance(x, str | int | float)]
        return notebook_table(caption, point[:_SHOWN]) + notebook_table("The search", facts)


def _verdict(campaign: Campaign, found: Recommendation) -> tuple[int, str]:
    """Return the status and the message. Success needs a loss that varied, and no early stop."""
    ending = campaign.ending
    if found.refusal:
        return NO_ANSWER, found.refusal
    if ending is None:
        return UNCONVERGED, "stopped early"
    if flatness := _flatness(campaign, found.noise):
        return NO_ANSWER, f"the loss did not respond: {flatness}"
    if ending == SPENT and len(campaign.trials.rows) <= MIN_ROWS:
        return UNCONVERGED, f"{SPENT} before anything could be learnt"
    return UNCONVERGED if isinstance(ending, Unconverged) else SUCCESS, str(ending)


def _flatness(campaign: Campaign, noise: float | None) -> str | None:
    told = [row for row in campaign.trials.rows.values() if row.status == "told"]
    if all(np.array_equal(row.point, told[0].point) for row in told):
        return None
    outcomes = campaign.problem.outcomes
    if len(outcomes.goals) > 1 or not outcomes.modelled_goals:
        return None
    values = column_of(outcomes, outcomes.primary, told)
    values = values[~np.isnan(values)]
    if not np.ptp(values):
        return f"every reading was {values[0]:.6g}"
    # Pure noise passes this by chance once in six times, and a real response nearly always.
    if noise and (values / noise).var(ddof=1) < 1 + math.sqrt(2 / values.size):
        return f"its readings vary no more than a noise of {noise:.3g} makes them"
    return None


def result_of(campaign: Campaign) -> SearchResult:
    found, trials = campaign.recommend(), campaign.trials
    run = [row for row in trials.rows.values() if row.was_run and row.asked is not None]
    outcomes = campaign.problem.outcomes
    status, message = _verdict(campaign, found)
    return SearchResult(
        x=campaign.problem.layout.point(found.point),
        fun=math.nan if found.refusal else found.value,
        success=status == SUCCESS,
        status=status,
        message=message,
        nfev=trials.n_run,
        nfail=trials.counts["failed"],
        nit=campaign.n_steps,
        noise=found.noise,
        readings=column_of(outcomes, outcomes.goals[0].outcome, run),
        maximize=campaign.problem.sign < 0,
        method="local" if campaign.method == "local" else "model",
    )
