"""Go from the best setting that is known to one that was not run: nearer a target, or simpler."""

from dataclasses import replace

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.acquisition.score import local_moves
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import (
    cautious_losses,
    expected_losses,
    value_draws,
)
from banditfw.search.model.scales import Scale, scale_of
from banditfw.search.problem.goals import Goal
from banditfw.search.recommend.candidates import chance_within_limits, reliable, seldom_failed
from banditfw.search.recommend.front import shortfalls
from banditfw.search.space.region import Region
from banditfw.search.space.system import System

_N_DRAWS, _N_SAMPLES = 960, 48
_N_BEST = 20  # the settings that are looked at closely


def on_target(
    posterior: Posterior,
    region: Region,
    best: Array,
    front: Array,
    weights: Array | None,
    per_batch: Mask,
) -> Array:
    """Return the most balanced setting near the best one, by the model's cautious predictions.

    A run seldom hits a target, though the model may know well what small change would. Variables
    set `per_batch` stay: they have few levels, and their effects pass for those of the batches.
    """
    goals, n, scaler = posterior.outcomes.goals, tuning.BATCH.n_samples, posterior.scaler
    modelled = posterior.outcomes.modelled_goals
    models = {goal: posterior.model(goal.outcome).surrogate.thinned(2 * n) for goal in modelled}
    limits = [replace(x, model=x.model.thinned(n)) for x in posterior.feasibilities]

    def losses_in(goal: Goal, points: Array) -> Array:
        if goal in models:
            return cautious_losses(goal, models[goal], scaler.transform(points))
        return goal.losses(posterior.exact_values(points, goal.outcome))

    def losses(points: Array) -> Array:
        return np.transpose([losses_in(goal, points) for goal in goals])

    known = losses(front)
    least = np.array([tuning.BATCH.margin * scale_of(posterior, x).spread for x in goals])
    ideal = np.where([x.target is None for x in goals], known.min(axis=0), 0)
    widths = np.maximum(known.max(axis=0) - ideal, least + 1e-300)

    def shortfall(points: Array) -> Array:
        return shortfalls(((losses(points) - ideal) / widths).clip(0), goals, weights)

    def score(points: Array) -> Array:
        """Take only half the risk of breaking a limit, which leaves room to prune the result."""
        chance = np.prod([x.probability(scaler.transform(points)) for x in limits], axis=0)
        is_safe = chance >= (1 + tuning.INFERENCE.confidence) / 2
        stays = (points == best)[:, per_batch].all(axis=1)
        return np.where(is_safe & stays, shortfall(points), np.inf)

    if region.listed:
        found = region.pool[np.argsort(score(region.pool))]
    else:
        found = best[None]
        for seed in range(2):
            found = local_moves(score, region, found, np.random.default_rng(seed))
    found = found[:_N_BEST][score(found[:_N_BEST]) < shortfall(best[None])]
    return next(iter(found[_are_as_safe(posterior, found, best)]), best)


