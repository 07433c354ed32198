"""Numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from banditfw.tables.options import ReadOptions

MARKS = (".", ",")
DATE_NAMES = frozenset({"date", "datetime", "timestamp", "time", "day", "week", "month", "year"})
NO_VALUE = frozenset({"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "?"})

CURRENCY = re.compile(r"\s*[$\u00a3-\u00a5\u0e3f\u20a0-\u20c0]\s*")  # Unicode's currency signs
_SPACING = "[ \u00a0\u202f'\u2019]"
TOTAL_WORDS = r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt(summe)?|somme|suma)"
_TOTAL = re.compile(rf"{TOTAL_WORDS}\s*(:|\(.*\):?)?", re.IGNORECASE)


class Notation(NamedTuple):
    """What is known about a table's numbers."""

    separator: str  # empty for a workbook
    options: ReadOptions
    fractions: frozenset[str]  # texts that were numbers in a workbook
    unsaved: Mapping[str, str]  # a workbook's formulas that have no value, each with its cell

    @property
    def points_are_decimal(self) -> bool:
        """False for what spreadsheets save in lands where 1.234 is a whole number."""
        return self.separator not in (";", "\t", "")


def is_total(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label))


def looks_grouped(texts: Sequence[str]) -> bool:
    """Tell 950 beside 1.250, which no program prints for fractions: it pads both, or neither."""
    if any(CURRENCY.search(text) and re.search(r"\.\d{3}\b", text) for text in texts):
        return True  # money seldom has three decimals
    padded = (re.fullmatch(r"\D*[1-9]\d{0,2}\.\d\d0\D*", text) for text in texts)
    return any(padded) and any(re.fullmatch(r"\D*[1-9]\d{0,2}\D*", text) for text in texts)


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other}]|{_SPACING})\d{{3}})+"
    if mark == ".":
        grouped += rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"  # lakhs and crores
    digits = rf"(?=[{mark}]?\d)(\d*|{grouped})(?:[{mark}](\d*))?"
    return re.compile(rf"([+-]?){digits}([eE][+-]?\d+)?\s*(%?)")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(text: str, mark: str) -> float:
    """Read a finite number with this decimal mark, or return NaN."""
    text, is_money = CURRENCY.subn("", text.replace("\u2212", "-"))
    if is_money and text == "-":  # an accountant's zero
        return 0.0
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
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()


def split_names(typed: Sequence[str], known: Sequence[str]) -> list[str]:
    """Take each text for one known name, or else for several with commas between."""
    folded = set(map(fold, known))
    lists = ([text] if fold(text) in folded else text.split(",") for text in typed)
    return [name.strip() for names in lists for name in names]
