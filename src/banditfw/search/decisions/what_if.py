"""What some settings would give, and gain over the current one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from banditfw.search.campaign import Campaign
from banditfw.search.model.inputs import CURRENT
from banditfw.search.model.prediction import Prediction, at_any_total, gains
from banditfw.search.recommend.front import front_columns


def what_if(
    campaign: Campaign, settings: Sequence[Mapping[str, Any]], level: float
) -> dict[str, list[Any]]:
    """Return columns: each outcome with its interval, and for a goal its gain with an interval.

    A setting is compared with the current one in its own context.
    """
    problem, posterior = campaign.problem, campaign.posterior()
    posterior.require_rows(problem.outcomes.primary)
    points = np.array([problem.layout.encode(setting) for setting in settings])
    contexts = [tuple((x, setting[x]) for x in posterior.context) for setting in settings]
    within = {x: campaign.posterior(dict(x)) for x in dict.fromkeys(contexts)}
    goals = {goal.outcome: goal for goal in posterior.known_goals}
    columns: dict[str, list[Any]] = {}
    for name in posterior.predictable:
        shown = 1 if posterior.is_deterministic(name) else 3  # a formula needs no interval
        found = at_any_total(posterior, points, name, level, settings if posterior.context else ())
        columns |= dict(zip(front_columns(name)[:shown], np.array(found).tolist(), strict=False))
        if name in goals and problem.current is not None:
            drawn = (
                gains(within[context], goals[name], problem.current, point, CURRENT)
                for point, context in zip(points, contexts, strict=True)
            )
            gained = np.transpose([Prediction.of_draws(x, level) for x in drawn]) + 0.0
            heading = "gain" if len(goals) == 1 else f"{name} gain"
            columns |= dict(zip(front_columns(heading)[:shown], gained.tolist(), strict=False))
    return columns
