"""Gather what a search has found."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.messages import counted, figure
from banditfw._core.types import Array, Mask
from banditfw.reports.search import Confirmed, Expected, GoalFindings, SearchFindings
from banditfw.reports.summary import Amended
from banditfw.search.campaign import Campaign
from banditfw.search.current import allowed_current, rescaled_current
from banditfw.search.decisions.advice import advice
from banditfw.search.decisions.effects import effects
from banditfw.search.decisions.headroom import headrooms
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import (
    Prediction,
    at_any_total,
    gains,
    predict,
    stands_out,
    totals_vary,
)
from banditfw.search.model.rows import stacked
from banditfw.search.problem.goals import Goal, read_limits
from banditfw.search.problem.problem import Problem
from banditfw.search.recommend.front import distinct_choices, front_rows
from banditfw.search.recommend.gain import Confirmation, Gain, gain_of
from banditfw.search.space.constraints import Constraint
from banditfw.search.space.variables import Range
from banditfw.search.strategy import Recommendation
from banditfw.search.trials import TrialRecord, column_of


class SearchInquiry(NamedTuple):
    level: float
    where: Sequence[Constraint]
    context: Any
    weights: Array | None
    goal: Goal  # the one that the findings' own figures are of


def search_findings(
    campaign: Campaign, asked: SearchInquiry, seed: int, amendments: list[Amended]
) -> SearchFindings:
    problem, trials, outcome = campaign.problem, campaign.trials, asked.goal.outcome
    found = campaign.recommend(asked.where, asked.context, asked.weights)
    best = None if found.refusal else found.point
    posterior = campaign.posterior(asked.context)
    is_local = campaign.method == "local"
    is_exact_descent = is_local and found.noise == 0  # its readings need no model
    modelled: dict[str, Any] = {
        "goals": [_without_gain(posterior, goal) for goal in problem.outcomes.goals]
    }
    run = trusted = [row for row in trials.rows.values() if row.was_run]
    if posterior.can_predict(problem.outcomes.primary) and not is_exact_descent:
        modelled |= _of_readings(posterior)
        modelled |= {} if best is None else _of_best(campaign, posterior, found, asked)
        set_aside = {*modelled["stand_ins"], *modelled["suspects_by_outcome"].get(outcome, ())}
        trusted = [row for row in run if row.id not in set_aside]
    start = problem.start if problem.current is None else problem.current
    at_start = _rows_at(trusted, start, problem, posterior.context, problem.options.x0)
    at_best = _rows_at(trusted, best, problem, posterior.context)
    before, after = (_mean(problem, outcome, rows) for rows in (at_start, at_best))
    n_steps = campaign.n_steps if is_local else 0
    rescaled = _rescaled(problem, asked.where)
    counts: Any = {x: trials.counts[x] for x in ("told", "pending", "failed", "discarded")}
    own = vars(modelled["goals"][problem.outcomes.goals.index(asked.goal)])
    return SearchFindings(
        seed=seed,
        level=asked.level,
        amendments=amendments,
        **counts,
        added=len(run) - trials.n_run,
        past=sum(1 for _ in itertools.takewhile(_is_unasked, trials.rows.values())),
        confirming=sum(row.was_run for row in trials.confirming),
        limits={limit.outcome: limit.text for limit in read_limits(problem.options.limits)},
        method=campaign.method,
        budget=problem.budget,
        done=campaign.ending is not None,
        allowed={name: _allowed(variable) for name, variable in problem.variables.items()},
        start=problem.options.x0 or problem.layout.decode(start),
        held=dict(problem.retired.held),
        has_current=problem.current is not None,
        rescaled=None if rescaled is None else problem.layout.decode(rescaled),
        context=dict(posterior.context),
        recommended=None if best is None else problem.layout.decode(best),
        doubt=found.refusal,
        noise=found.noise,
        value_at_recommended=after,
        value_at_start=before,
        change=None if before is None or after is None else after - before,
        latest_batch_mean=_mean(problem, outcome, trials.batches[n_steps - 1]) if n_steps else None,
        **modelled,
        **own,
    )


def _is_unasked(row: TrialRecord) -> bool:
    return row.asked is None


def _allowed(variable: Any) -> str:
    shared = ", one in a batch" if variable.per_batch else ""
    if isinstance(variable, Range):
        return f"{figure(variable.lower)} to {figure(variable.upper)}{shared}"
    return counted(len(variable.options), "choice") + shared


def _rescaled(problem: Problem, where: Sequence[Constraint]) -> Array | None:
    point = rescaled_current(problem, where)
    return None if np.array_equal(point, problem.current) else point  # type: ignore[arg-type]


def _of_readings(posterior: Posterior) -> dict[str, Any]:
    def tickets(marked: Mask) -> list[int]:
        return sorted(posterior.rows[k].id for k in np.flatnonzero(marked))

    suspects = {name: tickets(posterior.suspect(name)) for name in posterior.predictable}
    collapses = {x: tickets(posterior.suspect(x, collapses=True)) for x in posterior.predictable}
    causes = (cause for name in posterior.modelled for cause in posterior.model(name).causes)
    return {
        "suspects": sorted({ticket for found in suspects.values() for ticket in found}),
        "suspects_by_outcome": {name: found for name, found in suspects.items() if found},
        "collapses": {name: found for name, found in collapses.items() if found},
        "carry_over": posterior.carried_over(posterior.modelled),
        "stand_ins": tickets(posterior.is_penalty),
        "far_outside": posterior.far_outside,
        "baseline": list(dict.fromkeys(causes)),
    }


def _of_best(
    campaign: Campaign, posterior: Posterior, found: Recommendation, asked: SearchInquiry
) -> dict[str, Any]:
    problem, level, front = campaign.problem, asked.level, found.trade_offs

    def expected(point: Array) -> dict[str, Expected]:
        names = posterior.predictable
        return {x: _expected(at_any_total(posterior, point[None], x, level)) for x in names}

    goals = {x: _of_goal(campaign, posterior, x, found, asked) for x in problem.outcomes.goals}
    region, free = problem.layout.region(asked.where), {}
    sizes = {goal: effects(posterior, goal.outcome, level) for goal in posterior.known_goals}
    for x, (whole, free[x]) in headrooms(posterior, region, found.point, level).items():
        goals[x] = replace(goals[x], effects=sizes[x], headroom=whole, free_headroom=free[x])
    limited = [x.outcome for x in problem.outcomes.limits if posterior.can_predict(x.outcome)]
    limited = [name for name in limited if all(name != goal.outcome for goal in goals)]
    current = rescaled_current(problem, asked.where)
    if current is not None and not problem.matches_dropped(problem.options.x0):
        current = None  # predictions hold a dropped variable where it now stays
    return {
        "expected": expected(found.point),
        "expected_at_current": {} if current is None else expected(current),
        "goals": list(goals.values()),
        "effects_on_limits": {x: effects(posterior, x, level) for x in limited},
        "advice": advice(posterior, free, sizes),
        "front": front_rows(posterior, front, level),
        "choices": distinct_choices(posterior, front, found.point),
    }


def _without_gain(posterior: Posterior, goal: Goal) -> GoalFindings:
    kind = "near" if goal.target is not None else "maximize" if goal.sign < 0 else "minimize"
    is_exact = posterior.is_deterministic(goal.outcome)
    aim: Any = {"outcome": goal.outcome, "target": goal.target, "tolerance": goal.tolerance}
    return GoalFindings(goal=kind, exact=is_exact, **aim)


def _of_goal(
    campaign: Campaign,
    posterior: Posterior,
    goal: Goal,
    found: Recommendation,
    asked: SearchInquiry,
) -> GoalFindings:
    problem, plain, (level, where, *_) = campaign.problem, _without_gain(posterior, goal), asked
    if not posterior.can_predict(goal.outcome):
        return plain
    if problem.current is None:
        # Under a limit, the best that is allowed may well be below the average.
        is_plain = posterior.exact or plain.exact or bool(problem.outcomes.limits)
        leads = None if is_plain else stands_out(posterior, goal, found.trade_offs, level)
        return replace(plain, stands_out=leads)
    runs = Confirmation.of(problem, campaign.trials, posterior, where, goal)
    gain, of_total = gain_of(problem, goal, runs, posterior, found.point, where, level), None
    verdict = f"so it is {'not clearly better' if gain.verdict == 'undecided' else gain.verdict}"
    if gain.low <= 0 and (reason := _why_not_allowed(problem, posterior, where)):
        verdict = f"but the current one {reason}"  # which is not allowed, so nothing is worse
    rescaled = _rescaled(problem, where)
    if rescaled is not None and totals_vary(posterior, rescaled != problem.current):
        drawn = gains(posterior, goal, problem.current, rescaled)
        of_total = _expected(Prediction.of_draws(drawn, level))
    return replace(
        plain,
        gain=gain.mean,
        gain_interval=[gain.low, gain.high],
        verdict=verdict,
        gain_of_total=of_total,
        confirmed=_confirmed(gain.confirmed, runs) if gain.confirmed and runs else None,
    )


def _expected(found: Prediction) -> Expected:
    mean, *ends = np.ravel(found).tolist()
    return Expected(mean, ends)


def _confirmed(gain: Gain, runs: Confirmation) -> Confirmed:
    interval = [gain.low, gain.high] if math.isfinite(gain.low) else None
    counts = len(runs.losses), runs.n_failed
    return Confirmed(gain.mean, interval, gain.verdict, *counts, dict(gain.setting), runs.carried)


def _why_not_allowed(
    problem: Problem, posterior: Posterior, where: Sequence[Constraint]
) -> str | None:
    system, point = problem.layout.system, np.array([rescaled_current(problem, where)])
    rules = [*problem.outcomes.constraints, *where]
    broken = [c.text for c in rules if not system.meets(c, point)[0]]
    if not (broken or problem.allows_current) and allowed_current(problem, where) is None:
        return "is no longer allowed"
    if not (broken or system.with_constraints([]).contains(point)[0]):
        return "does not fit the ranges at this total"
    for text, outcome, least, most in problem.outcomes.limits:
        is_known = posterior.can_predict(outcome)
        if is_known and not least <= predict(posterior, point, outcome, 0.5).mean[0] <= most:
            broken.append(text)
    return f"breaks {' and '.join(dict.fromkeys(broken))}" if broken else None


def _rows_at(
    rows: list[TrialRecord],
    point: Array | None,
    problem: Problem,
    context: Any,
    setting: Any = None,
) -> list[TrialRecord]:
    """Return the runs of a setting, in this context and with its values of dropped variables."""
    if point is None:
        return []
    held, points = problem.retired.held, np.vstack([point, stacked(rows, problem)])
    wanted = {name: (setting or {}).get(name, x) for name, x in held.items()} | context
    same = itertools.compress(rows, problem.layout.system.first_of_same(points)[1:] == 0)
    return [row for row in same if wanted.items() <= (dict(held) | row.setting).items()]


def _mean(problem: Problem, outcome: str, rows: list[TrialRecord]) -> float | None:
    values = column_of(problem.outcomes, outcome, [row for row in rows if row.status == "told"])
    return float(np.nanmean(values)) if np.isfinite(values).any() else None
