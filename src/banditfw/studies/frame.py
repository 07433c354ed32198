"""The file that lists a population."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.errors import warn
from banditfw._core.labels import Labels, encode
from banditfw.allocation.sampling.stratify import stratify
from banditfw.studies.sheet import refuse_own_name
from banditfw.tables.read import read_table


class Frame(NamedTuple):
    id_column: str
    ids: Any
    strata_column: str
    strata: Labels
    cuts: list[float] | None  # each stratum's least measure of size, if they were cut from one


def read_frame(
    path: Path, id_column: str, strata_column: str, n_strata: int | None, decimal: str | None
) -> Frame:
    """Read ids and strata. Given `n_strata`, the second column is a measure of size to cut."""
    table = read_table(path, names=(id_column, strata_column), decimal=decimal)
    units, groups = table.column(id_column), table.column(strata_column)
    refuse_own_name(units.name, str(path))
    table.require_rows()
    table.require_distinct(units)
    if n_strata is not None:
        sizes = table.numbers([groups])[:, 0]
        labels = stratify(sizes, n_strata)
        cuts = [float(sizes[labels == k].min()) for k in range(labels.max() + 1)]
        return Frame(units.name, units.cells(), groups.name, encode(labels), cuts)
    strata = encode(table.text(groups))
    folded = pd.Series(strata.names).str.casefold()
    for k in np.flatnonzero(folded.duplicated())[:1]:
        first = strata.names[folded.tolist().index(folded[k])]
        warn(f"{first!r} and {strata.names[k]!r} differ in letter case only, but are two strata")
    return Frame(units.name, units.cells(), groups.name, strata, None)
