"""The posterior of a Gaussian process."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.linalg import lapack

from banditfw._core.types import Array
from banditfw.search.gaussian_process.evidence import JITTER, LEVEL_VARIANCE, cholesky
from banditfw.search.gaussian_process.matern import Matern

# From the derivatives of some score by the mean and by the standard deviation, to its gradient.
Chain = Callable[[Array, Array], Array]

_CELLS = 4_000_000  # at most this many covariances are held in memory at once


class Process:
    """The posterior of a smooth function, given readings of it."""

    def __init__(self, kernel: Matern, columns: Array, whitener: Array, alpha: Array) -> None:
        self._kernel, self._columns, self._whitener, self._alpha = kernel, columns, whitener, alpha

    @classmethod
    def given(cls, kernel: Matern, points: Array, values: Array, noise: Array) -> Self:
        """Condition on readings with these noise variances."""
        columns = np.ascontiguousarray(points.T)
        factor = cholesky(kernel, points, columns, noise + JITTER)
        whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        return cls(kernel, columns, whitener, whitener @ values @ whitener)

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of the true value at each point."""
        size = max(_CELLS // self._alpha.size, 1)
        if len(points) <= size:
            return self.differentiate(points)[:2]
        parts = [self.predict(points[i : i + size]) for i in range(0, len(points), size)]
        mean, sd = np.hstack(parts)
        return mean, sd

    def differentiate(self, points: Array) -> tuple[Array, Array, Chain]:
        mean, explained = self._project(points)
        prior = self._kernel.variance + LEVEL_VARIANCE
        sd = np.sqrt(np.maximum(prior - np.einsum("ij,ij->i", explained, explained), 1e-12))

        def chain(by_mean: Array, by_sd: Array) -> Array:
            weights = by_mean[:, None] * self._alpha
            weights -= (by_sd / sd)[:, None] * explained @ self._whitener
            return self._kernel.slopes(points, self._columns, weights)

        return mean, sd, chain

    def jointly(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the covariance matrix of the true values."""
        mean, explained = self._project(points)
        prior = self._kernel.between(points, np.ascontiguousarray(points.T)) + LEVEL_VARIANCE
        return mean, prior - explained @ explained.T

    def expecting(self, points: Array) -> Self:
        """Condition on the predicted values at these points, which shrinks only the variance."""
        n, new = self._alpha.size, len(points)
        explained = self._project(points)[1]
        variances, axes = np.linalg.eigh(self.jointly(points)[1])
        corner = (axes / np.sqrt(abs(variances) + JITTER * (1 + self._kernel.variance))).T
        whitener = np.zeros((n + new, n + new))
        whitener[:n, :n], whitener[n:, n:] = self._whitener, corner
        whitener[n:, :n] = -corner @ explained @ self._whitener
        columns = np.ascontiguousarray(np.hstack([self._columns, points.T]))
        return type(self)(self._kernel, columns, whitener, np.append(self._alpha, np.zeros(new)))

    def left_out(self) -> tuple[Array, Array]:
        """Return how far each reading lies from what the others predict, and that error's sd."""
        precisions = np.einsum("ij,ij->j", self._whitener, self._whitener)
        return self._alpha / precisions, precisions**-0.5

    def _project(self, points: Array) -> tuple[Array, Array]:
        cross = self._kernel.between(points, self._columns)
        cross += LEVEL_VARIANCE
        return cross @ self._alpha, cross @ self._whitener.T
