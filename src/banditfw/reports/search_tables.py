"""The tables of a search's report: the outcomes, the settings, what matters and whether to stop."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from banditfw._core.messages import counted, figure, keyword, listing, span
from banditfw.reports.summary import DIGITS, Listing
from banditfw.search.problem.goals import VALUE

if TYPE_CHECKING:
    from banditfw.reports.search import Expected, GoalFindings, SearchFindings

_VERDICTS = {
    "stop": "You can stop: little is left to gain.",
    "undecided": "Go on only if the gain that is left would repay more runs.",
    "go on": "More runs are likely to find a better setting.",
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
    """List the strongest variables first. Several goals share a table, with a column each."""
    if not (goals := [goal for goal in found.goals if goal.effects and not goal.exact]):
        return []

    def strength(name: str) -> float:
        shares = (
            x.effects[name].size / (max(y.size for y in x.effects.values()) or 1) for x in goals
        )
        return max(shares) + any(x.effects[name].matters != "no" for x in goals)

    names, rows = sorted(found.allowed, key=strength, reverse=True), []
    for name in names:
        own = [goal.effects[name] for goal in goals]
        largest = [max(x.size for x in goal.effects.values()) for goal in goals]
        if len(goals) > 1:
            cells = [
                f"{x.matters}: {_rounded(x.size, y)}" for x, y in zip(own, largest, strict=True)
            ]
        else:
            size, low, high = (
                _rounded(x, largest[0] or own[0].high)
                for x in (own[0].size, own[0].low, own[0].high)
            )
            cells = [own[0].matters, size, f"{low} to {high}"]
        rows.append([name, *cells])
    header = [f"matters for {goal.outcome}" for goal in goals]
    header = header if len(goals) > 1 else ["matters", "size", f"{found.confidence} interval"]
    what = "an outcome" if len(goals) > 1 else _named(goals[0])
    remarks = [
        f"A size is by how much {what} varies over the variable's range. "
        "A variable does not matter if that is surely under a tenth of the largest."
    ]
    return [Listing("What matters", ["variable", *header], rows, remarks)]


def _rounded(size: float, largest: float) -> str:
    """Keep the decimals that the largest size has with three digits."""
    decimals = DIGITS - 1 - int(f"{largest:e}".split("e")[1])
    return figure(round(size, decimals), digits=DIGITS + 1)


def _named(goal: "GoalFindings") -> str:
    return "the value" if goal.outcome == VALUE else goal.outcome


def whether_to_stop(found: "SearchFindings") -> list[Listing]:
    if found.advice is None:
        return []
    remarks = [_VERDICTS[found.advice]]
    if found.advice != "too early":
        remarks += _headrooms(found)
    if found.advice != "stop" and found.done and found.told + found.failed >= found.budget:
        remarks.append(f"The budget is spent, so more runs take a larger {keyword('budget')}.")
    return [Listing("Whether to go on", [], [], remarks)]


def _headrooms(found: "SearchFindings") -> Iterator[str]:
    is_alone = len(found.goals) == 1
    subject = "The best setting" if is_alone else "With no loss in another goal, the best setting"
    if spent := [_named(x) for x in found.goals if x.free_headroom and not x.free_headroom.high]:
        cost = "" if is_alone else " without a loss in another goal"
        yield f"No setting is likely to improve {listing(spent)}{cost}."
    for goal in found.goals:
        if (room := goal.free_headroom) and room.high:
            mean, high = (figure(x, digits=2) for x in (room.mean, room.high))
            change = goal.change_phrase(1).replace(f" {VALUE}", " the value")
            bound = f"and with {found.confidence} probability by no more than {high}"
            yield f"{subject} is expected to {change} by a further {mean}, {bound}."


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
