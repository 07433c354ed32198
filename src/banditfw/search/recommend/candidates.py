"""The settings from which a recommendation is made."""

import math

import moocore
import numpy as np

from banditfw._core.types import Array, Indices, Mask
from banditfw.search import tuning
from banditfw.search.acquisition.function import Acquisition
from banditfw.search.acquisition.score import ConfidenceBound, Score, rank_points
from banditfw.search.gp.warps import InputWarp
from banditfw.search.model.outputs import Feasibility
from banditfw.search.model.posterior import Posterior
from banditfw.search.problem.problem import Problem
from banditfw.search.recommend.front import spread_out
from banditfw.search.space.region import Region


def candidates(
    problem: Problem, posterior: Posterior, region: Region, *, is_round: bool, prefers_runs: bool
) -> Array:
    """Return the settings that were run, and new ones where those may not answer the question.

    That is so under a round's constraints, in a context, and where an amendment has excluded the
    best row or left none within the limits. A good row that is infeasible is replaced by the
    nearest feasible point. Under noise, the setting that the model thinks best is a candidate too.
    """
    inside = posterior.told_within(region)
    limited = [x.outcome for x in problem.outcomes.limits]
    is_unreliable = posterior.suspect(*posterior.modelled, *limited)
    for feasibility in posterior.measurable:
        is_unreliable |= posterior.incomplete & (
            feasibility.probability(posterior.scaler.transform(posterior.points)) < 0.5
        )
    points = posterior.points[inside & ~is_unreliable]
    points = points[seldom_failed(posterior, points)]
    others = _intended(problem, posterior, region, posterior.told & ~inside)
    infeasible = _better_infeasible(posterior, inside & posterior.matches_dropped)
    others = np.vstack([others, anchors := _repaired(region, posterior.points[infeasible])])
    is_new_question = (
        is_round or problem.context_variables or posterior.before_amendment[infeasible].any()
    )
    if is_new_question or not len(points) or _none_is_safe(posterior, points):
        others = np.vstack([others, _unmeasured(problem, posterior, region, anchors)])
    elif not prefers_runs and _may_be_new(problem, posterior):
        best = points[np.argsort(_cautious_score(posterior)(points))[: tuning.BATCH.n_starts]]
        new = _unmeasured(problem, posterior, region, best)[:1]
        gaps = abs(new - points) / problem.layout.ranges.width
        others = np.vstack([others, new[: int(gaps.max(axis=1).min() > tuning.BATCH.min_spacing)]])
    return np.vstack([points, others[seldom_failed(posterior, others)]])


def _may_be_new(problem: Problem, posterior: Posterior) -> bool:
    """Tell whether the model, which pools all readings, is a safe guide between the runs.

    It adds nothing where readings are as good as exact. It is not safe where only past results
    inform it, where runs fail, or where the user has limited the steps.
    """
    n_trials = sum(row.asked is not None for row in posterior.rows)
    if n_trials < tuning.BATCH.design_size or not posterior.told.all() or problem.options.max_step:
        return False
    if posterior.exact or posterior.seems_exact or not problem.outcomes.has_plain_goal:
        return False
    noise = posterior.model(problem.outcomes.primary).surrogate.noise
    return bool(noise.mean() > tuning.INFERENCE.negligible_noise)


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
    return np.where(
        np.isnan(posterior.exact_values(points, posterior.outcomes.primary)), chance, measured
    )


def seldom_failed(posterior: Posterior, points: Array) -> Mask:
    """Mark the points that never failed, or succeeded more often than they failed."""
    if posterior.told.all():
        return np.ones(len(points), bool)
    told, failed = (posterior.count_at(points, rows) for rows in (posterior.told, ~posterior.told))
    return (failed == 0) | (failed < told)


def reliable(posterior: Posterior, points: Array) -> Mask:
    """Mark the points that are about as likely to succeed as the safest of them.

    Where runs mostly fail, a few succeed by luck. Their own records cannot show that, but their
    neighbours' can. If a boundary separates all successes from all failures, none was luck, and
    the best setting may lie right on it.
    """
    if posterior.told.all() or posterior.exact or len(points) == 1:
        return np.ones(len(points), bool)
    chance, is_separable = _classify_failures(posterior, points)
    return is_separable | (chance >= tuning.INFERENCE.min_reliability * chance.max())


