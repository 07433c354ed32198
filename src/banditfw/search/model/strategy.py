"""The model-based rule as a function of the table."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from banditfw._core.messages import keyword
from banditfw.search.model.batch import BatchChooser
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.recommendation import recommend
from banditfw.search.model.tried import Tried
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Comparison, Constraint
from banditfw.search.space.regions.region import Region
from banditfw.search.strategy import SPENT, Recommendation, Suggestion
from banditfw.search.trials import Trials

MAX_BATCH = 500  # trials are chosen one after another


class ModelStrategy:
    """It never waits for a result, except to stay within the budget."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._memo: dict[Any, Any] = {}

    def beliefs(self, trials: Trials) -> Beliefs:
        return Beliefs(self._problem, trials, self._memo)

    def suggest(self, trials: Trials, n: int, where: Sequence[Constraint]) -> list[Suggestion]:
        beliefs, left = self.beliefs(trials), self._problem.budget - trials.n_run - trials.n_pending
        batch = BatchChooser(self._problem, trials, beliefs, self._region(beliefs, where))
        return [Suggestion(x) for x in itertools.islice(batch, max(min(n, MAX_BATCH, left), 0))]

    def recommend(self, trials: Trials, where: Sequence[Constraint]) -> Recommendation:
        return recommend(self._problem, self.beliefs(trials), where)

    def ending(self, trials: Trials) -> str | None:
        if trials.n_run >= self._problem.budget:
            return SPENT
        if trials.n_pending:
            return None
        region = self._region(beliefs := self.beliefs(trials), ())
        if not region.listed or len(trials.rows) < len(region.pool):
            return None
        if Tried(self._problem, trials, beliefs, region).first_allowed(region.pool) is not None:
            return None
        within = f" within {keyword('max_step')}" if self._problem.options.max_step else ""
        return f"every setting{within} has been tried"

    def _region(self, beliefs: Beliefs, where: Sequence[Constraint]) -> Region:
        """`max_step` is one more pair of bounds for each number."""
        problem, ranges = self._problem, self._problem.layout.ranges
        if problem.options.max_step is None:
            return problem.layout.region(where)
        centre = recommend(problem, beliefs, ()).point
        text = keyword("max_step", problem.options.max_step)
        reach = problem.options.max_step * (1 - 1e-11) * (ranges.upper - ranges.lower)
        low, high, numbers = centre - reach, centre + reach, np.flatnonzero(~ranges.unordered)
        bounds = [Comparison(text, {ranges.names[j]: 1.0}, low[j], high[j]) for j in numbers]
        return problem.layout.region([*where, *bounds])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_memo": {}}
