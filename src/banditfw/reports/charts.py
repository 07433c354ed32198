"""The report's charts, each as an SVG image in a data URI."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from banditfw._core.types import Array, Mask
from banditfw.reports.drawing import (
    COLOURS,
    draw_readings,
    draw_target,
    labelled,
    own_style,
    shortened,
)
from banditfw.reports.sample import GroupAnswer
from banditfw.search.model.prediction import Prediction
from banditfw.search.problem.goals import Goal
from banditfw.search.recommend.explanation import BaselineHistory, Validation

BLUE, ORANGE, *_ = COLOURS
_SMALL, _LARGE, _WIDE = (3.1, 2.2), (4.6, 3.2), (7.4, 2.8)
_PANEL, _SQUARE = (3.3, 2.8), (5.4, 4.4)
_MAX_POINTS = 1000  # a scatter with more points is drawn as pixels
# Text stays text, so the browser's fonts draw the scripts that matplotlib's font lacks.
_chart = own_style({"svg.fonttype": "none", "svg.hashsalt": "banditfw"})


class GoalView(NamedTuple):
    """What a trade-off shows along one goal's axis."""

    goal: Goal
    readings: Array
    front: Prediction
    recommended: Array
    current: Array | None


@_chart
def trade_off(x: GoalView, y: GoalView, is_alone: bool) -> str:
    ax = _axes(_SQUARE if is_alone else _PANEL, _titled(x.goal), _titled(y.goal))
    many = x.readings.size > _MAX_POINTS
    ax.plot(x.readings, y.readings, ".", color="grey", alpha=0.35, label="reading", rasterized=many)
    if is_alone:
        ax.hlines(y.front.mean, x.front.low, x.front.high, color=BLUE, alpha=0.25)
        ax.vlines(x.front.mean, y.front.low, y.front.high, color=BLUE, alpha=0.25)
    ax.plot(x.front.mean, y.front.mean, "o", color=BLUE, markersize=4, label="best trade-off")
    if x.current is not None and y.current is not None:
        ax.plot(x.current, y.current, "s", color="black", markersize=8, label="current")
    ax.plot(x.recommended, y.recommended, "D", color=ORANGE, markersize=7, label="recommended")
    draw_target(ax.axvline, x.goal.target)
    draw_target(ax.axhline, y.goal.target)
    if is_alone:
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize="small")
    return _data_uri(ax)


def _titled(goal: Goal) -> str:
    wanted = "near the line" if goal.target is not None else "high" if goal.sign < 0 else "low"
    return f"{shortened(goal.outcome, 16)} (best {wanted})"


@_chart
def response(
    places: Sequence[Any],
    values: Prediction,
    best: int,
    limits: tuple[float, float],
    target: float | None,
    *,
    ordered: bool,
    is_log: bool,
) -> str:
    ax = _axes(_SMALL, "", "")
    x = np.array(places, float) if ordered else np.arange(len(places))
    if is_log:
        ax.set_xscale("log")
    if ordered:
        ax.fill_between(x, values.low, values.high, color=BLUE, alpha=0.18, linewidth=0)
        ax.plot(x, values.mean, color=BLUE)
    else:
        ax.vlines(x, values.low, values.high, color=BLUE, alpha=0.3, linewidth=6)
        ax.plot(x, values.mean, "o", color=BLUE)
        labels = [shortened(place, 12) for place in places]
        is_crowded = len(labels) * max(map(len, labels)) > 30
        ax.set_xticks(x, labels, rotation=60 * is_crowded, fontsize="small")
        ax.set_xlim(-0.6, len(x) - 0.4)
    ax.plot(x[best], values.mean[best], "D", color=ORANGE, clip_on=False, zorder=3)
    draw_target(ax.axhline, target)
    if limits[0] < limits[1]:
        ax.set_ylim(*limits)
    return _data_uri(ax)


class MapSide(NamedTuple):
    name: str
    levels: Array
    labels: Sequence[Any] | None  # a choice's options
    is_log: bool

    def places(self, values: Array) -> Array:
        """Options are drawn in the order of `levels`, and any other not at all."""
        if not self.labels:
            return values
        is_same = values[:, None] == self.levels
        return np.where(is_same.any(axis=1), is_same.argmax(axis=1), np.nan)


