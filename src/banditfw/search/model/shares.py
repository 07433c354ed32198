"""Share a large batch among a few settings, by the chance that each is the best."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import loss_draws

MAX_SETTINGS = 200
FLOOR = 0.1  # of a batch is shared out evenly, so that a setting that began badly can recover
_LEAST_DRAWS = 4096


def shared_out(beliefs: Beliefs, settings: Array, counts: Array) -> Iterator[Array]:
    """Yield whichever setting is furthest below its share. `counts` has the open runs of each."""
    scaled = beliefs.units.of(settings)
    usable = np.prod([hurdle.chance(scaled) for hurdle in beliefs.hurdles], axis=0)
    rng = np.random.default_rng(0)
    losses = _weighed([loss_draws(beliefs, goal, settings) for goal in beliefs.known_goals], rng)
    is_usable = rng.random(losses.shape) < usable
    winners = np.where(is_usable, losses, np.inf).argmin(axis=1)[is_usable.any(axis=1)]
    wins = np.bincount(winners, minlength=len(settings)) + 1e-9
    shares = (1 - FLOOR) * wins / wins.sum() + FLOOR / len(settings)
    while True:
        chosen = (shares * (counts.sum() + 1) - counts).argmax()
        counts[chosen] += 1
        yield settings[chosen]


def _weighed(draws: list[Array], rng: Generator) -> Array:
    """Several goals become one by their worst shortfall, under other weights in each draw."""
    n = max(*map(len, draws), _LEAST_DRAWS)
    losses = np.array([x[rng.integers(len(x), size=n)] for x in draws])
    shares = (losses - losses.min(axis=2, keepdims=True)) / (
        np.ptp(losses, 2, keepdims=True) + 1e-300
    )
    weighted = shares * rng.dirichlet(np.ones(len(draws)), n).T[..., None]
    return weighted.max(axis=0) + 1e-9 * rng.random(losses.shape[1:])
