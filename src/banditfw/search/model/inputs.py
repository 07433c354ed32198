"""The models' inputs: each trial's scaled coordinates, and when it was run."""

import datetime
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.gp.baseline import Times
from banditfw.search.gp.chain import Coordinates
from banditfw.search.gp.warps import InputWarp
from banditfw.search.problem.problem import Problem
from banditfw.search.space.region import POOL
from banditfw.search.space.variables import Choice, Variable, log_share
from banditfw.search.trials import TrialRecord

# The rows of covariates for the current setting and for today, after the trials' own.
CURRENT, NOW = -2, -1
# The kinds of carry-over: the dates until a setting acts, and the share that its stock keeps.
_DELAYS = np.repeat(range(3), [10, 3, 3])
_DECAYS = 1 - 0.75 ** np.r_[0:10, np.tile([1, 3, 6], 2)]
_DAY = datetime.timedelta(days=1)


class Covariate(NamedTuple):
    """A coordinate that the rows recorded, but that a trial does not choose."""

    values: Array  # in each row, and then in `CURRENT` and `NOW`
    unordered: bool = False
    log_share: float = 0.0
    offset: float = 0.0


class InputScaler:
    """Maps each range to [0, 1], and appends the covariates and the descriptors of options.

    Covariates are the context, any variable that has since been dropped, and the rows' order under
    drift. Predictions hold them at their present values, so their effects are not credited to the
    variables. A choice with descriptors keeps its own coordinate too, for what they leave out.
    """

    def __init__(
        self, problem: Problem, rows: list[TrialRecord], points: Array, context: Mapping[str, Any]
    ) -> None:
        ranges = problem.layout.ranges
        self._variables = {name: problem.recorded[name] for name in problem.context_variables}
        self._lower, self.unordered = ranges.lower, ranges.unordered
        # A variable that is pinned has no range of its own, but earlier rows may have varied it.
        spread = abs(points - ranges.lower).max(axis=0, initial=0)
        self.width = np.where((ranges.upper == ranges.lower) & (spread > 0), spread, ranges.width)
        settings = [*(row.setting for row in rows), context, context]
        covariates = [_context(name, x, settings) for name, x in self._variables.items()]
        covariates += _dropped_variables(problem, rows)
        if problem.assumed.drifting:
            span = 2 ** math.ceil(math.log2(max(len(rows), 32)))
            covariates.append(Covariate(np.r_[: len(rows) + 1, len(rows)] / span))
        self.has_covariates = bool(covariates)
        self._context = np.array([x.values for x in covariates]).T
        self._features = problem.features
        widths = [*self.width, *(x._grid[1] or 1.0 for x in self._variables.values())]
        self._n_places = {j: widths[j] for j in self._features}
        self.coordinates = self._with_descriptors(_coordinates(problem, self.width, covariates))
        # A trial chooses its variables and, through an option, that option's descriptors.
        self.n_chosen = self.coordinates.owners.size - len(covariates)

    def transform(self, points: Array, rows: Any = None) -> Array:
        """Scale points, in the context of these rows or else in the present one."""
        return self._described(self._scaled(points, rows))

    def _scaled(self, points: Array, rows: Any = None) -> Array:
        scaled = (points - self._lower) / self.width
        if not self.has_covariates:
            return scaled
        rows = np.full(len(points), NOW if rows is None else rows)
        return np.hstack([scaled, self._context[rows]])

    def _described(self, scaled: Array) -> Array:
        if not self._features:
            return scaled
        first = np.append(self._lower, [0] * len(self._variables))
        places = {j: np.rint(first[j] + scaled[:, j] * n) for j, n in self._n_places.items()}
        return np.hstack([scaled, *(self._features[j][x.astype(int)] for j, x in places.items())])

    def _with_descriptors(self, plain: Coordinates) -> Coordinates:
        feasible = self._described(plain.feasible)
        n = feasible.shape[1] - plain.owners.size
        owners = np.append(plain.owners, plain.owners.size + np.arange(n))
        offsets = np.pad(plain.offsets, [(0, 0), (0, n)])
        return Coordinates(np.pad(plain.unordered, (0, n)), offsets, owners, feasible)

    def inverse(self, scaled: Array) -> Array:
        return self._lower + scaled[:, : self.width.size] * self.width

    def in_contexts(self, points: Array, contexts: Sequence[Mapping[str, Any]]) -> Array:
        """Scale points, each in a context of its own."""
        scaled = self._scaled(points)
        for j, (name, variable) in enumerate(self._variables.items(), self.width.size):
            scaled[:, j] = _context(name, variable, contexts).values
        return self._described(scaled)

    def gaps(self, point: Array, row: int, other: Array) -> tuple[float, float]:
        """Return how far a row lies from another point, and its context from the present one.

        Each is the largest share of a range, in the logarithm where that may be the scale.
        """
        unordered, offsets, *_ = self.coordinates
        warp = InputWarp(offsets[1])
        a, b = warp(self.transform(np.array([point, other]), [row, NOW])) / warp(np.ones(1))
        gaps, d = np.where(unordered, a != b, abs(a - b)), self.width.size
        return gaps[:d].max(), gaps[d : d + len(self._variables)].max(initial=0)

    def per_variable(self, gradients: Array) -> Array:
        return gradients[:, : self.width.size] / self.width


