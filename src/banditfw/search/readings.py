"""What callers tell of a run: a number, or outcomes by name."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import listing, misspelt, quoted, warn
from banditfw.search.outcomes import Outcomes
from banditfw.search.space.layout import Setting

_AGREEMENT = 0.01  # the share by which a told figure may differ from its formula's, as if rounded


def read_result(outcomes: Outcomes, given: Any, name: str = "value") -> dict[str, float]:
    """A number that is not finite becomes NaN: it was not measured, or the run failed."""
    essential = outcomes.essential
    is_series = hasattr(given, "keys") and any(x in given for x in essential)
    if not (isinstance(given, Mapping) or is_series):
        number = checks.real(name, given) if len(essential) == 1 or np.isscalar(given) else 0.0
        if len(essential) > 1 and math.isfinite(number):
            wanted = f"give {listing(map(quoted, essential))} by name, in a mapping"
            raise ValueError(f"several outcomes are wanted: {wanted}")
        return dict.fromkeys(essential, number if math.isfinite(number) else math.nan)
    told = {}
    for key, number in dict(given).items():
        outcomes.check_name(key)
        is_blank = number is None and (key,) != essential
        real = math.nan if is_blank else checks.real(key, number)
        told[key] = real if math.isfinite(real) else math.nan
    return told


def require_complete(
    outcomes: Outcomes, told: Mapping[str, float], limited: Collection[str]
) -> None:
    """A run that worked must name each outcome with a limit. Of several goals, it may lack some."""
    essential, advice = outcomes.essential, ""
    absent, strangers = [x for x in essential if x not in told], told.keys() - {*outcomes.measured}
    if len(absent) == len(essential):
        kind = "outcome" if len(absent) == 1 else "outcomes"
        lacking = f"{listing(map(quoted, absent))}, the {kind} to optimise"
    elif slips := [x for x in absent if misspelt(x, strangers - {*outcomes.formulas})]:
        lacking = quoted(slips[0])
    elif (unnamed := [x for x in limited if x not in told]) and outcomes.status_of(told) == "told":
        lacking = f"{quoted(unnamed[0])}, which has a limit"
        advice = ". Give NaN where it was not measured"
    else:
        return
    has = f"; it has {', '.join(map(quoted, told))}" if told else ""
    raise ValueError(f"the result lacks {lacking}{has}{advice}")


def measured_part(outcomes: Outcomes, setting: Setting, told: dict[str, float]) -> dict[str, float]:
    """Leave out what formulas give, once it is seen to agree with them."""
    formulas = outcomes.formulas
    if clash := disagreement(outcomes, setting, told):
        raise ValueError(f"{clash}: leave it out, or change the formula")
    for name in formulas:
        *parts, worked_out = (
            outcomes.column(x, [setting], [told])[0] for x in [*formulas.inputs(name), name]
        )
        if math.isnan(worked_out) and not any(map(math.isnan, parts)):
            problem = "divides by zero or has no finite value at a result"
            warn(f"the formula {quoted(name)} {problem}, which is kept without it")
    return {name: number for name, number in told.items() if name not in formulas}


def disagreement(outcomes: Outcomes, setting: Setting, told: Mapping[str, float]) -> str | None:
    """Say where a told figure is not what its formula gives."""
    for name in (name for name in outcomes.formulas if name in told):
        worked_out = outcomes.column(name, [setting], [told])[0]
        if abs(told[name] - worked_out) > _AGREEMENT * abs(worked_out):
            return f"{quoted(name)} is {told[name]:.6g}, but its formula gives {worked_out:.6g}"
    return None


def read_many(
    outcomes: Outcomes, y: Any, n: int, limited: Collection[str]
) -> list[dict[str, float]]:
    """Take a DataFrame, a mapping to columns, or a sequence of results."""
    if hasattr(y, "notna"):
        y = y.astype(object).where(y.notna(), math.nan)
    if hasattr(y, "columns"):
        if y.columns.has_duplicates:
            raise ValueError("y has two columns of one name")
        is_named = limited or len(outcomes.essential) > 1 or {*y.columns} & {*outcomes.measured}
        results = y.to_dict("records") if is_named or y.shape[1] != 1 else y.iloc[:, 0].tolist()
    elif isinstance(y, Mapping):
        columns = [np.atleast_1d(np.array(column, object)) for column in y.values()]
        if len({len(column) for column in columns}) > 1:
            raise ValueError("the columns of y differ in length")
        results = [dict(zip(y, row, strict=True)) for row in zip(*columns, strict=True)]
    else:
        results = list(y) if np.iterable(y) and not isinstance(y, str) else [y]
    if len(results) != n:
        raise ValueError(f"X has {n} points, but y has {len(results)} results")
    read = [read_result(outcomes, result, "y") for result in results]
    for told in read:
        require_complete(outcomes, told, limited)
    return read
