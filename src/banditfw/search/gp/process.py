"""The posterior of a Gaussian process, for each of several samples of its hyperparameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from banditfw._core.types import Array, Indices, Mask
from banditfw.search.gp import kernel
from banditfw.search.gp.likelihood import JITTER
from banditfw.search.gp.warps import InputWarp, OutputWarp

# From the derivatives of some score by the mean and by the standard deviation, to its gradient.
Pullback = Callable[[Array, Array], Array]
_CELLS = 2_000_000  # at most this many covariances are held in memory at once


class Conditioned(NamedTuple):
    """What the readings say of the values at the inducing rows, under one sample."""

    whitener: Array  # its square is what they take off the prior covariance, in the dual basis
    alpha: Array  # the weights of the posterior mean
    errors: Array  # each reading's leave-one-out error
    variances: Array  # and its variance


def conditioned(cross: Array, prior: Array, values: Array, noise: Array) -> Conditioned:
    """Condition on readings, given their covariance with the first few and their own variances.

    If those inducing rows are all, that is exact. Otherwise the rest count as independent given
    them, which is Snelson and Ghahramani's approximation. It costs m² n in place of n³.
    """
    (m, n), jitter = cross.shape, JITTER + 1e-11 * prior
    if m == n:
        whitener = _inverse_factor(cross + np.diag(noise + jitter))
        alpha, variances = whitener @ values @ whitener, 1 / (whitener**2).sum(axis=0)
        return Conditioned(whitener, alpha, alpha * variances, variances)
    inverse = _inverse_factor(cross[:, :m] + np.diag(jitter[:m]))
    features = inverse @ cross
    noise = noise + jitter + np.maximum(prior - (features**2).sum(axis=0), 0)
    features /= np.sqrt(noise)
    root = _inverse_factor(np.eye(m) + features @ features.T)
    features, scaled = root @ features, values / np.sqrt(noise)
    weights, unexplained = features @ scaled, np.maximum(1 - (features**2).sum(axis=0), 1e-12)
    errors = np.sqrt(noise) * (scaled - weights @ features) / unexplained
    explained = np.linalg.cholesky((1 + 1e-9) * np.eye(m) - root.T @ root)
    return Conditioned(explained.T @ inverse, weights @ root @ inverse, errors, noise / unexplained)


def prior_covariances(one: Array, unordered: Mask, points: Array, m: int) -> tuple[Array, Array]:
    """Return one kernel's covariances of the first m points with all, and all its variances."""
    cross = kernel.covariances(one[None], unordered, points[:m], points.T[None].copy())
    return cross[0], kernel.variances(one[None], unordered, points)[0][0]


def _inverse_factor(matrix: Array) -> Array:
    factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


@dataclass(frozen=True)
class Process:
    """Posteriors of a function of the setting plus a level. Arrays have a sample in each row."""

    kernels: Array
    unordered: Mask
    columns: Array  # the inducing points, transposed
    whitener: Array
    alpha: Array
    level: Array  # its covariance with each inducing row, and last its own variance
    mean_level: Array  # the same at the readings' average baseline

    @classmethod
    def of(
        cls,
        kernels: Array,
        unordered: Mask,
        points: list[Array],
        fits: list[Conditioned],
        levels: Array,
    ) -> Self:
        columns = np.array([x[: fits[0].alpha.size].T for x in points], order="C")
        whitener, alpha = np.array([x.whitener for x in fits]), np.array([x.alpha for x in fits])
        return cls(kernels, unordered, columns, whitener, alpha, *levels)

    def moments(self, points: Array) -> tuple[Array, Array, Pullback]:
        """Return means and variances, and the pullback of derivatives by those."""
        means, explained = self._project(points)
        prior, by_q = kernel.variances(self.kernels, self.unordered, points)
        variances = prior + self.level[:, -1:] - np.einsum("kij,kij->ki", explained, explained)

        def chain(by_mean: Array, by_variance: Array) -> Array:
            weights = by_mean[..., None] * self.alpha[:, None]
            weights -= 2 * by_variance[..., None] * explained @ self.whitener
            own = 2 * (by_variance * by_q).T @ self.kernels[:, kernel.SHARES :] * points
            found = kernel.slopes(self.kernels, self.unordered, points, self.columns, weights)
            return found + own * ~self.unordered

        return means, np.maximum(variances, 1e-12), chain

    def jointly(self, points: Array) -> tuple[Array, Array]:
        """Return the means and the covariance matrices of the true values."""
        means, explained = self._project(points)
        prior = kernel.covariances(self.kernels, self.unordered, points, self._stacked(points))
        return means, prior + self.level[:, -1:, None] - explained @ explained.swapaxes(1, 2)

    def given(self, points: Array, values: Array, noise: float) -> Self:
        """Condition on further readings. The level is fixed from then on."""
        (means, covariances), n, new = self.jointly(points), self.alpha.shape[1], len(points)
        variances, axes = np.linalg.eigh(covariances)
        corner = axes.swapaxes(1, 2) / np.sqrt(abs(variances) + noise)[..., None]
        whitener = np.pad(self.whitener, [(0, 0), (0, new), (0, new)])
        whitener[:, n:, n:] = corner
        whitener[:, n:, :n] = -corner @ self._project(points)[1] @ self.whitener
        surprise = corner @ (values - means)[..., None]
        alpha = np.pad(self.alpha, [(0, 0), (0, new)]) + (surprise * whitener[:, n:]).sum(axis=1)
        columns = np.concatenate([self.columns, self._stacked(points)], axis=2)
        level = np.hstack([self.level, self.level[:, [-1] * new]])
        return type(self)(self.kernels, self.unordered, columns, whitener, alpha, level, level)

    def take(self, rows: Indices) -> Self:
        arrays = self.columns, self.whitener, self.alpha, self.level, self.mean_level
        kernels, *others = (x[rows] for x in (self.kernels, *arrays))
        return type(self)(kernels, self.unordered, *others)

    def _stacked(self, points: Array) -> Array:
        return np.repeat(points.T[None], len(self.kernels), axis=0)

    def _project(self, points: Array) -> tuple[Array, Array]:
        cross = kernel.covariances(self.kernels, self.unordered, points, self.columns)
        cross += self.level[:, None, :-1]
        return (cross @ self.alpha[..., None])[..., 0], cross @ self.whitener.swapaxes(1, 2)


