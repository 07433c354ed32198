"""Losses whose gradient takes only each arm's mean and its own proportion."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import add, combine
from banditfw.bandits.evidence import Evidence
from banditfw.bandits.objectives.objective import Objective, SmoothObjective, Truth


class Linear(Objective):
    """L(p) = mu'p, where arm k returns the loss mu_k plus noise. This gives UCB1.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(2), noise_scale=1)
        >>> bfw.simulate_allocation(allocator, [[0.0], [1.0]], horizon=1000).counts
        array([988,  12])
    """

    def __init__(self, n_arms: int) -> None:
        self._n_arms = checks.count("n_arms", n_arms)
        self._settings = {"n_arms": self._n_arms}
        self._bounds = LinearBounds(self._n_arms)

    def _loss(self, truth: Truth, p: Array) -> Array:
        return p @ truth.means

    def _optimum(self, truth: Truth) -> Array:
        return (np.arange(self._n_arms) == truth.means.argmin()).astype(float)


@part
class LinearBounds(NamedTuple):
    n_arms: int

    def score(self, evidence: Evidence, out: Array) -> None:
        combine(out, 1.0, evidence.means, -evidence.common_width(), evidence.narrowing)


class SquaredDistance(SmoothObjective):
    """L(p) = |p - theta|^2 / 2, where arm k returns theta_k plus noise.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.SquaredDistance(2), noise_scale=0)
        >>> bfw.simulate_allocation(allocator, [[0.7], [0.3]], horizon=100).counts
        array([70, 30])
    """

    def __init__(self, n_arms: int) -> None:
        self._n_arms = checks.count("n_arms", n_arms)
        self._settings = {"n_arms": self._n_arms}
        self._bounds = DistanceBounds(self._n_arms)

    def _loss(self, truth: Truth, p: Array) -> Array:
        return ((p - truth.means) ** 2).sum(axis=-1) / 2

    def _gradient(self, truth: Truth, p: Array) -> Array:
        return p - truth.means


@part
class DistanceBounds(NamedTuple):
    n_arms: int

    def score(self, evidence: Evidence, out: Array) -> None:
        combine(out, -1.0, evidence.means, -evidence.common_width(), evidence.narrowing)
        add(out, 1 / evidence.draws[0], evidence.counts)


class CobbDouglas(Objective):
    """L(p) = -sum beta_k log p_k, where arm k returns beta_k plus noise. p tends to beta's shares.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.CobbDouglas(2), noise_scale=0)
        >>> bfw.simulate_allocation(allocator, [[0.75], [0.25]], horizon=100).counts
        array([75, 25])
    """

    def __init__(self, n_arms: int) -> None:
        self._n_arms = checks.count("n_arms", n_arms)
        self._settings = {"n_arms": self._n_arms}
        self._bounds = CobbDouglasBounds(self._n_arms)

    def _loss(self, truth: Truth, p: Array) -> Array:
        return -xlogy(truth.means, p).sum(axis=-1)

    def _optimum(self, truth: Truth) -> Array:
        if truth.means.min() < 0 or not truth.means.any():
            raise ValueError(f"CobbDouglas needs sources with positive means, not {truth.means}")
        return truth.means / truth.means.sum()


@part
class CobbDouglasBounds(NamedTuple):
    n_arms: int

    def score(self, evidence: Evidence, out: Array) -> None:
        width = evidence.common_width()
        for k in range(out.size):
            beta = max(evidence.means[k] + width * evidence.narrowing[k], 0.0)
            out[k] = -beta / evidence.counts[k]
