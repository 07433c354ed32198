"""How those who answered differ from those who did not, and the correction for it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit, ndtri

from banditfw._core.messages import quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling import columns, tuning
from banditfw.sampling.columns import missing_codes

MAX_LEVELS = 30  # of a column of groups
_FALSE_ALARMS = 0.05  # the share of samples in which a column is named, though none matters
_NEWTON_STEPS = 12


class Auxiliaries(NamedTuple):
    """Columns of the frame as numbers, with a row for each unit."""

    of_response: Array  # what the chance to answer may follow
    to_calibrate: Array  # whose known totals the weights are to give


def auxiliaries_of(given: list[pd.Series]) -> Auxiliaries:
    return Auxiliaries(*map(np.column_stack, zip(*map(_auxiliaries, given), strict=True)))


def _auxiliaries(values: pd.Series) -> Auxiliaries:
    """Code groups as indicators, and an amount by itself, its rank and that rank squared."""
    if (amounts := _amounts(values)) is None:
        codes, names = pd.factorize(columns.labels(values))
        if names.size > MAX_LEVELS:
            limit = f"a column of groups may have up to {MAX_LEVELS} to adjust for"
            raise ValueError(
                f"{quoted(values.name)} has {names.size} different values, and {limit}"
            )
        marks = np.eye(names.size)[codes]
        return Auxiliaries(marks, marks[:, 1:])
    ranks = _ranks(amounts)
    blanks = [amounts.isna().to_numpy(float)] if amounts.hasnans else []
    filled, edges = amounts.fillna(amounts.mean()).to_numpy(), 4 * (ranks - 0.5) ** 2
    of_response = np.column_stack([ndtri(ranks), 4 * edges, *blanks])
    return Auxiliaries(of_response, np.column_stack([filled, ranks, edges, *blanks]))


def _ranks(amounts: pd.Series) -> Array:
    """Return them between 0 and 1, with a blank in the middle."""
    return ((amounts.rank() - 0.5) / amounts.count()).fillna(0.5).to_numpy()


def _amounts(values: pd.Series) -> pd.Series | None:
    """Return a column of numbers, or None for one of groups. A few numbers are taken as groups."""
    if values.dtype.kind == "M":
        return (values - values.min()).dt.total_seconds()
    try:
        found = columns.numbers(values)
    except ValueError:
        return None
    amounts = pd.Series(found).mask(missing_codes(found))
    return amounts if amounts.nunique() > columns.MAX_VERDICTS else None


class Contrast(NamedTuple):
    """How respondents and non-respondents compare in one column."""

    column: str
    measure: str  # the median, the interquartile range, or a group's share: whichever differs most
    answered: float
    missing: float
    differs: bool = False  # beyond chance, and beyond what the strata account for


def compare_respondents(
    rows: pd.DataFrame, strata: Indices, answered: Mask, chances: Any
) -> list[Contrast]:
    """Compare each column that is an amount or has a few groups, the clearest difference first.

    What the `chances` to answer explain is adjusted for, and does not count as a difference.
    """
    if answered.all() or not answered.any():
        return []
    found: list[tuple[float, Contrast]] = []
    for name, values in rows.items():
        if compared := _compared(str(name), values.reset_index(drop=True), answered):
            found.append((_p_value(compared[0], strata, answered, chances), compared[1]))
    found.sort(key=lambda pair: pair[0])
    return [x._replace(differs=p < _FALSE_ALARMS / len(found)) for p, x in found]


def _compared(name: str, values: pd.Series, answered: Mask) -> tuple[Array, Contrast] | None:
    """Return scores to test, with a row for each unit, and the figures to show."""
    if values.dtype.kind == "M":
        return None
    if values.dtype == object:  # its cells may be lists, which cannot be counted
        values = values.map(str, na_action="ignore")
    if (amounts := _amounts(values)) is not None:
        sides = amounts[answered].dropna(), amounts[~answered].dropna()
        if any(side.empty for side in sides):
            return None
        scores = np.column_stack([ranks := _ranks(amounts), 2 * abs(ranks - 0.5)])
        shift, spread = abs(scores[answered].mean(axis=0) - scores[~answered].mean(axis=0))
        if spread > 2 * shift:
            ranges = [float(np.ptp(side.quantile([0.25, 0.75]))) for side in sides]
            return scores, Contrast(name, "interquartile range", ranges[0], ranges[1])
        return scores, Contrast(name, "median", float(sides[0].median()), float(sides[1].median()))
    codes, names = pd.factorize(columns.labels(values))
    if not 1 < names.size <= min(MAX_LEVELS, codes.size / 4):
        return None
    marks = np.eye(names.size)[codes]
    own, others = marks[answered].mean(axis=0), marks[~answered].mean(axis=0)
    k = abs(own - others).argmax()
    return marks, Contrast(name, f"share of {names[k]}", float(own[k]), float(others[k]))


def _p_value(scores: Array, strata: Indices, answered: Mask, chances: Any) -> float:
    """Cochran, Mantel and Haenszel's test, which compares units within their strata."""
    table = pd.DataFrame(np.column_stack([answered, scores])).groupby(strata)
    means = table.transform("mean").to_numpy()
    n = np.bincount(strata)[strata]
    rate, centred = means[:, 0], scores - means[:, 1:]
    covariance = centred.T * (rate * (1 - rate) * n / np.maximum(n - 1, 1)) @ centred
    if not (freedom := np.linalg.matrix_rank(covariance, tol=1e-9)):
        return 1.0
    gaps = (answered - chances) @ centred
    return float(chdtrc(freedom, gaps @ np.linalg.pinv(covariance, rcond=1e-9) @ gaps))


def logistic_probabilities(auxiliaries: Array, happened: Mask) -> Array:
    """Fit a logistic regression by Newton's method. Each unit has a row, in units of about 1."""
    x = np.column_stack([np.ones(len(auxiliaries)), auxiliaries])
    slopes = np.zeros(x.shape[1])
    ridge = np.diag([0.01] + [tuning.CALIBRATION.response_ridge] * auxiliaries.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = expit(x @ slopes)
        curvature = x.T * (chances * (1 - chances)) @ x + ridge
        slopes += np.linalg.solve(curvature, x.T @ (happened - chances) - ridge @ slopes)
    return expit(x @ slopes)
