"""The baseline: what moves the readings whatever the setting, as kernels of time alone.

The terms add. Each has a variance of its own, which the fit may take to nothing.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.gp.outliers import beyond_robust_sds

LEVEL_VARIANCE = 1.0  # the prior variance of the constant that the values vary about
_CELLS = 1_000_000  # the most entries of a kernel matrix that are held at once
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


def _settling(a: Times, b: Times) -> Array:
    """Model a transient: exp(-r a) exp(-r b), averaged over rates r with a mean of 5."""
    return 10 / (1 + 5 * (a.time + b.time))


def _wander(a: Times, b: Times) -> Array:
    """Model a slow random walk, by a Matern 3/2 kernel."""
    s = 8 * abs(a.time - b.time)
    return (1 + s) * np.exp(-s)


def _wave(a: Times, b: Times) -> Array:
    return np.exp(-2 * _apart_in_year(a.day, b.day) ** 2)


def _holidays(a: Times, b: Times) -> Array:
    return np.exp(-4 * _apart_in_year(a.day, b.day))


def _mundlak(a: Times, b: Times) -> Array:
    return _mundlak_covariance(a.mundlak[:, 0], b.mundlak)


# `tuning.GP.baseline` has the prior of each one's variance.
TERMS = {
    "shift": BaselineTerm("batches", lambda a, b: a.batch == b.batch, _has_batches),
    "weekday": BaselineTerm("batches", lambda a, b: a.day % 7 == b.day % 7, _has_weekdays),
    "era": BaselineTerm("drift", lambda a, b: a.past * b.past, _has_eras),
    "trend": BaselineTerm("drift", _trend, _has_order),
    "settling": BaselineTerm("drift", _settling, _has_order),
    "wander": BaselineTerm("drift", _wander, _has_order),
    "wave": BaselineTerm("season", _wave, _has_seasons),
    "holidays": BaselineTerm("season", _holidays, _has_seasons),
    "mundlak": BaselineTerm("season", _mundlak, lambda times: bool(times.mundlak.any())),
}


class Level(NamedTuple):
    """The baseline at which true values are predicted."""

    cross: Array  # its covariance with each reading
    variance: float


class Baseline:
    """The terms that the times of some readings could reveal. Variances come by their names."""

    def __init__(self, times: Times, points: Array) -> None:
        if _count(times.time) > 1:
            since = times.time - np.nanmin(times.time)
            times = times._replace(time=since / np.nanmax(since))
        if _has_seasons(times):
            times = times._replace(mundlak=mundlak_terms(times.day, points, times.past == 1))
        self._times, self._size = times, times.time.size
        self.terms = {
            name: TERMS[name] for name in tuning.GP.baseline if TERMS[name].applies(times)
        }

    @cached_property
    def matrices(self) -> Array:
        """Each term's covariance of the readings, at a variance of 1."""
        each = [_between(term, self._times, self._times) for term in self.terms.values()]
        return np.reshape(each, (-1, self._size, self._size))

    def add_to(self, matrix: Array, variances: Mapping[str, float]) -> Level:
        """Add the covariance of the readings' baselines, and return their mean as a `Level`.

        Predictions at that level are the most precise, since the baseline's uncertainty cancels.
        """
        matrix += LEVEL_VARIANCE
        cross = np.full(self._size, LEVEL_VARIANCE)
        for _, rows, block in self._blocks(variances):
            matrix[rows] += block
            cross[rows] += block.mean(axis=1)
        return Level(cross, float(cross.mean()))

    def latest(self, variances: Mapping[str, float]) -> Level:
        """Return the level of an ordinary batch at the time of the latest reading."""
        cross = np.full(self._size + 1, LEVEL_VARIANCE)
        for name, row in self._with_latest.items():
            cross += variances.get(name, tuning.GP.baseline[name].median) * row
        return Level(cross[:-1], float(cross[-1]))

    def causes(self, alpha: Array, variances: Mapping[str, float]) -> dict[str, Array]:
        """Return the posterior mean of each cause's terms at the readings, less its average."""
        found = {term.cause: np.zeros(self._size) for term in self.terms.values()}
        for term, rows, block in self._blocks(variances):
            found[term.cause][rows] += block @ alpha
        return {cause: values - values.mean() for cause, values in found.items()}

    @cached_property
    def _with_latest(self) -> dict[str, Array]:
        times = self._times.take(np.r_[: self._size, -1])
        times.past[-1] = 0
        lasting = {name: term for name, term in self.terms.items() if term.cause != "batches"}
        return {name: _between(term, times.take([-1]), times)[0] for name, term in lasting.items()}

    def _blocks(
        self, variances: Mapping[str, float]
    ) -> Iterator[tuple[BaselineTerm, slice, Array]]:
        size = _CELLS // self._size + 1
        for k, (name, term) in enumerate(self.terms.items()):
            for rows in (slice(first, first + size) for first in range(0, self._size, size)):
                if size >= self._size:
                    block = self.matrices[k]
                else:
                    block = _between(term, self._times.take(rows), self._times)
                yield term, rows, variances.get(name, tuning.GP.baseline[name].median) * block


def _between(term: BaselineTerm, a: Times, b: Times) -> Array:
    found = term.covariance(a.take((slice(None), None)), b)
    return np.where(np.isnan(found), 0.0, found)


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
    found = np.hstack([kind(days, dates, choices) for kind in (_yearly, _running, _occasions)])
    return found[rows] * ~np.isnan(day)[:, None]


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
    marked = (
        x
        for x in choices.T
        if 0 < beyond_robust_sds(x, tuning.GP.occasion_sds).mean() <= tuning.GP.occasion_share
    )
    columns = [x * beyond_robust_sds(x, tuning.GP.unusual_sds) for x in marked]
    found = np.zeros((days.size, len(columns)))
    found[np.searchsorted(days, dates)] = np.reshape(columns, (-1, dates.size)).T
    return found


def _autocorrelated(choices: Array, weights: Array) -> Mask:
    """Mark the variables that are alike on dates with weight between them, by Moran's I.

    Choices that are as good as random cannot be confounded with time.
    """
    spread = math.sqrt(np.sum((weights + weights.T) ** 2) / 2)
    return np.sum(choices * (weights @ choices), axis=0) > tuning.GP.moran_errors * spread + 1e-6
