"""Read what a run gave: one number, or several by name."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import quoted
from banditfw.search.setup import Setup, check_outcome_name
from banditfw.search.trials import VALUE


def read_outcomes(setup: Setup, given: Any, name: str = VALUE) -> dict[str, float]:
    """A value that is not finite marks a failure, and such a further outcome was not measured."""
    named = isinstance(given, Mapping) or (hasattr(given, "keys") and VALUE in given)
    outcomes = {}
    for key, number in dict(given).items() if named else [(VALUE, given)]:
        check_outcome_name(key, setup.layout)
        unmeasured = number is None and key != VALUE
        real = math.nan if unmeasured else checks.real(key if named else name, number)
        outcomes[key] = real if math.isfinite(real) else math.nan
    has = f"; it has {', '.join(map(quoted, outcomes))}" * bool(outcomes)
    if VALUE not in outcomes:
        raise ValueError(f"the result lacks {VALUE!r}, the outcome to optimise{has}")
    for limit in setup.limits:
        if limit.outcome not in outcomes and not math.isnan(outcomes[VALUE]):
            lacking = f"the result lacks {quoted(limit.outcome)}, which has a limit"
            raise ValueError(f"{lacking}{has}. Give NaN where it was not measured")
    return outcomes


def read_many(setup: Setup, y: Any, n: int) -> list[dict[str, float]]:
    """Take a DataFrame, a mapping to columns, or a sequence of results."""
    if hasattr(y, "notna"):
        y = y.astype(object).where(y.notna(), math.nan)
    if hasattr(y, "columns"):
        if y.columns.has_duplicates:
            raise ValueError("y has two columns of one name")
        alone = len(y.columns) == 1 and not setup.limits
        results = y.iloc[:, 0].tolist() if alone else y.to_dict("records")
    elif isinstance(y, Mapping):
        columns = [np.atleast_1d(np.array(column, object)) for column in y.values()]
        if len({len(column) for column in columns}) > 1:
            raise ValueError("the columns of y differ in length")
        results = [dict(zip(y, row, strict=True)) for row in zip(*columns, strict=True)]
    else:
        results = list(y) if np.iterable(y) and not isinstance(y, str) else [y]
    if len(results) != n:
        raise ValueError(f"X has {n} points, but y has {len(results)} results")
    return [read_outcomes(setup, result, "y") for result in results]
