"""The posterior of each coordinate's cost, where those costs are seen one by one."""

import math
from typing import Any, Protocol

import numpy as np

from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw.online import tuning
from banditfw.sets.domain import ConvexSet

_POOL = 2000  # the prior is taken from at most this many coordinates


class CostPosterior(Protocol):
    """Costs are given for each coordinate, in units of the posterior's own."""

    def expected(self, *, with_excess: bool) -> Array: ...

    def draw(self, stream: RandomStream, *, with_excess: bool) -> Array: ...

    def z_score(self, vertex: Array, other: Array) -> float:
        """Return by how many standard errors the vertex costs more, with the excesses."""


def split(error: Any, sd: Any, excess_sd: float, count: Any) -> tuple[Any, Any]:
    """Split a reading's error into a clipped part, as in Huber's estimator, and an excess.

    Clipped costs rank the vertices quickly, whatever the tails. But a route that is jammed once in
    twenty trips is worse than its ordinary trips say, so the excesses are kept. Low errors stay
    whole, as they may show a gain. An outer clip keeps one outlier from counting for much. It
    widens with the count, so costs that recur count in full in the end.
    """
    reach = tuning.LINEAR_BANDIT.outer_clip * np.sqrt(count)
    ordinary = np.clip(error, -reach * sd, tuning.LINEAR_BANDIT.huber_z * sd)
    return ordinary, np.clip(error - ordinary, 0, reach * np.hypot(sd, excess_sd))


