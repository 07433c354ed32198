"""What an optimisation has found, as `report --json` gives it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from banditfw._core.types import Array
from banditfw.search.campaign import Campaign
from banditfw.search.model import prediction
from banditfw.search.space.parsing import Constraint
from banditfw.search.trials import VALUE, TrialRecord


def findings(campaign: Campaign, level: float, where: Sequence[Constraint]) -> dict[str, Any]:
    setup, table, found = campaign.setup, campaign.table, campaign.recommend(where)
    best = None if found.doubt else found.point
    run = [row for row in table.rows.values() if row.was_run]
    before, after = _mean_at(run, setup.start), _mean_at(run, best)
    is_exact_descent = campaign.method == "local" and found.noise == 0  # the readings say it all
    n_steps = campaign.n_steps if campaign.method == "local" else 0
    return {
        "goal": "maximize" if setup.maximize else "minimize",
        "method": campaign.method,
        "recommended": None if best is None else dict(setup.layout.point(best)),
        "start": dict(setup.layout.point(setup.start)),
        "value_at_recommended": after,
        "value_at_start": before,
        "change": None if before is None or after is None else after - before,
        "latest_batch_mean": _mean(table.batches[n_steps - 1]) if n_steps else None,
        "noise": found.noise,
        "done": campaign.ending is not None,
        "budget": setup.budget,
        "told": table.counts["told"],
        "failed": table.counts["failed"],
        "added": len(run) - table.n_run,
        "doubt": found.doubt,
        "level": level,
    } | _expectations(campaign, None if is_exact_descent else best, level, where)


def _expectations(
    campaign: Campaign, best: Array | None, level: float, where: Sequence[Constraint]
) -> dict[str, Any]:
    setup, beliefs = campaign.setup, campaign.beliefs()
    found: dict[str, Any] = {"expected": {}, "gain": None, "gain_interval": None, "verdict": None}
    if best is None or not prediction.can_predict(beliefs):
        return found
    for outcome in dict.fromkeys(name for row in beliefs.rows for name in row.outcomes):
        if prediction.can_predict(beliefs, outcome):
            mean, *ends = np.ravel(prediction.predict(beliefs, best[None], outcome, level)).tolist()
            found["expected"][outcome] = {"mean": mean, "interval": ends}
    if setup.options.warm and VALUE in found["expected"]:
        gain, *ends = map(float, prediction.gain(beliefs, setup.start, best, level))
        found |= {"gain": gain, "gain_interval": ends, "verdict": _verdict(campaign, where, *ends)}
    return found


def _verdict(campaign: Campaign, where: Sequence[Constraint], low: float, high: float) -> str:
    """A recommendation is not worse than a setting that is not allowed."""
    setup, beliefs = campaign.setup, campaign.beliefs()
    start, system = setup.start[None], setup.layout.system
    broken = [c.text for c in where if not system.with_constraints([c]).contains(start)[0]]
    for text, outcome, least, most in setup.limits:
        if prediction.can_predict(beliefs, outcome):
            expected = prediction.predict(beliefs, start, outcome, 0.5).mean[0]
            broken += [text] * (not least <= expected <= most)
    if broken and low <= 0:
        return f"but the current one breaks {' and '.join(dict.fromkeys(broken))}"
    return f"so it is {'better' if low > 0 else 'worse' if high < 0 else 'not clearly better'}"


def _mean_at(rows: list[TrialRecord], point: Array | None) -> float | None:
    return _mean([row for row in rows if point is not None and (row.point == point).all()])


def _mean(rows: list[TrialRecord]) -> float | None:
    values = [row.value for row in rows if row.status == "told"]
    return float(np.mean(values)) if values else None
