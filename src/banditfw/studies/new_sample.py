"""Start a sample or an audit."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw.sampling.allocation import make_allocation
from banditfw.sampling.audit import LABELS, plan_audit
from banditfw.sampling.draws import VALUE, check_name
from banditfw.sampling.fixed import stratify
from banditfw.sampling.planning import plan_frame
from banditfw.sampling.quantity import check_bounds
from banditfw.sampling.selection import all_undrawn
from banditfw.storage.checkpoint.schema import AUDIT, PLAN
from banditfw.storage.study.database import creating, refuse_existing
from banditfw.studies.frame import Frame
from banditfw.studies.sample import store_allocation
from banditfw.studies.sheet import require_distinct_headings
from banditfw.tables.options import ReadOptions

DEFAULT_N_STRATA = 6


class Guides(NamedTuple):
    """The columns that guide a sample's draws."""

    strata: list[str]
    predict: list[str]
    size: str | None
    stratify_by: str | None  # a measure of size, to cut into `n_strata`
    n_strata: int | None
    audit: str | None  # book values


def create_draws(
    path: Path, given: Any, id_column: str, guides: Guides, reading: ReadOptions, **options: Any
) -> None:
    """`options` are the budget, the outcomes, the bounds and the seed."""
    strata, predict, size, stratify_by, n_strata, audit = guides
    if stratify_by and (strata or predict or size):
        raise ValueError("--stratify-by goes alone: beside --strata or --predict, use --size")
    if n_strata and not stratify_by:
        raise ValueError("--n-strata goes with --stratify-by")
    if audit and (
        strata or predict or size or stratify_by or options["outcomes"] or options["bounds"]
    ):
        raise ValueError("--audit draws by book value alone, and takes one value for each item")
    if options["budget"] is not None:
        options["budget"] = checks.count("budget", options["budget"], least=2)
    elif audit or size:
        raise ValueError(f"--{'audit' if audit else 'size'} needs --budget, the number of draws")
    options["bounds"] = check_bounds(options["bounds"])
    refuse_existing(path)
    named = [*strata, *predict, *filter(None, (size, stratify_by, audit))]
    frame = Frame(given, id_column, named, reading)
    if audit:
        _create_audit(path, frame, audit, budget=options["budget"], seed=options["seed"])
    else:
        _create_sample(path, frame, guides, **options)


def _create_sample(
    path: Path,
    frame: Frame,
    guides: Guides,
    *,
    budget: int | None,
    outcomes: list[str],
    bounds: Any,
    seed: int,
) -> None:
    groups, guesses = frame.columns(guides.strata), frame.columns(guides.predict)
    data = {f"groups of {column.name}": frame.labels(column) for column in groups}
    cuts, size = None, guides.size and frame.column(guides.size)
    if guides.stratify_by is not None:
        measure = frame.table.numbers([frame.column(guides.stratify_by)])[:, 0]
        data["cuts"] = labels = stratify(measure, guides.n_strata or DEFAULT_N_STRATA)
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
            all_undrawn(codes, sizes).slots,
            codes,
            known,
        )
        store_allocation(db, make_allocation(plan.sizes, plan.costs, seed))


def _create_audit(path: Path, frame: Frame, book_column: str, *, budget: int, seed: int) -> None:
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


def _check_outcomes(names: list[str], id_column: str) -> list[str]:
    for name in names:
        check_name(name.casefold())
    require_distinct_headings([id_column, *names])
    return names
