"""Choose trials one after another. Pending ones count as if they came out as predicted."""

import math
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from banditfw._core.types import Array
from banditfw.search.model import descent
from banditfw.search.model.acquisition import Hurdle, Improvement, Score
from banditfw.search.model.beliefs import Beliefs, stacked
from banditfw.search.model.prediction import MIN_ROWS
from banditfw.search.model.tried import Tried
from banditfw.search.model.units import Units
from banditfw.search.problem import Problem
from banditfw.search.space.regions.region import POOL, Region
from banditfw.search.trials import MAX_ROWS, Trials

DESIGN_SIZE = 12
_CONTROL_AFTER = 3  # a batch past this size has room to measure the current setting
_N_ANCHORS = 4  # the best rows, near which the search looks most closely
_SHORTLIST = 600  # of a long list, the rest of a batch sees this many best and as many others


class InitialDesign:
    """The centres of k-means on feasible points, with choices that share few options."""

    def __init__(self, region: Region, units: Units, size: int, entropy: int) -> None:
        rng = np.random.default_rng(entropy)
        self._region, self._unordered, self._width = region, units.unordered, units.width
        self._pool = rng.permutation(region.pool)[: 4 * POOL]
        self._centres = np.unique(self._numbers(self._pool[:POOL]), axis=0)
        if len(self._centres) > size:
            with warnings.catch_warnings(action="ignore"):  # a cluster may run empty
                numbers = self._numbers(self._pool[:POOL])
                first = rng.permutation(self._centres)[:size]
                self._centres, _ = kmeans2(numbers, first, minit="matrix")
        self._centres, self._size = rng.permutation(self._centres), size

    def ranked(self, taken: Array) -> Array:
        """Return feasible points, first those that best add to the ones taken."""
        pool, unordered = self._pool, self._unordered
        aims = self._centres if len(taken) < self._size else self._numbers(pool[:POOL])
        gaps = cdist(aims, self._numbers(taken)).min(axis=1, initial=np.inf)
        aim = aims[gaps.argmax()]
        settled = None if self._region.listed else self._centred(aim)
        if settled is not None:
            pool = np.vstack([np.where(unordered, pool[:POOL], settled), pool])
        shared = sum((pool[:, unordered] == x[unordered]).sum(axis=1) ** 2 for x in taken)
        distances = cdist(self._numbers(pool), aim[None])[:, 0]
        return pool[np.lexsort([distances, shared + np.zeros(len(pool))])]

    def _centred(self, aim: Array) -> Array | None:
        origin = self._pool[0]
        return self._region.settle(np.where(self._unordered, origin, origin + aim * self._width))

    def _numbers(self, points: Array) -> Array:
        return (points - self._pool[0]) / self._width * ~self._unordered


class BatchChooser:
    def __init__(self, problem: Problem, trials: Trials, beliefs: Beliefs, region: Region) -> None:
        self._problem, self._beliefs, self._region = problem, beliefs, region
        self._tried, self._n_rows = Tried(problem, trials, beliefs, region), len(trials.rows)
        rows = trials.rows.values()
        self._discarded = stacked([row for row in rows if row.status == "discarded"], problem)
        pending = stacked([row for row in rows if row.status == "pending"], problem)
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
        problem, beliefs, region = self._problem, self._beliefs, self._region
        size = min(DESIGN_SIZE, max(problem.budget // 3, MIN_ROWS))
        design, n_told = None, int(beliefs.told.sum())
        while n_told + len(self._pending) < size or n_told < MIN_ROWS:
            design = design or InitialDesign(region, beliefs.units, size, problem.entropy)
            taken = np.vstack([beliefs.points, self._discarded, *self._pending])[-MAX_ROWS:]
            yield np.vstack([self._current(), design.ranked(taken), region.pool])

    def _promising(self) -> Iterator[Array]:
        """Rank points by their expected improvement, times the chance that they are usable."""
        beliefs, region, units = self._beliefs, self._region, self._beliefs.units
        rng = np.random.default_rng([self._problem.entropy, self._n_rows, len(self._pending)])
        model, hurdles = beliefs.model(), beliefs.limits + beliefs.success
        known = beliefs.points[beliefs.told_within(region)]
        merits = self._merits(known, hurdles)
        anchors = known[np.argsort(merits)[:_N_ANCHORS]]
        worst = model.predict(units.of(beliefs.points))[0].max()
        best = float(merits.min(initial=worst))
        # No value will come from where runs failed or were given up, so uncertainty there must not
        # attract trials.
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
        start = self._problem.start[None]
        wanted = self._problem.allows_current and self._tried.is_new(start[0])
        return start[wanted & self._region.contains(start, True)]

    def _merits(self, points: Array, hurdles: list[Hurdle]) -> Array:
        """Return the predicted loss of points that are likely to be usable, and else infinity."""
        scaled = self._beliefs.units.of(points)
        likely = np.prod([hurdle.chance(scaled) for hurdle in hurdles], axis=0) >= 0.5
        return np.where(likely, self._beliefs.model().predict(scaled)[0], math.inf)
