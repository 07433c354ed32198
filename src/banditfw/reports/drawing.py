"""Drawing on axes, in the look that all plots share."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from banditfw._core import checks
from banditfw._core.files import Output, holding, writing
from banditfw._core.types import Array, Mask
from banditfw.search.problem.goals import Goal

# Okabe and Ito's colours, which colour-blind readers can tell apart; the dashes help too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MAX_BARS = 25
PICTURE = Output("a picture of ours", holding(b"matplotlib", within=10**7))
_DASHES = ("-", "--", "-.", ":")
_DRAWING = threading.RLock()


@contextmanager
def own_style(settings: dict[str, Any] | None = None) -> Iterator[None]:
    """Draw for a file of ours with matplotlib's defaults, whatever the user has set.

    Its settings belong to the whole process, so one thread at a time swaps them and puts them back.
    """
    with _DRAWING, matplotlib.style.context(["default", settings or {}]):
        yield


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
    checks.instance("ax", ax, Axes, "matplotlib axes")
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return ax


@contextmanager
def figure_file(path: Path, panels: int = 1) -> Iterator[list[Axes]]:
    """Yield axes, three to a row, and save them afterwards. No window system is involved."""
    across, down = min(panels, 3), math.ceil(panels / 3)
    with writing(path, PICTURE) as draft, own_style():
        figure = Figure(figsize=(1.5 + 5 * across, 4.2 * down), layout="constrained")
        yield [figure.add_subplot(down, across, place + 1) for place in range(panels)]
        figure.savefig(draft, dpi=130)


def draw_bands(
    ax: Axes | None, frame: pd.DataFrame, by: str, x: str, y: str, band: str = "quantiles"
) -> Axes:
    """Draw each group's median and 10th to 90th percentile, or its mean and standard error."""
    ax = labelled(ax, x, y)
    unused = itertools.islice(styles(), len(ax.lines), None)
    for (name, group), style in zip(frame.groupby(by, sort=False), unused, strict=False):
        seeds = group.groupby(x)[y]
        if band == "se":
            low, middle, high = (seeds.mean() + k * seeds.sem().fillna(0) for k in (-1, 0, 1))
        else:
            low, middle, high = map(seeds.quantile, (0.1, 0.5, 0.9))
        ax.plot(middle.index, middle, label=literal(name), **style)
        ax.fill_between(middle.index, low, high, color=style["color"], alpha=0.18, linewidth=0)
    n_named = len(ax.get_legend_handles_labels()[0])
    if 4 < n_named <= 16:  # too many to fit between the curves; more would leave the figure
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    elif 0 < n_named <= 4:
        ax.legend(frameon=False)
    return ax


def shortened(text: object, length: int = 28) -> str:
    """Keep both ends, since long names often differ only in one."""
    whole, half = " ".join(str(text).split()), length // 2
    return literal(whole if len(whole) <= length else f"{whole[:half]}\u2026{whole[-half:]}")


def draw_strata(ax: Axes | None, strata: pd.DataFrame) -> Axes:
    """Draw each stratum's share of the population and of the draws; of many, the largest."""
    sizes = {"population": strata.get("size", strata.get("weight")), "draws": strata["told"]}
    shares = pd.DataFrame({name: x.to_numpy() / (x.sum() or 1) for name, x in sizes.items()})
    names, title = list(strata.index), "stratum"
    if len(shares) > MAX_BARS:
        shares = shares.loc[shares.max(axis=1).nlargest(MAX_BARS).index.sort_values()]
        title = f"the {MAX_BARS} largest of {len(names)} strata"
        names = [names[k] for k in shares.index]
    ax, place = labelled(ax, title, "share"), np.arange(len(shares))
    for side, (name, share) in enumerate(shares.items()):
        ax.bar(place + 0.4 * side - 0.2, share, 0.4, label=name, color=COLOURS[side])
    labels = [shortened(name, 22) for name in names]
    ax.set_xticks(place, labels, rotation=90 * (sum(map(len, labels)) > 50), fontsize="small")
    ax.legend(frameon=False)
    return ax


def draw_target(line: Callable[..., Any], target: float | None) -> None:
    if target is not None:
        line(target, color=COLOURS[2], linestyle="--", linewidth=1)


def draw_readings(
    ax: Axes | None,
    readings: Array,
    *,
    maximize: bool,
    target: float | None = None,
    name: str = "value",
    failed: Mask | None = None,
    infeasible: Mask | None = None,
    suspect: Mask | None = None,
) -> Axes:
    """Draw the readings in order, with the best so far. By default, each NaN has `failed`.

    `infeasible` readings and `suspect` ones (outliers) never count as the best. Outliers are drawn
    at the top edge, so that they do not flatten the rest.
    """
    ax = labelled(ax, "trial", shortened(name))
    trials = np.arange(1, readings.size + 1)
    lost = trials[np.isnan(readings) if failed is None else failed]
    on_axis = ax.get_xaxis_transform()
    readings = readings if suspect is None else np.where(suspect, np.nan, readings)
    usable = readings if infeasible is None else np.where(infeasible, np.nan, readings)
    ax.plot(trials, usable, ".", color=COLOURS[0], alpha=0.5, label="reading")
    if infeasible is not None and infeasible.any():
        ax.plot(trials[infeasible], readings[infeasible], "+", color="grey", label="not allowed")
    best = (np.fmax if maximize else np.fmin).accumulate(usable)
    if target is not None:
        gaps = np.nan_to_num(Goal(name, target=target).losses(usable), nan=np.inf)
        best = usable[np.maximum.accumulate((trials - 1) * (gaps == np.minimum.accumulate(gaps)))]
        draw_target(ax.axhline, target)
    ax.step(trials, best, where="post", color=COLOURS[1], label="best reading so far")
    if suspect is not None and (x := trials[suspect]).size:
        ax.plot(x, 0.98 + 0 * x, "^", color="black", transform=on_axis, label="set aside")
    if lost.size:
        ax.plot(lost, 0.02 + 0 * lost, "x", color="black", transform=on_axis, label="failed")
    ax.legend(frameon=False)
    return ax
