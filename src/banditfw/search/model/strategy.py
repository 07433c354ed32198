"""The model-based rule as a function of the table."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from banditfw._core.messages import keyword, warn
from banditfw._core.types import Array
from banditfw.search.context import present_context
from banditfw.search.current import in_force
from banditfw.search.model.batch import DESIGN_SIZE, BatchChooser
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.recommendation import recommend
from banditfw.search.model.tried import Tried
from banditfw.search.problem import Problem
from banditfw.search.space.constraints import Comparison, Constraint
from banditfw.search.space.regions.region import Region
from banditfw.search.strategy import SPENT, Recommendation, Suggestion
from banditfw.search.trials import HISTORY, TrialRecord, Trials

MAX_BATCH = 500  # trials are chosen one after another
_OVERLAP = 1.8  # steps: two points that are no further apart leave room within a step of both


class ModelStrategy:
    """It never waits for a result, except to stay within the budget."""

    def __init__(
        self, problem: Problem, context: Any = None, memo: dict[Any, Any] | None = None
    ) -> None:
        self._problem, self._context, self._memo = problem, context, {} if memo is None else memo

    def within(self, context: Any) -> Self:
        """Return it for a context as the user gives it. The two share what they have fitted."""
        return type(self)(self._problem, context, self._memo)

    def beliefs(self, trials: Trials) -> Beliefs:
        context = present_context(self._problem, trials, self._context)
        return Beliefs(self._problem, trials, context, self._memo)

    def suggest(self, trials: Trials, n: int, where: Sequence[Constraint]) -> list[Suggestion]:
        beliefs, left = self.beliefs(trials), self._problem.budget - trials.n_run - trials.n_pending
        if beliefs.told.sum() >= DESIGN_SIZE:
            for sentence in beliefs.untold_goals():
                warn(f"{sentence}, so the trials take no account of it")

        def regions(further: Sequence[Constraint]) -> Region:
            return self._region(trials, beliefs, [*where, *further])

        batch = BatchChooser(self._problem, trials, beliefs, regions)
        return [Suggestion(x) for x in itertools.islice(batch, max(min(n, MAX_BATCH, left), 0))]

    def recommend(self, trials: Trials, where: Sequence[Constraint]) -> Recommendation:
        return recommend(self._problem, self.beliefs(trials), where)

    def ending(self, trials: Trials) -> str | None:
        if trials.n_run >= self._problem.budget:
            return SPENT
        if trials.n_pending:
            return None
        region = self._region(trials, beliefs := self.beliefs(trials), ())
        if not region.listed or len(trials.rows) < len(region.pool):
            return None
        if Tried(self._problem, trials, beliefs, region).first_allowed(region.pool) is not None:
            return None
        within = f" within {keyword('max_step')}" if self._problem.options.max_step else ""
        return f"every setting{within} has been tried"

    def _region(self, trials: Trials, beliefs: Beliefs, where: Sequence[Constraint]) -> Region:
        """`max_step` counts from the recommendation, and from a lone run that is in force.

        Where the two are too far apart for that, trials lead from the run towards the other.
        """
        problem, ranges = self._problem, self._problem.layout.ranges
        if (share := problem.options.max_step) is None:
            return problem.layout.region(where)
        best, latest = recommend(problem, beliefs, ()).point, in_force(problem, trials)
        if latest and _is_lone(latest, trials):
            way = best - latest.point
            steps = np.max(abs(way) / ranges.width * ~ranges.unordered) / share
            for centres in ([latest.point + way / max(steps / _OVERLAP, 1)], []):
                with contextlib.suppress(ValueError):  # the run may lie far outside the space
                    return self._near([latest.point, *centres], share, where)
        return self._near([best], share, where)

    def _near(self, centres: list[Array], share: float, where: Sequence[Constraint]) -> Region:
        ranges, text = self._problem.layout.ranges, keyword("max_step", share)
        reach = share * (1 - 1e-11) * (ranges.upper - ranges.lower)
        low, high = np.max(centres, axis=0) - reach, np.min(centres, axis=0) + reach
        numbers = np.flatnonzero(~ranges.unordered)
        bounds = [Comparison(text, {ranges.names[j]: 1.0}, low[j], high[j]) for j in numbers]
        return self._problem.layout.region([*where, *bounds])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_memo": {}}


def _is_lone(row: TrialRecord, trials: Trials) -> bool:
    """Of trials that ran side by side, none is the setting in force."""
    if row.asked is None:
        return row.role != HISTORY
    return sum(other.batch == row.batch for other in trials.rows.values()) == 1
