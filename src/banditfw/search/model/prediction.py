"""True values and gains, with intervals, in the user's units."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.units import NOW
from banditfw.search.trials import VALUE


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
    model, units = beliefs.model(outcome), beliefs.units
    beliefs.require_rows(outcome)
    scaled = units.within(points, contexts) if contexts else units.of(points)
    found = Prediction.in_sign(beliefs.sign(outcome), model.interval(scaled, level))
    known, possible = beliefs.exact_values(points, outcome), _possible(beliefs.readings(outcome))
    return Prediction(*np.where(np.isnan(known), np.clip(found, *possible), known))


def gains(beliefs: Beliefs, before: Array, after: Array, before_in: int = NOW) -> Array:
    """Draw by how much the true value is better at `after`; errors that the two share cancel.

    `before_in` is the row of the covariates in which `before` is taken.
    """
    points = np.array([before, after])
    scaled = beliefs.units.of(points, [before_in, NOW])
    if (scaled[0] == scaled[1]).all():
        return np.zeros(1)
    known = beliefs.sign(VALUE) * beliefs.exact_values(points, VALUE)
    if not np.isnan(known).any():
        return known[:1] - known[1:]
    possible = _possible(beliefs.sign(VALUE) * beliefs.readings(VALUE))
    losses = np.where(np.isnan(known), np.clip(beliefs.model().draws(scaled), *possible), known)
    return losses[:, 0] - losses[:, 1]


def _possible(readings: Array) -> tuple[float, float]:
    """Readings that reach 0 or dwindle towards it, but never cross it, are taken to stop there."""
    values = readings[~np.isnan(readings)]
    if set(values.tolist()) in ({0, 1}, {-1, 0}):
        return values.min(), values.max()
    if abs(values).min() * 100 > abs(values).max() or not values.any():
        return -math.inf, math.inf
    return 0.0 if values.min() >= 0 else -math.inf, 0.0 if values.max() <= 0 else math.inf
