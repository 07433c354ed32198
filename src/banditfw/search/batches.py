"""When trials were run, as Python callers say it: a date, or the label of a batch."""

import contextlib
import datetime
import re
from typing import Any

import numpy as np

from banditfw._core.messages import quoted

Label = int | str
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def read_date(name: str, given: Any) -> datetime.datetime | None:
    """Return the time on the user's own clock, so that dates with and without a zone compare."""
    if _is_blank(given):
        return None
    date = given.astype("datetime64[us]").item() if isinstance(given, np.datetime64) else given
    if isinstance(date, str | datetime.date):
        with contextlib.suppress(ValueError):
            text = date.strip() if isinstance(date, str) else date.isoformat()
            return datetime.datetime.fromisoformat(text).replace(tzinfo=None)
    raise ValueError(f"{name} must be a date, or a text such as '2026-03-31', not {quoted(given)}")


def read_batches(given: Any, n: int) -> list[tuple[Label | None, datetime.datetime | None]]:
    """Return each row's label and date. One value stands for all rows."""
    is_column = np.iterable(given) and not isinstance(given, str)
    if len(cells := list(given) if is_column else [given] * n) != n:
        raise ValueError(f"X has {n} points, but batch has {len(cells)} entries")
    return [(None, read_date("batch", x)) if _is_date(x) else (label_of(x), None) for x in cells]


def label_of(given: Any) -> Label | None:
    """A whole number is the same label however it is typed."""
    if _is_blank(given):
        return None
    text = str(given).strip()
    return int(whole[1]) if (whole := re.fullmatch(r"(0|[1-9]\d{0,14})(\.0)?", text)) else text


def date_text(date: datetime.datetime | None) -> str | None:
    return None if date is None else date.isoformat(" ").removesuffix(" 00:00:00")


def _is_date(given: Any) -> bool:
    is_text = isinstance(given, str) and bool(_ISO_DAY.match(given))
    return is_text or isinstance(given, datetime.date | np.datetime64)


def _is_blank(given: Any) -> bool:
    """These are the texts of None, and of NumPy's and pandas' missing values."""
    is_text = isinstance(given, str)
    return str(given).strip() in (("",) if is_text else ("None", "nan", "NaT", "<NA>"))
