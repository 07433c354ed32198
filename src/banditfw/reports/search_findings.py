"""Gather what a search has found."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from banditfw._core.display import figure
from banditfw._core.messages import counted
from banditfw._core.types import Array, Mask
from banditfw.reports.search import Confirmed, Expected, SearchFindings
from banditfw.reports.summary import Amended
from banditfw.search.campaign import Campaign
from banditfw.search.confirmation import Confirmation
from banditfw.search.current import allowed_current, like_for_like
from banditfw.search.gain import Gain, gain_of
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.diagnosis import Diagnosis
from banditfw.search.model.prediction import Prediction, gains, predict
from banditfw.search.model.totals import at_any_total, totals_vary
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Constraint
from banditfw.search.space.variables import Range
from banditfw.search.trials import TrialRecord


def search_findings(
    campaign: Campaign,
    level: float,
    where: Sequence[Constraint],
    context: Any,
    seed: int,
    amendments: list[Amended],
) -> SearchFindings:
    problem, trials, found = campaign.problem, campaign.trials, campaign.recommend(where, context)
    best, beliefs = None if found.doubt else found.point, campaign.beliefs(context)
    is_local, modelled = campaign.method == "local", dict[str, Any]()
    is_exact_descent = is_local and found.noise == 0  # its readings need no model
    if beliefs.can_predict() and not is_exact_descent:
        modelled = _of_readings(beliefs)
        modelled |= {} if best is None else _of_best(campaign, beliefs, best, level, where)
    run = [row for row in trials.rows.values() if row.was_run]
    set_aside = beliefs.set_aside if modelled else set()
    trusted = [row for row in run if row.id not in set_aside]
    start = problem.start if problem.current is None else problem.current
    before = _mean_at(trusted, start, problem, beliefs.context, problem.options.x0)
    after = _mean_at(trusted, best, problem, beliefs.context)
    n_steps, rescaled = campaign.n_steps if is_local else 0, _rescaled(problem, where)
    counts: Any = {x: trials.counts[x] for x in ("told", "pending", "failed", "discarded")}
    return SearchFindings(
        seed=seed,
        level=level,
        amendments=amendments,
        **counts,
        added=len(run) - trials.n_run,
        goal="maximize" if problem.options.maximize else "minimize",
        method=campaign.method,
        budget=problem.budget,
        done=campaign.ending is not None,
        allowed={name: _allowed(variable) for name, variable in problem.variables.items()},
        start=problem.options.x0 or problem.layout.decode(start),
        held=dict(problem.retired.held),
        has_current=problem.current is not None,
        rescaled=None if rescaled is None else problem.layout.decode(rescaled),
        context=dict(beliefs.context),
        recommended=None if best is None else problem.layout.decode(best),
        doubt=found.doubt,
        noise=found.noise,
        value_at_recommended=after,
        value_at_start=before,
        change=None if before is None or after is None else after - before,
        latest_batch_mean=_mean(trials.batches[n_steps - 1]) if n_steps else None,
        **modelled,
    )


def _allowed(variable: Any) -> str:
    if isinstance(variable, Range):
        return f"{figure(variable.lower)} to {figure(variable.upper)}"
    return counted(len(variable.options), "choice")


def _rescaled(problem: Problem, where: Sequence[Constraint]) -> Array | None:
    point = like_for_like(problem, where)
    return None if np.array_equal(point, problem.current) else point  # type: ignore[arg-type]


def _of_readings(beliefs: Beliefs) -> dict[str, Any]:
    def tickets(marked: Mask) -> list[int]:
        return sorted(beliefs.rows[k].id for k in np.flatnonzero(marked))

    suspects = {name: tickets(beliefs.suspect(name)) for name in _predictable(beliefs)}
    return {
        "suspects": sorted({ticket for found in suspects.values() for ticket in found}),
        "suspects_by_outcome": {name: found for name, found in suspects.items() if found},
        "stand_ins": tickets(beliefs.stand_ins),
        "baseline": list(beliefs.model().causes),
    }


def _predictable(beliefs: Beliefs) -> list[str]:
    told = dict.fromkeys(name for row in beliefs.rows for name in row.outcomes)
    return [name for name in told if beliefs.can_predict(name)]


def _of_best(
    campaign: Campaign, beliefs: Beliefs, best: Array, level: float, where: Sequence[Constraint]
) -> dict[str, Any]:
    problem, expected = campaign.problem, {}
    for name in _predictable(beliefs):
        found = predict(beliefs, best[None], name, level)
        expected[name] = _expected(
            at_any_total(found, problem.layout.system, beliefs, best[None], level)
        )
    if problem.current is None:
        is_plain = beliefs.exact or bool(problem.limits)  # the best may then be below the average
        stands_out = None if is_plain else Diagnosis(beliefs).stands_out(best, level)
        return {"expected": expected, "stands_out": stands_out}
    runs = Confirmation.of(problem, campaign.trials, beliefs, where)
    gain, of_total = gain_of(problem, runs, beliefs, best, where, level), None
    verdict = f"so it is {'not clearly better' if gain.verdict == 'undecided' else gain.verdict}"
    if gain.low <= 0 and (faults := _faults(problem, beliefs, where)):
        verdict = f"but the current one {faults}"  # which is not allowed, so nothing is worse
    rescaled = _rescaled(problem, where)
    if rescaled is not None and totals_vary(beliefs, rescaled != problem.current):
        of_total = _expected(Prediction.of_draws(gains(beliefs, problem.current, rescaled), level))
    return {
        "expected": expected,
        "gain": gain.mean,
        "gain_interval": [gain.low, gain.high],
        "verdict": verdict,
        "gain_of_total": of_total,
        "confirmed": gain.confirmed and _confirmed(gain.confirmed, runs),
    }


def _expected(found: Prediction) -> Expected:
    mean, *ends = np.ravel(found).tolist()
    return Expected(mean, ends)


def _confirmed(gain: Gain, runs: Confirmation) -> Confirmed:
    interval = [gain.low, gain.high] if math.isfinite(gain.low) else None
    counts = len(runs.pairs), runs.n_failed
    return Confirmed(gain.mean, interval, gain.verdict, *counts, dict(gain.setting))


def _faults(problem: Problem, beliefs: Beliefs, where: Sequence[Constraint]) -> str | None:
    system, point = problem.layout.system, np.array([like_for_like(problem, where)])
    if not problem.allows_current and allowed_current(problem, where) is None:
        return "is no longer allowed"
    if not system.with_constraints([]).contains(point)[0]:
        return "does not fit the ranges at this total"
    broken = [c.text for c in where if not system.with_constraints([c]).contains(point)[0]]
    for text, outcome, least, most in problem.limits:
        is_known = beliefs.can_predict(outcome)
        if is_known and not least <= predict(beliefs, point, outcome, 0.5).mean[0] <= most:
            broken.append(text)
    return f"breaks {' and '.join(dict.fromkeys(broken))}" if broken else None


def _mean_at(
    rows: list[TrialRecord],
    point: Array | None,
    problem: Problem,
    context: Any,
    setting: Any = None,
) -> float | None:
    """The context must match too, and the dropped variables: as this setting has them, or held."""
    held = problem.retired.held
    wanted = {name: (setting or {}).get(name, x) for name, x in held.items()} | context
    alike = [row for row in rows if point is not None and (row.point == point).all()]
    return _mean([x for x in alike if wanted.items() <= (dict(held) | x.setting).items()])


def _mean(rows: list[TrialRecord]) -> float | None:
    values = [row.value for row in rows if row.status == "told"]
    return float(np.mean(values)) if values else None
