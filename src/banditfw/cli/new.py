"""banditfw new"""

import secrets
from pathlib import Path
from typing import Annotated

from typer import Option

from banditfw.cli.options import Decimal, StudyFile, mark
from banditfw.cli.terminal import counted, say

Seed = Annotated[int | None, Option(min=0, help="Fixes the random choices. Default: a fresh one.")]


def sample(
    study: StudyFile,
    frame: Annotated[Path, Option(help="A table with a row for each unit of the population.")],
    id_column: Annotated[str, Option("--id", help="The column that names the units.")],
    strata: Annotated[str | None, Option(help="The column with each unit's group.")] = None,
    stratify_by: Annotated[
        str | None, Option(help="Or a column with a measure of size, to cut into strata.")
    ] = None,
    n_strata: Annotated[
        int | None, Option(min=1, max=1000, help="How many to cut. Default: 6.")
    ] = None,
    seed: Seed = None,
    decimal: Decimal = None,
) -> None:
    """Start estimating a population's mean from few draws."""
    from banditfw.studies.frame import read_frame
    from banditfw.studies.sample import create_sample
    from banditfw.studies.store import refuse_existing

    if bool(strata) == bool(stratify_by):
        raise ValueError("give either --strata COLUMN or --stratify-by COLUMN")
    if strata and n_strata:
        raise ValueError("--n-strata goes with --stratify-by, not with --strata")
    refuse_existing(study)
    n_cut = None if strata else n_strata or 6
    units = read_frame(frame, id_column, str(strata or stratify_by), n_cut, mark(decimal))
    create_sample(study, units, secrets.randbits(63) if seed is None else seed)
    groups = counted(len(units.strata.names), "stratum", "strata")
    say(f"Created {study}: {counted(len(units.ids), 'unit')} in {groups}.")


def optimize(
    study: StudyFile,
    variables: Annotated[
        Path,
        Option(help="A table with name, lower, upper and perhaps current, step and choices."),
    ],
    total: Annotated[float | None, Option(help="What the variables must add up to.")] = None,
    constraint: Annotated[
        list[str] | None,
        Option(help="Such as 'oil + wax <= 30' or 'nonzero(a, b, c) <= 2'. Repeatable."),
    ] = None,
    candidates: Annotated[Path | None, Option(help="A table of the only settings to try.")] = None,
    data: Annotated[
        Path | None, Option(help="Past results: a column for each variable, and value.")
    ] = None,
    outcomes: Annotated[
        list[str] | None,
        Option(help="Further outcomes to record beside value, with commas between."),
    ] = None,
    limit: Annotated[
        list[str] | None,
        Option(help="On a further outcome, such as 'viscosity <= 5000'. Repeatable."),
    ] = None,
    maximize: Annotated[bool, Option("--maximize", help="Higher values are better.")] = False,
    budget: Annotated[
        int | None, Option(min=1, help="The most trials. Default: 200 for each variable.")
    ] = None,
    max_step: Annotated[
        float | None, Option(help="Keep trials within this share of each range, such as 0.1.")
    ] = None,
    noise: Annotated[
        str, Option(help="noisy, exact, auto, or the standard deviation of a result.")
    ] = "noisy",
    drifting: Annotated[bool, Option("--drifting", help="Results change over time.")] = False,
    method: Annotated[str, Option(help="auto, model or local.")] = "auto",
    seed: Seed = None,
    decimal: Decimal = None,
) -> None:
    """Start looking for the best setting of some variables."""
    from banditfw.studies.creation import create_optimization, read_candidates
    from banditfw.studies.sheet import Sheet
    from banditfw.studies.variables import read_variables

    table = read_variables(variables, mark(decimal))
    setup, n_added = create_optimization(
        study,
        table,
        None if data is None else Sheet(data, mark(decimal), past=True),
        total=total,
        constraints=constraint or [],
        candidates=candidates and read_candidates(candidates, table, mark(decimal)),
        outcomes=[name for x in ",".join(outcomes or []).split(",") if (name := x.strip())],
        limits=limit or [],
        drifting=drifting,
        method=method.lower(),
        maximize=maximize,
        budget=budget,
        max_step=max_step,
        noise=_number_or_word(noise),
        seed=secrets.randbits(63) if seed is None else seed,
    )
    past = f", {counted(n_added, 'past result')}" * bool(n_added)
    size = counted(len(table.described), "variable")
    say(f"Created {study}: {size}{past}, up to {setup['budget']} trials.")
    if setup["outcomes"]:
        goal = "maximise" if maximize else "minimise"
        say(f"Sheets ask for value, the outcome to {goal}, and for {', '.join(setup['outcomes'])}.")


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.lower()
