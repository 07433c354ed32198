"""Read the columns of a frame that guide the draws."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.labels import Labels, encode
from banditfw._core.messages import counted, listing, nearest, quoted, warn
from banditfw._core.types import Array, Mask
from banditfw.sampling.outliers import missing_codes

MAX_VERDICTS = 12  # the distinct texts of a predictor that is not a number
MAX_PREDICTORS = 30
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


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
    if (stray := ~np.isin(found, (0, 1))).any():
        shown = "blank" if np.isnan(x := found[stray][0]) else f"{x:g}"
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
        _doubt_probability(values.name, scores[values.name])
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


def _doubt_probability(name: Any, scores: Array) -> None:
    """Scores that stop at 0 and 1, but for a stray few, are probabilities with mistakes."""
    stray = np.flatnonzero((scores < 0) | (scores > 1))
    halves = (np.mean((low <= scores) & (scores <= high)) for low, high in ((0, 0.5), (0.5, 1)))
    if 0 < stray.size <= max(0.01 * scores.size, 1) and min(halves) > 0.05:
        warn(
            f"{quoted(name)} looks like a probability, but is {scores[stray[0]]:g} in row "
            f"{stray[0]}, outside 0 to 1"
        )


def _blank(values: pd.Series) -> Any:
    return (values.isna() | (values.astype(str).str.strip() == "")).to_numpy(bool)
