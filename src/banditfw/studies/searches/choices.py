"""Options as people type them: a cell that lists them, and a cell that names one."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from banditfw._core.messages import nearest, quoted
from banditfw.tables.frames import as_cell
from banditfw.tables.labels import label_key
from banditfw.tables.spelling import MARKS, parse_number
from banditfw.tables.write import as_text, escaped

# 1,4-dioxane, N,N-dimethylformamide and 0,5 M
_WITHIN_A_NAME = re.compile(r"\b(\d+|[NOS])['\u2032]*,(\d+|[NOS])['\u2032]*-|\d,\d+ ?[^\d\s,.]")


def split_choices(text: str) -> list[str]:
    """Semicolons or bars separate them if there are any. A comma does unless it is in doubt."""
    mark = next((mark for mark in ";|" if mark in text), ",")
    options = [option for part in text.split(mark) if (option := part.strip())]
    if mark == "," and _may_split_a_name(text, options):
        advice = "put semicolons between them, as in '1,4-dioxane; THF'"
        raise ValueError(f"a comma in the choices {quoted(text)} may be part of a name: {advice}")
    return options


def _may_split_a_name(text: str, options: list[str]) -> bool:
    is_mixed = re.search(r",\s", text) and re.search(r"\w,\w", text)
    is_torn = any(option.count(a) != option.count(b) for option in options for a, b in ("()", "[]"))
    all_have_digits = all(re.match(r"\d+\D", option) for option in options)  # as 8GB,16GB
    is_name = _WITHIN_A_NAME.search(text) and not all_have_digits
    return bool(is_mixed or is_name or (is_torn and len(options) > 1))


def read_option(name: str, text: str, options: Sequence[Any]) -> Any:
    if found := matching(text, options):
        return found[0]
    raise ValueError(f"{quoted(name)} has no option {quoted(text)}: {nearest(text, options)}")


def matching(text: str, options: Sequence[Any]) -> list[Any]:
    """Return the one option that people or spreadsheets have turned into this text, or none."""
    numbers = {parse_number(text, mark) for mark in MARKS}
    tests: tuple[Callable[[str], bool], ...] = (
        lambda option: text in (option, as_text(option)),
        lambda option: _plain(text) in map(_plain, (option, as_text(option), escaped(option))),
        lambda option: not math.isnan(x := parse_number(option, ".")) and x in numbers,
    )
    for same in tests:
        if len(found := [option for option in options if same(as_cell(option).strip())]) == 1:
            return found
    return []


def _plain(text: str) -> str:
    return label_key(unicodedata.normalize("NFKC", text))
