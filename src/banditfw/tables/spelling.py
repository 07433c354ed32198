"""Numbers as people write them."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

MARKS = (".", ",")
DATE_NAMES = frozenset({"date", "datetime", "timestamp", "time", "day", "week", "month", "year"})
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})

_CURRENCY = re.compile(r"\s*[$€£¥]\s*")
_SPACING = "[ \u00a0\u202f'\u2019]"


class Notation(NamedTuple):
    """What is known about a table's numbers."""

    decimal: str | None  # the mark that the user gave
    points_are_decimal: bool  # false where 1.234 may well be a whole number
    fractions: frozenset[str]  # texts that were numbers in a workbook


def looks_grouped(texts: Sequence[str]) -> bool:
    """Tell 950 beside 1.250, which no program prints for fractions: it pads both, or neither."""
    padded = (re.fullmatch(r"\D*[1-9]\d{0,2}\.\d\d0\D*", text) for text in texts)
    return any(padded) and any(re.fullmatch(r"\D*[1-9]\d{0,2}\D*", text) for text in texts)


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other}]|{_SPACING})\d{{3}})+"
    return re.compile(
        rf"([+-]?)(?=[{mark}]?\d)(\d*|{grouped})(?:[{mark}](\d*))?([eE][+-]?\d+)?\s*(%?)"
    )


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(text: str, mark: str) -> float:
    """Read a finite number with this decimal mark, or return NaN."""
    text = _CURRENCY.sub("", text).replace("\u2212", "-")
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    match = _NUMBER[mark].fullmatch(text)
    if match is None:
        return math.nan
    sign, whole, fraction, exponent, percent = match.groups("")
    digits = re.sub(r"\D", "", whole)
    number = float(f"{sign}{digits}.{fraction}{exponent}") / (100 if percent else 1)
    return number if math.isfinite(number) else math.nan


def is_number(text: str) -> bool:
    return not text.endswith(",") and any(not math.isnan(parse_number(text, m)) for m in MARKS)


def fold(name: str) -> str:
    """Reduce a column's name to what does not depend on letter case and spacing."""
    return re.sub(r"[\s_-]+", "", name).casefold()
