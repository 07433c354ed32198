"""Arithmetic on matrices that are too large to form: thin factors, sparse ones, and their sums."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy.linalg
import scipy.sparse

from banditfw._core import checks
from banditfw._core.jit.marks import compiled
from banditfw._core.low_rank import LowRank, zero
from banditfw._core.types import Array, Shape
from banditfw._core.vectors import fill

# A LowRank, a sparse array or a NumPy array. All have `@`, `T`, `trace` and a product by a number.
Matrix: TypeAlias = Any

_ENTRIES_AT_ONCE = 10**7


def read_matrix(name: str, given: Any, shape: Shape) -> Matrix:
    """Check a user's matrix, and leave it in its form."""
    if isinstance(given, list | tuple) and len(given) == 1 and np.ndim(given[0]) == 2:
        given = given[0]  # one for each point of a ticket
    if not (isinstance(given, LowRank) or scipy.sparse.issparse(given)):
        return checks.finite_array(name, given, shape)
    if given.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {given.shape}")
    if isinstance(given, LowRank):
        checks.require_finite(f"the values of {name}", given.values)
        return given
    if given.dtype.kind not in "fiub":
        raise TypeError(f"{name} must be real, not {given.dtype}")
    kind = scipy.sparse.coo_array if given.format == "coo" else scipy.sparse.csr_array
    matrix = given if type(given) is kind and given.dtype == float else kind(given, dtype=float)
    if not np.isfinite(matrix.data).all():
        entries = matrix.tocoo()
        k = np.argmin(np.isfinite(entries.data))
        place = checks.entry(name, (entries.row[k], entries.col[k]))
        raise ValueError(f"{name} must be finite, but {place} is {entries.data[k]}")
    return matrix


def inner(matrix: Matrix, x: LowRank) -> float:
    """Return the sum of the products of their entries."""
    product = np.einsum("ij,ij->j", x.left, matrix @ x.right) @ x.values
    return float(product + x.shift * matrix.trace() if x.shift else product)


def frobenius(matrix: Matrix) -> float:
    """Return the root of the sum of the squared entries, also where that sum would overflow."""
    if not isinstance(matrix, LowRank):
        entries = matrix.data if scipy.sparse.issparse(matrix) else matrix.ravel()
        return float(scipy.linalg.norm(entries, check_finite=False))
    size = abs(matrix.values).max(initial=abs(matrix.shift)) or 1.0
    return float(size * np.sqrt(max(inner(matrix / size, matrix / size), 0.0)))


@dataclass(frozen=True)
class Sum:
    """The matrix weight sparse + low_rank, with the sparse one in compressed rows."""

    sparse: Any
    low_rank: LowRank
    weight: float = 1.0

    @classmethod
    def empty(cls, shape: Shape) -> "Sum":
        return cls(scipy.sparse.csr_array(shape), zero(shape))

    @classmethod
    def of(cls, terms: Iterable[Matrix], shape: Shape) -> "Sum":
        """Add many terms. Those that have entries go in at once, which is far quicker."""
        total, entries = cls.empty(shape), []
        for term in terms:
            if isinstance(term, LowRank):
                total += term
            else:
                entries.append(scipy.sparse.coo_array(term))
            if entries and entries[-1].nnz * len(entries) > _ENTRIES_AT_ONCE:
                total, entries = total + _stacked(entries), []
        return total + _stacked(entries) if entries else total

    @property
    def T(self) -> "Sum":
        return Sum(self.sparse.T, self.low_rank.T, self.weight)

    def __add__(self, other: Matrix) -> "Sum":
        if isinstance(other, LowRank):
            return replace(self, low_rank=self.low_rank + other)
        return replace(self, sparse=self.sparse + scipy.sparse.csr_array(other / self.weight))

    def __mul__(self, factor: float) -> "Sum":
        return Sum(self.sparse, self.low_rank * factor, self.weight * factor)

    def __matmul__(self, block: Array) -> Array:
        return self.weight * (self.sparse @ block) + self.low_rank @ block

    def __getitem__(self, pairs: tuple[Any, Any]) -> Array:
        return self.weight * self.sparse[pairs] + self.low_rank[pairs]

    def trace(self) -> float:
        return float(self.weight * self.sparse.trace() + self.low_rank.trace())

    def normalised(self) -> "Sum":
        """Bring it to a size near 1, since Lanczos takes its fourth power."""
        size = abs(self.weight) * frobenius(self.sparse) + frobenius(self.low_rank)
        return self * (1 / size) if size > 1e-300 else self


def _stacked(terms: list[Any]) -> Any:
    parts = zip(*((x.data, x.row, x.col) for x in terms), strict=True)
    values, rows, columns = map(np.concatenate, parts)
    return scipy.sparse.csr_array((values, (rows, columns)), shape=terms[0].shape)


class Gram:
    """The operator D'D of a sum D, for Lanczos. `image` is D times the last vector."""

    def __init__(self, matrix: Sum) -> None:
        self._rows, self._matrix = compressed_rows(matrix.sparse), matrix
        self.image = np.empty(matrix.sparse.shape[0])

    def apply(self, vector: Array, out: Array) -> None:
        low_rank = self._matrix.low_rank
        self.image[:] = low_rank @ vector
        _gram(*self._rows, float(self._matrix.weight), vector, self.image, out)
        out += self.image @ low_rank


def compressed_rows(sparse: Any) -> tuple[Any, Any, Array]:
    """Return SciPy's three arrays. Unsigned indices spare compiled loops a test for each entry."""
    starts, columns = (x.view(f"u{x.itemsize}") for x in (sparse.indptr, sparse.indices))
    return starts, columns, sparse.data


@compiled(reassociates=True)
def _gram(
    starts: Any, columns: Any, values: Array, weight: float, vector: Array, image: Array, out: Array
) -> None:
    """Add weight S vector to the image, and write weight S' image, in one pass over S."""
    fill(out, 0.0)
    for i in range(image.size):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * vector[columns[k]]
        image[i] += weight * total
        factor = weight * image[i]
        for k in range(starts[i], starts[i + 1]):
            out[columns[k]] += factor * values[k]
