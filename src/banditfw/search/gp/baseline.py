"""The baseline: what moves the readings whatever the setting, as kernels of time alone.

The terms add. Each has a variance of its own, which may be 0.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter

from banditfw._core.types import Array, Mask
from banditfw.search import tuning

YEAR = 365.25


class Times(NamedTuple):
    """When each reading was taken, the latest last. NaN stands for what is not known."""

    batch: Array  # equal for readings that were taken together
    time: Array  # in any unit; `Baseline` scales it to run from 0 to 1
    day: Array  # of the calendar
    past: Array  # 1 for a result that was never asked for
    mundlak: Array  # a row of `mundlak_terms` for each, which `Baseline` adds

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))

    @classmethod
    def of(cls, batch: Array, time: Array, day: Array, past: Array) -> Self:
        return cls(batch, time, day, past, np.empty((batch.size, 0)))

    @classmethod
    def unknown(cls, n: int) -> Self:
        return cls.of(*np.full((4, n), np.nan))


class BaselineTerm(NamedTuple):
    cause: str  # "batches", "drift" or "season"
    covariance: Callable[[Times, Times], Any]  # of a column of times with a row of them
    applies: Callable[[Times], bool]  # whether readings at these times could reveal it


def _count(column: Array) -> int:
    return np.unique(column[~np.isnan(column)]).size


def _has_batches(times: Times) -> bool:
    return 1 < _count(times.batch) < int(np.isfinite(times.batch).sum())


def _has_eras(times: Times) -> bool:
    return _count(times.past) > 1


def _has_order(times: Times) -> bool:
    return _count(times.time) > 2


def _has_weekdays(times: Times) -> bool:
    return _count(times.day) > 7 and _count(times.day % 7) > 1


def _has_seasons(times: Times) -> bool:
    return _count(times.day) > 7 and bool(np.nanmax(times.day) - np.nanmin(times.day) > YEAR / 2)


def _trend(a: Times, b: Times) -> Array:
    return 12 * (a.time - 0.5) * (b.time - 0.5)


def _wander(a: Times, b: Times) -> Array:
    """Model a slow random walk, by a Matern 3/2 kernel."""
    s = 8 * abs(a.time - b.time)
    return (1 + s) * np.exp(-s)


def _wave(a: Times, b: Times) -> Array:
    return np.exp(-2 * _apart_in_year(a.day, b.day) ** 2)


def _mundlak(a: Times, b: Times) -> Array:
    return _mundlak_covariance(a.mundlak[:, 0], b.mundlak)


# `prior.py` has the prior of each one's variance.
TERMS = {
    "shift": BaselineTerm("batches", lambda a, b: a.batch == b.batch, _has_batches),
    "weekday": BaselineTerm("batches", lambda a, b: a.day % 7 == b.day % 7, _has_weekdays),
    "era": BaselineTerm("drift", lambda a, b: a.past * b.past, _has_eras),
    "trend": BaselineTerm("drift", _trend, _has_order),
    "wander": BaselineTerm("drift", _wander, _has_order),
    "wave": BaselineTerm("season", _wave, _has_seasons),
    "mundlak": BaselineTerm("season", _mundlak, lambda times: bool(times.mundlak.any())),
}


class Baseline:
    """The terms that the times of some readings could reveal. Variances come in `TERMS`' order.

    The readings are taken in some `order`, and the first `n_inducing` of them stand for all.
    """

    def __init__(
        self, times: Times, points: Array, order: Any = slice(None), n_inducing: int | None = None
    ) -> None:
        if _count(times.time) > 1:
            since = times.time - np.nanmin(times.time)
            times = times._replace(time=since / np.nanmax(since))
        if _has_seasons(times):
            times = times._replace(mundlak=mundlak_terms(times.day, points, times.past == 1))
        self.applies = np.array([term.applies(times) for term in TERMS.values()])
        self.n_inducing = n_inducing or times.time.size
        self._latest = times.take([-1])._replace(past=np.zeros(1))
        self._times = times.take(order)
        self._inducing = self._times.take(slice(self.n_inducing))

    @cached_property
    def matrices(self) -> Array:
        """Each term's covariance of the inducing readings with all, at a variance of 1."""
        return self._between(self._inducing, self._times)

    def add_to(self, cross: Array, own: Array, variances: Array) -> None:
        """Add the baseline to that covariance and to the own variances, for the first readings."""
        for k in np.flatnonzero(variances * self.applies):
            cross += variances[k] * self.matrices[k, :, : own.size]
            own += variances[k] * self._diagonals[k, : own.size]

    def levels(self, variances: Array) -> Array:
        """Return the baselines at which true values are predicted, for each row of variances.

        The first is that of an ordinary batch at the time of the latest reading, and the second the
        readings' average. Each is its covariance with the inducing readings, and then with itself.
        """
        lasts = np.array([[term.cause != "batches"] for term in TERMS.values()])
        latest = [self._between(self._latest, x)[:, 0] for x in (self._inducing, self._latest)]
        mean = self.matrices[:, :, : self.n_inducing].mean(axis=2)
        return variances @ [lasts * np.hstack(latest), np.c_[mean, mean.mean(axis=1)]]

    def causes(self, alphas: Array, variances: Array) -> dict[str, Array]:
        """Return the posterior means of each cause's terms at the readings, less their averages."""
        found: dict[str, Any] = {}
        for k, term in enumerate(TERMS.values()):
            if self.applies[k]:
                effects = variances[:, [k]] * alphas @ self.matrices[k]
                found[term.cause] = found.get(term.cause, 0) + effects
        return {cause: x - x.mean(axis=1, keepdims=True) for cause, x in found.items()}

    @cached_property
    def _diagonals(self) -> Array:
        blocks = (self._times.take(slice(i, i + 64)) for i in range(0, self._times.time.size, 64))
        return np.hstack([self._between(x, x).diagonal(axis1=1, axis2=2) for x in blocks])

    def _between(self, a: Times, b: Times) -> Array:
        found = np.zeros((len(TERMS), a.time.size, b.time.size))
        for k, term in enumerate(TERMS.values()):
            if self.applies[k]:
                covariance = term.covariance(a.take((slice(None), None)), b)
                found[k] = np.where(np.isnan(covariance), 0.0, covariance)
        return found