def _coordinates(problem: Problem, width: Array, covariates: list[Covariate]) -> Coordinates:
    ranges = problem.layout.ranges
    unordered = np.append(ranges.unordered, [x.unordered for x in covariates]) > 0
    shares = np.append(ranges.log_share, [x.log_share for x in covariates])
    offsets = np.append(ranges.lower / width, [x.offset for x in covariates])
    amounts = np.append(problem.layout.amounts, [False] * len(covariates))
    given, optional = (shares == 1) * offsets, np.where(shares > 0, offsets, 0)
    is_amount = (amounts > 0) & (shares == 0)
    optional[is_amount] = tuning.GP.amount_offset
    owners = np.where(is_amount, is_amount.argmax(), np.arange(shares.size))
    pool = problem.layout.whole.pool
    pool = pool[np.random.default_rng(0).permutation(len(pool))[:POOL]]
    spans = np.tile(np.linspace(0, 1, len(pool))[:, None], len(covariates))
    feasible = np.hstack([(pool - ranges.lower) / width, spans])
    return Coordinates(unordered, np.array([given, optional]), owners, feasible)


def stocks(points: Array, days: Array, carries: Mask) -> Array:
    """Return the points under each kind of carry-over, the first being none.

    A stock keeps a share of itself from one date to the next, and takes the rest from that date's
    setting. So a setting that is held becomes its own stock. Only a series has stocks: where most
    dates have several settings, none of them leads to the next.
    """
    is_dated = np.isfinite(days)
    dates, places = np.unique(days[is_dated], return_inverse=True)
    dated = points[is_dated]
    if dates.size < 3 or len(np.unique(np.c_[places, dated], axis=0)) > 1.5 * dates.size:
        return points[None]
    gaps = np.diff(dates, prepend=dates[0]) / np.median(np.diff(dates))
    kept = _DECAYS[:, None] ** gaps[:, None, None] * carries * (_DECAYS[:, None] > 0)
    means = np.transpose([np.bincount(places, x) for x in dated.T] / np.bincount(places))
    before = np.tile(means[0], (dates.size, _DECAYS.size, 1))
    for k in range(1, dates.size):
        before[k] = means[k - 1] + kept[k - 1] * (before[k - 1] - means[k - 1])
    found = np.tile(points, (_DECAYS.size, 1, 1))
    # Under a delay, a date has the stock that was left by an earlier one.
    late = np.flatnonzero(_DELAYS)
    earlier = np.maximum(np.arange(dates.size)[:, None] + 1 - _DELAYS[late], 0)
    before[:, late], kept[:, late] = before[earlier, late], carries
    found[:, is_dated] += (kept[places] * (before[places] - dated[:, None])).swapaxes(0, 1)
    return found