class PartCosts:
    """Independent Gaussian posteriors of the costs, under an empirical Bayes prior."""

    def __init__(self, domain: ConvexSet) -> None:
        size, self._is_positive = math.prod(domain.shape), not domain._takes_negative_costs
        self._counts, self._means, self._squares, self._excesses = np.zeros((4, size))
        self._tally = np.zeros(2)  # the number of costs, and the sum of their squared excesses
        self._drifts = np.zeros((2, size))  # the cumulative sums, upwards and downwards
        self._was_reset = np.zeros(size, bool)
        self._pool = np.ones(3)  # the prior's mean and variance, and the noise's variance
        self._pool[0] = self._is_positive

    def arrays(self) -> dict[str, np.ndarray]:
        names = ("counts", "means", "squares", "excesses", "tally", "drifts", "was_reset", "pool")
        return {f"parts.{name}": getattr(self, f"_{name}") for name in names}

    def expected(self, *, with_excess: bool) -> Array:
        mean = self._posterior(slice(None))[0] + with_excess * self._excesses
        return mean.clip(0) if self._is_positive else mean

    def draw(self, stream: RandomStream, *, with_excess: bool) -> Array:
        # In a large graph most coordinates still have the prior, which takes less arithmetic.
        normals = stream.normals(self._counts.size)
        seen = np.flatnonzero(self._counts > 0)
        mean, variance, _ = self._posterior(seen)
        if with_excess:
            mean += self._excesses[seen]
        drawn = self._shaped(self._pool[0], self._pool[1], normals)
        drawn[seen] = self._shaped(mean, variance, normals[seen])
        return drawn

    def _shaped(self, mean: Any, variance: Any, normals: Array) -> Array:
        if self._is_positive:
            return lognormal(mean, tuning.LINEAR_BANDIT.draw_inflation * variance, normals)
        return mean + np.sqrt(tuning.LINEAR_BANDIT.draw_inflation * variance) * normals

    def z_score(self, vertex: Array, other: Array) -> float:
        differ = np.flatnonzero(vertex != other)
        (mean, variance, _), weights = self._posterior(differ), (vertex - other)[differ]
        variance += self._excess_sd**2 / np.maximum(self._counts[differ], 1)
        sd = math.sqrt(weights**2 @ variance)
        return float(weights @ (mean + self._excesses[differ]) / sd) if sd else 0.0

    def learn(self, played: Indices, costs: Array) -> None:
        mean, variance, noise = self._posterior(played)
        sd, is_known = np.sqrt(variance + noise), self._counts[played] >= 1
        self._notice_changes(played[is_known], ((costs - mean) / sd)[is_known])
        counts = self._counts[played]
        ordinary, excess = split(costs - mean, sd, self._excess_sd, counts)
        costs, excess = np.where(counts > 1, [mean + ordinary, excess], [costs, 0 * costs])
        self._split_pairs(played, costs, np.sqrt(2 * noise))
        errors = costs - self._means[played]
        self._counts[played] += 1
        self._means[played] += errors / (counts + 1)
        self._squares[played] += errors * (costs - self._means[played])
        self._excesses[played] += (excess - self._excesses[played]) / (counts + 1)
        self._tally += played.size, excess @ excess
        self._fit_pool()

    def _split_pairs(self, played: Indices, costs: Array, sd: Array) -> None:
        """Clip the higher of a coordinate's first two costs, in case it is an outlier."""
        is_second = self._counts[played] == 1
        pairs = np.sort([self._means[played], costs], axis=0)[:, is_second]
        self._means[played[is_second]] = pairs[0]
        costs[is_second] = pairs[0] + split(pairs[1] - pairs[0], sd[is_second], 0.0, 1)[0]

    @property
    def _excess_sd(self) -> float:
        return math.sqrt(self._tally[1] / max(self._tally[0], 1))

    def _posterior(self, which: Indices | slice) -> tuple[Array, Array, Array]:
        """Return the mean and the variance of the mean cost, and the variance of one cost."""
        tuned = tuning.LINEAR_BANDIT
        (prior_mean, prior, pooled), counts = self._pool, self._counts[which]
        noise = (self._squares[which] + tuned.prior_degrees * pooled) / (
            np.maximum(counts, 1) - 1 + tuned.prior_degrees
        )
        # A lone value could not be split, so it may hold an excess.
        of_mean = noise + (counts == 1) * self._excess_sd**2
        shrinkage = of_mean / (of_mean + counts * prior)
        mean = self._means[which] + shrinkage * (prior_mean - self._means[which])
        return mean, shrinkage * prior, noise

    def _notice_changes(self, played: Indices, errors: Array) -> None:
        """Forget the coordinates that have changed, and trust the others less by their share."""
        clip, slack, threshold = tuning.LINEAR_BANDIT.cusum
        steps = np.outer([1, -1], errors.clip(-clip, clip)) - slack
        self._drifts[:, played] = drifts = (self._drifts[:, played] + steps).clip(0)
        changed = played[(drifts > threshold).any(axis=0)]
        if changed.size:
            counts = self._counts.copy()
            noise = self._posterior(slice(None))[2]
            added = tuning.LINEAR_BANDIT.change_spread * changed.size / played.size * self._pool[1]
            self._counts /= 1 + counts * added / noise
            self._squares *= (self._counts - 1).clip(0) / np.maximum(counts - 1, 1)
            self._forget(changed)

    def _fit_pool(self) -> None:
        """Take the prior from the means, and the noise from the squares, despite a few outliers."""
        seen = np.flatnonzero(self._counts > 0)
        if not seen.size:
            return
        some = seen[:: 1 + seen.size // _POOL]
        middle = np.median(self._means[some])
        squares = (self._means[some] - middle) ** 2
        capped = squares.clip(None, np.quantile(squares, 0.9, method="lower"))
        prior = capped.mean() or squares.mean() or middle**2 or 1.0
        freedom = (self._counts[some] - 1).clip(0).sum()
        self._pool[:] = middle, prior, (self._squares[some].sum() + prior) / (freedom + 1)
        # An outlier as its first value would keep its coordinate from ever being played again.
        tuned = tuning.LINEAR_BANDIT
        fresh = seen[(self._counts[seen] <= tuned.first_values) & ~self._was_reset[seen]]
        far = fresh[abs(self._means[fresh] - middle) > tuned.outlier_sds * math.sqrt(prior)]
        self._was_reset[far] = True
        self._forget(far)

    def _forget(self, which: Indices) -> None:
        self._counts[which] = self._means[which] = self._squares[which] = 0
        self._excesses[which] = 0
        self._drifts[:, which] = 0


def lognormal(mean: Array, variance: Array, normal: Array) -> Array:
    """Turn standard Gaussian numbers into positive ones with about this mean and variance."""
    mean = np.maximum(mean, 0.1 * np.sqrt(variance))
    spread = np.log1p(variance / (mean * mean + 1e-300))
    return mean * np.exp(np.sqrt(spread) * normal - spread / 2)
