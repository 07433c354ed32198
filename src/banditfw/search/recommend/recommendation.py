"""Which setting to recommend."""

import math
from collections.abc import Sequence

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.current import allowed_current, rescaled_current
from banditfw.search.gp.outliers import common_value
from banditfw.search.model.posterior import MIN_ROWS, Posterior
from banditfw.search.model.prediction import cautious_losses, gains, predict
from banditfw.search.model.scales import best_reading
from banditfw.search.problem.goals import Goal
from banditfw.search.problem.problem import Problem
from banditfw.search.recommend.candidates import (
    candidates,
    chance_within_limits,
    may_be_new,
    reliable,
    seldom_failed,
)
from banditfw.search.recommend.front import across, front_among, in_place_of, joined, shortfalls
from banditfw.search.recommend.refinement import averaged, on_target, pruned, pruned_front
from banditfw.search.space.constraints import Constraint
from banditfw.search.space.layout import central
from banditfw.search.strategy import ALL_FAILED, Recommendation
from banditfw.search.trials import CANDIDATE


def recommend(
    problem: Problem,
    posterior: Posterior,
    where: Sequence[Constraint],
    weights: Array | None = None,
    *,
    prefers_runs: bool = False,
) -> Recommendation:
    """For one goal, return the candidate with the best confidence bound, or the best exact one.

    For several, return the most balanced one of the front. The current setting stays until another
    is likely to beat it. With `prefers_runs`, noise is no reason to recommend a new setting.
    """
    region, noise = problem.layout.region(where), problem.assumed.noise
    if not posterior.told.any():
        inside = region.contains(problem.start[None], True)[0]
        start = problem.start if inside else central(region.pool, problem.layout.ranges)
        untold = _untold_limit(posterior) or _untold_goal(posterior)
        return Recommendation(start, math.nan, noise, ALL_FAILED if posterior.rows else untold)
    if refusal := _untold_goal(posterior):
        return Recommendation(problem.start, math.nan, noise, refusal)
    points = candidates(problem, posterior, region, is_round=bool(where), prefers_runs=prefers_runs)
    if not len(points):
        refusal = "no setting has succeeded more often than it failed"
        return Recommendation(problem.start, math.nan, noise, refusal)
    chance = chance_within_limits(posterior, points)
    refines = problem.by_hand and not (prefers_runs or problem.options.max_step)
    refines &= bool(posterior.told.sum() >= tuning.BATCH.design_size)
    chooser, least = _Chooser(problem, posterior, where, refines), tuning.INFERENCE.confidence
    if not (safe := chance >= least).any():
        limits = " and ".join(quoted(limit.text) for limit in problem.outcomes.limits)
        refusal = f"no setting so far has a {least:.0%} chance to meet {limits}"
        choice = Recommendation(points[chance.argmax()])
    else:
        points = points[safe][reliable(posterior, points[safe])]
        is_one_goal = len(problem.outcomes.goals) == 1
        choice = chooser.best(points) if is_one_goal else chooser.balanced(points, weights)
    value = _value_at(posterior, choice.point)
    noise = _noise(posterior) if noise is None else noise
    return choice._replace(value=value, noise=noise, refusal=_untold_limit(posterior) or refusal)


