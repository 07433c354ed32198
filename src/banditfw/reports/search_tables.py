"""The tables of a search's report: the outcomes, the settings, what matters and whether to stop."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from banditfw._core.messages import counted, figure, keyword, listing, span
from banditfw.reports.summary import DIGITS, Listing
from banditfw.search.decisions.effects import has_clear_effect
from banditfw.search.problem.goals import VALUE

if TYPE_CHECKING:
    from banditfw.reports.search import Expected, SearchFindings

_VERDICTS = {
    "stop": "You can stop: little is left to gain.",
    "undecided": "Go on only if the gain that is left would repay more runs.",
    "go on": "Go on: much may still be gained.",
    "too early": "Go on: there are too few results to tell how much is left to gain.",
}


def outcomes(found: "SearchFindings", remarks: list[str]) -> Listing:
    columns = {"current": found.expected_at_current, "recommended": found.expected}
    shown = {title: x for title, x in columns.items() if x}
    wanted = {goal.outcome: goal.wanted for goal in found.goals}
    rows = []
    for name in found.expected:
        aims = ", ".join(filter(None, [wanted.get(name), found.limits.get(name)]))
        rows.append([name, *(_estimate(x[name]) for x in shown.values()), aims])
    if any(x.interval[0] < x.interval[1] for x in found.expected.values()):
        remarks = [f"These are long-run means, with their {found.confidence} intervals.", *remarks]
    return Listing("What to expect", ["outcome", *shown, "wanted"], rows, remarks)


def _estimate(found: "Expected") -> str:
    """A page puts the interval on a line of its own, and a terminal does not."""
    mean = figure(found.mean, *found.interval, digits=DIGITS)
    return (
        mean
        if found.interval[0] == found.interval[1]
        else f"{mean}\n({span(found.interval, DIGITS)})"
    )


def setting(found: "SearchFindings", *, has_answer: bool) -> Listing:
    columns = {
        "current": found.start if found.has_current else None,
        "current, at this total": found.rescaled,
        "recommended": found.recommended if has_answer else None,
    }
    shown = {title: found.held | x for title, x in columns.items() if x}
    allowed = found.allowed | dict.fromkeys(found.held, "dropped")
    rows = [[name, *(figure(x[name]) for x in shown.values()), allowed[name]] for name in allowed]
    for heading in next(iter(found.labels.values()), ()):
        rows.append([heading, *(found.labels.get(x, {}).get(heading, "") for x in shown), ""])
    title = "The recommended setting" if has_answer else "The variables"
    return Listing(title, ["variable", *shown, "allowed"], rows)


def what_matters(found: "SearchFindings") -> list[Listing]:
    """List the strongest variables first. Several outcomes share a table, with a column each."""
    sizes = {x.outcome: x.effects for x in found.goals if x.effects and not x.exact}
    sizes |= found.effects_on_limits
    sizes = {k: own for k, own in sizes.items() if all(x.high < math.inf for x in own.values())}
    if not sizes:
        return []
    largest = {k: max(x.high for x in own.values()) or 1 for k, own in sizes.items()}

    def strength(name: str) -> tuple[bool, float]:
        may_matter = any(own[name].matters != "no" for own in sizes.values())
        return may_matter, max(own[name].size / largest[k] for k, own in sizes.items())

    def cells(name: str, outcome: str) -> list[str]:
        x = sizes[outcome][name]
        size, low, high = (_rounded(y, largest[outcome]) for y in (x.size, x.low, x.high))
        return [f"{x.matters}: {size}"] if len(sizes) > 1 else [x.matters, size, f"{low} to {high}"]

    names = sorted(found.allowed, key=strength, reverse=True)
    rows = [[name, *(x for outcome in sizes for x in cells(name, outcome))] for name in names]
    header, what = [f"matters for {outcome}" for outcome in sizes], "an outcome"
    if len(sizes) == 1:
        header, what = ["matters", "size", f"{found.confidence} interval"], named(*sizes)
    remark = (
        f"A size is by how much {what} varies over the variable's range. "
        "A variable does not matter if that is surely under a tenth of the largest."
    )
    return [Listing("What matters", ["variable", *header], rows, [remark])]


def _rounded(size: float, largest: float) -> str:
    """Keep the decimals that the largest figure has with three digits."""
    return figure(round(size, DIGITS - 1 - math.floor(math.log10(largest))), digits=DIGITS)


def named(outcome: str) -> str:
    return "the value" if outcome == VALUE else outcome


def whether_to_stop(found: "SearchFindings") -> list[Listing]:
    if found.advice is None:
        return []
    remarks = [_VERDICTS[found.advice]]
    if found.advice != "too early":
        remarks += _headrooms(found)
    elif equal := [x.outcome for x in found.goals if x.headroom and math.isinf(x.headroom.high)]:
        remarks = [f"Go on, or widen the ranges: {named(equal[0])} has been the same in every run."]
    if found.advice != "stop" and found.done and found.told + found.failed >= found.budget:
        remarks.append(f"The budget is spent, so more runs take a larger {keyword('budget')}.")
    return [Listing("Whether to go on", [], [], remarks)]


def _headrooms(found: "SearchFindings") -> Iterator[str]:
    if len(found.goals) > 1:
        yield "Only a gain that takes no loss in another goal counts here."
    for goal in found.goals:
        if (room := goal.free_headroom) is None:
            continue
        mean, high = (figure(x, digits=2) for x in (room.mean, room.high))
        change, is_clear = goal.change_phrase(1), goal.exact or has_clear_effect(goal.effects)
        if not is_clear:
            yield f"No variable has a clear effect on {named(goal.outcome)} so far."
        if room.mean and is_clear:
            expected = f"The best setting of all is expected to {change} by a further {mean}"
            yield f"{expected}, and hardly by more than {high}."
        elif room.high:
            yield f"Another setting might {change}, but hardly by more than {high}."
        else:
            yield f"No other setting is likely to {change}."


def choices(found: "SearchFindings") -> list[Listing]:
    """Tabulate a few trade-offs. Variables keep their digits, and predictions are rounded."""
    if len(found.choices) < 2:
        return []
    columns = [found.front[row] for row in found.choices.values()]
    rows = []
    for name in dict.fromkeys([*found.expected, *found.allowed]):
        cells = [x[name] for x in columns]
        digits = 6 if name in found.allowed else DIGITS
        rows.append([name, *(figure(x, *cells, digits=digits) for x in cells)])
    title = f"Choices among the {len(found.front)} best trade-offs"
    return [Listing(title, ["choice", *found.choices], rows)]


def status(found: "SearchFindings") -> str:
    n_made = found.told + found.failed
    made = f"{counted(n_made, 'run has', 'runs have')} been made, on a budget of {found.budget}"
    among = [f"{found.confirming} to confirm a gain"] * bool(found.confirming)
    among += [f"{found.failed} that failed"] * bool(found.failed)
    sentences = [f"{made}, including {listing(among)}" if among else made]
    if found.pending:
        sentences.append(f"{counted(found.pending, 'more is', 'more are')} pending")
    n_unasked = found.added - found.past
    others = [counted(found.past, "past result")] * bool(found.past)
    others += [f"{counted(n_unasked, 'run')} made without a ticket"] * bool(n_unasked)
    if others:
        sentences.append(f"The study also has {listing(others)}")
    return ". ".join([*sentences, *["The search is finished"] * found.done]) + "."
