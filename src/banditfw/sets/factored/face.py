"""Steps within a face of low rank, which turns and grows as the gradients ask.

One Frank-Wolfe vertex a round converges slowly where the optimum has a rank above 1. So a step here
takes the best point among all that its factors span, as in-face steps do (Freund, Grigas and
Mazumder), and the gradient turns those factors by one step of block power iteration. That is the
oracle for several vertices at once (Allen-Zhu, Hazan, Hu and Li), warm-started from the last round.
A few spare factors carry the search for the next vertices.
"""

from typing import NamedTuple

import numpy as np

from banditfw._core.factors import extension
from banditfw._core.low_rank import LowRank, assembled
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw.sets.factored.base import FactoredSet, Slope

DEFAULT_MAX_RANK = 100
_SPARE = 8  # factors beyond those that stand out from the noise, at the least
_SPARE_SHARE = 0.5  # and as a share of those
_STANDS_OUT = 3.0  # times the length by which a step pushes one factor out of the face
_GATHERED = 6.0  # the kurtosis of such a factor, where a Gaussian one has 3
_LEASH = 0.03  # how far a value of the target may lie outside the set, as a share of its radius


class Face(NamedTuple):
    """A target in orthonormal factors. The point that is played is the nearest one of the set."""

    target: LowRank
    n_wanted: int = _SPARE  # factors in the next step
    cut: float = 0.0  # the sum of the values that the last step found no room for
    n_real: int = 0  # of the factors that stood out from the noise in that step, which come first

    def point(self, region: FactoredSet) -> LowRank:
        values, shift = region.nearest(self.target.values)
        return _columns(self.target, values, np.flatnonzero(values), shift)

    def calmed(self) -> "Face":
        """Halve the spare factors that have gathered on a few rows, which noise then feeds."""
        x = self.target
        squares = (side[:, self.n_real :] ** 2 for side in (x.left, x.right))
        kurtosis = sum(len(side) * np.einsum("ij,ij->j", side, side) for side in squares) / 2
        values = x.values.copy()
        values[self.n_real :] *= np.where(kurtosis > _GATHERED, 0.5, 1)
        return self._replace(target=assembled(x.left, values, x.right))

    def widened(self, region: FactoredSet, stream: RandomStream) -> LowRank:
        """Return the target with the factors that are wanted. New ones are random, and weigh 0."""
        x = self.target
        missing = min(self.n_wanted, region.max_rank or DEFAULT_MAX_RANK, *x.shape) - x.rank
        if missing <= 0:
            return x

        def widen(basis: Array) -> Array:
            drawn = stream.normals(len(basis) * missing).reshape(-1, missing)
            return np.hstack([basis, extension(basis, drawn)[0]])

        left = widen(x.left)
        right = left if region.is_symmetric else widen(x.right)
        if left.shape[1] != x.rank + missing or right.shape[1] != x.rank + missing:
            return self.widened(region, stream)  # the draws were all but dependent
        return assembled(left, np.append(x.values, np.zeros(missing)), right)


def face_of(region: FactoredSet, x: LowRank) -> Face:
    x = region.diagonal(x, region.max_rank or DEFAULT_MAX_RANK)
    return Face(assembled(x.left, x.values, x.right), x.rank + _SPARE)


def moved(region: FactoredSet, target: LowRank, slope: Slope, step: float, doubt: float) -> Face:
    """Take a step from the target. With more `doubt`, a factor needs more to count as real."""
    core, rank = -step * slope.core, target.rank
    push = np.linalg.norm(core[rank:]) + np.linalg.norm(core[:, rank:])
    core[np.diag_indices(rank)] += target.values
    p, values, q = region.spectrum(core)
    played = abs(region.nearest(values)[0])
    n_real = int(np.sum(played > doubt * _STANDS_OUT * push / (2 * np.sqrt(rank))))
    # A spare factor needs some rounds to find its direction, so they are given up one at a time.
    n_wanted = max(n_real + max(_SPARE, int(_SPARE_SHARE * n_real)), rank - 1)
    kept = np.lexsort((-values, -played))[: min(rank, n_wanted)]
    cut = float(np.delete(played, kept).sum()) if rank == region.max_rank else 0.0
    values, nearest = values[kept], region.nearest(values[kept])[0]
    # What lies outside the set is remembered for a while, so that weak directions can add up there.
    outside = values - nearest
    leash = _LEASH * region.outer_radius
    values = nearest + outside * (leash / max(abs(outside).max(), leash))
    left = _orthonormal(slope.left @ p[:, kept])
    right = left if q is p else _orthonormal(slope.right @ q[:, kept])
    return Face(assembled(left, values, right), n_wanted, cut, n_real)


def _orthonormal(basis: Array) -> Array:
    """Take off rounding errors by one Newton-Schulz step, or the next round would magnify them."""
    return basis @ (1.5 * np.eye(basis.shape[1]) - 0.5 * basis.T @ basis)


def _columns(x: LowRank, values: Array, which: Indices, shift: float) -> LowRank:
    if which.size == x.rank:
        return assembled(x.left, values, x.right, shift)
    left = x.left.take(which, axis=1)
    right = left if x.right is x.left else x.right.take(which, axis=1)
    return assembled(left, values[which], right, shift)
