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
from banditfw.sampling.audit.selection import LABELS, book_total, plan_audit
from banditfw.sampling.design.allocation import make_allocation
from banditfw.sampling.design.fixed import audit_size, stratify
from banditfw.sampling.design.selection import all_undrawn
from banditfw.sampling.design.strata import plan_frame
from banditfw.sampling.draws import VALUE, check_name
from banditfw.sampling.estimate.quantity import check_bounds
from banditfw.sampling.estimate.results import Inquiry
from banditfw.storage.study.database import creating, refuse_existing
from banditfw.storage.study.schema import read_setup
from banditfw.studies.questions import Design
from banditfw.studies.records import new_mark
from banditfw.studies.samples.answers import bounds_for
from banditfw.studies.samples.audit import AUDITED, read_amount, stored_audit
from banditfw.studies.samples.frame import Frame
from banditfw.studies.samples.sample import SampleStudy, store_allocation, stored_plan
from banditfw.studies.sheet import Sheet, require_distinct_headings
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import require_headings_found
from banditfw.tables.spelling import fold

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
    outcomes = _check_outcomes(design.outcomes or [VALUE], frame.id_name)
    headings = [frame.id_name, *outcomes]
    data = None if design.data is None else Sheet(design.data, reading, past=True, results=headings)
    require_headings_found(reading)
    design = replace(design, outcomes=outcomes, data=data)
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
    for name, needed in (("random", "data"), ("tolerable", "audit"), ("expected", "tolerable")):
        if fields.get(name) not in (None, False) and getattr(design, needed) is None:
            raise ValueError(f"{keyword(name)} goes with {keyword(needed)}")
    if design.budget is None and design.size:
        raise ValueError(f"{keyword('size')} needs {keyword('budget')}, the number of draws")
    if not design.audit:
        return design
    outcomes = [fold(name) for name in design.outcomes]
    has_more = is_guided or design.stratify_by or design.bounds or design.data is not None
    if has_more or outcomes not in ([], [VALUE], [AUDITED]):
        rule = (
            f"draws by book value alone, and takes one result for each item: {VALUE} or {AUDITED}"
        )
        raise ValueError(f"{keyword('audit')} {rule}")
    if design.budget is None and design.tolerable is None:
        either = f"{keyword('budget')}, the number of draws, or {keyword('tolerable')} to choose it"
        raise ValueError(f"{keyword('audit')} needs {either}")
    return replace(design, outcomes=outcomes)


def _start_draws(path: Path, frame: Frame, design: Design, seed: int) -> list[str]:
    with frame.table.checked():
        groups, guesses = frame.columns(design.strata), frame.columns(design.predict)
        data = {f"groups of {column.name}": frame.labels(column) for column in groups}
        strata = list(data)
        size = design.size and frame.column(design.size)
        data |= {column.name: frame.scores(column) for column in guesses}
        data |= {size.name: frame.sizes(size)} if size else {}
        if design.stratify_by:
            measure = frame.table.numbers([frame.column(design.stratify_by)])[:, 0]
    cuts = None
    if design.stratify_by:
        data["cuts"] = labels = stratify(measure, design.n_strata or DEFAULT_N_STRATA)
        cuts = [float(measure[labels == k].min()) for k in range(labels.max() + 1)]
        strata = ["cuts"]
    plan, codes, known = plan_frame(
        pd.DataFrame(data, range(len(frame.table))),
        budget=design.budget,
        strata=strata,
        predict=[column.name for column in guesses],
        size=size.name if size else None,
        costs=None,
    )
    bounds = bounds_for(design.bounds, None, design.outcomes, Inquiry())
    setup = frame.setup(
        mark=new_mark(path),
        seed=seed,
        cuts=cuts,
        plan=stored_plan(plan),
        bounds=bounds,
        outcomes=design.outcomes,
    )
    verdicts = [column for column in guesses if data[column.name].dtype == object]
    made_from = [frame.column(design.stratify_by)] if design.stratify_by else groups + verdicts
    setup["strata_by"] = [column.name for column in made_from]
    sizes = plan.sizes.astype(np.int64)
    units = counted(len(frame.table), "unit")
    sentences = [f"Created {path}: {units} in {counted(sizes.size, 'stratum', 'strata')}."]
    if plan.by_size and not size:
        sentences.append("A predictor is a skewed amount, so it also serves as the size.")
    with creating(path, setup) as db:
        labelled = zip(plan.labels, sizes.tolist(), strict=True)
        frame.store(db, labelled, all_undrawn(codes, sizes).slots, codes, known)
        store_allocation(db, make_allocation(plan.sizes, plan.costs, seed))
        if design.data is not None:
            n_added = SampleStudy(db, read_setup(db)).add_existing(
                design.data, random=design.random
            )
            again = f"start again with {keyword('random', True)}"
            alone = f"Each stands only for its own unit; if they were drawn at random, {again}."
            role = "They count as a simple random sample." if design.random else alone
            sentences.append(f"Took {counted(n_added, 'result')} from {design.data.name}. {role}")
    return sentences


def _start_audit(path: Path, frame: Frame, design: Design, seed: int) -> list[str]:
    with frame.table.checked():
        column, n = frame.column(str(design.audit)), len(frame.table)
        books = frame.table.numbers([column], is_money=True)[:, 0]
    total = book_total(books)
    planned = {x: read_amount(x, getattr(design, x), total) for x in ("tolerable", "expected")}
    tolerable, needed = planned["tolerable"], None
    if tolerable is not None:
        if tolerable >= total:
            raise ValueError(f"{keyword('tolerable')} must be below the book total, {total:,.2f}")
        needed = audit_size(tolerable / total, expected=(planned["expected"] or 0) / total)
    budget = checks.count(
        keyword("budget"), needed if design.budget is None else design.budget, least=2
    )
    audit = plan_audit(books, budget, seed)
    codes = np.ones(n, np.int64)
    codes[audit.units] = audit.strata
    setup = frame.setup(
        mark=new_mark(path),
        seed=seed,
        audit=stored_audit(audit),
        book_column=column.name,
        outcomes=design.outcomes,
        **planned,
    )
    with creating(path, setup) as db:
        strata = zip(LABELS, (audit.n_whole, audit.n_rest), strict=True)
        frame.store(db, strata, np.arange(n), codes, books[:, None])
    draws = f"{audit.units.size} to examine, {audit.n_whole} of them taken whole"
    sentences = [f"Created {path}: {counted(n, 'item')}, {draws}."]
    if design.outcomes == [AUDITED]:
        sentences.append(f"Under {AUDITED}, enter each item's audited amount.")
    else:
        sentences.append("Under value, enter the overstatement: book less audited amount, or 0.")
    if needed and budget < needed and audit.n_rest:
        sentences.append(f"That may be too few: the tolerable misstatement takes {needed} at 95%.")
    if audit.n_excluded:
        excluded = counted(audit.n_excluded, "item")
        sentences.append(f"{excluded} booked at 0 or less cannot be drawn.")
    return sentences


def _check_outcomes(names: Sequence[str], id_column: str) -> list[str]:
    for name in names:
        check_name(name.casefold())
    require_distinct_headings([id_column, *names])
    return list(names)
