"""What a run gives: the value, further outcomes by name, and the limits on those."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted, warn
from banditfw.search.space.layout import Layout
from banditfw.search.space.parsing import Comparison, parse_all
from banditfw.search.trials import VALUE

MAX_LIMITS = 20  # each is a process to fit


class Limit(NamedTuple):
    text: str
    outcome: str
    least: float
    most: float


def read_limits(texts: Any, layout: Layout) -> tuple[Limit, ...]:
    """Return one limit for each outcome."""
    limits: dict[str, Limit] = {}
    for given in parse_all(texts, None, "limit"):
        assert isinstance(given, Comparison)
        (outcome, weight), *others = given.weights.items()
        if others:
            raise ValueError(f"limit {quoted(given.text)}: it must bound one outcome by a number")
        try:
            check_outcome_name(outcome, layout)
        except ValueError as error:
            raise ValueError(f"limit {quoted(given.text)}: {error}") from None
        least, most = sorted((given.least / weight, given.most / weight))
        text = given.text
        if earlier := limits.get(outcome):
            text = text if text == earlier.text else f"{earlier.text} and {text}"
            least, most = max(least, earlier.least), min(most, earlier.most)
        if least >= most:
            raise ValueError(f"limit {quoted(text)}: it leaves no range for a measured value")
        limits[outcome] = Limit(text, outcome, least, most)
    if len(limits) > MAX_LIMITS:
        raise ValueError(f"up to {MAX_LIMITS} outcomes may have limits, not {len(limits)}")
    return tuple(limits.values())


def further_outcomes(
    listed: Collection[str], limits: Iterable[Limit], layout: Layout
) -> tuple[str, ...]:
    """Return the outcomes besides the value: those that are listed, and those with a limit."""
    limited = [limit.outcome for limit in limits]
    for name in listed:
        check_outcome_name(name, layout)
    for name in limited:
        hint = nearest(name, listed)
        if name not in [VALUE, *listed] and hint.startswith("did"):
            warn(f"{quoted(name)} has a limit, but is not among {keyword('outcomes')}: {hint}")
    return tuple(name for name in dict.fromkeys([*listed, *limited]) if name != VALUE)


def check_outcome_name(name: Any, layout: Layout) -> None:
    checks.instance("an outcome's name", name, str, "a text")
    if name in layout.recorded:
        raise ValueError(f"{quoted(name)} is a variable, not an outcome")
    if name in ("ticket", "status"):
        raise ValueError(f"an outcome cannot be named {name!r}")


def read_outcomes(layout: Layout, given: Any, name: str = VALUE) -> dict[str, float]:
    """A value that is not finite marks a failure, and such a further outcome was not measured."""
    named = isinstance(given, Mapping) or (hasattr(given, "keys") and VALUE in given)
    outcomes = {}
    for key, number in dict(given).items() if named else [(VALUE, given)]:
        check_outcome_name(key, layout)
        unmeasured = number is None and key != VALUE
        real = math.nan if unmeasured else checks.real(key if named else name, number)
        outcomes[key] = real if math.isfinite(real) else math.nan
    return outcomes


def require_outcomes(outcomes: Mapping[str, float], limited: Iterable[str]) -> None:
    """An outcome that is left out may be misspelt, so a run that worked must name each."""
    if VALUE not in outcomes:
        lacking, advice = f"{VALUE!r}, the outcome to optimise", ""
    elif (absent := [x for x in limited if x not in outcomes]) and not math.isnan(outcomes[VALUE]):
        lacking = f"{quoted(absent[0])}, which has a limit"
        advice = ". Give NaN where it was not measured"
    else:
        return
    has = f"; it has {', '.join(map(quoted, outcomes))}" if outcomes else ""
    raise ValueError(f"the result lacks {lacking}{has}{advice}")


def read_many(layout: Layout, y: Any, n: int, limited: Collection[str]) -> list[dict[str, float]]:
    """Take a DataFrame, a mapping to columns, or a sequence of results."""
    if hasattr(y, "notna"):
        y = y.astype(object).where(y.notna(), math.nan)
    if hasattr(y, "columns"):
        if y.columns.has_duplicates:
            raise ValueError("y has two columns of one name")
        alone = len(y.columns) == 1 and not limited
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
    read = [read_outcomes(layout, result, "y") for result in results]
    for outcomes in read:
        require_outcomes(outcomes, limited)
    return read
