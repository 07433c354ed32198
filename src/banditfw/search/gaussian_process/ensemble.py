"""A model of one outcome: the likeliest account of its readings, and others that they allow."""

import copy
import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process import chain
from banditfw.search.gaussian_process.baseline import PARTS, Baseline
from banditfw.search.gaussian_process.evidence import Covariance
from banditfw.search.gaussian_process.fit import Fit, Observations, best_fit, log_signs
from banditfw.search.gaussian_process.process import Process
from banditfw.search.gaussian_process.surrogate import Surrogate
from banditfw.search.gaussian_process.wild import REACH, judged

MAX_FITTED = 300  # at most this many rows choose the covariance, since each step costs their cube
_ALWAYS_REFITTED = 64  # up to this many rows, the covariance is chosen anew for each new row
_GROWTH = 1.15  # beyond that, it is chosen anew whenever the rows have grown by this factor
N_MEMBERS = 32  # up to _FEW_ROWS; more rows leave less doubt, and make each member dearer
_FEW_ROWS = 110
_FEWEST_MEMBERS = 6  # below which the likeliest account stands alone
_THINNING = 2
_N_DRAWS = 8192
_NOTABLE = 0.5, 0.1  # a cause shows past these shares of the noise and of the readings' spread


class Ensemble:
    """`predict` and `compare` are in squeezed units; intervals and draws are in the outcome's own.

    `memo` saves the work of choosing the same covariance again, and changes no result.
    """

    def __init__(self, readings: Observations, memo: dict[str, Any] | None = None) -> None:
        self.readings, self._baseline = readings, Baseline(readings.times, readings.points)
        self._rows, signs = _fitted_rows(readings.values.size), log_signs(readings.values)
        self._fitted = fitted = readings.take(self._rows)
        arrays = fitted.points, fitted.values, *fitted.times, fitted.doubted
        key, memo = (signs, [array.tobytes() for array in arrays]), {} if memo is None else memo
        if memo.get("key") != key:
            memo.update(key=key, fit=best_fit(fitted, signs), draws=[])
        self._fit: Fit = memo["fit"]
        self._draws: list[tuple[Covariance, Mask]] = memo["draws"]
        self.squeeze, self._covariance = self._fit.squeeze, self._fit.covariance()
        self.likeliest = self._likeliest()

    @cached_property
    def members(self) -> list[Surrogate]:
        """Accounts in proportion to how well each explains the readings."""
        if not (count := self._n_members):
            return [self.likeliest]
        if len(self._draws) < count:
            drawn = chain.draws(self._fitted, self._fit)
            self._draws[:] = itertools.islice(drawn, 3, 3 + _THINNING * count, _THINNING)
        return [self._member(*draw) for draw in self._draws[:count]]

    def rivals(self) -> Iterator[Surrogate]:
        """Yield accounts as cheaply as they come, for as long as they are wanted."""
        if self._n_members < N_MEMBERS:
            return itertools.repeat(self.likeliest)
        return itertools.starmap(self._member, chain.draws(self._fitted, self._fit))

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of the true value, over the members."""
        return _pooled([member.predict(points) for member in self._forecasters])

    def compare(self, points: Array) -> tuple[Array, Array]:
        """Do the same at the mean baseline, and with every drift that may be, to rank settings."""
        return _pooled([member.at_mean_baseline().predict(points) for member in self.members])

    def interval(self, points: Array, level: float) -> Array:
        """Return three rows: the true value's median, and the ends of its central interval."""
        mean, sd = self.predict(points)
        degrees: Any = None
        if self.causes:  # a level that moves is known from its batches, and they may be few
            share = np.maximum(1 - (self.compare(points)[1] / sd) ** 2, 0)
            n_batches = np.unique(self.readings.times.batch).size
            degrees = 1 / ((1 - share) ** 2 / self._degrees + share**2 / max(n_batches - 1, 2))
            degrees = np.minimum(degrees, self._degrees)
        return self.central(mean, np.sqrt(sd**2 + self._misfit), level, degrees)

    def central(self, mean: Array, sd: Array, level: float, degrees: Array | None = None) -> Array:
        """Return the same rows, given squeezed means and standard deviations."""
        reach = stdtrit(self._degrees if degrees is None else degrees, (1 + level) / 2) * sd
        return self.squeeze.undo(np.array([mean, mean - reach, mean + reach]))

    def draws(self, points: Array) -> Array:
        """Return rows of true values at some points, spread over their joint posterior."""
        rng, size = np.random.default_rng(0), _N_DRAWS // len(self.members) // 2
        found = []
        for member in self.members:
            mean, covariance = member.jointly(points)
            variances, axes = np.linalg.eigh(covariance + self._misfit * np.eye(len(points)))
            root = axes * np.sqrt(abs(variances)) @ axes.T  # it is the same whatever axes are found
            errors = rng.normal(size=(size, len(points))) @ root
            errors /= np.sqrt(rng.chisquare(self._degrees, (size, 1)) / self._degrees)
            found += [mean + errors, mean - errors]
        return self.squeeze.undo(np.vstack(found))

    def left_out(self, *, refitted: bool) -> tuple[Array, Array]:
        """Return how far each squeezed reading lies from what the others predict, and that sd.

        If `refitted`, the others alone choose the covariance too.
        """
        if not refitted:
            return self.likeliest.process.left_out()
        posterior, wild, found = copy.copy(self._fit.posterior), self.likeliest.wild, []
        for row, is_left_out in enumerate(np.eye(wild.size)):
            posterior.noise = self._fit.posterior.noise + 1e6 * is_left_out
            errors, sds = self._process(posterior.covariance(posterior.mode()[0]), wild).left_out()
            found.append((errors[row], sds[row]))
        errors, sds = np.transpose(found)
        return errors, sds

    def baselines(self) -> dict[str, Array]:
        """Return what each cause most likely added to each squeezed reading, about its mean."""
        return self._baseline.causes(self.likeliest.process.alpha, self._covariance.baseline)

    @cached_property
    def causes(self) -> dict[str, Array]:
        """The same, of those that are large enough to matter."""
        least = max(_NOTABLE[0] * math.sqrt(self.likeliest.nugget), _NOTABLE[1])
        return {cause: x for cause, x in self.baselines().items() if x.std() > least}

    @cached_property
    def _forecasters(self) -> list[Surrogate]:
        """A level is carried along a drift only if some baseline shows. A gain allows for any."""
        members = self.members
        if self.causes or not self._n_members:
            return members
        still = {name: 0.0 for name, part in PARTS.items() if part.cause == "drift"}
        draws = self._draws[: len(members)]
        return [self._member(x._replace(baseline=x.baseline | still), wild) for x, wild in draws]

    @property
    def _n_members(self) -> int:
        count = int(N_MEMBERS * min(_FEW_ROWS / self.readings.values.size, 1) ** 2)
        return count if count >= _FEWEST_MEMBERS else 0

    @property
    def _misfit(self) -> float:
        """Where the noise is declared, the nugget belongs to the true value."""
        return 0.0 if self.readings.noise is None else self.likeliest.nugget

    @property
    def _degrees(self) -> float:
        """Tails are Student's, since no member has quite the shape of the truth."""
        return max(self.readings.values.size, 2)

    def _likeliest(self) -> Surrogate:
        """Rows that had no part in the fit are judged here, under its covariance."""
        readings = self.readings
        wild = readings.doubted & (abs(self.squeeze(readings.values)) > REACH)
        wild[self._rows] = self._fit.wild
        account = self._account(self._covariance, wild)
        if self._rows.size == wild.size or not readings.doubted.any():
            return account
        values = readings.squeezed(self.squeeze, wild)[0]
        found = judged(account.process.precision(), values, wild, readings.doubted)
        return account if (found == wild).all() else self._account(self._covariance, found)

    def _member(self, covariance: Covariance, drawn: Mask) -> Surrogate:
        wild = self.likeliest.wild.copy()
        wild[self._rows] = drawn
        return self._account(covariance, wild)

    def _account(self, covariance: Covariance, wild: Mask) -> Surrogate:
        process = self._process(covariance, wild)
        return Surrogate(self._fit.stretch, self.squeeze, process, covariance.nugget, wild)

    def _process(self, covariance: Covariance, wild: Mask) -> Process:
        points = self._fit.stretch(self.readings.points)
        values, noise = self.readings.squeezed(self.squeeze, wild)
        return Process.given(covariance, self._baseline, points, values, noise)


def _pooled(predictions: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    means, sds = np.array(predictions).transpose(1, 0, 2)
    return means.mean(axis=0), np.sqrt((sds**2).mean(axis=0) + means.var(axis=0))


def _fitted_rows(n: int) -> Any:
    if n > _ALWAYS_REFITTED:
        n = int(_ALWAYS_REFITTED * _GROWTH ** math.floor(math.log(n / _ALWAYS_REFITTED, _GROWTH)))
    return np.linspace(0, n - 1, min(n, MAX_FITTED)).round().astype(int)
