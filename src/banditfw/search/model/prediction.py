"""True values and gains, with intervals, in the user's units."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from banditfw._core.types import Array
from banditfw.search.goals import Goal
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.totals import change_of_total
from banditfw.search.model.units import NOW

_ELASTICITY = 0.6  # the sd of an outcome's relative change, over that of a total
_N_COMPARED = 40


class Prediction(NamedTuple):
    mean: Array
    low: Array
    high: Array

    @classmethod
    def of_draws(cls, draws: Array, level: float) -> "Prediction":
        return cls(*np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2]))

    @classmethod
    def in_sign(cls, sign: float, interval: Array) -> "Prediction":
        mean, *ends = sign * interval
        return cls(mean, np.minimum(*ends), np.maximum(*ends))


def predict(
    beliefs: Beliefs,
    points: Array,
    outcome: str,
    level: float,
    contexts: Sequence[Mapping[str, Any]] = (),
) -> Prediction:
    """Predict for an ordinary batch at the time of the latest one."""
    known = beliefs.exact_values(points, outcome)
    if beliefs.is_worked_out(outcome):
        return Prediction(known, known, known)
    model, units = beliefs.model(outcome), beliefs.units
    beliefs.require_rows(outcome)
    scaled = units.within(points, contexts) if contexts else units.of(points)
    found = Prediction.in_sign(beliefs.outcomes.sign(outcome), model.interval(scaled, level))
    possible = _possible(beliefs.readings(outcome))
    return Prediction(*np.where(np.isnan(known), np.clip(found, *possible), known))


def at_any_total(
    beliefs: Beliefs,
    points: Array,
    outcome: str,
    level: float,
    contexts: Sequence[Mapping[str, Any]] = (),
) -> Prediction:
    """Predict, and at a total that no result had allow for a change in proportion.

    The model sees only how the shares differ in worth, and not the worth that they have in common.
    """
    mean, low, high = found = predict(beliefs, points, outcome, level, contexts)
    if beliefs.is_worked_out(outcome):
        return found
    change = change_of_total(beliefs, points)
    doubt = ndtri((1 + level) / 2) * _ELASTICITY * change * abs(mean)
    widened = mean - np.hypot(mean - low, doubt), mean + np.hypot(high - mean, doubt)
    return Prediction(mean, *np.where(change > 1e-6, widened, [low, high]))


def expected_losses(beliefs: Beliefs, points: Array) -> Array:
    """Return a column for each goal."""
    goals = beliefs.outcomes.goals
    return np.transpose([x.losses(predict(beliefs, points, x.outcome, 0.5).mean) for x in goals])


def loss_draws(beliefs: Beliefs, goal: Goal, points: Array, rows: Any = None) -> Array:
    """Return rows of a goal's true losses at the points. `rows` are those of their covariates."""
    known = beliefs.exact_values(points, goal.outcome)
    if beliefs.is_worked_out(goal.outcome) or not np.isnan(known).any():
        return goal.losses(known[None])
    values = goal.sign * beliefs.model(goal.outcome).draws(beliefs.units.of(points, rows))
    values = np.clip(values, *_possible(beliefs.readings(goal.outcome)))
    return goal.losses(np.where(np.isnan(known), values, known))


def gains(beliefs: Beliefs, goal: Goal, before: Array, after: Array, before_in: int = NOW) -> Array:
    """Draw by how much the truth is better at `after`; errors that the two share cancel.

    `before_in` is the row of the covariates in which `before` is taken.
    """
    points, rows = np.array([before, after]), [before_in, NOW]
    if np.array_equal(*beliefs.units.of(points, rows)):
        return np.zeros(1)
    losses = loss_draws(beliefs, goal, points, rows)
    return losses[:, 0] - losses[:, 1]


def stands_out(beliefs: Beliefs, goal: Goal, points: Array, level: float) -> bool:
    """Tell whether the best of some settings is clearly better than the average of those tried."""
    best = points[goal.losses(predict(beliefs, points, goal.outcome, level).mean).argmin()]
    tried = np.unique(beliefs.points[beliefs.told], axis=0)
    losses = loss_draws(beliefs, goal, np.vstack([best, tried[:: len(tried) // _N_COMPARED + 1]]))
    return bool(Prediction.of_draws(losses[:, 1:].mean(axis=1) - losses[:, 0], level).low > 0)


def _possible(readings: Array) -> tuple[float, float]:
    """Readings that reach 0 or dwindle towards it, but never cross it, are taken to stop there."""
    values = readings[~np.isnan(readings)]
    if set(values.tolist()) in ({0, 1}, {-1, 0}):
        return values.min(), values.max()
    if abs(values).min() * 100 > abs(values).max() or not values.any():
        return -math.inf, math.inf
    return 0.0 if values.min() >= 0 else -math.inf, 0.0 if values.max() <= 0 else math.inf
