"""Plots. Each takes matplotlib axes, or makes them, and returns them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw.reports.drawing import draw_bands, draw_readings, draw_strata
from banditfw.research.simulate import Trace, spaced
from banditfw.research.simulate_allocation import AllocationTrace
from banditfw.sampling.estimate.estimate import Estimate


def plot_trace(
    trace: Trace | Sequence[Trace], ax: Axes | None = None, *, label: str | None = None
) -> Axes:
    """Plot the regret of a run over time. Given runs for several seeds, plot their band.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(2), seed=0)
        >>> trace = bfw.simulate(learner, bfw.LinearLosses([[1, 0]] * 50))
        >>> bfw.plot_trace(trace).get_ylabel()
        'regret'
    """
    curves = []
    for run in _runs("trace", trace, Trace, "what simulate returns"):
        rounds = spaced(run.losses.size, 1000)
        curves.append(pd.DataFrame({"round": rounds, "regret": run.regret_curve[rounds - 1]}))
    return plot_comparison(pd.concat(curves).assign(learner=label or ""), ax)


def plot_comparison(
    comparison: pd.DataFrame,
    ax: Axes | None = None,
    *,
    band: str = "quantiles",
    x: str = "round",
    y: str = "regret",
) -> Axes:
    """Plot what `compare` returns: each learner's regret, in a band over the seeds.

    Args:
        comparison: The result of `compare`.
        ax: Where to draw.
        band: With "quantiles" the line is the median, and the band reaches from the 10th to the
            90th percentile. With "se" they are the mean, and one standard error on either side.
        x: "round", "seconds", "oracle_calls" or "evaluations". Each round is drawn at the median
            of its seeds.
        y: The column to draw, such as "loss".

    Examples:
        >>> learners = {"default": lambda seed: bfw.AdaptiveFrankWolfe(bfw.Simplex(2), seed=seed)}
        >>> race = bfw.compare(learners, bfw.LinearLosses([[1, 0]] * 50), seeds=3, workers=1)
        >>> bfw.plot_comparison(race).get_xlabel()
        'round'
    """
    checks.instance("comparison", comparison, pd.DataFrame, "what compare returns")
    if absent := [name for name in ("learner", "round", x, y) if name not in comparison]:
        raise ValueError(
            f"comparison must be what compare returns, but has no column {absent[0]!r}"
        )
    if band not in ("quantiles", "se"):
        raise ValueError(f"band must be 'quantiles' or 'se', not {band!r}")
    rounds = comparison.groupby(["learner", "round"], sort=False)
    placed = comparison.assign(**{x: rounds[x].transform("median")})
    return draw_bands(ax, placed, "learner", x, y, band)


def plot_allocation(
    allocation: Estimate | AllocationTrace | Sequence[AllocationTrace], ax: Axes | None = None
) -> Axes:
    """Plot each stratum's share of the draws beside its share of the population.

    For the result of `simulate_allocation`, plot each arm's share of the draws over time; for
    several, their band.

    Examples:
        >>> estimate = bfw.stratified_estimate([1, 3, 5, 9], list("aabb"), {"a": 30, "b": 10})
        >>> bfw.plot_allocation(estimate).get_xlabel()
        'stratum'
    """
    if isinstance(allocation, Estimate):
        return draw_strata(ax, allocation.strata)
    curves, share = [], "share of the draws"
    expected = "an Estimate or an AllocationTrace"
    for run in _runs("allocation", allocation, AllocationTrace, expected):
        draws = spaced(run.arms.size, 300, log=True)
        for arm in range(run.counts.size):
            so_far = np.searchsorted(np.flatnonzero(run.arms == arm), draws)
            curve = {"arm": f"arm {arm}", "draws": draws, share: so_far / draws}
            curves.append(pd.DataFrame(curve))
    ax = draw_bands(ax, pd.concat(curves), "arm", "draws", share)
    ax.set_xscale("log")
    return ax


def plot_optimization(result: OptimizeResult, ax: Axes | None = None) -> Axes:
    """Plot the readings of `minimize` or of `Optimizer.result()`, and the best one so far.

    Examples:
        >>> result = bfw.minimize(lambda x: (x[0] - 0.2) ** 2, bfw.Simplex(2), seed=0)
        >>> bfw.plot_optimization(result).get_xlabel()
        'trial'
    """
    checks.instance("result", result, OptimizeResult, "what minimize returns")
    if "readings" not in result:
        raise ValueError("this result has no readings to plot: a run with jac keeps none")
    return draw_readings(ax, result.readings, maximize=result.get("maximize", False))


def _runs(name: str, given: Any, kind: type, example: str) -> Sequence[Any]:
    runs = given if isinstance(given, Sequence) and given else [given]
    for run in runs:
        checks.instance(name, run, kind, example)
    return runs
