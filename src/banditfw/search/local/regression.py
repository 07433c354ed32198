"""A diagonal quadratic model of noisy readings."""

import math

import numpy as np
import scipy.linalg

from banditfw._core.types import Array

_SHRINKAGE = (0.01, 0.1, 0.01)  # of slopes, own curvatures (the noisiest) and the shared one
_FLOOR = 0.3  # of the mean curvature, so that one that noise has flattened causes no leap


class DiagonalModel:
    """Ridge regression on [w, w^2/2, |w|^2/2], with w the point in units of `unit`.

    The last feature is the curvature that all coordinates share, so it is shrunk least.
    """

    def __init__(self, size: int, unit: float, ridge: float) -> None:
        self._unit = unit
        self._ridge = ridge * np.repeat(_SHRINKAGE, [size, size, 1])
        self._gram = np.zeros((self._ridge.size, self._ridge.size))
        self._moment = np.zeros(self._ridge.size)

    def forget(self, keep: float) -> None:
        self._gram *= keep
        self._moment *= keep

    def add(self, points: Array, values: Array, times: Array | None) -> None:
        """Add an epoch, without its level and, given times, without its linear trend."""
        w = points / self._unit
        rows = np.column_stack([w, w**2 / 2, (w**2).sum(axis=1) / 2, values])
        rows -= rows.mean(axis=0)
        if times is not None:
            trend = times - times.mean()
            rows -= np.outer(trend, trend @ rows / (trend @ trend))
        self._gram += rows[:, :-1].T @ rows[:, :-1]
        self._moment += rows[:, -1] @ rows[:, :-1]

    def at(self, x: Array, least_curvature: float) -> tuple[Array, Array]:
        """Return the gradient at x, and the root of a curvature that is safely positive."""
        factor = scipy.linalg.cho_factor(self._gram + np.diag(self._ridge), check_finite=False)
        fit = scipy.linalg.cho_solve(factor, self._moment, check_finite=False)
        curvature = fit[x.size : -1] + fit[-1]
        gradient = (fit[: x.size] + curvature * x / self._unit) / self._unit
        floor = max(_FLOOR * abs(curvature).mean(), least_curvature)
        return gradient, np.sqrt(np.maximum(curvature, floor)) / self._unit


def root_mean_square(values: Array) -> float:
    """Leave out failed readings, and give 0 if none is left."""
    good = values[np.isfinite(values)]
    return math.hypot(*good) / math.sqrt(max(good.size, 1))
