"""The model-based rule as a function of the table."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from banditfw.search.model.batch import BatchChooser
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.recommendation import recommend
from banditfw.search.model.tried import Tried
from banditfw.search.setup import Setup
from banditfw.search.space.parsing import Comparison, Constraint
from banditfw.search.space.regions.region import Region
from banditfw.search.strategy import SPENT, Recommendation, Suggestion
from banditfw.search.trials import Trials

MAX_BATCH = 500  # trials are chosen one after another


class ModelStrategy:
    """It never waits for a result, except to stay within the budget."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._memo: dict[Any, Any] = {}

    def beliefs(self, table: Trials) -> Beliefs:
        return Beliefs(self._setup, table, self._memo)

    def suggest(self, table: Trials, n: int, where: Sequence[Constraint]) -> list[Suggestion]:
        beliefs, left = self.beliefs(table), self._setup.budget - table.n_run - table.n_pending
        batch = BatchChooser(self._setup, table, beliefs, self._region(beliefs, where))
        return [Suggestion(x) for x in itertools.islice(batch, max(min(n, MAX_BATCH, left), 0))]

    def recommend(self, table: Trials, where: Sequence[Constraint]) -> Recommendation:
        return recommend(self._setup, self.beliefs(table), where)

    def ending(self, table: Trials) -> str | None:
        if table.n_run >= self._setup.budget:
            return SPENT
        if table.n_pending:
            return None
        region = self._region(beliefs := self.beliefs(table), ())
        if not region.listed or len(table.rows) < len(region.pool):
            return None
        if Tried(self._setup, table, beliefs, region).first_allowed(region.pool) is not None:
            return None
        return f"every setting{' within max_step' * bool(self._setup.max_step)} has been tried"

    def _region(self, beliefs: Beliefs, where: Sequence[Constraint]) -> Region:
        """`max_step` is one more pair of bounds for each number."""
        setup, ranges = self._setup, self._setup.layout.ranges
        if setup.max_step is None:
            return setup.layout.region(where)
        centre, text = recommend(setup, beliefs, ()).point, f"max_step={setup.max_step:g}"
        reach = setup.max_step * (1 - 1e-11) * (ranges.upper - ranges.lower)
        bounds = [
            Comparison(text, {ranges.names[j]: 1.0}, centre[j] - reach[j], centre[j] + reach[j])
            for j in np.flatnonzero(~ranges.unordered)
        ]
        return setup.layout.region([*where, *bounds])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_memo": {}}
