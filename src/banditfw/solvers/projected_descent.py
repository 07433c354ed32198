"""Projected gradient descent, for optima that mix so many vertices that Frank-Wolfe crawls."""

import math
from collections.abc import Callable

import numpy as np

from banditfw._core.types import Array, FlatMap


def projected_descent(
    gradient: FlatMap, project: Callable[[Array], None], x: Array, steps: int
) -> Array:
    """Take steps whose size follows the local curvature, and stop once x no longer moves."""
    slope = gradient(x)
    step_size = 1e-3 * float(np.linalg.norm(x) or 1) / float(np.linalg.norm(slope))
    for _ in range(steps):
        ahead = x - step_size * slope
        project(ahead)
        new_slope, moved = gradient(ahead), float(np.linalg.norm(ahead - x))
        if moved <= 1e-14 * np.linalg.norm(x):
            break
        if not math.isfinite(change := float(np.linalg.norm(new_slope - slope))):
            step_size /= 4
            continue
        if step_size * change <= 2 * moved:  # otherwise the step overshot
            x, slope = ahead, new_slope
        step_size = min(1.5 * step_size, 0.7 * moved / (change or 1e-300))
    return x
