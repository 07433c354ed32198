"""The round of `AdaptiveFrankWolfe`, on thin factors and a sparse sum of gradients."""

from typing import Any

import numpy as np
import scipy.sparse

from banditfw._core.vectors import exact_step, norm
from banditfw.completion.factors import Direction, Factors, RankOne
from banditfw.completion.ratings import Ratings
from banditfw.online.adaptive import make_regulariser


class FactoredLeader:
    """The sum of centres, A, is the companion of the iterate x."""

    def __init__(self, x: Factors) -> None:
        self.x = x
        self.gradient_sum: Any = scipy.sparse.csr_array((len(x.left), len(x.right)))  # G
        self.overlap = 0.0  # <G, x>, kept up to date because it costs a pass for each factor
        self.regulariser = make_regulariser()

    def anchor(self, gradient_norm: float, radius: float) -> None:
        """Centre on x as gradients of this size would, so a small batch cannot undo a large fit."""
        if radius > 0:
            self.x.companion += self.regulariser.absorb(gradient_norm, radius) * self.x.core

    def update(self, targets: Ratings, radius: float, max_rank: int) -> None:
        """Learn from half the squared errors on these entries."""
        x, entries = self.x, self.x.at(targets.users, targets.items)
        errors = entries - targets.values
        gradient = targets.summed(errors, self.gradient_sum.shape)
        self.gradient_sum += gradient
        self.overlap += float(errors @ entries)
        self.anchor(norm(gradient.data), radius)
        weight = self.regulariser.weight[0]
        if weight == 0:
            return

        # The direction is x - (A - G) / weight. It and x are measured in radii here.
        core, per_gradient = (x.core - x.companion / weight) / radius, 1 / (weight * radius)
        vertex, least = Direction(self.gradient_sum, per_gradient, x, core).vertex(radius)
        gap = float(np.vdot(core, x.core)) + per_gradient * self.overlap - least
        distance = float(np.vdot(x.core, x.core)) - 2 * x.inner(vertex) + radius**2
        step_size = exact_step(gap * radius, distance)
        if step_size > 0:
            x.move(step_size, vertex)
            self.overlap += step_size * (self._overlap_with(vertex) - self.overlap)
        self.overlap -= sum(map(self._overlap_with, x.cut(max_rank)))

    def _overlap_with(self, term: RankOne) -> float:
        return term.weight * float(term.u @ (self.gradient_sum @ term.v))
