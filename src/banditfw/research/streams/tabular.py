"""Streams with a row of a table for each round: linear costs, and squared errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import labels_of, matched, matched_rows
from banditfw._core.jit.marks import part, summed
from banditfw._core.types import Array, FlatMap, Mask
from banditfw._core.vectors import assign, combine, dot, squared_distance
from banditfw.research.streams.stream import TabulatedLosses


class LinearLosses(TabulatedLosses):
    """The losses <c_t, x>.

    Args:
        coefficients: c_t for each round, along the first axis.

    Examples:
        >>> losses = bfw.LinearLosses([[1, 0], [1, 0], [0, 1]])
        >>> bfw.simulate(bfw.AdaptiveFrankWolfe(bfw.Simplex(2)), losses).best_point
        array([0., 1.])
    """

    def __init__(self, coefficients: ArrayLike) -> None:
        super().__init__("coefficients", coefficients)

    def _rounds(self) -> "LinearRounds":
        return LinearRounds(self._table)

    def _total_gradient(self, first: int, stop: int) -> FlatMap:
        total = self._table[first:stop].sum(axis=0)
        return lambda x: total


@part
class LinearRounds(NamedTuple):
    coefficients: Array

    def value(self, t: int, x: Array) -> float:
        return dot(self.coefficients[t], x)

    def derivative(self, t: int, x: Array, out: Array) -> None:
        assign(out, 1.0, self.coefficients[t])


class QuadraticLosses(TabulatedLosses):
    """The losses |x - z_t|^2 / 2, which are strongly convex with lambda = 1.

    Args:
        targets: z_t for each round, along the first axis.

    Examples:
        >>> losses = bfw.QuadraticLosses([[0.2, 0.0], [0.4, 0.2]])
        >>> bfw.simulate(bfw.AdaptiveFrankWolfe(bfw.LpBall(2)), losses).best_point.round(6)
        array([0.3, 0.1])
    """

    def __init__(self, targets: ArrayLike) -> None:
        super().__init__("targets", targets)

    def _rounds(self) -> "QuadraticRounds":
        return QuadraticRounds(self._table)

    def _total_gradient(self, first: int, stop: int) -> FlatMap:
        mean = self._table[first:stop].mean(axis=0)
        return lambda x: (stop - first) * (x - mean)


@part
class QuadraticRounds(NamedTuple):
    targets: Array

    def value(self, t: int, x: Array) -> float:
        return squared_distance(x, self.targets[t]) / 2

    def derivative(self, t: int, x: Array, out: Array) -> None:
        combine(out, 1.0, x, -1.0, self.targets[t])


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
