"""A batch while it is being chosen: where its trials may lie, and which would be repeats."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.rows import stacked
from banditfw.search.problem.problem import Problem
from banditfw.search.space.constrained_region import ConstrainedRegion
from banditfw.search.space.constraints import Constraint, pinned_at
from banditfw.search.space.region import Region
from banditfw.search.trials import TrialRecord, Trials

MAX_BATCH = 500  # trials are chosen one after another
_LAST_RESORT = 1e6  # the cost of a discarded trial, so that all other repeats come first


class Repeats:
    """Gives each earlier trial a cost of asking again near it.

    A told point costs nothing once there is known to be noise. Any other repeat waits until nothing
    new is left. In a list, which can run out, an exact point never comes again, nor one that was
    only ever discarded.
    """

    def __init__(
        self, problem: Problem, trials: Trials, posterior: Posterior, region: Region
    ) -> None:
        assumed, ranges, rows = problem.assumed, problem.layout.ranges, list(trials.rows.values())
        self._spacing = np.where(
            ranges.step > 0, ranges.step / 4, tuning.BATCH.min_spacing * ranges.width
        )
        if region.listed:
            self._spacing = 1e-9 * ranges.width
        self._by_ratio = ranges.log_share > 0
        differ = posterior.repeats_differ
        noisy = not posterior.exact and (assumed.assumes_noise or assumed.drifting or bool(differ))
        exact = posterior.exact or (not noisy and differ is not None)
        self._points, self._once = stacked(rows, problem), exact and region.listed
        self._once &= not problem.context_variables
        self.repeats_freely = noisy
        told = {row.point.tobytes() for row in rows if row.status == "told"}

        def cost(row: TrialRecord) -> float:
            given_up = row.status == "discarded"
            if self._once or (given_up and region.listed and row.point.tobytes() not in told):
                return math.inf
            return _LAST_RESORT if given_up else not noisy or row.status != "told"

        self._costs = np.array([cost(row) for row in rows], float)

    def add(self, point: Array) -> None:
        self._points = np.vstack([self._points, point])
        self._costs = np.append(self._costs, math.inf if self._once else 1)

    def count(self, point: Array) -> int:
        return int(self._nearby(point).sum())

    def is_free(self, point: Array) -> bool:
        """Tell whether nothing speaks against asking it."""
        return not self._costs[self._nearby(point)].any()

    def first_allowed(self, points: Array, *, fresh: bool = False) -> Array | None:
        """Return the first point that costs nothing, or else the cheapest.

        With `fresh`, every repeat has a cost.
        """
        found, fewest = None, np.inf
        for point in points:
            count = np.maximum(self._costs[self._nearby(point)], fresh).sum()
            if count < fewest:
                found, fewest = point, count
            if not fewest:
                break
        return found

    def _nearby(self, point: Array) -> Any:
        spacing = np.where(
            self._by_ratio,
            np.minimum(self._spacing, 10 * tuning.BATCH.min_spacing * point),
            self._spacing,
        )
        return (abs(self._points - point) <= spacing).all(axis=1)


class Batch:
    """What the parts in `rules` share. `regions` gives this round's region under more constraints.

    Attributes:
        whole: The region of this round.
        region: The same, once the first trial has fixed the variables that all of the batch shares.
        pending: The open trials, those of this batch included.
        asked: Every trial that was ever asked, likewise.
    """

    def __init__(
        self,
        problem: Problem,
        trials: Trials,
        posterior: Posterior,
        regions: Callable[[Sequence[Constraint]], Region],
    ) -> None:
        self.problem, self.posterior, self._regions = problem, posterior, regions
        self.region = self.whole = regions(())
        self.repeats = Repeats(problem, trials, posterior, self.whole)
        rows = trials.rows.values()
        self.discarded = stacked([row for row in rows if row.status == "discarded"], problem)
        self.pending = list(stacked([row for row in rows if row.status == "pending"], problem))
        self.asked = list(stacked([row for row in rows if row.asked is not None], problem))
        self.n_earlier = len(rows)
        self.has_shared_values = not problem.per_batch.any()
        self.goals = [x for x in posterior.known_goals if not posterior.is_deterministic(x.outcome)]

    def add(self, point: Array) -> None:
        self.repeats.add(point)
        self.pending.append(point)
        self.asked.append(point)
        self.fix_shared(point)

    def fix_shared(self, point: Array | None) -> None:
        """Give the variables that a batch shares this point's values, unless they have theirs."""
        if self.has_shared_values or point is None:
            return
        names, shared = self.problem.layout.names, np.flatnonzero(self.problem.per_batch)
        pins = [pinned_at(f"one {quoted(names[j])} in a batch", names[j], point[j]) for j in shared]
        try:
            self.region = self._regions(pins)
        except ValueError:  # a search can miss the little that a nonlinear limit leaves
            if not isinstance(self.whole, ConstrainedRegion):
                raise
            self.region = self.whole.cut(pins, point)
        self.has_shared_values = True

    def allows(self, point: Array) -> bool:
        """Test a point that is known to lie in the domain against this round's constraints."""
        return bool(self.region.contains(point[None], True)[0])

    @property
    def allows_current(self) -> bool:
        return self.problem.allows_current and self.allows(self.problem.start)
