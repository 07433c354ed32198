"""True values and gains, with intervals, in the user's units."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from banditfw._core.types import Array, Indices, Mask
from banditfw.search import tuning
from banditfw.search.gp.process import Surrogate
from banditfw.search.model.inputs import NOW
from banditfw.search.model.posterior import Posterior
from banditfw.search.problem.goals import Goal
from banditfw.search.space.constraints import plain_sums

_N_COMPARED = 40  # at most this many tried settings stand for all of them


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
    posterior: Posterior,
    points: Array,
    outcome: str,
    level: float,
    contexts: Sequence[Mapping[str, Any]] = (),
) -> Prediction:
    """Predict for an ordinary batch at the time of the latest one."""
    known = posterior.exact_values(points, outcome)
    if posterior.is_deterministic(outcome):
        return Prediction(known, known, known)
    model, scaler = posterior.model(outcome), posterior.scaler
    posterior.require_rows(outcome)
    scaled = scaler.in_contexts(points, contexts) if contexts else scaler.transform(points)
    found = Prediction.in_sign(posterior.outcomes.sign(outcome), model.interval(scaled, level))
    possible = _possible(posterior.readings(outcome))
    return Prediction(*np.where(np.isnan(known), np.clip(found, *possible), known))


def at_any_total(
    posterior: Posterior,
    points: Array,
    outcome: str,
    level: float,
    contexts: Sequence[Mapping[str, Any]] = (),
) -> Prediction:
    """Predict, with wider intervals at a mixture's total that no result had.

    At a fixed total, the data show only how the ingredients differ, and not what more of all of
    them would do.
    """
    mean, low, high = found = predict(posterior, points, outcome, level, contexts)
    if posterior.is_deterministic(outcome):
        return found
    change = change_of_total(posterior, points)
    margin = ndtri((1 + level) / 2) * tuning.INFERENCE.elasticity * change * abs(mean)
    widened = mean - np.hypot(mean - low, margin), mean + np.hypot(high - mean, margin)
    return Prediction(mean, *np.where(change > 1e-6, widened, [low, high]))


def expected_losses(posterior: Posterior, points: Array) -> Array:
    """Return a column for each goal."""
    goals = posterior.outcomes.goals
    return np.transpose([x.losses(predict(posterior, points, x.outcome, 0.5).mean) for x in goals])


def cautious_losses(goal: Goal, model: Surrogate, scaled: Array) -> Array:
    """Return losses that are a standard deviation worse than predicted, in the outcome's units.

    The distance from a target is taken by its root mean square.
    """
    mean, sd = (model.at_mean_baseline() if goal.target is None else model).predict(scaled)
    ends = goal.losses(goal.sign * model.output_warp.inverse(np.array([mean - sd, mean + sd])))
    return ends[1] if goal.target is None else np.hypot(*ends) / 2**0.5


def loss_draws(posterior: Posterior, goal: Goal, points: Array, rows: Any = None) -> Array:
    """Return rows of a goal's true losses at the points. `rows` are those of their covariates."""
    known = posterior.exact_values(points, goal.outcome)
    if posterior.is_deterministic(goal.outcome) or not np.isnan(known).any():
        return goal.losses(known[None])
    scaled = posterior.scaler.transform(points, rows)
    values = goal.sign * posterior.model(goal.outcome).draws(scaled)
    values = np.clip(values, *_possible(posterior.readings(goal.outcome)))
    return goal.losses(np.where(np.isnan(known), values, known))


def value_draws(posterior: Posterior, outcome: str, lines: Array, n: int, n_samples: int) -> Array:
    """Return n draws of an outcome's true values along a line of points, or along several."""
    points, shape = lines.reshape(-1, lines.shape[-1]), lines.shape[:-1]
    if posterior.is_deterministic(outcome):
        return np.broadcast_to(posterior.exact_values(points, outcome).reshape(shape), (n, *shape))
    scaled = posterior.scaler.transform(points)
    draws = posterior.model(outcome).paths(
        scaled.reshape(-1, shape[-1], scaled.shape[1]), n, n_samples
    )
    draws = posterior.outcomes.sign(outcome) * draws[np.arange(n) * len(draws) // n]
    return np.clip(draws, *_possible(posterior.readings(outcome))).reshape(n, *shape)


def gains(
    posterior: Posterior, goal: Goal, before: Array, after: Array, before_in: int = NOW
) -> Array:
    """Draw by how much the truth is better at `after`; errors that the two share cancel.

    `before_in` is the row of the covariates in which `before` is taken.
    """
    points, rows = np.array([before, after]), [before_in, NOW]
    if np.array_equal(*posterior.scaler.transform(points, rows)):
        return np.zeros(1)
    losses = loss_draws(posterior, goal, points, rows)
    return losses[:, 0] - losses[:, 1]


def stands_out(posterior: Posterior, goal: Goal, points: Array, level: float) -> bool:
    """Tell whether the best of some settings is clearly better than the average of those tried."""
    best = points[goal.losses(predict(posterior, points, goal.outcome, level).mean).argmin()]
    tried = np.unique(posterior.points[posterior.told], axis=0)
    losses = loss_draws(posterior, goal, np.vstack([best, tried[:: len(tried) // _N_COMPARED + 1]]))
    return bool(Prediction.of_draws(losses[:, 1:].mean(axis=1) - losses[:, 0], level).low > 0)


def _possible(readings: Array) -> tuple[float, float]:
    """Return the range that predictions are clipped to: readings that near 0 never cross it."""
    values = readings[~np.isnan(readings)]
    if set(values.tolist()) in ({0, 1}, {-1, 0}):
        return values.min(), values.max()
    if abs(values).min() * 100 > abs(values).max() or not values.any():
        return -math.inf, math.inf
    return 0.0 if values.min() >= 0 else -math.inf, 0.0 if values.max() <= 0 else math.inf


def totals_vary(posterior: Posterior, shares: Indices | Mask) -> bool:
    totals = _totals(posterior, shares)
    return bool(np.ptp(totals) > tuning.INFERENCE.tolerance * abs(totals).max())


def change_of_total(posterior: Posterior, points: Array) -> Array:
    """Return the share by which each point's totals differ from one that all results had."""
    change, system = np.zeros(len(points)), posterior.layout.system
    for blend in plain_sums(system.constraints):
        shares = np.array([system.place[name] for name in blend.weights])
        if (seen := _totals(posterior, shares)).any() and not totals_vary(posterior, shares):
            totals = points[:, shares].sum(axis=1)
            change += abs(totals - np.clip(totals, seen.min(), seen.max())) / abs(seen).max()
    return change


def _totals(posterior: Posterior, shares: Indices | Mask) -> Array:
    return posterior.points[posterior.told][:, shares].sum(axis=1)
