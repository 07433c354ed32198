"""What every objective offers, and those whose gradient takes only each arm's mean and share."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import xlogy

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.settings import Configured
from banditfw._core.types import Array
from banditfw._core.vectors import add, combine
from banditfw.bandits.evidence import Evidence
from banditfw.sets.domain import ConvexSet
from banditfw.sets.simplex import Simplex
from banditfw.solvers.blended_pairwise import BlendedPairwise


class GradientBounds(Protocol):
    """The numeric side of an objective: a compiled part, or any Python object."""

    def score(self, evidence: Evidence, out: Array) -> None:
        """Write a lower confidence bound on each partial derivative, or anything in their order."""


class Truth(NamedTuple):
    """The arms' true means and standard deviations, which only a simulation knows."""

    means: Array
    sds: Array


class Objective(Configured, ABC):
    """A loss L(p) of the proportions p of draws, with parameters that the draws reveal."""

    _n_arms: int
    _bounds: GradientBounds
    _values_needed = 1  # from each arm, before it can be scored
    _needs_no_noise_scale = False  # whether its bounds already scale the confidence width

    @abstractmethod
    def _loss(self, truth: Truth, p: Array) -> Array:
        """Return L for each row of p."""

    @abstractmethod
    def _gradient(self, truth: Truth, p: Array) -> Array: ...

    def _gradient_bounds(self) -> GradientBounds:
        """Return scores in proportion to the gradient, of which a polytope needs the sizes."""
        return self._bounds

    def _optimum(self, truth: Truth) -> Array:
        return self._optimum_within(truth, Simplex(self._n_arms))

    def _optimum_within(self, truth: Truth, shares: ConvexSet) -> Array:
        solver = BlendedPairwise(lambda p: self._gradient(truth, p), shares.lmo, shares.center)
        solver.solve(1e-12, 5000)
        return solver.x


class Linear(Objective):
    """L(p) = mu'p, where arm k returns the loss mu_k plus noise. This gives UCB1.

    Args:
        n_arms: The number of arms.
        maximize: Whether the values are rewards, so that L(p) = -mu'p.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(2), noise_scale=1)
        >>> bfw.simulate_allocation(allocator, [[0.0], [1.0]], horizon=1000).counts
        array([988,  12])
    """

    def __init__(self, n_arms: int, *, maximize: bool = False) -> None:
        self._n_arms, self._sign = checks.count("n_arms", n_arms), -1.0 if maximize else 1.0
        self._settings = {"n_arms": self._n_arms} | ({"maximize": True} if maximize else {})
        self._bounds = LinearBounds(self._sign)

    def _loss(self, truth: Truth, p: Array) -> Array:
        return self._sign * p @ truth.means

    def _gradient(self, truth: Truth, p: Array) -> Array:
        return self._sign * truth.means


@part
class LinearBounds(NamedTuple):
    sign: float

    def score(self, evidence: Evidence, out: Array) -> None:
        combine(out, self.sign, evidence.means, -evidence.width_factor(), evidence.widths)


class SquaredDistance(Objective):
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
        combine(out, -1.0, evidence.means, -evidence.width_factor(), evidence.widths)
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

    def _gradient(self, truth: Truth, p: Array) -> Array:
        return -truth.means / np.where(truth.means == 0, 1, p)

    def _optimum(self, truth: Truth) -> Array:
        if truth.means.min() < 0 or not truth.means.any():
            raise ValueError(f"CobbDouglas needs sources with positive means, not {truth.means}")
        return truth.means / truth.means.sum()


@part
class CobbDouglasBounds(NamedTuple):
    n_arms: int

    def score(self, evidence: Evidence, out: Array) -> None:
        width = evidence.width_factor()
        for k in range(out.size):
            beta = max(evidence.means[k] + width * evidence.widths[k], 0.0)
            out[k] = -beta / evidence.counts[k]
