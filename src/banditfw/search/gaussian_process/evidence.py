"""The posterior of the covariance's parameters, given standardised values."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b

from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process.baseline import LEVEL_VARIANCE, Baseline
from banditfw.search.gaussian_process.matern import Matern, largest_rate

JITTER = 1e-7


class LogNormal(NamedTuple):
    """A prior on one number, or on one for each coordinate."""

    median: float
    shared: float  # the standard deviation of the logarithm that all coordinates have in common
    own: float = 0.0  # the standard deviation of each coordinate's departure from that


LENGTH = LogNormal(0.5, 0.8, 0.7)  # its median is multiplied by the root of the dimension
ADDITIVE_VARIANCE = LogNormal(0.7, 1.5, 0.4)  # its median is divided by the dimension
JOINT_VARIANCE = LogNormal(0.7, 1.5)
ROUGH_VARIANCE = LogNormal(0.002, 2.5)
SIGNAL = 2.0  # the sd of a logarithm that these three share, so that all may be absent together
ABSENCE = 2.0  # z sds below its median counts as z + ABSENCE z², which reaches far below any noise
ADDITIVE_LENGTH = LogNormal(0.6, 0.9)
NOISE_VARIANCE = LogNormal(0.05, 2.0)
MISFIT = LogNormal(0.003, 1.5)  # the unexplained variance, where the noise is declared
_HEAD_START = 0.5  # sds above its median, where the evidence for a part has a slope to follow


class Covariance(NamedTuple):
    kernel: Matern
    nugget: float  # the variance that the rest and the known noise leave unexplained
    baseline: dict[str, float]  # the variance of each part


class Posterior:
    """Its coordinates have a standard normal prior. The first `n_shared` matter most.

    Attributes:
        values: The readings.
        noise: The variance that each is known to have. Both may be replaced.
    """

    values: Array
    noise: Array

    def __init__(self, points: Array, unordered: Mask, baseline: Baseline, declared: bool) -> None:
        self._points, self._columns = points, np.ascontiguousarray(points.T)
        self._unordered, self._largest_rate = unordered, largest_rate(points)
        self._names, matrices = list(baseline.parts), baseline.matrices
        self._parts = matrices.reshape(-1, len(points) ** 2)
        # LAPACK gives the lower half of the precision, so each part's diagonal counts half.
        halves = np.tri(len(points)) - np.eye(len(points)) / 2
        self._halves = self._parts * halves.ravel()
        parts = [LogNormal(part.median, part.doubt) for part in baseline.parts.values()]
        others = [MISFIT if declared else NOISE_VARIANCE, *parts]
        self._centre, self._root = _prior(unordered.size, others)
        self.size = self._root.shape[1]
        self.n_shared = self.size - 2 * unordered.size

    def mode(self, start: Array | None = None) -> tuple[Array, float]:
        """Return where it is, and the log of the marginal likelihood times the prior there."""
        if start is None:
            start = np.zeros(self.size)
            start[self.n_shared - len(self._names) : self.n_shared] = _HEAD_START
        found, least, _ = fmin_l_bfgs_b(self.surprise, start, maxiter=40, factr=1e11, pgtol=0.02)
        return found, -least

    def surprise(self, at: Array) -> tuple[float, Array]:
        """Return minus the log of the marginal likelihood times the prior, and its gradient."""
        kernel, nugget, parts = self._parameters(at)
        factor = self._factor(kernel, nugget, parts)
        alpha = lapack.dpotrs(factor, self.values, lower=True)[0]
        misfit = self.values @ alpha / 2 + np.log(factor.diagonal()).sum()
        precision = lapack.dpotri(factor, lower=True)[0]
        weights = np.ascontiguousarray(precision - alpha[:, None] * alpha)
        of_kernel = kernel.sensitivities(self._points, self._columns, weights)
        of_others = [weights.trace() / 2 * nugget], parts * (self._halves @ weights.ravel())
        slopes = np.concatenate([of_kernel, *of_others]) @ self._root
        slopes[0] *= 1 - 2 * ABSENCE * min(at[0], 0)
        return misfit + at @ at / 2, slopes + at

    def precision(self, at: Array) -> Array:
        """Return the inverse of the readings' covariance."""
        lower = lapack.dpotri(self._factor(*self._parameters(at)), lower=True)[0]
        return lower + np.tril(lower, -1).T

    def covariance(self, at: Array) -> Covariance:
        kernel, nugget, parts = self._parameters(at)
        return Covariance(kernel, nugget, dict(zip(self._names, parts.tolist(), strict=True)))

    def _parameters(self, at: Array) -> tuple[Matern, float, Array]:
        logs = self._centre + self._root @ at - self._root[:, 0] * ABSENCE * min(at[0], 0) ** 2
        sizes = np.exp(np.minimum(np.maximum(logs, -20), 7))
        d = self._unordered.size
        joint, rough, rate, nugget = sizes[2 * d : 2 * d + 4].tolist()
        rate = min(rate, self._largest_rate)
        kernel = Matern(self._unordered, sizes[:d], joint, rough, rate, sizes[d : 2 * d])
        return kernel, nugget, sizes[2 * d + 4 :]

    def _factor(self, kernel: Matern, nugget: float, parts: Array) -> Array:
        matrix = kernel.between(self._points, self._columns)
        matrix += (parts @ self._parts + LEVEL_VARIANCE).reshape(matrix.shape)
        return cholesky(matrix, self.noise + nugget)


def cholesky(matrix: Array, noise: Array) -> Array:
    """Return the lower factor of a covariance plus noise, in the matrix's own memory."""
    # The last term keeps the matrix positive definite in spite of rounding errors.
    matrix.flat[:: len(matrix) + 1] += noise + (JITTER + 1e-11 * matrix[0, 0])
    return lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]


def _prior(d: int, others: list[LogNormal]) -> tuple[Array, Array]:
    """Return the mean of the logarithms, and a matrix that makes them from standard normals."""
    priors = [
        LENGTH._replace(median=math.sqrt(5 / d) / LENGTH.median),
        ADDITIVE_VARIANCE._replace(median=ADDITIVE_VARIANCE.median / d),
        JOINT_VARIANCE,
        ROUGH_VARIANCE,
        ADDITIVE_LENGTH._replace(median=math.sqrt(5) / ADDITIVE_LENGTH.median),
        *others,
    ]
    kind = np.repeat(np.arange(len(priors)), [d, d] + [1] * (len(priors) - 2))
    medians, shared, own = np.array(priors)[kind].T
    signal = SIGNAL * np.isin(kind, (1, 2, 3))
    columns = [signal, np.eye(len(priors))[kind] * shared[:, None], np.diag(own)[:, : 2 * d]]
    return np.log(medians), np.column_stack(columns)
