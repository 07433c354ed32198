"""Chances by logistic regression: of an answer, or of a 1 given a judge's probability."""

import numpy as np
from scipy.special import expit

from banditfw._core.types import Array, Mask

_RIDGE = 1.0  # keeps a group with a single kind of result from getting a chance of 0 or 1
_STEPS = 12


def fitted_chances(traits: Array, happened: Mask) -> Array:
    """Fit by Newton's method. `traits` has a row for each unit, in units of about 1."""
    x = np.column_stack([np.ones(len(traits)), traits])
    slopes, ridge = np.zeros(x.shape[1]), np.diag([0.01] + [_RIDGE] * traits.shape[1])
    for _ in range(_STEPS):
        chances = expit(x @ slopes)
        curvature = x.T * (chances * (1 - chances)) @ x + ridge
        slopes += np.linalg.solve(curvature, x.T @ (happened - chances) - ridge @ slopes)
    return expit(x @ slopes)