def _context(name: str, variable: Variable, settings: Sequence[Mapping[str, Any]]) -> Covariate:
    """Return a context variable as a model input. A missing value gets the middle of its range."""
    (lower, upper, *_), encode = variable._grid, variable._encode
    middle, width = (lower + upper) / 2, upper - lower or 1.0
    values = np.array([encode(name, x[name]) if name in x else middle for x in settings])
    is_choice = isinstance(variable, Choice)
    return Covariate((values - lower) / width, is_choice, log_share(variable), lower / width)


def _dropped_variables(problem: Problem, rows: list[TrialRecord]) -> Iterator[Covariate]:
    for name, held in problem.retired.held.items():
        settings = [*(row.setting for row in rows), problem.options.x0 or {}, {}]
        variable = problem.retired.variables[name]
        encode = variable._encode
        values = np.array([encode(name, setting.get(name, held)) for setting in settings])
        if width := np.ptp(values):
            yield Covariate((values - values.min()) / width, isinstance(variable, Choice))


def in_order(rows: Sequence[TrialRecord], drifting: bool) -> tuple[list[TrialRecord], Times]:
    """Sort rows by time, and return their times. Those without one come first.

    The order in which past results were entered counts only under drift, since people sort sheets
    by result.
    """
    days = np.array([day_of(row.date) if row.date else math.nan for row in rows])
    order_of_batch = _batch_order(rows, drifting)
    if is_dated := bool(np.isfinite(days).any()):
        time = np.where(np.isnan(days), _estimated_days(order_of_batch, days), days)
    else:
        time = order_of_batch
    asked = {row.batch for row in rows if row.asked is not None} - {None}
    past = np.array([row.asked is None and row.batch not in asked for row in rows], float)
    # The order in which dated history was entered must not matter, even within a day.
    ties = [
        np.nansum([*row.outcomes.values()]) if row.date and row.asked is None else 0.0
        for row in rows
    ]
    order = np.lexsort([np.array(ties), np.nan_to_num(time, nan=-math.inf)])
    rows = [rows[k] for k in order.tolist()]
    codes = dict[Hashable, int]()
    batches = np.array([codes.setdefault(batch_of(row), len(codes)) for row in rows], float)
    day = np.floor(time[order]) if is_dated else np.full(len(rows), math.nan)
    return rows, Times.of(batches, time[order], day, past[order])


def day_of(date: datetime.datetime) -> float:
    return (date - datetime.datetime.min) / _DAY


def batch_of(row: TrialRecord) -> Hashable:
    """Return a trial's batch: the day on which it was run, or else the call that asked for it."""
    if row.date and (row.asked is not None or row.batch is None):
        return row.date.date()
    return ("alone", row.id) if row.batch is None else row.batch


def _batch_order(rows: Sequence[TrialRecord], drifting: bool) -> Array:
    """Rank the batches. Numbered past ones keep their own order, at the place of their entry."""
    places: dict[Hashable, tuple[int, int, float]] = {}
    keys, n_asked = [], 0
    for row in rows:
        keys.append(key := row.id + 0.5 if row.batch is None else row.batch)
        if key in places:
            continue
        if row.asked is not None:
            n_asked += 1
            places[key] = n_asked, 0, 0
        elif isinstance(key, int) or drifting:
            places[key] = n_asked, 1, key if isinstance(key, int) else row.id
    ranks = {key: rank for rank, key in enumerate(sorted(places, key=places.__getitem__))}
    return np.array([ranks.get(key, math.nan) for key in keys], float)


def _estimated_days(order_of_batch: Array, days: Array) -> Array:
    """Place undated batches between the dated ones, or beyond them at the usual interval."""
    known = np.unique(np.floor(days[np.isfinite(days)]))
    both = np.isfinite(order_of_batch + days)
    gap = float(np.median(np.diff(known))) if known.size > 1 else 1.0
    anchors, first = np.unique(order_of_batch[both], return_index=True)
    dates = days[both][first]
    if not anchors.size:
        anchors, dates = np.array([-1.0]), known[-1:]
    beyond = order_of_batch - np.clip(order_of_batch, anchors[0], anchors[-1])
    return np.interp(order_of_batch, anchors, dates) + gap * beyond
