"""Which items a user is likely to take up, from who rated what.

People rate what they chose to try, so the pattern of ratings says much about taste, and for clicks
it is all that there is. The pattern is smoothed by a truncated SVD, as in Cremonesi, Koren and
Turrin's PureSVD. Busy users and popular items are weighed down first, or they would fill it.
"""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils.extmath import randomized_svd

from banditfw._core.types import Array, Indices, Shape
from banditfw.completion import tuning

_TIE_BREAK = 1e-9
_MAX_BUFFERED = 2**24  # pairs, beyond which those that repeat are worth removing


class Affinity:
    """Each item's probability of being a user's next: the SVD's, mixed with a uniform one."""

    def __init__(self, rated: Any) -> None:
        self._pattern = _Pattern(rated.astype(float))
        self._weight = max(_mixing_weight(rated.astype(float)), _TIE_BREAK)

    def probabilities(self, own: Indices) -> Array:
        """Return the probabilities for a user who has rated the items `own`."""
        probabilities = self._pattern.probabilities(own)
        return self._weight * probabilities + (1 - self._weight) / probabilities.size


class _Pattern:
    def __init__(self, rated: Any) -> None:
        by_user, by_item = rated.sum(axis=1).clip(1), rated.sum(axis=0)
        self._popularity, self._scales = by_item + 0.5, by_item.clip(1) ** 0.25
        weighed = (rated / np.sqrt(by_user)[:, None] / self._scales).tocsr()
        rank = min(tuning.AFFINITY.max_rank, max(min(rated.shape) // 4, 2))
        _, values, right = randomized_svd(weighed, rank + 1, n_iter=4, random_state=0)
        # The first singular value that is dropped estimates the noise. Those near it are shrunk.
        noise = values[rank] if values.size > rank else 0.0
        is_kept = values > max(noise, 1e-9 * values[0])
        self._factors = right[is_kept].T * np.sqrt(1 - (noise / values[is_kept]) ** 2)

    def probabilities(self, own: Indices) -> Array:
        taste = (1 / self._scales[own]) @ self._factors[own]
        smoothed = (self._factors @ taste * self._scales).clip(0)
        popular = self._popularity.copy()
        smoothed[own] = popular[own] = 0
        shares = (x / max(x.sum(), 1e-9) for x in (smoothed, popular))
        probabilities = (1 - tuning.AFFINITY.popularity) * next(
            shares
        ) + tuning.AFFINITY.popularity * next(shares)
        return probabilities / (probabilities.sum() or 1.0)


def _mixing_weight(rated: Any) -> float:
    """Return the SVD's weight in the mixture that best predicts a held-out tenth of the pairs."""
    rng, hidden = np.random.default_rng(0), rated.copy()
    hidden.data[rng.random(hidden.nnz) >= 0.1] = 0
    hidden.eliminate_zeros()
    shown = rated - hidden
    if not (hidden.nnz and shown.nnz):
        return 0.0
    pattern, lifts = _Pattern(shown), []
    for user in rng.permutation(np.flatnonzero(np.diff(hidden.indptr)))[
        : tuning.AFFINITY.n_test_users
    ]:
        own = items_of(shown, user)
        lifts.append(
            pattern.probabilities(own)[items_of(hidden, user)] * (rated.shape[1] - own.size)
        )
    weights = np.linspace(0, 0.99, 100)
    gains = np.log1p(np.outer(weights, np.concatenate(lifts) - 1)).sum(axis=1)
    return float(weights[gains.argmax()]) if gains.max() > tuning.AFFINITY.min_evidence else 0.0


def items_of(rated: Any, user: int) -> Indices:
    return rated.indices[rated.indptr[user] : rated.indptr[user + 1]]


class RatedPairs:
    """Who rated what. New pairs go into a buffer, and join the sparse matrix when it is read."""

    def __init__(self, matrix: Any = None) -> None:
        self._matrix = scipy.sparse.csr_array((0, 0), dtype=bool) if matrix is None else matrix
        self._buffer, self._n_buffered = np.zeros((2, 0), "i4"), 0

    def add(self, users: Indices, items: Indices, shape: Shape) -> None:
        if self._n_buffered + users.size > self._buffer.shape[1]:
            if self._n_buffered > max(_MAX_BUFFERED, self._matrix.nnz):
                self.matrix(shape)
            old, self._buffer = self._buffer, np.zeros((2, 4 * self._n_buffered + users.size), "i4")
            self._buffer[:, : self._n_buffered] = old[:, : self._n_buffered]
        start, self._n_buffered = self._n_buffered, self._n_buffered + users.size
        self._buffer[0, start : self._n_buffered] = users
        self._buffer[1, start : self._n_buffered] = items

    def matrix(self, shape: Shape) -> Any:
        if self._n_buffered:
            pairs = np.ones(self._n_buffered, bool), tuple(self._buffer[:, : self._n_buffered])
            self._matrix.resize(shape)
            self._matrix += scipy.sparse.csr_array(pairs, shape=shape)
            self._buffer, self._n_buffered = np.zeros((2, 0), "i4"), 0
        return self._matrix
