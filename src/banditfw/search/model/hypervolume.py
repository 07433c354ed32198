"""The hypervolume that a trial is expected to add to the front.

It is the integral, over the points z that the front does not beat, of the product over goals of
P(loss_k <= z_k). The front's own coordinates cut each axis into cells, over which each factor has
a closed integral. Along the last axis whole columns of cells are summed at once. The columns are
picked by Sobol points, which for two goals take all that matter, and for six a fair sample.
"""

import functools
from typing import NamedTuple

import moocore
import numpy as np

from banditfw._core.types import Array
from banditfw.search.model.acquisition import EXPLORATION, Term
from banditfw.search.model.goal_models import GoalModels, below
from banditfw.search.model.outlook import Span

_AHEAD = 0.5  # of a span: the share of the Sobol points that stand for all that lies past its best
_N_LEVELS = 9  # besides the front's own, so that a cell's worth is about even
_N_COLUMNS = 1024
_CELLS = 2_000_000  # at most this many products are held in memory at once
_TINY = 1e-300


class Stance(NamedTuple):
    """How a trial treats what the models do not know."""

    inflation: float  # the factor on their standard deviations
    caution: float  # standard deviations that are added to each loss


# Trials take turns. Bold ones alone stray to the corners, and careful ones alone miss whole parts.
CAREFUL, BOLD = Stance(0.7, 0.5), Stance(EXPLORATION, 0.0)


class Hypervolume(Term):
    """Its cost is minus the log of the expected gain over some `losses`, whose rows are points."""

    model: GoalModels

    def __init__(self, model: GoalModels, losses: Array, span: Span, stance: Stance) -> None:
        self.model, self._stance, self._levels, self._worths = model, stance, [], []
        front = losses[(losses < span.reference).all(axis=1)]
        front = front[moocore.is_nondominated(front)]
        for k, grid in enumerate(np.linspace(span.best, span.reference, _N_LEVELS).T):
            self._levels.append(levels := np.union1d(front[:, k], grid))
            self._worths.append(span.worth(k, np.append(levels[0], (levels[1:] + levels[:-1]) / 2)))
        ahead = span.best - _AHEAD * (span.reference - span.best)
        lowest = np.where([target is None for target in model.targets], ahead, 0.0)
        self._cells, self._weights = _columns(front, self._levels, lowest)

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
        levels, centre = self._levels[k][:, None], self.model.centres[k]
        (inflation, caution), way = self._stance, 1 if centre is None else np.sign(mean - centre)
        loss = (mean if centre is None else abs(mean - centre)) + caution * sd
        area, chance, density = up_to = np.array(below(levels - loss, inflation * sd))
        if centre is not None:  # the outcome must also lie above the target less the level
            beyond, at = (
                np.array(below(z - loss, inflation * sd)) for z in (-levels, np.zeros((1, 1)))
            )
            area, chance, density = up_to + beyond - 2 * at
        tables = [area, -way * chance, inflation * density - caution * chance][:n_tables]
        cells = np.diff(tables, axis=1, prepend=0) * self._worths[k][:, None]
        return (cells.cumsum(axis=1) if k == len(self._levels) - 1 else cells)[:, self._cells[k]]


def _columns(front: Array, levels: list[Array], lowest: Array) -> tuple[Array, Array]:
    """Return each column's cell along each axis, the last being its top, and the column's weight.

    Cell j ends at level j. A weight is the share of Sobol points that fell in, over their due.
    """
    *across, last = levels
    edges = [np.append(min(low, x[0] - 1e-9), x) for low, x in zip(lowest, across, strict=False)]
    shares = [(x - x[0]) / (x[-1] - x[0]) for x in edges]
    drawn = [
        np.searchsorted(x, u) - 1
        for x, u in zip(shares, _sobol(_N_COLUMNS, len(across)).T, strict=True)
    ]
    cells, counts = np.unique([*drawn, np.zeros(_N_COLUMNS, int)], axis=1, return_counts=True)
    weights, is_beaten = counts / _N_COLUMNS, np.ones((len(front), counts.size), bool)
    for k, cell in enumerate(cells[:-1]):
        weights = weights / np.diff(shares[k])[cell]
        is_beaten &= front[:, k, None] < across[k][cell]
    tops = np.where(is_beaten, front[:, -1, None], np.inf).min(axis=0, initial=last[-1])
    cells[-1] = np.searchsorted(last, tops)
    return cells, weights


@functools.cache
def _sobol(n: int, dim: int) -> Array:
    from scipy.stats import qmc  # it takes a third of a second to load

    return qmc.Sobol(dim, scramble=False).random(n) + 0.5 / n
