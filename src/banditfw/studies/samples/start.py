"""Start a sample or an audit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.messages import counted, keyword, quoted
from banditfw._core.randomness import whole_seed
from banditfw._core.settings import require_fields
from banditfw._core.types import Seed
from banditfw.sampling.allocation import make_allocation
from banditfw.sampling.audit import LABELS, plan_audit
from banditfw.sampling.draws import VALUE, check_name
from banditfw.sampling.fixed import stratify
from banditfw.sampling.planning import plan_frame
from banditfw.sampling.quantity import check_bounds
from banditfw.sampling.selection import all_undrawn
from banditfw.storage.checkpoint.schema import AUDIT
from banditfw.storage.study.database import creating, refuse_existing
from banditfw.studies.questions import Design
from banditfw.studies.samples.frame import Frame
from banditfw.studies.samples.sample import store_allocation, stored_plan
from banditfw.studies.sheet import require_distinct_headings
from banditfw.tables.options import ReadOptions

DEFAULT_N_STRATA = 6


def start_sample(
    path: Path, given: Any, reading: ReadOptions, *, seed: Seed, **fields: Any
) -> list[str]:
    """Return sentences that say what was made."""
    seed, design = whole_seed(seed), _checked(fields)
    refuse_existing(path)
    named = [*design.strata, *design.predict, design.size, design.stratify_by, design.audit]
    id_column = None if design.id is None else str(design.id)
    frame = Frame(given, id_column, [name for name in named if name], reading)
    sentences = (_start_audit if design.audit else _start_draws)(path, frame, design, seed)
    if id_column is None:
        numbering = f"Units are numbered by their rows, from 1, under {quoted(frame.id_name)}"
        sentences.append(f"{numbering}; ask with {keyword('show')} to see their other columns.")
    return sentences


def _checked(fields: dict[str, Any]) -> Design:
    require_fields(fields, Design)
    listed = "strata", "predict", "outcomes"
    lists: dict[str, Any] = {name: checks.names(name, fields.get(name)) for name in listed}
    design = replace(Design(**fields | lists), bounds=check_bounds(fields.get("bounds")))
    is_guided = design.strata or design.predict or design.size
    if design.stratify_by and is_guided:
        advice = f"beside {keyword('strata')} or {keyword('predict')}, use {keyword('size')}"
        raise ValueError(f"{keyword('stratify_by')} goes alone: {advice}")
    if design.n_strata and not design.stratify_by:
        raise ValueError(f"{keyword('n_strata')} goes with {keyword('stratify_by')}")
    if design.audit and (is_guided or design.stratify_by or design.outcomes or design.bounds):
        rule = "draws by book value alone, and takes one value for each item"
        raise ValueError(f"{keyword('audit')} {rule}")
    if design.budget is None and (design.audit or design.size):
        needy = keyword("audit" if design.audit else "size")
        raise ValueError(f"{needy} needs {keyword('budget')}, the number of draws")
    return design


def _start_draws(path: Path, frame: Frame, design: Design, seed: int) -> list[str]:
    groups, guesses = frame.columns(design.strata), frame.columns(design.predict)
    data = {f"groups of {column.name}": frame.labels(column) for column in groups}
    cuts, size = None, design.size and frame.column(design.size)
    if design.stratify_by is not None:
        measure = frame.table.numbers([frame.column(design.stratify_by)])[:, 0]
        data["cuts"] = labels = stratify(measure, design.n_strata or DEFAULT_N_STRATA)
        cuts = [float(measure[labels == k].min()) for k in range(labels.max() + 1)]
    strata = list(data)
    data |= {column.name: frame.scores(column) for column in guesses}
    data |= {size.name: frame.sizes(size)} if size else {}
    plan, codes, known = plan_frame(
        pd.DataFrame(data, range(len(frame.table))),
        budget=design.budget,
        strata=strata,
        predict=[column.name for column in guesses],
        size=size.name if size else None,
        costs=None,
    )
    setup = frame.setup(seed=seed, cuts=cuts, plan=stored_plan(plan), bounds=design.bounds)
    setup["outcomes"] = _check_outcomes(design.outcomes or [VALUE], setup["id_column"])
    sizes = plan.sizes.astype(np.int64)
    with creating(path, setup) as db:
        labelled = zip(plan.labels, sizes.tolist(), strict=True)
        frame.store(db, labelled, all_undrawn(codes, sizes).slots, codes, known)
        store_allocation(db, make_allocation(plan.sizes, plan.costs, seed))
    units = counted(len(frame.table), "unit")
    return [f"Created {path}: {units} in {counted(sizes.size, 'stratum', 'strata')}."]


def _start_audit(path: Path, frame: Frame, design: Design, seed: int) -> list[str]:
    column, n = frame.column(str(design.audit)), len(frame.table)
    budget = checks.count(keyword("budget"), design.budget, least=2)
    audit = plan_audit(frame.table.numbers([column])[:, 0], budget, seed)
    stored = {name: getattr(audit, field) for name, field in AUDIT.items()}
    codes = np.ones(n, np.int64)
    codes[audit.units] = audit.strata
    setup = frame.setup(seed=seed, audit=stored, book_column=column.name, outcomes=[VALUE])
    with creating(path, setup) as db:
        strata = zip(LABELS, (audit.n_whole, audit.n_rest), strict=True)
        frame.store(db, strata, np.arange(n), codes, np.empty((n, 0)))
    draws = f"{audit.units.size} to examine, {audit.n_whole} of them taken whole"
    sentences = [
        f"Created {path}: {counted(n, 'item')}, {draws}.",
        "Under value, enter the overstatement: book less audited amount, or 0.",
    ]
    if audit.n_excluded:
        excluded = counted(audit.n_excluded, "item")
        sentences.append(f"{excluded} booked at 0 or less cannot be drawn.")
    return sentences


def _check_outcomes(names: Sequence[str], id_column: str) -> list[str]:
    for name in names:
        check_name(name.casefold())
    require_distinct_headings([id_column, *names])
    return list(names)
