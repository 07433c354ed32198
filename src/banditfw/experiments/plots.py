"""Plots. Each takes matplotlib axes, or makes them, and returns them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.types import Array
from banditfw.allocation.sampling.estimate import Estimate
from banditfw.experiments.drawing import COLOURS, draw_bands, labelled, literal, styles
from banditfw.experiments.rates import spaced
from banditfw.simulation.allocation import AllocationTrace
from banditfw.simulation.trace import Trace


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
    for run in trace if isinstance(trace, Sequence) else [trace]:
        checks.instance("trace", run, Trace, "what simulate returns")
        rounds = spaced(run.losses.size, 1000)
        curves.append(pd.DataFrame({"round": rounds, "regret": run.regret_curve[rounds - 1]}))
    return plot_comparison(pd.concat(curves).assign(learner=label or ""), ax)


def plot_comparison(comparison: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot what `compare` returns: each learner's median regret, in a band over the seeds.

    The band reaches from the 10th to the 90th percentile.

    Examples:
        >>> learners = {"default": lambda seed: bfw.AdaptiveFrankWolfe(bfw.Simplex(2), seed=seed)}
        >>> race = bfw.compare(learners, bfw.LinearLosses([[1, 0]] * 50), seeds=3, workers=1)
        >>> bfw.plot_comparison(race).get_xlabel()
        'round'
    """
    checks.instance("comparison", comparison, pd.DataFrame, "what compare returns")
    return draw_bands(ax, comparison, "learner", "round", "regret")


def plot_allocation(allocation: Estimate | AllocationTrace, ax: Axes | None = None) -> Axes:
    """Plot each stratum's share of the draws beside its share of the population.

    For the result of `simulate_allocation`, plot each arm's share of the draws over time.

    Examples:
        >>> estimate = bfw.stratified_estimate([1, 3, 5, 9], list("aabb"), {"a": 30, "b": 10})
        >>> bfw.plot_allocation(estimate).get_xlabel()
        'stratum'
    """
    if not isinstance(allocation, AllocationTrace):
        checks.instance("allocation", allocation, Estimate, "an Estimate or an AllocationTrace")
        return draw_strata(ax, allocation.strata)
    ax = labelled(ax, "draws", "share of the draws")
    draws = spaced(allocation.arms.size, 300, log=True)
    for arm, style in zip(range(allocation.counts.size), styles(), strict=False):
        so_far = np.searchsorted(np.flatnonzero(allocation.arms == arm), draws)
        ax.semilogx(draws, so_far / draws, label=f"arm {arm}", **style)
    ax.legend(frameon=False)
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
    return draw_readings(ax, result.readings, maximize=False)


def draw_strata(ax: Axes | None, strata: pd.DataFrame) -> Axes:
    ax, place = labelled(ax, "stratum", "share"), np.arange(len(strata))
    sizes = {"population": strata.get("size", strata.get("weight")), "draws": strata["told"]}
    for side, (name, size) in enumerate(sizes.items()):
        shares = size / (size.sum() or 1)
        ax.bar(place + 0.4 * side - 0.2, shares, 0.4, label=name, color=COLOURS[side])
    ax.set_xticks(place, map(literal, strata.index), rotation=90 * (len(strata) > 8))
    ax.legend(frameon=False)
    return ax


def draw_readings(ax: Axes | None, readings: Array, *, maximize: bool) -> Axes:
    ax, trials = labelled(ax, "trial", "value"), np.arange(1, readings.size + 1)
    ax.plot(trials, readings, ".", color=COLOURS[0], alpha=0.5, label="reading")
    best = (np.fmax if maximize else np.fmin).accumulate(readings)
    ax.step(trials, best, where="post", color=COLOURS[1], label="best reading so far")
    if (failed := trials[np.isnan(readings)]).size:
        on_axis = ax.get_xaxis_transform()
        ax.plot(failed, 0.02 + 0 * failed, "x", color="black", transform=on_axis, label="failed")
    ax.legend(frameon=False)
    return ax
