"""banditfw new"""

from pathlib import Path
from typing import Annotated

from typer import Option

from banditfw.cli.options import Decimal, Limits, Percent, StudyFile, Tab, bounds_in, names_in
from banditfw.cli.terminal import counted, say

Seed = Annotated[int | None, Option(min=0, help="Fixes the random choices. Default: a fresh one.")]


def sample(
    study: StudyFile,
    frame: Annotated[Path, Option(help="A table with a row for each unit of the population.")],
    id_column: Annotated[str, Option("--id", help="The column that names the units.")],
    strata: Annotated[
        list[str] | None, Option(help="A column with each unit's group. Several are crossed.")
    ] = None,
    predict: Annotated[
        list[str] | None, Option(help="A column that predicts the outcome. Repeatable.")
    ] = None,
    size: Annotated[
        str | None, Option(help="A column that the outcome is about proportional to.")
    ] = None,
    budget: Annotated[
        int | None, Option(min=2, help="The most draws. --size and --audit need it.")
    ] = None,
    outcomes: Annotated[
        list[str] | None, Option(help="Columns to fill in, in place of value, with commas between.")
    ] = None,
    bounds: Limits = None,
    audit: Annotated[
        str | None, Option(help="The column of book values, to bound a ledger's overstatement.")
    ] = None,
    stratify_by: Annotated[
        str | None, Option(help="Or a column with a measure of size, to cut into strata.")
    ] = None,
    n_strata: Annotated[
        int | None, Option(min=1, max=1000, help="How many to cut. Default: 6.")
    ] = None,
    seed: Seed = None,
    decimal: Decimal = None,
    percent: Percent = None,
    tab: Tab = None,
) -> None:
    """Start estimating a population's mean or total from few draws, or start an audit."""
    from banditfw.studies.study import Study, describe

    made = describe(
        Study.sample(
            study,
            frame,
            id=id_column,
            strata=strata or (),
            predict=predict or (),
            size=size,
            budget=budget,
            outcomes=names_in(outcomes),
            bounds=bounds_in(bounds),
            audit=audit,
            stratify_by=stratify_by,
            n_strata=n_strata,
            seed=seed,
            decimal=decimal,
            percent=percent,
            tab=tab or (),
        )
    )
    sizes, plan = made["sizes"], made["audit"]
    if not plan:
        groups = counted(len(sizes), "stratum", "strata")
        say(f"Created {study}: {counted(sum(sizes), 'unit')} in {groups}.")
        return
    draws = f"{len(plan['units'])} to examine, {plan['whole']} of them taken whole"
    say(f"Created {study}: {counted(sum(sizes) + plan['excluded'], 'item')}, {draws}.")
    say("Under value, enter the overstatement: book less audited amount, or 0.")
    if plan["excluded"]:
        say(f"{counted(plan['excluded'], 'item')} booked at 0 or less cannot be drawn.")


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
    percent: Percent = None,
    tab: Tab = None,
) -> None:
    """Start looking for the best setting of some variables."""
    from banditfw.studies.study import Study, describe

    setup = describe(
        Study.optimize(
            study,
            variables,
            total=total,
            constraints=constraint or (),
            candidates=candidates,
            data=data,
            outcomes=names_in(outcomes),
            limits=limit or (),
            drifting=drifting,
            method=method.lower(),
            maximize=maximize,
            budget=budget,
            max_step=max_step,
            noise=_number_or_word(noise),
            seed=seed,
            decimal=decimal,
            percent=percent,
            tab=tab or (),
        )
    )
    past = f", {counted(setup['n_tickets'], 'past result')}" * bool(setup["n_tickets"])
    size = counted(len(setup["variables"]), "variable")
    say(f"Created {study}: {size}{past}, up to {setup['budget']} trials.")
    if setup["outcomes"]:
        goal = "maximise" if maximize else "minimise"
        say(f"Sheets ask for value, the outcome to {goal}, and for {', '.join(setup['outcomes'])}.")


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.lower()
