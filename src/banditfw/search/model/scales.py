"""How large a difference in an outcome is, by the results so far."""

from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.model.posterior import Posterior
from banditfw.search.problem.goals import Goal


class Scale(NamedTuple):
    spread: float  # the standard deviation of the results
    negligible: float  # a gain under this counts as none


def scale_of(posterior: Posterior, goal: Goal) -> Scale:
    """Return a goal's scale near its best reading, which a few terrible results do not set."""
    spread, share = spread_of(posterior, goal.outcome), tuning.INFERENCE.negligible_gain
    if posterior.is_deterministic(goal.outcome):
        return Scale(spread, 1e-9 * spread)
    model, best = posterior.model(goal.outcome), best_reading(posterior, goal)
    spread = min(spread, float(1 / model.output_warp.slopes(best)))
    return Scale(spread, share * min(spread, 10 * model.noise_near(best)))


def spread_of(posterior: Posterior, outcome: str) -> float:
    """Return the standard deviation of an outcome in the runs, without the extreme ones."""
    values = posterior.readings(outcome)
    values = values[np.isfinite(values)]
    if not values.size or not np.ptp(values):
        return 0.0
    low, high = np.quantile(values, [0.1, 0.9])
    return float((values.clip(low, high) if low < high else values).std())


def best_reading(posterior: Posterior, goal: Goal) -> Array:
    """Return it in the model's sign, and without typos."""
    readings = posterior.readings(goal.outcome)[~posterior.suspect(goal.outcome)]
    return goal.sign * readings[np.nanargmin(goal.losses(readings))]
