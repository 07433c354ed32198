"""The first trials, which cover the region before there is anything to fit."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from banditfw._core.types import Array
from banditfw.blackbox.model.units import Units
from banditfw.spaces.regions.region import POOL, Region


class Design:
    """The centres of k-means on feasible points, with choices that share few options."""

    def __init__(self, region: Region, units: Units, size: int, entropy: int) -> None:
        rng = np.random.default_rng(entropy)
        self._region, self._unordered, self._width = region, units.unordered, units.width
        self._pool = rng.permutation(region.pool)[: 4 * POOL]
        self._centres = np.unique(self._numbers(self._pool[:POOL]), axis=0)
        if len(self._centres) > size:
            with warnings.catch_warnings(action="ignore"):  # a cluster may run empty
                numbers = self._numbers(self._pool[:POOL])
                self._centres = kmeans2(
                    numbers, rng.permutation(self._centres)[:size], minit="matrix"
                )[0]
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
