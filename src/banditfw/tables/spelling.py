"""Numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from banditfw.tables.options import ReadOptions

MARKS = (".", ",")
DATE_NAMES = frozenset({"date", "datetime", "timestamp", "time", "day", "week", "month", "year"})
NO_VALUE = frozenset({"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "?"})

_CODES = (
    "EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|UAH|TRY|BRL|MXN|ZAR|"
    "KRW|SGD|HKD|THB|IDR|MYR|AED|SAR|ILS|NGN|KES|kr|Fr|Rs|z\u0142|K\u010d"
)
_SIGNS = r"(?:US|[ACR])?[$\u00a3-\u00a5\u0e3f\u20a0-\u20c0]"  # Unicode's currency signs
_CURRENCY = re.compile(rf"\s*({_SIGNS}|(?<![^\W\d])(?i:{_CODES})(?![^\W\d])\.?)\s*")
_SIGN_OF = {"eur": "\u20ac", "usd": "$", "us$": "$", "gbp": "\u00a3", "fr": "chf"}
_NO_CENTS = re.compile(r"(?<=\d)[.,][-\u2013]+\Z")  # 100,- is 100
_NEGATIVE = re.compile(r"\((.*)\)|(.*\d)\s*(?:-|CR)|CR\s*(\d.*)", re.IGNORECASE)
_DEBIT = re.compile(r"(?<=\d)\s*DR\Z|\ADR\s+(?=\d)", re.IGNORECASE)
_PLAIN_SIGNS = {0x2212: "-"} | {0xFEE0 + code: chr(code) for code in range(33, 127)}  # full width
_SPACING = "[ \u00a0\u202f'\u2019]"


class Notation(NamedTuple):
    """What is known about a table's numbers."""

    separator: str  # empty for a workbook
    options: ReadOptions
    fractions: frozenset[str]  # texts that were numbers in a workbook
    unsaved: Mapping[str, str]  # a workbook's formulas that have no value, each with its cell


def currencies(text: str) -> set[str]:
    found = (sign.lower().rstrip(".") for sign in set(_CURRENCY.findall(text)))
    return {_SIGN_OF.get(sign, sign).upper() for sign in found}


def may_be_grouped(texts: Iterable[str]) -> bool:
    """Tell whether 1.234 among these may be a whole number: it is money, or stands beside 950."""
    return any(_CURRENCY.search(x) or re.fullmatch(r"\D*[1-9]\d{0,2}\D*", x) for x in texts)


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other}]|{_SPACING})\d{{3}})+"
    if mark == ".":
        grouped += rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"  # lakhs and crores
    digits = rf"(?=[{mark}]?\d)(\d*|{grouped})(?:[{mark}](\d*))?"
    return re.compile(rf"([+-]?){digits}([eE][+-]?\d+)?\s*(%?)")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(text: str, mark: str) -> float:
    """Read a finite number with this decimal mark, or return NaN."""
    match = _NUMBER[mark].fullmatch(text) or _NUMBER[mark].fullmatch(_from_ledger(text))
    if match is None:
        return math.nan
    sign, whole, fraction, exponent, percent = match.groups("")
    digits = re.sub(r"\D", "", whole)
    number = float(f"{sign}{digits}.{fraction}{exponent}") / (100 if percent else 1)
    return number if math.isfinite(number) else math.nan


def _from_ledger(text: str) -> str:
    """Take off the currency, and put an accountant's minus in front."""
    text, is_money = _CURRENCY.subn("", text.translate(_PLAIN_SIGNS))
    if is_money and text == "-":
        return "0"
    text = _DEBIT.sub("", _NO_CENTS.sub("", text))
    credit = _NEGATIVE.fullmatch(text)
    return "-" + "".join(credit.groups("")) if credit else text


def is_number(text: str) -> bool:
    return not text.endswith(",") and any(not math.isnan(parse_number(text, m)) for m in MARKS)


def fold(name: str) -> str:
    """Reduce a column's name to what does not depend on letter case and spacing."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()


def is_note(heading: str) -> bool:
    return fold(heading).startswith(("note", "comment", "remark", "memo", "description"))


def split_names(typed: Sequence[str], known: Sequence[str]) -> list[str]:
    """Take each text for one known name, or else for several with commas between."""
    folded = set(map(fold, known))
    lists = ([text] if fold(text) in folded else text.split(",") for text in typed)
    return [name.strip() for names in lists for name in names]


def is_blank(given: Any) -> bool:
    """Tell an empty text, None, or a missing value of NumPy or pandas."""
    blanks = [""] if isinstance(given, str) else ["None", "nan", "NaT", "<NA>"]
    return str(given).strip() in blanks
