"""Which setting to recommend."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.search.model import descent
from banditfw.search.model.acquisition import Bound, Score, Term
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import can_predict
from banditfw.search.setup import Setup
from banditfw.search.space.layout import central
from banditfw.search.space.parsing import Constraint
from banditfw.search.space.regions.region import Region
from banditfw.search.strategy import ALL_FAILED, Recommendation
from banditfw.search.trials import VALUE

CONFIDENCE = 0.9  # that a recommendation meets the limits
CAUTION = 1.0  # standard deviations that are added to the predicted loss


def recommend(setup: Setup, beliefs: Beliefs, where: Sequence[Constraint]) -> Recommendation:
    """Return the measured point with the least cautious prediction, or the best exact value.

    Where no measured point is feasible, and under `where`, unmeasured ones compete too.
    """
    region = setup.layout.region(where)
    if not beliefs.told.any():
        inside = region.contains(setup.start[None], True)[0]
        start = setup.start if inside else central(region.pool, setup.layout.ranges)
        doubt = ALL_FAILED if beliefs.rows else _doubt(setup, beliefs, any_safe=True)
        return Recommendation(start, math.nan, setup.options.noise, doubt)
    inside = beliefs.told_within(region)
    rows = np.flatnonzero(inside & _mostly_succeeded(beliefs, beliefs.points))
    others = _intended(beliefs, region, beliefs.told & ~inside)
    if where or not rows.size:
        others = np.vstack([others, _unmeasured(setup, beliefs, region)])
    points = np.vstack([beliefs.points[rows], others[_mostly_succeeded(beliefs, others)]])
    if not len(points):
        doubt = "no setting has succeeded more often than it failed"
        return Recommendation(setup.start, math.nan, setup.options.noise, doubt)
    loss = Score([Bound(beliefs.model(), CAUTION)], beliefs.units)(points)
    if beliefs.exact:
        loss[: rows.size] = beliefs.model().squeeze(setup.sign * beliefs.readings(VALUE)[rows])
    chance = _chance_within_limits(setup, beliefs, points, rows)
    safe = chance >= CONFIDENCE
    best = np.where(safe, loss, math.inf).argmin() if safe.any() else chance.argmax()
    at_best = beliefs.readings(VALUE)[(beliefs.points == points[best]).all(axis=1) & beliefs.told]
    value = float(at_best.mean()) if at_best.size else math.nan
    noise = setup.options.noise
    if noise is None and can_predict(beliefs):
        noise = beliefs.model().noise_near(np.nanmin(setup.sign * beliefs.readings(VALUE)))
    return Recommendation(points[best], value, noise, _doubt(setup, beliefs, bool(safe.any())))


def _chance_within_limits(setup: Setup, beliefs: Beliefs, points: Array, rows: Indices) -> Array:
    """The first points are these rows. Too few readings vouch only for where they were taken."""
    chance, measured = np.ones(len(points)), _measured_within_limits(setup, beliefs)[rows]
    for hurdle in beliefs.limits:
        chance *= hurdle.chance(beliefs.units.of(points))
    if not all(can_predict(beliefs, limit.outcome) for limit in setup.limits):
        chance *= np.append(measured, np.zeros(len(points) - rows.size))
    if beliefs.exact:
        chance[: rows.size] = measured
    return chance


def _unmeasured(setup: Setup, beliefs: Beliefs, region: Region) -> Array:
    terms: list[Term] = [Bound(beliefs.model(), CAUTION), *beliefs.limits, *beliefs.success]
    rng = np.random.default_rng(setup.entropy)
    found = descent.ranked(Score(terms, beliefs.units), region, region.pool, region.pool[:0], rng)
    for hurdle in beliefs.success:
        likely = hurdle.chance(beliefs.units.of(found)) >= 0.5
        found = found[likely] if likely.any() else found
    return found


def _intended(beliefs: Beliefs, region: Region, strayed: Mask) -> Array:
    """Return what was asked of trials that were made otherwise, often only as weighed."""
    asked = [beliefs.rows[row].asked for row in np.flatnonzero(strayed)]
    points = np.array([x for x in asked if x is not None]).reshape(-1, beliefs.points.shape[1])
    return points[region.contains(points, True)]


def _mostly_succeeded(beliefs: Beliefs, points: Array) -> Mask:
    told, failed = (
        Counter(point.tobytes() for point in beliefs.points[rows])
        for rows in (beliefs.told, ~beliefs.told)
    )
    keys = (point.tobytes() for point in points)
    return np.array([not failed[key] or failed[key] < told[key] for key in keys], bool)


def _measured_within_limits(setup: Setup, beliefs: Beliefs) -> Mask:
    within = beliefs.told.copy()
    for limit in setup.limits:
        readings = beliefs.readings(limit.outcome)
        within &= (readings >= limit.least) & (readings <= limit.most)
    return within


def _doubt(setup: Setup, beliefs: Beliefs, any_safe: bool) -> str | None:
    for limit in setup.limits:
        if np.isnan(beliefs.readings(limit.outcome)).all():
            return f"{quoted(limit.outcome)} has a limit, but was never told"
    limits = " and ".join(quoted(limit.text) for limit in setup.limits)
    return None if any_safe else f"no setting so far has a {CONFIDENCE:.0%} chance to meet {limits}"
