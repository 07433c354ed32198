"""The charts and the table of waves on a split test's page."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from banditfw._core.messages import figure
from banditfw.reports.charts import BLUE, ORANGE, _axes, _chart, _data_uri
from banditfw.reports.drawing import labelled, shortened, styles
from banditfw.reports.split import SplitFindings
from banditfw.reports.summary import DIGITS, Listing

_MAX_LINES = 12  # more arms than this are drawn without a legend
_MAX_ROWS = 2000  # of the table of waves, which then shows the latest


def details(found: SplitFindings) -> dict[str, Any]:
    rate = "rate" if found.conversions else "mean"
    if not found.visitors:
        return {"lifts": None, "shares": None, "rate": rate}
    waves = pd.DataFrame(found.waves)
    waves["date"] = [next(iter(days), None) for days in waves.days]
    seen = waves.visitors / waves.groupby("ticket").visitors.transform("sum")
    rows = [
        [
            f"{x.ticket} ({' to '.join(dict.fromkeys(x.days[:1] + x.days[-1:]))})"
            if x.days
            else x.ticket,
            x.arm,
            f"{x.share:.1%}",
            "" if np.isnan(share) else f"{share:.1%}",
            f"{x.visitors:,}",
            _rate(x.mean, found.conversions),
        ]
        for x, share in zip(found.waves, seen, strict=True)
        if x.share or x.visitors
    ]
    header = ["wave", "arm", "share", "share seen", "visitors", rate]
    return {
        "lifts": None if found.mismatch else _lifts(found),
        "shares": _by_wave(found, waves.assign(seen=seen), "share", "share of the visitors"),
        "rates": _by_wave(found, waves, "mean", rate),
        "rate": rate,
        "waves": Listing("Every wave", header, rows[-_MAX_ROWS:]),
    }


def _rate(mean: float, is_share: bool) -> str:
    return "" if np.isnan(mean) else f"{mean:.2%}" if is_share else figure(mean, digits=DIGITS + 1)


def draw_lifts(ax: Axes, found: SplitFindings) -> None:
    """An end that the data do not give runs off the chart."""
    variants = found.arms[1:]
    lift, low, high = np.array([(x.lift, x.low, x.high) for x in variants]).T
    known = np.r_[0, lift, low, high]
    least, most = (f(known[np.isfinite(known)]) for f in (np.min, np.max))
    edges = np.array([least, most]) + np.array([-0.08, 0.08]) * ((most - least) or 1)
    colours = [
        ORANGE if x.arm == found.winner else BLUE if x.could_be_best else "grey" for x in variants
    ]
    places = range(len(variants))
    labelled(ax, f"lift over {shortened(found.arms[0].arm, 30)}", "")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.hlines(places, np.clip(low, *edges), np.clip(high, *edges), colors=colours, linewidth=2)
    ax.scatter(lift, places, c=colours, zorder=3)
    ax.set_yticks(places, [shortened(x.arm, 20) for x in variants])
    ax.set(xlim=edges, ylim=(len(variants) - 0.5, -0.5))
    if found.relative:
        ax.xaxis.set_major_formatter(PercentFormatter(1))


@_chart
def _lifts(found: SplitFindings) -> str:
    draw_lifts(ax := _axes((4.6, 0.6 + 0.3 * len(found.arms)), "", ""), found)
    return _data_uri(ax)


@_chart
def _by_wave(found: SplitFindings, waves: pd.DataFrame, column: str, label: str) -> str:
    dates = waves.groupby("ticket").date.first()
    is_dated = dates.notna().all() and dates.is_unique and len(dates) > 3
    ax = _axes((4.6, 3.2), "" if is_dated else "wave", label)
    for arm, style in zip(found.arms, styles(), strict=False):
        own = waves[waves.arm == arm.arm]
        x = pd.to_datetime(own.date) if is_dated else own.ticket
        marker = "." if column == "mean" or len(own) == 1 else ""
        ax.plot(x, own[column], marker=marker, label=shortened(arm.arm, 16), **style)
        if "seen" in own:
            ax.plot(x, own.seen, ".", color=style["color"])
    if is_dated:
        ax.xaxis.set_major_locator(AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(DateFormatter("%d %b"))  # type: ignore[no-untyped-call]
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if column == "share":
        ax.set_ylim(-0.03, 1.03)
    if column == "share" or found.conversions:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    if len(found.arms) <= _MAX_LINES:
        ax.legend(
            frameon=False, loc="lower left", bbox_to_anchor=(-0.1, 1), ncols=3, fontsize="small"
        )
    return _data_uri(ax)
