"""The hypervolume that a trial is expected to add to the front.

It is the integral, over the points z that the front does not beat, of the product over goals of
P(loss_k <= z_k). The front's own coordinates cut each axis into cells, over which each factor has
a closed integral. Along the last axis whole columns of cells are summed at once. The columns are
picked by Sobol points, which for two goals take all that matter, and for six a fair sample.
"""

import functools
import os

import moocore
import numpy as np

from banditfw._core.types import Array
from banditfw.search.model.acquisition import Term
from banditfw.search.model.goal_models import GoalModels, below

P = eval(os.environ.get("P", "{}"))
INFLATION = 1.5  # of the standard deviations, so that the search explores
BEYOND = P.get(
    "beyond", 0.2
)  # of the front's width: trade-offs count up to this far past its worst
_AHEAD = 0.5  # of that width: the share of the Sobol points that stand for all past its best
LEAST_WIDTH = P.get("width", 0.3)  # in standard deviations of the readings
_N_COLUMNS = 1024
_CELLS = 2_000_000  # at most this many products are held in memory at once
_TINY = 1e-300


class Hypervolume(Term):
    """Its cost is minus the log of the expected gain over some `losses`, of which rows are points.

    Where there are none yet, everything up to the `worst` losses is a gain.
    """

    model: GoalModels

    def __init__(
        self,
        model: GoalModels,
        losses: Array,
        worst: Array,
        ends: Array,
        scales: Array,
        inflation: float = INFLATION,
    ) -> None:
        self.model, self._inflation = model, inflation
        front = moocore.filter_dominated(losses) if len(losses) else worst[None]
        whole = np.vstack([front, ends])
        shares = whole / scales
        proper = moocore.is_nondominated(
            shares + P.get("cone", 0.05) * shares.sum(axis=1, keepdims=True)
        )
        best, last = whole.min(axis=0), whole[proper].max(axis=0)
        width = np.maximum(last - best, LEAST_WIDTH * scales)
        reference = last + BEYOND * width
        front = front[(front < reference).all(axis=1)][: len(losses)]
        self._levels = [np.unique([*x, end]) for x, end in zip(front.T, reference, strict=True)]
        lowest = np.where([x is None for x in model.targets], best - _AHEAD * width, 0.0)
        self._cells, self._weights = _columns(front, self._levels, lowest)
        self._rates = []
        for m, t, levels in zip(model.models, model.targets, self._levels):
            mid = np.append(levels[0], (levels[1:] + levels[:-1]) / 2)
            r = (
                1 / m.squeeze.slopes(m.squeeze.undo(mid))
                if t is None and P.get("raw", 1)
                else np.ones(mid.size)
            )
            self._rates.append(r / r.max())

    def __call__(self, mean: Array, sd: Array) -> Array:
        size, volumes = _CELLS // max(self._weights.size, *map(len, self._levels)), []
        for part in (slice(first, first + size) for first in range(0, mean.shape[1], size)):
            factors = [self._factors(k, mean[k, part], sd[k, part], 1)[0] for k in range(len(mean))]
            volumes.append(self._weights @ functools.reduce(np.multiply, factors))
        return -np.log(np.maximum(np.concatenate(volumes), _TINY))

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        tables = np.array([self._factors(k, mean[k], sd[k], 3) for k in range(len(mean))])
        factors = tables[:, 0]
        volume = np.maximum(self._weights @ factors.prod(axis=0), _TINY)
        others = np.array([np.delete(factors, k, axis=0).prod(axis=0) for k in range(len(mean))])
        by_mean, by_sd = (-(self._weights @ (tables[:, j] * others)) / volume for j in (1, 2))
        return -np.log(volume), by_mean, by_sd

    def _factors(self, k: int, mean: Array, sd: Array, n_tables: int) -> Array:
        """Return one goal's integral over each column, and its slopes by the mean and by the sd."""
        levels, centre, sd = self._levels[k][:, None], self.model.centres[k], self._inflation * sd
        if centre is None:
            area, chance, density = below(levels - mean, sd)
            by_mean = -chance
        else:
            gap = abs(mean - centre)
            high, low, at = (np.array(below(z - gap, sd)) for z in (levels, -levels, 0 * levels))
            area, chance, density = high + low - 2 * at
            by_mean = -chance * np.sign(mean - centre)
        tables = np.diff([area, by_mean, self._inflation * density][:n_tables], axis=1, prepend=0)
        tables *= self._rates[k][:, None]
        return (tables.cumsum(axis=1) if k == len(self._levels) - 1 else tables)[:, self._cells[k]]


def _columns(front: Array, levels: list[Array], lowest: Array) -> tuple[Array, Array]:
    """Return each column's cell along each axis, the last being its top, and the column's weight.

    Cell j ends at level j. A weight is the share of Sobol points that fell in, over their due.
    """
    *across, last = levels
    edges = [np.append(min(low, x[0] - 1e-9), x) for low, x in zip(lowest, across, strict=False)]
    shares = [(x - x[0]) / (x[-1] - x[0]) for x in edges]
    drawn = [np.searchsorted(x, u) - 1 for x, u in zip(shares, _sobol(len(across)).T, strict=True)]
    cells, counts = np.unique([*drawn, np.zeros(_N_COLUMNS, int)], axis=1, return_counts=True)
    weights, is_beaten = counts / _N_COLUMNS, np.ones((len(front), counts.size), bool)
    for k, cell in enumerate(cells[:-1]):
        weights = weights / np.diff(shares[k])[cell]
        is_beaten &= front[:, k, None] < across[k][cell]
    tops = np.where(is_beaten, front[:, -1, None], np.inf).min(axis=0, initial=last[-1])
    cells[-1] = np.searchsorted(last, tops)
    return cells, weights


@functools.cache
def _sobol(dim: int) -> Array:
    from scipy.stats import qmc  # it takes a third of a second to load

    return qmc.Sobol(dim, scramble=False).random(_N_COLUMNS) + 0.5 / _N_COLUMNS


class Tilted(Term):
    def __init__(self, model, weights):
        self.model, self._w = model, weights[:, None]

    def cost(self, mean, sd):
        c = np.array([np.nan if x is None else x for x in self.model.centres])[:, None]
        way = np.where(np.isnan(c), 1, np.sign(mean - c))
        opt = P.get("opt", 0)
        return (
            (self._w * (way * (mean - np.nan_to_num(c)) - opt * sd)).sum(axis=0),
            self._w * way,
            -opt * self._w * np.ones(sd.shape),
        )
