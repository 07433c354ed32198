"""Bayesian linear regression, one row at a time, with its prior and its noise from the data."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg.blas import dger

from banditfw._core.types import Array
from banditfw.online import tuning
from banditfw.online.linear.parts import lognormal, split

_RIDGES = np.geomspace(1e-6, 1e3, 91)  # the noise's variance over the prior's
_MAX_VALUE = 1e100  # in units of the first difference, so that squares stay finite
_CORRECTIONS = 4  # times that a draw is moved to make it positive


class Regression(ABC):
    """value = intercept + slopes . features + noise. The intercept is free, the slopes Gaussian.

    All is kept in units of the first difference between values, so their scale does not matter.
    """

    def __init__(self, n_features: int) -> None:
        self._mean = np.zeros(n_features + 1)  # the intercept, and then the slopes
        self._units = np.zeros(2)  # the first value, and its first difference from another
        self._fit = np.zeros(2)  # the noise's sd, and a count of rows
        self._excess = np.zeros(n_features + 1)  # its meaning differs between the subclasses
        self._excess_squares = np.zeros(1)

    def arrays(self) -> dict[str, Array]:
        return {name[1:]: array for name, array in vars(self).items()}

    def coefficients(self, *, with_excess: bool) -> Array:
        """Return the posterior mean of the intercept and the slopes."""
        return self._mean + self._fitted_excess() if with_excess else self._mean

    def draw(self, mean: Array, normal: Array) -> Array:
        """Turn standard Gaussian numbers into slopes from the posterior about this mean."""
        noise = self._fit[0]
        return (mean + noise * self._spread(normal))[1:] if noise else normal[1:]

    def draw_positive(self, mean: Array, normal: Array) -> Array:
        """Turn them into the value of each feature alone, given that none of those is negative."""
        return self._positive(mean, normal) if self._fit[0] else np.exp(normal[1:])

    def alone(self, coefficients: Array) -> Array:
        """Return the value of each feature alone."""
        return self._units[0] + self._units[1] * (coefficients[0] + coefficients[1:])

    def significance(self, contrast: Array) -> float:
        """Return a combination of the coefficients, with the excesses, over its standard error."""
        sd = math.hypot(self._fit[0], self._excess_sd) * math.sqrt(self._leverage(contrast))
        if not sd:
            return 0.0
        origin = contrast[0] * self._units[0] / self._units[1]
        return float((origin + contrast @ self.coefficients(with_excess=True)) / sd)

    def require_in_proportion(self, value: float) -> None:
        origin, unit = map(float, self._units)
        if unit and not abs(value - origin) / unit < _MAX_VALUE:
            raise ValueError(f"the value {value:g} is out of all proportion to the earlier ones")

    def learn(self, features: Array, value: float) -> float:
        """Take in a row, and return its error in predictive standard deviations."""
        n, noise = self._n_rows, self._fit[0]
        origin = float(self._units[0]) if n else value
        unit = float(self._units[1]) or abs(value - origin)
        self._units[:] = origin, unit
        row = np.append(1.0, features)
        value = (value - origin) / unit if unit else 0.0
        clips_high, clips_low = (n >= rows for rows in tuning.LINEAR_BANDIT.min_rows_to_clip)
        if not clips_high or not noise:
            self._absorb(row, value, 0.0)
            return 0.0
        expected, sd = row @ self._mean, noise * math.sqrt(1 + self._leverage(row))
        ordinary, excess = split(value - expected, sd, self._excess_sd, n)
        is_spared = value < expected and not clips_low
        self._absorb(row, value if is_spared else expected + ordinary, excess)
        self._excess_squares += excess**2
        return float((value - expected) / sd)

    @property
    def _excess_sd(self) -> float:
        return math.sqrt(self._excess_squares[0] / max(self._n_rows, 1))

    @property
    @abstractmethod
    def _n_rows(self) -> float: ...

    @abstractmethod
    def _spread(self, normal: Array) -> Array:
        """Give standard Gaussian numbers the posterior's covariance, over the noise's variance."""

    @abstractmethod
    def _leverage(self, row: Array) -> float:
        """Return the variance of the row's mean value, over the noise's."""

    @abstractmethod
    def _positive(self, mean: Array, normal: Array) -> Array: ...

    @abstractmethod
    def _absorb(self, row: Array, value: float, excess: float) -> None: ...

    @abstractmethod
    def _fitted_excess(self) -> Array: ...


class BayesianRegression(Regression):
    """The exact posterior. Its count of rows says when to fit the prior and the noise again."""

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features)
        size = n_features + 1
        self._moments = np.zeros((size + 1, size + 1), order="F")  # of rows (1, features, value)
        # A square root of the posterior covariance, in units of the noise.
        self._root = np.eye(size, order="F")

    @property
    def _n_rows(self) -> float:
        return float(self._moments[0, 0])

    def _spread(self, normal: Array) -> Array:
        return self._root @ normal

    def _leverage(self, row: Array) -> float:
        lifted = row @ self._root
        return float(lifted @ lifted)

    def _positive(self, mean: Array, normal: Array) -> Array:
        """Move the draw as little as the posterior allows.

        Cutting it off at 0 would raise the totals of routes that are well known.
        """
        noise, is_held = self._fit[0], np.zeros(normal.size - 1, bool)
        drawn = values = self.alone(mean + noise * self._spread(normal))
        for _ in range(_CORRECTIONS):
            if not (is_new := (values < 0) & ~is_held).any():
                break
            is_held |= is_new
            rows = self._root[0] + self._root[1:][is_held]
            change = self._spread(np.linalg.solve(rows @ rows.T, -drawn[is_held]) @ rows)
            values = drawn + change[0] + change[1:]
        return values.clip(0)

    def _absorb(self, row: Array, value: float, excess: float) -> None:
        self._excess += excess * row
        whole = np.append(row, value)
        dger(1.0, whole, whole, a=self._moments, overwrite_a=True)
        if self._units[1] and self._n_rows >= self._fit[1]:
            self._refit()
        elif self._units[1]:
            self._update(row, value)

    def _fitted_excess(self) -> Array:
        return self._root @ (self._excess @ self._root)

    def _update(self, row: Array, value: float) -> None:
        """Potter's update, which keeps the covariance positive."""
        lifted = row @ self._root
        variance, gain = 1 + lifted @ lifted, self._root @ lifted
        self._mean += (value - row @ self._mean) / variance * gain
        dger(-1 / (variance + math.sqrt(variance)), gain, lifted, a=self._root, overwrite_a=True)

    def _refit(self) -> None:
        """Take the ridge with the greatest evidence, and build the posterior afresh."""
        tuned = tuning.LINEAR_BANDIT
        n, average = self._moments[0, 0], self._moments[0, 1:] / self._moments[0, 0]
        scatter = self._moments[1:, 1:] - n * np.outer(average, average)
        spectrum, axes = np.linalg.eigh(scatter[:-1, :-1])
        spectrum, along, total = spectrum.clip(0), scatter[-1, :-1] @ axes, scatter[-1, -1]
        precisions = spectrum + _RIDGES[:, None]
        misfit = (total - (along**2 / precisions).sum(axis=1)).clip(
            0
        ) + tuned.prior_rows * total / n
        freedom = n - 1 + tuned.prior_rows
        complexity = np.log(precisions / _RIDGES[:, None]).sum(axis=1)
        best = (freedom * np.log(misfit) + complexity).argmin()

        slopes, root = axes @ (along / precisions[best]), axes / np.sqrt(precisions[best])
        self._mean[0], self._mean[1:] = average[-1] - average[:-1] @ slopes, slopes
        self._root[0, 0], self._root[1:, 0] = n**-0.5, 0.0
        self._root[0, 1:], self._root[1:, 1:] = -average[:-1] @ root, root
        self._fit[:] = math.sqrt(misfit[best] / freedom), tuned.refit_growth * n


