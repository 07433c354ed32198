"""Play a whole stream, and find the regret of that run."""

import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.low_rank import LowRank
from banditfw._core.messages import progress_bar
from banditfw._core.types import Array, Indices, Seed
from banditfw.online.learner import OnlineLearner
from banditfw.research.comparator import Comparator, FactoredComparator, comparator_of
from banditfw.research.runs import CompiledRun, FactoredRun, Run, can_compile
from banditfw.research.streams.stream import Stream, bind_stream, checked_stream
from banditfw.sets.domain import ConvexSet, PointReader, checked_set
from banditfw.sets.factored.base import FactoredSet

SLOPE_MARGIN = 0.1  # a fit over a few decades may miss an asymptotic exponent by this much


class Trace:
    """What `simulate` returns. All but `losses` is computed on first use. Rounds count from 0.

    Examples:
        >>> learner = bfw.baselines.ProjectedGradient(bfw.Simplex(2), feedback=bfw.Gradient())
        >>> trace = bfw.simulate(learner, bfw.LinearLosses([[1, 0], [1, 0], [0, 1]]))
        >>> trace.losses.round(2), trace.best_point, trace.gap
        (array([0.5 , 0.25, 0.93]), array([0., 1.]), 0.0)
        >>> round(trace.regret, 2), round(trace.dynamic_regret([2]), 2)
        (0.68, 1.68)
    """

    losses: Array
    """For each round, the mean loss of the points played, without reading noise."""

    def __init__(
        self,
        losses: Array,
        stream: Any,
        domain: ConvexSet,
        comparator: Comparator | FactoredComparator,
        points: Any,
    ) -> None:
        self.losses, self._stream, self._domain = losses, stream, domain
        self._comparator, self._points, self._shape = comparator, points, domain.shape

    @property
    def points(self) -> Any:
        """The decision of each round, before its loss was seen. It needs `keep_points=True`.

        They come in one array, or on a factored set in a list.
        """
        if self._points is None:
            raise AttributeError("the points were not kept: pass keep_points=True to simulate")
        return self._points if self._domain._factored else self._points.reshape(-1, *self._shape)

    @property
    def best_point(self) -> Any:
        """The fixed point of the set with the least total loss."""
        best = self._comparator.solution[0]
        return best if self._domain._factored else np.array(best).reshape(self._shape)

    @property
    def gap(self) -> float | None:
        """No fixed point beats `best_point` by more than this; None without gradients."""
        return self._comparator.gap

    @cached_property
    def regret_curve(self) -> Array:
        """The running sum of the losses minus those of `best_point`."""
        return np.cumsum(self.losses - self._comparator.losses)

    @property
    def regret(self) -> float:
        """The total loss minus that of `best_point`."""
        return float(self.regret_curve[-1])

    def interval_regret(self, a: int, b: int) -> float:
        """Return the regret of rounds a to b - 1, against their own best point."""
        a, b = checks.count("a", a, least=0), checks.count("b", b, least=0)
        if not a < b <= self.losses.size:
            raise ValueError(f"an interval needs a < b <= {self.losses.size}, not {a} and {b}")
        return float((self.losses[a:b] - self._comparator.between(a, b).losses).sum())

    def dynamic_regret(self, breaks: Iterable[int]) -> float:
        """Return the regret against the best point of each segment.

        Args:
            breaks: The first round of each later segment, in order.
        """
        checks.instance("breaks", breaks, Iterable, "a list of rounds, such as [500]")
        firsts, horizon = [checks.count("each break", x, least=0) for x in breaks], self.losses.size
        if firsts[:1] != [0]:
            firsts.insert(0, 0)
        segments = list(itertools.pairwise([*firsts, horizon]))
        if any(a >= b for a, b in segments):
            raise ValueError(f"breaks must increase, and lie below the horizon of {horizon}")
        return sum(self.interval_regret(a, b) for a, b in segments)

    def regret_against(self, point: ArrayLike) -> float:
        """Return the total loss minus that of a point, or of a point for each round."""
        horizon = self.losses.size
        region = self._domain._factored
        points = self._factored_points(region, point) if region else self._flat_points(point)
        if len(points) == 1:
            theirs = self._stream.values(points[0], 0, horizon)
        else:
            theirs = np.array([self._stream.value(t, x) for t, x in enumerate(points)])
        return float((self.losses - theirs).sum())

    def _flat_points(self, point: Any) -> Array:
        axis = "columns" if hasattr(point, "columns") else "index"
        given = checks.finite_array(
            "point", PointReader(self._domain).in_order("point", point, axis=axis)
        )
        if given.shape == (self.losses.size, *self._shape):
            return given.reshape(self.losses.size, -1)
        return checks.numbers("point", given, self._shape).reshape(1, -1)

    def _factored_points(self, region: FactoredSet, point: Any) -> list[LowRank]:
        is_many = isinstance(point, list | np.ndarray) and np.ndim(point[0]) == 2
        if is_many and len(point) != self.losses.size:
            raise ValueError(f"there are {self.losses.size} rounds, but {len(point)} points")
        return [region.read("point", x) for x in (point if is_many else [point])]

    def __repr__(self) -> str:
        return f"Trace(rounds={self.losses.size}, total_loss={self.losses.sum():.6g})"


def spaced(last: int, n: int, *, log: bool = False, first: int = 1) -> Indices:
    """Return up to n whole numbers that end at the last."""
    return np.unique((np.geomspace if log else np.linspace)(first, last, n).round().astype(int))


def fitted_slope(x: Any, y: Any) -> float:
    """Return the exponent of the power law that fits best."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])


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
    return Trace(run.losses, run.stream, run.domain, comparator_of(run.stream, run.domain), points)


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
    domain = checked_set(where)
    noise = checks.non_negative("noise", noise)
    stream = bind_stream(checked_stream(losses), domain)
    kind = FactoredRun if domain._factored else CompiledRun if can_compile(learner, stream) else Run
    return kind(learner, stream, domain, noise, seed, keep_points)