@_chart
def contours(sides: Sequence[MapSide], values: Array, goal: Goal, marks: dict[str, Array]) -> str:
    """Draw an outcome over two variables. A choice has no order, so it gets a heat map."""
    ax = _axes(_SQUARE, *(shortened(side.name) for side in sides))
    x, y = (side.places(side.levels) for side in sides)
    colours = "viridis_r" if goal.sign > 0 and goal.target is None else "viridis"
    if any(side.labels for side in sides):
        drawn: Any = ax.pcolormesh(x, y, values, cmap=colours, shading="nearest", rasterized=True)
    else:
        drawn = ax.contourf(x, y, values, 9, cmap=colours)
        if goal.target is not None and np.nanmin(values) < goal.target < np.nanmax(values):
            ax.contour(x, y, values, [goal.target], colors="white", linestyles="--")
    ax.grid(visible=False)
    for side, axis, scale in zip(
        sides, (ax.xaxis, ax.yaxis), (ax.set_xscale, ax.set_yscale), strict=True
    ):
        if side.labels:
            turn = 60 * (axis is ax.xaxis)
            labels = [shortened(label, 14) for label in side.labels]
            axis.set_ticks(range(len(labels)), labels, fontsize="small", rotation=turn)
        elif side.is_log:
            scale("log")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim()[:: -1 if sides[1].labels else 1])
    looks = {
        "run": ("o", "white", 4),
        "current": ("s", "black", 8),
        "recommended": ("D", ORANGE, 8),
    }
    for name, (marker, colour, size) in looks.items():
        if name in marks:
            at = [side.places(column) for side, column in zip(sides, marks[name].T, strict=True)]
            is_run = name == "run"
            style: Any = {"ms": size, "mec": "grey" if is_run else "white", "clip_on": is_run}
            ax.plot(
                *at, marker, color=colour, label=name, rasterized=len(at[0]) > _MAX_POINTS, **style
            )
    ax.figure.colorbar(drawn, ax=ax, label=shortened(goal.outcome))
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize="small")
    return _data_uri(ax)


@_chart
def validation(found: Validation) -> str:
    ax, (mean, low, high) = _axes(_LARGE, "measured", "predicted without it"), found.predicted
    many = mean.size > _MAX_POINTS
    if mean.size <= 100:
        ax.vlines(found.measured, low, high, color=BLUE, alpha=0.25)
    ax.plot(found.measured, mean, ".", color=BLUE, rasterized=many)
    ends = found.measured.min(), found.measured.max()
    ax.plot(ends, ends, "--", color="black", linewidth=0.8)
    return _data_uri(ax)


@_chart
def baseline_history(found: BaselineHistory, outcome: str) -> str:
    dates: Any = [row.date for row in found.rows]
    ax = _axes(_WIDE, "" if all(dates) else "result, in the order of time", shortened(outcome))
    x = dates if all(dates) else np.arange(1, len(dates) + 1)
    many, label = len(x) > _MAX_POINTS, "result, less its setting's effect"
    ax.plot(x, found.measured, ".", color=BLUE, alpha=0.5, label=label, rasterized=many)
    ax.plot(x, found.expected, color=ORANGE, drawstyle="steps-mid", label="baseline")
    if all(dates):
        ax.xaxis.set_major_locator(locator := AutoDateLocator())  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize="small")
    return _data_uri(ax)


@_chart
def progress(
    goal: Goal, readings: Array, failed: Mask, infeasible: Mask, suspect: Mask, n_past: int
) -> str:
    ax = _axes(_LARGE, "", "")
    marks = {"failed": failed, "infeasible": infeasible, "suspect": suspect}
    draw_readings(
        ax, readings, maximize=goal.sign < 0, target=goal.target, name=goal.outcome, **marks
    )
    ax.lines[0].set_rasterized(readings.size > _MAX_POINTS)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    if 0 < n_past < readings.size:
        ax.axvspan(0.5, n_past + 0.5, color="grey", alpha=0.12, label="past results")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(-0.1, 1), ncols=2, fontsize="small")
    return _data_uri(ax)


@_chart
def narrowing(widths: list[tuple[int, float]]) -> str:
    ax = _axes(_LARGE, "values told", "width of the interval")
    ax.plot(*zip(*widths, strict=True), "o-", color=BLUE)
    ax.set_ylim(bottom=0)
    return _data_uri(ax)


@_chart
def intervals(groups: Sequence[GroupAnswer], what: str) -> str:
    names = [group.group for group in groups]
    ax = _axes((_LARGE[0], 0.9 + 0.25 * len(names)), what, "")
    ax.hlines(range(len(names)), *np.transpose(np.array([x.interval for x in groups])), color=BLUE)
    ax.plot(np.array([x.mean for x in groups]), range(len(names)), "o", color=BLUE)
    ax.set_yticks(range(len(names)), [shortened(name, 20) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    return _data_uri(ax)


@_chart
def bounds(amounts: dict[str, float | None], tolerable: float | None) -> str:
    ax = _axes((_LARGE[0], 2.1), "", "")
    for name, amount in reversed((amounts | {"tolerable": tolerable}).items()):
        if amount is not None:
            ax.barh(name, amount, 0.6, color=ORANGE if name == "tolerable" else BLUE)
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.locator_params("x", nbins=3)
    return _data_uri(ax)


def _axes(size: tuple[float, float], x: str, y: str) -> Axes:
    ax = labelled(Figure(figsize=size).add_subplot(), x, y)
    ax.locator_params(nbins=5)
    ax.ticklabel_format(useOffset=False, scilimits=(-5, 12))
    return ax


def _data_uri(ax: Axes) -> str:
    drawn, figure = io.BytesIO(), ax.figure
    assert isinstance(figure, Figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.tight_layout(pad=0.5)
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
