"""Which setting to recommend."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Array
from banditfw.search.current import allowed_current
from banditfw.search.goals import Goal
from banditfw.search.model.beliefs import MIN_ROWS, Beliefs
from banditfw.search.model.candidates import (
    CAUTION,
    CONFIDENCE,
    candidates,
    chance_within_limits,
    count_among,
    seldom_failed,
)
from banditfw.search.model.front import front_among, joined, shortfalls
from banditfw.search.model.prediction import gains
from banditfw.search.problem import Problem
from banditfw.search.space.constraints import Constraint
from banditfw.search.space.layout import central
from banditfw.search.strategy import ALL_FAILED, Recommendation
from banditfw.search.trials import CANDIDATE

_AS_BALANCED = 0.1  # of the front's width: a setting that is being confirmed may fall this short


class _Choice(NamedTuple):
    best: Array
    challenger: Array | None  # the best that is not the current setting
    front: Array | None = None


def recommend(
    problem: Problem, beliefs: Beliefs, where: Sequence[Constraint], weights: Array | None = None
) -> Recommendation:
    """For one goal, return the candidate with the least cautious prediction, or the best exact one.

    For several, return the most balanced one of the front. The current setting stays until another
    is likely to beat it.
    """
    region, noise = problem.layout.region(where), problem.assumed.noise
    if not beliefs.told.any():
        inside = region.contains(problem.start[None], True)[0]
        start = problem.start if inside else central(region.pool, problem.layout.ranges)
        doubt = ALL_FAILED if beliefs.rows else _untold_limit(beliefs) or _untold_goal(beliefs)
        return Recommendation(start, math.nan, noise, doubt)
    if doubt := _untold_goal(beliefs):
        return Recommendation(problem.start, math.nan, noise, doubt)
    if not len(points := candidates(problem, beliefs, region, is_round=bool(where))):
        doubt = "no setting has succeeded more often than it failed"
        return Recommendation(problem.start, math.nan, noise, doubt)
    chance, chooser = chance_within_limits(beliefs, points), _Chooser(problem, beliefs, where)
    if not (safe := chance >= CONFIDENCE).any():
        limits = " and ".join(quoted(limit.text) for limit in problem.outcomes.limits)
        doubt = f"no setting so far has a {CONFIDENCE:.0%} chance to meet {limits}"
        choice = _Choice(points[chance.argmax()], None)
    elif len(problem.outcomes.goals) == 1:
        choice = chooser.best(points[safe])
    else:
        choice = chooser.balanced(points[safe], weights)
    value, noise = _value_at(beliefs, choice.best), _noise(beliefs) if noise is None else noise
    return Recommendation(choice.best, value, noise, _untold_limit(beliefs) or doubt, *choice[1:])


class _Chooser:
    """A setting that is being confirmed keeps its place as the current one does.

    Otherwise each confirmation would be of yet another.
    """

    def __init__(self, problem: Problem, beliefs: Beliefs, where: Sequence[Constraint]) -> None:
        self._beliefs, self._goals = beliefs, problem.outcomes.goals
        self._current, self._tested = allowed_current(problem, where), None
        if tested := [row for row in beliefs.rows if row.role == CANDIDATE]:
            point = problem.layout.encode(tested[-1].asked)
            if problem.layout.region(where).contains(point[None])[0] and self._is_usable(point):
                self._tested = None if np.array_equal(point, self._current) else point  # type: ignore[arg-type]

    def best(self, points: Array) -> _Choice:
        ranked, current = _ranked(self._beliefs, self._goals[0], points), self._current
        if current is None:
            return _Choice(ranked[0], None)
        contenders = list(ranked[(ranked != current).any(axis=1)][:1])
        if contenders and self._tested is not None and not self._beats(contenders[0], self._tested):
            contenders.insert(0, self._tested)
        winners = (x for x in contenders if not self._is_usable(current) or self._beats(x, current))
        best = next(winners, None)
        return (
            _Choice(current, next(iter(contenders), None)) if best is None else _Choice(best, best)
        )

    def balanced(self, points: Array, weights: Array | None) -> _Choice:
        """The current setting is the whole front until another is likely to win in some goal."""
        front, losses = front_among(self._beliefs, points, CONFIDENCE)
        short, current = shortfalls(losses, weights), self._current
        if self._tested is not None:
            short -= _AS_BALANCED * (front == self._tested).all(axis=1)
        ranked = front[np.argsort(short, kind="stable")]
        if current is None:
            return _Choice(ranked[0], None, front)
        challenger = next((x for x in ranked if (x != current).any()), None)
        if not self._is_usable(current) or self._beats(ranked[0], current):
            return _Choice(ranked[0], challenger, front)
        if not any(self._beats(x, current) for x in front[losses.argmin(axis=0)]):
            return _Choice(current, challenger)
        return _Choice(current, challenger, joined(self._beliefs, front, current))

    def _beats(self, new: Array, old: Array) -> bool:
        """Several goals share the risk of a false win."""
        chances = (np.mean(gains(self._beliefs, goal, old, new) > 0) for goal in self._goals)
        return any(chance >= 1 - (1 - CONFIDENCE) / len(self._goals) for chance in chances)

    def _is_usable(self, point: Array) -> bool:
        is_safe = chance_within_limits(self._beliefs, point[None])[0] >= CONFIDENCE
        return bool(is_safe and seldom_failed(self._beliefs, point[None])[0])


def _ranked(beliefs: Beliefs, goal: Goal, points: Array) -> Array:
    """Where some setting had a success, those that were run and had none come last."""
    rows = beliefs.told, beliefs.successes(goal)
    ran, won = (count_among(points, beliefs.points[marked]) for marked in rows)
    is_barren = (ran > 0) & (won == 0) & won.any()
    return points[np.lexsort([_cautious_losses(beliefs, goal, points), is_barren])]


def _cautious_losses(beliefs: Beliefs, goal: Goal, points: Array) -> Array:
    """The distance from a target is taken by its root mean square."""
    is_read = beliefs.seems_exact and not beliefs.is_worked_out(goal.outcome)
    known = (beliefs.read_at if is_read else beliefs.exact_values)(points, goal.outcome)
    if beliefs.is_worked_out(goal.outcome) or not np.isnan(known).any():
        return goal.losses(known)
    model = beliefs.model(goal.outcome)
    if goal.target is None:
        mean, sd = model.compare(beliefs.units.of(points))
        return np.where(np.isnan(known), mean + CAUTION * sd, model.squeeze(goal.sign * known))
    mean, sd = model.predict(beliefs.units.of(points))
    ends = model.squeeze.undo(np.array([mean - CAUTION * sd, mean + CAUTION * sd]))
    return np.where(np.isnan(known), np.hypot(*goal.losses(ends)) / 2**0.5, goal.losses(known))


def _value_at(beliefs: Beliefs, point: Array) -> float:
    """Return the mean of the first goal's trusted readings there."""
    outcome = beliefs.outcomes.goals[0].outcome
    readings, there = beliefs.readings(outcome), (beliefs.points == point).all(axis=1)
    found = readings[there & beliefs.as_held & np.isfinite(readings) & ~beliefs.suspect(outcome)]
    return float(found.mean()) if found.size else math.nan


