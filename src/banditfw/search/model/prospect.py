"""Where one account of the readings expects the most from the next trial."""

import math

import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array
from banditfw.search.gaussian_process.surrogate import Surrogate
from banditfw.search.model import descent
from banditfw.search.model.acquisition import Improvement, Score
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.space.regions.region import Region

_N_ANCHORS = 4  # the best rows, near which the search looks most closely
_SHORTLIST = 600  # of a long list, the rest of a batch sees this many best and as many others


class Prospect:
    """Uncertainty at the `barren` points attracts no trial."""

    def __init__(
        self, beliefs: Beliefs, model: Surrogate, region: Region, barren: Array, rng: Generator
    ) -> None:
        self._units, self._region, self._rng = beliefs.units, region, rng
        self._model = self._read = model.at_mean_baseline()
        self._hurdles, self._pool, self._n_seen = beliefs.hurdles, region.pool, 0
        self._n_kept = _SHORTLIST + len(beliefs.rows)
        known = beliefs.points[beliefs.told_within(region)]
        merits = self._merits(known)
        self._anchors = known[np.argsort(merits)[:_N_ANCHORS]]
        worst = self._read.predict(self._units.of(beliefs.points))[0].max()
        self._best = float(merits.min(initial=worst))
        if len(barren):
            self._model = self._model.expecting(self._units.of(barren))

    def ranked(self, pending: list[Array]) -> Array:
        """Rank points by their expected improvement, times the chance that they are usable.

        `pending` only grows from one call to the next.
        """
        region = self._region
        if len(new := np.array(pending[self._n_seen :])):
            self._n_seen, scaled = len(pending), self._units.of(new)
            self._best = self._merits(new[region.contains(new, True)]).min(initial=self._best)
            self._model = self._model.expecting(scaled)
            self._hurdles = [h._replace(model=h.model.expecting(scaled)) for h in self._hurdles]
        score = Score([Improvement(self._model, self._best), *self._hurdles], self._units)
        ranked = descent.ranked(score, region, self._pool, self._anchors, self._rng)
        if region.listed and self._pool is region.pool:
            head, tail = np.split(ranked, [self._n_kept + len(pending)])
            self._pool = np.vstack([head, self._rng.permutation(tail)[:_SHORTLIST]])
        return ranked

    def _merits(self, points: Array) -> Array:
        """Return the predicted loss of points that are likely to be usable, and else infinity."""
        scaled = self._units.of(points)
        likely = np.prod([hurdle.chance(scaled) for hurdle in self._hurdles], axis=0) >= 0.5
        return np.where(likely, self._read.predict(scaled)[0], math.inf)
