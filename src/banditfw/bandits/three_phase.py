"""Baseline: Berthet and Perchet's scheme for unknown variances."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw.bandits.evidence import Evidence, make_evidence
from banditfw.bandits.objectives.objective import GradientBounds
from banditfw.bandits.objectives.variances import EstimationError
from banditfw.bandits.rules import make_rule
from banditfw.bandits.ucb import Allocator


class ThreePhaseAllocator(Allocator):
    """Minimise sum sigma_k^2 / p_k, after first moving p away from the boundary.

    1. The arms take turns until each variance is known within [1/2, 3/2], or a third of the
       horizon is spent.
    2. Arm k is brought up to N p_k / 3 draws, with p the estimated optimum.
    3. `UCBFrankWolfe` on `EstimationError` spends the rest.

    Args:
        n_arms: The number of arms.
        horizon: N, the number of draws; at least two for each arm.

    Examples:
        >>> allocator = bfw.baselines.ThreePhaseAllocator(2, horizon=100_000)
        >>> _ = bfw.simulate_allocation(allocator, [[-1, 1], [-4, 4]], horizon=100_000, seed=0)
        >>> allocator.proportions.round(1)
        array([0.2, 0.8])
    """

    def __init__(self, n_arms: int, *, horizon: int) -> None:
        objective = EstimationError(n_arms)
        n_arms = objective._n_arms
        self._horizon = horizon = checks.count("horizon", horizon, least=2 * n_arms)
        self._settings = {"n_arms": n_arms, "horizon": horizon}
        bounds = PlanThenBounds(objective._bounds, np.full(n_arms, -1.0), horizon)
        rule = make_rule(make_evidence(n_arms, 1.0, 0.5), bounds, _first_phase(n_arms, horizon))
        super().__init__(objective, rule)


def _first_phase(n_arms: int, horizon: int) -> int:
    """Return the draws at which the chi-square bounds on a variance are a factor of 3 apart."""
    cap, risk = max(horizon // (3 * n_arms), 2), 1 / (2 * n_arms * horizon)
    enough = (n for n in range(2, cap) if chdtri(n - 1, risk) <= 3 * chdtri(n - 1, 1 - risk))
    return next(enough, cap)


@part
class PlanThenBounds(NamedTuple):
    """The arms' scores in each of the three phases."""

    third_phase: GradientBounds
    plan: Array  # each arm's draws after the second phase; negative until the first has ended
    horizon: int

    def score(self, evidence: Evidence, out: Array) -> None:
        if self.plan[0] < 0:
            total = 1e-300
            for k in range(out.size):
                total += evidence.moments.sd[k]
            for k in range(out.size):
                self.plan[k] = self.horizon * evidence.moments.sd[k] / (3 * total)
        behind = False
        for k in range(out.size):
            out[k] = evidence.counts[k] / max(self.plan[k], 1.0)
            behind |= out[k] < 1
        if not behind:
            self.third_phase.score(evidence, out)
