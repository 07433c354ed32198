"""What a user says about how to read a file, where the file itself is ambiguous."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from banditfw._core.messages import keyword, quoted


class Headings:
    """The names that some headings stand for, in any of the tables that one call reads."""

    def __init__(self, given: Any) -> None:
        pairs = pairs_in("columns", given, "Gloss (GU)=value")
        self.names = {heading: str(name) for heading, name in pairs.items()}
        self.seen: list[str] = []  # every heading of the tables so far


class ReadOptions(NamedTuple):
    header: bool | None = None
    decimal: str | None = None  # the mark itself
    percent: str | None = None  # which numbers are percentages, where only some have the sign
    tabs: tuple[str, ...] = ()
    day_first: bool | None = None
    headings: Headings | None = None
    encoding: str | None = None
    keep_totals: bool = False
    match_case: bool = False


def read_options(
    *,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    decimal: str | None = None,
    percent: str | None = None,
    day_first: bool | None = None,
    tab: str | Sequence[str] = (),
    header: bool | None = None,
    encoding: str | None = None,
    keep_totals: bool = False,
    match_case: bool = False,
) -> ReadOptions:
    """Check the keywords that every call takes which reads a table."""
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        problem = f"{quoted(encoding)} is unknown"
        raise ValueError(f"{keyword('encoding')} takes a name such as cp1252: {problem}") from None
    marks = {None: None, "point": ".", "comma": ","}
    if decimal not in marks:
        raise ValueError(f"decimal must be 'point' or 'comma', not {quoted(decimal)}")
    if percent not in (None, "all", "marked"):
        raise ValueError(f"percent must be 'all' or 'marked', not {quoted(percent)}")
    tabs = (tab,) if isinstance(tab, str) else tuple(tab or ())
    headings = Headings(columns) if columns else None
    return ReadOptions(
        header,
        marks[decimal],
        percent,
        tabs,
        day_first,
        headings,
        encoding,
        keep_totals,
        match_case,
    )


def take_read_options(keywords: dict[str, Any]) -> ReadOptions:
    """Remove those of `read_options` from a call's keywords."""
    own = keywords.keys() & inspect.signature(read_options).parameters.keys()
    return read_options(**{name: keywords.pop(name) for name in own})


def pairs_in(name: str, given: Any, example: str) -> dict[str, Any]:
    """Take a mapping, or texts such as a=b."""
    if isinstance(given, Mapping):
        return {str(key): value for key, value in given.items()}
    pairs: dict[str, Any] = {}
    for text in [given] if isinstance(given, str) else given or ():
        key, _, value = (part.strip() for part in str(text).rpartition("="))
        if not key or not value:
            raise ValueError(f"{keyword(name)} takes pairs such as {example!r}, not {quoted(text)}")
        if pairs.setdefault(key, value) != value:
            raise ValueError(f"{keyword(name)} names {quoted(key)} twice")
    return pairs
