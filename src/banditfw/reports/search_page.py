"""What the page of a search shows besides its summary."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from banditfw._core.types import Mask
from banditfw.reports import charts
from banditfw.reports.search import SearchFindings
from banditfw.search.campaign import Campaign
from banditfw.search.model.beliefs import stacked
from banditfw.search.model.diagnosis import Diagnosis, Validation
from banditfw.search.model.explanation import Explanation
from banditfw.search.model.prediction import Prediction
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Constraint
from banditfw.search.trials import History, TrialRecord, asked_column

_COLUMNS = 10  # that a printed page holds
_OPTIONS = 12  # that a chart holds
_ENOUGH_TO_JUDGE = 10  # results
_TRUST = (  # by the share of the variation that the model foresees
    (0.7, "The model predicts well, so its curves and its recommendation are a good guide."),
    (
        0.3,
        "The model sees the broad trends but misses much, so confirm the recommendation by a run.",
    ),
    (-np.inf, "The model hardly predicts better than the average, so take its curves as guesses."),
)


def details(campaign: Campaign, found: SearchFindings, where: list[Constraint]) -> dict[str, Any]:
    problem, history = campaign.problem, campaign.history()
    beliefs = campaign.beliefs(found.context)
    run = [row for row in campaign.trials.rows.values() if row.was_run]
    n_past = next((k for k, row in enumerate(run) if row.asked is not None), len(run))
    readings, maximize = np.array([row.value for row in run]), problem.options.maximize
    model = progress = None
    if run:
        barred = _barred(problem, run, where)
        aside = np.isin([row.id for row in run], found.suspects + found.stand_ins)
        progress = charts.progress(readings, barred, aside, n_past, maximize=maximize)
    if found.recommended and beliefs.can_predict():
        best, diagnosis = problem.layout.encode(found.recommended), Diagnosis(beliefs)
        why = Explanation(problem, beliefs, best, where, found.level)
        model = _model(problem, why, diagnosis.validation(found.level), best)
        model["course"] = charts.course(diagnosis.course(best)) if found.baseline else None
    rules = dict.fromkeys(c.text for c in problem.layout.constraints_with(where))
    return {
        "rules": [*rules, *(limit.text for limit in problem.limits)],
        "has_candidates": getattr(problem.layout, "candidates", None) is not None,
        "trials": list(_blocks(history, len(problem.layout.recorded))) if history.rows else [],
        "progress": progress,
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


def _barred(problem: Problem, run: list[TrialRecord], where: list[Constraint]) -> Mask:
    """Mark the results that break a constraint or a limit."""
    barred = ~problem.layout.region(where).contains(stacked(run, problem))
    for _, outcome, least, most in problem.limits:
        readings = np.array([row.outcomes.get(outcome, np.nan) for row in run])
        barred |= (readings < least) | (readings > most)
    barred |= [not problem.is_as_held(row.setting) for row in run]
    return barred & [row.status == "told" for row in run]


def _model(problem: Problem, why: Explanation, validation: Validation, best: Any) -> dict[str, Any]:
    layout = problem.layout
    bands = np.concatenate([[*c.prediction.low, *c.prediction.high] for c in why.curves] or [[0]])
    curves = []
    for j, points, values, is_log in why.curves:
        remark = ""
        if layout.system.unordered[j] and len(points) > _OPTIONS:
            remark = f"(the best {_OPTIONS} of {len(points)})"
            kept = np.lexsort([problem.sign * values.mean, points[:, j] != best[j]])[:_OPTIONS]
            points, values = points[kept], Prediction(*(x[kept] for x in values))
        places = [layout.cells(x)[j] for x in points]
        here = int(abs(points[:, j] - best[j]).argmin())
        ordered, limits = not layout.system.unordered[j], (bands.min(), bands.max())
        chart = charts.response(places, values, here, limits, ordered=ordered, is_log=is_log)
        curves.append((layout.names[j], chart, remark))
    return {
        "bounds": [(layout.names[j], side) for j, side in why.bounds()],
        "constraints": why.tight_constraints(),
        "limits": list(why.binding_limits()),
        "curves": curves,
        "margins": [(layout.names[j], _plain(a), b and _plain(b)) for j, a, b in why.margins()],
        "validation": charts.validation(validation),
        "refitted": validation.refitted,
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
