"""How far the front reaches, and so which trade-offs are worth a trial.

A reference point that is taken from the trials alone stays near them, and a search that began at
one end of the front would never leave it. So the model also says where each end may lie.
"""

from dataclasses import dataclass
from typing import NamedTuple

import moocore
import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array
from banditfw.search.model import descent
from banditfw.search.model.acquisition import Score, Term
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.goal_models import GoalModels
from banditfw.search.space.regions.region import Region

TILT = 0.05  # a gain in one goal is not worth over 1 / TILT times as much of the others
BEYOND = 0.2  # of the front's width: trade-offs count up to this far past its worst
_LEAST_WIDTH = 0.3  # of a goal's spread
_LEAST_SPREAD = 0.3  # of that of the readings
_N_SAMPLED = 200


class Span(NamedTuple):
    """The box of losses in which hypervolume is counted. What lies past `best` counts too."""

    model: GoalModels
    best: Array
    reference: Array

    def worth(self, k: int, losses: Array) -> Array:
        """Return what a unit of a goal's squeezed loss is worth, at each of these.

        It is a unit of the outcome itself, and fades towards a reference that is only a guess.
        """
        fading = (self.reference[k] - losses) / (self.reference[k] - self.best[k])
        if self.model.targets[k] is None:
            squeeze = self.model.models[k].squeeze
            fading = fading / squeeze.slopes(squeeze.undo(losses))
        return fading / fading.max()


class Outlook:
    """What the goals' models predict of the whole front.

    Attributes:
        ends: For each goal, the setting that is predicted to be about the best in it.
    """

    def __init__(
        self, beliefs: Beliefs, model: GoalModels, region: Region, anchors: Array, rng: Generator
    ) -> None:
        self._model, units = model, beliefs.units
        sample = region.pool[:: len(region.pool) // _N_SAMPLED + 1]
        self._spreads = np.maximum(model.losses(units.of(sample)).std(axis=0), _LEAST_SPREAD)
        weights = (np.eye(self._spreads.size) + TILT) / self._spreads
        scores = (
            Score([_WeightedSum(model, x[:, None]), *beliefs.hurdles], units) for x in weights
        )
        self.ends = np.array(
            [descent.ranked(x, region, region.pool, anchors, rng)[0] for x in scores]
        )
        self._at_ends = model.losses(units.of(self.ends))

    def span(self, losses: Array, worst: Array) -> Span:
        """Return that of the front of these losses, and of the predicted ends.

        Where no trial is usable yet, anything better than the `worst` losses is a gain.
        """
        if len(losses):
            losses = np.vstack([losses, self._at_ends])
            shares = losses / self._spreads
            is_proper = moocore.is_nondominated(shares + TILT * shares.sum(axis=1, keepdims=True))
            best, last = losses.min(axis=0), losses[is_proper].max(axis=0)
        else:
            best, last = np.minimum(self._at_ends.min(axis=0), worst), worst
        width = np.maximum(last - best, _LEAST_WIDTH * self._spreads)
        return Span(self._model, best, last + BEYOND * width)


@dataclass
class _WeightedSum(Term):
    model: GoalModels
    weights: Array  # a column

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        centres = np.array(self.model.centres, float)[:, None]  # NaN where there is no target
        by_mean = self.weights * np.where(np.isnan(centres), 1, np.sign(mean - centres))
        return (by_mean * (mean - np.nan_to_num(centres))).sum(axis=0), by_mean, 0 * sd
