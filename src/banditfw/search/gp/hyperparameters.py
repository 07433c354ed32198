"""The posterior of the hyperparameters: the marginal likelihood times the prior."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.gp.baseline import LEVEL_VARIANCE, Baseline
from banditfw.search.gp.kernel import Matern, largest_rate
from banditfw.search.tuning import LogNormal

JITTER = 1e-7


class Hyperparameters(NamedTuple):
    kernel: Matern
    nugget: float  # the noise variance, or the misfit where the noise is declared
    baseline: dict[str, float]  # the variance of each of its terms


class Hyperposterior:
    """A density over whitened coordinates, in which the prior is standard normal.

    The first `n_shared` coordinates concern all inputs together, and the rest one input each.

    Attributes:
        values: The standardised readings.
        noise: The variance that each is known to have. A caller may replace both.
    """

    values: Array
    noise: Array

    def __init__(self, points: Array, unordered: Mask, baseline: Baseline, declared: bool) -> None:
        self._points, self._columns = points, np.ascontiguousarray(points.T)
        self._unordered, self._largest_rate = unordered, largest_rate(points)
        self._names, matrices = list(baseline.terms), baseline.matrices
        self._terms = matrices.reshape(-1, len(points) ** 2)
        # LAPACK gives the lower half of the precision, so each term's diagonal counts half.
        halves = np.tri(len(points)) - np.eye(len(points)) / 2
        self._halves = self._terms * halves.ravel()
        terms = [tuning.GP.baseline[name] for name in baseline.terms]
        others = [tuning.GP.misfit_variance if declared else tuning.GP.noise_variance, *terms]
        self._centre, self._root = _prior(unordered.size, others)
        self.size = self._root.shape[1]
        self.n_shared = self.size - 2 * unordered.size

    def mode(self, start: Array | None = None) -> tuple[Array, float]:
        """Return the most probable coordinates, and the unnormalised log density there."""
        if start is None:
            start = np.zeros(self.size)
            start[self.n_shared - len(self._names) : self.n_shared] = tuning.GP.baseline_start
        found, least, _ = fmin_l_bfgs_b(
            self.negative_log_density, start, maxiter=40, factr=1e11, pgtol=0.02
        )
        return found, -least

    def negative_log_density(self, at: Array) -> tuple[float, Array]:
        """Return it, up to a constant, and its gradient."""
        kernel, nugget, terms = self._parameters(at)
        factor = self._factor(kernel, nugget, terms)
        alpha = lapack.dpotrs(factor, self.values, lower=True)[0]
        misfit = self.values @ alpha / 2 + np.log(factor.diagonal()).sum()
        precision = lapack.dpotri(factor, lower=True)[0]
        weights = np.ascontiguousarray(precision - alpha[:, None] * alpha)
        of_kernel = kernel.sensitivities(self._points, self._columns, weights)
        of_others = [weights.trace() / 2 * nugget], terms * (self._halves @ weights.ravel())
        slopes = np.concatenate([of_kernel, *of_others]) @ self._root
        slopes[0] *= 1 - 2 * tuning.GP.signal_lower_tail * min(at[0], 0)
        return misfit + at @ at / 2, slopes + at

    def precision(self, at: Array) -> Array:
        """Return the inverse of the readings' covariance."""
        lower = lapack.dpotri(self._factor(*self._parameters(at)), lower=True)[0]
        return lower + np.tril(lower, -1).T

    def hyperparameters(self, at: Array) -> Hyperparameters:
        kernel, nugget, terms = self._parameters(at)
        return Hyperparameters(kernel, nugget, dict(zip(self._names, terms.tolist(), strict=True)))

    def _parameters(self, at: Array) -> tuple[Matern, float, Array]:
        lower_tail = self._root[:, 0] * tuning.GP.signal_lower_tail * min(at[0], 0) ** 2
        logs = self._centre + self._root @ at - lower_tail
        sizes = np.exp(np.minimum(np.maximum(logs, -20), 7))
        d = self._unordered.size
        joint, rough, rate, nugget = sizes[2 * d : 2 * d + 4].tolist()
        rate = min(rate, self._largest_rate)
        kernel = Matern(self._unordered, sizes[:d], joint, rough, rate, sizes[d : 2 * d])
        return kernel, nugget, sizes[2 * d + 4 :]

    def _factor(self, kernel: Matern, nugget: float, terms: Array) -> Array:
        matrix = kernel.between(self._points, self._columns)
        matrix += (terms @ self._terms + LEVEL_VARIANCE).reshape(matrix.shape)
        return cholesky(matrix, self.noise + nugget)


def cholesky(matrix: Array, noise: Array) -> Array:
    """Return the lower factor of a covariance plus noise, in the matrix's own memory."""
    # The last term keeps the matrix positive definite in spite of rounding errors.
    matrix.flat[:: len(matrix) + 1] += noise + (JITTER + 1e-11 * matrix[0, 0])
    return lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]


def _prior(d: int, others: list[LogNormal]) -> tuple[Array, Array]:
    """Return the mean of the log hyperparameters, and a square root of their covariance."""
    gp = tuning.GP
    priors = [
        gp.length._replace(median=math.sqrt(5 / d) / gp.length.median),
        gp.additive_variance._replace(median=gp.additive_variance.median / d),
        gp.joint_variance,
        gp.rough_variance,
        gp.additive_length._replace(median=math.sqrt(5) / gp.additive_length.median),
        *others,
    ]
    kind = np.repeat(np.arange(len(priors)), [d, d] + [1] * (len(priors) - 2))
    medians, shared, own = np.array(priors)[kind].T
    signal = tuning.GP.signal_sd * np.isin(kind, (1, 2, 3))
    columns = [signal, np.eye(len(priors))[kind] * shared[:, None], np.diag(own)[:, : 2 * d]]
    return np.log(medians), np.column_stack(columns)
