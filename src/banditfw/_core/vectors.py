"""Loops over flat arrays. None allocates, and an output is never also an input.

A `summed` function is written for one term, and returns the sum of the terms as a float.
"""

import math

import numpy as np

from banditfw._core.jit.marks import compiled, shared, summed
from banditfw._core.types import Array


@summed
def _inner_product(x: Array, y: Array) -> Array:
    return x * y


@compiled
def dot(x: Array, y: Array) -> float:
    """Return x'y. Unlike a bare `summed`, it is compiled for callers in Python too."""
    return _inner_product(x, y)


@summed
def squared_distance(x: Array, y: Array) -> Array:
    return (x - y) * (x - y)


@summed
def weighted_dot(weights: Array, x: Array, y: Array) -> Array:
    return weights * x * y


@summed
def dot_with_difference(weights: Array, x: Array, y: Array) -> Array:
    return weights * (x - y)


@compiled
def largest_magnitude(x: Array) -> float:
    """Return max |x|, which is not finite if any entry is not."""
    # Absolute values sort as their bits do, with NaN last, and an integer maximum vectorises.
    bits = x.view(np.int64)
    top = 0
    for i in range(bits.size):
        top = max(top, bits[i] & 0x7FFF_FFFF_FFFF_FFFF)
    return np.int64(top).view(np.float64)


@compiled
def norm(x: Array) -> float:
    """Return the Euclidean norm, also where its square would overflow or vanish."""
    square = dot(x, x)
    if 1e-280 < square < 1e280:
        return math.sqrt(square)
    factor = 2.0**600 if square < 1 else 2.0**-600
    square = 0.0
    for i in range(x.size):
        square += (factor * x[i]) * (factor * x[i])
    return math.sqrt(square) / factor


@compiled
def least_index(x: Array) -> int:
    """Return where the least entry is; of several, the first."""
    index, least = 0, x[0]
    for i in range(1, x.size):
        if x[i] < least:
            index, least = i, x[i]
    return index


@compiled
def fill(out: Array, value: float) -> None:
    for i in range(out.size):
        out[i] = value


@compiled
def assign(out: Array, a: float, x: Array) -> None:
    """Set out = a x, a scaled copy."""
    for i in range(out.size):
        out[i] = a * x[i]


@compiled
def combine(out: Array, a: float, x: Array, b: float, y: Array) -> None:
    """Set out = a x + b y."""
    for i in range(out.size):
        out[i] = a * x[i] + b * y[i]


@compiled
def add(total: Array, a: float, x: Array) -> None:
    """Set total += a x, as BLAS's axpy does."""
    for i in range(total.size):
        total[i] += a * x[i]


@compiled
def blend(total: Array, keep: float, a: float, x: Array) -> None:
    """Set total = keep total + a x, as BLAS's axpby does."""
    for i in range(total.size):
        total[i] = keep * total[i] + a * x[i]


@compiled
def scale(x: Array, a: float) -> None:
    for i in range(x.size):
        x[i] *= a


@compiled
def normalise(x: Array) -> float:
    """Scale x to length 1, unless it is 0, and return the length that it had."""
    length = norm(x)
    if length > 0:
        scale(x, 1 / length)
    return length


@shared
def hypot(a: float, b: float) -> float:
    """Return the root of a^2 + b^2. It is quicker than NumPy's, unless the squares overflow."""
    square = a * a + b * b
    return math.sqrt(square) if 1e-280 < square < 1e280 else np.hypot(a, b)


@shared
def exact_step(descent: float, curvature: float) -> float:
    """Return the s in [0, 1] that minimises curvature s^2 / 2 - descent s, or 0 if both are 0."""
    if descent <= 0:
        return 0.0
    return 1.0 if descent >= curvature else descent / curvature
