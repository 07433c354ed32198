"""A bound on the regret so far, for any rule.

For convex losses, the regret against a point x is at most the sum of <g_t, x_t - x>. With estimates
for the g_t that sum has an error, which is a martingale. If s_t bounds each standard error, the
martingale's variance is at most

    V(x) = sum s_t^2 |x_t - x|^2  <=  sum s_t^2 (|x_t|^2 - 2 <x_t, x> + R^2)

and for any rate r the error is under r V(x) / 2 + log(1/risk) / r, but for that risk. All this is
linear in x, so one oracle call finds the worst x. It is tight where the learner has stayed near it.
The s_t are themselves estimated and the errors' tails are taken as Gaussian, so the level is
approximate.
"""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import add, blend, dot, hypot, norm
from banditfw.sets.domain import ConvexSet
from banditfw.sets.geometry import Geometry

(
    _PLAYED,  # the sum of <g_t, x_t>, and what the probes may have cost
    _ERRORS,  # the root of the sum of s_t^2
    _SQUARE,  # the mean of |x_t|^2, with the weights s_t^2
    _ESTIMATES,  # their number
    _SKIPPED,  # the rounds since the last one
) = range(5)
_RATES = 2.0 ** np.arange(-2, 8)  # over R. The risk is shared out among them.


@part
class Certificate(NamedTuple):
    gradient_sum: Array
    mean: Array  # of the x_t, with the weights s_t^2
    sums: Array

    def record_estimate(
        self, x: Array, gradient: Array, length: float, error: float, radius: float, dim: int
    ) -> None:
        """Count a round whose probes lay `radius` from x. It stands for the skipped ones too."""
        sums = self.sums
        if error == math.inf:
            self.skip()
            return
        rounds, sums[_SKIPPED] = 1 + sums[_SKIPPED], 0
        self.record_gradient(x, gradient, rounds)
        if length > 0:
            # A probe costs at most its distance times |g|: the estimate's length less its noise.
            noise = (dim - 1) / 2 * (error / length) * (error / length)
            sums[_PLAYED] += rounds * radius * length * math.sqrt(max(1 - noise, 1 / max(dim, 1)))
        sums[_ESTIMATES] += 1
        if error > 0:
            sums[_ERRORS] = hypot(sums[_ERRORS], rounds * error)
            root = rounds * error / sums[_ERRORS]
            blend(self.mean, 1 - root * root, root * root, x)
            sums[_SQUARE] += root * root * (dot(x, x) - sums[_SQUARE])

    def record_gradient(self, x: Array, gradient: Array, rounds: float) -> None:
        add(self.gradient_sum, rounds, gradient)
        self.sums[_PLAYED] += rounds * dot(gradient, x)

    def skip(self) -> None:
        """Count a round whose direction was not random."""
        self.sums[_SKIPPED] += 1

    def forfeit(self) -> None:
        """Count a round of which nothing is known."""
        self.sums[_PLAYED] = math.nan


def certified_regret(own: Certificate, domain: ConvexSet, geometry: Geometry, risk: float) -> float:
    played, errors, square, estimates, skipped = own.sums.tolist()
    if math.isnan(played):
        raise ValueError(
            "a certificate needs a gradient or the library's estimate for every round, but "
            "some were played at a rule's own probes, or before a save by banditfw 0.2"
        )
    chart, outer = geometry.chart, geometry.outer_radius

    def most(direction: Array) -> float:
        vertex = domain._flat_lmo(direction * chart.per_unit)
        return -dot(direction, chart.coordinates(vertex))

    if errors == 0:
        return played + most(own.gradient_sum) if estimates or not skipped else math.inf
    # The rounds since the last estimate count as typical ones, spent across the whole set.
    gradient = norm(own.gradient_sum) / estimates + errors / math.sqrt(estimates)
    played += skipped * gradient * 2 * outer
    # As with Student's t, errors that were estimated from few rounds need a wider margin.
    log_risk = estimates / 2 * math.expm1(2 * math.log(_RATES.size / risk) / estimates)
    rates = _RATES / outer
    margins = errors * (rates * (outer**2 + square) / 2 + log_risk / rates)
    directions = [own.gradient_sum + rate * errors * own.mean for rate in rates]
    # The rate that is best for the outer ball is nearly so for the set, and takes no oracle.
    best = np.argmin(margins + [outer * norm(direction) for direction in directions])
    return float(played + margins[best] + most(directions[best]))


def make_certificate(size: int) -> Certificate:
    return Certificate(np.zeros(size), np.zeros(size), np.zeros(_SKIPPED + 1))