class DiagonalRegression(Regression):
    """Kalman's filter without the covariances between features, for very many of them.

    It shares each error out among the features by their variances, and learns more slowly.
    """

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features)
        self._variances = np.zeros(n_features + 1)  # over the noise's variance

    @property
    def _n_rows(self) -> float:
        return float(self._fit[1])

    def _spread(self, normal: Array) -> Array:
        return np.sqrt(self._variances) * normal

    def _leverage(self, row: Array) -> float:
        return float(row**2 @ self._variances)

    def _positive(self, mean: Array, normal: Array) -> Array:
        variances = (self._units[1] * self._fit[0]) ** 2 * self._variances[1:]
        return lognormal(self.alone(mean), variances, normal[1:])

    def _absorb(self, row: Array, value: float, excess: float) -> None:
        if not self._n_rows:
            self._variances[:] = tuning.LINEAR_BANDIT.prior_snr / (row[1:] @ row[1:] or 1.0)
            self._variances[0] = tuning.LINEAR_BANDIT.prior_snr
        gain, error = self._variances * row, value - row @ self._mean
        variance = 1 + gain @ row
        self._mean += error / variance * gain
        self._excess += (excess - row @ self._excess) / variance * gain
        self._variances -= gain**2 / variance
        self._fit[1] += 1
        noise = self._fit[0] ** 2
        self._fit[0] = math.sqrt(noise + (error**2 / variance - noise) / self._n_rows)

    def _fitted_excess(self) -> Array:
        return self._excess
