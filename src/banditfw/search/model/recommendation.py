"""Which setting to recommend."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.search.current import allowed_current
from banditfw.search.model import descent
from banditfw.search.model.acquisition import Bound, Hurdle, Score
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import gains
from banditfw.search.problem import Problem
from banditfw.search.space.layout import central
from banditfw.search.space.parsing import Constraint
from banditfw.search.space.regions.region import Region
from banditfw.search.strategy import ALL_FAILED, Recommendation
from banditfw.search.trials import CANDIDATE, VALUE

CONFIDENCE = 0.9  # that a recommendation meets the limits, and that it beats the setting it ousts
CAUTION = 1.0  # standard deviations that are added to the predicted loss
_SHORTLIST = 200  # unmeasured points that the whole ensemble judges
_N_STRAYS = 3  # of the best rows outside the region, whose nearest feasible points compete


def recommend(problem: Problem, beliefs: Beliefs, where: Sequence[Constraint]) -> Recommendation:
    """Return the candidate with the least cautious prediction, if it is likely to beat the current.

    With exact values it is the best one.
    """
    region = problem.layout.region(where)
    if not beliefs.told.any():
        inside = region.contains(problem.start[None], True)[0]
        start = problem.start if inside else central(region.pool, problem.layout.ranges)
        doubt = ALL_FAILED if beliefs.rows else _doubt(problem, beliefs, any_safe=True)
        return Recommendation(start, math.nan, problem.assumed.noise, doubt)
    if not len(points := _candidates(problem, beliefs, region, is_round=bool(where))):
        doubt = "no setting has succeeded more often than it failed"
        return Recommendation(problem.start, math.nan, problem.assumed.noise, doubt)
    chance = _chance_within_limits(problem, beliefs, points)
    if any_safe := bool((safe := chance >= CONFIDENCE).any()):
        best, challenger = _against_current(problem, beliefs, where, _ranked(beliefs, points[safe]))
    else:
        best, challenger = points[chance.argmax()], None
    readings, noise = beliefs.readings(VALUE), problem.assumed.noise
    trusted = beliefs.told & ~beliefs.suspect()
    at_best = readings[(beliefs.points == best).all(axis=1) & trusted & beliefs.as_held]
    value = float(at_best.mean()) if at_best.size else math.nan
    if noise is None and beliefs.can_predict():
        noise = beliefs.model().likeliest.noise_near(np.min(problem.sign * readings[trusted]))
    return Recommendation(best, value, noise, _doubt(problem, beliefs, any_safe), challenger)


def _candidates(problem: Problem, beliefs: Beliefs, region: Region, *, is_round: bool) -> Array:
    """Return the measured points, and others where those may all be beside the point.

    That is so under a round's constraints, in a context, and where an amendment has shut out the
    best row or left none within the limits. Other good rows that are infeasible are moved in.
    """
    inside = beliefs.told_within(region)
    outcomes = [VALUE, *(limit.outcome for limit in problem.limits)]
    points = beliefs.points[inside & ~np.any([beliefs.suspect(x) for x in outcomes], axis=0)]
    points = points[_seldom_failed(beliefs, points)]
    others = _intended(problem, beliefs, region, beliefs.told & ~inside)
    strays = _better_strays(beliefs, inside & beliefs.as_held)
    others = np.vstack([others, anchors := _moved_in(region, beliefs.points[strays])])
    is_new_question = (
        is_round or problem.context_variables or beliefs.before_amendment[strays].any()
    )
    if is_new_question or not len(points) or _none_is_safe(problem, beliefs, points):
        others = np.vstack([others, _unmeasured(problem, beliefs, region, anchors)])
    return np.vstack([points, others[_seldom_failed(beliefs, others)]])


def _ranked(beliefs: Beliefs, points: Array) -> Array:
    """Where some setting had a success, those that were run and had none come last."""
    ran, won = (_count_among(points, beliefs.points[x]) for x in (beliefs.told, beliefs.successes))
    is_barren = (ran > 0) & (won == 0) & won.any()
    return points[np.lexsort([_cautious_losses(beliefs, points), is_barren])]


def _cautious_losses(beliefs: Beliefs, points: Array) -> Array:
    values = beliefs.read_at if beliefs.seems_exact else beliefs.exact_values
    model, known = beliefs.model(), beliefs.sign(VALUE) * values(points, VALUE)
    if not np.isnan(known).any():
        return known
    mean, sd = model.compare(beliefs.units.of(points))
    return np.where(np.isnan(known), mean + CAUTION * sd, model.squeeze(known))


def _against_current(
    problem: Problem, beliefs: Beliefs, where: Sequence[Constraint], ranked: Array
) -> tuple[Array, Array | None]:
    """Return the setting to recommend, and the best that is not the current one.

    A setting that is being confirmed keeps its place as the current one does. Otherwise each
    confirmation would be of yet another.
    """

    def beats(new: Array, old: Array) -> bool:
        return bool(np.mean(gains(beliefs, old, new) > 0) >= CONFIDENCE)

    def is_usable(point: Array) -> bool:
        is_safe = _chance_within_limits(problem, beliefs, point[None])[0] >= CONFIDENCE
        return bool(is_safe and _seldom_failed(beliefs, point[None])[0])

    if (current := allowed_current(problem, where)) is None:
        return ranked[0], None
    contenders = list(ranked[(ranked != current).any(axis=1)][:1])
    if contenders and (tested := [row for row in beliefs.rows if row.role == CANDIDATE]):
        point = problem.layout.encode(tested[-1].asked)
        is_allowed = problem.layout.region(where).contains(point[None])[0] and is_usable(point)
        if is_allowed and (point != current).any() and not beats(contenders[0], point):
            contenders.insert(0, point)
    winners = (point for point in contenders if not is_usable(current) or beats(point, current))
    best = next(winners, None)
    return (current, next(iter(contenders), None)) if best is None else (best, best)


def _chance_within_limits(problem: Problem, beliefs: Beliefs, points: Array) -> Array:
    """Exact readings vouch for where they were taken, and too few readings for nothing else."""
    chance = np.ones(len(points))
    if not problem.limits:
        return chance
    for hurdle in beliefs.limits:
        chance *= hurdle.chance(beliefs.units.of(points))
    measured = _count_among(points, beliefs.points[_measured_within_limits(problem, beliefs)]) > 0
    if not all(beliefs.can_predict(limit.outcome) for limit in problem.limits):
        chance *= measured
    return np.where(np.isnan(beliefs.exact_values(points, VALUE)), chance, measured)


def _moved_in(region: Region, strays: Array) -> Array:
    settled = [point for x in strays if (point := region.settle(x)) is not None]
    points = np.reshape(settled, (-1, strays.shape[1]))
    return points[region.contains(points)]


def _unmeasured(problem: Problem, beliefs: Beliefs, region: Region, anchors: Array) -> Array:
    rng = np.random.default_rng(problem.entropy)
    found = descent.ranked(_caution(beliefs, *beliefs.hurdles), region, region.pool, anchors, rng)
    for hurdle in beliefs.success:
        likely = hurdle.chance(beliefs.units.of(found)) >= 0.5
        found = found[likely] if likely.any() else found
    safe = _chance_within_limits(problem, beliefs, found) >= CONFIDENCE
    return (found[safe] if safe.any() else found)[:_SHORTLIST]


def _caution(beliefs: Beliefs, *hurdles: Hurdle) -> Score:
    bound = Bound(beliefs.model().likeliest.at_mean_baseline(), CAUTION)
    return Score([bound, *hurdles], beliefs.units)


def _better_strays(beliefs: Beliefs, inside: Mask) -> Indices:
    """Return the best rows that are infeasible, and better than any that is not."""
    if not (outside := np.flatnonzero(beliefs.told & ~inside)).size:
        return outside
    loss = _caution(beliefs)(beliefs.points)
    better = outside[loss[outside] < loss[inside].min(initial=math.inf)]
    return better[np.argsort(loss[better])][:_N_STRAYS]


def _none_is_safe(problem: Problem, beliefs: Beliefs, points: Array) -> bool:
    """The trials from before an amendment were not aimed at its limits."""
    is_amended = bool(beliefs.before_amendment.any())
    return is_amended and _chance_within_limits(problem, beliefs, points).max() < CONFIDENCE


def _intended(problem: Problem, beliefs: Beliefs, region: Region, strayed: Mask) -> Array:
    """Return what was asked of trials that were made otherwise, often only as weighed."""
    rows = [k for k in np.flatnonzero(strayed).tolist() if beliefs.rows[k].asked is not None]
    points = np.array([problem.layout.encode(beliefs.rows[k].asked) for k in rows])
    points = points.reshape(-1, beliefs.points.shape[1])
    return points[region.contains(points, ~beliefs.before_amendment[rows])]


def _seldom_failed(beliefs: Beliefs, points: Array) -> Mask:
    told, failed = (_count_among(points, beliefs.points[x]) for x in (beliefs.told, ~beliefs.told))
    return (failed == 0) | (failed < told)


def _count_among(points: Array, others: Array) -> Array:
    counts = Counter(point.tobytes() for point in others + 0.0)
    return np.array([counts[point.tobytes()] for point in points + 0.0], float)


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
