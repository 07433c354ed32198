"""Whether a search is worth more runs."""

import math

from banditfw.search import tuning
from banditfw.search.decisions.effects import Effect, has_clear_effect
from banditfw.search.decisions.headroom import Headroom, is_exhausted
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.scales import scale_of
from banditfw.search.problem.goals import Goal

STOP, OPEN, GO_ON, TOO_EARLY = "stop", "undecided", "go on", "too early"


def advice(
    posterior: Posterior, headrooms: dict[Goal, Headroom], effects: dict[Goal, dict[str, Effect]]
) -> str:
    """Judge each goal's headroom by how much its results have varied, since no run has a price.

    Results that are all noise leave a wide headroom too, which is no reason to expect much.
    """
    tuned, needed = tuning.INFERENCE, max(tuning.BATCH.design_size, 2 * len(posterior.layout.names))
    is_early = len(posterior.rows) < needed and not is_exhausted(posterior)
    if is_early or any(math.isinf(x.high) for x in headrooms.values()):
        return TOO_EARLY
    scales = {x: min(scale_of(posterior, x).spread, 2 * x.tolerance or math.inf) for x in headrooms}
    if all(x.high <= tuned.little * scales[goal] for goal, x in headrooms.items()):
        return STOP
    promising = (goal for goal, x in headrooms.items() if x.mean > tuned.much * scales[goal])
    return GO_ON if any(has_clear_effect(effects[goal]) for goal in promising) else OPEN
