"""The factors of a matrix's rows, or of its columns, as the filter keeps them."""

import math
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import LANES, compiled
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw.online import tuning

# The places within `Side.rows` and `Side.shared`.
MEAN, VARIANCE, TREND = range(3)
PRIOR, PRIOR_PRECISION, INFLATION, CORRELATION = range(4)


class Side(NamedTuple):
    """A row that has had no entry has no variances yet. A constant factor has the prior 0."""

    rows: Array  # each row's factor means, their variances, and the means' recent moves
    counts: Array  # the number of entries that each row has had
    shared: Array  # for each factor, what holds for all the rows

    @property
    def means(self) -> Array:
        return self.rows[:, MEAN]

    @property
    def variances(self) -> Array:
        return self.rows[:, VARIANCE]

    @property
    def priors(self) -> Array:
        return self.shared[PRIOR]

    def normalised(self, factors: Indices) -> tuple[Array, Array]:
        """Return some factors' means, scaled to the length 1, and the lengths that they had."""
        units, lengths = np.empty((len(self.rows) - 1, factors.size)), np.empty(factors.size)
        _normalise(self.rows, factors, units, lengths)
        return units, lengths

    def second_moments(self, factors: slice) -> Array:
        """Return those of the factors, over the entries and the filter's uncertainty."""
        shares = self.counts / self.counts.sum()
        moments = ((self.means.T * shares) @ self.means)[factors, factors]
        diagonal = (shares @ self.variances)[factors] + 1e-12 * moments.trace()
        return moments + np.diag(diagonal)

    def mean_squares(self, most_variances: Array) -> Array:
        """Return each factor's expected square, over the rows that have had an entry."""
        shares = np.sign(self.counts) / max(np.count_nonzero(self.counts), 1)
        return shares @ np.square(self.means) + np.minimum(shares @ self.variances, most_variances)

    def relative_variance(self, factor: int) -> float:
        squares = self.counts @ np.square(self.means[:, factor])
        return float(self.counts @ self.variances[:, factor]) / (float(squares) or 1e-300)

    def turn(self, factors: slice, by: Array) -> None:
        whole = np.eye(self.priors.size)
        whole[factors, factors] = by
        for kind, matrix in ((MEAN, whole), (VARIANCE, whole * whole), (TREND, whole)):
            self.rows[:, kind] = self.rows[:, kind] @ matrix
        self._set_priors(self.priors @ (whole * whole))

    def reweigh(self, priors: Array, kept: float) -> None:
        """Give the variances other priors, and keep a share of what the entries have shown."""
        old = self.shared[PRIOR_PRECISION].copy()
        self._set_priors(priors)
        _reweigh(self.rows, old, self.shared[PRIOR_PRECISION], kept)

    def halve_evidence(self, ridges: Array) -> None:
        """Go half of the way back to the priors, with these ridges added, and start a new pass."""
        by = 1 + (ridges + self.shared[PRIOR_PRECISION]) * self.variances
        self.means[:] /= by
        self.variances[:] *= 2 / by
        self.rows[:, TREND] = self.shared[INFLATION] = 0

    def shrink(self, factors: slice, ridges: Array) -> None:
        """Take the step towards 0 that these ridges ask for.

        A factor that is all but 0 is left, or it could not grow again once it is needed.
        """
        means = self.means[:, factors]
        ridges = ridges * (np.sum(means**2, axis=0) > 1e-3 * self.variances[:, factors].sum(axis=0))
        moves = means / (1 + ridges * self.variances[:, factors]) - means
        means += moves
        self.rows[:, TREND, factors] += moves

    def seed(self, factors: slice, variance: float, stream: RandomStream) -> None:
        """Start these factors in the rows that have had an entry, as `start_row` does."""
        seen = np.flatnonzero(self.counts)
        means = self.rows[seen, MEAN, factors]
        drawn = np.random.default_rng(int(2**53 * stream.uniform())).normal(size=means.shape)
        self.rows[seen, MEAN, factors] = np.where(
            means, means, tuning.FILTER.initial_scale * math.sqrt(variance) * drawn
        )
        self.rows[seen, VARIANCE, factors] = variance

    def _set_priors(self, priors: Array) -> None:
        self.shared[PRIOR] = priors
        self.shared[PRIOR_PRECISION] = 1 / np.where(priors, priors, np.inf)


def blank_side(n_rows: int, width: int) -> Side:
    return Side(aligned_zeros(n_rows, 3, width), np.zeros(n_rows), aligned_zeros(4, width))


def aligned_zeros(*shape: int) -> Array:
    """Start at a cache line, since rows that straddle lines take up to twice as long."""
    room = np.zeros(math.prod(shape) + LANES)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start - LANES].reshape(shape)


@compiled
def start_row(side: Side, i: Any, first: int, size: float, stream: RandomStream) -> None:
    """Give a row the priors, and random factors: those that were 0 on both sides would stay so."""
    row, priors = side.rows[i], side.shared[PRIOR]
    for a in range(priors.size):
        row[VARIANCE, a] = priors[a]
        if a >= first:
            row[MEAN, a] = size * math.sqrt(12 * priors[a]) * (stream.uniform() - 0.5)


@compiled
def _reweigh(rows: Array, old_precisions: Array, precisions: Array, kept: float) -> None:
    for i in range(len(rows)):
        variances = rows[i, VARIANCE]
        for a in range(variances.size):
            shown = max(1 - variances[a] * old_precisions[a], 0.0)  # a share of the precision
            variances[a] /= kept * shown + variances[a] * precisions[a]


@compiled
def _normalise(rows: Array, factors: Indices, out: Array, lengths: Array) -> None:
    for a in range(factors.size):
        square = 1e-300
        for i in range(len(out)):
            out[i, a] = rows[i, MEAN, factors[a]]
            square += out[i, a] * out[i, a]
        lengths[a] = math.sqrt(square)
        scale = 1 / lengths[a]
        for i in range(len(out)):
            out[i, a] *= scale
