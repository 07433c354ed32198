"""The commands that set a study up, and change how it is set up."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from banditfw.cli import options as flag
from banditfw.cli.options import (
    bounds_in,
    formulas_in,
    given,
    names_in,
    number_or_word,
    shares_in,
    total_in,
)
from banditfw.cli.terminal import say
from banditfw.tables.options import read_options

Seed = Annotated[int | None, Option(min=0, help="Fixes the random choices. Default: a fresh one.")]


@flag.reads_files(without=("header", "day_first"))
def sample(
    study: flag.StudyFile,
    frame: Annotated[Path, Option(help="A table with a row for each unit of the population.")],
    id_column: Annotated[
        str | None,
        Option("--id", help="The column that names the units. Default: number the rows."),
    ] = None,
    strata: Annotated[
        list[str] | None, Option(help="A column with each unit's group. Several are crossed.")
    ] = None,
    predict: Annotated[
        list[str] | None, Option(help="A column that predicts the outcome. Repeatable.")
    ] = None,
    size: Annotated[
        str | None, Option(help="A column that the outcome is about proportional to.")
    ] = None,
    budget: Annotated[int | None, Option(min=2, help="The most draws. --size needs it.")] = None,
    outcomes: Annotated[
        list[str] | None, Option(help="Columns to fill in, in place of value, with commas between.")
    ] = None,
    bounds: flag.Bounds = None,
    audit: Annotated[
        str | None, Option(help="The column of book values, to bound a ledger's misstatement.")
    ] = None,
    tolerable: flag.Tolerable = None,
    expected: Annotated[
        str | None, Option(help="Its expected misstatement. These two choose the budget.")
    ] = None,
    data: Annotated[
        Path | None,
        Option(help="Results that you have already: ids, and a column for each outcome."),
    ] = None,
    random: Annotated[
        bool, Option("--random", help="They are a simple random sample of the frame.")
    ] = False,
    stratify_by: Annotated[
        str | None, Option(help="Or a column with a measure of size, to cut into strata.")
    ] = None,
    n_strata: Annotated[
        int | None, Option(min=1, max=1000, help="How many to cut. Default: 6.")
    ] = None,
    seed: Seed = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Start estimating a population's mean or total from few draws, or start an audit."""
    from banditfw.studies.samples.start import start_sample

    design = given(id=id_column, strata=strata, predict=predict, size=size, budget=budget)
    design |= given(outcomes=names_in(outcomes), bounds=bounds_in(bounds), audit=audit)
    design |= given(stratify_by=stratify_by, n_strata=n_strata, data=data, random=random)
    design |= given(tolerable=tolerable, expected=expected)
    for sentence in start_sample(study, frame, read_options(**reading), seed=seed, **design):
        say(sentence)


