"""The kernel: a Matern 5/2 of all coordinates, a rough term, and a Matern 5/2 of each alone.

With s the distance times a rate, a Matern 5/2 is (1 + s + s^2/3) exp(-s). The rough term, exp(-s),
allows for kinks and sharp peaks. Two different options of a choice are at distance 1. The second
set of points comes transposed, so that loops run along it.
"""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import compiled
from banditfw._core.types import Array, Mask

_FAR = 700.0  # exp(_FAR) is finite

Others = tuple[Array, Array, Array, Array]  # columns, exp(rate columns), its inverse, and scratch
Parameters = tuple[Mask, Array, float, float, float, Array]  # a plain tuple dispatches quickest


class Matern(NamedTuple):
    unordered: Mask  # the coordinates that are choices
    rates: Array  # sqrt(5) over each coordinate's length scale, in the joint term
    joint: float  # its variance
    rough: float  # the variance of the rough term, which has the same rates
    rate: float  # the same for the additive terms
    additive: Array  # their variances

    @property
    def variance(self) -> float:
        return self.joint + self.rough + float(self.additive.sum())

    def between(self, points: Array, columns: Array) -> Array:
        out = np.empty((len(points), columns.shape[1]))
        _covariance(out, points, *self._arguments(columns))
        return out

    def slopes(self, points: Array, columns: Array, weights: Array) -> Array:
        """Return, at each point, the gradient of its weighted sum of covariances."""
        out = np.zeros(points.shape)
        _slopes(out, weights, points, *self._arguments(columns))
        return out

    def sensitivities(self, points: Array, columns: Array, weights: Array) -> Array:
        """Differentiate the weighted sum of covariances below the diagonal, and half those on it.

        Returns:
            The derivatives by the logarithms of `rates`, `additive`, `joint`, `rough` and `rate`.
        """
        sums = np.zeros((2 * len(columns) + 3, len(points)))
        _sensitivities(sums, weights, points, *self._arguments(columns))
        return sums.sum(axis=1)

    def _arguments(self, columns: Array) -> tuple[Others, Parameters]:
        """Precompute exp(rate x) and its inverse for each point.

        exp(-|a - b|) is the lesser of exp(a) exp(-b) and its inverse: no pair needs an exp.
        """
        rising = np.exp(np.minimum(np.maximum(self.rate * columns, -_FAR), _FAR))
        return (columns, rising, 1 / rising, np.empty(columns.shape[1])), self[:]


def largest_rate(points: Array) -> float:
    """Return the additive rate up to which covariances with these points are exact."""
    return 0.9 * _FAR / max(float(abs(points).max()), 3.0)


@compiled
def _gap(a: float, b: float, unordered: bool) -> float:
    return (1.0 if a != b else 0.0) if unordered else a - b


@compiled
def _rise(s: float) -> float:
    return math.exp(min(max(s, -_FAR), _FAR))


@compiled
def _steepness(s: float, joint: float, rough: float) -> float:
    """Return the slope of the joint and the rough term by s, divided by -s exp(-s) / 3."""
    return joint * (1 + s) + 3 * rough / max(s, 1e-9)


@compiled
def _distances(
    out: Array, n: int, point: Array, columns: Array, unordered: Mask, rates: Array
) -> None:
    for b in range(n):
        out[b] = 0.0
    for j in range(point.size):
        x, rate, is_choice = point[j], rates[j], unordered[j]
        for b in range(n):
            scaled = rate * _gap(x, columns[j, b], is_choice)
            out[b] += scaled * scaled
    for b in range(n):
        out[b] = math.sqrt(out[b])


@compiled(eager=True)
def _covariance(out: Array, points: Array, others: Others, kernel: Parameters) -> None:
    columns, rising, falling, work = others
    unordered, rates, joint, rough, rate, additive = kernel
    n, apart = work.size, (1 + rate + rate * rate / 3) * math.exp(-rate)
    for a in range(len(points)):
        _distances(work, n, points[a], columns, unordered, rates)
        for b in range(n):
            s = work[b]
            work[b] = (joint * (1 + s + s * s / 3) + rough) * math.exp(-s)
        for j in range(rates.size):
            x, variance = points[a, j], additive[j]
            if unordered[j]:
                for b in range(n):
                    work[b] += variance * (1.0 if x == columns[j, b] else apart)
                continue
            up = _rise(rate * x)
            down = 1 / up
            for b in range(n):
                s = rate * abs(x - columns[j, b])
                decay = min(up * falling[j, b], down * rising[j, b])
                work[b] += variance * (1 + s + s * s * (1 / 3)) * decay
        for b in range(n):
            out[a, b] = work[b]


@compiled(eager=True)
def _slopes(out: Array, weights: Array, points: Array, others: Others, kernel: Parameters) -> None:
    columns, rising, falling, work = others
    unordered, rates, joint, rough, rate, additive = kernel
    n = work.size
    for a in range(len(points)):
        _distances(work, n, points[a], columns, unordered, rates)
        for b in range(n):
            work[b] = _steepness(work[b], joint, rough) * math.exp(-work[b])
        for j in range(rates.size):
            if unordered[j]:
                continue
            x, total, up = points[a, j], 0.0, _rise(rate * points[a, j])
            down, together, alone = 1 / up, rates[j] * rates[j], additive[j] * rate * rate
            for b in range(n):
                gap = x - columns[j, b]
                decay = min(up * falling[j, b], down * rising[j, b])
                pull = together * work[b] + alone * (1 + rate * abs(gap)) * decay
                total += weights[a, b] * gap * pull
            out[a, j] = -total / 3


@compiled(eager=True)
def _sensitivities(
    sums: Array, weights: Array, points: Array, others: Others, kernel: Parameters
) -> None:
    columns, rising, falling, work = others
    unordered, rates, joint, rough, rate, additive = kernel
    d, apart = rates.size, math.exp(-rate)
    for a in range(len(points)):
        _distances(work, a, points[a], columns, unordered, rates)
        sums[2 * d, a] += weights[a, a] * joint / 2
        sums[2 * d + 1, a] += weights[a, a] * rough / 2
        for b in range(a):
            s = work[b]
            decay = weights[a, b] * math.exp(-s)
            sums[2 * d, b] += joint * (1 + s + s * s / 3) * decay
            sums[2 * d + 1, b] += rough * decay
            work[b] = _steepness(s, joint, rough) * decay / 3
        for j in range(d):
            sums[d + j, a] += weights[a, a] * additive[j] / 2
            x, is_choice, up = points[a, j], unordered[j], _rise(rate * points[a, j])
            down, squared_rate, variance = 1 / up, rates[j] * rates[j], additive[j]
            for b in range(a):
                gap = _gap(x, columns[j, b], is_choice)
                decay = min(up * falling[j, b], down * rising[j, b])
                if is_choice:
                    decay = apart if gap else 1.0
                s, weight = rate * abs(gap), weights[a, b] * variance * decay
                sums[j, b] -= squared_rate * gap * gap * work[b]
                sums[d + j, b] += weight * (1 + s + s * s * (1 / 3))
                sums[2 * d + 2, b] -= weight * s * s * (1 + s) * (1 / 3)
