"""The lp norm, the oracle of its ball, and the projections onto that and onto a simplex."""

import math
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import compiled, shared
from banditfw._core.types import Array
from banditfw._core.vectors import assign, fill, largest_magnitude, norm, scale


def check_exponent(name: str, value: Any) -> float:
    p = checks.real(name, value)
    if not p >= 1:
        raise ValueError(f"{name} must be at least 1, or the ball is not convex; it is {p:g}")
    return p


def euclidean_radii(size: int, p: float) -> tuple[float, float]:
    """Return the inner and the outer radius of the unit lp ball."""
    diagonal = size ** (0.5 - 1 / p)
    return min(diagonal, 1.0), max(diagonal, 1.0)


@compiled
def lp_norm(x: Array, p: float) -> float:
    top = largest_magnitude(x)
    if top == 0 or p == math.inf:
        return top
    total = 0.0
    for i in range(x.size):
        total += (abs(x[i]) / top) ** p
    return top * total ** (1 / p)


@shared
def lp_vertex(direction: Array, p: float, radius: float, out: Array) -> float:
    """Write the lp ball's vertex, or 0 for no direction, and return the direction's dual norm."""
    if p != 2:
        return _non_euclidean_vertex(direction, p, radius, out)
    length = norm(direction)
    assign(out, -radius / length if length > 0 else 0.0, direction)
    return length


@compiled
def _non_euclidean_vertex(direction: Array, p: float, radius: float, out: Array) -> float:
    top = largest_magnitude(direction)
    fill(out, 0.0)
    if top == 0:
        return 0.0
    if p == 1:
        for i in range(out.size):
            if abs(direction[i]) == top:
                out[i] = -math.copysign(radius, direction[i])
                break
        return top
    total = 0.0
    for i in range(out.size):
        size = abs(direction[i]) / top
        if size > 0:
            weight = 1.0 if p == math.inf else size ** (1 / (p - 1))
            out[i] = -math.copysign(weight, direction[i])
            total += weight * size
    length = total ** (1 / p)
    scale(out, radius / length)
    return top * total / length


@compiled(allocates=True)
def project_to_total(x: Array, lower: Array, upper: Array, spare: float) -> None:
    """Project onto lower <= x <= upper with sum(x - lower) = spare."""
    # Bitran and Hax: shift the free entries to meet the total, and fix those on the side that
    # overshoots its bounds more. Each pass fixes at least one.
    free = np.ones(x.size, np.bool_)
    for _ in range(x.size):
        held, n_free = 0.0, 0
        for i in range(x.size):
            held += x[i] - lower[i]
            n_free += free[i]
        under = over = 0.0
        for i in range(x.size):
            if free[i]:
                x[i] += (spare - held) / n_free
                under += max(lower[i] - x[i], 0.0)
                over += max(x[i] - upper[i], 0.0)
        if under == over == 0:
            return
        for i in range(x.size):
            if free[i] and (x[i] < lower[i] if under >= over else x[i] > upper[i]):
                x[i], free[i] = min(max(x[i], lower[i]), upper[i]), False


@compiled(allocates=True)
def project_to_lp_ball(x: Array, p: float, radius: float) -> None:
    length = lp_norm(x, p)
    if length <= radius:
        return
    if p == 2:
        scale(x, radius / length)
        return
    size = np.empty(x.size)
    for i in range(x.size):
        size[i] = min(abs(x[i]) / radius, 1.0) if p == math.inf else abs(x[i]) / radius
    if p == 1:
        project_to_total(size, np.zeros(x.size), np.ones(x.size), 1.0)
    elif p < math.inf:
        size = _shrink_to_sphere(size, p)
    for i in range(x.size):
        x[i] = math.copysign(radius * size[i], x[i])


@compiled(allocates=True)
def _shrink_to_sphere(size: Array, p: float) -> Array:
    """Solve y + pull y^(p-1) = size for the pull that gives y norm 1, by guarded Newton steps."""
    y = np.zeros(size.size)
    low, high = 0.0, lp_norm(size, p / (p - 1))
    pull = high * (1 - 1 / lp_norm(size, p))
    for _ in range(100):
        excess, slope = -1.0, 0.0
        for i in range(size.size):
            if size[i] > 0 and pull > 0:
                y[i], power = _shrink(size[i], p, pull)
                excess += y[i] * power
                slope += p * y[i] * power * power / (y[i] + pull * (p - 1) * power)
            else:
                y[i] = size[i]
        if abs(excess) < 1e-13 or pull <= 0:
            break
        low, high = (pull, high) if excess > 0 else (low, pull)
        newton = pull + excess / slope
        pull = newton if low < newton < high else (low + high) / 2
    scale(y, 1 / lp_norm(y, p))
    return y


@compiled
def _shrink(size: float, p: float, pull: float) -> tuple[float, float]:
    """Return y and y^(p-1). The equation is convex in log y, so Newton descends to the root."""
    log_y = min(math.log(size), math.log(size / pull) / (p - 1))
    while True:
        y, power = math.exp(log_y), math.exp((p - 1) * log_y)
        step = (y + pull * power - size) / (y + pull * (p - 1) * power)
        if not step > 1e-14 * max(1.0, abs(log_y)):
            return y, power
        log_y -= step
