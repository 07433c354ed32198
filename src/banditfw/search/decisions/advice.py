"""Whether a search is worth more runs."""

from banditfw.search import tuning
from banditfw.search.decisions.headroom import Headroom
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import loss_spread
from banditfw.search.problem.goals import Goal

STOP, OPEN, GO_ON, TOO_EARLY = "stop", "undecided", "go on", "too early"


def advice(posterior: Posterior, headrooms: dict[Goal, Headroom]) -> str:
    """Judge each goal's headroom by how much its results have varied, since no run has a price."""
    region, tuned = posterior.layout.whole, tuning.INFERENCE
    needed = max(tuning.BATCH.design_size, 2 * len(posterior.layout.names))
    n_settings = len({point.tobytes() for point in posterior.points})
    if n_settings < (min(needed, len(region.pool)) if region.listed else needed):
        return TOO_EARLY
    scales = {x: min(loss_spread(posterior, x), 2 * x.tolerance or float("inf")) for x in headrooms}
    if all(x.high <= tuned.little * scales[goal] for goal, x in headrooms.items()):
        return STOP
    is_much = (x.mean > tuned.much * scales[goal] for goal, x in headrooms.items())
    return GO_ON if any(is_much) else OPEN
