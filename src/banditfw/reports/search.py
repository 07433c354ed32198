"""What a search has found, in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from banditfw._core.display import figure
from banditfw._core.messages import counted, listing
from banditfw.reports.summary import DIGITS, Findings, Listing, Summary
from banditfw.search.trials import VALUE

_CAUSES = {"batches": "shifts between batches", "drift": "a drift", "season": "the season"}


@dataclass(frozen=True)
class Expected:
    mean: float
    interval: list[float]


@dataclass(frozen=True)
class Confirmed:
    """The gain in confirmation runs alone. One pair gives no interval."""

    gain: float
    interval: list[float] | None
    verdict: str
    pairs: int
    failed: int  # how many more runs of this setting failed than of the current one
    setting: dict[str, Any]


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
    rescaled: dict[str, Any] | None  # the current setting, at a total other than its own
    held: dict[str, Any]  # the value at which each dropped variable is taken to stay
    context: dict[str, Any]
    recommended: dict[str, Any] | None
    doubt: str | None  # why nothing is recommended
    noise: float | None
    # Plain means of readings, which flatter a setting that was chosen for them.
    value_at_recommended: float | None
    value_at_start: float | None
    change: float | None
    latest_batch_mean: float | None
    # What the model makes of the readings.
    suspects: list[int] = field(default_factory=list)
    suspects_by_outcome: dict[str, list[int]] = field(default_factory=dict)
    stand_ins: list[int] = field(default_factory=list)
    baseline: list[str] = field(default_factory=list)  # what moves it
    expected: dict[str, Expected] = field(default_factory=dict)
    stands_out: bool | None = None  # without a current setting: from the average of those tried
    gain: float | None = None
    gain_interval: list[float] | None = None
    verdict: str | None = None
    gain_of_total: Expected | None = None  # what `rescaled` gains over `start`
    confirmed: Confirmed | None = None

    def summary(self) -> Summary:
        counts = f"{self.told} told, {self.failed} failed and {self.pending} pending"
        past = f", and {counted(self.added, 'past result')}" if self.added else ""
        progress = "finished" if self.done else "under way"
        status = f"{counts}, of {self.budget} trials{past}; {progress}"
        tables = [self._setting(), *self._amendments()]
        lead = [self._lead(), *self._evidence(), *self._set_aside()]
        return Summary(status, lead, tables, list(self._notes()))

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
        allowed = [_CAUSES[cause] for cause in self.baseline]
        if suspects := self.suspects_by_outcome.get(VALUE):
            allowed.append(counted(len(suspects), "suspect result"))
        answer = self._answer()
        return f"Allowing for {listing(allowed)}, {answer}." if allowed else f"{_capital(answer)}."

    def _answer(self) -> str:
        current = "the current mix at the same total" if self.rescaled else "the current one"
        if self.has_current and self._is_unmoved:
            return f"no setting so far is clearly better than {current}"
        if self.gain is not None and self.gain_interval is not None:
            gained = self._estimate(self.gain, self.gain_interval)
            compared = f"over {current}, {self.verdict}"
            return f"the recommended setting is expected to gain {gained} {compared}"
        if self.stands_out is False:
            return "no setting so far is clearly better than the others"
        if value := self.expected.get(VALUE):
            given = self._estimate(value.mean, value.interval)
            return f"the recommended setting is expected to give {given}"
        if self.value_at_recommended is not None:
            return f"the best setting so far was measured at {figure(self.value_at_recommended)}"
        return "the recommended setting is not measured yet"

    def _evidence(self) -> Iterator[str]:
        """Say whether the gain is the model's alone."""
        found = self.confirmed
        is_of_best = found is not None and found.setting == self.recommended
        if self.gain is not None and not (self._is_unmoved or is_of_best or self.noise == 0):
            yield "That gain is the model's estimate: no confirmation runs have tested it."
        if found is None:
            return
        values = (f"{name} at {figure(value)}" for name, value in found.setting.items())
        tested = "it" if is_of_best else f"the setting with {listing(values)}"
        runs = f"In {counted(found.pairs, 'pair')} of confirmation runs, {tested} gained"
        if found.interval is None:
            yield f"{runs} {figure(found.gain, digits=DIGITS)}, but one pair confirms nothing."
            return
        verdict = f"which confirms that it is {found.verdict}"
        if found.verdict == "undecided":
            failures = f"but it failed {counted(found.failed, 'time')} more than the current one"
            verdict = failures if found.failed else "which decides nothing"
        yield f"{runs} {self._estimate(found.gain, found.interval)}, {verdict}."

    def _set_aside(self) -> Iterator[str]:
        for outcome, ids in self.suspects_by_outcome.items():
            doubt = "far from what the other results predict, and nothing is claimed from"
            it, entry = "it" if len(ids) == 1 else "them", "entry" if outcome == VALUE else outcome
            yield f"{_tickets(ids)} {doubt} {it}: check the {entry}, or run {it} again."
        if self.stand_ins:
            yield f"{_tickets(self.stand_ins)} too bad to be a reading, and taken to have failed."

    def _setting(self) -> Listing:
        columns = {
            "current": self.start if self.has_current else None,
            "current, at this total": self.rescaled,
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
        if self.context:
            values = (f"{name} at {figure(value)}" for name, value in self.context.items())
            yield f"All of this is for {listing(values)}."
        for outcome, x in self.expected.items():
            yield f"Expected {outcome} at the recommendation: {self._estimate(x.mean, x.interval)}."
        if total := self.gain_of_total:
            gained = self._estimate(total.mean, total.interval)
            yield f"Apart from the mix, the other total is expected to gain {gained}."
        elif self.rescaled and self.expected:
            yield "All results had about the same total, so they cannot tell what another brings."
        if not self.baseline:  # plain means would be of different days
            yield from self._measured()
        if self.noise:
            noise = figure(self.noise, digits=DIGITS)
            yield f"One run scatters about the true value by some {noise}."

    def _measured(self) -> Iterator[str]:
        before, after = self.value_at_start, self.value_at_recommended
        if before is not None:
            where = "the current setting" if self.has_current else "the start"
            yield f"Measured at {where}: {figure(before, after)}."
        if after is not None and not self._is_unmoved:
            yield f"Measured at the recommendation: {figure(after, before)}{self._comparison()}."
        elif after is None and self.latest_batch_mean is not None:
            yield f"The last trials around it gave {figure(self.latest_batch_mean, before)}."

    def _comparison(self) -> str:
        """Only exact readings compare: of noisy ones, the recommendation's are the lucky ones."""
        if self.method != "local" or self.noise or not self.change:
            return ""
        word = "better" if (self.change > 0) == (self.goal == "maximize") else "worse"
        return f", which is {abs(self.change):.6g} {word}"


def _tickets(ids: list[int]) -> str:
    numbers = listing(map(str, ids))
    return f"Ticket {numbers} is" if len(ids) == 1 else f"Tickets {numbers} are"


def _capital(words: str) -> str:
    return words[0].upper() + words[1:]
