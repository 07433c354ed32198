"""Fit a whole table by passes of the filter.

The first pass is a stream in random order. A rating must not count anew each time, so before each
further pass the filter gives up half of what the ratings have shown, and the pass brings that half
back. Held-out ratings measure the noise, end the passes, and say how many factors are real.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import compiled
from banditfw._core.types import Array, Indices, Mask
from banditfw.completion import tuning
from banditfw.online.factored import kalman
from banditfw.online.factored.filter import FactorFilter, nuclear_norm
from banditfw.online.factored.kalman import INFORMATION, INTERCEPT, NOISE

_BLOCKS = 64


class Ratings(NamedTuple):
    """Observed ratings. A pair that is repeated counts again."""

    users: Indices
    items: Indices
    values: Array

    def take(self, rows: Any) -> "Ratings":
        return Ratings(self.users[rows], self.items[rows], self.values[rows])


def hold_out(users: Indices, items: Indices, share: float, rng: np.random.Generator) -> Mask:
    """Mark about this share of the pairs. Repeats of a pair stay together, so that none leaks."""
    by_user, by_item = (rng.integers(2**16, size=x.max() + 1, dtype="u2") for x in (users, items))
    return by_user[users] + by_item[items] < share * 2**16  # the sum wraps round


def _shuffled(ratings: Ratings, is_held: Mask, rng: np.random.Generator) -> Ratings:
    """Deal the ratings into random blocks, the held-out ones last. A full shuffle is far slower."""
    blocks = rng.integers(_BLOCKS, size=is_held.size, dtype="u1")
    blocks[is_held] = _BLOCKS
    dealt = Ratings._make(map(np.empty_like, ratings))
    _deal(tuple(ratings), blocks, np.zeros(_BLOCKS + 2, np.int64), tuple(dealt))
    return dealt


@compiled
def _deal(given: Any, blocks: Any, starts: Indices, out: Any) -> None:
    for block in blocks:
        starts[block + 1] += 1
    for block in range(1, starts.size):
        starts[block] += starts[block - 1]
    for k in range(blocks.size):
        place = starts[blocks[k]]
        out[0][place], out[1][place], out[2][place] = given[0][k], given[1][k], given[2][k]
        starts[blocks[k]] += 1


class TableFit:
    """One run of `fit`: passes over the table, until the held-out error stops falling."""

    def __init__(self, model: FactorFilter, ratings: Ratings, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        n = ratings.values.size
        is_held = hold_out(ratings.users, ratings.items, min(0.1, tuning.FIT.max_held_out / n), rng)
        self._all = _shuffled(ratings, is_held, rng)
        n_held = np.count_nonzero(is_held)
        first_held = n - n_held if 2 <= n_held < n / 2 else n
        self._train, self._held = map(self._all.take, (slice(first_held), slice(first_held, n)))
        # Passes gain slowly where rows have few ratings, and cost little where the table is small.
        sparseness = 100 * sum(len(side.counts) for side in model.sides) / n
        self._n_first = min(max(int(sparseness), 1), tuning.FIT.max_patience) - 1
        self._patience = min(math.ceil(max(sparseness / 2, 4e6 / n)), tuning.FIT.max_patience)

    def run(self, radius: float | None, max_passes: int, show: Callable[[float], None]) -> None:
        model = self._model
        # The intercept is the mean, and stays so while the offsets take up the rest.
        model.totals[INTERCEPT], model.totals[INFORMATION] = self._all.values.mean(), math.inf
        model.learn(*self._train)
        if not model.totals[NOISE]:  # all ratings are the same
            return
        rank, errors = self._passes_until_settled(max_passes, show)
        model.learn(*self._held)
        # Where much was held out, it takes some more passes to settle in.
        n_more = round(3 * len(errors) * self._held.values.size / self._all.values.size)
        for _ in range(min(n_more, max_passes - len(errors))):
            self._pass(self._all, errors[-1])
        model.trust(rank)
        if radius and nuclear_norm(model.factors(model.weights())) > radius:
            for _ in range(min(tuning.FIT.max_patience, max_passes)):
                model.confine(radius)
                self._pass(self._all, errors[-1])
                model.trust(rank)
            model.confine(radius)
        model.renew(rank)

    def _passes_until_settled(
        self, max_passes: int, show: Callable[[float], None]
    ) -> tuple[int, list[float]]:
        """Return the rank, and the held-out error after each pass."""
        model, errors = self._model, list[float]()
        if self._patience == tuning.FIT.max_patience:
            model.widen()  # real tables have many weak factors, which only show together
        while True:
            rank, error = self._validate()
            errors.append(error)
            if len(errors) >= max_passes or self._has_settled(errors[self._n_first :]):
                return rank, errors
            if rank >= model.width - 3 or not model.has_spare():
                model.widen()
            self._pass(
                self._train, error * (tuning.FIT.first_noise if len(errors) <= self._n_first else 1)
            )
            show(len(errors) / max_passes)

    def _has_settled(self, errors: list[float]) -> bool:
        earlier, recent = errors[: -self._patience], errors[-self._patience :]
        return bool(earlier) and min(recent) >= (1 - tuning.FIT.min_gain / self._patience**2) * min(
            earlier
        )

    def _validate(self) -> tuple[int, float]:
        """Return the number of factors to keep, and the held-out squared error with all of them.

        The factors together must lower the error by one standard error. The held-out ratings are
        too few to test each weak factor, so those past the best number stay unless they clearly do
        harm.
        """
        state, (users, items, values) = self._model.state, self._held
        if not values.size:  # with so few ratings, EM on the offsets must do
            users, items, values = self._train
            variance = state.left.variances[users, 0] + state.right.variances[items, 1]
            self._model.trust(0)
            errors = self._model.predict(users, items, self._model.weights()) - values
            return 0, float(np.mean(errors**2 + variance))
        terms = state.left.means[users] * state.right.means[items]
        squares = (state.totals[INTERCEPT] + terms.cumsum(axis=1)[:, 1:] - values[:, None]) ** 2
        errors = squares.mean(axis=0)
        best = int(np.argmin(errors * (1 + np.arange(errors.size) / values.size)))
        losses = (squares - squares[:, [best]]) / (errors[0] or 1.0)
        is_harmless = losses.mean(axis=0) <= 2 * losses.std(axis=0) / math.sqrt(values.size)
        is_material = np.mean(terms[:, 1:] ** 2, axis=0) > tuning.FIT.negligible * errors[best]
        rank = max([best, *np.flatnonzero(is_harmless & is_material)[-1:]])
        gains = (squares[:, 0] - squares[:, best]) / (errors[0] or 1.0)
        is_gain = gains.mean() > gains.std() / math.sqrt(gains.size)
        return int(rank) if is_gain else 0, float(errors[-1])

    def _pass(self, ratings: Ratings, noise: float) -> None:
        model, noise = self._model, max(noise, kalman.TINY)
        model.rotate()
        model.estimate_priors(pooling=tuning.FIT.pooling)
        # The other side was fitted to the same ratings, which overfits. The ridge offsets that.
        variances = [side.counts @ side.variances / side.counts.sum() for side in model.sides]
        for side, variance in zip(model.sides, variances[::-1], strict=True):
            counts = side.counts * (ratings.values.size / side.counts.sum())
            side.halve_evidence(np.outer(counts, tuning.FIT.ridge * variance / noise))
        size = -(-ratings.values.size // _BLOCKS)
        for start in size * self._rng.permutation(_BLOCKS):
            model.relearn(*ratings.take(slice(start, start + size)), 2 * noise)
        model.totals[NOISE] = model.totals[kalman.LEAST_NOISE] = noise
