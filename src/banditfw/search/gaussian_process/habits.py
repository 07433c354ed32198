"""What people themselves chose around each time, which may betray a season that they foresaw.

People spend more when they expect a good week. Whatever their habits could explain is therefore
left to the baseline, and a variable is judged by its departures from habit: Mundlak's device.
"""

import math

import numpy as np
from scipy.ndimage import median_filter

from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process.wild import far_off

YEAR = 365.25
_DAYS = 2.5  # the standard deviation of the window over which a time of year has one habit
_SPELL = 5  # dates; a running median of so many keeps a spell of three, with its sharp edges
_BEND = 0.4  # standard deviations of a habit, over which its curve may turn
_OCCASION = 3.5  # standard deviations from the usual choice, past which a variable had occasions
_UNUSUAL = 2.0  # the same, past which a date may then have been one
_RARE = 0.2  # of the dates at most are occasions; more are one of the usual choices
_PLAIN = 2.0  # standard errors of a correlation, past which other dates foretell a choice


def apart_in_year(a: Array, b: Array) -> Array:
    return abs(np.sin(math.pi * (a - b) / YEAR))


def habits(day: Array, points: Array, chosen: Mask) -> Array:
    """Return a column for each habit that shows: yearly, lasting, or of special occasions.

    They are in standard deviations of their variables, about the mean.
    """
    chosen = chosen & ~np.isnan(day)
    dates, places = np.unique(day[chosen], return_inverse=True)
    if dates.size < _SPELL:
        return np.empty((day.size, 0))
    means = np.transpose([np.bincount(places, x) / np.bincount(places) for x in points[chosen].T])
    means = means[:, np.ptp(means, axis=0) > 1e-9]
    choices = (means - means.mean(axis=0)) / means.std(axis=0)
    days, rows = np.unique(np.nan_to_num(day), return_inverse=True)
    found = np.hstack([kind(days, dates, choices) for kind in (_yearly, _running, _occasions)])
    return found[rows] * ~np.isnan(day)[:, None]


def likeness(a: Array, b: Array) -> Array:
    """Return the covariance of habits: of a line and a curve in each, since a spike is no line."""
    curves = sum(
        np.exp(-(((x[:, None] - y) / _BEND) ** 2) / 2) for x, y in zip(a.T, b.T, strict=True)
    )
    return a @ b.T + curves


def _yearly(days: Array, dates: Array, choices: Array) -> Array:
    """It fades where a day's own choice would be all there is to go by."""
    apart = apart_in_year(days[:, None], dates) * YEAR / math.pi
    weights = np.exp(-((apart / _DAYS) ** 2) / 2)
    others = weights * (abs(days[:, None] - dates) > YEAR / 2)
    shown = _foretold(choices, others[np.searchsorted(days, dates)])
    total = weights.sum(axis=1, keepdims=True) + 1e-9
    fading = np.minimum(2 * others.sum(axis=1, keepdims=True) / total, 1)
    return weights @ choices[:, shown] / total * fading


def _running(days: Array, dates: Array, choices: Array) -> Array:
    shown = _foretold(choices, np.eye(dates.size, k=1))
    medians = median_filter(choices, size=(_SPELL, 1), mode="mirror")[:, shown]
    return medians[np.minimum(np.searchsorted(dates, days), dates.size - 1)]


def _occasions(days: Array, dates: Array, choices: Array) -> Array:
    """A choice far from the usual was made for a reason, such as a promotion that never recurs."""
    marked = (x for x in choices.T if 0 < far_off(x, _OCCASION).mean() <= _RARE)
    columns = [x * far_off(x, _UNUSUAL) for x in marked]
    found = np.zeros((days.size, len(columns)))
    found[np.searchsorted(days, dates)] = np.reshape(columns, (-1, dates.size)).T
    return found


def _foretold(choices: Array, weights: Array) -> Mask:
    """Mark the variables that are alike on dates with weight between them, by Moran's statistic.

    Choices that are as good as random cannot be confounded with time.
    """
    spread = math.sqrt(np.sum((weights + weights.T) ** 2) / 2)
    return np.sum(choices * (weights @ choices), axis=0) > _PLAIN * spread + 1e-6
