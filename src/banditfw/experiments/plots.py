"""Plots. Each takes matplotlib axes, or makes them, and returns them."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from banditfw._core import checks
from banditfw._core.files import replacing
from banditfw.allocation.sampling.estimate import Estimate
from banditfw.simulation.allocation import AllocationTrace

# Okabe and Ito's colours, which colour-blind readers can tell apart; the dashes help too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")


def styles() -> Iterator[dict[str, Any]]:
    for colour, dashes in zip(itertools.cycle(COLOURS), itertools.cycle(_DASHES)):
        yield {"color": colour, "linestyle": dashes}


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's text as mathematics, or hiding it from a legend."""
    escaped = str(text).replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped


def labelled(ax: Axes | None, x: str, y: str) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return ax


@contextmanager
def figure_file(path: Path, panels: int = 1) -> Iterator[list[Axes]]:
    """Yield axes side by side, and save them afterwards. No window system is involved."""
    figure = Figure(figsize=(1.5 + 5 * panels, 4.2), layout="constrained")
    yield list(figure.subplots(1, panels, squeeze=False)[0])
    with replacing(path) as draft:
        figure.savefig(draft, dpi=130)


def draw_bands(ax: Axes, frame: pd.DataFrame, by: str, x: str, y: str) -> None:
    """Draw each group's median over seeds, in a band from the 10th to the 90th percentile."""
    for (name, group), style in zip(frame.groupby(by, sort=False), styles(), strict=False):
        spread = group.groupby(x)[y].quantile([0.1, 0.5, 0.9]).unstack()
        ax.plot(spread.index, spread[0.5], label=literal(name), **style)
        ax.fill_between(
            spread.index, spread[0.1], spread[0.9], color=style["color"], alpha=0.18, linewidth=0
        )
    ax.legend(frameon=False)


def plot_allocation(allocation: Estimate | AllocationTrace, ax: Axes | None = None) -> Axes:
    """Plot each stratum's share of the draws beside its share of the population.

    For the result of `simulate_allocation`, plot each arm's share of the draws over time.

    Examples:
        >>> estimate = bfw.stratified_estimate([1, 3, 5, 9], list("aabb"), {"a": 30, "b": 10})
        >>> bfw.plot_allocation(estimate).get_xlabel()
        'stratum'
    """
    if isinstance(allocation, AllocationTrace):
        ax = labelled(ax, "draws", "share of the draws")
        draws = np.unique(np.geomspace(1, allocation.arms.size, 300).round().astype(int))
        for arm, style in zip(range(allocation.counts.size), styles(), strict=False):
            so_far = np.searchsorted(np.flatnonzero(allocation.arms == arm), draws)
            ax.semilogx(draws, so_far / draws, label=f"arm {arm}", **style)
    else:
        checks.instance("allocation", allocation, Estimate, "an Estimate or an AllocationTrace")
        ax, strata = labelled(ax, "stratum", "share"), allocation.strata
        place = np.arange(len(strata))
        for side, (name, size) in enumerate(
            (("population", strata.iloc[:, 0]), ("draws", strata["told"]))
        ):
            ax.bar(
                place + 0.4 * side - 0.2, size / size.sum(), 0.4, label=name, color=COLOURS[side]
            )
        ax.set_xticks(place, map(literal, strata.index), rotation=90 * (len(strata) > 8))
    ax.legend(frameon=False)
    return ax


def plot_comparison(comparison: pd.DataFrame, ax: Axes | None = None) -> Axes:
    ax = labelled(ax, "round", "regret")
    draw_bands(ax, comparison, "learner", "round", "regret")
    return ax
