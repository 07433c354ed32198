"""Sample the hyperparameters and the outliers from their posterior, by one Markov chain."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from banditfw._core.types import Array, Indices, Mask
from banditfw.search import tuning
from banditfw.search.gp import likelihood as place
from banditfw.search.gp.baseline import Baseline, Times
from banditfw.search.gp.kernel import RATE, SHARES, scratch
from banditfw.search.gp.likelihood import ChainState, Inputs, Outputs, metropolis
from banditfw.search.gp.outliers import MAX_DISTANCE, log_prior, outlier_variances, sample_outliers
from banditfw.search.gp.prior import GRID, tables
from banditfw.search.gp.warps import InputWarp, OutputWarp, output_warps

_SEED = 0
_DECAY_TRIES = 40  # the further proposals of each carry-over in a sweep
_IMPROBABLE = 1.5  # standard deviations above the median of a prior
_MAX_MOVES = 60  # in one sweep; with more hyperparameters, each sweep takes some at random


class Coordinates(NamedTuple):
    unordered: Mask  # choices
    offsets: Array  # two rows of log offsets: those that are given, and those that may be tried
    owners: Indices  # coordinates with the same owner are warped together or not at all
    feasible: Array  # points from all over the region


class Observations(NamedTuple):
    """The training data of one outcome's model."""

    stocks: Array  # the points under each decay of their carry-over, the first being none
    values: Array
    times: Times
    eligible: Mask  # the readings that may be outliers
    coordinates: Coordinates
    noise: float | None  # the standard deviation, if it is declared
    is_loss: bool = False  # whether low values are simply better

    @property
    def points(self) -> Array:
        return self.stocks[0]

    def take(self, rows: Any) -> Self:
        stocks, values, eligible = self.stocks[:, rows], self.values[rows], self.eligible[rows]
        times = self.times.take(rows)
        return self._replace(stocks=stocks, values=values, times=times, eligible=eligible)


class Hyperparameters(NamedTuple):
    kernel: Array
    noise: float  # the variance of a reading, in the outcome's units over `Chain.unit`
    nugget: float  # its further variance in warped units
    baseline: Array  # the variance of each term
    decays: Indices  # for each coordinate, its place in `Observations.stocks`
    outliers: Mask

    @property
    def carries_over(self) -> Mask:
        return (self.decays > 0) & (self.kernel[SHARES:] > 0)


