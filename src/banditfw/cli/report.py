"""banditfw report"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import banditfw
from banditfw._core.files import refuse_overwrite
from banditfw.cli.options import (
    Limits,
    MaxChange,
    StudyFile,
    Total,
    Where,
    bounds_in,
)
from banditfw.cli.report_text import print_report
from banditfw.cli.terminal import note


def report(
    study: StudyFile,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
    plot: Annotated[Path | None, Option(help="Also draw it, to a .png, .pdf or .svg.")] = None,
    level: Annotated[float, Option(help="The confidence level of the intervals.")] = 0.95,
    where: Where = None,
    total: Total = None,
    max_change: MaxChange = None,
    by: Annotated[str | None, Option(help="A column of the frame, for sub-groups.")] = None,
    outcome: Annotated[str | None, Option(help="Which outcome. Default: the first.")] = None,
    difference: Annotated[str | None, Option(help="Two outcomes a,b, for a less b.")] = None,
    ratio: Annotated[str | None, Option(help="Two outcomes a,b, for a over b.")] = None,
    bounds: Limits = None,
    tolerable: Annotated[
        str | None, Option(help="An audit's tolerable overstatement, such as 50000 or 2%.")
    ] = None,
    out: Annotated[Path | None, Option(help="Also write it in full, to one .html file.")] = None,
    half_width: Annotated[
        float | None, Option(help="A precision for which that file estimates the draws needed.")
    ] = None,
) -> None:
    """Show the estimate, or the recommended setting."""
    refuse_overwrite(plot, study)
    if plot is not None and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{plot} must end in .png, .pdf or .svg")
    if half_width is not None and out is None:
        raise ValueError("--half-width goes with --out")
    question: dict[str, Any] = {
        "level": level,
        "where": where or (),
        "total": total,
        "max_change": max_change,
        "by": by,
        "outcome": outcome,
        "difference": difference,
        "ratio": ratio,
        "bounds": bounds_in(bounds),
        "tolerable": tolerable,
    }
    opened = banditfw.Study.open(study)
    found = opened.report(**question)
    if plot is not None:
        _draw(found, opened, plot)
    if out is not None:
        opened.write_report(out, half_width=half_width, **question)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        print_report(found)
    for warning in found.get("warnings", ()):
        note(f"warning: {warning}")


def _draw(found: dict[str, Any], study: Any, path: Path) -> None:
    import pandas as pd

    from banditfw.drawing import draw_readings, draw_strata, figure_file

    with figure_file(path) as (ax,):
        if found["kind"] == "sample":
            draw_strata(ax, pd.DataFrame(found["strata"]).set_index("stratum"))
        else:
            readings = study.history()["value"].to_numpy()
            draw_readings(ax, readings, maximize=found["goal"] == "maximize")
