"""A matrix of unknown rank, learnt from its entries, for the default learner and the completer.

`kalman` has the work for each entry. What takes all the rows is done here, at refits that grow
rarer as the entries add up, so that the work goes with the entries.
"""

import math
from typing import Any

import numpy as np

from banditfw._core.jit.marks import LANES, Kernel, refill
from banditfw._core.low_rank import LowRank, assembled
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices, Shape
from banditfw.online import tuning
from banditfw.online.factored import kalman
from banditfw.online.factored.kalman import (
    CROSS,
    LEAST_NOISE,
    MEMORY,
    N_ENTRIES,
    N_ROWS,
    N_TOTALS,
    NOISE,
    SQUARE,
    UNTIL_REFIT,
    WEIGHT,
    State,
)
from banditfw.online.factored.side import aligned_zeros, blank_side

_SURE = 1e9  # a squared z-score that leaves a given factor its whole weight


class FactorFilter:
    """A Kalman filter on the thin factors of a matrix of unknown rank.

    With `offsets`, an intercept and an offset for each row and column are added to the matrix. A
    symmetric matrix has one `Side` for both. The last row of a side is never used, so the index -1
    stands for a row that is not known. Indices have 32 bits, and all arrays are contiguous.
    """

    def __init__(
        self,
        start: LowRank,
        stream: RandomStream,
        max_rank: int,
        *,
        offsets: bool = False,
        symmetric: bool = False,
    ) -> None:
        self.max_rank, first = max_rank, 2 * offsets
        self.own = slice(first, None)  # the factors that are no offsets
        width = ((first + start.rank) // LANES + 1) * LANES
        sides = [blank_side(n + 1, width) for n in start.shape[symmetric:]]
        for side, factor in zip(sides, (start.left, start.right), strict=False):
            side.means[:-1, first : first + start.rank] = factor * np.sqrt(start.values)
            side.counts[:] = side.means.any(axis=1)
        totals = np.zeros(N_TOTALS)
        totals[N_ROWS] = sum(side.counts.sum() for side in sides)
        regression = aligned_zeros(3, width)
        self._bind(State(sides[0], sides[-1], regression, totals, stream, first, tuning.FILTER))
        self.trust(start.rank)

    def _bind(self, state: State) -> None:
        self.state, self.totals, self.width = state, state.totals, state.regression.shape[1]
        self.sides = (state.left,) if state.left is state.right else (state.left, state.right)
        if state.n_offsets:
            state.left.means[:, 1] = state.right.means[:, 0] = 1
        self._learn, self._predict = Kernel(kalman.learn, state), Kernel(kalman.predict, state)

    def trust(self, rank: int) -> None:
        """Give the offsets and so many factors their whole weight, and the others none."""
        fit, used = self.state.regression, slice(self.own.start, self.own.start + rank)
        fit[:] = 0
        fit[WEIGHT, : used.stop], fit[CROSS:, used] = 1, _SURE

    def weights(self, *, beyond_max_rank: bool = False) -> Array:
        """Return those of the offsets and of the factors up to `max_rank`, or those of the rest."""
        weights, cut = self.state.regression[WEIGHT].copy(), self.own.start + self.max_rank
        weights[slice(cut) if beyond_max_rank else slice(cut, None)] = 0
        return weights

    def predict(self, rows: Indices, columns: Indices, weights: Array) -> Array:
        out = np.empty(rows.size)
        self._predict.call(weights, rows, columns, out)
        return out

    def factors(self, weights: Array) -> LowRank:
        """Return a copy of the matrix, without the offsets, in factors of the length 1."""
        used = self.own.start + weights[self.own].nonzero()[0]
        units = [side.normalised(used) for side in self.sides]
        (left, by_left), (right, by_right) = units[0], units[-1]
        return assembled(left, weights[used] * by_left * by_right, right)

    def learn(self, rows: Indices, columns: Indices, values: Array) -> None:
        done = 0
        while done < values.size:
            if done:
                rows, columns, values = rows[done:], columns[done:], values[done:]
            if not self.totals[NOISE]:
                done = self._begin(rows[:1000], columns[:1000], values[:1000])
                continue
            done = self._learn.call(rows, columns, values)
            if self.totals[UNTIL_REFIT] <= 0:
                self._refit()

    def relearn(self, rows: Indices, columns: Indices, values: Array, noise: float) -> None:
        """Take in entries that it has seen before, and that therefore cannot test it."""
        self.totals[NOISE] = noise
        kalman.update(self.state, rows, columns, values)
        self.totals[kalman.IN_BLOCK :] = 0

    def _begin(self, rows: Indices, columns: Indices, values: Array) -> int:
        """Take the scale from the first entry that is not predicted, and return its place."""
        squares = (values - self.predict(rows, columns, self.weights())) ** 2
        if not (unpredicted := np.flatnonzero(squares > kalman.TINY)).size:
            return values.size
        self.totals[NOISE] = self.totals[LEAST_NOISE] = squares[unpredicted[0]]
        self.totals[UNTIL_REFIT] = 4
        self.estimate_priors()
        for side in self.sides:
            side.seed(self.own, side.priors[-1], self.state.stream)
        return int(unpredicted[0])

    def _refit(self) -> None:
        totals = self.totals
        self.rotate()
        if totals[NOISE] > tuning.FILTER.jump * totals[LEAST_NOISE]:
            self.forget(totals[LEAST_NOISE] / totals[NOISE])
        self.estimate_priors()
        if not self.has_spare():
            self.widen()
        # A refit takes as long as some entries in each row do. The first come sooner all the same.
        pause = max(tuning.FILTER.refit_share * totals[MEMORY], 6 * totals[N_ROWS])
        totals[LEAST_NOISE], totals[UNTIL_REFIT] = totals[NOISE], min(7 * totals[N_ENTRIES], pause)

    def rotate(self) -> None:
        """Turn the factors so that they are uncorrelated over the entries, largest first.

        That leaves the matrix as it is. The filter needs it, since it keeps no covariances.
        """
        if not self.max_rank:
            return
        own, fit = self.own, self.state.regression
        roots = [np.linalg.cholesky(side.second_moments(own)) for side in self.sides]
        p, values, q = np.linalg.svd(roots[0].T @ roots[-1])
        turns = roots[-1] @ q.T / np.sqrt(values), roots[0] @ p / np.sqrt(values)
        for side, turn in zip(self.sides, turns, strict=False):
            side.turn(own, turn)
        # Each new factor inherits the slopes of those that it is made of, and half the evidence.
        shares = abs(turns[0] * turns[1])
        slopes = (fit[CROSS, own] / (fit[SQUARE, own] + kalman.TINY)).clip(-1, 2)
        fit[CROSS:] /= 2
        fit[CROSS, own] = fit[SQUARE, own] * (slopes @ shares) / shares.sum(axis=0)
        kalman.weigh(self.state)

    def estimate_priors(self, pooling: float = 0.0) -> None:
        """Take an EM step on the prior variances. Their floor keeps spare factors searching."""
        totals, first = self.totals, self.own.start
        detectable = totals[NOISE] / max(2 * totals[MEMORY] / max(totals[N_ROWS], 1), 1)
        least = np.full(self.width, tuning.FILTER.min_prior * math.sqrt(detectable))
        least[:first] = tuning.FILTER.min_prior * detectable
        # On sparse rows EM hardly lowers a prior that is too wide, so the noise bounds its share.
        most = np.full(self.width, math.sqrt(totals[NOISE] / self.width))
        most[:first] = totals[NOISE] / 4
        for number, side in enumerate(self.sides):
            priors = np.maximum(side.mean_squares(most), least)
            priors[first:] *= (priors[first:].mean() / priors[first:]) ** pooling
            if first:
                priors[1 - number] = 0
                priors[first:] *= self.max_rank > 0
            side.reweigh(priors, 1.0)

    def forget(self, kept: float) -> None:
        """Let the entries so far count only so much. The means stay."""
        self.state.regression[CROSS:] *= kept
        self.totals[MEMORY] *= kept
        for side in self.sides:
            side.reweigh(side.priors, kept)

    def has_spare(self) -> bool:
        """Tell whether a factor is still free to search for what the matrix lacks."""
        left, right = (side.relative_variance(-1) for side in self.state[:2])
        return bool(left + right > tuning.FILTER.established)

    def widen(self) -> None:
        """Add spare factors, as far as `max_rank` has a use for them."""
        if (old := self.width) - self.own.start < self.max_rank:
            self._resize([len(side.counts) for side in self.sides], old + LANES)
            for side in self.sides:
                prior = float(side.priors[old - 1]) / 2
                side.reweigh(np.append(side.priors[:old], [prior] * LANES), 1.0)
                side.seed(slice(old, None), prior, self.state.stream)

    def renew(self, rank: int) -> None:
        """Start the factors after so many afresh, as spare ones."""
        spare = slice(self.own.start + rank, None)
        for side in self.sides:
            side.means[:, spare] = 0
            side.seed(spare, float(side.priors[spare].min(initial=math.inf)), self.state.stream)

    def make_room(self, shape: Shape) -> None:
        sizes = len(self.state.left.counts), len(self.state.right.counts)
        if shape[0] >= sizes[0] or shape[1] >= sizes[1]:
            both = zip(sizes, shape, strict=True)
            self._resize([old if n < old else n + n // 4 + 1 for old, n in both], self.width)

    def _resize(self, sizes: list[int], width: int) -> None:
        old = self.snapshot()
        sides = [blank_side(n, width) for n in sizes]
        regression = aligned_zeros(3, width)
        self._bind(self.state._replace(left=sides[0], right=sides[-1], regression=regression))
        for name, array in self.snapshot().items():
            array[tuple(map(slice, old[name].shape))] = old[name]

    def confine(self, radius: float) -> tuple[LowRank, float]:
        """Shrink the factors to about this nuclear norm. Return them, and a bound on their norm.

        Each number shrinks in proportion to its variance, which is a projection in the filter's own
        metric. So where the radius binds, the filter settles at the best matrix within it.
        """
        weights = self.weights()
        x = self.factors(weights)
        if (norm := x.values.sum()) <= radius or (norm := nuclear_norm(x)) <= radius:
            return x, norm
        for _ in range(4):
            self._shrink(weights, norm - radius)
            x = self.factors(weights)
            if (norm := nuclear_norm(x)) < 1.002 * radius:
                break
        return x, norm

    def _shrink(self, weights: Array, excess: float) -> None:
        """Take Newton's step for the multiplier that takes this much off the norm."""
        own = self.own
        lengths = [np.linalg.norm(side.means[:, own], axis=0) + kalman.TINY for side in self.sides]
        # The norm's gradient is each factor times these.
        slopes = [other / length for length, other in zip(lengths, lengths[::-1], strict=True)]
        rates = [
            (side.means**2 * side.variances).sum(axis=0)[own] * slope @ (weights[own] * slope)
            for side, slope in zip(self.sides, slopes, strict=True)
        ]
        multiplier = excess / max(rates[0] + rates[-1], kalman.TINY * excess)
        for side, slope in zip(self.sides, slopes, strict=True):
            side.shrink(own, multiplier * slope)

    def snapshot(self) -> dict[str, Array]:
        """Return the arrays themselves."""
        named = zip(("left", "right"), self.sides, strict=False)
        sides = {f"{name} {k}": x for name, side in named for k, x in side._asdict().items()}
        return sides | {"regression": self.state.regression, "totals": self.totals}

    def resume(self, saved: dict[str, Any], shape: Shape) -> None:
        """Compiled loops trust the sizes, so those are checked against the matrix's shape."""
        stored = [len(saved[f"{name} counts"]) for name in ("left", "right")[: len(self.sides)]]
        width = -(-saved["regression"].shape[-1] // LANES) * LANES
        sizes = [max(size, n + 1) for size, n in zip(stored, shape, strict=False)]
        self._resize(sizes, max(width, self.width))
        refill(self.snapshot(), saved)


def nuclear_norm(x: LowRank) -> float:
    """Bound it from above, to six digits or so. The factors must have the length 1."""
    if x.left is x.right or not x.rank:
        return float(x.values.sum())
    jitter = 1e-13 * np.eye(x.rank)
    left, right = (np.linalg.cholesky(side.T @ side + jitter) for side in (x.left, x.right))
    return float(np.linalg.svd(left.T * x.values @ right, compute_uv=False).sum())
