"""The settings from which a recommendation is made."""

import moocore
import numpy as np

from banditfw._core.types import Array, Indices, Mask
from banditfw.search import tuning
from banditfw.search.acquisition.function import Acquisition
from banditfw.search.acquisition.score import ConfidenceBound, Score, rank_points
from banditfw.search.model.outputs import Feasibility
from banditfw.search.model.posterior import Posterior
from banditfw.search.problem.problem import Problem
from banditfw.search.recommend.front import spread_out
from banditfw.search.space.region import Region


def candidates(
    problem: Problem, posterior: Posterior, region: Region, *, is_round: bool, prefers_runs: bool
) -> Array:
    """Return the settings that were run, and new ones where those may not answer the question.

    That is so under a round's constraints, in a context, where an amendment has excluded the best
    row, and where no row is likely to meet the limits. A good row that is infeasible is replaced by
    the nearest feasible point. Under noise, the model's best setting is a candidate too.
    """
    inside = posterior.told_within(region)
    limited = [x.outcome for x in problem.outcomes.limits]
    is_unreliable = posterior.suspect(*posterior.modelled, *limited)
    for feasibility in posterior.measurable:
        chance = feasibility.probability(posterior.scaler.transform(posterior.points))
        is_unreliable |= posterior.incomplete & (chance < 0.5)
    points = posterior.points[inside & ~is_unreliable]
    points = points[seldom_failed(posterior, points)]
    infeasible = _better_infeasible(posterior, inside & posterior.matches_dropped)
    others = _repaired(region, posterior.points[infeasible])
    is_amended = posterior.before_amendment[infeasible].any()
    is_safe = chance_within_limits(posterior, points) >= tuning.INFERENCE.confidence
    if is_round or problem.context_variables or is_amended or not is_safe.any():
        others = np.vstack([others, _unmeasured(problem, posterior, region, others)])
    elif not prefers_runs and may_be_new(problem, posterior):
        best = points[np.argsort(_cautious_score(posterior)(points))[: tuning.BATCH.n_starts]]
        new = _unmeasured(problem, posterior, region, best)[:1]
        gaps = abs(new - points) / problem.layout.ranges.width
        others = np.vstack([others, new[: int(gaps.max(axis=1).min() > tuning.BATCH.min_spacing)]])
    return np.vstack([points, others[seldom_failed(posterior, others)]])


def may_be_new(problem: Problem, posterior: Posterior) -> bool:
    """Tell whether the model, which pools all readings, is a safe guide between the runs.

    It adds nothing where readings are as good as exact. It is not safe where only past results
    inform it, where runs fail, or where the user has limited the steps.
    """
    n_trials = sum(row.asked is not None for row in posterior.rows)
    if n_trials < tuning.BATCH.design_size or not posterior.told.all() or problem.options.max_step:
        return False
    return problem.outcomes.has_plain_goal and _is_noisy(posterior)


def _is_noisy(posterior: Posterior) -> bool:
    if posterior.exact or posterior.seems_exact or not posterior.modelled:
        return False
    noise = posterior.model(posterior.modelled[0]).surrogate.noise.mean()
    return bool(noise > tuning.INFERENCE.negligible_noise)


def chance_within_limits(posterior: Posterior, points: Array) -> Array:
    """Return the probability that each point meets all the limits.

    An exact reading settles it for its own setting. With too few readings for a model, only a
    setting that was measured within the limits has any.
    """
    chance, limits = np.ones(len(points)), posterior.outcomes.limits
    if not limits:
        return chance
    for feasibility in posterior.limits:
        chance *= feasibility.probability(posterior.scaler.transform(points))
    measured = posterior.count_at(points, _measured_within_limits(posterior)) > 0
    if not all(posterior.can_predict(limit.outcome) for limit in limits):
        chance *= measured
    is_known = ~np.isnan(posterior.exact_values(points, posterior.outcomes.primary))
    return np.where(is_known, measured, chance)


def seldom_failed(posterior: Posterior, points: Array) -> Mask:
    """Mark the points that never failed, or succeeded more often than they failed."""
    if posterior.told.all():
        return np.ones(len(points), bool)
    told, failed = (posterior.count_at(points, rows) for rows in (posterior.told, ~posterior.told))
    return (failed == 0) | (failed < told)


def reliable(posterior: Posterior, points: Array) -> Mask:
    """Mark the points that are about as likely to succeed as the safest of them.

    Where runs mostly fail, a few succeed by luck. Their own records cannot show that, but their
    neighbours' can. Where readings have no noise, a success is taken to be no luck either.
    """
    if posterior.told.all() or not _is_noisy(posterior):
        return np.ones(len(points), bool)
    chance = 1 - posterior.failures.interval(posterior.scaler.transform(points), 0.5)[0].clip(0, 1)
    return chance >= tuning.INFERENCE.min_reliability * chance.max()


def _repaired(region: Region, infeasible: Array) -> Array:
    repaired = [point for x in infeasible if (point := region.repair(x)) is not None]
    points = np.reshape(repaired, (-1, infeasible.shape[1]))
    return points[region.contains(points)]


def _unmeasured(problem: Problem, posterior: Posterior, region: Region, anchors: Array) -> Array:
    """Return the best new settings for one goal, or those that add most to the front of several."""
    rng, found = np.random.default_rng(problem.entropy), list[Array]()
    if problem.outcomes.has_plain_goal:
        score = _cautious_score(posterior, *posterior.feasibilities)
        ranked = rank_points(score, region, region.pool, anchors, rng)
        return _likely_feasible(posterior, ranked)[: tuning.BATCH.n_screened]
    acquisition = Acquisition(posterior, posterior.goal_models(), region, posterior.points[:0], rng)
    for _ in range(tuning.INFERENCE.n_front_points):
        found.append(_likely_feasible(posterior, acquisition.ranked(found))[0])
    return np.array(found)


def _likely_feasible(posterior: Posterior, ranked: Array) -> Array:
    """Return the points that are likely to succeed and to meet the limits, if any are."""
    for feasibility in posterior.succeeding:
        likely = feasibility.probability(posterior.scaler.transform(ranked)) >= 0.5
        ranked = ranked[likely] if likely.any() else ranked
    safe = chance_within_limits(posterior, ranked) >= tuning.INFERENCE.confidence
    return ranked[safe] if safe.any() else ranked


def _cautious_score(posterior: Posterior, *feasibilities: Feasibility) -> Score:
    model = posterior.model(posterior.outcomes.primary).surrogate.at_mean_baseline()
    return Score(
        [ConfidenceBound(model.thinned(3 * tuning.BATCH.n_samples)), *feasibilities],
        posterior.scaler,
    )


def _better_infeasible(posterior: Posterior, inside: Mask) -> Indices:
    """Return a few of the rows that are infeasible, and that no other row beats."""
    if not (posterior.told & ~inside).any():
        return np.empty(0, int)
    rows, models = np.flatnonzero(posterior.told), posterior.goal_models().at_mean_baseline()
    losses = models.losses(posterior.scaler.transform(posterior.points[rows]))
    is_better = moocore.is_nondominated(losses, keep_weakly=True) & ~inside[rows]
    return rows[is_better][spread_out(losses[is_better], tuning.BATCH.n_starts)]


def _measured_within_limits(posterior: Posterior) -> Mask:
    within = posterior.told & posterior.matches_dropped
    for limit in posterior.outcomes.limits:
        readings = posterior.readings(limit.outcome)
        within &= (readings >= limit.least) & (readings <= limit.most)
    return within
