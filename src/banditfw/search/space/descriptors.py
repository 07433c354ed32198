"""Numbers that describe the options of a choice, so that one option can inform its like."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import listing, misspelt, quoted, warn
from banditfw._core.types import Array
from banditfw.search import tuning

MAX_CELLS = 1_000_000
_RIDGE = 0.1  # the share of a column's variance that the others are taken not to explain
# A table in the types of JSON, with the keys of `DataFrame.to_dict("split")`. A blank is None.
Descriptors = dict[str, list[Any]]


def checked_descriptors(given: Any, options: Sequence[Any]) -> Descriptors:
    """Return the columns that tell the options apart. Rows of other options stay, for past runs."""
    if isinstance(given, Mapping) and given.keys() == {"index", "columns", "data"}:
        _require_rows(given["index"], options)
        return dict(given)
    import pandas as pd

    checks.instance("descriptors", given, pd.DataFrame, "a DataFrame, indexed by option")
    require_size(given.size)
    if given.index.has_duplicates:
        twice = given.index[given.index.duplicated()].tolist()[0]
        raise ValueError(f"the descriptors have two rows for {quoted(twice)}")
    _require_rows(given.index.tolist(), options)
    given = given[given.index.notna()]
    names, values = np.array([*map(str, given.columns)], object), _numbers(given)
    is_text = np.isnan(values).all(axis=0) & (given.notna() & given.ne("")).any().to_numpy()
    offered = pd.DataFrame(values[given.index.get_indexer(list(options))])
    is_kept = (offered.nunique() > 1).to_numpy()
    if not is_kept.any() and len(options) > 1:
        raise ValueError("the descriptors have no column of numbers that differ between options")
    if is_text.any():
        warn(f"the descriptors in {listing(map(quoted, names[is_text]))} are text, and left out")
    blanks = offered.isna().to_numpy() & is_kept
    if (n_blanks := blanks.sum(axis=1)).any():
        rows = np.argsort(-n_blanks, kind="stable")[: np.count_nonzero(n_blanks)]
        lacks = (
            f"{quoted(options[k])} lacks {listing(map(quoted, names[blanks[k]]), 1)}" for k in rows
        )
        warn(f"blank descriptors are filled in from the other columns: {listing(lacks, 3)}")
    data = np.where(np.isnan(values), None, values)[:, is_kept].tolist()  # type: ignore[call-overload]
    return {"index": given.index.tolist(), "columns": names[is_kept].tolist(), "data": data}


def require_size(n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise ValueError(f"descriptors may have up to {MAX_CELLS:,} cells, not {n_cells:,}")


def _require_rows(index: Sequence[Any], options: Sequence[Any]) -> None:
    known = set(index)
    if lacking := [option for option in options if option not in known]:
        others = {str(x): x for x in known.difference(options)}
        meant = misspelt(str(lacking[0]), others)
        hint = f": is {quoted(others[meant])} meant for it?" if meant else ""
        raise ValueError(f"the descriptors have no row for {listing(map(quoted, lacking))}{hint}")


def _numbers(frame: Any) -> Array:
    """Return NaN for a blank, and for all of a column that is mostly text."""
    import pandas as pd

    values = np.full(frame.shape, np.nan)
    for j, (name, cells) in enumerate(frame.items()):
        numbers = pd.to_numeric(cells.astype(object), errors="coerce").astype(float).to_numpy()
        is_filled = cells.notna().to_numpy() & (cells.astype(object) != "").to_numpy()
        if 2 * np.sum(~np.isnan(numbers)) <= is_filled.sum():
            continue
        if (bad := np.flatnonzero(is_filled & ~(abs(numbers) < 1e150))).size:
            option, cell = frame.index.tolist()[bad[0]], cells.tolist()[bad[0]]
            subject = f"the descriptor {quoted(name)} of {quoted(option)}"
            raise ValueError(f"{subject} is {quoted(cell)}, which is no usable number")
        values[:, j] = numbers
    return values


def features(descriptors: Descriptors, options: Sequence[Any], n_offered: int) -> Array:
    """Return a few coordinates for each option. For the first, on offer, they run from 0 to 1.

    They are the descriptors themselves, or else their principal components: a few dozen runs cannot
    tell which of many columns matter. An option without a row lies at the mean.
    """
    rows = dict(zip(descriptors["index"], descriptors["data"], strict=True))
    blank = [None] * len(descriptors["columns"])
    values = np.array([rows.get(option, blank) for option in options], float)
    values = values[:, np.fmax.reduce(values[:n_offered]) > np.fmin.reduce(values[:n_offered])]
    offered = values[:n_offered]
    values = _filled((values - np.nanmean(offered, axis=0)) / np.nanstd(offered, axis=0), n_offered)
    if values.shape[1] > tuning.GP.max_descriptors:
        _, sizes, axes = np.linalg.svd(values[:n_offered], full_matrices=False)
        is_needed = np.cumsum(sizes**2) - sizes**2 < tuning.GP.explained * np.sum(sizes**2)
        n = min(is_needed.sum(), tuning.GP.max_descriptors)
        values = values @ (axes[:n].T / sizes[:n]) @ _varimax(axes[:n].T * sizes[:n])
    return (values - values[:n_offered].min(axis=0)) / np.ptp(values[:n_offered], axis=0)


def _varimax(loadings: Array) -> Array:
    """Return Kaiser's rotation, under which each component stands for one group of columns.

    The model expects few coordinates to matter, and unrotated ones each mix several properties.
    """
    rotation = np.eye(loadings.shape[1])
    for _ in range(100):
        x = loadings @ rotation
        left, _, right = np.linalg.svd(loadings.T @ (x**3 - x * np.mean(x**2, axis=0)))
        rotation = left @ right
    return rotation


def _filled(values: Array, n_offered: int) -> Array:
    """Fill the blanks of standardised columns from the offered rows' leading components."""
    is_blank, filled = np.isnan(values), np.nan_to_num(values)
    if is_blank.any():
        _, sizes, axes = np.linalg.svd(filled[:n_offered], full_matrices=False)
        loadings = (axes.T * sizes / np.sqrt(n_offered))[:, : tuning.GP.max_descriptors]
        for k in np.flatnonzero(is_blank.any(axis=1)):
            known = loadings[~is_blank[k]]
            gram = known.T @ known + _RIDGE * np.eye(known.shape[1])
            scores = np.linalg.solve(gram, known.T @ values[k, ~is_blank[k]])
            filled[k, is_blank[k]] = loadings[is_blank[k]] @ scores
    return filled
