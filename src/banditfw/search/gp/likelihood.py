"""The marginal likelihood, and Metropolis steps on it, as compiled loops."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import compiled
from banditfw._core.types import Array, Indices, Mask
from banditfw.search.gp.kernel import RATE, SHARES, covariance_row, norms

LEVEL_VARIANCE = 1.0  # the prior variance of the constant that the values vary about
JITTER = 1e-7
N_TERMS = 7
# The places of the hyperparameters. The kernel's are followed by a relevance for each coordinate,
# then a decay for each, and then a switch of each one's input warp.
NOISE, NUGGET, OUTPUT_WARP, BASELINE = range(4)
SIGNAL, SPARSITY, KERNEL = range(BASELINE + N_TERMS, BASELINE + N_TERMS + 3)
RELEVANCE = KERNEL + SHARES
REACH = 7.0  # a table of the prior runs over so many standard deviations on either side


class Inputs(NamedTuple):
    columns: Array  # by input warp, decay, coordinate and reading
    gains: Array  # by decay and coordinate: a setting's variance over that of its stock
    unordered: Mask
    owners: Indices  # the coordinate whose switch decides on each one's input warp
    baseline: Array  # each term's covariance of the readings


class Outputs(NamedTuple):
    """The readings under each output warp, a row each."""

    values: Array
    scales: Array  # the factor on the noise variance
    extra: Array  # the variance of the outliers
    log_jacobian: Array
    max_noise: Array  # beyond this, a warp bends too much within the noise


class ChainState(NamedTuple):
    normals: Array
    values: Array  # the hyperparameters that those stand for
    kernel: Array
    columns: Array
    signal: Array  # the kernel's covariance of the readings, below the diagonal
    factor: Array  # the Cholesky factor of their whole covariance, above the whitened readings
    work: Array


@compiled
def _look_up(table: Array, normal: float) -> float:
    place = (min(max(normal / REACH, -1.0), 0.999) + 1) / 2 * (table.size - 1)
    below = int(place)
    return table[below] + (place - below) * (table[below + 1] - table[below])


@compiled
def _update_signal(state: ChainState, inputs: Inputs) -> None:
    values, kernel, columns = state.values, state.kernel, state.columns
    d, n = columns.shape
    total = 0.0
    for j in range(d):
        kernel[SHARES + j] = max(values[RELEVANCE + j] + values[SPARSITY], 0.0) ** 2
        total += kernel[SHARES + j]
        warp, decay = values[RELEVANCE + 2 * d + inputs.owners[j]], values[RELEVANCE + d + j]
        column = inputs.columns[int(warp + 0.5), int(decay + 0.5), j]
        for b in range(n):
            columns[j, b] = column[b]
    for j in range(d):
        gain = inputs.gains[int(values[RELEVANCE + d + j] + 0.5), j]
        kernel[SHARES + j] *= gain / max(total, 1e-300)
    for k in range(SHARES):
        kernel[k] = values[KERNEL + k] * (1.0 if k >= RATE else values[SIGNAL] * (total > 0))
    norms(state.work, kernel, inputs.unordered, columns)
    for a in range(n):
        point = columns[:, a]
        covariance_row(state.signal[a], a + 1, kernel, inputs.unordered, point, columns, state.work)


@compiled
def _log_likelihood(state: ChainState, inputs: Inputs, outputs: Outputs) -> float:
    values, factor, n = state.values, state.factor, len(state.signal)
    warp = int(values[OUTPUT_WARP] + 0.5)
    if values[NOISE] > outputs.max_noise[warp]:
        return -math.inf
    for a in range(n):
        for b in range(a + 1):
            factor[a, b] = state.signal[a, b] + LEVEL_VARIANCE
        for term in range(N_TERMS):
            variance = values[BASELINE + term]
            if variance > 0:
                for b in range(a + 1):
                    factor[a, b] += variance * inputs.baseline[term, a, b]
        noise = values[NOISE] * outputs.scales[warp, a] + values[NUGGET] + outputs.extra[warp, a]
        factor[a, a] += noise + JITTER + 1e-11 * factor[a, a]
        factor[n, a] = outputs.values[warp, a]
    total = outputs.log_jacobian[warp]
    for b in range(n):  # Crout's order, in which the rows of a column do not wait for each other
        for a in range(b, n + 1):
            known = 0.0
            for k in range(b):
                known += factor[a, k] * factor[b, k]
            rest = factor[a, b] - known
            factor[a, b] = math.sqrt(rest) if a == b else rest / factor[b, b]
        total -= math.log(factor[b, b]) + factor[n, b] * factor[n, b] / 2
    return total


@compiled(reassociates=True)
def metropolis(
    state: ChainState, tables: Array, inputs: Inputs, outputs: Outputs, order: Indices, draws: Array
) -> float:
    """Propose to move the normals in this order, and return the log likelihood at the end.

    A proposal is of the Crank-Nicolson kind: it leaves the prior as it is, so the likelihood alone
    decides. Each has a row of `draws`: its length up to 1, a normal, and an exponential.
    """
    normals, values = state.normals, state.values
    for k in range(normals.size):
        values[k] = _look_up(tables[k], normals[k])
    is_stale, now, n_steps = True, -math.inf, order.size
    for step in range(-1, n_steps + 1):  # the first and the last only bring the state up to date
        is_move = 0 <= step < n_steps
        k = order[step] if is_move else 0
        normal, value = normals[k], values[k]
        if is_move:
            length = draws[step, 0]
            normals[k] = np.sqrt(1 - length * length) * normal + length * draws[step, 1]
            values[k] = _look_up(tables[k], normals[k])
            is_idle = RELEVANCE <= k < RELEVANCE + len(state.columns)
            if values[k] == value or (is_idle and max(values[k], value) + values[SPARSITY] <= 0):
                continue
        if is_stale or k >= SIGNAL:
            _update_signal(state, inputs)
        reached, is_stale = _log_likelihood(state, inputs, outputs), False
        if not is_move or reached + draws[step, 2] > now:
            now = reached
        else:
            normals[k], values[k], is_stale = normal, value, k >= SIGNAL
    return now
