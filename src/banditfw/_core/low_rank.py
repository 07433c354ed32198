"""A matrix that is kept as thin factors."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import compiled
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import weighted_dot

_ROUNDING = 1e-14  # a value below this share of the largest is dropped


class LowRank:
    """The matrix `left @ np.diag(values) @ right.T + shift * I`, which is never formed.

    It is a point of a factored set, and may be a gradient too. `x[rows, columns]` reads entries
    pair by pair, as in NumPy. `x @ v`, `v @ x`, `x.T`, `x + y`, `x - y` and `2 * x` work on the
    factors. `np.asarray(x)` forms the matrix, and so does arithmetic with an array.

    Args:
        left: A column for each term. The columns need not be orthonormal.
        values: The weight of each term.
        right: A column for each term, as in `left`. So pass `vh.T` from `np.linalg.svd`.
        shift: The multiple of the identity, in a square matrix. The spectrahedron needs it.

    Examples:
        >>> x = bfw.LowRank([[1], [2]], [10], [[1], [0], [3]])
        >>> x.shape, x.rank, x[[0, 1], [2, 2]]
        ((2, 3), 1, array([30., 60.]))
        >>> x @ [1, 1, 1]
        array([40., 80.])
    """

    __slots__ = ("left", "right", "shift", "values")
    __array_priority__ = 100  # so that `array @ x` is left to x
    ndim = 2

    left: Array
    """The left factor, which is read-only, as the others are."""
    values: Array
    """The weights of the terms."""
    right: Array
    """The right factor."""
    shift: float
    """The multiple of the identity."""

    def __init__(
        self, left: ArrayLike, values: ArrayLike, right: ArrayLike, *, shift: float = 0.0
    ) -> None:
        given = {"left": left, "values": values, "right": right}
        u, s, v = (checks.finite_array(name, x) for name, x in given.items())
        if not (s.ndim == 1 and u.shape[1:] == s.shape == v.shape[1:]):
            raise ValueError(
                "left and right must each have a column for each of the values, but their shapes "
                f"are {u.shape}, {s.shape} and {v.shape}"
            )
        if (shift := checks.finite("shift", shift)) and len(u) != len(v):
            raise ValueError("only a square matrix can have a shift")
        _fill(self, u, s, u if np.array_equal(u, v) else v, shift)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.left), len(self.right)

    @property
    def rank(self) -> int:
        """The number of terms, without the shift."""
        return self.values.size

    @property
    def T(self) -> "LowRank":
        """The transpose."""
        return assembled(self.right, self.values, self.left, self.shift)

    def trace(self) -> float:
        """Return the sum of the diagonal."""
        n = min(self.shape)
        products = np.einsum("ij,ij->j", self.left[:n], self.right[:n])
        return float(products @ self.values + n * self.shift)

    def truncated(self, rank: int | None = None) -> "LowRank":
        """Return it as an SVD, with at most so many of its largest terms. The shift stays."""
        (left, p), (right, q) = np.linalg.qr(self.left), np.linalg.qr(self.right)
        p, values, q = np.linalg.svd(p * self.values @ q.T, full_matrices=False)
        kept = largest(values, None if rank is None else checks.count("rank", rank, least=0))
        return assembled(left @ p[:, kept], values[kept], right @ q[kept].T, self.shift)

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else np.nonzero(key) if np.ndim(key) == 2 else (key,)
        if not 1 <= len(key) <= 2:
            raise IndexError(f"a matrix takes two indices, not {len(key)}")
        key = (*key, slice(None))[:2]
        if any(isinstance(index, slice) for index in key):
            rows, columns = map(_positions, key, self.shape)
            block = np.inner(self.left[rows] * self.values, self.right[columns])
            on_diagonal = np.equal.outer(rows % len(self.left), columns % len(self.right))
            return block + self.shift * on_diagonal
        rows, columns = map(_positions, key, self.shape)
        if rows.shape != columns.shape:
            rows, columns = np.broadcast_arrays(rows, columns)
        entries = np.empty(rows.size)
        factors = self.left, self.values, self.right, self.shift
        if (k := _read_entries(*factors, rows.ravel(), columns.ravel(), entries)) >= 0:
            place = int(rows.flat[k]), int(columns.flat[k])
            raise IndexError(f"index {place} is out of bounds for the shape {self.shape}")
        return entries.reshape(rows.shape)[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        matrix = self.left * self.values @ self.right.T
        if self.shift:
            matrix[np.diag_indices(len(matrix))] += self.shift
        return matrix.astype(dtype or float, copy=False)

    def __matmul__(self, other: Any) -> Array:
        other = other if hasattr(other, "nnz") else np.asarray(other)
        if other.ndim > 2 or other.shape[:1] != self.shape[1:]:
            raise ValueError(f"a matrix of shape {self.shape} cannot multiply shape {other.shape}")
        product = self.left @ ((other.T @ self.right) * self.values).T
        return product + self.shift * other if self.shift else product

    def __rmatmul__(self, other: Any) -> Array:
        return (self.T @ np.transpose(other)).T

    def __mul__(self, other: Any) -> Any:
        if hasattr(other, "nnz"):
            entries = other.tocoo(copy=True)
            entries.data = entries.data * self[entries.row, entries.col]
            return entries
        if not isinstance(other, Real):
            return np.asarray(self) * other
        factor = float(other)
        return assembled(self.left, factor * self.values, self.right, factor * self.shift)

    def __add__(self, other: Any) -> Any:
        if hasattr(other, "nnz"):
            raise TypeError(
                "a LowRank plus a sparse array would be dense: for the errors at the stored "
                "entries of a COO array m, take x[m.row, m.col] - m.data"
            )
        if not isinstance(other, LowRank):
            return np.asarray(self) + other
        if other.shape != self.shape:
            raise ValueError(f"matrices of shapes {self.shape} and {other.shape} cannot be added")
        # Terms that both have are merged, or x + a * (y - x) would double the rank each time.
        twins = _twins(self, other)
        values, is_new = self.values.copy(), twins < 0
        np.add.at(values, twins[~is_new], other.values[~is_new])
        new = slice(None) if is_new.all() else is_new
        left = right = np.hstack([self.left, other.left[:, new]])
        if self.left is not self.right or other.left is not other.right:
            right = np.hstack([self.right, other.right[:, new]])
        return assembled(
            left, np.append(values, other.values[new]), right, self.shift + other.shift
        )

    __rmul__, __radd__ = __mul__, __add__

    def __neg__(self) -> "LowRank":
        return -1 * self

    def __sub__(self, other: Any) -> Any:
        return self + -1.0 * (other if hasattr(other, "shape") else np.asarray(other))

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other)

    def __repr__(self) -> str:
        shift = f", shift={self.shift:.6g}" if self.shift else ""
        return f"LowRank(shape={self.shape}, rank={self.rank}{shift})"


def assembled(left: Array, values: Array, right: Array, shift: float = 0.0) -> LowRank:
    """Take over arrays without checks or copies. A symmetric matrix has one for both sides."""
    x = LowRank.__new__(LowRank)
    _fill(x, left, values, right, shift)
    return x


def zero(shape: tuple[int, ...]) -> LowRank:
    left = np.zeros((shape[0], 0))
    return assembled(left, np.zeros(0), left if shape[0] == shape[1] else np.zeros((shape[1], 0)))


def from_array(matrix: Array) -> LowRank:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return assembled(left, np.asarray(values, float), right.T)


def largest(values: Any, max_rank: int | None) -> Indices:
    """Return the places of the values to keep, largest in size first."""
    order = np.argsort(-abs(values), kind="stable")
    return order[abs(values[order]) > _ROUNDING * abs(values).max(initial=0)][:max_rank]


def have_same_factors(x: LowRank, y: LowRank) -> bool:
    return all(np.array_equal(getattr(x, name), getattr(y, name)) for name in LowRank.__slots__)


def _fill(x: LowRank, left: Array, values: Array, right: Array, shift: float) -> None:
    x.left = np.ascontiguousarray(left)
    x.right = x.left if right is left else np.ascontiguousarray(right)
    x.values, x.shift = values, float(shift)
    for array in (x.left, x.values, x.right):  # points share them with the learner
        array.flags.writeable = False


def _twins(x: LowRank, y: LowRank) -> Any:
    """Return for each of y's terms the place of x's term with the same factors, or -1."""
    twins = np.full(y.rank, -1)
    if x.rank and y.rank:
        step = 1 + len(x.left) // 4  # a few rows rule out nearly all pairs
        may_be_same = (x.left[::step, :, None] == y.left[::step, None]).all(axis=0)
        for i, j in np.argwhere(may_be_same):
            if (x.left[:, i] == y.left[:, j]).all() and (x.right[:, i] == y.right[:, j]).all():
                twins[j] = i
    return twins


def _positions(index: Any, size: int) -> Any:
    if isinstance(index, slice):
        return np.arange(*index.indices(size))
    given = np.asarray(index)
    if given.dtype == bool:
        return np.arange(size)[given]
    if not given.size:
        return given.astype(int)
    if given.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, not {given.dtype}")
    if given.dtype == np.uint64:  # the largest would wrap round to negative ones
        given = np.minimum(given, size)
    return given if given.dtype == np.int32 else given.astype(np.intp, copy=False)


@compiled
def _read_entries(
    left: Array, values: Array, right: Array, shift: float, rows: Any, columns: Any, out: Array
) -> int:
    """Return the place of the first pair that is out of bounds, or -1."""
    m, n = len(left), len(right)
    for k in range(out.size):
        i, j = rows[k], columns[k]
        if not (-m <= i < m and -n <= j < n):
            return k
        out[k] = weighted_dot(values, left[i], right[j])
        if shift and i % m == j % n:
            out[k] += shift
    return -1
