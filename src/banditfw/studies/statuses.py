"""Read a column such as `status`, which may say that a run failed despite a number beside it."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from banditfw._core.messages import keyword, listing, quoted, warn
from banditfw._core.types import Mask
from banditfw.studies.sheet import OWN_COLUMNS, Sheet
from banditfw.tables.spelling import fold, is_number
from banditfw.tables.table import Column, Table

OWN_WORDS = ("told", "failed", "missing", "pending", "discarded")  # as an export has them

_HEADING = re.compile(r"(run|trial|job|test|result|response)?(status|state)(\(trial\))?")
_FAILED = r"(run |trialstate\.)?(fail|crash|abort|fehlgeschlagen|échec)\w*\b.*"
_NO_RESULT = {
    "failed": rf"{_FAILED}|(error|fehler|abandoned|timed? ?out|oom)(?![- ]?(free|frei|less)).*"
    r"|killed|diverged|unsuccessful|not ok|nok",
    "missing": r"missing|non.?respon\w*|no (response|answer|reply|contact)|refus\w*|unreachable",
}
_FINE = r"|told|pending|ok(ay)?|done|good|valid|(trialstate\.)?(complete|finish|succe|pass)\w*"
_UNCLEAR = r"(exclud|discard|invalid|ignor|void|cancel|reject|outlier|prun|skip)\w*|bad|running"
_TICKED = {  # a heading, and what a cell under it says of a failed run
    "fail(ed|ure)?|crashed|aborted": "true|yes|y|x|1",
    "success(ful)?|succeeded|ok": "false|no|n|0",
}


def apply_statuses(
    sheet: Sheet, no_value: str, results: Sequence[str], taken: Collection[str]
) -> None:
    """Put `no_value` under the `results` of each row that says it has none.

    `taken` are the headings that mean something else in this study.
    """
    table, own = sheet.table, set(map(fold, [*taken, *results, *OWN_COLUMNS]))
    values = [sheet.column(name) for name in results if sheet.has(name)]
    has_number, lost = np.zeros((2, len(table)), bool)
    for column in values:
        has_number |= np.array([*map(is_number, column.texts)], bool)[column.codes]
    for column in (x for x in table.columns if fold(x.name) not in own):
        if _HEADING.fullmatch(fold(column.name)):
            lost |= (says_so := _matching(column, _NO_RESULT[no_value]))
            _check_status(table, column, has_number & ~says_so, no_value)
        elif no_value == "failed":
            lost |= _ticked(column)
            _warn_of_failure_note(table, column, has_number)
    if (overruled := lost & has_number).any():
        rows = listing(map(str, table.row_numbers[overruled]))
        cause = f"is marked as {no_value}, so the number there is kept only as a note"
        warn(f"{table.source}: row {rows} {cause}")
    for column in values if lost.any() else ():
        sheet.overrule(column, lost, no_value)


def _matching(column: Column, words: str) -> Mask:
    matches = [bool(re.fullmatch(words, text, re.IGNORECASE)) for text in column.texts]
    return np.array(matches, bool)[column.codes]


def _ticked(column: Column) -> Mask:
    words = (x for heading, x in _TICKED.items() if re.fullmatch(heading, fold(column.name)))
    return _matching(column, next(words, "(?!)"))


def _warn_of_failure_note(table: Table, column: Column, has_value: Mask) -> None:
    if (failed := _matching(column, f"{_FAILED}|error") & has_value).any():
        row = failed.argmax()
        flag = keyword("columns", {column.name: "status"})
        cell = f"{column.name} is {quoted(column.cells()[row])}"
        warn(f"{table.place(row)}: {cell}, yet its value counts. If the run failed, pass {flag}")


def _check_status(table: Table, column: Column, has_value: Mask, no_value: str) -> None:
    """Refuse an unclear status beside a value, and warn of an unknown one.

    A sample refuses none, since there a word such as cancelled may describe the unit itself.
    """
    unclear = _matching(column, _UNCLEAR) & has_value & (no_value == "failed")
    for row in np.flatnonzero(unclear):
        cell = f"{column.name} is {quoted(column.cells()[row])} beside a value"
        table.refuse(row, f"{cell}: write failed or ok there, or remove the row")
    unknown = has_value & ~(unclear | _matching(column, _FINE))
    if unknown.any() and fold(column.name) != "state":
        words = listing(map(quoted, dict.fromkeys(column.cells()[unknown])))
        advice = f"their values count. Write {no_value} for a row without a result"
        warn(f"{table.source}: some rows have the {column.name} {words}, and {advice}")
