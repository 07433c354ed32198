"""What the page of a search shows besides its summary."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.reports import charts
from banditfw.reports.search import SearchFindings
from banditfw.search.campaign import Campaign
from banditfw.search.current import rescaled_current
from banditfw.search.decisions.effects import Effect, effects
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import Prediction, predict
from banditfw.search.model.rows import stacked
from banditfw.search.problem.goals import Goal
from banditfw.search.problem.problem import Problem
from banditfw.search.recommend.explanation import MAX_CURVES, Diagnosis, Explanation, Validation
from banditfw.search.space.constraints import Constraint
from banditfw.search.trials import History, TrialRecord, asked_column, column_of

_COLUMNS = 10  # the most columns on a printed page
_OPTIONS = 12  # the most options in a chart
_ENOUGH_TO_JUDGE = 10  # results
_TRUST = (  # by the cross-validated share of the variance that the model explains
    (0.7, "The model predicts well, so its curves and its recommendation are a good guide."),
    (
        0.3,
        "The model sees the broad trends but misses much, so confirm the recommendation by a run.",
    ),
    (-np.inf, "The model hardly predicts better than the average, so take its curves as guesses."),
)


def details(
    campaign: Campaign, found: SearchFindings, where: Sequence[Constraint]
) -> dict[str, Any]:
    problem, history = campaign.problem, campaign.history()
    posterior, model = campaign.posterior(found.context), None
    if found.recommended and len(posterior.known_goals) == len(found.goals) and posterior.modelled:
        model = _model(problem, posterior, found, where)
    rules = dict.fromkeys(c.text for c in problem.layout.constraints_with(where))
    return {
        "rules": [*rules, *(limit.text for limit in problem.outcomes.limits)],
        "formulas": problem.options.formulas,
        "has_candidates": getattr(problem.layout, "candidates", None) is not None,
        "trials": list(_blocks(history, len(problem.layout.recorded))) if history.rows else [],
        "progress": list(_progress(campaign, found, where)),
        "model": model,
    }


def _blocks(history: History, n_variables: int) -> Iterator[tuple[Any, list[Any]]]:
    """Cut the table into parts that fit a page, with the results first and the ticket in each."""
    table = [history.header, *history.rows]
    order = [*range(n_variables + 1, len(table[0])), *range(1, n_variables + 1)]
    order.sort(key=lambda j: j > n_variables and table[0][j].startswith(asked_column("")))
    for first in range(0, len(order), _COLUMNS):
        header, *rows = ([row[j] for j in [0, *order[first : first + _COLUMNS]]] for row in table)
        yield header, rows


def _progress(
    campaign: Campaign, found: SearchFindings, where: Sequence[Constraint]
) -> Iterator[str]:
    problem, run = campaign.problem, [row for row in campaign.trials.rows.values() if row.was_run]
    n_past = next((k for k, row in enumerate(run) if row.asked is not None), len(run))
    for goal in problem.outcomes.goals if run else ():
        readings = column_of(problem.outcomes, goal.outcome, run)
        failed = _failed(run)
        aside = np.isin([row.id for row in run], found.set_aside(goal.outcome))
        yield charts.progress(
            goal, readings, failed, _infeasible(problem, run, where), aside, n_past
        )


def _failed(run: list[TrialRecord]) -> Mask:
    return np.array([row.status == "failed" for row in run])


def _infeasible(problem: Problem, run: list[TrialRecord], where: Sequence[Constraint]) -> Mask:
    """Mark the results that break a constraint or a limit."""
    infeasible = ~problem.layout.region(where).contains(stacked(run, problem))
    for _, outcome, least, most in problem.outcomes.limits:
        readings = column_of(problem.outcomes, outcome, run)
        infeasible |= (readings < least) | (readings > most)
    infeasible |= [not problem.matches_dropped(row.setting) for row in run]
    return infeasible & ~_failed(run)


def _model(
    problem: Problem, posterior: Posterior, found: SearchFindings, where: Sequence[Constraint]
) -> dict[str, Any]:
    layout, (goal, *others) = problem.layout, problem.outcomes.goals
    best = layout.encode(found.recommended)
    why = Explanation(problem, posterior, best, where, found.level)
    diagnoses = {name: Diagnosis(posterior, name) for name in posterior.modelled}
    moved = (name for name in diagnoses if found.baseline and posterior.model(name).causes)
    measured = [x for x in posterior.predictable if x in problem.outcomes.measured]
    sizes = {x.outcome: x.effects for x in found.goals} | found.effects_on_limits
    holding = {x for own in sizes.values() for x, effect in own.items() if effect.matters == "yes"}
    sizes |= {x: effects(posterior, x, found.level) for x in measured if x not in sizes}
    strongest = {outcome: _strongest(x) for outcome, x in sizes.items()}
    n_curves = max(MAX_CURVES // max(len(measured), 1), 1)
    if problem.current is not None:
        holding |= set(itertools.compress(layout.names, best != problem.current))
    bounds = [(layout.names[j], side) for j, side in why.active_bounds()]
    mapped = (x for x in problem.outcomes.modelled_goals if len(strongest[x.outcome]) > 1)
    maps = [_map(problem, posterior, why, best, x, strongest[x.outcome][:2]) for x in mapped]
    margins = [] if others else why.marginal_gains(goal)
    return {
        "bounds": [(name, side) for name, side in bounds if name in holding],
        "constraints": why.tight_constraints(),
        "limits": list(why.binding_limits()),
        "trade_offs": list(_trade_offs(problem, posterior, found, where)),
        "courses": [
            charts.baseline_history(diagnoses[name].baseline_history(best), name) for name in moved
        ],
        "curves": {x: _curves(problem, why, best, x, strongest[x][:n_curves]) for x in measured},
        "maps": [x for x in maps if x],
        "margins": [(layout.names[j], _plain(a), b and _plain(b)) for j, a, b in margins],
        "checks": {name: _check(x.validation(found.level)) for name, x in diagnoses.items()},
    }


def _strongest(sizes: dict[str, Effect]) -> list[int]:
    """Return the places of the variables that may matter, the strongest first."""
    ranked = sorted(enumerate(sizes.values()), key=lambda x: (-x[1].size, -x[1].high))
    return [j for j, effect in ranked if effect.matters != "no"]


def _map(
    problem: Problem,
    posterior: Posterior,
    why: Explanation,
    best: Array,
    goal: Goal,
    pair: list[int],
) -> tuple[str, str] | None:
    """Return a caption and a chart. A choice goes down the side, where its names have room."""
    layout = problem.layout
    pair = sorted(pair, key=lambda j: layout.system.unordered[j])
    if (surface := why.surface(goal, pair, _OPTIONS)) is None:
        return None
    sides = []
    for j, levels, is_log in zip(pair, surface.levels, surface.is_log, strict=True):
        options = getattr(problem.variables[layout.names[j]], "options", None)
        labels = options and [options[int(place)] for place in levels]
        sides.append(charts.MapSide(layout.names[j], levels, labels, is_log))
    marks = {"run": posterior.points[posterior.told][:, pair], "recommended": best[None, pair]}
    if problem.current is not None:
        marks["current"] = problem.current[None, pair]
    caption = f"{goal.outcome} by {sides[0].name} and {sides[1].name}"
    return caption, charts.contours(sides, surface.values, goal, marks)


def _trade_offs(
    problem: Problem, posterior: Posterior, found: SearchFindings, where: Sequence[Constraint]
) -> Iterator[tuple[str, str]]:
    """Yield a description and a chart for each pair of goals."""
    goals, current = problem.outcomes.goals, rescaled_current(problem, where)
    front = np.array([problem.layout.encode(row) for row in found.front])

    def view(goal: Goal) -> charts.GoalView:
        def at(points: Any) -> Prediction:
            return predict(posterior, np.atleast_2d(points), goal.outcome, found.level)

        read = np.where(posterior.suspect(goal.outcome), np.nan, posterior.readings(goal.outcome))
        best = at(problem.layout.encode(found.recommended)).mean
        return charts.GoalView(
            goal, read, at(front), best, None if current is None else at(current).mean
        )

    for a, b in itertools.combinations(map(view, goals) if len(goals) > 1 else (), 2):
        yield f"{b.goal.outcome} against {a.goal.outcome}", charts.trade_off(a, b, len(goals) == 2)


def _curves(
    problem: Problem, why: Explanation, best: Array, outcome: str, variables: list[int]
) -> list[tuple[str, str, str]]:
    """Return a profile plot for each of these variables, all on one scale."""
    layout, curves = problem.layout, why.curves(outcome, variables)
    bands = np.concatenate([[*c.prediction.low, *c.prediction.high] for c in curves] or [[0]])
    goal = next((x for x in problem.outcomes.goals if x.outcome == outcome), Goal(outcome))
    drawn = []
    for j, points, values, is_log in curves:
        remark = ""
        if layout.system.unordered[j] and len(points) > _OPTIONS:
            remark = f"(the best {_OPTIONS} of {len(points)})"
            kept = np.lexsort([goal.losses(values.mean), points[:, j] != best[j]])[:_OPTIONS]
            points, values = points[kept], Prediction(*(x[kept] for x in values))
        places = [layout.cells(x)[j] for x in points]
        here = int(abs(points[:, j] - best[j]).argmin())
        ordered, limits = not layout.system.unordered[j], (bands.min(), bands.max())
        chart = charts.response(
            places, values, here, limits, goal.target, ordered=ordered, is_log=is_log
        )
        drawn.append((layout.names[j], chart, remark))
    return drawn


def _check(validation: Validation) -> dict[str, Any]:
    return {
        "chart": charts.validation(validation),
        "n": validation.measured.size,
        "explained": validation.explained,
        "covered": validation.covered,
        "trust": _trust(validation),
    }


def _plain(slope: Prediction) -> dict[str, Any]:
    return {"mean": float(slope.mean), "interval": [float(slope.low), float(slope.high)]}


def _trust(validation: Validation) -> str:
    if validation.measured.size < _ENOUGH_TO_JUDGE:
        return "There are too few results to judge the model, so take its curves as guesses."
    if np.isnan(validation.explained):
        return "All results are equal, so the model has nothing to go by."
    return next(sentence for least, sentence in _TRUST if validation.explained >= least)
