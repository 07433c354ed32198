"""What a search has found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from banditfw._core.display import figure
from banditfw._core.messages import counted
from banditfw._core.types import Array
from banditfw.reports.summary import DIGITS, Amended, Findings, Listing, Summary
from banditfw.search.campaign import Campaign
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import can_predict, gain, predict
from banditfw.search.model.units import CURRENT
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Constraint
from banditfw.search.space.variables import Range
from banditfw.search.trials import VALUE, TrialRecord


@dataclass(frozen=True)
class Expected:
    mean: float
    interval: list[float]


@dataclass(frozen=True, kw_only=True)
class SearchFindings(Findings):
    template = "experiment"

    kind: str = "optimize"
    goal: str
    method: str
    budget: int
    done: bool
    failed: int
    added: int
    allowed: dict[str, str]  # each variable's range or number of options, in words
    start: dict[str, Any]  # the current setting if there is one, and otherwise the centre
    has_current: bool
    held: dict[str, Any]  # the value at which each dropped variable is taken to stay
    recommended: dict[str, Any] | None
    doubt: str | None  # why nothing is recommended
    noise: float | None
    # Plain means of readings, which flatter a setting that was chosen for them.
    value_at_recommended: float | None
    value_at_start: float | None
    change: float | None
    latest_batch_mean: float | None
    # What the model expects of the recommendation.
    expected: dict[str, Expected]
    gain: float | None = None
    gain_interval: list[float] | None = None
    verdict: str | None = None

    def summary(self) -> Summary:
        counts = f"{self.told} told, {self.failed} failed and {self.pending} pending"
        past = f", and {counted(self.added, 'past result')}" if self.added else ""
        progress = "finished" if self.done else "under way"
        status = f"{counts}, of {self.budget} trials{past}; {progress}"
        tables = [self._setting(), *self._amendments()]
        return Summary(status, [self._lead()], tables, list(self._notes()))

    @property
    def _has_answer(self) -> bool:
        """Before any result, `recommended` is only where the search starts."""
        return self.recommended is not None and self.told + self.added > 0

    @property
    def _is_unmoved(self) -> bool:
        return self.held | (self.recommended or {}) == self.held | self.start

    def _lead(self) -> str:
        if not self._has_answer:
            return f"There is nothing to recommend yet: {self.doubt or 'no result has been told'}."
        if self.has_current and self._is_unmoved:
            return "No setting so far is expected to beat the current one."
        if self.gain is not None and self.gain_interval is not None:
            gained = self._estimate(self.gain, self.gain_interval)
            compared = f"over the current one, {self.verdict}"
            return f"The recommended setting is expected to gain {gained} {compared}."
        if value := self.expected.get(VALUE):
            given = self._estimate(value.mean, value.interval)
            return f"The recommended setting is expected to give {given}."
        if self.value_at_recommended is not None:
            return f"The best setting so far was measured at {figure(self.value_at_recommended)}."
        return "The recommended setting is not measured yet."

    def _setting(self) -> Listing:
        columns = {
            "current": self.start if self.has_current else None,
            "recommended": self.recommended if self._has_answer else None,
        }
        allowed = self.allowed | dict.fromkeys(self.held, "dropped")
        shown = {title: self.held | x for title, x in columns.items() if x} | {"allowed": allowed}
        rows = [[name, *(figure(x[name]) for x in shown.values())] for name in allowed]
        title = "The recommended setting" if self._has_answer else "The variables"
        return Listing(title, ["variable", *shown], rows)

    def _notes(self) -> Iterator[str]:
        if not self._has_answer:
            return
        for outcome, x in self.expected.items():
            yield f"Expected {outcome} at the recommendation: {self._estimate(x.mean, x.interval)}."
        before, after = self.value_at_start, self.value_at_recommended
        if before is not None:
            where = "the current setting" if self.has_current else "the start"
            yield f"Measured at {where}: {figure(before, after)}."
        if after is not None and not self._is_unmoved:
            yield f"Measured at the recommendation: {figure(after, before)}{self._comparison()}."
        elif after is None and self.latest_batch_mean is not None:
            yield f"The last trials around it gave {figure(self.latest_batch_mean, before)}."
        if self.noise:
            noise = figure(self.noise, digits=DIGITS)
            yield f"One run scatters about the true value by some {noise}."

    def _comparison(self) -> str:
        """The model picks among measured points, so its readings are too lucky to compare."""
        if self.method != "local" or not self.change:
            return ""
        word = "better" if (self.change > 0) == (self.goal == "maximize") else "worse"
        return f", which is {abs(self.change):.6g} {word}"


def search_findings(
    campaign: Campaign,
    level: float,
    where: Sequence[Constraint],
    seed: int,
    amendments: list[Amended],
) -> SearchFindings:
    problem, trials, found = campaign.problem, campaign.trials, campaign.recommend(where)
    run = [row for row in trials.rows.values() if row.was_run]
    best = None if found.doubt else found.point
    start = problem.start if problem.current is None else problem.current
    before = _mean_at(run, start, problem, problem.options.x0)
    after = _mean_at(run, best, problem)
    is_local = campaign.method == "local"
    is_exact_descent = is_local and found.noise == 0  # its readings need no model
    n_steps = campaign.n_steps if is_local else 0
    counts: Any = {x: trials.counts[x] for x in ("told", "pending", "failed", "discarded")}
    return SearchFindings(
        seed=seed,
        level=level,
        amendments=amendments,
        **counts,
        added=len(run) - trials.n_run,
        goal="maximize" if problem.options.maximize else "minimize",
        method=campaign.method,
        budget=problem.budget,
        done=campaign.ending is not None,
        allowed={name: _allowed(variable) for name, variable in problem.variables.items()},
        start=problem.options.x0 or problem.layout.decode(start),
        held=dict(problem.retired.held),
        has_current=problem.current is not None,
        recommended=None if best is None else problem.layout.decode(best),
        doubt=found.doubt,
        noise=found.noise,
        value_at_recommended=after,
        value_at_start=before,
        change=None if before is None or after is None else after - before,
        latest_batch_mean=_mean(trials.batches[n_steps - 1]) if n_steps else None,
        **_expectations(campaign, None if is_exact_descent else best, level, where),
    )


def _allowed(variable: Any) -> str:
    if isinstance(variable, Range):
        return f"{figure(variable.lower)} to {figure(variable.upper)}"
    return counted(len(variable.options), "choice")


def _expectations(
    campaign: Campaign, best: Array | None, level: float, where: Sequence[Constraint]
) -> dict[str, Any]:
    beliefs, current, expected = campaign.beliefs(), campaign.problem.current, {}
    if best is None or not can_predict(beliefs):
        return {"expected": {}}
    for outcome in dict.fromkeys(name for row in beliefs.rows for name in row.outcomes):
        if can_predict(beliefs, outcome):
            mean, *ends = np.ravel(predict(beliefs, best[None], outcome, level)).tolist()
            expected[outcome] = Expected(mean, ends)
    if current is None:
        return {"expected": expected}
    mean, low, high = map(float, gain(beliefs, current, best, level, CURRENT))
    verdict = f"so it is {'better' if low > 0 else 'worse' if high < 0 else 'not clearly better'}"
    if low <= 0 and (faults := _faults(campaign.problem, beliefs, current, where)):
        verdict = f"but the current one {faults}"  # which is not allowed, so nothing is worse
    return {"expected": expected, "gain": mean, "gain_interval": [low, high], "verdict": verdict}


def _faults(
    problem: Problem, beliefs: Beliefs, current: Array, where: Sequence[Constraint]
) -> str | None:
    if not problem.allows_current:
        return "is no longer allowed"
    system, point = problem.layout.system, current[None]
    broken = [c.text for c in where if not system.with_constraints([c]).contains(point)[0]]
    for text, outcome, least, most in problem.limits:
        is_known = can_predict(beliefs, outcome)
        if is_known and not least <= predict(beliefs, point, outcome, 0.5).mean[0] <= most:
            broken.append(text)
    return f"breaks {' and '.join(dict.fromkeys(broken))}" if broken else None


def _mean_at(
    rows: list[TrialRecord], point: Array | None, problem: Problem, setting: Any = None
) -> float | None:
    """The dropped variables must match too: as this setting has them, or as they are held."""
    held = problem.retired.held
    wanted = {name: (setting or {}).get(name, x) for name, x in held.items()}
    alike = [row for row in rows if point is not None and (row.point == point).all()]
    return _mean([x for x in alike if all(x.setting.get(k, held[k]) == wanted[k] for k in held)])


def _mean(rows: list[TrialRecord]) -> float | None:
    values = [row.value for row in rows if row.status == "told"]
    return float(np.mean(values)) if values else None
