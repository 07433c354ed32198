"""Kelley's cutting planes through the oracle, for a convex function with kinks.

At a kink no single gradient certifies a point. A mixture of several does, and the mixture comes
from a matrix game between the planes and the oracle's points.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linprog

from banditfw._core.types import Array, FlatMap

_REACH = 0.3  # the share of the way to the model's minimum, since full steps would zigzag
_IDLE = 40  # a plane or a point is dropped after this many games without any weight


def cutting_planes(
    value: Callable[[Array], float], gradient: FlatMap, lmo: FlatMap, x: Array, tol: float, n: int
) -> tuple[Array, float]:
    """Return the best of up to n points from x on, and its duality gap."""
    best, least, bound = x, value(x), -np.inf
    slopes = gradient(x)[None]
    levels, atoms = np.array([least - slopes[0] @ x]), np.array([x, lmo(slopes[0])])
    plane_ages, atom_ages = np.zeros(1), np.zeros(2)
    for _ in range(n):
        game = _solve_game(levels[:, None] + slopes @ atoms.T - least)
        if game is None:
            break
        plane_weights, atom_weights = game
        mixed = plane_weights @ slopes
        vertex = lmo(mixed)
        bound = max(bound, plane_weights @ levels + mixed @ vertex)
        if least - bound <= tol:
            break
        x = best + _REACH * (atom_weights @ atoms - best)
        height, slope = value(x), gradient(x)
        if not np.isfinite(height + slope.sum()):
            break
        if height < least:
            best, least = x, height
        plane_ages = np.append(np.where(plane_weights > 0, 0, plane_ages + 1), 0)
        atom_ages = np.append(np.where(atom_weights > 0, 0, atom_ages + 1), [0, 0])
        planes, points = plane_ages < _IDLE, atom_ages < _IDLE
        slopes = np.vstack([slopes, slope])
        levels = np.append(levels, height - slope @ x)
        slopes, levels, plane_ages = slopes[planes], levels[planes], plane_ages[planes]
        atoms, atom_ages = np.vstack([atoms, vertex, x])[points], atom_ages[points]
    return best, max(float(least - bound), 0.0)


def _solve_game(payoffs: Array) -> tuple[Array, Array] | None:
    """Return the rows' mixture that maximises, and the columns' that minimises."""
    n_rows, n_columns = payoffs.shape
    solved = linprog(
        np.append(np.zeros(n_columns), 1.0),
        np.column_stack([payoffs / (abs(payoffs).max() or 1.0), -np.ones(n_rows)]),
        np.zeros(n_rows),
        [np.append(np.ones(n_columns), 0.0)],
        [1.0],
        [(0, None)] * n_columns + [(None, None)],
        method="highs-ds",
    )
    if not solved.success:
        return None
    rows = (-solved.ineqlin.marginals).clip(0)
    columns = solved.x[:-1].clip(0)
    return rows / rows.sum(), columns / columns.sum()
