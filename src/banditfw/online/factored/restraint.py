"""Keep a step along a sparse gradient from overshooting in a few rows.

One step length suits the typical entry. But a step is magnified in a row that is seen very often,
and in one on which a factor has gathered. There it would overshoot, and the errors would feed each
other. Both cures fade as the steps shrink, so they do not move the optimum.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse

from banditfw._core.factors import Matrix
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array

_TYPICAL = 2.0  # an entry may move by this many typical ones, besides its own size
_BUSY = 0.7  # the largest share of a row's and a column's errors that one step may take off


def sparse_entries(gradient: Matrix) -> Any:
    """Return its entries as a new COO array, or None unless most of them are 0."""
    if isinstance(gradient, LowRank):
        return None
    n_stored = gradient.nnz if scipy.sparse.issparse(gradient) else np.count_nonzero(gradient)
    if n_stored > math.prod(gradient.shape) / 2:
        return None
    entries = scipy.sparse.coo_array(gradient)
    entries.data = entries.data.copy()
    return entries


def cut_back(entries: Any, x: LowRank, face: LowRank, step: float, typical: float) -> bool:
    """Shorten the entries that would move x too far at their own place. Tell whether any did.

    That also keeps a wild entry from becoming a factor.
    """
    by_row, by_column = (step * np.vecdot(side, side) for side in (face.left, face.right))
    moves = abs(entries.data) * _at(entries, by_row, by_column)
    far = np.flatnonzero(moves > _TYPICAL * typical)
    kept = (_TYPICAL * typical + abs(x[entries.row[far], entries.col[far]])) / moves[far]
    entries.data[far] *= np.minimum(kept, 1)
    return bool((kept < 1).any())


def weigh_down_busy_rows(entries: Any, gain: float) -> None:
    """`gain` is the share of their errors that a step would take off, if all entries were seen."""
    (n_rows, n_columns), row, column = entries.shape, entries.row, entries.col
    by_row = gain / n_columns * np.bincount(row, minlength=n_rows)
    by_column = gain / n_rows * np.bincount(column, minlength=n_columns)
    if by_row.max() + by_column.max() > _BUSY:
        entries.data /= np.maximum(_at(entries, by_row, by_column) / _BUSY, 1)


def _at(entries: Any, by_row: Array, by_column: Array) -> Array:
    return by_row.take(entries.row) + by_column.take(entries.col)