class _Chooser:
    """Favours two incumbents: the current setting, and the one that is being confirmed.

    Without the second, each sheet of confirmation runs would test yet another setting.
    """

    def __init__(
        self, problem: Problem, posterior: Posterior, where: Sequence[Constraint], refines: bool
    ) -> None:
        self._posterior, self._goals = posterior, problem.outcomes.goals
        self._region, self._default = problem.layout.region(where), rescaled_current(problem, where)
        self._is_noisy, self._per_batch = may_be_new(problem, posterior), problem.per_batch
        self._refines = refines and len(posterior.known_goals) == len(self._goals)
        self._current, self._tested = allowed_current(problem, where), None
        if tested := [row for row in posterior.rows if row.role == CANDIDATE]:
            point = problem.layout.encode(tested[-1].asked)
            if self._region.contains(point[None])[0] and self._is_feasible(point):
                self._tested = None if np.array_equal(point, self._current) else point  # type: ignore[arg-type]

    def best(self, points: Array) -> Recommendation:
        ranked, current = _ranked(self._posterior, self._goals[0], points), self._current
        if current is None:
            return Recommendation(self._refined(ranked[0], ranked[:1], None))
        if (other := next((x for x in ranked if (x != current).any()), None)) is None:
            return Recommendation(current)
        refined, tested = self._refined(other, ranked[:1], None), self._tested
        contenders = [refined] if (refined != current).any() else []
        if tested is not None and not self._beats(refined, tested):
            contenders.insert(0, tested)
        for point in contenders:
            if not self._is_feasible(current) or self._beats(point, current):
                return Recommendation(point, challenger=point)
        return Recommendation(current, challenger=next(iter(contenders), other))

    def balanced(self, points: Array, weights: Array | None) -> Recommendation:
        """Return the most balanced point of the Pareto front, and the front.

        The current setting is the whole front until another is likely to win in some goal.
        """
        front, losses = front_among(self._posterior, points, tuning.INFERENCE.confidence)
        if self._refines and self._default is not None and not self._posterior.exact:
            simpler = pruned_front(self._posterior, self._region, front, self._default)
            simpler = np.where((front == self._tested).all(axis=1)[:, None], front, simpler)
            if (simpler != front).any():
                front, losses = front_among(self._posterior, simpler, tuning.INFERENCE.confidence)
        short, current = shortfalls(across(losses), self._goals, weights), self._current
        if self._tested is not None:
            short -= tuning.INFERENCE.confirming_bonus * (front == self._tested).all(axis=1)
        ranked = front[np.argsort(short, kind="stable")]
        best, ends = self._refined(ranked[0], front, weights), front[losses.argmin(axis=0)]
        refined = in_place_of(self._posterior, front, ranked[0], best)
        if current is None:
            return Recommendation(best, front=refined)
        challenger = next((x for x in (best, *ranked) if (x != current).any()), None)
        if not self._is_feasible(current) or self._beats(best, current):
            return Recommendation(best, challenger=challenger, front=refined)
        if not any(self._beats(x, current) for x in ends):
            return Recommendation(current, challenger=challenger)
        front = joined(self._posterior, front, current)
        return Recommendation(current, challenger=challenger, front=front)

    def _refined(self, point: Array, front: Array, weights: Array | None) -> Array:
        """A setting that is being confirmed stays as it is."""
        if not self._refines or np.array_equal(point, self._tested):  # type: ignore[arg-type]
            return point
        if any(goal.target is not None for goal in self._goals) and not self._posterior.exact:
            point = on_target(self._posterior, self._region, point, front, weights, self._per_batch)
        if self._default is None:
            return point
        if self._is_noisy:
            point = averaged(self._posterior, self._region, point)
        return pruned(self._posterior, self._region, point, self._default)

    def _beats(self, new: Array, old: Array) -> bool:
        """Tell whether `new` is likely better in some goal, with Bonferroni's correction.

        Of several goals it may be worse in another, so it then takes more confidence.
        """
        tuned, n = tuning.INFERENCE, len(self._goals)
        least = tuned.switching if n == 1 else 1 - (1 - tuned.confidence) / n
        return any(np.mean(gains(self._posterior, x, old, new) > 0) >= least for x in self._goals)

    def _is_feasible(self, point: Array) -> bool:
        posterior, least = self._posterior, tuning.INFERENCE.confidence
        is_safe = chance_within_limits(posterior, point[None])[0] >= least
        return bool(is_safe and seldom_failed(posterior, point[None])[0])


def _ranked(posterior: Posterior, goal: Goal, points: Array) -> Array:
    """Sort by the confidence bound. Where most readings tie, settings that never won come last."""
    losses = goal.losses(posterior.readings(goal.outcome))
    common = common_value(losses[posterior.told])
    won = posterior.count_at(points, losses < (-math.inf if common is None else common))
    never_won = (posterior.count_at(points, posterior.told) > 0) & (won == 0) & won.any()
    return points[np.lexsort([_cautious_losses(posterior, goal, points), never_won])]


def _cautious_losses(posterior: Posterior, goal: Goal, points: Array) -> Array:
    """Return a pessimistic estimate of each point's loss, unless that is known."""
    is_read = posterior.seems_exact and not posterior.is_deterministic(goal.outcome)
    known = (posterior.read_at if is_read else posterior.exact_values)(points, goal.outcome)
    if posterior.is_deterministic(goal.outcome) or not np.isnan(known).any():
        return goal.losses(known)
    model, scaled = posterior.model(goal.outcome).surrogate, posterior.scaler.transform(points)
    return np.where(np.isnan(known), cautious_losses(goal, model, scaled), goal.losses(known))


def _value_at(posterior: Posterior, point: Array) -> float:
    """Return the mean of the first goal's readings there without typos, or else the prediction."""
    outcome = posterior.outcomes.goals[0].outcome
    readings = posterior.readings(outcome)
    is_there = (posterior.points == point).all(axis=1) & posterior.matches_dropped
    if (found := readings[is_there & np.isfinite(readings) & ~posterior.suspect(outcome)]).size:
        return float(found.mean())
    if not posterior.can_predict(outcome):
        return math.nan
    return float(predict(posterior, point[None], outcome, 0.5).mean[0])


def _noise(posterior: Posterior) -> float | None:
    """Return the noise at the best reading of the primary outcome."""
    goal = [*posterior.outcomes.modelled_goals, Goal(posterior.outcomes.primary)][0]
    if not posterior.can_predict(goal.outcome):
        return None
    return posterior.model(goal.outcome).noise_near(best_reading(posterior, goal))


def _untold_goal(posterior: Posterior) -> str | None:
    """Say what a goal lacks. One goal can go by a single reading, but a front cannot."""
    goals, is_front = posterior.outcomes.modelled_goals, len(posterior.outcomes.goals) > 1
    if not posterior.rows:
        return "no result has been told" if is_front else None
    if untold := posterior.untold_goals():
        return untold[0]
    if is_front and (few := [x.outcome for x in goals if not posterior.can_predict(x.outcome)]):
        return f"a front takes at least {MIN_ROWS} results of {quoted(few[0])}"
    return None


def _untold_limit(posterior: Posterior) -> str | None:
    limited = (limit.outcome for limit in posterior.outcomes.limits)
    untold = (name for name in limited if np.isnan(posterior.readings(name)).all())
    return next((f"{quoted(name)} has a limit, but was never told" for name in untold), None)
