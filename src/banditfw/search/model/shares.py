"""Share a large batch among a few settings, by the chance that each is the best."""

from collections.abc import Iterator

import numpy as np

from banditfw._core.types import Array
from banditfw.search.model.beliefs import Beliefs

MAX_SETTINGS = 200
FLOOR = 0.1  # of a batch is shared out evenly, so that a setting that began badly can recover


def shared_out(beliefs: Beliefs, settings: Array, counts: Array) -> Iterator[Array]:
    """Yield whichever setting is furthest below its share. `counts` has the open runs of each."""
    scaled = beliefs.units.of(settings)
    usable = np.prod([hurdle.chance(scaled) for hurdle in beliefs.hurdles], axis=0)
    losses = beliefs.model().draws(scaled)
    is_usable = np.random.default_rng(0).random(losses.shape) < usable
    winners = np.where(is_usable, losses, np.inf).argmin(axis=1)[is_usable.any(axis=1)]
    wins = np.bincount(winners, minlength=len(settings)) + 1e-9
    shares = (1 - FLOOR) * wins / wins.sum() + FLOOR / len(settings)
    while True:
        chosen = (shares * (counts.sum() + 1) - counts).argmax()
        counts[chosen] += 1
        yield settings[chosen]
