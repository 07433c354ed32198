"""Objectives that a user's functions describe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array
from banditfw.bandits.evidence import Evidence
from banditfw.bandits.objectives.objective import Objective, Truth

OfMeansAndShares: TypeAlias = Callable[[Array, Array], ArrayLike]


class UserObjective(Objective):
    def __init__(
        self, n_arms: int, name: str, slope: OfMeansAndShares, value: OfMeansAndShares | None
    ) -> None:
        self._n_arms = checks.count("n_arms", n_arms)
        checks.function(name, slope)
        if value is not None:
            checks.function("value", value)
        self._slope, self._value = slope, value
        self._settings = {"n_arms": self._n_arms, name: slope, "value": value}

    def _loss(self, truth: Truth, p: Array) -> Array:
        if self._value is None:
            raise ValueError(f"an error curve needs the loss: give {type(self).__name__} value=")
        return np.array([np.sum(self._value(truth.means.copy(), row)) for row in p], float)

    def _gradient(self, truth: Truth, p: Array) -> Array:
        with np.errstate(all="ignore"):  # the search tries the boundary, and copes with infinity
            return _call(self._slope, truth.means, p)


def _call(slope: OfMeansAndShares, means: Array, p: Array) -> Array:
    return checks.numbers("the derivatives", slope(means.copy(), p.copy()), p.shape).copy()


class Separable(UserObjective):
    """L(p) = sum f_k(theta_k, p_k), where arm k returns theta_k plus noise.

    Args:
        n_arms: The number of arms.
        derivative: `derivative(theta, p)` takes two arrays with an entry for each arm, and returns
            each df_k/dp. It must be monotone in theta, and is called at both ends of theta's
            confidence interval.
        value: `value(theta, p)` returns each f_k, or their sum. Only error curves need it.

    Examples:
        >>> entropy = bfw.objectives.Separable(2, lambda theta, p: theta + np.log(p))
        >>> allocator = bfw.UCBFrankWolfe(entropy, noise_scale=0)
        >>> bfw.simulate_allocation(allocator, [[0.0], [np.log(4)]], horizon=100).counts
        array([80, 20])
    """

    def __init__(
        self, n_arms: int, derivative: OfMeansAndShares, *, value: OfMeansAndShares | None = None
    ) -> None:
        super().__init__(n_arms, "derivative", derivative, value)
        self._bounds = UserBounds(derivative, separable=True)


class Custom(UserObjective):
    """Any smooth convex L(p) that depends on the arms' means.

    The confidence width is taken off the gradient itself, so `noise_scale` should be the noise's
    standard deviation times the gradient's Lipschitz constant in the means.

    Args:
        n_arms: The number of arms.
        gradient: `gradient(means, p)` returns the gradient of L in p.
        value: `value(means, p)` returns L. Only error curves need it.

    Examples:
        >>> distance = bfw.objectives.Custom(2, lambda means, p: p - means)
        >>> allocator = bfw.UCBFrankWolfe(distance, noise_scale=0)
        >>> bfw.simulate_allocation(allocator, [[0.7], [0.3]], horizon=100).counts
        array([70, 30])
    """

    def __init__(
        self, n_arms: int, gradient: OfMeansAndShares, *, value: OfMeansAndShares | None = None
    ) -> None:
        super().__init__(n_arms, "gradient", gradient, value)
        self._bounds = UserBounds(gradient, separable=False)


@dataclass(frozen=True)
class UserBounds:
    slope: OfMeansAndShares
    separable: bool

    def score(self, evidence: Evidence, out: Array) -> None:
        means, p = evidence.means, evidence.counts / evidence.draws[0]
        width = evidence.width_factor() * evidence.widths
        if self.separable:
            out[:] = np.minimum(*(_call(self.slope, means + side, p) for side in (-width, width)))
        else:
            out[:] = _call(self.slope, means, p) - width
        checks.require("the derivatives", out, ~np.isnan(out), "be numbers")
