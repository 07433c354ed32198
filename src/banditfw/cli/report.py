"""banditfw report"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from banditfw.cli.options import StudyFile, Total, Where, refuse_overwrite
from banditfw.cli.terminal import counted, note, print_table, say


def report(
    study: StudyFile,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
    plot: Annotated[Path | None, Option(help="Also draw it, to a .png, .pdf or .svg.")] = None,
    level: Annotated[float, Option(help="The confidence level of the intervals.")] = 0.95,
    where: Where = None,
    total: Total = None,
) -> None:
    """Show the estimate, or the recommended setting."""
    from banditfw._core import checks
    from banditfw.studies.opening import open_study
    from banditfw.studies.study import Round

    refuse_overwrite(plot, study)
    if plot is not None and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{plot} must end in .png, .pdf or .svg")
    with open_study(study) as opened:
        found = {"kind": opened.setup["kind"], "seed": opened.setup["seed"]}
        found |= opened.report(
            checks.probability("--level", level), Round(tuple(where or ()), total)
        )
    readings = found.pop("readings", None)
    if plot is not None:
        _draw(found, readings, plot)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        (_print_sample if found["kind"] == "sample" else _print_optimization)(found)
    for warning in found.get("warnings", ()):
        note(f"warning: {warning}")


def _print_sample(found: dict[str, Any]) -> None:
    say(
        "{told} told, {missing} missing and {pending} pending, of {population} units".format(
            **found
        )
    )
    if found["mean"] is None:
        say("There is no estimate yet.")
    else:
        level = f"{100 * found['level']:g}% interval"
        low, high = found["interval"]
        error = f"standard error {found['std_error']:.3g}"
        say(f"Mean: {found['mean']:.6g} ({level} {low:.6g} to {high:.6g}; {error})")
        low, high = found["total_interval"]
        say(f"Total: {found['total']:.9g} ({level} {low:.9g} to {high:.9g})")
    if found["missing"]:
        say("Missing units are assumed to be missing at random within their stratum.")
    print_table(list(found["strata"][0]), (list(row.values()) for row in found["strata"]))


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
        say(f"Measured at the start: {before:.6g}")
    if after is not None and best != start:
        # The model picks among measured points, so their readings are lucky ones.
        verdict = _verdict(found) if found["method"] == "local" else ""
        say(f"Measured at the recommendation: {after:.6g}{verdict}")
    elif best != start:
        around = "" if latest is None else f" The last trials around it gave {latest:.6g}."
        say(f"The recommendation is not measured yet.{around}")
    _print_expectations(found)
    if found["noise"]:
        say(f"One result is uncertain by about {found['noise']:.3g}.")


def _print_expectations(found: dict[str, Any]) -> None:
    def estimate(mean: float, interval: list[float]) -> str:
        low, high = interval
        return f"{mean:.6g} ({100 * found['level']:g}% interval {low:.6g} to {high:.6g})"

    for outcome, expected in found["expected"].items():
        say(f"Expected {outcome} at the recommendation: {estimate(**expected)}")
    if found["gain"] is not None and found["recommended"] != found["start"]:
        low, high = found["gain_interval"]
        verdict = "better" if low > 0 else "worse" if high < 0 else "not clearly better"
        gain = estimate(found["gain"], found["gain_interval"])
        say(f"Gain over the current setting: {gain}, so it is {verdict}.")


def _verdict(found: dict[str, Any]) -> str:
    if not (change := found["change"]):
        return ""
    word = "better" if (change > 0) == (found["goal"] == "maximize") else "worse"
    return f", which is {abs(change):.6g} {word}"


def _draw(found: dict[str, Any], readings: Any, path: Path) -> None:
    import pandas as pd

    from banditfw.experiments.drawing import draw_readings, draw_strata, figure_file

    with figure_file(path) as (ax,):
        if found["kind"] == "sample":
            draw_strata(ax, pd.DataFrame(found["strata"]).set_index("stratum"))
        else:
            draw_readings(ax, readings, maximize=found["goal"] == "maximize")
