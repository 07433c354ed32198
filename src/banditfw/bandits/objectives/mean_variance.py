"""Markowitz's portfolio, with unknown mean returns."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import labels_of, matched
from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import dot
from banditfw.bandits.evidence import Evidence
from banditfw.bandits.objectives.objective import SmoothObjective, Truth


class MeanVariance(SmoothObjective):
    """L(p) = p'Sp - lambda mu'p, where arm k returns asset k's return, with unknown mean mu_k.

    Args:
        covariance: S, which is known. It also scales each asset's confidence width.
        risk_tolerance: lambda.

    Examples:
        >>> least_risk = bfw.objectives.MeanVariance([[1, 0], [0, 4]], risk_tolerance=0)
        >>> bfw.simulate_allocation(bfw.UCBFrankWolfe(least_risk), [[0], [0]], horizon=100).counts
        array([80, 20])
    """

    _has_own_units = True

    def __init__(self, covariance: ArrayLike, *, risk_tolerance: float = 1.0) -> None:
        rows = labels_of(covariance)
        ordered = matched("the covariance's header", covariance, rows, "its index", axis="columns")
        matrix = checks.finite_array("covariance", ordered)
        if matrix.ndim != 2 or not len(matrix) == matrix.shape[1] > 0:
            raise ValueError(f"covariance must be a square matrix, not shape {matrix.shape}")
        slack = 1e-9 * abs(matrix).max()
        if abs(matrix - matrix.T).max() > slack or np.linalg.eigvalsh(matrix)[0] < -slack:
            raise ValueError("covariance must be symmetric and positive semidefinite")
        self._n_arms, self._covariance = len(matrix), matrix
        self._tolerance = checks.non_negative("risk_tolerance", risk_tolerance)
        self._settings = {"covariance": matrix, "risk_tolerance": self._tolerance}
        self._bounds = MeanVarianceBounds(matrix, self._tolerance)

    def _loss(self, truth: Truth, p: Array) -> Array:
        return (p @ self._covariance * p).sum(axis=-1) - self._tolerance * p @ truth.means

    def _gradient(self, truth: Truth, p: Array) -> Array:
        return 2 * self._covariance @ p - self._tolerance * truth.means


@part
class MeanVarianceBounds(NamedTuple):
    covariance: Array
    risk_tolerance: float

    def score(self, evidence: Evidence, out: Array) -> None:
        width = evidence.common_width()
        for k in range(out.size):
            risk = 2 * dot(self.covariance[k], evidence.counts) / evidence.draws[0]
            bonus = math.sqrt(abs(self.covariance[k, k])) * width * evidence.narrowing[k]
            out[k] = risk - self.risk_tolerance * (evidence.means[k] + bonus)
