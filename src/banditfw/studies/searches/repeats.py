"""Rows without a ticket that equal earlier ones: a sheet that is told again, or a new run."""

import json
import sqlite3
from pathlib import Path
from typing import NamedTuple

import numpy as np

from banditfw._core.messages import keyword, listing, warn
from banditfw.search.campaign import Campaign
from banditfw.search.problem.problem import Problem
from banditfw.search.space.layout import Setting
from banditfw.search.space.named_layout import NamedLayout
from banditfw.search.trials import TrialRecord
from banditfw.studies.sheet import Entry, Intent, Result, Sheet

_MIN_COPIED = 3  # so many distinct results would not all repeat by chance


class _EarlierSheet(NamedTuple):
    name: str
    tickets: set[int]  # with those that its rows without one were given
    had_new_runs: bool


def result_of(row: TrialRecord) -> Result:
    return Result(row.status, row.outcomes, row.made, row.date)


def match_earlier(
    db: sqlite3.Connection, campaign: Campaign, sheet: Sheet, entries: list[Entry], intent: Intent
) -> list[Entry]:
    """Give each row that repeats a stored run that run's ticket, and refuse unclear rows.

    Runs of one setting on different dates are different runs, whatever they gave.
    """
    unasked = [entry for entry in entries if entry.ticket is None]
    equal_runs, same_setting = _find_equal_runs(campaign, sheet, unasked, intent)
    asked = {entry.id for entry in entries if entry.ticket is not None}
    present = asked | {run.id for rows in equal_runs.values() for run in rows}
    earlier = _earlier_sheets(db) if equal_runs or same_setting else {}
    n_results = len({tuple(sorted(rows[0].outcomes.items())) for rows in equal_runs.values()})
    for row, run in same_setting:
        if run.id not in present and earlier[run.id].tickets & present:
            change = f"ticket {run.id} had this setting on this sheet, and another result"
            advice = f"give the row that number and {keyword('correct', True)}"
            sheet.table.refuse(row, f"{change}: {advice}, or pass {keyword('new_runs', True)}")

    def is_same_sheet(run: TrialRecord) -> bool:
        name, tickets, had_new_runs = earlier[run.id]
        is_whole = tickets <= present and _stem(name) == _stem(sheet.name)
        # If the same sheet comes again with `new_runs` added, the user means new runs.
        wants_new_runs = intent.new_runs and not had_new_runs and len(tickets) == len(entries)
        return bool(tickets & asked) or (is_whole and not wants_new_runs)

    def is_copy(entry: Entry, run: TrialRecord) -> bool:
        is_whole = earlier[run.id].tickets <= present and n_results >= _MIN_COPIED
        return is_whole or (run.date is not None and run.date == entry.result.date)

    found = []
    taken = set[int]()
    assumed_copies = list[tuple[int, TrialRecord]]()
    for entry in entries:
        free = [run for run in equal_runs.get(entry.row, ()) if run.id not in taken]
        same = next(filter(is_same_sheet, free), None)
        if free and not (same or intent.new_runs):
            if same := next((run for run in free if is_copy(entry, run)), None):
                assumed_copies.append((entry.row, same))
            else:
                equal = f"it equals ticket {free[0].id}, from {earlier[free[0].id].name}"
                advice = f"If it is a new run, pass {keyword('new_runs', True)} or give both a date"
                sheet.table.refuse(entry.row, f"{equal}. {advice}; if not, remove the row")
        if same:
            taken.add(same.id)
            result = entry.result._replace(made=same.made, date=entry.result.date or same.date)
        found.append(entry._replace(ticket=same.id, result=result) if same else entry)
    if assumed_copies and not sheet.table.problems:
        rows = listing(str(sheet.table.row_numbers[row]) for row, _ in assumed_copies)
        source = earlier[assumed_copies[0][1].id].name
        copied = f"row {rows} of {sheet.name} is taken for a copy from {source}"
        warn(f"{copied}. For new runs, pass {keyword('new_runs', True)}")
    if intent.new_runs and taken and len(taken) == len(equal_runs) == len(entries):
        warn(f"{sheet.name} was told like this before. For yet more runs, give a {keyword('date')}")
    if n_new := sum(entry.ticket is None for entry in found):
        campaign.require_room(n_new)
    return found


def _find_equal_runs(
    campaign: Campaign, sheet: Sheet, entries: list[Entry], intent: Intent
) -> tuple[dict[int, list[TrialRecord]], list[tuple[int, TrialRecord]]]:
    """Return each row's runs with its setting and result, and those with only its setting.

    Refuse a row that seems to have lost its ticket.
    """
    if not entries:
        return {}, []
    problem, equal_runs, same_setting = campaign.problem, {}, []
    known = campaign.trials.rows.values()
    runs = [row for row in known if row.asked is None or row.status == "pending"]
    settings = [*(row.setting for row in runs), *(entry.result.made for entry in entries)]
    firsts = _first_of_same(problem, settings)
    by_setting = dict[int, list[TrialRecord]]()
    for row, first in zip(runs, firsts, strict=False):
        by_setting.setdefault(first, []).append(row)
    for entry, first in zip(entries, firsts[len(runs) :], strict=True):
        result, essential = entry.result, problem.outcomes.essential
        rows = by_setting.get(first, [])
        then = [x for x in rows if result.date is None or x.date in (None, result.date)]
        if same := [x for x in then if x.was_run and _repeats(result, x)]:
            equal_runs[entry.row] = same
            continue
        for row in () if intent.new_runs else then:
            has_value = all(row.outcomes.get(x) == result.outcomes.get(x) for x in essential)
            if intent.correct or row.status == "pending" or has_value:
                advice = f"give it that number, or pass {keyword('new_runs', True)}"
                sheet.table.refuse(entry.row, f"it has the setting of ticket {row.id}: {advice}")
                break
            same_setting.append((entry.row, row))
    return equal_runs, same_setting


def _earlier_sheets(db: sqlite3.Connection) -> dict[int, _EarlierSheet]:
    """Return the sheet on which each ticket first came in."""
    query = """SELECT source, json_group_array(ticket), max(json_extract(details, '$.new'))
        FROM entries WHERE status != 'noted' GROUP BY sheet ORDER BY sheet DESC"""
    sheets = (_EarlierSheet(x, {*json.loads(ids)}, bool(new)) for x, ids, new in db.execute(query))
    return {ticket: sheet for sheet in sheets for ticket in sheet.tickets}


def _stem(name: str) -> str:
    """Return a sheet's name without its format, since a CSV may come again as a workbook."""
    return "the sheet" if name == "the data" else Path(name).stem


def _repeats(result: Result, run: TrialRecord) -> bool:
    return result._replace(made=run.made, date=run.date).agrees_with(result_of(run))


def _first_of_same(problem: Problem, settings: list[Setting]) -> list[int]:
    """Compare the context and dropped variables too. A blank context equals only another blank."""
    filled = [dict(problem.retired.held) | setting for setting in settings]
    columns = [problem.outcomes.column(x, filled, [{}] * len(filled)) for x in problem.recorded]
    system = NamedLayout(problem.recorded, (), None, {}).system
    return system.first_of_same(np.nan_to_num(np.transpose(columns), nan=-1e200)).tolist()
