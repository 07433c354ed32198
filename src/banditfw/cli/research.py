"""The commands compare and reproduce."""

import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import banditfw
from banditfw._core.files import Output, claim, holding, refuse_overwrite, writing
from banditfw._core.messages import counted
from banditfw.cli.options import Workers, reads_files
from banditfw.cli.terminal import note, print_table, say
from banditfw.tables.options import read_options

if TYPE_CHECKING:
    from banditfw.online.feedback.kinds import Feedback
    from banditfw.research.problems import RaceProblem

MAX_HORIZON = 1_000_000
RESULTS = Path("results")
_RACE = Output("a table of compare", holding(b"oracle_calls"))

Reading = StrEnum("Reading", ["gradient", "one-point", "two-point", "forward"])
SetName = StrEnum("SetName", ["simplex", "l1", "l2", "box"])


@reads_files(without=("columns", "day_first", "match_case"))
def compare(
    file: Annotated[Path | None, Argument(help="A table with a row for each round.")] = None,
    prices: Annotated[bool, Option("--prices", help="The rows are prices.")] = False,
    relatives: Annotated[
        bool, Option("--relatives", help="The rows are price relatives, whatever they look like.")
    ] = False,
    costs: Annotated[bool, Option("--costs", help="The rows are linear costs.")] = False,
    targets: Annotated[bool, Option("--targets", help="The rows are points to be near.")] = False,
    domain: Annotated[
        SetName | None, Option(help="The set. Default: simplex for costs, l2 for targets.")
    ] = None,
    radius: Annotated[
        float | None, Option(help="Its size. Default: 1, or a ball that holds every target.")
    ] = None,
    problem: Annotated[
        str | None,
        Option(help="Instead of a file: digits, linear, quadratic, shift, simplex or completion."),
    ] = None,
    horizon: Annotated[
        int | None, Option(min=1, max=MAX_HORIZON, help="Rounds of that problem. Default: 10000.")
    ] = None,
    columns: Annotated[
        str | None, Option(help="The columns to use, with commas. Default: all that hold numbers.")
    ] = None,
    learner: Annotated[
        list[str] | None,
        Option(
            help="adaptive, algorithm1, algorithm2, algorithm3, scheduled, blocked or projected. "
            "Repeat it, or use commas. Default: the first four, with algorithm2 only for targets."
        ),
    ] = None,
    feedback: Annotated[Reading | None, Option(help="Default: each learner's own.")] = None,
    seeds: Annotated[int, Option(min=1, max=10_000, help="Runs for each learner.")] = 5,
    out: Annotated[Path, Option(help="The folder for regret.png and regret.csv.")] = RESULTS,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, Option(help="Instead of local processes, the address of a Dask scheduler.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Race online learners on a table or a built-in problem.

    Without a flag that says otherwise, the rows are price relatives.
    """
    flags = {"prices": prices, "relatives": relatives, "costs": costs, "targets": targets}
    kinds = [kind for kind, given in flags.items() if given]
    if (file is None) == (problem is None):
        raise ValueError("give either a FILE or --problem NAME, such as --problem digits")
    if len(kinds) > 1:
        raise ValueError(f"--{kinds[0]} and --{kinds[1]} exclude each other")
    if file is None:
        if kinds or domain or columns or radius is not None:
            raise ValueError("a built-in --problem has its own losses and its own set")
        title = str(problem)
        race = _built_in(str(problem), horizon or 10_000)
    else:
        from banditfw._core import checks
        from banditfw.research.problems import read_series, user_problem
        from banditfw.tables.read import read_table

        if horizon is not None:
            raise ValueError("--horizon is for built-in problems: a file has a round in each row")
        radius = None if radius is None else checks.positive("--radius", radius)
        refuse_overwrite(out / "regret.csv", file)
        chosen = [name.strip() for name in columns.split(",")] if columns else []
        series = read_series(read_table(file, read_options(**reading)), chosen)
        title, race = file.name, user_problem(series, kinds[0] if kinds else None, domain, radius)
        if series.labels:
            note(f"Set aside as labels: {', '.join(column.name for column in series.labels)}.")
        if series.newest_first:
            note("The dates run backwards, so the last row is played first.")
    names = [name.strip().lower() for given in learner or [] for name in given.split(",")]
    learners = _learners(race, names, _feedback(feedback))
    from banditfw.reports.drawing import PICTURE

    claim(out / "regret.csv", _RACE), claim(out / "regret.png", PICTURE)
    out.mkdir(parents=True, exist_ok=True)
    options: dict[str, Any] = {"seeds": seeds, "workers": workers, "scheduler": scheduler}
    frame = banditfw.compare(learners, race.losses, progress=True, **options)
    say(f"{title}: {race.losses.horizon} rounds on {race.domain!r}")
    say(f"Medians over {counted(seeds, 'seed')}")
    _report(title, frame, out)


def _built_in(name: str, horizon: int) -> "RaceProblem":
    import numpy as np

    from banditfw.research.problems import BUILT_IN

    if name.lower() not in BUILT_IN:
        raise ValueError(f"there is no problem {name!r}; choose from {', '.join(BUILT_IN)}")
    return BUILT_IN[name.lower()](horizon, np.random.default_rng(0))


def _feedback(name: str | None) -> "Feedback | None":
    from banditfw import ForwardDifference, Gradient, OnePoint, TwoPoint

    kinds = (Gradient(), OnePoint(), TwoPoint(), ForwardDifference())
    return dict(zip(map(str, Reading), kinds, strict=True)).get(str(name))


def _learners(
    problem: "RaceProblem", names: list[str], feedback: "Feedback | None"
) -> dict[str, Any]:
    from banditfw.research.problems import ENTRANTS, default_entrants, enter

    for name in names:
        if name not in ENTRANTS:
            raise ValueError(f"there is no learner {name!r}; choose from {', '.join(ENTRANTS)}")
    entrants = names or default_entrants(problem)
    learners = {name: partial(enter, name, problem, feedback) for name in entrants}
    for build in learners.values():
        build(0)  # a mismatch should show before the race, not in the middle of it
    return learners


def _report(title: str, frame: Any, out: Path) -> None:
    from banditfw.reports.drawing import figure_file, literal

    last = frame[frame["round"] == frame["round"].max()].groupby("learner", sort=False).median()
    rows = last.itertuples()
    shown = (
        (x.Index, x.loss, x.regret, f"{x.seconds:.3f}", int(x.evaluations), int(x.oracle_calls))
        for x in rows
    )
    headings = ["learner", "total loss", "regret", "time (s)", "evaluations", "oracle calls"]
    print_table(headings, shown)
    with writing(out / "regret.csv", _RACE) as draft:
        frame.to_csv(draft, index=False)
    with figure_file(out / "regret.png") as (ax,):
        banditfw.plot_comparison(frame, ax).set_title(literal(title))
    say(f"Wrote {out / 'regret.png'} and {out / 'regret.csv'}")


def reproduce(
    names: Annotated[
        list[str] | None,
        Argument(
            help="figure1, figure1-regret, well-posed, large-matrix, regret-rates, quantiles, "
            "estimates, ucb-rates or three-phases. Default: all."
        ),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Few seeds and short horizons.")] = False,
    out: Annotated[Path, Option(help="The folder for the figures, tables and summary.")] = RESULTS,
    workers: Workers = None,
) -> None:
    """Run the papers' experiments again.

    It sets each claim beside what is measured.
    """
    from banditfw.research.reproduce.experiment import Effort
    from banditfw.research.reproduce.run import (
        EXPERIMENTS,
        claim_files,
        run_experiment,
        write_summary,
    )

    chosen = list(dict.fromkeys(name.lower() for name in names or EXPERIMENTS))
    for name in chosen:
        if name not in EXPERIMENTS:
            known = ", ".join(EXPERIMENTS)
            raise ValueError(f"there is no experiment {name!r}; choose from {known}")
    claim_files(chosen, out)
    out.mkdir(parents=True, exist_ok=True)
    effort, found = Effort(quick, workers, progress=sys.stderr.isatty()), {}
    for number, name in enumerate(chosen, 1):
        note(f"Running {name} ({number} of {len(chosen)}; a first run compiles)")
        found[name] = run_experiment(name, effort, out)
        write_summary(found, effort, out / "summary.md")
        for each in found[name].claims:
            verdict = "tie" if each.is_tie else "yes" if each.holds else "NO "
            say(f"  {verdict}  {each.statement}: {each.measured}")
    say(f"Wrote {out / 'summary.md'}, and a PNG and a CSV for each experiment.")
