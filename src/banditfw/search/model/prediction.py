"""True values and gains, with intervals, in the user's units."""

from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.units import NOW
from banditfw.search.trials import VALUE

MIN_ROWS = 3  # fewer say next to nothing about the spread


class Prediction(NamedTuple):
    mean: Array
    low: Array
    high: Array


def can_predict(beliefs: Beliefs, outcome: str = VALUE) -> bool:
    return bool(np.isfinite(beliefs.readings(outcome)).sum() >= MIN_ROWS)


def predict(beliefs: Beliefs, points: Array, outcome: str, level: float) -> Prediction:
    model = beliefs.model(outcome)
    if not can_predict(beliefs, outcome):
        raise ValueError(f"a prediction takes at least {MIN_ROWS} results")
    mean, *ends = beliefs.sign(outcome) * model.interval(beliefs.units.of(points), level)
    found = np.array([mean, np.minimum(*ends), np.maximum(*ends)])
    known = beliefs.exact_values(points, outcome)
    return Prediction(*np.where(np.isnan(known), found, known))


def gain(
    beliefs: Beliefs, before: Array, after: Array, level: float, context: int = NOW
) -> Prediction:
    """Return by how much the true value is better at `after`; errors that the two share cancel.

    `context` is that of `before`.
    """
    points = np.array([before, after])
    scaled = beliefs.units.of(points, [context, NOW])
    losses = beliefs.model().draws(scaled)
    known = beliefs.sign(VALUE) * beliefs.exact_values(points, VALUE)
    losses = np.where(np.isnan(known), losses, known)
    gains = (losses[:, 0] - losses[:, 1]) * (scaled[0] != scaled[1]).any()
    return Prediction(*np.quantile(gains, [0.5, (1 - level) / 2, (1 + level) / 2]))
