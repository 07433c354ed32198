"""What the report of an experiment shows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from banditfw._core.types import Mask
from banditfw.search.history import asked_column
from banditfw.search.model.beliefs import stacked
from banditfw.search.model.explanation import Explanation, Validation
from banditfw.search.model.prediction import Prediction, can_predict
from banditfw.search.setup import Setup
from banditfw.search.space.parsing import Constraint
from banditfw.search.trials import TrialRecord
from banditfw.studies.conduct import Round
from banditfw.studies.optimize import OptimizeStudy
from banditfw.studies.records import Rows
from banditfw.studies.report import charts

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


def content(study: OptimizeStudy, found: dict[str, Any], round: Round) -> dict[str, Any]:
    campaign = study.campaign()
    setup, beliefs, where = campaign.setup, campaign.beliefs(), study.constraints(campaign, round)
    header, *trials = study.trials(campaign.table.rows.values())
    run = [row for row in campaign.table.rows.values() if row.was_run]
    n_past = next((k for k, row in enumerate(run) if row.asked is not None), len(run))
    readings = np.array([row.value for row in run])
    shown: dict[str, Any] = {
        "variables": study.setup["variables"],
        "has_current": study.setup["current"] is not None,
        "rules": [*dict.fromkeys(c.text for c in setup.layout.constraints_with(where))],
        "limits": [limit.text for limit in setup.limits],
        "has_candidates": study.setup["candidates"] is not None,
        "trials": trials and list(_blocks([header, *trials], len(setup.layout.names))),
        "progress": run
        and charts.progress(readings, _barred(setup, run, where), n_past, maximize=setup.maximize),
        "model": None,
    }
    if not beliefs.told.any():
        shown["recommended"] = None
    elif found["recommended"] and can_predict(beliefs):
        best = setup.layout.vector("the recommendation", found["recommended"])
        shown["model"] = _model(
            setup, Explanation(setup, beliefs, best, where, found["level"]), best
        )
    return shown


def _blocks(table: Rows, n_variables: int) -> Iterator[tuple[Any, Rows]]:
    """Cut the table into parts that fit a page, with the results first and the ticket in each."""
    order = [*range(n_variables + 1, len(table[0])), *range(1, n_variables + 1)]
    order.sort(key=lambda j: j > n_variables and str(table[0][j]).startswith(asked_column("")))
    for first in range(0, len(order), _COLUMNS):
        header, *rows = ([row[j] for j in [0, *order[first : first + _COLUMNS]]] for row in table)
        yield header, list(rows)


def _barred(setup: Setup, run: list[TrialRecord], where: list[Constraint]) -> Mask:
    """Mark the results that break a constraint or a limit."""
    barred = ~setup.layout.region(where).contains(stacked(run, setup))
    for _, outcome, least, most in setup.limits:
        readings = np.array([row.outcomes.get(outcome, np.nan) for row in run])
        barred |= (readings < least) | (readings > most)
    return barred & [row.status == "told" for row in run]


def _model(setup: Setup, why: Explanation, best: Any) -> dict[str, Any]:
    layout, validation = setup.layout, why.validation()
    bands = np.concatenate([[*c.prediction.low, *c.prediction.high] for c in why.curves] or [[0]])
    curves = []
    for j, points, values in why.curves:
        remark = ""
        if layout.system.unordered[j] and len(points) > _OPTIONS:
            remark = f"(the best {_OPTIONS} of {len(points)})"
            kept = np.lexsort([setup.sign * values.mean, points[:, j] != best[j]])[:_OPTIONS]
            points, values = points[kept], Prediction(*(x[kept] for x in values))
        places, here = (
            [layout.cells(x)[j] for x in points],
            int(abs(points[:, j] - best[j]).argmin()),
        )
        ordered = not layout.system.unordered[j]
        chart = charts.response(places, values, here, (bands.min(), bands.max()), ordered=ordered)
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
