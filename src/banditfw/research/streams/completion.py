"""A stream of a matrix's entries, held densely with masks or as sparse arrays."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import labels_of, matched, matched_rows
from banditfw._core.factors import read_matrix
from banditfw._core.jit.marks import part, summed
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, FlatMap, Mask, Shape
from banditfw.research.streams.stream import (
    BoundStream,
    FactoredStream,
    Stream,
    TabulatedLosses,
    require_shape,
)
from banditfw.sets.domain import ConvexSet


class MatrixCompletionLosses(Stream):
    """Half the squared error of X against M_t, over the entries seen in round t.

    For a large matrix, give a list with a `scipy.sparse` array for each round, and no masks. Its
    stored entries are those that are seen, also where they are 0. Or give one matrix, which may be
    a `LowRank`, and a list of sparse masks.

    Args:
        matrices: M_t for each round, or one matrix for all rounds. Unseen entries may be NaN.
        masks: For each round, which entries are seen.

    Examples:
        >>> masks = np.random.default_rng(0).random((500, 3, 3)) < 0.5
        >>> losses = bfw.MatrixCompletionLosses(np.ones((3, 3)), masks)
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.NuclearBall((3, 3), radius=3), seed=0)
        >>> bool(bfw.simulate(learner, losses).losses[-1] < 0.01)
        True
    """

    def __init__(self, matrices: Any, masks: Any = None) -> None:
        self._held: Stream
        if masks is None or _has_sparse(masks) or _has_sparse(matrices):
            self._held = _SeenEntries(matrices, masks)
        else:
            self._held = _MaskedMatrices(matrices, masks)
        self.horizon = self._held.horizon

    def _on(self, domain: ConvexSet) -> BoundStream:
        require_shape(self, self._natural_shape(), domain)
        return self._held._on(domain)

    def _on_factors(self, domain: ConvexSet) -> FactoredStream:
        require_shape(self, self._natural_shape(), domain)
        return self._held._on_factors(domain)

    def _natural_shape(self) -> Shape:
        return self._held._natural_shape()


def _has_sparse(given: Any) -> bool:
    first = given[0] if isinstance(given, Sequence) and given else given
    return isinstance(first, LowRank) or scipy.sparse.issparse(first)


class _SeenEntries(Stream):
    def __init__(self, matrices: Any, masks: Any) -> None:
        rounds = matrices if masks is None else masks
        if not isinstance(rounds, Sequence | np.ndarray) or not len(rounds):
            raise ValueError("give a list with a sparse array, or else a mask, for each round")
        self.horizon, self.shape = len(rounds), np.shape(rounds[0])
        if masks is None:
            self._seen = [self._stored(t, matrix) for t, matrix in enumerate(matrices)]
            return
        if not (isinstance(matrices, Sequence | np.ndarray) and np.ndim(matrices[0]) == 2):
            matrices = [_readable(matrices)] * self.horizon
        else:
            matrices = list(map(_readable, matrices))
        if len(matrices) != self.horizon:
            raise ValueError(f"there are {len(matrices)} matrices, but {self.horizon} masks")
        self._seen = [
            self._masked(t, *pair) for t, pair in enumerate(zip(matrices, masks, strict=True))
        ]

    def _stored(self, t: int, matrix: Any) -> Any:
        if not scipy.sparse.issparse(matrix):
            raise ValueError(f"matrices[{t}] is not sparse, so masks must say what is seen")
        return _distinct(f"matrices[{t}]", read_matrix(f"matrices[{t}]", matrix, self.shape))

    def _masked(self, t: int, matrix: Any, mask: Any) -> Any:
        mask = read_matrix(f"masks[{t}]", mask, self.shape)
        if matrix.shape != self.shape:
            raise ValueError(f"matrices has shape {matrix.shape}, but masks has {self.shape}")
        places = scipy.sparse.csr_array(mask).nonzero()
        values = matrix[places] if places[0].size else np.zeros(0)
        return self._stored(t, scipy.sparse.coo_array((values, places), shape=self.shape))

    def _on(self, domain: ConvexSet) -> BoundStream:
        rounds = _FlatEntries(
            [(x.row.astype(np.intp) * self.shape[1] + x.col, x.data) for x in self._seen]
        )
        stream = BoundStream(rounds, self.horizon, rounds.total_gradient)
        stream.is_smooth, stream.factored = True, self._on_factors(domain)
        return stream

    def _on_factors(self, domain: ConvexSet) -> FactoredStream:
        # A round asks for the loss and the gradient at one point, so the errors are kept.
        @functools.lru_cache(1)
        def errors(t: int, x: LowRank) -> Array:
            return x[self._seen[t].coords] - self._seen[t].data

        def value(t: int, x: LowRank) -> float:
            return float(errors(t, x) @ errors(t, x) / 2)

        def gradient(t: int, x: LowRank) -> Any:
            return scipy.sparse.coo_array((errors(t, x), self._seen[t].coords), shape=self.shape)

        return FactoredStream(self.horizon, value, gradient)


def _distinct(name: str, matrix: Any) -> Any:
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    if entries.nnz < matrix.nnz:
        raise ValueError(f"{name} holds an entry twice, and SciPy would add the two")
    return entries


def _readable(matrix: Any) -> Any:
    """Return it in a form whose entries can be read pair by pair."""
    if scipy.sparse.issparse(matrix):
        return scipy.sparse.csr_array(_distinct("matrices", matrix))
    return matrix if isinstance(matrix, LowRank) else checks.numbers("matrices", matrix)


@dataclass(frozen=True)
class _FlatEntries:
    seen: list[tuple[Any, Array]]  # each round's places in a flat point, and their values

    def value(self, t: int, x: Array) -> float:
        places, values = self.seen[t]
        return float(np.sum((x[places] - values) ** 2) / 2)

    def derivative(self, t: int, x: Array, out: Array) -> None:
        places, values = self.seen[t]
        out[:] = 0
        out[places] = x[places] - values

    def total_gradient(self, first: int, stop: int) -> FlatMap:
        places, values = map(np.concatenate, zip(*self.seen[first:stop], strict=True))
        return lambda x: np.asarray(np.bincount(places, x[places] - values, x.size), float)


class _MaskedMatrices(TabulatedLosses):
    def __init__(self, matrices: ArrayLike, masks: ArrayLike) -> None:
        if hasattr(masks, "columns") and hasattr(matrices, "columns"):
            columns = labels_of(matrices, axis="columns")
            masks = matched("masks", masks, columns, "matrices", axis="columns")
            masks = matched_rows("masks", masks, matrices, "matrices")
        seen, values = checks.numbers("masks", masks), checks.numbers("matrices", matrices)
        checks.require("masks", seen, (seen == 0) | (seen == 1), "be true or false")
        if values.shape not in (seen.shape, seen.shape[1:]):
            raise ValueError(f"matrices has shape {values.shape}, but masks has {seen.shape}")
        super().__init__("matrices", np.where(seen, values, 0.0))
        self._masks = seen.astype(bool).reshape(self._table.shape)

    def _rounds(self) -> "CompletionRounds":
        return CompletionRounds(self._table, self._masks)

    def _total_gradient(self, first: int, stop: int) -> FlatMap:
        times_seen, total = (x[first:stop].sum(axis=0) for x in (self._masks, self._table))
        return lambda x: times_seen * x - total


@part
class CompletionRounds(NamedTuple):
    matrices: Array
    masks: Mask

    def value(self, t: int, x: Array) -> float:
        return _seen_squared_error(x, self.matrices[t], self.masks[t]) / 2

    def derivative(self, t: int, x: Array, out: Array) -> None:
        for i in range(x.size):
            out[i] = self.masks[t, i] * (x[i] - self.matrices[t, i])


@summed
def _seen_squared_error(x: Array, matrix: Array, mask: Mask) -> Array:
    return mask * ((x - matrix) * (x - matrix))
