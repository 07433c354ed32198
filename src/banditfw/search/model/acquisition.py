"""The score that the search minimises: minus the log of the improvement that a trial may bring."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr

from banditfw._core.types import Array
from banditfw.search.gaussian_process.surrogate import Surrogate
from banditfw.search.model.units import Units

EXPLORATION = 2.5  # the standard deviation is inflated, or searches settle in local optima
_LOG_ROOT_TAU = math.log(math.tau) / 2


class Term(ABC):
    model: Any  # it predicts and differentiates as a `Surrogate` does

    def __call__(self, mean: Array, sd: Array) -> Array:
        return self.cost(mean, sd)[0]

    @abstractmethod
    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        """Return a cost, and its derivatives by the mean and by the standard deviation."""


@dataclass
class Improvement(Term):
    """The expected improvement on the best mean so far, by a model that is made optimistic."""

    model: Any
    best: float

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        # It is sd pdf(z) (1 + z cdf(z)/pdf(z)), whose log cannot underflow. Past 8 it is sd z.
        sd = EXPLORATION * sd
        z = np.maximum((self.best - mean) / sd, -1e4)
        near = np.minimum(z, 8)
        ratio = math.sqrt(math.pi / 2) * erfcx(-near / math.sqrt(2))
        scaled = sd * (1 + z * ratio)
        return near**2 / 2 + _LOG_ROOT_TAU - np.log(scaled), ratio / scaled, -EXPLORATION / scaled


@dataclass
class Bound(Term):
    """The mean plus some standard deviations."""

    model: Surrogate
    width: float

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        return mean + self.width * sd, np.ones(mean.size), np.full(mean.size, self.width)


@dataclass
class Hurdle(Term):
    """The chance that an outcome's true value lies within limits."""

    model: Surrogate
    least: float
    most: float

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        low, high = (self.model.squeeze(np.array([[self.least], [self.most]])) - mean) / sd
        low, high = np.clip([low, high], -1e6, 1e6)
        flip = low + high > 0  # take the difference in the tail where it is accurate
        upper, lower = log_ndtr(np.where(flip, -low, high)), log_ndtr(np.where(flip, -high, low))
        log_chance = upper + np.log(np.maximum(-np.expm1(lower - upper), 1e-300))
        exponents = (-(z**2) / 2 - _LOG_ROOT_TAU - log_chance for z in (low, high))
        at_low, at_high = (np.exp(np.minimum(exponent, 30)) for exponent in exponents)
        return -log_chance, (at_high - at_low) / sd, (high * at_high - low * at_low) / sd

    def chance(self, points: Array) -> Array:
        return np.exp(-self.cost(*self.model.predict(points))[0])


class Score(NamedTuple):
    """The sum of some terms' costs, on points in the user's units."""

    terms: list[Term]
    units: Units

    def __call__(self, points: Array) -> Array:
        scaled = self.units.of(points)
        return np.sum([term(*term.model.predict(scaled)) for term in self.terms], axis=0)

    def widening(self, points: Array) -> Array:
        """Return by how much the first model's scale magnifies each variable at these points."""
        scaled = self.units.of(points)
        slopes = np.broadcast_to(self.terms[0].model.stretch.slopes(scaled), scaled.shape)
        return slopes[:, : points.shape[1]]

    def with_gradients(self, points: Array) -> tuple[Array, Array]:
        scaled, total, gradients = self.units.of(points), np.zeros(1), np.zeros(1)
        for term in self.terms:
            mean, sd, chain = term.model.differentiate(scaled)
            cost, by_mean, by_sd = term.cost(mean, sd)
            total, gradients = total + cost, gradients + chain(by_mean, by_sd)
        return total, self.units.per_variable(gradients)
