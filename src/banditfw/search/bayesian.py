"""Bayesian optimisation as a strategy: fit the posterior, choose a batch, and recommend."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from banditfw._core.messages import keyword, warn
from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.acquisition.batch import MAX_BATCH, Batch, Repeats
from banditfw.search.acquisition.rules import choose_batch
from banditfw.search.current import latest_run, present_context
from banditfw.search.model.posterior import Posterior
from banditfw.search.problem.problem import Problem
from banditfw.search.recommend.recommendation import recommend
from banditfw.search.space.constraints import Comparison, Constraint
from banditfw.search.space.region import Region
from banditfw.search.strategy import SPENT, Recommendation, Suggestion
from banditfw.search.trials import HISTORY, TrialRecord, Trials

# Two points that are at most so many times max_step apart leave room within it of both.
_OVERLAP = 1.8


class ModelStrategy:
    """Bayesian optimisation. It never waits for a result, except to stay within the budget."""

    def __init__(
        self, problem: Problem, context: Any = None, memo: dict[Any, Any] | None = None
    ) -> None:
        self._problem = problem
        self._context = context
        self._memo = {} if memo is None else memo

    def within(self, context: Any) -> Self:
        """Return it for a context as the user gives it. The two share what they have fitted."""
        return type(self)(self._problem, context, self._memo)

    def posterior(self, trials: Trials, n_samples: int | None = None) -> Posterior:
        context = present_context(self._problem, trials, self._context)
        n_samples = n_samples or tuning.GP.n_samples
        return Posterior(self._problem, trials, context, self._memo, n_samples)

    def suggest(self, trials: Trials, n: int, where: Sequence[Constraint]) -> list[Suggestion]:
        posterior = self.posterior(trials, tuning.BATCH.n_samples)
        left = self._problem.budget - trials.n_run - trials.n_pending
        if posterior.told.sum() >= tuning.BATCH.design_size:
            for sentence in posterior.untold_goals():
                warn(f"{sentence}, so the trials take no account of it")

        def regions(further: Sequence[Constraint]) -> Region:
            return self._region(trials, [*where, *further])

        batch, chosen = Batch(self._problem, trials, posterior, regions), []
        for point in itertools.islice(choose_batch(batch), max(min(n, MAX_BATCH, left), 0)):
            if point is None:
                break
            batch.add(point)
            chosen.append(Suggestion(point))
        return chosen

    def recommend(self, trials: Trials, where: Sequence[Constraint]) -> Recommendation:
        return recommend(self._problem, self.posterior(trials), where)

    def ending(self, trials: Trials) -> str | None:
        if trials.n_run >= self._problem.budget:
            return SPENT
        if trials.n_pending:
            return None
        region = self._region(trials, ())
        if not region.listed or len(trials.rows) < len(region.pool):
            return None
        repeats = Repeats(self._problem, trials, self.posterior(trials), region)
        if repeats.first_allowed(region.pool) is not None:
            return None
        within = f" within {keyword('max_step')}" if self._problem.options.max_step else ""
        return f"every setting{within} has been tried"

    def _region(self, trials: Trials, where: Sequence[Constraint]) -> Region:
        """Apply `max_step`, about both the recommendation and the latest run, if that ran alone.

        Where the two are too far apart for that, trials lead from the run towards the
        recommendation.
        """
        problem, ranges = self._problem, self._problem.layout.ranges
        if (share := problem.options.max_step) is None:
            return problem.layout.region(where)
        best = self.recommend(trials, ()).point
        latest = latest_run(problem, trials)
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
        low = np.max(centres, axis=0) - reach
        high = np.min(centres, axis=0) + reach
        numbers = np.flatnonzero(~ranges.unordered)
        bounds = [Comparison(text, {ranges.names[j]: 1.0}, low[j], high[j]) for j in numbers]
        return self._problem.layout.region([*where, *bounds])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_memo": {}}


def _is_lone(row: TrialRecord, trials: Trials) -> bool:
    """Tell whether it ran alone. Of trials that ran side by side, none is the setting in use."""
    if row.asked is None:
        return row.role != HISTORY
    return sum(other.batch == row.batch for other in trials.rows.values()) == 1
