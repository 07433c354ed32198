"""How those who answered differ from those who did not, and the correction for it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from banditfw._core.messages import quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling import columns
from banditfw.sampling.outliers import missing_codes

MAX_LEVELS = 30  # of a column of groups
_FALSE_ALARMS = 0.05  # the share of samples in which a column is named, though none matters


class Traits(NamedTuple):
    """Columns of the frame as numbers, with a row for each unit."""

    of_response: Array  # what the chance to answer may follow
    to_calibrate: Array  # whose known totals the weights are to give


def traits_of(given: list[pd.Series]) -> Traits:
    return Traits(*map(np.column_stack, zip(*map(_traits, given), strict=True)))


def _traits(values: pd.Series) -> Traits:
    """An outcome may follow an amount itself, or only its rank, so both are calibrated."""
    if (amounts := _amounts(values)) is None:
        codes, names = pd.factorize(columns.labels(values))
        if names.size > MAX_LEVELS:
            limit = f"a column of groups may have up to {MAX_LEVELS} to adjust for"
            raise ValueError(
                f"{quoted(values.name)} has {names.size} different values, and {limit}"
            )
        marks = np.eye(names.size)[codes]
        return Traits(marks, marks[:, 1:])
    ranks = ((amounts.rank() - 0.5) / amounts.count()).fillna(0.5).to_numpy()
    blanks = [amounts.isna().to_numpy(float)] if amounts.hasnans else []
    filled = amounts.fillna(amounts.mean()).to_numpy()
    return Traits(
        np.column_stack([ndtri(ranks), *blanks]), np.column_stack([filled, ranks, *blanks])
    )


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
    """One column, among the units that were tried."""

    column: str
    measure: str  # "median", or the group whose share differs most
    answered: float
    missing: float
    differs: bool  # beyond chance, and beyond what the strata account for


def contrasts(rows: pd.DataFrame, strata: Indices, answered: Mask) -> list[Contrast]:
    """Compare each column that is an amount or has a few groups, the clearest difference first."""
    if answered.all() or not answered.any():
        return []
    found: list[Any] = []
    for name, values in rows.items():
        if (compared := _compared(values.reset_index(drop=True), answered)) is not None:
            scores, *figures = compared
            found.append((_p_value(scores, strata, answered), str(name), *figures))
    found.sort(key=lambda row: row[0])
    return [Contrast._make([*row, p < _FALSE_ALARMS / len(found)]) for p, *row in found]


def _compared(values: pd.Series, answered: Mask) -> tuple[Array, Any, Any, Any] | None:
    if values.dtype.kind == "M":
        return None
    if values.dtype == object:  # its cells may be lists, which cannot be counted
        values = values.map(str, na_action="ignore")
    if (amounts := _amounts(values)) is not None:
        medians = amounts[answered].dropna(), amounts[~answered].dropna()
        if any(side.empty for side in medians):
            return None
        ranks = amounts.rank(pct=True).fillna(0.5).to_numpy()
        return ranks[:, None], "median", float(medians[0].median()), float(medians[1].median())
    codes, names = pd.factorize(columns.labels(values))
    if not 1 < names.size <= min(MAX_LEVELS, codes.size / 4):
        return None
    marks = np.eye(names.size)[codes]
    shares = marks[answered].mean(axis=0), marks[~answered].mean(axis=0)
    k = abs(shares[0] - shares[1]).argmax()
    return marks, f"share of {names[k]}", float(shares[0][k]), float(shares[1][k])


def _p_value(scores: Array, strata: Indices, answered: Mask) -> float:
    """Cochran, Mantel and Haenszel's test, which compares units within their strata."""
    table = pd.DataFrame(np.column_stack([answered, scores])).groupby(strata)
    means, n = table.transform("mean").to_numpy(), np.bincount(strata)[strata]
    rate, centred = means[:, 0], scores - means[:, 1:]
    covariance = centred.T * (rate * (1 - rate) * n / np.maximum(n - 1, 1)) @ centred
    if not (freedom := np.linalg.matrix_rank(covariance, tol=1e-9)):
        return 1.0
    gaps = answered @ centred
    return float(chdtrc(freedom, gaps @ np.linalg.pinv(covariance, rcond=1e-9) @ gaps))
