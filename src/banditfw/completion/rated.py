"""Who rated what. New pairs are only noted, and sorted in when someone asks."""

from typing import Any

import numpy as np
import scipy.sparse

from banditfw._core.types import Indices, Shape

_MOST_NOTED = 2**24  # pairs, beyond which those that repeat are worth removing


class RatedPairs:
    def __init__(self, matrix: Any = None) -> None:
        self._matrix = scipy.sparse.csr_array((0, 0), dtype=bool) if matrix is None else matrix
        self._noted, self._n_noted = np.zeros((2, 0), "i4"), 0

    def add(self, users: Indices, items: Indices, shape: Shape) -> None:
        if self._n_noted + users.size > self._noted.shape[1]:
            if self._n_noted > max(_MOST_NOTED, self._matrix.nnz):
                self.matrix(shape)
            old, self._noted = self._noted, np.zeros((2, 4 * self._n_noted + users.size), "i4")
            self._noted[:, : self._n_noted] = old[:, : self._n_noted]
        start, self._n_noted = self._n_noted, self._n_noted + users.size
        self._noted[0, start : self._n_noted], self._noted[1, start : self._n_noted] = users, items

    def matrix(self, shape: Shape) -> Any:
        if self._n_noted:
            pairs = np.ones(self._n_noted, bool), tuple(self._noted[:, : self._n_noted])
            self._matrix.resize(shape)
            self._matrix += scipy.sparse.csr_array(pairs, shape=shape)
            self._noted, self._n_noted = np.zeros((2, 0), "i4"), 0
        return self._matrix