def averaged(posterior: Posterior, region: Region, best: Array) -> Array:
    """Average a point and the best runs by their chances to be best, unless that is likely worse.

    The best prediction follows the luck of a few runs, which makes its idle moves look useful.
    """
    goal, tuned = posterior.outcomes.goals[0], tuning.INFERENCE

    def losses(points: Array) -> Array:
        return goal.losses(value_draws(posterior, goal.outcome, points, _N_DRAWS, _N_SAMPLES // 3))

    tried = np.unique(posterior.points[posterior.told_within(region)], axis=0)
    tried = tried[(tried == best)[:, posterior.layout.ranges.unordered].all(axis=1)]
    tried = tried[_are_as_safe(posterior, tried, best)]
    if not len(tried):
        return best
    points = np.vstack([best, tried[np.argsort(expected_losses(posterior, tried)[:, 0])[:_N_BEST]]])
    way = (points[losses(points).argmin(axis=1)] - best).mean(axis=0)
    found = region.repair(best + way)
    if found is None or not _are_as_safe(posterior, found[None], best)[0]:
        return best
    is_worse = np.mean(np.diff(losses(np.array([best, found]))) > 0) >= tuned.switching
    return best if is_worse else found


def pruned(posterior: Posterior, region: Region, best: Array, current: Array) -> Array:
    """Put each variable back at its current value, unless its move is likely to gain something.

    The variables whose moves promise least go first.
    """
    system, moved = posterior.layout.ranges, np.flatnonzero(best != current)
    scales = {goal: scale_of(posterior, goal) for goal in posterior.outcomes.goals}
    alone = np.where(np.eye(best.size, dtype=bool)[moved], current, best)
    for j in moved[np.argsort(_worth(posterior, scales, best, alone), kind="stable")].tolist():
        simpler = _without_move(system, best, current, j)
        if len(simpler := simpler[region.contains(simpler)]):
            worth = _worth(posterior, scales, best, simpler)
            simpler = simpler[np.argsort(worth, kind="stable")[: np.sum(worth < 1)]]
        if len(simpler):
            best = next(iter(simpler[_are_as_safe(posterior, simpler, best)]), best)
    return best


def pruned_front(posterior: Posterior, region: Region, front: Array, current: Array) -> Array:
    """Do the same for many points, by the predictions alone and for variables that no sum ties."""
    slack = [scale_of(posterior, goal).negligible for goal in posterior.outcomes.goals]
    allowed = expected_losses(posterior, front) + slack
    for j in np.flatnonzero(~posterior.layout.ranges.linked & (front != current).any(axis=0)):
        simpler = np.where(np.arange(current.size) == j, current, front)
        is_as_good = np.all(expected_losses(posterior, simpler) <= allowed, axis=1)
        if is_as_good.any():
            is_as_good &= region.contains(simpler) & _are_as_safe(posterior, simpler, front[0])
        front = np.where(is_as_good[:, None], simpler, front)
    return front


def _without_move(system: System, point: Array, current: Array, j: int) -> Array:
    """Return the point with variable j put back: alone, or with another that makes up a sum."""
    back = np.where(np.arange(point.size) == j, current, point)
    found = [back]
    for row in system.linear[0]:
        for k in np.flatnonzero(row * row[j] * (back != current)):
            found.append(back.copy())
            found[-1][k] += row[j] * (point[j] - current[j]) / row[k]
    points = np.unique(found, axis=0)
    points = points[system.contains(points)]
    return np.where(abs(points - current) <= system.slack, current, system.snapped(points))


def _worth(posterior: Posterior, scales: dict[Goal, Scale], point: Array, others: Array) -> Array:
    """Return 1 or more where a point likely beats another in a goal, promises enough, or is safer.

    Without the last, a good run would give way to a setting of which the model knows little.
    """
    points, tuned, found = np.vstack([point, others]), tuning.INFERENCE, []
    for goal, (spread, negligible) in scales.items():
        losses = goal.losses(value_draws(posterior, goal.outcome, points, _N_DRAWS, _N_SAMPLES))
        gains = np.nan_to_num(losses[:, 1:] - losses[:, :1], nan=np.inf)
        if posterior.exact:  # a value that is known is given up only where nothing changes
            found.append(np.mean(abs(gains) > negligible, axis=0) / (1 - tuned.confidence))
            continue
        chance = np.mean(gains > negligible, axis=0)
        expected = gains.clip(-3 * spread, 3 * spread).mean(axis=0) * (chance >= tuned.plausible)
        found += [chance >= tuned.switching, expected / (tuned.worthwhile * spread or 1)]
        if not posterior.is_deterministic(goal.outcome):
            model = posterior.model(goal.outcome).surrogate
            bounds = cautious_losses(goal, model, posterior.scaler.transform(points))
            found.append((bounds[1:] - bounds[0]) / (tuned.risky * spread or 1))
    return np.max(found, axis=0)


def _are_as_safe(posterior: Posterior, points: Array, known: Array) -> Mask:
    """Mark the points that are likely to meet the limits, and to succeed as a known one does."""
    both, least = np.vstack([known, points]), tuning.INFERENCE.confidence
    is_safe = (chance_within_limits(posterior, both) >= least) & seldom_failed(posterior, both)
    for feasibility in posterior.succeeding:
        chances = feasibility.probability(posterior.scaler.transform(both))
        is_safe &= chances >= min(least, chances[0])
    return (is_safe & reliable(posterior, both))[1:]
