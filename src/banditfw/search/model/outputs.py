"""The models of the goals and of the limits, in the form that acquisition functions use."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtr

from banditfw._core.types import Array
from banditfw.search.gp.process import Pullback, Surrogate
from banditfw.search.gp.warps import InputWarp, OutputWarp
from banditfw.search.model.inputs import InputScaler
from banditfw.search.problem.goals import Goal
from banditfw.search.space.layout import Layout
from banditfw.search.space.system import System

LOG_ROOT_TAU = math.log(math.tau) / 2
_BLUR = 0.02  # a formula's nominal standard deviation, which gives its probabilities a gradient


class Term(ABC):
    """A function of a normal prediction. An acquisition function is a sum of these, in logs."""

    model: Any  # it predicts and differentiates as a `Surrogate` does

    def __call__(self, mean: Array, sd: Array) -> Array:
        return self.cost(mean, sd)[0]

    @abstractmethod
    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        """Return a cost, and its derivatives by the mean and by the standard deviation."""


@dataclass
class Feasibility(Term):
    """The probability of feasibility: that an outcome's true value lies within limits."""

    model: Surrogate
    least: float
    most: float

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        low, high = (self.model.output_warp(np.array([[self.least], [self.most]])) - mean) / sd
        low, high = np.clip([low, high], -1e6, 1e6)
        flip = low + high > 0  # take the difference in the tail where it is accurate
        upper, lower = log_ndtr(np.where(flip, -low, high)), log_ndtr(np.where(flip, -high, low))
        log_chance = upper + np.log(np.maximum(-np.expm1(lower - upper), 1e-300))
        exponents = (-(z**2) / 2 - LOG_ROOT_TAU - log_chance for z in (low, high))
        at_low, at_high = (np.exp(np.minimum(exponent, 30)) for exponent in exponents)
        return -log_chance, (at_high - at_low) / sd, (high * at_high - low * at_low) / sd

    def probability(self, points: Array) -> Array:
        return np.exp(-self.cost(*self.model.predict(points))[0])


@dataclass(frozen=True)
class FormulaModel:
    """A formula of the variables, with the interface of a `Surrogate`."""

    function: Callable[[Array], Array]  # of points in the user's units
    ranges: System
    scaler: InputScaler
    output_warp: OutputWarp  # it only standardises
    input_warp = InputWarp(np.zeros(1))

    @classmethod
    def of(
        cls, outcome: Callable[[Array], Array], sign: float, layout: Layout, scaler: InputScaler
    ) -> Self:
        values = sign * outcome(layout.whole.pool)
        middle, spread = float(np.nanmedian(values)), float(np.nanstd(values)) or 1.0
        output_warp = OutputWarp.linear(middle, spread)
        return cls(lambda points: sign * outcome(points), layout.ranges, scaler, output_warp)

    def predict(self, points: Array) -> tuple[Array, Array]:
        values = self.output_warp(self.function(self.scaler.inverse(points)))
        return np.nan_to_num(values, nan=1e3), np.full(len(points), _BLUR)

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        slopes = self.ranges.slopes(self.function, self.scaler.inverse(points))
        gradients = np.zeros(points.shape)
        gradients[:, : slopes.shape[1]] = slopes * self.scaler.width / self.output_warp.sd
        return *self.predict(points), lambda by_mean, _: by_mean[:, None] * gradients

    def fantasize(self, points: Array) -> Self:
        return self

    def at_mean_baseline(self) -> Self:
        return self

    def thinned(self, n: int) -> Self:
        return self


@dataclass(frozen=True)
class GoalModels:
    """A model of each goal's outcome. Predictions have a row for each, in warped units."""

    models: Sequence[Surrogate | FormulaModel]
    goals: Sequence[Goal]  # in those units too, where lower is always better

    @classmethod
    def of(cls, models: Sequence[Surrogate | FormulaModel], goals: Sequence[Goal]) -> Self:
        pairs = zip(goals, models, strict=True)
        return cls(models, [_warped(goal, model.output_warp) for goal, model in pairs])

    @property
    def input_warp(self) -> InputWarp:
        return max((model.input_warp for model in self.models), key=lambda x: x.offsets.any())

    def predict(self, points: Array) -> tuple[Array, Array]:
        mean, sd = np.transpose([model.predict(points) for model in self.models], (1, 0, 2))
        return mean, sd

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        means, sds, chains = zip(*(x.differentiate(points) for x in self.models), strict=True)

        def chain(by_mean: Array, by_sd: Array) -> Array:
            return np.sum([f(*by) for f, *by in zip(chains, by_mean, by_sd, strict=True)], axis=0)

        return np.array(means), np.array(sds), chain

    def losses(self, points: Array) -> Array:
        """Return a column for each goal: the mean, or the expected distance from the target."""
        mean, sd = self.predict(points)
        for k, goal in enumerate(self.goals):
            if goal.target is not None:
                gaps = np.outer([1, -1], mean[k] - goal.target)
                mean[k] = partial_moment(gaps - goal.tolerance, sd[k]).value.sum(axis=0)
        return mean.T

    def fantasize(self, points: Array) -> Self:
        return replace(self, models=[model.fantasize(points) for model in self.models])

    def at_mean_baseline(self) -> Self:
        return replace(self, models=[model.at_mean_baseline() for model in self.models])

    def thinned(self, n: int) -> Self:
        return replace(self, models=[model.thinned(n) for model in self.models])


def _warped(goal: Goal, warp: OutputWarp) -> Goal:
    """A target that a logarithm cannot reach comes to lie far out."""
    if goal.target is None:
        return Goal(goal.outcome)
    low, high = warp(goal.target + goal.tolerance * np.array([-1, 1])).clip(-50, 50).tolist()
    return Goal(goal.outcome, target=(low + high) / 2, tolerance=(high - low) / 2)


class PartialMoment(NamedTuple):
    """E[max(level - X, 0)] for a normal X, and its derivatives."""

    value: Array
    cdf: Array  # the slope by the level
    density: Array  # the slope by the standard deviation


def partial_moment(room: Array, sd: Array) -> PartialMoment:
    z = np.clip(room / sd, -1e3, 1e3)
    chance, density = ndtr(z), np.exp(-z * z / 2) / math.sqrt(math.tau)
    return PartialMoment(room * chance + sd * density, chance, density)
