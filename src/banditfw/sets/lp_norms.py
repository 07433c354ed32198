"""The lp norm and the oracle of its ball, on which all the norm balls are built."""

import math
from typing import Any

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
