"""What moves the readings whatever the setting: parts of the covariance that depend on time alone.

The parts add. Each has a variance of its own, which the evidence may take to nothing.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from banditfw._core.types import Array
from banditfw.search.gaussian_process.habits import YEAR, apart_in_year, habits, likeness

LEVEL_VARIANCE = 1.0  # the prior variance of the constant that the values vary about
_CELLS = 1_000_000  # of a part's matrix, at a time


class Times(NamedTuple):
    """When each reading was taken, the latest last. NaN stands for what is not known."""

    batch: Array  # equal for readings that were taken together
    time: Array  # in any unit; `Baseline` scales it to run from 0 to 1
    day: Array  # of the calendar
    past: Array  # 1 for a result that was never asked for
    habit: Array  # a row for each, which `Baseline` works out

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))

    @classmethod
    def of(cls, batch: Array, time: Array, day: Array, past: Array) -> Self:
        return cls(batch, time, day, past, np.empty((batch.size, 0)))

    @classmethod
    def unknown(cls, n: int) -> Self:
        return cls.of(*np.full((4, n), np.nan))


class Part(NamedTuple):
    cause: str  # "batches", "drift" or "season"
    covariance: Callable[[Times, Times], Any]  # of a column of times with a row of them
    applies: Callable[[Times], bool]  # whether the readings could show it
    median: float  # of its variance, as a share of the readings'
    doubt: float = 4.6  # the sd of its logarithm: so wide that most parts are negligible or plain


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
    """The mean of exp(-r a) exp(-r b) over rates r of about 5, so no rate has to be fitted."""
    return 10 / (1 + 5 * (a.time + b.time))


def _wander(a: Times, b: Times) -> Array:
    s = 8 * abs(a.time - b.time)
    return (1 + s) * np.exp(-s)


def _wave(a: Times, b: Times) -> Array:
    return np.exp(-2 * apart_in_year(a.day, b.day) ** 2)


def _holidays(a: Times, b: Times) -> Array:
    return np.exp(-4 * apart_in_year(a.day, b.day))


def _foreseen(a: Times, b: Times) -> Array:
    return likeness(a.habit[:, 0], b.habit)


PARTS = {
    "shift": Part("batches", lambda a, b: a.batch == b.batch, _has_batches, 2e-4),
    "weekday": Part("batches", lambda a, b: a.day % 7 == b.day % 7, _has_weekdays, 2e-4),
    "era": Part("drift", lambda a, b: a.past * b.past, _has_eras, 5e-4),
    "trend": Part("drift", _trend, _has_order, 1e-4),
    "settling": Part("drift", _settling, _has_order, 5e-5),
    "wander": Part("drift", _wander, _has_order, 3e-5),
    "wave": Part("season", _wave, _has_seasons, 0.03),
    "holidays": Part("season", _holidays, _has_seasons, 0.01),
    # The readings cannot tell a habit from the season behind it, so this one is never absent.
    "foreseen": Part("season", _foreseen, lambda times: bool(times.habit.any()), 30.0, 0.2),
}


class Level(NamedTuple):
    """The baseline at which true values are predicted."""

    cross: Array  # its covariance with each reading
    variance: float


class Baseline:
    """The parts that some readings could show. Variances come by the parts' names."""

    def __init__(self, times: Times, points: Array) -> None:
        if _count(times.time) > 1:
            since = times.time - np.nanmin(times.time)
            times = times._replace(time=since / np.nanmax(since))
        if _has_seasons(times):
            times = times._replace(habit=habits(times.day, points, times.past == 1))
        self._times, self._size = times, times.time.size
        self.parts = {name: part for name, part in PARTS.items() if part.applies(times)}

    @cached_property
    def matrices(self) -> Array:
        """Each part's covariance of the readings, at a variance of 1."""
        each = [_between(part, self._times, self._times) for part in self.parts.values()]
        return np.reshape(each, (-1, self._size, self._size))

    def add_to(self, matrix: Array, variances: Mapping[str, float]) -> Level:
        """Add the covariance of the readings' baselines, and return the level of their mean.

        Values relative to it are known best, since no doubt about the baseline enters them.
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
            cross += variances.get(name, PARTS[name].median) * row
        return Level(cross[:-1], float(cross[-1]))

    def causes(self, alpha: Array, variances: Mapping[str, float]) -> dict[str, Array]:
        """Return the posterior mean of each cause's parts at the readings, less its average."""
        found = {part.cause: np.zeros(self._size) for part in self.parts.values()}
        for part, rows, block in self._blocks(variances):
            found[part.cause][rows] += block @ alpha
        return {cause: values - values.mean() for cause, values in found.items()}

    @cached_property
    def _with_latest(self) -> dict[str, Array]:
        times = self._times.take(np.r_[: self._size, -1])
        times.past[-1] = 0
        lasting = {name: part for name, part in self.parts.items() if part.cause != "batches"}
        return {name: _between(part, times.take([-1]), times)[0] for name, part in lasting.items()}

    def _blocks(self, variances: Mapping[str, float]) -> Iterator[tuple[Part, slice, Array]]:
        size = _CELLS // self._size + 1
        for k, (name, part) in enumerate(self.parts.items()):
            for rows in (slice(first, first + size) for first in range(0, self._size, size)):
                if size >= self._size:
                    block = self.matrices[k]
                else:
                    block = _between(part, self._times.take(rows), self._times)
                yield part, rows, variances.get(name, part.median) * block


def _between(part: Part, a: Times, b: Times) -> Array:
    found = part.covariance(a.take((slice(None), None)), b)
    return np.where(np.isnan(found), 0.0, found)
