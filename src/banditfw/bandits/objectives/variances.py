"""Objectives about variances: the error of estimating several means, and a portfolio."""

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
from banditfw.bandits.objectives.objective import GradientBounds, Objective, Truth


class EstimationError(Objective):
    """L(p) = (c'p) sum W_k^2 sigma_k^2 / p_k, where arm k returns a sample with sd sigma_k.

    p tends to the shares of W sigma / sqrt(c). The plain means of adaptive draws are biased on
    skewed data, so for an estimate with an interval use `StratifiedSampler`.

    Args:
        n_arms: The number of arms.
        weights: W; equal shares, 1/n_arms, by default.
        costs: c, the cost of a draw from each arm; 1 by default.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.EstimationError(2))
        >>> _ = bfw.simulate_allocation(allocator, [[-1, 1], [-4, 4]], horizon=100_000, seed=0)
        >>> allocator.proportions.round(1)
        array([0.2, 0.8])
    """

    _bounds: "ErrorBounds"
    _values_needed = 2
    _needs_no_noise_scale = True

    def __init__(
        self, n_arms: int, *, weights: ArrayLike | None = None, costs: ArrayLike | None = None
    ) -> None:
        self._n_arms = n_arms = checks.count("n_arms", n_arms)
        arms = labels_of(weights, costs)
        weights = matched("weights", weights, arms, "costs")
        costs = matched("costs", costs, arms, "weights")
        weights = 1 / n_arms if weights is None else weights
        self._weights = checks.positive_vector("weights", weights, n_arms)
        self._costs = checks.positive_vector("costs", 1 if costs is None else costs, n_arms)
        self._settings = {"n_arms": n_arms, "weights": self._weights, "costs": self._costs}
        shares = self._weights / self._weights.sum()
        self._bounds = ErrorBounds(shares, shares / np.sqrt(self._costs), False)

    def _loss(self, truth: Truth, p: Array) -> Array:
        spread = (self._weights * truth.sds) ** 2
        return p @ self._costs * (spread / np.where(spread > 0, p, 1)).sum(axis=-1)

    def _gradient(self, truth: Truth, p: Array) -> Array:
        spread = (self._weights * truth.sds) ** 2
        used = np.where(spread > 0, p, 1)
        return self._costs * (spread / used).sum() - p @ self._costs * spread / used**2

    def _gradient_bounds(self) -> GradientBounds:
        return self._bounds._replace(is_gradient=True)

    def _optimum(self, truth: Truth) -> Array:
        worth = self._weights * truth.sds / np.sqrt(self._costs)
        return worth / (worth.sum() or 1.0)


@part
class ErrorBounds(NamedTuple):
    shares: Array
    worth: Array  # W / sqrt(c)
    is_gradient: bool

    def score(self, evidence: Evidence, out: Array) -> None:
        # The pooled sd gives the width its units, and keeps an arm alive whose first values tie.
        pooled = evidence.moments.pooled_sd(self.shares)
        unit = pooled if pooled > 0 else 1.0
        width = unit * evidence.width_factor() / np.exp2(evidence.exponent)
        for k in range(out.size):
            upper_sd = evidence.moments.sd[k] + width * evidence.widths[k]
            out[k] = -self.worth[k] * upper_sd / evidence.counts[k]
        if self.is_gradient:
            self.turn_into_gradient(evidence.counts, out)

    def turn_into_gradient(self, counts: Array, scores: Array) -> None:
        """With the scores s, a partial derivative is c (error - cost s²), by the product rule."""
        error = cost = 0.0
        for k in range(scores.size):
            root_cost = self.shares[k] / self.worth[k]
            cost += root_cost * root_cost * counts[k]
            error += root_cost * root_cost * counts[k] * scores[k] * scores[k]
        for k in range(scores.size):
            root_cost = self.shares[k] / self.worth[k]
            scores[k] = root_cost * root_cost * (error - cost * scores[k] * scores[k])


class MeanVariance(Objective):
    """L(p) = p'Sp - lambda mu'p, where arm k returns asset k's return, with unknown mean mu_k.

    Args:
        covariance: S, which is known. It also scales each asset's confidence width.
        risk_tolerance: lambda.

    Examples:
        >>> least_risk = bfw.objectives.MeanVariance([[1, 0], [0, 4]], risk_tolerance=0)
        >>> bfw.simulate_allocation(bfw.UCBFrankWolfe(least_risk), [[0], [0]], horizon=100).counts
        array([80, 20])
    """

    _needs_no_noise_scale = True

    def __init__(self, covariance: ArrayLike, *, risk_tolerance: float = 1.0) -> None:
        rows = labels_of(covariance)
        ordered = matched("the covariance's header", covariance, rows, "its index", axis="columns")
        matrix = checks.finite_array("covariance", ordered)
        if matrix.ndim != 2 or not matrix.size or len(matrix) != matrix.shape[1]:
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
        width = evidence.width_factor()
        for k in range(out.size):
            risk = 2 * dot(self.covariance[k], evidence.counts) / evidence.draws[0]
            bonus = math.sqrt(abs(self.covariance[k, k])) * width * evidence.widths[k]
            out[k] = risk - self.risk_tolerance * (evidence.means[k] + bonus)
