"""Read the columns of a frame that guide the draws, and find their codes for missing values."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.labels import Labels, encode
from banditfw._core.messages import counted, listing, nearest, quoted, warn
from banditfw._core.types import Array, Mask

MAX_VERDICTS = 12  # the distinct texts of a predictor that is not a number
MAX_PREDICTORS = 30
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NINES = re.compile(r"9+[789](\.9+)?")  # as statistical packages code a refusal or a "don't know"
_MANY_VALUES = 12  # a column with more distinct values than this is an amount, and no scale


def listed(names: Any) -> list[Hashable]:
    if isinstance(names, list | tuple | pd.Index):
        return list(dict.fromkeys(names))
    return [] if names is None else [names]


def column(frame: pd.DataFrame, name: Any) -> pd.Series:
    if not isinstance(name, str | int):
        raise TypeError(f"give the name of a column of the frame, not a {type(name).__name__}")
    if name not in frame.columns:
        raise ValueError(f"the frame has no column {quoted(name)}: {nearest(name, frame.columns)}")
    if frame[name].ndim > 1:
        raise ValueError(f"the frame has several columns named {quoted(name)}")
    return frame[name]


def crossed(columns: list[pd.Series], n_rows: int) -> Labels:
    """Number the combinations of labels. One column keeps its labels, and more give tuples."""
    parts = [encode(values, f"{quoted(values.name)} label") for values in columns]
    if len(parts) == 1:
        return parts[0]
    codes, names = np.zeros(n_rows, np.int64), [()]
    for part in parts:
        codes, pairs = pd.factorize(codes * len(part.names) + part.codes)
        old, new = np.divmod(pairs, len(part.names))
        names = [(*names[i], part.names[j]) for i, j in zip(old, new, strict=True)]
    return Labels(codes, list(names))


def numbers(values: pd.Series) -> Array:
    """Return a numeric column, with NaN for its blanks."""
    found = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    unread = np.flatnonzero(~np.isfinite(found) | (abs(found) > checks.MAX_VALUE))
    if (rows := unread[~_blank(values.iloc[unread])]).size:
        row = rows[0]
        shown = quoted(values.iloc[row : row + 1].tolist()[0])
        raise ValueError(f"{quoted(values.name)} is {shown} in row {row}, not a finite number")
    if unread.size == found.size:
        raise ValueError(f"{quoted(values.name)} is empty")
    return found


def sizes(values: pd.Series) -> Array:
    found = numbers(values)
    if (found < 0).any():
        row = (found < 0).argmax()
        raise ValueError(f"the size {quoted(values.name)} is negative in row {row}: {found[row]:g}")
    if not (found > 0).any():
        raise ValueError(f"the size {quoted(values.name)} is 0 in every row")
    return _without_codes(values.name, found)


def marks(values: pd.Series) -> Mask:
    """Return a column of 0 and 1, in which none may be blank."""
    if values.dtype.kind == "O":
        values = values.map(lambda x: TRUTHS.get(str(x).strip().casefold(), x))
    found = numbers(values)
    if (outside := ~np.isin(found, (0, 1))).any():
        shown = "blank" if np.isnan(x := found[outside][0]) else f"{x:g}"
        raise ValueError(f"{quoted(values.name)} must be 0 or 1 for every unit, but one is {shown}")
    return found == 1


def predictors(columns: list[pd.Series]) -> tuple[dict[Hashable, Array], list[pd.Series]]:
    """Split predictors into scores, and verdicts in words, which serve as strata."""
    if len(columns) > MAX_PREDICTORS:
        raise ValueError(f"there may be up to {MAX_PREDICTORS} predictors, not {len(columns)}")
    scores, verdicts = {}, []
    for values in columns:
        try:
            found = numbers(values)
        except ValueError:
            some_numbers = pd.to_numeric(values, errors="coerce").notna().any()
            if some_numbers or not 1 < values.nunique() <= MAX_VERDICTS:
                raise
            verdicts.append(labels(values))
            continue
        scores[values.name] = _without_codes(values.name, found)
        _warn_of_odd_probability(values.name, scores[values.name])
    return scores, verdicts


def _without_codes(name: Any, values: Array) -> Array:
    if (coded := missing_codes(values)).any():
        codes = listing(f"{code:.15g}" for code in np.unique(values[coded]))
        warn(
            f"{quoted(name)} has {codes} in {counted(coded.sum(), 'row')}, apart from all its "
            "other values. That is taken for a code of a missing value, as a blank is"
        )
    return np.where(coded, np.nan, values)


def labels(values: pd.Series) -> pd.Series:
    """Return a column of groups in which blanks are a group too."""
    return values.astype(object).mask(_blank(values), "blank")


def _warn_of_odd_probability(name: Any, scores: Array) -> None:
    """Warn of a column that lies within 0 and 1 but for a few cells, which may be typos."""
    outside = np.flatnonzero((scores < 0) | (scores > 1))
    halves = (np.mean((low <= scores) & (scores <= high)) for low, high in ((0, 0.5), (0.5, 1)))
    if 0 < outside.size <= max(0.01 * scores.size, 1) and min(halves) > 0.05:
        warn(
            f"{quoted(name)} looks like a probability, but is {scores[outside[0]]:g} in row "
            f"{outside[0]}, outside 0 to 1"
        )


def _blank(values: pd.Series) -> Any:
    return (values.isna() | (values.astype(str).str.strip() == "")).to_numpy(bool)


def missing_codes(values: Array) -> Mask:
    """Mark the numbers that look like codes for a missing value, such as -99 or 9999.

    Below the other values, a code is a distant negative number that repeats, a rare and distant 0,
    or the only negative number of an amount. Above them it must be written in nines, since large
    values may well be real.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low, high = _fences(distinct)
    is_rare_zero = (distinct == 0) & (counts <= 0.1 * values.size) & (distinct.size > _MANY_VALUES)
    below = (distinct < low) & (counts > 1) & ((distinct < 0) | (is_rare_zero & (distinct[-1] > 1)))
    negative = (distinct < 0) & (distinct >= low)
    if negative.sum() == 1 and distinct.size > _MANY_VALUES:
        below |= negative & (distinct % 1 == 0)
    above = [x for x in distinct[distinct > high] if _NINES.fullmatch(f"{x:.15g}")]
    return np.isin(values, [*distinct[below], *above])


