"""A report's dictionary, in words."""

from typing import Any

from banditfw._core.display import figure, span
from banditfw.cli.terminal import counted, print_table, say
from banditfw.studies.answers import answers


def print_report(found: dict[str, Any]) -> None:
    if found["kind"] == "optimize":
        _print_optimization(found)
        return
    say(
        "{told} told, {missing} missing and {pending} pending, of {population} units".format(
            **found
        )
    )
    (_print_audit if "upper_bound" in found else _print_sample)(found)
    _print_records(found["strata"])


def _interval(found: dict[str, Any], ends: Any, digits: int = 6) -> str:
    return f"{100 * found['level']:g}% interval {span(ends, digits=digits)}"


def _print_records(records: list[dict[str, Any]]) -> None:
    print_table(list(records[0]), (list(record.values()) for record in records))


def _print_sample(found: dict[str, Any]) -> None:
    question = found["question"]
    for subject, answer in answers(found).items():
        what = f" of {subject}" * (subject != "value" or len(found["outcomes"]) > 1)
        if answer["mean"] is None:
            say(f"There is no estimate{what} yet.")
            continue
        spread = f"{_interval(found, answer['interval'])}; standard error {answer['std_error']:.3g}"
        mean = figure(answer["mean"], *answer["interval"])
        say(f"{'Ratio' if 'ratio' in question else 'Mean'}{what}: {mean} ({spread})")
        if answer["total"] is not None:
            spread = _interval(found, answer["total_interval"], 9)
            total = figure(answer["total"], *answer["total_interval"], digits=9)
            say(f"Total{what}: {total} ({spread})")
    if found["missing"]:
        say("Missing units are assumed to be missing at random within their stratum.")
    if "groups" in found:
        _print_records([_group_record(group, "ratio" in question) for group in found["groups"]])
        say("")


def _group_record(group: dict[str, Any], is_ratio: bool) -> dict[str, Any]:
    record = {key: group[key] for key in ("group", "size", "told")}
    record["ratio" if is_ratio else "mean"] = group["mean"]
    record["low"], record["high"] = group["interval"] or (None, None)
    if not is_ratio:
        record["total"] = group["total"]
        record["total low"], record["total high"] = group["total_interval"] or (None, None)
    return record


def _print_audit(found: dict[str, Any]) -> None:
    bound, book, tolerable = found["upper_bound"], found["book_total"], found["tolerable"]
    say(f"Overstated items found: {found['errors']}")
    if found["total"] is not None:
        say(f"Most likely overstatement: {found['total']:,.2f}")
    share = f"{bound / book:.2%} of the positive book total, {book:,.2f}"
    say(f"Upper bound at {100 * found['level']:g}% confidence: {bound:,.2f} ({share})")
    if tolerable is not None and found["within_tolerable"]:
        say(f"The overstatement is within the tolerable {tolerable:,.2f}.")
    elif tolerable is not None:
        say(f"The overstatement may exceed the tolerable {tolerable:,.2f}.")
    if left := found["budget"] - found["told"] - found["missing"]:
        say(f"Still to examine: {left}. Stopping as soon as the bound looks good weakens it.")


def _print_optimization(found: dict[str, Any]) -> None:
    counts = "{told} told, {failed} failed and {pending} pending, of {budget} trials"
    past = f", and {counted(found['added'], 'past result')}" * bool(found["added"])
    say(f"{counts.format(**found)}{past}; {'finished' if found['done'] else 'under way'}")
    start, best = found["start"], found["recommended"]
    if best is None:
        say(f"There is nothing to recommend: {found['doubt']}.")
        return
    rows = (
        [name, start[name], x, None if isinstance(x, str) else x - start[name]]
        for name, x in best.items()
    )
    print_table(["variable", "start", "recommended", "change"], rows)
    before, after, latest = (
        found[key] for key in ("value_at_start", "value_at_recommended", "latest_batch_mean")
    )
    if before is not None:
        say(f"Measured at the start: {figure(before, after)}")
    if after is not None and best != start:
        # The model picks among measured points, so their readings are lucky ones.
        verdict = _verdict(found) if found["method"] == "local" else ""
        say(f"Measured at the recommendation: {figure(after, before)}{verdict}")
    elif best != start:
        around = (
            "" if latest is None else f" The last trials around it gave {figure(latest, before)}."
        )
        say(f"The recommendation is not measured yet.{around}")
    _print_expectations(found)
    if found["noise"]:
        say(f"One result is uncertain by about {found['noise']:.3g}.")


def _print_expectations(found: dict[str, Any]) -> None:
    def estimate(mean: float, interval: list[float]) -> str:
        return f"{figure(mean, *interval)} ({_interval(found, interval)})"

    for outcome, expected in found["expected"].items():
        say(f"Expected {outcome} at the recommendation: {estimate(**expected)}")
    if found["gain"] is not None and found["recommended"] != found["start"]:
        gain = estimate(found["gain"], found["gain_interval"])
        say(f"Gain over the current setting: {gain}, {found['verdict']}.")


def _verdict(found: dict[str, Any]) -> str:
    if not (change := found["change"]):
        return ""
    word = "better" if (change > 0) == (found["goal"] == "maximize") else "worse"
    return f", which is {abs(change):.6g} {word}"
