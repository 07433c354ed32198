"""Spellings of one label, in another letter case or spacing, for groups, users and items."""

import math
import re

import numpy as np
import pandas as pd

from banditfw._core.messages import keyword, quoted, warn
from banditfw.tables.spelling import MARKS, parse_number
from banditfw.tables.table import Column

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def label_key(text: str, *, match_case: bool = False) -> str:
    """Reduce a label to what does not depend on its kinds of space, and perhaps its letter case."""
    spaced = " ".join((text if text.isascii() else _INVISIBLE.sub("", text)).split())
    return spaced if match_case else spaced.casefold()


def may_show(cell: str, own: str) -> bool:
    """Tell whether a cell may be our own text, as a spreadsheet has reformatted it."""
    if label_key(cell.lstrip("'")) == label_key(own.lstrip("'")):
        return True
    pairs = (
        (parse_number(cell, one), parse_number(own, other)) for one in MARKS for other in MARKS
    )
    return any(math.isclose(*pair, rel_tol=1e-9) for pair in pairs)


def merged_labels(
    column: Column, source: str, *, match_case: bool, are_ids: bool = False
) -> Column:
    """Replace every spelling of a label by the most common one, with a warning.

    If many ids differ only in letter case, that is probably meant, and an error asks.
    """
    keys = np.array([label_key(text, match_case=match_case) for text in column.texts], object)
    groups, distinct = pd.factorize(keys)
    if distinct.size == keys.size:
        return column
    usual = pd.Series(np.bincount(column.codes)).groupby(groups).idxmax().to_numpy()
    first, *others = np.setdiff1d(np.arange(keys.size), usual)
    odd, twin = (quoted(column.texts[k]) for k in (first, usual[groups[first]]))
    more = f", and likewise {len(others)} more" if others else ""
    if are_ids and not match_case:
        n_cased = len({label_key(text, match_case=True) for text in column.texts})
        if n_cased - distinct.size >= min(max(n_cased / 5, 3), 10):
            raise ValueError(
                f"{source}: without letter case, the {n_cased} ids under {column.name} would "
                f"merge into {distinct.size}, as {odd} and {twin} would: "
                f"pass {keyword('match_case', True)} if they differ, or spell each in one way"
            )
    advice = "" if match_case else f". If letter case matters, pass {keyword('match_case', True)}"
    warn(f"{source}: under {column.name}, {odd} is taken for {twin}{more}{advice}")
    return column._replace(codes=groups[column.codes], texts=column.texts[usual])