@dataclass(frozen=True)
class Surrogate:
    """A sum of processes, averaged over their samples. It predicts in warped units."""

    input_warp: InputWarp
    output_warp: OutputWarp
    parts: Sequence[Process]  # the outcome of a regular run, and any loss from collapses
    noise: Array  # under each sample, the variance of a typical reading

    @property
    def squared_rate(self) -> float:
        """The mean of 1 / the length scale squared. The joint term's is 2 / its rate."""
        return float(np.mean(self.parts[0].kernels[:, kernel.RATE] ** 2)) / 4

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of the true value at each point."""
        size = max(_CELLS // self.parts[0].alpha.size, 1)
        starts = range(0, max(len(points), 1), size)
        mean, sd = np.hstack([self.differentiate(points[i : i + size])[:2] for i in starts])
        return mean, sd

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        warped = self.input_warp(points)
        means, variances, chains = zip(*(x.moments(warped) for x in self.parts), strict=True)
        each, n = np.sum(means, axis=0), len(self.noise)
        mean = each.sum(axis=0) / n
        sd = np.sqrt((sum(variances) + (each - mean) ** 2).sum(axis=0) / n)

        def chain(by_mean: Array, by_sd: Array) -> Array:
            by_each = (by_mean + by_sd / sd * (each - mean)) / n
            by_variance = np.broadcast_to(by_sd / (2 * sd * n), by_each.shape)
            slopes = np.sum([f(by_each, by_variance) for f in chains], axis=0)
            return slopes * self.input_warp.slopes(points)

        return mean, sd, chain

    def jointly(self, points: Array) -> tuple[Array, Array]:
        """Return each sample's means and covariance matrix."""
        warped = self.input_warp(points)
        means, covariances = zip(*(x.jointly(warped) for x in self.parts), strict=True)
        return np.sum(means, axis=0), np.sum(covariances, axis=0)

    def fantasize(self, points: Array) -> Self:
        """Condition on the predicted values at these points, as the kriging believer does."""
        warped, noise = self.input_warp(points), 10 * JITTER
        parts = [x.given(warped, x.moments(warped)[0].mean(axis=0), noise) for x in self.parts]
        return replace(self, parts=parts)

    def take(self, rows: Indices) -> Self:
        return replace(self, parts=[x.take(rows) for x in self.parts], noise=self.noise[rows])

    def spread_rows(self, n: int) -> Indices:
        """Return at most n of the samples, from all along the chain."""
        return np.arange(0, len(self.noise), -(-len(self.noise) // n))

    def thinned(self, n: int) -> Self:
        """Keep only those, for work on many points."""
        return self.take(self.spread_rows(n))

    def depends_on(self, coordinates: Mask) -> Mask:
        """Mark the samples in which any of these coordinates has a share."""
        shares = sum(x.kernels[:, kernel.SHARES :] * x.kernels[:, :1] for x in self.parts)
        return shares @ coordinates > 0

    def at_mean_baseline(self) -> Self:
        """Predict for comparing settings, free of the uncertainty of the present baseline."""
        return replace(self, parts=[replace(x, level=x.mean_level) for x in self.parts])
