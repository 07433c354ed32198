"""banditfw report"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from banditfw.cli.options import (
    Limits,
    MaxChange,
    StudyFile,
    Total,
    Where,
    bounds_in,
    refuse_overwrite,
    round_from,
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
) -> None:
    """Show the estimate, or the recommended setting."""
    from banditfw._core import checks
    from banditfw.studies.opening import open_study
    from banditfw.studies.study import Question

    refuse_overwrite(plot, study)
    if plot is not None and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{plot} must end in .png, .pdf or .svg")
    question = Question(by, outcome, difference, ratio, bounds_in(bounds), tolerable)
    with open_study(study) as opened:
        found = {"kind": opened.setup["kind"], "seed": opened.setup["seed"]}
        level = checks.probability("--level", level)
        found |= opened.report(level, round_from(where, total, max_change), question)
    readings = found.pop("readings", None)
    if plot is not None:
        _draw(found, readings, plot)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        print_report(found)
    for warning in found.get("warnings", ()):
        note(f"warning: {warning}")


def _draw(found: dict[str, Any], readings: Any, path: Path) -> None:
    import pandas as pd

    from banditfw.experiments.drawing import draw_readings, draw_strata, figure_file

    with figure_file(path) as (ax,):
        if found["kind"] == "sample":
            draw_strata(ax, pd.DataFrame(found["strata"]).set_index("stratum"))
        else:
            draw_readings(ax, readings, maximize=found["goal"] == "maximize")
