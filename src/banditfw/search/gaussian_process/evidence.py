"""Choose the covariance and the noise: the mode of their posterior, given standardised values."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b

from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process.matern import Matern, largest_rate

LEVEL_VARIANCE = 1.0  # the prior variance of the constant that the values vary about
JITTER = 1e-7


class LogNormal(NamedTuple):
    """A prior on one number, or on one for each coordinate."""

    median: float
    shared: float  # the standard deviation of the logarithm that all coordinates have in common
    own: float = 0.0  # the standard deviation of each coordinate's departure from that


LENGTH = LogNormal(0.5, 0.8, 0.7)  # its median is multiplied by the root of the dimension
ADDITIVE_VARIANCE = LogNormal(1.0, 2.0, 0.4)  # its median is divided by the dimension
JOINT_VARIANCE = LogNormal(1.0, 2.0)
ADDITIVE_LENGTH = LogNormal(0.6, 0.9)
NOISE_VARIANCE = LogNormal(0.03, 1.5)
ROUGHNESS = LogNormal(0.003, 1.5)  # the unexplained variance, where the noise is declared


class Fit(NamedTuple):
    kernel: Matern
    nugget: float  # the variance that the kernel and the known noise leave unexplained
    log_evidence: float


class Posterior:
    """The posterior of the kernel's parameters, in coordinates with a standard normal prior.

    `known_noise` has each reading's variance, if that is declared.
    """

    def __init__(
        self, points: Array, values: Array, unordered: Mask, known_noise: Array | None
    ) -> None:
        self._points, self._columns = points, np.ascontiguousarray(points.T)
        self._values, self._unordered = values, unordered
        self._floor = JITTER + (0.0 if known_noise is None else known_noise)
        self._largest_rate = largest_rate(points)
        nugget = NOISE_VARIANCE if known_noise is None else ROUGHNESS
        self._centre, self._root = _prior(unordered.size, nugget)
        self.size = self._root.shape[1]

    def mode(self) -> Fit:
        start = np.zeros(self.size)
        found, least, _ = fmin_l_bfgs_b(self.surprise, start, maxiter=40, factr=1e11, pgtol=0.02)
        return Fit(*self._parameters(found), -least)

    def surprise(self, at: Array) -> tuple[float, Array]:
        """Return minus the log of the marginal likelihood times the prior, and its gradient."""
        (kernel, nugget), values = self._parameters(at), self._values
        factor = cholesky(kernel, self._points, self._columns, self._floor + nugget)
        alpha = lapack.dpotrs(factor, values, lower=True)[0]
        misfit = values @ alpha / 2 + np.log(factor.diagonal()).sum()
        precision = lapack.dpotri(factor, lower=True)[0]
        weights = np.ascontiguousarray(precision - alpha[:, None] * alpha)
        below = np.append(kernel.sensitivities(self._points, self._columns, weights), 0)
        variances = np.concatenate([0 * kernel.rates, kernel.additive, [kernel.joint, 0, nugget]])
        return misfit + at @ at / 2, (below + weights.trace() / 2 * variances) @ self._root + at

    def _parameters(self, at: Array) -> tuple[Matern, float]:
        sizes = np.exp(np.minimum(np.maximum(self._centre + self._root @ at, -20), 7))
        d, (joint, rate, nugget) = self._unordered.size, sizes[-3:]
        rate = min(rate, self._largest_rate)
        return Matern(self._unordered, sizes[:d], joint, rate, sizes[d:-3]), nugget


def cholesky(kernel: Matern, points: Array, columns: Array, noise: Array | float) -> Array:
    """Return the lower factor of the readings' covariance."""
    matrix = kernel.between(points, columns)
    matrix += LEVEL_VARIANCE
    # The last term keeps the matrix positive definite in spite of rounding errors.
    matrix.flat[:: len(matrix) + 1] += noise + 1e-11 * kernel.variance
    return lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]


def _prior(d: int, nugget: LogNormal) -> tuple[Array, Array]:
    """Return the mean of the logarithms, and a matrix that makes them from standard normals."""
    priors = (LENGTH, ADDITIVE_VARIANCE, JOINT_VARIANCE, ADDITIVE_LENGTH, nugget)
    medians = (
        math.sqrt(5 / d) / LENGTH.median,
        ADDITIVE_VARIANCE.median / d,
        JOINT_VARIANCE.median,
        math.sqrt(5) / ADDITIVE_LENGTH.median,
        nugget.median,
    )
    kind = np.repeat(np.arange(5), [d, d, 1, 1, 1])
    shared, own = np.array(priors)[kind, 1:].T
    root = np.hstack([np.eye(5)[kind] * shared[:, None], np.diag(own)])
    return np.log(medians)[kind], root[:, root.any(axis=0)]
