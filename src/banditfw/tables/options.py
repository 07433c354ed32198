"""What a user says about a file, where the file itself leaves doubt."""

from typing import Any, NamedTuple

from banditfw._core.messages import quoted


class ReadOptions(NamedTuple):
    header: bool | None = None
    decimal: str | None = None  # the mark itself
    percent: str | None = None  # which numbers are percentages, where only some have the sign
    tabs: tuple[str, ...] = ()


def read_options(
    *, header: bool | None = None, decimal: Any = None, percent: Any = None, tab: Any = None
) -> ReadOptions:
    marks = {None: None, "point": ".", "comma": ","}
    if decimal not in marks:
        raise ValueError(f"decimal must be 'point' or 'comma', not {quoted(decimal)}")
    if percent not in (None, "all", "marked"):
        raise ValueError(f"percent must be 'all' or 'marked', not {quoted(percent)}")
    tabs = (tab,) if isinstance(tab, str) else tuple(tab or ())
    return ReadOptions(header, marks[decimal], percent, tabs)
