"""Play a whole stream."""

from typing import Any

from banditfw._core.types import Seed
from banditfw.sets.domain import Domain
from banditfw.simulation.comparator import Comparator
from banditfw.simulation.runs import start_run
from banditfw.simulation.stream import Losses
from banditfw.simulation.trace import Trace


def simulate(
    learner: Any,
    losses: Losses,
    *,
    noise: float = 0.0,
    seed: Seed = None,
    keep_points: bool = False,
    domain: Domain | None = None,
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
            a gradient. It never enters the trace.
        seed: The seed of that noise. The learner has its own.
        keep_points: Keep the decision of each round, as `trace.points`.
        domain: The set, for a learner that has no attribute `domain`.

    Examples:
        >>> targets = np.random.default_rng(0).normal([0.5, 0.3, 0.2], 0.1, (2000, 3))
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0)
        >>> bfw.simulate(learner, bfw.QuadraticLosses(targets)).regret < 5
        True
    """
    run = start_run(learner, losses, domain, noise, seed, keep_points=bool(keep_points))
    run.finish()
    return Trace(run.losses, Comparator(run.game, run.view), run.points if keep_points else None)
