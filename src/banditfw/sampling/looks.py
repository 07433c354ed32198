"""The stricter level at which an interval holds however often one has looked.

Without a budget it is that of Waudby-Smith and others' asymptotic confidence sequence. With one,
most of the risk is spent where the budget ends, and some is kept back for each larger budget. On
the way to an end, a look counts only if that end would very likely agree with it (stochastic
curtailment). A last share of the risk buys a confidence sequence, for clear cases early on.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from banditfw.sampling.plan import USUAL_BUDGET, Plan

# The shares of the risk for the first three ends. Each later one gets half of the last.
_SPENT = (0.6, 0.22, 0.04)
_AGREEMENT = 0.95  # so the ends cost 0.9 / 0.95 of the risk in all
_RESERVE = 0.05
_TUNING = 8.0  # makes the sequence narrowest at the planned size
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


def safe_level(level: float, plan: Plan, n_closed: int) -> float:
    """`n_closed` counts the random draws that are told or missing."""
    risk, budgets = 1 - level, [*plan.earlier_budgets, plan.budget]
    ends = [math.inf if x is None else _information(plan, x + plan.n_random) for x in budgets]
    now = _information(plan, n_closed)
    if math.isinf(now):
        return level
    if math.isinf(ends[0]):
        z = _sequence(risk, now / USUAL_BUDGET)
    else:
        z = _sequence(_RESERVE * risk, now / ends[0])
        # A budget that was lowered may have been set to wherever the result looked good.
        if math.isfinite(ends[-1]) and ends[-1] == max(ends):
            done = min(now / ends[-1], 1)
            margin = ndtri(_AGREEMENT) * math.sqrt(1 - done)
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
    u = _TUNING * progress
    return math.sqrt((1 + 1 / u) * math.log((1 + u) / risk**2))


def _critical_value(risk: float, ends: list[float]) -> float:
    """Return the last end's, at which it errs where the end before did not in its share of runs."""
    z, before = float(-ndtri(_SPENT[0] * risk / 2)), ends[0]
    for k, end in enumerate(ends[1:], 1):
        if end > before:
            share = _SPENT[min(k, 2)] / 2 ** max(k - 2, 0)
            z, before = _next_critical_value(z, math.sqrt(before / end), share * risk), end
    return z


def _next_critical_value(last: float, correlation: float, risk: float) -> float:
    earlier, spread = last * _NODES, math.sqrt(1 - correlation**2)
    density = last * _WEIGHTS * np.exp(-(earlier**2) / 2) / math.sqrt(2 * math.pi)

    def excess(z: float) -> float:
        return 2 * density @ ndtr((correlation * earlier - z) / spread) - risk

    return brentq(excess, 0, 40)