def _classify_failures(posterior: Posterior, points: Array) -> tuple[Array, bool]:
    """Return each point's probability of success, and whether every run is classified rightly.

    It is a Gaussian process classifier, with the kernel of the highest marginal likelihood. The
    regression behind `Posterior.succeeding` has gradients for the search, but it cannot tell the
    last success before a sharp edge from a lucky one beyond it.
    """
    from sklearn.gaussian_process import GaussianProcessClassifier, kernels  # it is slow to load

    half, scaler = tuning.GP.max_fitted // 2, posterior.scaler
    rows = np.concatenate([np.flatnonzero(x)[-half:] for x in (posterior.told, ~posterior.told)])
    unordered, offsets, *_ = scaler.coordinates
    warp = InputWarp(offsets[0])
    scaled = np.vstack([scaler.transform(posterior.points[rows], rows), scaler.transform(points)])
    # A choice becomes an indicator for each option, so that any two options are 1 apart.
    indicators = ((x[:, None] == np.unique(x)) / math.sqrt(2) for x in scaled.T[unordered])
    inputs = np.hstack([(warp(scaled) / warp(np.ones(1)))[:, ~unordered], *indicators])
    tuned, root_dim = tuning.INFERENCE, math.sqrt(unordered.size)
    classifiers = (
        GaussianProcessClassifier(variance * kernels.Matern(length * root_dim), optimizer=None)
        for variance in tuned.classifier_variances
        for length in tuned.classifier_lengths
    )
    runs = inputs[: rows.size], posterior.told[rows]
    best = max((x.fit(*runs) for x in classifiers), key=lambda x: x.log_marginal_likelihood_value_)
    return best.predict_proba(inputs[rows.size :])[:, 1], best.score(*runs) == 1


def _repaired(region: Region, infeasible: Array) -> Array:
    repaired = [point for x in infeasible if (point := region.repair(x)) is not None]
    points = np.reshape(repaired, (-1, infeasible.shape[1]))
    return points[region.contains(points)]


def _unmeasured(problem: Problem, posterior: Posterior, region: Region, anchors: Array) -> Array:
    rng = np.random.default_rng(problem.entropy)
    if problem.outcomes.has_plain_goal:
        score = _cautious_score(posterior, *posterior.feasibilities)
        return _likely_feasible(
            posterior,
            rank_points(score, region, region.pool, anchors, rng),
            tuning.BATCH.n_screened,
        )
    acquisition = Acquisition(posterior, posterior.goal_models(), region, posterior.points[:0], rng)
    n = tuning.INFERENCE.n_front_points * len(problem.outcomes.goals)
    found = []
    added = list[Array]()
    for _ in range(n):
        found.append(
            _likely_feasible(posterior, acquisition.ranked(added), tuning.BATCH.n_screened // n)
        )
        added.append(found[-1][0])
    return np.vstack(found)


def _likely_feasible(posterior: Posterior, ranked: Array, n: int) -> Array:
    """Return the first n points that are likely to succeed and to meet the limits, if any are."""
    for feasibility in posterior.succeeding:
        likely = feasibility.probability(posterior.scaler.transform(ranked)) >= 0.5
        ranked = ranked[likely] if likely.any() else ranked
    safe = chance_within_limits(posterior, ranked) >= tuning.INFERENCE.confidence
    return (ranked[safe] if safe.any() else ranked)[:n]


def _cautious_score(posterior: Posterior, *feasibilities: Feasibility) -> Score:
    model = posterior.model(posterior.outcomes.primary).surrogate.at_mean_baseline()
    bound = ConfidenceBound(model.thinned(2 * tuning.BATCH.n_samples), tuning.INFERENCE.caution)
    return Score([bound, *feasibilities], posterior.scaler)


def _better_infeasible(posterior: Posterior, inside: Mask) -> Indices:
    """Return the best rows that are infeasible, and that no feasible one beats."""
    if not (outside := np.flatnonzero(posterior.told & ~inside)).size:
        return outside
    if posterior.outcomes.has_plain_goal:
        loss = _cautious_score(posterior)(posterior.points)
        better = outside[loss[outside] < loss[inside].min(initial=math.inf)]
        return better[np.argsort(loss[better])][: tuning.INFERENCE.n_repaired]
    losses = (
        posterior.goal_models()
        .at_mean_baseline()
        .losses(posterior.scaler.transform(posterior.points))
    )
    on_front = moocore.is_nondominated(np.vstack([losses[inside], losses[outside]]))
    better = outside[on_front[inside.sum() :]]
    return better[spread_out(losses[better], tuning.INFERENCE.n_repaired * losses.shape[1])]


def _none_is_safe(posterior: Posterior, points: Array) -> bool:
    """Tell whether the limits were amended, and no point is likely enough to meet them."""
    is_amended = bool(posterior.before_amendment.any())
    return (
        is_amended and chance_within_limits(posterior, points).max() < tuning.INFERENCE.confidence
    )


def _intended(problem: Problem, posterior: Posterior, region: Region, deviated: Mask) -> Array:
    """Return what was asked of the trials that were made slightly outside the region."""
    rows = [k for k in np.flatnonzero(deviated).tolist() if posterior.rows[k].asked is not None]
    points = np.array([problem.layout.encode(posterior.rows[k].asked) for k in rows])
    points = points.reshape(-1, posterior.points.shape[1])
    return points[region.contains(points, ~posterior.before_amendment[rows])]


def _measured_within_limits(posterior: Posterior) -> Mask:
    within = posterior.told & posterior.matches_dropped
    for limit in posterior.outcomes.limits:
        readings = posterior.readings(limit.outcome)
        within &= (readings >= limit.least) & (readings <= limit.most)
    return within
