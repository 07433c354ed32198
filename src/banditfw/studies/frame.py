"""Start a sample or an audit from the file that lists its population."""

import json
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.errors import warn
from banditfw._core.naming import nearest, quoted
from banditfw._core.types import Array, Indices
from banditfw.allocation.sampling.audit import LABELS, plan_audit
from banditfw.allocation.sampling.columns import MAX_VERDICTS
from banditfw.allocation.sampling.draws import VALUE, check_name
from banditfw.allocation.sampling.planning import plan_frame
from banditfw.allocation.sampling.rule import make_rule
from banditfw.allocation.sampling.stratify import stratify
from banditfw.allocation.sampling.urn import fill_urn
from banditfw.checkpoint.schema import AUDIT, PLAN
from banditfw.studies.sample import store_rule
from banditfw.studies.schema import SETUP
from banditfw.studies.sheet import refuse_own_name, require_distinct_headings
from banditfw.studies.store import creating
from banditfw.tables.read import read_table
from banditfw.tables.spelling import NO_VALUE, is_number
from banditfw.tables.table import Column


class Guides(NamedTuple):
    """The columns that guide a sample's draws."""

    strata: list[str]
    predict: list[str]
    size: str | None
    stratify_by: str | None  # a measure of size, to cut into `n_strata`
    n_strata: int


class Frame:
    def __init__(self, path: Path, id_column: str, others: list[str], decimal: str | None) -> None:
        self.table = table = read_table(path, names=(id_column, *others), decimal=decimal)
        self._ids = self.column(id_column)
        refuse_own_name(self._ids.name, str(path))
        table.require_rows()
        table.require_distinct(self._ids)
        self._others = [column for column in table.columns if column is not self._ids]

    def column(self, name: str) -> Column:
        if (found := self.table.find(name)) is None:
            hint = nearest(name, [column.name for column in self.table.columns])
            raise ValueError(f"{self.table.source} has no column {quoted(name)}: {hint}")
        return found

    def columns(self, typed: list[str]) -> list[Column]:
        """Take each text for one name, or else for several with commas between."""
        lists = ([text] if self.table.find(text) else text.split(",") for text in typed)
        return [self.column(name.strip()) for names in lists for name in names]

    def labels(self, column: Column) -> Any:
        folded = pd.Series(column.texts).str.casefold()
        for k in np.flatnonzero(folded.duplicated())[:1]:
            first = column.texts[folded.tolist().index(folded[k])]
            warn(
                f"{first!r} and {column.texts[k]!r} differ in letter case only, but are two strata"
            )
        return self.table.text(column)

    def scores(self, column: Column) -> Any:
        """Read numbers with blanks, or a few verdicts in words."""
        texts = [
            text for text in column.texts[: MAX_VERDICTS + 1] if text.casefold() not in NO_VALUE
        ]
        if column.texts.size <= MAX_VERDICTS and not any(map(is_number, texts)):
            return np.array([text.casefold() for text in column.texts], object)[column.codes]
        return self.table.numbers([column], skip=sorted(NO_VALUE))[:, 0]

    def sizes(self, column: Column) -> Array:
        sizes = self.table.numbers([column], skip=sorted(NO_VALUE))[:, 0]
        for row in np.flatnonzero(sizes < 0)[:1]:
            raise self.table.error(row, f"the size {column.name} is negative: {sizes[row]:g}")
        return sizes

    def setup(self, **given: Any) -> dict[str, Any]:
        names = {"id_column": self._ids.name, "columns": [column.name for column in self._others]}
        return dict.fromkeys(SETUP["sample"]) | {"kind": "sample"} | names | given

    def store(
        self, db: sqlite3.Connection, strata: Any, units: Indices, codes: Indices, known: Array
    ) -> None:
        """Write the strata's labels and sizes, and the units in this order."""
        db.executemany(
            "INSERT INTO strata VALUES (?, ?, ?)", ((k, *x) for k, x in enumerate(strata))
        )
        quotes = [
            np.array([*map(json.dumps, c.texts)], object)[c.codes[units]] for c in self._others
        ]
        rows = zip(
            units.tolist(),
            self._ids.cells()[units],
            codes[units].tolist(),
            known[units],
            *quotes,
            strict=True,
        )
        db.executemany(
            "INSERT INTO frame VALUES (?, ?, ?, ?, ?, ?)",
            (
                (place, unit, id, stratum, f"[{','.join(cells)}]", str(x.tolist()))
                for place, (unit, id, stratum, x, *cells) in enumerate(rows)
            ),
        )


def create_sample(
    path: Path,
    frame: Frame,
    guides: Guides,
    *,
    budget: int | None,
    outcomes: list[str],
    bounds: Any,
    seed: int,
) -> int:
    """Create the study, and return its number of strata."""
    groups, guesses = frame.columns(guides.strata), frame.columns(guides.predict)
    data = {f"groups of {column.name}": frame.labels(column) for column in groups}
    cuts, size = None, guides.size and frame.column(guides.size)
    if guides.stratify_by is not None:
        measure = frame.table.numbers([frame.column(guides.stratify_by)])[:, 0]
        data["cuts"] = labels = stratify(measure, guides.n_strata)
        cuts = [float(measure[labels == k].min()) for k in range(labels.max() + 1)]
    strata = list(data)
    data |= {column.name: frame.scores(column) for column in guesses}
    data |= {size.name: frame.sizes(size)} if size else {}
    plan, codes, known = plan_frame(
        pd.DataFrame(data, range(len(frame.table))),
        budget=budget,
        strata=strata,
        predict=[column.name for column in guesses],
        size=size.name if size else None,
        costs=None,
    )
    stored = {name: getattr(plan, field) for name, field in PLAN.items()}
    setup = frame.setup(seed=seed, cuts=cuts, plan=stored, bounds=bounds)
    setup["outcomes"] = _check_outcomes(outcomes or [VALUE], setup["id_column"])
    sizes = plan.sizes.astype(np.int64)
    with creating(path, setup) as db:
        frame.store(
            db,
            zip(plan.labels, sizes.tolist(), strict=True),
            fill_urn(codes, sizes).slots,
            codes,
            known,
        )
        store_rule(db, make_rule(plan.sizes, plan.costs, seed))
    return sizes.size


def create_audit(path: Path, frame: Frame, book_column: str, *, budget: int, seed: int) -> Any:
    """Create the study, and return its plan."""
    column, n = frame.column(book_column), len(frame.table)
    audit = plan_audit(frame.table.numbers([column])[:, 0], budget, seed)
    stored = {name: getattr(audit, field) for name, field in AUDIT.items()}
    codes = np.ones(n, np.int64)
    codes[audit.units] = audit.strata
    with creating(
        path, frame.setup(seed=seed, audit=stored, book_column=column.name, outcomes=[VALUE])
    ) as db:
        strata = zip(LABELS, (audit.n_whole, audit.n_rest), strict=True)
        frame.store(db, strata, np.arange(n), codes, np.empty((n, 0)))
    return audit


def _check_outcomes(names: list[str], id_column: str) -> list[str]:
    for name in names:
        check_name(name.casefold())
    require_distinct_headings([id_column, *names])
    return names
