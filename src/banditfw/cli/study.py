"""The commands that work on a study."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import banditfw
from banditfw._core.files import claim, refuse_overwrite
from banditfw._core.messages import counted
from banditfw.cli import options as flag
from banditfw.cli.options import bounds_in, given
from banditfw.cli.terminal import note, print_summary, say


def ask(
    study: flag.StudyFile,
    n: Annotated[int, Option("-n", min=1, help="The most tickets to open.")] = 1,
    out: flag.Out = None,
    show: flag.Show = None,
    where: flag.Where = None,
    total: flag.Total = None,
    max_change: flag.MaxChange = None,
    context: flag.Context = None,
    confirm: Annotated[
        bool,
        Option("--confirm", help="Pair the recommendation with the current setting, to test it."),
    ] = False,
    weight: flag.Weights = None,
) -> None:
    """Open tickets, and write their sheet."""
    opened = banditfw.Study.open(study)
    round = given(where=where, total=total, max_change=max_change)
    more = given(show=show, context=context, confirm=confirm, weights=weight)
    sheet = opened.ask(n, out=out or sys.stdout, **round, **more)
    n_opened = sheet["ticket"].nunique()
    if out is not None or n_opened < n:
        note(f"Opened {counted(n_opened, 'ticket')}{f' in {out}' if out else ''}.")
    if n_opened < n:
        n_pending = len(opened.pending())
        waiting = counted(n_pending, "ticket is", "tickets are")
        nothing = "Nothing" if round else "The study is finished: nothing"
        if n_pending:
            note(f"No more can be asked while {waiting} pending.")
        else:
            note(f"{nothing} is left to ask.")


@flag.reads_files(without=("header", "match_case"))
def tell(
    study: flag.StudyFile,
    file: Annotated[Path, Argument(help="A sheet with its results filled in.")],
    correct: Annotated[
        bool, Option("--correct", help="Replace told values. The old ones stay in the history.")
    ] = False,
    as_made: Annotated[
        bool, Option("--as-made", help="Take the sheet's settings or shares as really used.")
    ] = False,
    new_runs: Annotated[
        bool, Option("--new-runs", help="Rows without a ticket are new, though they equal others.")
    ] = False,
    date: Annotated[
        str | None, Option(help="When the trials were run, or the column that says so.")
    ] = None,
    ticket: Annotated[
        int | None, Option(min=1, help="In a split test, the wave of rows that name none.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Enter a sheet's results, all of them or none.

    An empty value stays pending. Write `missing` for non-response in a sample, and `failed` for a
    failed trial. In an optimisation, a row without a ticket adds a result that was not asked for.
    A split test takes visitors with conversions, or with mean and sd, for each arm. Or give it a
    log, with an arm and a value for each visitor.
    """
    from banditfw.studies.sheet import Intent
    from banditfw.studies.study import Study

    intent = Intent(correct, as_made, new_runs, ticket=ticket)
    told, n_noted = Study.open(study)._tell(file, intent, date, reading)
    more = {
        "added without a ticket": told.added,
        "corrected" if correct else "completed": told.corrected,
        "already told": told.repeated,
        "with a new note": n_noted,
    }
    besides = "".join(f", {n} {what}" for what, n in more.items() if n)
    say(f"Told {counted(told.new, 'result')}{besides}; {told.pending} pending.")


def pending(study: flag.StudyFile, out: flag.Out = None, show: flag.Show = None) -> None:
    """Write the open tickets as a sheet again."""
    banditfw.Study.open(study)._pending(show or (), out or sys.stdout)  # without loading pandas


def discard(
    study: flag.StudyFile,
    tickets: Annotated[list[int], Argument(help="The tickets' numbers.")],
    undo: Annotated[bool, Option("--undo", help="Open discarded tickets again.")] = False,
) -> None:
    """Give up tickets that were never tried. They use up no budget."""
    n_tickets = banditfw.Study.open(study).discard(tickets, undo=undo)
    say(f"{'Reopened' if undo else 'Discarded'} {counted(n_tickets, 'ticket')}.")


def export(
    study: flag.StudyFile,
    out: flag.Out = None,
    history: Annotated[
        bool, Option("--history", help="List every entry as typed, and every amendment.")
    ] = False,
) -> None:
    """Write every result as a table.

    In a sample, each comes with the number of units that it stands for.
    """
    banditfw.Study.open(study).history(entries=history, out=out or sys.stdout)


