"""Squared errors on the entries that are seen."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import labels_of, matched, matched_rows
from banditfw._core.jit.marks import part, summed
from banditfw._core.types import Array, FlatMap, Mask
from banditfw.research.streams.stream import TabulatedLosses


class MatrixCompletionLosses(TabulatedLosses):
    """Half the squared error of X against M_t, over the entries seen in round t.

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

    def __init__(self, matrices: ArrayLike, masks: ArrayLike) -> None:
        if hasattr(masks, "columns") and hasattr(matrices, "columns"):
            masks = matched(
                "masks", masks, labels_of(matrices, axis="columns"), "matrices", axis="columns"
            )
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
