"""Choose trials one after another. Pending ones count as if they came out as predicted."""

import math
from collections.abc import Iterator

import numpy as np

from banditfw._core.types import Array
from banditfw.blackbox.model import descent
from banditfw.blackbox.model.acquisition import Hurdle, Improvement, Score
from banditfw.blackbox.model.beliefs import Beliefs, stacked
from banditfw.blackbox.model.design import Design
from banditfw.blackbox.model.prediction import MIN_ROWS
from banditfw.blackbox.model.tried import Tried
from banditfw.blackbox.setup import Setup
from banditfw.blackbox.table import MAX_ROWS, Table
from banditfw.spaces.regions.region import Region

DESIGN_SIZE = 12
_CONTROL_AFTER = 3  # a batch past this size has room to measure the current setting
_N_ANCHORS = 4  # the best rows, near which the search looks most closely
_SHORTLIST = 600  # of a long list, the rest of a batch sees this many best and as many others


class Batch:
    def __init__(self, setup: Setup, table: Table, beliefs: Beliefs, region: Region) -> None:
        self._setup, self._beliefs, self._region = setup, beliefs, region
        self._tried, self._n_rows = Tried(setup, table, beliefs, region), len(table.rows)
        pending, self._discarded = (
            stacked([row for row in table.rows.values() if row.status == status], setup)
            for status in ("pending", "discarded")
        )
        self._pending = list(pending)

    def __iter__(self) -> Iterator[Array]:
        for rankings, fresh in ((self._covering(), True), (self._promising(), False)):
            for ranked in rankings:
                if (point := self._tried.first_allowed(ranked, fresh=fresh)) is None:
                    return
                self._tried.add(point)
                self._pending.append(point)
                yield point

    def _covering(self) -> Iterator[Array]:
        """Rank points by how well they cover the region, while there is too little to fit."""
        setup, beliefs, region = self._setup, self._beliefs, self._region
        size = min(DESIGN_SIZE, max(setup.budget // 3, MIN_ROWS))
        design, n_told = None, int(beliefs.told.sum())
        while n_told + len(self._pending) < size or n_told < MIN_ROWS:
            design = design or Design(region, beliefs.units, size, setup.entropy)
            taken = np.vstack([beliefs.points, self._discarded, *self._pending])[-MAX_ROWS:]
            yield np.vstack([self._current(), design.ranked(taken), region.pool])

    def _promising(self) -> Iterator[Array]:
        """Rank points by their expected improvement, times the chance that they are usable."""
        beliefs, region, units = self._beliefs, self._region, self._beliefs.units
        rng = np.random.default_rng([self._setup.entropy, self._n_rows, len(self._pending)])
        model, hurdles = beliefs.model(), beliefs.limits + beliefs.success
        known = beliefs.points[beliefs.told_within(region)]
        merits = self._merits(known, hurdles)
        anchors = known[np.argsort(merits)[:_N_ANCHORS]]
        worst = model.predict(units.of(beliefs.points))[0].max()
        best = float(merits.min(initial=worst))
        # No value will come from where runs failed or were given up, so doubt there is no lure.
        if len(barren := np.vstack([beliefs.points[~beliefs.told], self._discarded])[-MAX_ROWS:]):
            model = model.expecting(units.of(barren))
        pool, n_seen = region.pool, 0
        while True:
            if len(new := np.array(self._pending[n_seen:])):
                n_seen, scaled = len(self._pending), units.of(new)
                best = self._merits(new[region.contains(new, True)], hurdles).min(initial=best)
                model = model.expecting(scaled)
                hurdles = [h._replace(model=h.model.expecting(scaled)) for h in hurdles]
            score = Score([Improvement(model, best), *hurdles], units)
            ranked = descent.ranked(score, region, pool, anchors, rng)
            if region.listed and pool is region.pool:
                head, tail = np.split(ranked, [_SHORTLIST + self._n_rows])
                pool = np.vstack([head, rng.permutation(tail)[:_SHORTLIST]])
            control = self._current()[: len(self._pending) >= _CONTROL_AFTER]
            yield np.vstack([control, ranked])

    def _current(self) -> Array:
        """Return the user's own setting as a row, if it may be tried and never was."""
        start = self._setup.start[None]
        wanted = self._setup.options.warm and self._tried.is_new(start[0])
        return start[wanted & self._region.contains(start, True)]

    def _merits(self, points: Array, hurdles: list[Hurdle]) -> Array:
        """Return the predicted loss of points that are likely to be usable, and else infinity."""
        scaled = self._beliefs.units.of(points)
        likely = np.prod([hurdle.chance(scaled) for hurdle in hurdles], axis=0) >= 0.5
        return np.where(likely, self._beliefs.model().predict(scaled)[0], math.inf)
