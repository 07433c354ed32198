"""Who rated what. New pairs are only noted, and sorted in when someone asks."""

from typing import Any

import numpy as np
import scipy.sparse

from banditfw._core.types import Indices, Shape

_MOST_BATCHES = 1000  # small ones are joined, since each has a fixed cost in memory
_MOST_NOTED = 2**24  # pairs, beyond which those that repeat are worth removing


class RatedPairs:
    def __init__(self, matrix: Any = None) -> None:
        self._matrix = scipy.sparse.csr_array((0, 0), dtype=bool) if matrix is None else matrix
        self._batches: list[tuple[Indices, Indices]] = []
        self._n_joined = self._n_noted = 0

    def add(self, users: Indices, items: Indices, shape: Shape) -> None:
        if self._n_noted > _MOST_NOTED and self._n_noted > self._matrix.nnz:
            self.matrix(shape)
        self._batches.append((users, items))
        self._n_noted += users.size
        if len(self._batches) > self._n_joined + _MOST_BATCHES:
            self._batches[self._n_joined :] = [_joined(self._batches[self._n_joined :])]
            self._n_joined += 1

    def matrix(self, shape: Shape) -> Any:
        if self._batches:
            pairs = np.ones(self._n_noted, bool), _joined(self._batches)
            self._matrix.resize(shape)
            self._matrix += scipy.sparse.csr_array(pairs, shape=shape)
            self._batches, self._n_joined, self._n_noted = [], 0, 0
        return self._matrix


def _joined(batches: list[tuple[Indices, Indices]]) -> tuple[Indices, Indices]:
    users, items = map(np.concatenate, zip(*batches, strict=True))
    return users, items
