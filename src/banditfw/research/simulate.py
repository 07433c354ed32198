"""Play a whole stream."""

from typing import Any

from banditfw._core import checks
from banditfw._core.display import progress_bar
from banditfw._core.types import Seed
from banditfw.online.learner import OnlineLearner
from banditfw.research.comparator import comparator_of
from banditfw.research.runs.compiled import CompiledRun, can_compile
from banditfw.research.runs.run import FactoredRun, Run
from banditfw.research.streams.stream import Stream, game_on
from banditfw.research.trace import Trace
from banditfw.sets.domain import ConvexSet
from banditfw.sets.view import SetView


def simulate(
    learner: Any,
    losses: Stream,
    *,
    noise: float = 0.0,
    seed: Seed = None,
    keep_points: bool = False,
    domain: ConvexSet | None = None,
    progress: bool = False,
) -> Trace:
    """Play every round of a stream, and leave the learner at its end.

    The rounds run in one compiled loop, unless the rule, the oracle or the loss is Python code.
    Either way the result is that of asking and telling by hand.

    Args:
        learner: Any online learner, or any object with `ask()` and `tell(ticket, value)`. Its
            ticket is a point, or has the point as `x` or `value`, and is told the loss; or it has
            `points`, and is told an array of losses.
        losses: A stream such as `LinearLosses`.
        noise: The standard deviation of the Gaussian error on each reading, or on each entry of
            a gradient; of a sparse one, on each stored entry. It never enters the trace.
        seed: The seed of that noise. The learner has its own.
        keep_points: Keep the decision of each round, as `trace.points`.
        domain: The set, for a learner that has no attribute `domain`.
        progress: Show a progress bar.

    Examples:
        >>> targets = np.random.default_rng(0).normal([0.5, 0.3, 0.2], 0.1, (2000, 3))
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0)
        >>> bfw.simulate(learner, bfw.QuadraticLosses(targets)).regret < 5
        True
    """
    run = start_run(learner, losses, domain, noise, seed, keep_points=bool(keep_points))
    with progress_bar("Playing", shown=progress) as show:
        run.finish(show=show)
    points = run.points if keep_points else None
    return Trace(run.losses, run.game, run.view, comparator_of(run.game, run.view), points)


def start_run(
    learner: Any,
    losses: Stream,
    domain: ConvexSet | None,
    noise: float,
    seed: Seed,
    *,
    keep_points: bool,
) -> Run:
    if not (hasattr(learner, "ask") and hasattr(learner, "tell")) or isinstance(learner, type):
        expected = "a learner such as AdaptiveFrankWolfe(domain)"
        checks.instance("learner", learner, OnlineLearner, expected)
    own = getattr(learner, "domain", None)
    where = own if isinstance(own, ConvexSet) else domain
    if where is None:
        raise ValueError(
            f"regret needs the set, but {type(learner).__name__} has none: pass domain="
        )
    view, noise = SetView(where), checks.non_negative("noise", noise)
    game = game_on(losses, view)
    kind = FactoredRun if view.factored else CompiledRun if can_compile(learner, game) else Run
    return kind(learner, game, view, noise, seed, keep_points)
