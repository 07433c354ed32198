"""A search's checked settings, and the rule that it opens with."""

import math
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import quoted
from banditfw._core.types import Array, Seed
from banditfw.search.local.schedule import Options
from banditfw.search.space.layout import Layout
from banditfw.search.space.parsing import Comparison, parse_all
from banditfw.search.space.space import Space, layout_of

READINGS_PER_COORDINATE = 200  # the local rules' default budget
MODEL_BUDGET = 200  # the model's
MAX_LIMITS = 20  # each is a process to fit

_NOISES = {"auto": None, "noisy": None, "exact": 0.0}


class Limit(NamedTuple):
    text: str
    outcome: str
    least: float
    most: float


class Setup(NamedTuple):
    layout: Layout
    start: Array
    budget: int
    options: Options
    max_step: float | None
    maximize: bool
    limits: tuple[Limit, ...]
    method: str  # as the user gave it
    opening: str  # "model", "local", or "undecided" until the start has been read twice
    entropy: int

    @property
    def sign(self) -> float:
        """Turns a value into a loss, and back."""
        return -1.0 if self.maximize else 1.0

    @property
    def least_local_budget(self) -> float:
        return least_local_budget(self.layout, self.options)

    def resumed(self, opening: str, *, wary: bool) -> "Setup":
        """Keep the choices of the release that started the search."""
        return self._replace(opening=opening, options=self.options._replace(wary=wary))


def make_setup(
    domain: Any,
    *,
    budget: int | None = None,
    x0: Any = None,
    noise: str | float = "auto",
    drifting: bool = False,
    max_step: float | None = None,
    tol: float | None = None,
    method: str = "auto",
    maximize: bool = False,
    limits: Any = (),
    seed: Seed = None,
    by_hand: bool = True,
) -> Setup:
    """`by_hand` says that someone runs the trials, and so counts on full batches from a Space."""
    layout = layout_of(domain)
    tol = 1e-12 if tol is None else checks.non_negative("tol", tol)
    options = Options(check_noise(noise), noise == "auto", bool(drifting), tol, x0 is not None)
    max_step = None if max_step is None else checks.share("max_step", max_step)
    budget = None if budget is None else checks.count("budget", budget)
    checked = _check_limits(limits, layout)
    if method not in ("auto", "model", "local"):
        raise ValueError(f"method must be 'auto', 'model' or 'local', not {quoted(method)}")
    opening = method
    if method == "auto":
        costly = by_hand and isinstance(domain, Space)
        opening = "model" if checked else _opening(layout, options, budget, costly)
    if budget is None:
        budget = MODEL_BUDGET if opening == "model" else default_local_budget(layout)
    if method == "local":
        _check_local(layout, options, budget, checked)
    entropy = int(np.random.default_rng(seed).integers(2**62))
    given = options, max_step, bool(maximize), checked, method
    return Setup(layout, layout.start(x0), budget, *given, opening, entropy)


def _opening(layout: Layout, options: Options, budget: int | None, costly: bool) -> str:
    if layout.convex is None or (budget or math.inf) < least_local_budget(layout, options):
        return "model"
    if options.noise == 0 and not options.drifting:
        return "local"
    if budget is None:
        return "model" if costly else "local"
    if budget > largest_model_budget(layout, costly) or (options.drifting and not costly):
        return "local"
    return "undecided" if options.detect and not costly else "model"


def largest_model_budget(layout: Layout, costly: bool) -> int:
    """Return the budget past which the noisy local rule did better, on convex losses.

    On an l1 ball each of its probes moves one coordinate, so it sees no interaction and gains
    slowly. Costly experiments are seldom convex, and keep the model for longer too.
    """
    d, is_l1_ball = _n_free(layout), layout.convex and layout.convex.is_l1_ball
    per_coordinate = 18 if is_l1_ball else 4 if d <= 10 else 0
    return max(60 + per_coordinate * d if d <= 30 else 0, MODEL_BUDGET * costly)


def least_local_budget(layout: Layout, options: Options) -> float:
    if layout.convex is None:
        return math.inf
    return options.least_budget(layout.convex.rescaled.dim, _n_free(layout))


def default_local_budget(layout: Layout) -> int:
    return READINGS_PER_COORDINATE * max(_n_free(layout), 1)


def _n_free(layout: Layout) -> int:
    if layout.convex:
        return int(np.count_nonzero(layout.convex.rescaled.chart.unit))
    return int(np.count_nonzero(layout.ranges.upper > layout.ranges.lower))


def check_noise(noise: str | float) -> float | None:
    if not isinstance(noise, str | bool):
        return checks.non_negative("noise", noise)
    if noise not in _NOISES:
        raise ValueError(
            f"noise must be 'auto', 'exact', 'noisy' or a standard deviation, not {noise!r}"
        )
    return _NOISES[str(noise)]


def _check_local(layout: Layout, options: Options, budget: int, limits: tuple[Limit, ...]) -> None:
    if layout.convex is None:
        raise ValueError("the local method takes no steps, choices, candidates or nonzero(...)")
    if limits:
        raise ValueError("the local method takes no limits")
    if budget < (least := least_local_budget(layout, options)):
        raise ValueError(f"a budget of {budget} is too small for one local step: it takes {least}")


def _check_limits(texts: Any, layout: Layout) -> tuple[Limit, ...]:
    """Return one limit for each outcome."""
    limits: dict[str, Limit] = {}
    for given in parse_all(texts, None, "limit"):
        assert isinstance(given, Comparison)
        (outcome, weight), *others = given.weights.items()
        if others:
            raise ValueError(f"limit {quoted(given.text)}: it must bound one outcome by a number")
        try:
            check_outcome_name(outcome, layout)
        except ValueError as error:
            raise ValueError(f"limit {quoted(given.text)}: {error}") from None
        least, most = sorted((given.least / weight, given.most / weight))
        text = given.text
        if earlier := limits.get(outcome):
            text = text if text == earlier.text else f"{earlier.text} and {text}"
            least, most = max(least, earlier.least), min(most, earlier.most)
        if least >= most:
            raise ValueError(f"limit {quoted(text)}: it leaves no range for a measured value")
        limits[outcome] = Limit(text, outcome, least, most)
    if len(limits) > MAX_LIMITS:
        raise ValueError(f"up to {MAX_LIMITS} outcomes may have limits, not {len(limits)}")
    return tuple(limits.values())


def check_outcome_name(name: Any, layout: Layout) -> None:
    checks.instance("an outcome's name", name, str, "a text")
    if name in layout.variables:
        raise ValueError(f"{quoted(name)} is a variable, not an outcome")
    if name in ("ticket", "status"):
        raise ValueError(f"an outcome cannot be named {name!r}")