@flag.reads_files(without=("header", "day_first", "match_case"))
def predict(
    study: flag.StudyFile,
    sheet: Annotated[Path, Argument(help="A table with a column for each variable.")],
    level: flag.Level = None,
    out: flag.Out = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict the outcomes of some settings, and their gains."""
    options = given(level=level, out=out or sys.stdout)
    n_rows = len(banditfw.Study.open(study).predict(sheet, **options, **reading))
    if out is not None:
        note(f"Predicted {counted(n_rows, 'setting')} in {out}.")


def report(
    study: flag.StudyFile,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
    plot: Annotated[Path | None, Option(help="Also draw it, to a .png, .pdf or .svg.")] = None,
    level: flag.Level = None,
    where: flag.Where = None,
    total: flag.Total = None,
    max_change: flag.MaxChange = None,
    context: flag.Context = None,
    weight: flag.Weights = None,
    by: Annotated[str | None, Option(help="A column of the frame, for sub-groups.")] = None,
    outcome: Annotated[str | None, Option(help="Which outcome. Default: the first.")] = None,
    difference: Annotated[str | None, Option(help="Two outcomes a,b, for a less b.")] = None,
    ratio: Annotated[str | None, Option(help="Two outcomes a,b, for a over b.")] = None,
    quantile: Annotated[
        float | None, Option(help="In place of the mean; 0.5 is the median.")
    ] = None,
    adjust: Annotated[
        list[str] | None, Option(help="A column that non-response goes with. Repeatable.")
    ] = None,
    anytime: Annotated[
        bool, Option("--anytime", help="Give intervals that hold however often you look.")
    ] = False,
    rank: Annotated[bool, Option("--rank", help="Say which outcomes could be the best.")] = False,
    maximize: flag.Maximize = None,
    classifier: Annotated[
        str | None, Option(help="A column of 0/1 verdicts, for its precision, recall and F1.")
    ] = None,
    bounds: flag.Bounds = None,
    decimal: flag.Decimal = None,
    tolerable: flag.Tolerable = None,
    relative: Annotated[
        bool | None,
        Option("--relative/--absolute", help="A split test's lifts in percent, or as differences."),
    ] = None,
    out: Annotated[Path | None, Option(help="Also write it in full, to one .html file.")] = None,
    half_width: Annotated[
        float | None, Option(help="A precision for which that file estimates the draws needed.")
    ] = None,
) -> None:
    """Show the recommended setting, the winner or the estimate."""
    refuse_overwrite(plot, study)
    if plot is not None:
        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise ValueError(f"{plot} must end in .png, .pdf or .svg")
        from banditfw.reports.drawing import PICTURE

        claim(plot, PICTURE)
    if half_width is not None and out is None:
        raise ValueError("--half-width goes with --out")
    question = given(level=level, where=where, total=total, max_change=max_change, by=by)
    question |= given(outcome=outcome, difference=difference, ratio=ratio, tolerable=tolerable)
    question |= given(bounds=bounds_in(bounds), context=context, weights=weight)
    question |= given(quantile=quantile, adjust=adjust, anytime=anytime or None, decimal=decimal)
    question |= given(
        rank=rank or None, maximize=maximize, classifier=classifier, relative=relative
    )
    opened = banditfw.Study.open(study)
    found = opened._write_report(out, half_width, question) if out else opened._findings(question)
    if plot is not None:
        _draw(found, opened, plot)
    summary = found.summary()
    if as_json:
        print(json.dumps(found.as_json(), indent=2))
    else:
        print_summary(summary)
    for warning in summary.warnings:
        note(f"warning: {warning}")


def _draw(found: Any, study: Any, path: Path) -> None:
    import pandas as pd

    from banditfw.reports.drawing import draw_readings, draw_strata, figure_file

    if found.kind == "split":
        from banditfw.reports.split_page import draw_lifts

        with figure_file(path) as (ax,):
            draw_lifts(ax, found)
        return
    if found.kind == "sample":
        with figure_file(path) as (ax,):
            draw_strata(ax, pd.DataFrame(found.strata).set_index("stratum"))
        return
    history = study.history()
    with figure_file(path, len(found.goals)) as axes:
        for ax, goal in zip(axes, found.goals, strict=True):
            draw_readings(
                ax,
                history[goal.outcome].to_numpy(float),
                maximize=goal.goal == "maximize",
                target=goal.target,
                name=goal.outcome,
                failed=(history["status"] == "failed").to_numpy(),
                suspect=history["ticket"].isin(found.set_aside(goal.outcome)).to_numpy(),
            )
