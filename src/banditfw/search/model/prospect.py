"""Where one account of the readings expects the most from the next trial."""

from dataclasses import replace

import moocore
import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array, Mask
from banditfw.search.model import descent
from banditfw.search.model.acquisition import Improvement, Score, Term
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.goal_models import GoalModels
from banditfw.search.model.hypervolume import CAREFUL, Hypervolume, Stance
from banditfw.search.model.outlook import Outlook
from banditfw.search.space.regions.region import Region

_N_ANCHORS = 4  # the best rows at least, near which the search looks most closely
_SHORTLIST = 600  # of a long list, the rest of a batch sees this many best and as many others


class Prospect:
    """Uncertainty at the `barren` points attracts no trial."""

    def __init__(
        self,
        beliefs: Beliefs,
        goals: GoalModels,
        region: Region,
        barren: Array,
        rng: Generator,
    ) -> None:
        self._units, self._rng = beliefs.units, rng
        self._region = self._whole = region
        self._goals = self._read = goals.at_mean_baseline()
        self._hurdles, self._pool, self._n_seen = beliefs.hurdles, region.pool, 0
        self._n_kept, self._outlook = _SHORTLIST + len(beliefs.rows), None
        known = beliefs.points[beliefs.told_within(region)]
        losses, is_usable = self._read.losses(self._units.of(known)), self._is_usable(known)
        ranks = np.full(len(known), np.inf)
        ranks[is_usable] = moocore.pareto_rank(losses[is_usable])
        self._anchors = known[np.argsort(ranks)[: max(_N_ANCHORS, np.sum(ranks == 0))]]
        self._losses = losses[is_usable]
        self._worst = self._read.losses(self._units.of(beliefs.points)).max(axis=0)
        if not beliefs.outcomes.has_plain_goal:
            self._outlook = Outlook(beliefs, self._read, region, self._anchors, rng)
            self._anchors = np.vstack([self._anchors, self._outlook.ends])
        if len(barren):
            self._goals = self._goals.expecting(self._units.of(barren))

    def narrow(self, region: Region) -> None:
        """Go on in a part of the region. What is best so far stays that of the whole."""
        if region is self._region:
            return
        self._region, self._pool = region, region.pool
        settled = [x for x in map(region.settle, self._anchors) if x is not None]
        self._anchors = np.reshape(settled, (-1, self._anchors.shape[1]))

    def ranked(self, pending: list[Array], stance: Stance = CAREFUL) -> Array:
        """Rank points by their expected improvement, times the chance that they are usable.

        `pending` only grows from one call to the next. One plain goal has no `stance`.
        """
        region = self._region
        if len(new := np.array(pending[self._n_seen :])):
            self._n_seen, scaled = len(pending), self._units.of(new)
            counts = self._whole.contains(new, True) & self._is_usable(new)
            self._losses = np.vstack([self._losses, self._read.losses(scaled)[counts]])
            self._goals = self._goals.expecting(scaled)
            self._hurdles = [replace(h, model=h.model.expecting(scaled)) for h in self._hurdles]
        score = Score([self._improvement(stance), *self._hurdles], self._units)
        ranked = descent.ranked(score, region, self._pool, self._anchors, self._rng)
        if region.listed and self._pool is region.pool:
            head, tail = np.split(ranked, [self._n_kept + len(pending)])
            self._pool = np.vstack([head, self._rng.permutation(tail)[:_SHORTLIST]])
        return ranked

    def _improvement(self, stance: Stance) -> Term:
        if self._outlook is None:
            return Improvement(self._goals.models[0], self._losses.min(initial=self._worst[0]))
        span = self._outlook.span(self._losses, self._worst)
        return Hypervolume(self._goals, self._losses, span, stance)

    def _is_usable(self, points: Array) -> Mask:
        scaled = self._units.of(points)
        chances = [np.ones(len(points)), *(hurdle.chance(scaled) for hurdle in self._hurdles)]
        return np.prod(chances, axis=0) >= 0.5
