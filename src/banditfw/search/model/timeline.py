"""When each trial was run, as far as its date or its batch tells.

The order of past results says nothing unless the problem drifts: people sort sheets by result.
"""

import datetime
import math
from collections.abc import Hashable, Sequence

import numpy as np

from banditfw._core.types import Array
from banditfw.search.gaussian_process.baseline import Times
from banditfw.search.trials import TrialRecord

_DAY = datetime.timedelta(days=1)


def in_order(rows: Sequence[TrialRecord], drifting: bool) -> tuple[list[TrialRecord], Times]:
    """Sort rows by time, and return their times. Those without one come first."""
    days = np.array([day_of(row.date) if row.date else math.nan for row in rows])
    turns = _turns(rows, drifting)
    if is_dated := bool(np.isfinite(days).any()):
        time = np.where(np.isnan(days), _estimated_days(turns, days), days)
    else:
        time = turns
    asked = {row.batch for row in rows if row.asked is not None} - {None}
    past = np.array([row.asked is None and row.batch not in asked for row in rows], float)
    # The order in which dated history was entered must not matter, even within a day.
    ties = [
        np.nansum([*row.outcomes.values()]) if row.date and row.asked is None else 0.0
        for row in rows
    ]
    order = np.lexsort([np.array(ties), np.nan_to_num(time, nan=-math.inf)])
    rows, codes = [rows[k] for k in order.tolist()], dict[Hashable, int]()
    batches = np.array([codes.setdefault(batch_of(row), len(codes)) for row in rows], float)
    day = np.floor(time[order]) if is_dated else np.full(len(rows), math.nan)
    return rows, Times.of(batches, time[order], day, past[order])


def day_of(date: datetime.datetime) -> float:
    return (date - datetime.datetime.min) / _DAY


def batch_of(row: TrialRecord) -> Hashable:
    """The day on which a trial was run says more than the call that asked for it."""
    if row.date and (row.asked is not None or row.batch is None):
        return row.date.date()
    return ("alone", row.id) if row.batch is None else row.batch


def _turns(rows: Sequence[TrialRecord], drifting: bool) -> Array:
    """Rank the batches. Numbered past ones stand in their own order, where they were entered."""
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


def _estimated_days(turns: Array, days: Array) -> Array:
    """Place undated batches between the dated ones, or beyond them at the usual interval."""
    known, both = np.unique(np.floor(days[np.isfinite(days)])), np.isfinite(turns + days)
    gap = float(np.median(np.diff(known))) if known.size > 1 else 1.0
    anchors, first = np.unique(turns[both], return_index=True)
    dates = days[both][first]
    if not anchors.size:
        anchors, dates = np.array([-1.0]), known[-1:]
    beyond = turns - np.clip(turns, anchors[0], anchors[-1])
    return np.interp(turns, anchors, dates) + gap * beyond