def _noise(beliefs: Beliefs) -> float | None:
    """Return that of the lead's best reading."""
    goal = [*beliefs.outcomes.modelled_goals, Goal(beliefs.outcomes.lead)][0]
    if not beliefs.can_predict(goal.outcome):
        return None
    readings = beliefs.readings(goal.outcome)[~beliefs.suspect(goal.outcome)]
    best = readings[np.nanargmin(goal.losses(readings))]
    return beliefs.model(goal.outcome).likeliest.noise_near(goal.sign * best)


def _untold_goal(beliefs: Beliefs) -> str | None:
    """One goal can go by a single reading, and a front cannot."""
    goals, is_front = beliefs.outcomes.modelled_goals, len(beliefs.outcomes.goals) > 1
    if not beliefs.rows:
        return "no result has been told" if is_front else None
    if untold := beliefs.untold_goals():
        return untold[0]
    if is_front and (few := [x.outcome for x in goals if not beliefs.can_predict(x.outcome)]):
        return f"a front takes at least {MIN_ROWS} results of {quoted(few[0])}"
    return None


def _untold_limit(beliefs: Beliefs) -> str | None:
    limited = (limit.outcome for limit in beliefs.outcomes.limits)
    untold = (name for name in limited if np.isnan(beliefs.readings(name)).all())
    return next((f"{quoted(name)} has a limit, but was never told" for name in untold), None)
