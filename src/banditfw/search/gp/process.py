"""The posterior of a Gaussian process, given its hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from banditfw._core.types import Array, Mask
from banditfw.search.gp.baseline import Baseline, Level
from banditfw.search.gp.hyperparameters import JITTER, Hyperparameters, cholesky
from banditfw.search.gp.kernel import Matern
from banditfw.search.gp.warps import InputWarp, OutputWarp

# From the derivatives of some score by the mean and by the standard deviation, to its gradient.
Pullback = Callable[[Array, Array], Array]
_CELLS = 4_000_000  # at most this many covariances are held in memory at once


@dataclass(frozen=True)
class Process:
    """The posterior of a function of the setting plus the baseline at one `level`."""

    kernel: Matern
    columns: Array  # the points that were read, transposed
    whitener: Array  # the inverse of their covariance's lower factor
    alpha: Array  # the readings, times the inverse of their covariance
    level: Level
    mean_level: Level

    @classmethod
    def given(
        cls,
        hyperparameters: Hyperparameters,
        baseline: Baseline,
        points: Array,
        values: Array,
        noise: Array,
    ) -> Self:
        """Condition on readings with this noise beside the nugget, and predict for the present."""
        (kernel, nugget, variances), columns = hyperparameters, np.ascontiguousarray(points.T)
        matrix = kernel.between(points, columns)
        levels = baseline.latest(variances), baseline.add_to(matrix, variances)
        whitener = lapack.dtrtri(cholesky(matrix, noise + nugget), lower=True, overwrite_c=True)[0]
        return cls(kernel, columns, whitener, whitener @ values @ whitener, *levels)

    def at_mean_baseline(self) -> Self:
        return replace(self, level=self.mean_level)

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of the true value at each point."""
        size = max(_CELLS // self.alpha.size, 1)
        if len(points) <= size:
            return self.differentiate(points)[:2]
        parts = [self.predict(points[i : i + size]) for i in range(0, len(points), size)]
        mean, sd = np.hstack(parts)
        return mean, sd

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        mean, explained = self._project(points)
        prior = self.kernel.variance + self.level.variance
        sd = np.sqrt(np.maximum(prior - np.einsum("ij,ij->i", explained, explained), 1e-12))

        def chain(by_mean: Array, by_sd: Array) -> Array:
            weights = by_mean[:, None] * self.alpha
            weights -= (by_sd / sd)[:, None] * explained @ self.whitener
            return self.kernel.slopes(points, self.columns, weights)

        return mean, sd, chain

    def jointly(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the covariance matrix of the true values."""
        mean, explained = self._project(points)
        prior = self.kernel.between(points, np.ascontiguousarray(points.T)) + self.level.variance
        return mean, prior - explained @ explained.T

    def fantasize(self, points: Array) -> Self:
        """Condition on the predicted values at these points, which shrinks only the variance.

        This is the kriging believer. The level is fixed from then on.
        """
        n, new = self.alpha.size, len(points)
        explained = self._project(points)[1]
        variances, axes = np.linalg.eigh(self.jointly(points)[1])
        corner = (axes / np.sqrt(abs(variances) + JITTER * (1 + self.kernel.variance))).T
        whitener = np.zeros((n + new, n + new))
        whitener[:n, :n], whitener[n:, n:] = self.whitener, corner
        whitener[n:, :n] = -corner @ explained @ self.whitener
        columns = np.ascontiguousarray(np.hstack([self.columns, points.T]))
        cross, variance = self.level
        level = Level(np.append(cross, np.full(new, variance)), variance)
        alpha = np.append(self.alpha, np.zeros(new))
        return type(self)(self.kernel, columns, whitener, alpha, level, level)

    def precision(self) -> Array:
        """Return the inverse of the readings' covariance."""
        return self.whitener.T @ self.whitener

    def left_out(self) -> tuple[Array, Array]:
        """Return the leave-one-out error of each reading, and its standard deviation."""
        precisions = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return self.alpha / precisions, precisions**-0.5

    def _project(self, points: Array) -> tuple[Array, Array]:
        cross = self.kernel.between(points, self.columns)
        cross += self.level.cross
        return cross @ self.alpha, cross @ self.whitener.T


@dataclass(frozen=True)
class Surrogate:
    """A process with its warps and its outliers. It predicts in warped units."""

    input_warp: InputWarp
    output_warp: OutputWarp
    process: Process
    nugget: float  # the variance of a reading that the process leaves unexplained
    outliers: Mask

    def predict(self, points: Array) -> tuple[Array, Array]:
        return self.process.predict(self.input_warp(points))

    def jointly(self, points: Array) -> tuple[Array, Array]:
        return self.process.jointly(self.input_warp(points))

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        mean, sd, chain = self.process.differentiate(self.input_warp(points))
        return (
            mean,
            sd,
            lambda by_mean, by_sd: chain(by_mean, by_sd) * self.input_warp.slopes(points),
        )

    def fantasize(self, points: Array) -> Self:
        return replace(self, process=self.process.fantasize(self.input_warp(points)))

    def unexplained(self) -> float:
        """Return the mean squared leave-one-out error, as a share of the readings' variance."""
        return float(np.mean(self.process.left_out()[0][~self.outliers] ** 2))

    def at_mean_baseline(self) -> Self:
        """Predict for comparing settings, free of the uncertainty of the present baseline."""
        return replace(self, process=self.process.at_mean_baseline())

    def noise_near(self, value: float) -> float:
        """Return the standard deviation of a reading of about this size."""
        return float(np.sqrt(self.nugget) / self.output_warp.slopes(np.array(value)))
