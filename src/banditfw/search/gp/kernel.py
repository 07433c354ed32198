"""The kernel. With a share w for each coordinate, r² = sum w (x - y)² and q(x) = sum w x², it is

    joint / (1 + (rate r / 4)²)²  +  rough / (4 + 2 r)²
    + additive sum w / (1 + (additive_rate (x - y))²)
    + linear sum w x y  +  6 curvature (q(x) - 1) (q(y) - 1).

Coordinates are standardised. For a choice, (x - y)² is 2 between different options, and x² is 1.
A kernel is a flat array: the numbers in `NAMES`, and then the shares. The second set of points
comes transposed, so that loops run along it.
"""

import numpy as np

from banditfw._core.jit.marks import compiled
from banditfw._core.types import Array, Mask

NAMES = "joint", "rough", "additive", "linear", "curvature", "rate", "additive_rate"
JOINT, ROUGH, ADDITIVE, LINEAR, CURVATURE, RATE, ADDITIVE_RATE, SHARES = range(len(NAMES) + 1)


def covariances(kernels: Array, unordered: Mask, points: Array, columns: Array) -> Array:
    """Return a matrix for each kernel, between the points and that kernel's columns."""
    out, work = np.empty((len(kernels), len(points), columns.shape[2])), scratch(columns)
    _covariances(out, kernels, unordered, np.ascontiguousarray(points), columns, work)
    return out


def slopes(kernels: Array, unordered: Mask, points: Array, columns: Array, weights: Array) -> Array:
    """Return, at each point, the gradient of its weighted sum of all those covariances."""
    out, work = np.zeros(points.shape), scratch(columns)
    _slopes(out, weights, kernels, unordered, np.ascontiguousarray(points), columns, work)
    return out


def variances(kernels: Array, unordered: Mask, points: Array) -> tuple[Array, Array]:
    """Return each kernel's variance at each point, and its derivative by q."""
    shares = kernels[:, SHARES:]
    q = shares @ np.where(unordered, 1, points**2).T
    joint, rough, additive, linear, curvature = kernels.T[:RATE, :, None]
    stationary = joint + rough / 16 + additive * shares.sum(1, keepdims=True)
    return stationary + linear * q + 6 * curvature * (q - 1) ** 2, linear + 12 * curvature * (q - 1)


def scratch(columns: Array) -> Array:
    """Return rows for q at the columns, and for r² and the additive term, or their slopes."""
    return np.empty((3, columns.shape[-1]))


@compiled
def norms(work: Array, kernel: Array, unordered: Mask, columns: Array) -> None:
    """Work out q at the columns, which `covariance_row` needs."""
    work[0] = 0.0
    for j in range(len(columns)):
        for b in range(columns.shape[1]):
            x = 1.0 if unordered[j] else columns[j, b]
            work[0, b] += kernel[SHARES + j] * x * x


@compiled
def _distances(
    work: Array, n: int, kernel: Array, unordered: Mask, point: Array, columns: Array
) -> float:
    """Work out r² and the additive term between a point and n columns, and return its q."""
    squares, additive, q = work[1], work[2], 0.0
    squared_rate = kernel[ADDITIVE_RATE] * kernel[ADDITIVE_RATE]
    for b in range(n):
        squares[b] = additive[b] = 0.0
    for j in range(len(columns)):
        x, share, column = point[j], kernel[SHARES + j], columns[j]
        if share == 0:
            continue
        q += share * (1.0 if unordered[j] else x * x)
        for b in range(n):
            gap = x - column[b]
            square = 2.0 * (gap != 0) if unordered[j] else gap * gap
            squares[b] += share * square
            additive[b] += share / (1 + squared_rate * square)
    return q


@compiled
def covariance_row(
    out: Array, n: int, kernel: Array, unordered: Mask, point: Array, columns: Array, work: Array
) -> None:
    q = _distances(work, n, kernel, unordered, point, columns)
    joint, rough, additive, rate = kernel[JOINT], kernel[ROUGH], kernel[ADDITIVE], kernel[RATE] / 4
    linear, curvature = kernel[LINEAR], 6 * kernel[CURVATURE] * (q - 1)
    for b in range(n):
        stationary = joint / (1 + rate * rate * work[1, b]) ** 2 + additive * work[2, b]
        stationary += rough / (4 + 2 * np.sqrt(work[1, b])) ** 2
        out[b] = (
            stationary + linear * (q + work[0, b] - work[1, b]) / 2 + curvature * (work[0, b] - 1)
        )


@compiled(eager=True)
def _covariances(
    out: Array, kernels: Array, unordered: Mask, points: Array, columns: Array, work: Array
) -> None:
    n = columns.shape[2]
    for k in range(len(kernels)):
        norms(work, kernels[k], unordered, columns[k])
        for a in range(len(points)):
            covariance_row(out[k, a], n, kernels[k], unordered, points[a], columns[k], work)


@compiled(reassociates=True)
def _slopes(
    out: Array,
    weights: Array,
    kernels: Array,
    unordered: Mask,
    points: Array,
    columns: Array,
    work: Array,
) -> None:
    n = columns.shape[2]
    for k in range(len(kernels)):
        kernel = kernels[k]
        rate, squared_rate = kernel[RATE] / 4, kernel[ADDITIVE_RATE] * kernel[ADDITIVE_RATE]
        norms(work, kernel, unordered, columns[k])
        for a in range(len(points)):
            _distances(work, n, kernel, unordered, points[a], columns[k])
            for b in range(n):  # minus the slope of the first two terms by r²
                r = max(np.sqrt(work[1, b]), 1e-9)
                smooth = 2 * kernel[JOINT] * rate * rate / (1 + rate * rate * work[1, b]) ** 3
                work[1, b] = smooth + kernel[ROUGH] / (4 * r * (2 + r) ** 3)
            for j in range(points.shape[1]):
                if unordered[j] or kernel[SHARES + j] == 0:
                    continue
                x, total = points[a, j], 0.0
                for b in range(n):
                    gap = x - columns[k, j, b]
                    alone = kernel[ADDITIVE] * squared_rate / (1 + squared_rate * gap * gap) ** 2
                    trend = kernel[LINEAR] * columns[k, j, b] / 2
                    trend += 6 * kernel[CURVATURE] * x * (work[0, b] - 1)
                    total += weights[k, a, b] * (trend - gap * (work[1, b] + alone))
                out[a, j] += 2 * kernel[SHARES + j] * total
