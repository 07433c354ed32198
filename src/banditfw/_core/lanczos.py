"""The leading eigenvector of a symmetric operator, by Lanczos with full reorthogonalisation.

An operator is a part with `apply(vector, out)`.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from banditfw._core.jit.marks import compiled, shared
from banditfw._core.types import Array
from banditfw._core.vectors import add, dot, fill, normalise

# A looser stop returns the second eigenvector too often when the leading values are close.
RESIDUAL = 1e-6
# At an optimum of rank above 1 those values tie, and a solver gets no closer than its oracle.
FINE_RESIDUAL = 1e-12
SEED_ENTRIES = 61


@partial(shared, allocates=True)
def leading_eigenvector(
    operator: Any, size: int, max_steps: int, residual: float, seed: int
) -> Array:
    """Return a unit eigenvector of the largest eigenvalue, the same one on every call.

    With `max_steps` above the operator's rank, or equal to its size, the search always converges.
    With fewer it returns the best vector that it has.
    """
    basis = np.empty((max_steps + 1, size))
    tridiagonal = np.empty((4, max_steps))
    _start(basis[0], seed)
    steps, top, error = 0, 0.0, math.inf
    while steps < max_steps and error > residual:
        operator.apply(basis[steps], basis[steps + 1])
        steps += 1
        top, error = _extend(basis, tridiagonal, steps, top)
    return _ritz_vector(basis, tridiagonal[3], steps)


@compiled
def seed_of(entries: Array) -> int:
    """Let the start depend on the matrix, though not on its last bits.

    Among tied values the answer lies along the start. With one start for all, the rest of the tie
    would be orthogonal to it, and so invisible, in a matrix that is built from that answer.
    """
    total, size, count = 0.0, 1e-300, min(entries.size, SEED_ENTRIES)
    for k in range(count):
        entry = entries[k * entries.size // count]
        total, size = total + (k + 1.618) * entry, size + abs(entry)
    return int(1e6 * abs(total) / size)


@compiled
def _start(vector: Array, seed: int) -> None:
    """Write a vector with no pattern, which no structured matrix is orthogonal to."""
    state = 20_170_704 + seed
    for i in range(vector.size):
        state = state * 48_271 % 2_147_483_647
        vector[i] = state / 2_147_483_647 - 0.5
    normalise(vector)


@compiled
def _extend(basis: Array, tridiagonal: Array, steps: int, top: float) -> tuple[float, float]:
    """Orthonormalise the newest vector; return the largest Ritz value and its relative error."""
    diagonal, beside, pivots, ritz = tridiagonal[0], tridiagonal[1], tridiagonal[2], tridiagonal[3]
    last, newest = steps - 1, basis[steps]
    diagonal[last] = dot(basis[last], newest)
    add(newest, -diagonal[last], basis[last])
    for j in range(last - 1, -1, -1):
        add(newest, -dot(basis[j], newest), basis[j])
    add(newest, -dot(basis[last], newest), basis[last])
    beside[last] = normalise(newest)

    magnitude = 0.0
    for j in range(steps):
        magnitude = max(magnitude, abs(diagonal[j]), beside[j])
    if steps == 1:
        top, ritz[0] = diagonal[0], 1.0
    else:
        # The earlier block is at most `top`, so a 2 x 2 matrix bounds the new value from above.
        half_gap = (top - diagonal[last]) / 2
        bound = top - half_gap + np.hypot(half_gap, beside[last - 1])
        top = _descend(diagonal[:steps], beside, pivots, bound, 1e-13 * magnitude)
        _inverse_iteration(beside, pivots, ritz[:steps])
    return top, beside[last] * ritz[last] / max(magnitude, 1e-300)


@compiled
def _descend(diagonal: Array, beside: Array, pivots: Array, bound: float, margin: float) -> float:
    """Lower a bound to just above the largest eigenvalue of T, by Laguerre's method.

    Leaves the reciprocal pivots of (result - T), which the margin keeps positive definite.
    """
    n, shift = diagonal.size, bound + margin
    while True:
        pivots[0] = slope = 1 / (shift - diagonal[0])
        first, second, bend = slope, slope * slope, 0.0  # sums of 1/(shift - eigenvalue)^(1, 2)
        for j in range(1, n):
            coupling = beside[j - 1] * beside[j - 1] * pivots[j - 1]
            pivots[j] = 1 / (shift - diagonal[j] - coupling)
            bend = coupling * (bend - 2 * slope * slope) * pivots[j]
            slope = (1 + coupling * slope) * pivots[j]
            first += slope
            second += slope * slope - bend
        step = n / (first + math.sqrt(max((n - 1) * (n * second - first * first), 0.0)))
        if not step > 2 * margin:
            return shift
        shift -= step * (1 - 1e-6) - margin  # the square root above is good to 1e-8 only


@compiled
def _inverse_iteration(beside: Array, pivots: Array, vector: Array) -> None:
    """Write T's leading eigenvector. All terms are positive, so nothing cancels."""
    fill(vector, 1.0)
    for _ in range(2):
        for j in range(1, vector.size):
            vector[j] += beside[j - 1] * pivots[j - 1] * vector[j - 1]
        following = 0.0
        for j in range(vector.size - 1, -1, -1):
            following = vector[j] = (vector[j] + beside[j] * following) * pivots[j]
        normalise(vector)


@compiled(allocates=True)
def _ritz_vector(basis: Array, weights: Array, steps: int) -> Array:
    vector = np.zeros(basis.shape[1])
    for j in range(steps):
        add(vector, weights[j], basis[j])
    normalise(vector)
    return vector