def heaped_zeros(sizes: Array) -> Mask:
    """Mark sizes of 0, if they are far commoner than any other. Such units may just be new."""
    others = np.unique(sizes[sizes > 0], return_counts=True)[1]
    return (sizes == 0) & (np.sum(sizes == 0) > 3 * others.max(initial=0))


def few_far_out(values: Array, most: int) -> Mask:
    """Mark the values beyond a wide gap, unless there are more than `most` on that side."""
    low, high = _fences(np.unique(values[~np.isnan(values)]))
    sides = values < low, values > high
    return np.logical_or(*(side & (side.sum() <= most) for side in sides))


def _fences(distinct: Array) -> tuple[float, float]:
    return -_last_before_a_gap(-distinct[::-1]), _last_before_a_gap(distinct)


def _last_before_a_gap(distinct: Array) -> float:
    """Return the last value before a wide gap in the upper half.

    A gap is wide if it passes three median gaps, and half of the way back to the lower quartile.
    """
    if distinct.size < 3:
        return np.inf
    gaps, inner = np.diff(distinct), distinct[:-1]
    quartile = distinct[distinct.size // 4]
    is_wide = gaps > np.maximum((inner - quartile) / 2, 3 * np.quantile(gaps, 0.5, method="lower"))
    is_wide[: distinct.size // 2] = False
    return float(inner[is_wide.argmax()]) if is_wide.any() else np.inf