@flag.reads_files(without=("header", "match_case"))
def optimize(
    study: flag.StudyFile,
    variables: Annotated[
        Path,
        Option(
            help="A table with name, lower, upper; perhaps current, step, choices, scale, role."
        ),
    ],
    total: flag.StandingTotal = None,
    constraint: flag.Constraints = None,
    candidates: flag.Candidates = None,
    descriptors: flag.Descriptors = None,
    data: Annotated[
        Path | None, Option(help="Past results: a column for each variable and outcome.")
    ] = None,
    date: Annotated[
        str | None, Option(help="The column with their dates. Default: the one column of dates.")
    ] = None,
    fill: Annotated[
        list[str] | None, Option(help="What a variable was where they lack it, as in wax=0.")
    ] = None,
    outcomes: flag.Outcomes = None,
    limit: flag.Limits = None,
    goal: flag.Goals = None,
    formula: flag.Formulas = None,
    maximize: flag.Maximize = None,
    budget: flag.Budget = None,
    max_step: flag.MaxStep = None,
    noise: flag.Noise = None,
    drifting: flag.Drifting = None,
    method: flag.Method = None,
    seed: Seed = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Start looking for the best setting of some variables.

    By default results are noisy, lower ones are better, and there may be 200 trials.
    """
    from banditfw.studies.searches.start import start_search

    options = total_in(total) | given(constraints=constraint, candidates=candidates, data=data)
    options |= given(outcomes=names_in(outcomes), limits=limit, maximize=maximize, budget=budget)
    options |= given(max_step=max_step, noise=number_or_word(noise), drifting=drifting)
    options |= given(method=number_or_word(method), date=date, fill=fill)
    options |= given(descriptors=descriptors, goals=goal, formulas=formulas_in(formula))
    for sentence in start_search(study, variables, read_options(**reading), seed=seed, **options):
        say(sentence)


def split(
    study: flag.StudyFile,
    arms: Annotated[
        list[str], Option(help="Their names, with commas between. The first is the control.")
    ],
    visitors: Annotated[
        int | None, Option(min=1, help="The planned total, where the intervals are sharpest.")
    ] = None,
    lower: flag.Lower = None,
    upper: flag.Upper = None,
    maximize: flag.Maximize = None,
    seed: Seed = None,
) -> None:
    """Start sharing visitors among variants, to find the best. By default higher is better."""
    from banditfw.studies.splits.start import start_split

    bounds = given(lower=shares_in("lower", lower), upper=shares_in("upper", upper))
    options = given(visitors=visitors, maximize=maximize, seed=seed)
    for sentence in start_split(study, names_in(arms), **bounds, **options):
        say(sentence)


@flag.reads_files(without=("header", "day_first", "match_case"))
def amend(
    study: flag.StudyFile,
    variables: Annotated[
        Path | None, Option(help="A table of all the variables from now on, as for new.")
    ] = None,
    fill: Annotated[
        list[str] | None,
        Option(help="What a new variable was so far, or a dropped one stays at, as in wax=0."),
    ] = None,
    rename: Annotated[
        list[str] | None, Option(help="A variable's new name, as in temp=temperature.")
    ] = None,
    budget: flag.Budget = None,
    constraint: flag.Constraints = None,
    limit: flag.Limits = None,
    drop: Annotated[
        list[str] | None,
        Option(
            help="The text of a constraint, limit or goal, a formula's name, "
            "or total, max-step or candidates."
        ),
    ] = None,
    total: flag.StandingTotal = None,
    candidates: flag.Candidates = None,
    descriptors: flag.Descriptors = None,
    ingredient: Annotated[
        list[str] | None, Option(help="A variable that joins the total, or the one fixed sum.")
    ] = None,
    outcomes: flag.Outcomes = None,
    goal: flag.Goals = None,
    formula: flag.Formulas = None,
    maximize: flag.Maximize = None,
    max_step: flag.MaxStep = None,
    noise: flag.Noise = None,
    drifting: flag.Drifting = None,
    method: flag.Method = None,
    add: Annotated[list[str] | None, Option(help="New arms of a split test.")] = None,
    retire: Annotated[list[str] | None, Option(help="Arms that get no more visitors.")] = None,
    lower: flag.Lower = None,
    upper: flag.Upper = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Change a study. Every result and every open ticket stays.

    What is not mentioned stays as it is. --constraint, --limit, --goal, --formula and --outcomes
    add to what there is. They, --ingredient, --fill, --rename and --drop are repeatable.
    """
    from banditfw.studies.study import Study

    changes = given(domain=variables, fill=fill, budget=budget, add_constraints=constraint)
    changes |= given(rename=rename, add_limits=limit, drop=drop, candidates=candidates)
    changes |= total_in(total) | given(add_ingredients=ingredient, descriptors=descriptors)
    changes |= given(outcomes=names_in(outcomes), maximize=maximize, max_step=max_step)
    changes |= given(noise=number_or_word(noise), drifting=drifting, method=number_or_word(method))
    changes |= given(add_goals=goal, formulas=formulas_in(formula))
    changes |= given(add=names_in(add), retire=names_in(retire))
    changes |= given(lower=shares_in("lower", lower), upper=shares_in("upper", upper))
    for sentence in Study.open(study).amend(**reading, **changes) or ["Nothing changed."]:
        say(sentence)
