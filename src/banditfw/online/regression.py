"""Bayesian linear regression, one row at a time, with its prior and its noise from the data."""

import math

import numpy as np
from scipy.linalg.blas import dger

from banditfw._core.types import Array

_REFIT_GROWTH = 1.2  # the prior and the noise are chosen again when the rows have grown this much
_RIDGES = np.geomspace(1e-6, 1e3, 91)  # the noise's variance over the prior's
# The noise is taken to be no smaller than if this many rows had missed by the values' own spread.
# Without them, a few equal values would leave the posterior with no variance.
_DOUBTING_ROWS = 1.0
_OUTLIER = 2.0  # the cut-off, in predictive standard deviations times the root of the row count
_ROWS_TO_JUDGE = 4
# A low value that is cut by mistake may never be tried again, so that takes more evidence.
_ROWS_TO_JUDGE_LOW = 16
_MAX_VALUE = 1e100  # in units of the first difference, so that squares stay finite


class BayesianRegression:
    """value = intercept + slopes . features + noise. The intercept is free, the slopes Gaussian."""

    def __init__(self, n_features: int) -> None:
        size = n_features + 1
        self._moments = np.zeros((size + 1, size + 1), order="F")  # of rows (1, features, value)
        self._mean = np.zeros(size)
        self._root = np.eye(size, order="F")  # of the covariance, over the noise's variance
        self._units = np.zeros(2)  # the first value, and its first difference from another
        self._fit = np.zeros(2)  # the noise's sd, and the rows at which to fit again

    def arrays(self) -> dict[str, Array]:
        names = ("moments", "mean", "root", "units", "fit")
        return {name: getattr(self, f"_{name}") for name in names}

    @property
    def slopes(self) -> Array:
        """Their posterior mean, up to a positive factor."""
        return self._mean[1:]

    def draw(self, normal: Array) -> Array:
        """Turn standard Gaussian numbers into slopes from the posterior, up to that factor."""
        noise = self._fit[0]
        return (self._mean + noise * (self._root @ normal))[1:] if noise else normal[1:]

    def learn(self, features: Array, value: float) -> None:
        origin = float(self._units[0]) if self._moments[0, 0] else value
        unit = float(self._units[1]) or abs(value - origin)
        scaled = (value - origin) / unit if unit else 0.0
        if not abs(scaled) < _MAX_VALUE:
            raise ValueError(f"the value {value:g} is out of all proportion to the earlier ones")
        self._units[:] = origin, unit
        row = np.concatenate(([1.0], features, [scaled]))
        row[-1] = scaled = self._tamed(row[:-1], scaled)
        dger(1.0, row, row, a=self._moments, overwrite_a=True)
        if unit and self._moments[0, 0] >= self._fit[1]:
            self._refit()
        elif unit:
            self._update(row[:-1], scaled)

    def _tamed(self, row: Array, value: float) -> float:
        """Cut an outlier back, so that it cannot pass for the noise's size from then on.

        The cut widens with the rows, so rare large costs count in full in the end.
        """
        n, noise = self._moments[0, 0], self._fit[0]
        if n < _ROWS_TO_JUDGE or not noise:
            return value
        expected, lifted = row @ self._mean, row @ self._root
        reach = _OUTLIER * noise * math.sqrt(n * (1 + lifted @ lifted))
        floor = expected - reach if n >= _ROWS_TO_JUDGE_LOW else -math.inf
        return float(min(max(value, floor), expected + reach))

    def _update(self, row: Array, value: float) -> None:
        """Potter's update, which keeps the covariance positive."""
        lifted = row @ self._root
        variance, gain = 1 + lifted @ lifted, self._root @ lifted
        self._mean += (value - row @ self._mean) / variance * gain
        dger(-1 / (variance + math.sqrt(variance)), gain, lifted, a=self._root, overwrite_a=True)

    def _refit(self) -> None:
        """Take the ridge with the greatest evidence, and build the posterior afresh."""
        n, average = self._moments[0, 0], self._moments[0, 1:] / self._moments[0, 0]
        scatter = self._moments[1:, 1:] - n * np.outer(average, average)
        spectrum, axes = np.linalg.eigh(scatter[:-1, :-1])
        spectrum, along, total = spectrum.clip(0), scatter[-1, :-1] @ axes, scatter[-1, -1]
        precisions = spectrum + _RIDGES[:, None]
        misfit = (total - (along**2 / precisions).sum(axis=1)).clip(0) + _DOUBTING_ROWS * total / n
        freedom = n - 1 + _DOUBTING_ROWS
        complexity = np.log(precisions / _RIDGES[:, None]).sum(axis=1)
        best = (freedom * np.log(misfit) + complexity).argmin()

        slopes, root = axes @ (along / precisions[best]), axes / np.sqrt(precisions[best])
        self._mean[0], self._mean[1:] = average[-1] - average[:-1] @ slopes, slopes
        self._root[0, 0], self._root[1:, 0] = n**-0.5, 0.0
        self._root[0, 1:], self._root[1:, 1:] = -average[:-1] @ root, root
        self._fit[:] = math.sqrt(misfit[best] / freedom), _REFIT_GROWTH * n
