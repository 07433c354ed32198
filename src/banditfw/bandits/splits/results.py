"""A wave's results, from a log of its visitors or from a table of its arms."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.alignment import matched_rows
from banditfw._core.labels import Labels, encode
from banditfw._core.messages import nearest, quoted
from banditfw.bandits.comparison import Cells, cells_of
from banditfw.bandits.evidence import check_value

_FIGURES = "visitors", "conversions", "mean", "sd"
MAX_VISITORS = 2**31 - 1  # in one wave; SciPy's binomial tails count no further


def read_results(labels: Any, values: Any, arms: Sequence[Hashable]) -> Cells:
    """Return a cell for each arm. One that the results do not mention had no visitors."""
    if values is not None:
        return _from_log(labels, values, arms)
    wanted = "a DataFrame with a row for each arm, or each visitor's arm followed by their values"
    checks.instance("the results", labels, pd.DataFrame, wanted)
    table = labels.rename(columns=lambda name: str(name).strip().lower())
    if not table.columns.is_unique:
        raise ValueError("the table has two columns of the same name")
    labels = table.get("arm", table.index)
    if "visitors" in table:
        return _from_table(labels, table, arms)
    if "value" in table:
        return _from_log(labels, table["value"], arms)
    raise ValueError("the table needs the column `visitors`, or `arm` and `value` if it is a log")


def _place_of(label: Any, arms: Sequence[Hashable]) -> int:
    if label not in arms:
        raise ValueError(f"{quoted(label)} is no arm of this wave: {nearest(label, arms)}")
    return arms.index(label)


def cell_of(visitors: float, conversions: float, mean: float, sd: float) -> tuple[float, ...]:
    """Check one arm's figures, of which those that were not given are NaN."""
    n = checks.count("visitors", visitors, least=0)
    if not math.isnan(conversions):
        if not (math.isnan(mean) and math.isnan(sd)):
            raise ValueError("give conversions, or mean and sd, but not both")
        if (k := checks.count("conversions", conversions, least=0)) > n:
            raise ValueError(f"there are more conversions ({k:,}) than visitors ({n:,})")
        return n, k / max(n, 1), k * (n - k) / max(n, 1)
    if not n:
        return 0, 0, 0
    if math.isnan(mean) or (math.isnan(sd) and n > 1):
        raise ValueError("beside visitors, give conversions, or both mean and sd")
    spread = checks.non_negative("sd", check_value(sd, "sd")) if n > 1 else 0.0
    return n, check_value(mean, "mean"), (n - 1) * spread**2


def require_size(cells: Cells) -> None:
    if cells.n.sum() > MAX_VISITORS:
        raise ValueError(f"a wave has up to {MAX_VISITORS:,} visitors")


def _as_cells(by_place: dict[int, Sequence[float]], n_arms: int) -> Cells:
    cells = Cells(*np.array([by_place.get(k, (0, 0, 0)) for k in range(n_arms)], float).T)
    require_size(cells)
    return cells


def _from_log(labels: Any, values: Any, arms: Sequence[Hashable]) -> Cells:
    numbers = checks.numbers("values", matched_rows("values", values, labels, "arms"))
    if not numbers.size and not len(labels):
        return _as_cells({}, len(arms))
    codes, names = _encoded(labels, arms)
    if numbers.shape != codes.shape:
        raise ValueError(f"there are {codes.size} arms, but the values have shape {numbers.shape}")
    places = [_place_of(name, arms) for name in names]
    requirement = f"be numbers of at most {checks.MAX_VALUE:g} in size, with 0 for no conversion"
    checks.require("values", numbers, abs(numbers) <= checks.MAX_VALUE, requirement)
    cells = zip(*cells_of(codes, numbers, len(names)), strict=True)
    return _as_cells(dict(zip(places, cells, strict=True)), len(arms))


def _encoded(labels: Any, arms: Sequence[Hashable]) -> Labels:
    """NumPy's texts are looked up in place, since pandas would first make an object of each."""
    texts = sorted(arm for arm in arms if isinstance(arm, str))
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "U" and labels.ndim == 1 and texts:
        codes = np.searchsorted(texts[:-1], labels)
        if (np.array(texts)[codes] == labels).all():
            return Labels(codes, list(texts))
    return encode(labels, "arm")


def _from_table(labels: Any, table: pd.DataFrame, arms: Sequence[Hashable]) -> Cells:
    figures = table.reindex(columns=_FIGURES).to_numpy(object, na_value=np.nan)
    by_place: dict[int, Sequence[float]] = {}
    for label, row in zip(labels, checks.numbers("the table", figures), strict=True):
        if (place := _place_of(label, arms)) in by_place:
            raise ValueError(f"the table has two rows for {quoted(label)}")
        try:
            by_place[place] = cell_of(*row)
        except ValueError as error:
            raise ValueError(f"arm {quoted(label)}: {error}") from None
    return _as_cells(by_place, len(arms))
