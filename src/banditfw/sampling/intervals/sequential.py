"""The stricter level at which an interval holds however often one has looked.

Without a budget it is that of an asymptotic confidence sequence. With one it is a group sequential
test, which spends most of its risk where the budget ends, and keeps some for each larger budget. A
look on the way counts only if the end would very likely agree with it (stochastic curtailment). A
last share of the risk buys a confidence sequence, for clear cases early on.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from banditfw.bandits.intervals import confidence_sequence
from banditfw.sampling import tuning
from banditfw.sampling.design.plan import Plan

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


def safe_level(level: float, plan: Plan, n_closed: int) -> float:
    """Return the level at which to take this look, so that all looks together hold `level`.

    `n_closed` counts the random draws that are told or missing.
    """
    risk, budgets = 1 - level, [*plan.earlier_budgets, plan.budget]
    ends = [math.inf if x is None else _information(plan, x + plan.n_random) for x in budgets]
    now = _information(plan, n_closed)
    if math.isinf(now):
        return level
    if math.isinf(ends[0]):
        z = _sequence(risk, now / tuning.DESIGN.usual_budget)
    else:
        z = _sequence(tuning.INTERVALS.sequence_share * risk, now / ends[0])
        # A budget that was lowered may have been set to wherever the result looked good.
        if math.isfinite(ends[-1]) and ends[-1] == max(ends):
            done = min(now / ends[-1], 1)
            margin = ndtri(tuning.INTERVALS.conditional_power) * math.sqrt(1 - done)
            z = min(z, (_critical_value(risk, ends) + margin) / math.sqrt(done))
    return float(1 - 2 * ndtr(-min(z, 8)))


def _information(plan: Plan, n: int) -> float:
    """Return the draws from an endless population that would say as much as n of these."""
    n_whole = 0 if plan.whole is None else plan.sizes[plan.whole]
    drawn = max(n - n_whole, 1)
    if not plan.finite:
        return drawn
    undrawn = plan.sizes.sum() - plan.n_known - n
    return drawn * (1 + drawn / undrawn) if undrawn > 0 else math.inf


def _sequence(risk: float, progress: float) -> float:
    return math.sqrt(confidence_sequence(tuning.INTERVALS.sequence_scale * progress, risk))


def _critical_value(risk: float, ends: list[float]) -> float:
    """Return the boundary at the last budget, which spends its share of the risk."""
    z, before = float(-ndtri(tuning.INTERVALS.spending[0] * risk / 2)), ends[0]
    for k, end in enumerate(ends[1:], 1):
        if end > before:
            share = tuning.INTERVALS.spending[min(k, 2)] / 2 ** max(k - 2, 0)
            z, before = _next_critical_value(z, math.sqrt(before / end), share * risk), end
    return z


def _next_critical_value(last: float, correlation: float, risk: float) -> float:
    """Return the z that is first crossed with this probability, given the last boundary."""
    earlier, spread = last * _NODES, math.sqrt(1 - correlation**2)
    density = last * _WEIGHTS * np.exp(-(earlier**2) / 2) / math.sqrt(2 * math.pi)

    def excess(z: float) -> float:
        return 2 * density @ ndtr((correlation * earlier - z) / spread) - risk

    return brentq(excess, 0, 40)