def _apart_in_year(a: Array, b: Array) -> Array:
    return abs(np.sin(math.pi * (a - b) / YEAR))


def mundlak_terms(day: Array, points: Array, chosen: Mask) -> Array:
    """Return local averages of the settings that people chose: by season, by date, or by event.

    People spend more when they expect a good week, which confounds the spending with the season. So
    the baseline may depend on these averages, and a variable is judged by its departures from them.
    That is Mundlak's device. The columns are standardised.
    """
    chosen = chosen & ~np.isnan(day)
    dates, places = np.unique(day[chosen], return_inverse=True)
    if dates.size < tuning.GP.running_dates:
        return np.empty((day.size, 0))
    means = np.transpose([np.bincount(places, x) / np.bincount(places) for x in points[chosen].T])
    means = means[:, np.ptp(means, axis=0) > 1e-9]
    choices = (means - means.mean(axis=0)) / means.std(axis=0)
    days, rows = np.unique(np.nan_to_num(day), return_inverse=True)
    columns = [kind(days, dates, choices) for kind in (_yearly, _running, _occasions)]
    return np.hstack(columns)[rows] * ~np.isnan(day)[:, None]


def _mundlak_covariance(a: Array, b: Array) -> Array:
    """Return a linear kernel plus a Gaussian one in each term, since a spike is no line."""
    curves = sum(
        np.exp(-(((x[:, None] - y) / tuning.GP.mundlak_length) ** 2) / 2)
        for x, y in zip(a.T, b.T, strict=True)
    )
    return a @ b.T + curves


def _yearly(days: Array, dates: Array, choices: Array) -> Array:
    """Average by time of year. The average fades to 0 where no other year has data."""
    apart = _apart_in_year(days[:, None], dates) * YEAR / math.pi
    weights = np.exp(-((apart / tuning.GP.season_days) ** 2) / 2)
    others = weights * (abs(days[:, None] - dates) > YEAR / 2)
    kept = _autocorrelated(choices, others[np.searchsorted(days, dates)])
    total = weights.sum(axis=1, keepdims=True) + 1e-9
    fading = np.minimum(2 * others.sum(axis=1, keepdims=True) / total, 1)
    return weights @ choices[:, kept] / total * fading


def _running(days: Array, dates: Array, choices: Array) -> Array:
    """Return the running medians."""
    kept = _autocorrelated(choices, np.eye(dates.size, k=1))
    medians = median_filter(choices, size=(tuning.GP.running_dates, 1), mode="mirror")[:, kept]
    return medians[np.minimum(np.searchsorted(dates, days), dates.size - 1)]


def _occasions(days: Array, dates: Array, choices: Array) -> Array:
    """Return, for each variable with rare extreme values, a column of those values.

    A choice far from the usual was made for a reason, such as a promotion that never recurs.
    """
    extremes = choices * (abs(choices) > tuning.GP.significance)
    found = np.zeros((days.size, choices.shape[1]))
    found[np.searchsorted(days, dates)] = extremes
    return found[:, extremes.any(axis=0)]


def _autocorrelated(choices: Array, weights: Array) -> Mask:
    """Mark the variables that are alike on dates with weight between them, by Moran's I.

    Choices that are as good as random cannot be confounded with time.
    """
    spread = math.sqrt(np.sum((weights + weights.T) ** 2) / 2)
    return np.sum(choices * (weights @ choices), axis=0) > tuning.GP.significance * spread + 1e-6