class Chain:
    """Metropolis within Gibbs, from a fixed seed.

    The warps are sampled too, until the warm-up ends. Then they stay at their most frequent
    choices, so that all samples predict in the same units.
    """

    def __init__(self, readings: Observations) -> None:
        self._readings, self._rng = readings, np.random.default_rng(_SEED)
        self._samples: list[Hyperparameters] = []
        (unordered, offsets, owners, feasible), d = readings.coordinates, readings.stocks.shape[2]
        input_warps = [InputWarp.fitted(x, feasible, readings.points) for x in offsets]
        self._output_warps, linear = output_warps(readings.values, readings.noise)
        self.unit = float(1 / self._output_warps[linear].slopes(readings.values[0]))
        columns = np.array([warp(readings.stocks) for warp in input_warps]).swapaxes(2, 3).copy()
        baseline = Baseline(readings.times, readings.points)
        # A stock varies less than its setting, and yet may explain as much of the readings.
        variances = readings.stocks.var(axis=1) + 1e-12
        gains = np.clip(variances[0] / variances, 1, 30)
        self._inputs = Inputs(columns, gains, unordered, owners, baseline.matrices)
        varies = np.ptp(np.vstack([feasible, readings.points]), axis=0) > 1e-9
        carries = (readings.stocks != readings.points).any(axis=(0, 1))
        switches = np.isin(np.arange(d), owners[offsets[0] != offsets[1]])
        noise = None if readings.noise is None else (readings.noise / self.unit) ** 2
        warps, marks = (len(self._output_warps), linear), np.array([varies, carries, switches])
        self._tables = tables(noise, warps, baseline.applies, len(readings.stocks), marks)
        self._start(linear)
        chosen, are_warped = self._warm_up()
        self.output_warp: OutputWarp = self._output_warps[chosen]
        chosen_offsets = np.where(are_warped[owners], offsets[1], offsets[0])
        self.input_warp = InputWarp.fitted(chosen_offsets, feasible, readings.points)

    def samples(self, n: int) -> list[Hyperparameters]:
        """Return the first n after the warm-up. They do not depend on what was asked before."""
        state, d = self._state, len(self._state.columns)
        while len(self._samples) < n:
            self._sweep()
            noise, nugget = state.values[[place.NOISE, place.NUGGET]].tolist()
            if self._has_relative_noise(self.output_warp):
                noise, nugget = 0.0, noise + nugget
            baseline = state.values[place.BASELINE : place.SIGNAL].copy()
            decays = np.rint(state.values[place.RELEVANCE + d :][:d]).astype(int)
            sample = state.kernel.copy(), noise, nugget, baseline, decays, self._outliers
            self._samples.append(Hyperparameters(*sample))
        return self._samples[:n]

    def _start(self, linear: int) -> None:
        """Go on from the best of a few short runs, which explain the values in different ways.

        Outliers inflate the noise and so mask each other, unless a run begins with them marked. But
        a true extreme that begins so stays one, so the other run has the most normalising warp.
        Many noisy readings can drive a run to a kernel so short that it passes for the noise, and
        single moves do not lead back. Such a run is set against one that begins with much noise.
        """
        values, warps = self._readings.values, self._output_warps
        self._warped = np.array([warp(values) for warp in warps])
        departures = abs(values - np.median(values)) / self.unit
        extremes = (departures > tuning.GP.outlier_sd) & self._readings.eligible
        runs = [self._run_from(linear, extremes)]
        is_short = runs[0][1].normals[place.KERNEL + RATE] > _IMPROBABLE
        if is_short and values.size > tuning.GP.fully_sampled:
            other = self._run_from(linear, extremes, noise=_IMPROBABLE)
            runs = [max(runs[0], other, key=_with_prior_of_rate)]
        if extremes.any():
            sds = self._warped.std(axis=1)
            fits = [np.log(x.slopes(values) / sd).sum() for x, sd in zip(warps, sds, strict=True)]
            runs.append(self._run_from(int(np.argmax(fits)), extremes & False))
        _, self._state, outliers = max(runs, key=lambda run: run[0])
        self._mark(outliers)

    def _run_from(
        self, warp: int, outliers: Mask, noise: float = 0.0
    ) -> tuple[float, ChainState, Mask]:
        """Begin with every variable and every term of the baseline, and with no input warp."""
        *_, d, n = self._inputs.columns.shape
        normals = np.zeros(len(self._tables))
        normals[place.BASELINE : place.SIGNAL] = normals[place.RELEVANCE : place.RELEVANCE + d] = 1
        normals[place.NOISE], normals[place.RELEVANCE + 2 * d :] = noise, -1
        normals[place.OUTPUT_WARP] = min(GRID[self._tables[place.OUTPUT_WARP] == warp], key=abs)
        columns, matrices = np.empty((d, n)), (np.empty((n, n)), np.zeros((n + 1, n)))
        kernel = np.empty(SHARES + d)
        self._state = ChainState(normals, 0 * normals, kernel, columns, *matrices, scratch(columns))
        self._mark(outliers)
        densities = [self._sweep() for _ in range(tuning.GP.warm_up // 2)]
        return (
            float(np.mean(densities[len(densities) // 2 :])),
            self._state,
            self._outliers,
        )

    def _warm_up(self) -> tuple[int, Indices]:
        """Hold the output and the input warps at their most frequent choices, and return those."""
        d, visits = len(self._state.columns), []
        switches = np.r_[place.OUTPUT_WARP, place.RELEVANCE + 2 * d + np.arange(d)]
        for _ in range(tuning.GP.warm_up // 2):
            self._sweep()
            visits.append(np.rint(self._state.values[switches]).astype(int))
        chosen = np.array([np.bincount(x).argmax() for x in np.transpose(visits)])
        self._tables[switches] = chosen[:, None]
        self._sweep()
        return chosen[0], chosen[1:]

    def _sweep(self) -> float:
        """Propose a move of each hyperparameter twice, and then draw the outliers."""
        rng, free = self._rng, np.flatnonzero(self._tables[:, 0] != self._tables[:, -1])
        # The noise comes last, or at the start it would take up whatever the kernel could explain.
        order = -np.sort(-rng.permutation(np.repeat(free, 2))[:_MAX_MOVES])
        lengths = np.sin(rng.uniform(0, np.pi / 2, order.size))
        # Each kind of carry-over is unlikely beforehand, so it takes many draws to propose all.
        decays = free[(free - place.RELEVANCE) // len(self._state.columns) == 1]
        tries = rng.permutation(np.repeat(decays, _DECAY_TRIES))[: 3 * _MAX_MOVES]
        order, lengths = np.r_[tries, order], np.r_[np.ones(tries.size), lengths]
        draws = np.c_[lengths, rng.normal(size=order.size), rng.exponential(size=order.size)]
        found = metropolis(self._state, self._tables, self._inputs, self._outputs, order, draws)
        found += log_prior(self._outliers)
        if self._readings.eligible.any() and np.isfinite(found):
            inverse = lapack.dtrtri(self._state.factor[:-1], lower=True)[0]
            values = self._outputs.values[round(self._state.values[place.OUTPUT_WARP])]
            eligible = self._readings.eligible
            drawn = sample_outliers(inverse.T @ inverse, values, self._outliers, eligible, rng)
            if (drawn != self._outliers).any():
                self._mark(drawn)
        return found

    def _mark(self, outliers: Mask) -> None:
        """Take these readings for the outliers. Those that are clipped get a Pareto tail."""
        warps, warped = self._output_warps, self._warped
        slopes = np.array([warp.slopes(self._readings.values) for warp in warps]) * self.unit
        beyond = np.where(outliers, np.maximum(abs(warped) / MAX_DISTANCE, 1), 1)
        # Noise goes through a warp by its slope only while it is under half the width of the bend.
        max_noise = (0.5 / (slopes.max(axis=1) * [warp.sd for warp in warps])) ** 2
        extra, log_jacobian = outliers * outlier_variances(warped), np.log(slopes / beyond).sum(1)
        is_relative = [self._has_relative_noise(warp) for warp in warps]
        slopes[is_relative], max_noise[is_relative] = 1, np.inf
        self._outputs = Outputs(warped / beyond, slopes**2, extra, log_jacobian, max_noise)
        self._outliers = outliers

    def _has_relative_noise(self, warp: OutputWarp) -> bool:
        """Under the logarithm, a noise that is not declared is taken to grow with the value."""
        return warp.origin == 0 and self._readings.noise is None


def _with_prior_of_rate(run: tuple[float, ChainState, Mask]) -> float:
    """A short kernel fits noise as well as noise does, so only the prior tells them apart."""
    return run[0] - max(run[1].normals[place.KERNEL + RATE], 0) ** 2 / 2
