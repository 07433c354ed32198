"""Expected hypervolume improvement, and its reference point.

It is the integral, over the points z that the front does not dominate, of the product over goals of
P(loss_k <= z_k). The front's own coordinates cut each axis into cells, over which each factor has a
closed integral. Along the last axis whole columns of cells are summed at once. The columns are
picked by Sobol points, which for two goals take all that matter, and for six a fair sample.
"""

import functools

import moocore
import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.acquisition.score import Score, WeightedSum, rank_points
from banditfw.search.model.outputs import GoalModels, Term, partial_moment
from banditfw.search.model.posterior import Posterior
from banditfw.search.space.region import Region

_AHEAD = 0.5  # how far past the ideal point the Sobol points go, in widths of the box
_N_SAMPLED = 200  # points show how much each goal varies over the region
# Levels on each axis besides the front's own, so that the weight varies little in a cell.
_N_LEVELS = 9
_N_COLUMNS = 2048
_CELLS = 2_000_000  # at most this many products are held in memory at once
_TINY = 1e-300


class FrontExtent:
    """How far the front is predicted to reach, which sets the reference point.

    One that is taken from the trials alone stays near them, so a search that began at one end of
    the front would never leave it.

    Attributes:
        ends: For each goal, the setting that is predicted to be about the best in it.
    """

    def __init__(
        self,
        posterior: Posterior,
        model: GoalModels,
        region: Region,
        anchors: Array,
        rng: Generator,
    ) -> None:
        scaler, sample = posterior.scaler, region.pool[:: len(region.pool) // _N_SAMPLED + 1]
        spreads = model.losses(scaler.transform(sample)).std(axis=0)
        self._spreads = np.maximum(spreads, tuning.BATCH.margin)
        weights = (np.eye(self._spreads.size) + tuning.BATCH.trade_off) / self._spreads
        scores = (
            Score([WeightedSum(model, x[:, None]), *posterior.feasibilities], scaler)
            for x in weights
        )
        self.ends = np.array([rank_points(x, region, region.pool, anchors, rng)[0] for x in scores])
        self._at_ends = model.losses(scaler.transform(self.ends))

    def box(self, losses: Array, worst: Array) -> Array:
        """Return the ideal and the reference point of these losses and the predicted ends.

        Where no trial is feasible yet, anything better than the `worst` losses is a gain.
        """
        if len(losses):
            losses = np.vstack([losses, self._at_ends])
            shares = losses / self._spreads
            augmented = shares + tuning.BATCH.trade_off * shares.sum(axis=1, keepdims=True)
            best = losses.min(axis=0)
            last = losses[moocore.is_nondominated(augmented)].max(axis=0)
        else:
            best, last = np.minimum(self._at_ends.min(axis=0), worst), worst
        width = np.maximum(last - best, tuning.BATCH.margin * self._spreads)
        return np.array([best, last + tuning.BATCH.margin * width])


class Hypervolume(Term):
    """Expected hypervolume improvement, as a term of a score.

    Its cost is minus the log of the expected improvement on some `losses`, a row each. The
    posterior sd is multiplied by `inflation`.
    """

    model: GoalModels

    def __init__(self, model: GoalModels, losses: Array, box: Array, inflation: float) -> None:
        self.model, self._levels, self._cell_weights = model, [], []
        self._inflation, (best, reference) = inflation, box
        front = losses[(losses < reference).all(axis=1)]
        front = front[moocore.is_nondominated(front)]
        for k, grid in enumerate(np.linspace(best, reference, _N_LEVELS).T):
            self._levels.append(levels := np.union1d(front[:, k], grid))
            middles = np.append(levels[0], (levels[1:] + levels[:-1]) / 2)
            self._cell_weights.append(_stretch(model, k, middles))
        ahead = best - _AHEAD * (reference - best)
        lowest = np.where([goal.target is None for goal in model.goals], ahead, 0.0)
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
        levels, goal = self._levels[k][:, None], self.model.goals[k]
        inflation, centre = self._inflation, goal._replace(tolerance=0.0)
        loss, way = centre.losses(mean), centre.slopes(mean)

        def up_to(ends: Array) -> Array:
            return np.array(partial_moment(ends - loss, inflation * sd))

        if goal.target is None:
            area, chance, density = up_to(levels)
        else:  # the outcome must also lie above the target less the level
            ends = np.vstack([[0.0], levels]) + goal.tolerance
            both = up_to(ends) + up_to(-ends)
            area, chance, density = both[:, 1:] - both[:, :1]
        tables = [area, -way * chance, inflation * density][:n_tables]
        cells = np.diff(tables, axis=1, prepend=0) * self._cell_weights[k][:, None]
        return (cells.cumsum(axis=1) if k == len(self._levels) - 1 else cells)[:, self._cells[k]]


def _stretch(model: GoalModels, k: int, losses: Array) -> Array:
    """Return the weight of a goal's axis at these losses, which undoes the output warp."""
    if model.goals[k].target is not None:
        return np.ones(losses.size)
    warp = model.models[k].output_warp
    slopes = warp.slopes(warp.inverse(losses))
    return slopes.min() / slopes


def _columns(front: Array, levels: list[Array], lowest: Array) -> tuple[Array, Array]:
    """Return each column's cell along each axis, the last being its top, and the column's weight.

    Cell j ends at level j. A weight is the share of Sobol points in the column, over the share that
    its size would give.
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
