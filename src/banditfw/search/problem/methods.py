"""Which method runs: the model or the local rules."""

import math
from typing import NamedTuple

import numpy as np

from banditfw.search.local.schedule import Assumptions, alike
from banditfw.search.problem.goals import VALUE
from banditfw.search.problem.options import Options
from banditfw.search.space.layout import Layout
from banditfw.search.trials import Trials
from banditfw.sets.norm_balls import LpBall

READINGS_PER_COORDINATE = 200  # the local rules' default budget
MODEL_BUDGET = 200  # the model's


class Methods(NamedTuple):
    """What a problem says of its method before there is any trial."""

    first: str  # "model", "local", or "undecided" until the start has been read twice
    budget: int
    least_local_budget: float  # infinite where the local rules cannot run
    detects_noise: bool

    def in_charge(self, trials: Trials) -> str:
        """Return the name of the method that chooses the next trials.

        A search stays with the method that it is under way with, unless it needs the model.
        """
        if trials.needs_model or math.isinf(self.least_local_budget):
            return "model"
        if not trials.batches:
            return "model" if trials.rows else self.first
        is_testing = self.first == "undecided" and len(trials.batches) == 1
        if not trials.n_outside_batches and not is_testing:
            return "local"
        return self._after_repeats(trials) if self.detects_noise else "model"

    def _after_repeats(self, trials: Trials) -> str:
        """Two equal readings of the start call for the local rules, if enough budget is left."""
        repeats, room = trials.batches[0], self.budget - trials.n_outside_batches
        if room < self.least_local_budget:
            return "model"
        if len(trials.batches) == 1 and any(row.status == "discarded" for row in repeats):
            return "model"
        values = [row.value for row in repeats if row.was_run]
        if len(values) < 2:
            return "undecided"
        return "local" if alike(*values[:2]) else "model"


def plan_methods(layout: Layout, options: Options, assumed: Assumptions, costly: bool) -> Methods:
    """Decide which method starts, and the least budget that the local rules need.

    `costly` says that someone runs the trials of a Space by hand, and counts on full batches.
    """
    least = math.inf
    needs_model = _wants_more(options) or _needs_model(layout) or options.method == "model"
    if layout.convex and not needs_model:
        least = assumed.least_budget(layout.convex._rescaled.dim, _n_free(layout))
    first = options.method
    if first == "auto":
        first = _first_method(layout, assumed, options.budget, least, costly)
    default = MODEL_BUDGET if first == "model" else READINGS_PER_COORDINATE * _n_free(layout)
    budget = options.budget or max(default, READINGS_PER_COORDINATE)
    if options.method == "local":
        _require_local(layout, options, budget, least)
    return Methods(first, budget, least, assumed.detect)


def _wants_more(options: Options) -> bool:
    """Tell whether there is more to the outcomes than one value to minimise."""
    return bool(options.limits or options.goals or VALUE in options.formulas)


def _needs_model(layout: Layout) -> bool:
    """Tell whether the space has a context, a log scale, or a variable that a batch shares."""
    is_shared = any(getattr(x, "per_batch", False) for x in layout.variables.values())
    is_log = (layout.system.log_share == 1).any()
    return bool(getattr(layout, "context", None) or is_log or is_shared)


def _first_method(
    layout: Layout, assumed: Assumptions, budget: int | None, least: float, costly: bool
) -> str:
    if math.isinf(least) or (budget or math.inf) < least:
        return "model"
    if layout.system.log_share.any() and (budget or math.inf) <= MODEL_BUDGET:
        return "model"
    if assumed.noise == 0 and not assumed.drifting:
        return "local"
    if budget is None:
        return "model" if costly else "local"
    if budget > _largest_model_budget(layout, costly) or (assumed.drifting and not costly):
        return "local"
    return "undecided" if assumed.detect and not costly else "model"


def _largest_model_budget(layout: Layout, costly: bool) -> int:
    """Return the budget past which the noisy local rule did better, on convex losses.

    On an l1 ball each of its probes moves one coordinate, so it sees no interaction and gains
    slowly. Costly experiments are seldom convex, and keep the model for longer too.
    """
    d = _n_free(layout)
    is_l1_ball = isinstance(layout.convex, LpBall) and layout.convex._p == 1
    per_coordinate = 18 if is_l1_ball else 4 if d <= 10 else 0
    return max(60 + per_coordinate * d if d <= 30 else 0, MODEL_BUDGET if costly else 0)


def _n_free(layout: Layout) -> int:
    return int(np.count_nonzero(layout.convex._rescaled.chart.unit)) if layout.convex else 0


def _require_local(layout: Layout, options: Options, budget: int, least: float) -> None:
    if layout.convex is None:
        raise ValueError("the local method takes no steps, choices, candidates, nonzero(...) or if")
    if _wants_more(options):
        raise ValueError("the local method takes no limits and no goals")
    if _needs_model(layout):
        raise ValueError(
            "the local method takes no context and no log scale, and shares no setting"
        )
    if budget < least:
        raise ValueError(f"a budget of {budget} is too small for one local step: it takes {least}")
