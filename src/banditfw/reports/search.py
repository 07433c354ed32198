"""What a search has found, for each goal and as a whole, in figures and in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from banditfw._core.messages import counted, figure, listing, quoted, span
from banditfw.reports import search_tables as tables
from banditfw.reports.summary import DIGITS, Findings, Summary
from banditfw.search.decisions.effects import Effect
from banditfw.search.decisions.headroom import Headroom
from banditfw.search.problem.goals import VALUE

_NEGLIGIBLE = 0.05  # a gain under this fraction of its interval's width is called level
_CAUSES = {"batches": "shifts between batches", "drift": "a drift", "season": "the season"}


@dataclass(frozen=True)
class Expected:
    mean: float
    interval: list[float]


@dataclass(frozen=True)
class Confirmed:
    """The gain in confirmation runs alone. One pair gives no interval, nor does carry-over."""

    gain: float
    interval: list[float] | None
    verdict: str
    pairs: int
    failed: int  # how many more runs of this setting failed than of the current one
    setting: dict[str, Any]
    carry_over: list[str]  # the variables that differ from the current setting, and carry over


@dataclass(frozen=True, kw_only=True)
class GoalFindings:
    goal: str  # maximize, minimize or near
    outcome: str
    target: float | None
    tolerance: float
    exact: bool  # it follows from the variables alone
    stands_out: bool | None = None  # without a current setting: from the average of those tried
    gain: float | None = None
    gain_interval: list[float] | None = None
    verdict: str | None = None
    gain_of_total: Expected | None = None  # what the current setting gains from another total
    confirmed: Confirmed | None = None
    effects: dict[str, Effect] = field(default_factory=dict)  # by variable
    headroom: Headroom | None = None
    free_headroom: Headroom | None = None  # the part that takes no loss in another goal

    @property
    def wanted(self) -> str:
        if self.target is None:
            return "high" if self.goal == "maximize" else "low"
        within = f" within {figure(self.tolerance)}" if self.tolerance else ""
        return f"near {figure(self.target)}{within}"

    @property
    def aim(self) -> str:
        words = self.wanted, self.outcome
        return " ".join(words if self.target is None else reversed(words))

    def change_phrase(self, gain: float, *, is_past: bool = False) -> str:
        """Say what a gain does to the outcome, since a "gain in cost" is ambiguous."""
        if self.target is None:
            is_up = (gain >= 0) == (self.goal == "maximize")
            verbs = ("raise", "raised") if is_up else ("lower", "lowered")
            return f"{verbs[is_past]} {tables.named(self.outcome)}"
        ends = [self.target - self.tolerance, self.target + self.tolerance]
        aim = f"the range {span(ends)}" if self.tolerance else figure(self.target)
        way = "nearer to" if gain >= 0 else "further from"
        return f"{'brought' if is_past else 'bring'} {tables.named(self.outcome)} {way} {aim}"


@dataclass(frozen=True, kw_only=True)
class SearchFindings(GoalFindings, Findings):
    """The report of a search. The inherited fields are of the goal asked about, or the first."""

    template = "experiment"

    kind: str = "optimize"
    goals: list[GoalFindings]
    method: str
    budget: int
    done: bool
    failed: int
    added: int  # the results that had no ticket
    past: int  # those of them that came before the first one
    confirming: int  # the confirmation runs among those told and failed
    limits: dict[str, str]  # their texts, by outcome
    allowed: dict[str, str]  # each variable's range or number of options, in words
    start: dict[str, Any]  # the current setting if there is one, and otherwise the centre
    has_current: bool
    rescaled: dict[str, Any] | None  # the current setting, at a total other than its own
    held: dict[str, Any]  # the value at which each dropped variable is taken to stay
    context: dict[str, Any]
    recommended: dict[str, Any] | None
    doubt: str | None  # why nothing is recommended
    noise: float | None
    # Plain means of readings. The recommended setting was chosen for its own, which biases it.
    value_at_recommended: float | None
    value_at_start: float | None
    change: float | None
    latest_batch_mean: float | None
    # What the model makes of the readings.
    suspects: list[int] = field(default_factory=list)  # the tickets of outliers
    suspects_by_outcome: dict[str, list[int]] = field(default_factory=dict)
    collapses: dict[str, list[int]] = field(default_factory=dict)  # outliers that count, by outcome
    carry_over: list[str] = field(default_factory=list)  # the variables that act through a stock
    stand_ins: list[int] = field(default_factory=list)  # penalty values, taken as failures
    far_outside: list[int] = field(default_factory=list)  # settings that are taken for typos
    baseline: list[str] = field(default_factory=list)  # what moves it
    expected: dict[str, Expected] = field(default_factory=dict)
    expected_at_current: dict[str, Expected] = field(default_factory=dict)
    effects_on_limits: dict[str, dict[str, Effect]] = field(default_factory=dict)  # by outcome
    advice: str | None = None  # on whether to go on
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # from a table of candidates
    front: list[dict[str, Any]] = field(default_factory=list)
    choices: dict[str, int] = field(default_factory=dict)  # a few of its rows, each with a name

    @property
    def aims(self) -> str:
        if len(self.goals) > 1 or self.outcome != VALUE or self.target is not None:
            return listing(goal.aim for goal in self.goals)
        return f"{'higher' if self.goal == 'maximize' else 'lower'} values are better"

    def set_aside(self, outcome: str) -> list[int]:
        return [*self.suspects_by_outcome.get(outcome, ()), *self.stand_ins]

    def summary(self) -> Summary:
        lead = [self._lead(), *self._of_each_goal(), *self._evidence(), *self._outlier_notes()]
        listed, notes = [tables.setting(self, has_answer=self._has_answer)], list(self._notes())
        if self.expected:
            listed, notes = [tables.outcomes(self, notes), *listed], []
        listed += [*tables.what_matters(self), *tables.whether_to_stop(self), *tables.choices(self)]
        return Summary(tables.status(self), lead, [*listed, *self._amendments()], notes)

    @property
    def _has_answer(self) -> bool:
        """Before any result, `recommended` is only where the search starts."""
        return self.recommended is not None and self.told + self.added > 0

    @property
    def _is_unmoved(self) -> bool:
        return self.held | (self.recommended or {}) == self.held | (self.rescaled or self.start)

    def _lead(self) -> str:
        if not self._has_answer:
            return f"There is nothing to recommend yet: {self.doubt or 'no result has been told'}."
        # Between past results and trials, a drift and a jump in the level look alike.
        jump = {"drift": "a drift or a shift since the past results"}
        causes = _CAUSES | jump if self.added and self.told else _CAUSES
        allowed = [causes[cause] for cause in self.baseline]
        if self.carry_over:
            allowed.append(f"the carry-over of {listing(self.carry_over)}")
        if suspects := {
            x for goal in self.goals for x in self.suspects_by_outcome.get(goal.outcome, ())
        }:
            allowed.append(counted(len(suspects), "suspect result"))
        answer = self._answer()
        return f"Allowing for {listing(allowed)}, {answer}." if allowed else f"{_capital(answer)}."

    def _answer(self) -> str:
        if self.has_current and self._is_unmoved:
            if len(self.front) > 1:
                return f"no setting so far clearly balances the goals better than {self._current}"
            every = " in any goal" if len(self.goals) > 1 else ""
            return f"no setting so far is clearly better than {self._current}{every}"
        if all(goal.stands_out is False for goal in self.goals):
            return "no setting so far is clearly better than the others"
        if len(self.goals) > 1 and len(self.front) == 1:
            return "the goals show no trade-off so far, so one setting serves them all"
        if len(self.goals) > 1:
            return f"the recommended setting balances {listing(x.aim for x in self.goals)}"
        if self.gain is not None:
            return f"the recommended setting {self._gains(self)}"
        if self.outcome in self.expected:
            return f"the recommended setting {self._gives(self)}"
        if self.value_at_recommended is not None:
            return f"the best setting so far was measured at {figure(self.value_at_recommended)}"
        return "the recommended setting is not measured yet"

    @property
    def _current(self) -> str:
        return "the current mix at the same total" if self.rescaled else "the current one"

    def _gains(self, goal: GoalFindings) -> str:
        assert goal.gain is not None
        if goal.outcome == VALUE and goal.target is None:
            gained = self._figure(goal.gain, goal.gain_interval)
            return f"is expected to gain {gained} over {self._current}, {goal.verdict}"
        low, high = goal.gain_interval or (0, 0)
        if abs(goal.gain) <= _NEGLIGIBLE * (high - low):
            remark = f" (the gain's {self.confidence} interval is {span([low, high], DIGITS)})"
            return f"is about level with {self._current} in {goal.outcome}{remark * (high > low)}"
        change = self._change(goal, goal.gain, goal.gain_interval)
        verb = "will" if goal.exact else "is expected to"
        verdict = "so it may be worse" if goal.gain < 0 < high else goal.verdict
        return f"{verb} {change} against {self._current}, {verdict}"

    def _change(
        self,
        goal: GoalFindings,
        gain: float,
        interval: list[float] | None,
        *,
        is_past: bool = False,
    ) -> str:
        """Say which way a gain goes, so that its figure needs no sign."""
        if goal.outcome == VALUE and goal.target is None:
            verb = (("gain", "gained") if gain >= 0 else ("lose", "lost"))[is_past]
        else:
            verb = f"{goal.change_phrase(gain, is_past=is_past)} by"
        ends = interval and sorted(end if gain >= 0 else -end for end in interval)
        return f"{verb} {self._figure(abs(gain), ends)}"

    def _gives(self, goal: GoalFindings) -> str:
        found = self.expected[goal.outcome]
        what = "" if goal.outcome == VALUE else f"{goal.outcome} of "
        verb = "gives" if goal.exact else "is expected to give"
        return f"{verb} {what}{self._figure(found.mean, found.interval)}"

    def _figure(self, mean: float, interval: list[float] | None) -> str:
        """Write a figure with its interval, or without if it comes from a formula."""
        is_sure = interval is None or (interval[0] == interval[1] and self.noise != 0)
        return figure(mean, digits=DIGITS) if is_sure else self._estimate(mean, interval or ())

    def _of_each_goal(self) -> Iterator[str]:
        if len(self.goals) == 1 or not self.expected or (self.has_current and self._is_unmoved):
            return
        yield from (f"It {self._gains(goal)}." for goal in self.goals if goal.gain is not None)
        level = [goal.outcome for goal in self.goals if goal.stands_out is False]
        if 0 < len(level) < len(self.goals):
            yield f"In {listing(level)}, no setting so far is clearly better than the others."

    def _evidence(self) -> Iterator[str]:
        """Say whether the gains are the model's alone."""
        modelled = [goal for goal in self.goals if goal.gain is not None and not goal.exact]
        is_tested = any(x.confirmed and x.confirmed.setting == self.recommended for x in modelled)
        if modelled and not (self._is_unmoved or is_tested or self.noise == 0):
            if len(self.goals) == 1:
                yield "That gain is the model's estimate: no confirmation runs have tested it."
            else:
                yield "These are the model's estimates: no confirmation runs have tested them."
        yield from (self._confirmation(x.confirmed, x) for x in modelled if x.confirmed)

    def _confirmation(self, found: Confirmed, goal: GoalFindings) -> str:
        is_same = found.setting == self.recommended
        tested = "it" if is_same else f"the setting in which {_values(found.setting)}"
        change = self._change(goal, found.gain, found.interval, is_past=True)
        runs = f"In {counted(found.pairs, 'pair')} of confirmation runs, {tested} {change}"
        if found.interval is None:
            cause = "one pair confirms nothing"
            if found.carry_over:
                cause = f"the carry-over of {listing(found.carry_over)} blurs runs that alternate"
            return f"{runs}, but {cause}."
        verdict = f"which confirms that it is {found.verdict}"
        if found.verdict == "undecided":
            failures = f"but it failed {counted(found.failed, 'time')} more than the current one"
            collapses = "but so few pairs may have missed the collapses that other runs had"
            doubt = collapses if found.interval[0] > 0 else "which decides nothing"
            verdict = failures if found.failed else doubt
        return f"{runs}, {verdict}."

    def _outlier_notes(self) -> Iterator[str]:
        for outcome, ids in self.suspects_by_outcome.items():
            remark = "far from what the other results predict, and nothing is claimed from"
            it = "it" if len(ids) == 1 else "them"
            entry = "entry" if outcome == VALUE else outcome
            yield f"{_tickets(ids)} {remark} {it}: check the {entry}, or run {it} again."
        if self.suspects and any(goal.confirmed for goal in self.goals):
            yield "A confirmation run is the exception: it counts until it is corrected."
        for outcome, ids in self.collapses.items():
            what = "" if outcome == VALUE else f" of {outcome}"
            remark = f"far from what the other results{what} predict, and all on one side"
            advice = "Such collapses count towards the mean, so correct any that is a typo."
            yield f"{_tickets(ids)} {remark}. {advice}"
        if self.stand_ins:
            yield f"{_tickets(self.stand_ins)} too bad to be a reading, and taken to have failed."
        if self.far_outside:
            advice = "correct any typo by telling the whole row, or widen the range"
            yield f"{_tickets(self.far_outside)} far outside the space, and left out: {advice}."

    def _notes(self) -> Iterator[str]:
        if not self._has_answer:
            return
        if self.value_at_recommended is None and self.method == "model" and not self._is_unmoved:
            yield "The recommended setting comes from the model, and has not been run itself."
        for goal in (x for x in self.goals if x.tolerance and x.outcome in self.expected):
            yield _on_target(goal, self.expected[goal.outcome])
        if self.carry_over:
            cause = f"The effect of {listing(self.carry_over)} lasts into later dates"
            yield f"{cause}, so all figures are for a setting that is held until it has settled."
        if self.context:
            yield f"These figures hold when {_values(self.context)}."
        for goal in self.goals:
            if total := goal.gain_of_total:
                change = self._change(goal, total.mean, total.interval)
                yield f"Apart from the mix, the other total is expected to {change}."
        if self.rescaled and self.expected and not self.gain_of_total:
            yield "All results had about the same total, so they cannot tell what another brings."
        if len(self.goals) > 1 or self.exact:
            return
        if not self.baseline:  # plain means would be of different days
            yield from self._measured()
        if self.noise:
            noise = figure(self.noise, digits=DIGITS)
            yield f"One run scatters about the true value by some {noise}."

    def _measured(self) -> Iterator[str]:
        before, after = self.value_at_start, self.value_at_recommended
        shown = partial(figure, digits=DIGITS) if self.noise else figure
        if before is not None:
            where = "the current setting" if self.has_current else "the first setting"
            yield f"Measured at {where}: {shown(before, after)}."
        if after is not None and not self._is_unmoved:
            yield f"Measured at the recommendation: {shown(after, before)}{self._comparison()}."
        elif after is None and self.latest_batch_mean is not None:
            yield f"The last trials around it gave {shown(self.latest_batch_mean, before)}."

    def _comparison(self) -> str:
        """Compare only exact readings, since selection biases the noisy ones of the best."""
        if self.method != "local" or self.noise or not self.change:
            return ""
        word = "better" if (self.change > 0) == (self.goal == "maximize") else "worse"
        return f", which is {abs(self.change):.6g} {word}"


def _on_target(goal: GoalFindings, found: Expected) -> str:
    low, high = (goal.target or 0) - goal.tolerance, (goal.target or 0) + goal.tolerance
    if low <= found.interval[0] and found.interval[1] <= high:
        verdict = "lies within"
    else:
        verdict = "is likely, but not sure, to lie within"
        verdict = verdict if low <= found.mean <= high else "is expected to lie outside"
    return f"At the recommendation, {goal.outcome} {verdict} {span([low, high])}."


def _values(setting: dict[str, Any]) -> str:
    """Put options in quotation marks, or "promo is no" would not read as a value."""
    shown = {name: quoted(x) if isinstance(x, str) else figure(x) for name, x in setting.items()}
    return listing(f"{name} is {text}" for name, text in shown.items())


def _tickets(ids: list[int]) -> str:
    numbers = listing(map(str, ids))
    return f"Ticket {numbers} is" if len(ids) == 1 else f"Tickets {numbers} are"


def _capital(words: str) -> str:
    return words[0].upper() + words[1:]
