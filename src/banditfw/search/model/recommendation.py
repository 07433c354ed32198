"""Which setting to recommend."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from banditfw._core.checks import MAX_VALUE
from banditfw._core.messages import quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.search.model import descent
from banditfw.search.model.acquisition import Bound, Score, Term
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import can_predict
from banditfw.search.problem import Problem
from banditfw.search.space.layout import central
from banditfw.search.space.parsing import Constraint
from banditfw.search.space.regions.region import Region
from banditfw.search.strategy import ALL_FAILED, Recommendation
from banditfw.search.trials import VALUE

CONFIDENCE = 0.9  # that a recommendation meets the limits
_LAST = 1e300  # a loss behind every other
CAUTION = 1.0  # standard deviations that are added to the predicted loss


def recommend(problem: Problem, beliefs: Beliefs, where: Sequence[Constraint]) -> Recommendation:
    """Return the measured point with the least cautious prediction, or the best exact value.

    Unmeasured points compete too under `where`, where no measured point is feasible, and where an
    amendment has shut out the best one or left none within the limits.
    """
    region = problem.layout.region(where)
    if not beliefs.told.any():
        inside = region.contains(problem.start[None], True)[0]
        start = problem.start if inside else central(region.pool, problem.layout.ranges)
        doubt = ALL_FAILED if beliefs.rows else _doubt(problem, beliefs, any_safe=True)
        return Recommendation(start, math.nan, problem.assumed.noise, doubt)
    inside = beliefs.told_within(region)
    rows = np.flatnonzero(inside & _mostly_succeeded(beliefs, beliefs.points))
    others = _intended(problem, beliefs, region, beliefs.told & ~inside)
    is_outdated = _best_is_excluded(beliefs, inside) or _none_is_safe(problem, beliefs, rows)
    if where or not rows.size or is_outdated:
        others = np.vstack([others, _unmeasured(problem, beliefs, region)])
    points = np.vstack([beliefs.points[rows], others[_mostly_succeeded(beliefs, others)]])
    if not len(points):
        doubt = "no setting has succeeded more often than it failed"
        return Recommendation(problem.start, math.nan, problem.assumed.noise, doubt)
    loss = Score([Bound(beliefs.model(), CAUTION)], beliefs.units)(points)
    readings = beliefs.readings(VALUE)
    measured = problem.sign * readings[rows]
    if beliefs.exact:
        loss[: rows.size] = beliefs.model().squeeze(measured)
    # Too large for the model to take, such a value is a stand-in for a run that went wrong.
    loss[: rows.size][measured >= MAX_VALUE] = _LAST
    chance = _chance_within_limits(problem, beliefs, points, rows)
    safe = chance >= CONFIDENCE
    best = np.where(safe, loss, math.inf).argmin() if safe.any() else chance.argmax()
    is_best = (beliefs.points == points[best]).all(axis=1) & beliefs.told & beliefs.as_held
    at_best = readings[is_best]
    value = float(at_best.mean()) if at_best.size else math.nan
    noise = problem.assumed.noise
    if noise is None and can_predict(beliefs):
        noise = beliefs.model().noise_near(np.nanmin(problem.sign * readings))
    return Recommendation(points[best], value, noise, _doubt(problem, beliefs, bool(safe.any())))


def _chance_within_limits(
    problem: Problem, beliefs: Beliefs, points: Array, rows: Indices
) -> Array:
    """The first points are these rows. Too few readings vouch only for where they were taken."""
    chance, measured = np.ones(len(points)), _measured_within_limits(problem, beliefs)[rows]
    for hurdle in beliefs.limits:
        chance *= hurdle.chance(beliefs.units.of(points))
    if not all(can_predict(beliefs, limit.outcome) for limit in problem.limits):
        chance *= np.append(measured, np.zeros(len(points) - rows.size))
    if beliefs.exact:
        chance[: rows.size] = measured
    return chance


def _unmeasured(problem: Problem, beliefs: Beliefs, region: Region) -> Array:
    terms: list[Term] = [Bound(beliefs.model(), CAUTION), *beliefs.limits, *beliefs.success]
    rng = np.random.default_rng(problem.entropy)
    found = descent.ranked(Score(terms, beliefs.units), region, region.pool, region.pool[:0], rng)
    for hurdle in beliefs.success:
        likely = hurdle.chance(beliefs.units.of(found)) >= 0.5
        found = found[likely] if likely.any() else found
    return found


def _best_is_excluded(beliefs: Beliefs, inside: Mask) -> bool:
    """Tell whether an amendment has shut out the best row, whose neighbours may still be best."""
    inside = inside & beliefs.as_held
    if not (excluded := beliefs.told & ~inside & beliefs.before_amendment).any():
        return False
    loss = Score([Bound(beliefs.model(), CAUTION)], beliefs.units)(beliefs.points)
    return bool(loss[excluded].min() < loss[inside].min(initial=math.inf))


def _none_is_safe(problem: Problem, beliefs: Beliefs, rows: Indices) -> bool:
    """The trials from before an amendment were not aimed at its limits."""
    if not (problem.limits and rows.size and beliefs.before_amendment.any()):
        return False
    return bool(
        _chance_within_limits(problem, beliefs, beliefs.points[rows], rows).max() < CONFIDENCE
    )


def _intended(problem: Problem, beliefs: Beliefs, region: Region, strayed: Mask) -> Array:
    """Return what was asked of trials that were made otherwise, often only as weighed."""
    rows = [k for k in np.flatnonzero(strayed).tolist() if beliefs.rows[k].asked is not None]
    points = np.array([problem.layout.encode(beliefs.rows[k].asked) for k in rows])
    points = points.reshape(-1, beliefs.points.shape[1])
    return points[region.contains(points, ~beliefs.before_amendment[rows])]


def _mostly_succeeded(beliefs: Beliefs, points: Array) -> Mask:
    told = Counter(point.tobytes() for point in beliefs.points[beliefs.told])
    failed = Counter(point.tobytes() for point in beliefs.points[~beliefs.told])
    keys = (point.tobytes() for point in points)
    return np.array([not failed[key] or failed[key] < told[key] for key in keys], bool)


def _measured_within_limits(problem: Problem, beliefs: Beliefs) -> Mask:
    within = beliefs.told & beliefs.as_held
    for limit in problem.limits:
        readings = beliefs.readings(limit.outcome)
        within &= (readings >= limit.least) & (readings <= limit.most)
    return within


def _doubt(problem: Problem, beliefs: Beliefs, any_safe: bool) -> str | None:
    for limit in problem.limits:
        if np.isnan(beliefs.readings(limit.outcome)).all():
            return f"{quoted(limit.outcome)} has a limit, but was never told"
    limits = " and ".join(quoted(limit.text) for limit in problem.limits)
    return None if any_safe else f"no setting so far has a {CONFIDENCE:.0%} chance to meet {limits}"
