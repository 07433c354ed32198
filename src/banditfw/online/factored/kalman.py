"""The compiled update of thin factors by one entry: a Kalman filter with diagonal covariances.

An entry is the inner product of its row's and its column's factors, plus noise. Each number in the
factors has a mean and a variance, and moves against the entry's error in proportion to that
variance. So a row that is seldom seen takes long steps, and a busy one short steps. This is
a decoupled extended Kalman filter.

A plain filter grows too sure of itself, since the factors against which a row learnt were still
wrong themselves, and since the matrix may drift. That shows as errors which point the way that the
row has been moving. Their correlation with those moves sets the rate at which variances grow again.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import compiled, elementwise, prefetch, summed
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import dot, fill, weighted_dot
from banditfw.online.factored.side import (
    CORRELATION,
    INFLATION,
    MEAN,
    PRIOR_PRECISION,
    TREND,
    VARIANCE,
    Side,
    start_row,
)
from banditfw.online.tuning import FilterTuning

# The places within `State.regression` and `State.totals`.
WEIGHT, CROSS, SQUARE = range(3)
(
    NOISE,  # its variance
    LEAST_NOISE,  # since the last refit
    INTERCEPT,
    INFORMATION,  # the intercept's precision
    N_ROWS,  # and columns, that have had an entry
    N_ENTRIES,
    MEMORY,  # the entries, less what has been forgotten
    UNTIL_REFIT,
    LIMIT,  # the squared z-score at which errors are clipped, less the least such
    IN_BLOCK,  # the entries of the current block, over which the others are summed
    N_CUT,
    ERRORS,
    SQUARES,
    GAINS,
    PRECISIONS,
) = range(N_TOTALS := 15)

TINY = 1e-290  # the least variance of the noise, whose inverse must be finite
# In a table of over _CACHED numbers, rows are prefetched _AHEAD entries early.
_CACHED, _AHEAD = 2**17, 8


class State(NamedTuple):
    left: Side
    right: Side
    # The sums for regressing the entries on each factor's out-of-sample prediction.
    regression: Array
    totals: Array
    stream: RandomStream
    n_offsets: int  # the first so many factors are 1 on one side
    tuned: FilterTuning


def predict(state: State, weights: Array, rows: Indices, columns: Indices, out: Array) -> None:
    for t in range(out.size):
        u, v = state.left.rows[rows[t]], state.right.rows[columns[t]]
        out[t] = state.totals[INTERCEPT] + weighted_dot(weights, u[MEAN], v[MEAN])


def learn(state: State, rows: Indices, columns: Indices, values: Array) -> int:
    """Take in entries until a refit is due, and return how many.

    The result does not depend on how the entries are split into calls.
    """
    totals, start = state.totals, 0
    while start < values.size and totals[UNTIL_REFIT] > 0:
        size = int(min(state.tuned.block, 1 + totals[N_ENTRIES] // 4))
        stop = min(values.size, start + size - int(totals[IN_BLOCK]))
        update(state, rows[start:stop], columns[start:stop], values[start:stop])
        totals[IN_BLOCK] += stop - start
        if totals[IN_BLOCK] == size:
            _adapt(state)
        start = stop
    return start


@compiled
def update(state: State, rows: Indices, columns: Indices, values: Array) -> None:
    totals, fit, a, b = state.totals, state.regression, state.left.shared, state.right.shared
    noise, intercept, limit = (
        totals[NOISE],
        totals[INTERCEPT],
        state.tuned.huber_z_squared + totals[LIMIT],
    )
    errors, squares = totals[ERRORS], totals[SQUARES]
    gains, precisions = totals[GAINS], totals[PRECISIONS]
    is_large = state.left.rows.size + state.right.rows.size > _CACHED
    for t in range(values.size):
        if is_large and t + _AHEAD < values.size:
            prefetch(state.left.rows[rows[t + _AHEAD]], state.right.rows[columns[t + _AHEAD]])
        i, j = np.uint32(rows[t]), np.uint32(columns[t])  # unsigned, which spares a test
        if state.left.counts[i] == 0:
            start_row(state.left, i, state.n_offsets, state.tuned.initial_scale, state.stream)
            totals[N_ROWS] += 1
        state.left.counts[i] += 1
        if state.right.counts[j] == 0:
            start_row(state.right, j, state.n_offsets, state.tuned.initial_scale, state.stream)
            totals[N_ROWS] += 1
        state.right.counts[j] += 1
        u, v = state.left.rows[i], state.right.rows[j]
        error = values[t] - intercept - dot(u[MEAN], v[MEAN])
        variance = _variance(u[MEAN], u[VARIANCE], v[MEAN], v[VARIANCE])
        precision = 1 / (noise + variance)
        square = precision * error * error
        if square > limit:  # as in Huber's loss
            precision, square = precision * math.sqrt(limit / square), limit
            totals[N_CUT] += 1
        left = u[MEAN], u[VARIANCE], u[TREND], a[CORRELATION]
        right = v[MEAN], v[VARIANCE], v[TREND], b[CORRELATION]
        constants = a[INFLATION], a[PRIOR_PRECISION], b[INFLATION], b[PRIOR_PRECISION]
        _step((*left, *right, fit[CROSS], fit[SQUARE], *constants), (error, precision))
        errors, squares = errors + precision * error, squares + square
        gains, precisions = gains + precision * variance, precisions + precision
    totals[ERRORS], totals[SQUARES] = errors, squares
    totals[GAINS], totals[PRECISIONS] = gains, precisions


@summed
def _variance(u: Array, p: Array, v: Array, q: Array) -> Array:
    """Sum the variances of products of independent numbers: means u, v and variances p, q."""
    return p * (v * v + q) + q * u * u


@elementwise
def _step(arrays: Any, numbers: Any) -> Any:
    left, right, (cross, square) = arrays[:4], arrays[4:8], arrays[8:10]
    error, precision = numbers
    term = left[MEAN] * right[MEAN]
    return (
        *_row_step(left, arrays[10:12], right[MEAN], error, precision),
        *_row_step(right, arrays[12:], left[MEAN], error, precision),
        cross + precision * term * (error + term),
        square + precision * term * term,
    )


def _row_step(row: Any, constants: Any, other: Any, error: Any, precision: Any) -> Any:
    (mean, variance, trend, correlation), (inflation, prior_precision) = row, constants
    gain, foreseen = variance * other * precision, trend * other
    variance = variance - variance * gain * other
    growth = inflation - inflation * variance * prior_precision  # which ends at the prior
    return (
        mean + gain * error,
        variance + variance * growth,
        trend + gain * (error - foreseen - foreseen),  # it forgets twice as fast as the mean
        correlation + precision * error * foreseen,
    )


@compiled
def _adapt(state: State) -> None:
    """Estimate from a block what all entries share."""
    totals, tuned = state.totals, state.tuned
    n = totals[IN_BLOCK]
    # Large errors that keep coming, such as rare clicks, are real. So the limit follows a quantile,
    # ever further out, and the heavier the tail is, the longer the noise is averaged.
    limit, allowed = (
        tuned.huber_z_squared + totals[LIMIT],
        n / math.sqrt(64 * (totals[N_ENTRIES] + n)),
    )
    totals[LIMIT] = max(
        limit * min((1 + totals[N_CUT]) / (1 + allowed), 4.0) - tuned.huber_z_squared, 0.0
    )
    # Scale the noise so that the squared errors average their variance. It falls by half at most.
    change = max(totals[SQUARES] / n, 0.5 if totals[GAINS] < tuned.max_gain * n else 1.0)
    if change < 1:
        change = 1 - (1 - change) * min(tuned.block / (4 * limit), 1.0)
    totals[NOISE] = max(totals[NOISE] * change, TINY)
    if state.n_offsets:
        totals[INFORMATION] += totals[PRECISIONS]
        totals[INTERCEPT] += totals[ERRORS] / totals[INFORMATION]
    share = n / (n + totals[N_ROWS])  # so that the inflation rests on about one entry from each row
    least = -0.1 * totals[GAINS] / n  # a variance that fell any faster could freeze its row
    for shared in (state.left.shared, state.right.shared):
        for a in range(shared.shape[1]):
            wanted = min(max(tuned.inflation * shared[CORRELATION, a] / n, -0.5), 0.5)
            inflation = shared[INFLATION, a] + share * (wanted - shared[INFLATION, a])
            shared[INFLATION, a] = max(inflation, least)
    fill(state.left.shared[CORRELATION], 0.0)
    fill(state.right.shared[CORRELATION], 0.0)
    totals[N_ENTRIES] += n
    totals[MEMORY] += n
    if n < tuned.block or totals[NOISE] < totals[LEAST_NOISE]:  # a short block shows too little
        totals[LEAST_NOISE] = totals[NOISE]
    has_jumped = totals[NOISE] > tuned.jump * totals[LEAST_NOISE]
    totals[UNTIL_REFIT] = 0 if has_jumped else totals[UNTIL_REFIT] - n
    fill(totals[IN_BLOCK:], 0.0)
    weigh(state)


@compiled
def weigh(state: State) -> None:
    """Give each factor the weight that best predicted new entries, so that spare ones do no harm.

    A factor must earn its weight, whereas an offset counts in full until that is seen to be wrong.
    """
    regression = state.regression
    for a in range(regression.shape[1]):
        cross, square = regression[CROSS, a], regression[SQUARE, a]
        if a < state.n_offsets:
            slope = (cross + 1) / (square + 1)
        else:
            slope = cross / square - state.tuned.significance / cross if cross > 0 else 0.0
        regression[WEIGHT, a] = min(max(slope, 0.0), 1.0)
