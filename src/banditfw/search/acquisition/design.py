"""The initial design: a space-filling one, for as long as the results give nothing to go by."""

import numpy as np
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist

from banditfw._core.types import Array, Mask
from banditfw.search.space.region import POOL, Region
from banditfw.search.space.system import System

_N_AIMS = 300
_K_MEANS_STEPS = 10


class InitialDesign:
    """The centres of k-means on feasible points, with the options of each choice balanced.

    Only the variables that `spread` marks count.
    """

    def __init__(
        self, region: Region, ranges: System, size: int, entropy: int, spread: Mask
    ) -> None:
        rng, self._spread = np.random.default_rng(entropy), spread
        self._region, self._ranges, self._size = region, ranges, size
        self._pool = rng.permutation(region.pool)[: 4 * POOL]
        if region.listed and ranges.log_share.any():
            self._pool = self._evened_list(rng)
        self._sample = self._numbers(self._pool[:POOL])
        self._centres = np.unique(self._sample, axis=0)
        if len(self._centres) > size:
            self._centres = _k_means(self._sample, rng.permutation(self._centres)[:size])
        self._centres = rng.permutation(self._centres)

    def ranked(self, taken: Array) -> Array:
        """Return feasible points, first those that best add to the ones taken."""
        pool, unordered, aim = self._pool, self._ranges.unordered, self._aim(self._numbers(taken))
        settled = None if self._region.listed else self._region.repair(self._point_at(aim))
        if settled is not None:
            aimed = np.where(unordered, pool[:POOL], settled)
            if unordered.any():  # a condition may bar these numbers under some options
                aimed = aimed[self._region.contains(aimed)]
            pool = np.vstack([aimed, pool])
        choices = unordered & self._spread
        shared = sum((pool[:, choices] == x[choices]).sum(axis=1) ** 2 for x in taken)
        distances = cdist(self._numbers(pool), aim[None])[:, 0]
        return pool[np.lexsort([distances, shared + np.zeros(len(pool))])]

    def _aim(self, taken: Array) -> Array:
        """Return the centre that is farthest from any trial, or later the point that fills most.

        That one lowers the fourth powers of the distances to the nearest trial the most. The
        maximin point would nearly always lie on an edge.
        """
        if len(taken) < self._size:
            return self._centres[cdist(self._centres, taken).min(axis=1, initial=np.inf).argmax()]
        gaps, aims = cdist(self._sample, taken).min(axis=1), self._sample[:_N_AIMS]
        return aims[(np.minimum(cdist(aims, self._sample), gaps) ** 4).sum(axis=1).argmin()]

    def _numbers(self, points: Array) -> Array:
        return self._ranges.design_coordinates(points) * (self._spread & ~self._ranges.unordered)

    def _point_at(self, aim: Array) -> Array:
        ranges = self._ranges
        is_aimed = self._spread & ~ranges.unordered
        point = np.where(is_aimed, ranges.lower + aim * ranges.width, self._pool[0])
        for j in np.flatnonzero(ranges.log_share * is_aimed).tolist():
            known = self._pool[:POOL, j]
            point[j] = np.interp(aim[j], np.sort(self._sample[:, j]), np.sort(known))
        return point

    def _evened_list(self, rng: np.random.Generator) -> Array:
        """Resample a list of points, so that it is uniform on the design's scales."""
        pool, ranges = self._region.pool, self._ranges
        room = np.ones(len(pool))
        for j, column in enumerate(ranges.design_coordinates(pool).T):
            levels, places = np.unique(column, return_inverse=True)
            if ranges.log_share[j] and levels.size > 1:
                room = room * np.gradient(levels)[places]
        return pool[rng.choice(len(pool), 4 * POOL, p=room / room.sum())]


def _k_means(points: Array, centres: Array) -> Array:
    """SciPy's warns of a cluster that runs empty, and no thread can safely silence a warning."""
    for _ in range(_K_MEANS_STEPS):
        nearest, sums = vq(points, centres)[0], np.zeros(centres.shape)
        np.add.at(sums, nearest, points)
        counts = np.bincount(nearest, minlength=len(centres))[:, None]
        centres = np.where(counts > 0, sums / np.maximum(counts, 1), centres)
    return centres
