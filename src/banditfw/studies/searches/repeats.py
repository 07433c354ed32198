"""Rows without a ticket that equal earlier ones: a sheet that is told again, or a new run."""

import json
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

from banditfw._core.messages import keyword, listing, warn
from banditfw.search.campaign import Campaign
from banditfw.search.problem import Problem
from banditfw.search.trials import TrialRecord
from banditfw.studies.sheet import Entry, Intent, Result, Sheet

_NO_CHANCE = 3  # different results, which new runs would not all repeat


class _EarlierSheet(NamedTuple):
    name: str
    tickets: set[int]  # with those that its rows without one were given
    had_new_runs: bool


def result_of(row: TrialRecord) -> Result:
    return Result(row.status, row.outcomes, row.made, row.date)


def identified(
    db: sqlite3.Connection, campaign: Campaign, sheet: Sheet, entries: list[Entry], intent: Intent
) -> list[Entry]:
    """Runs of one setting on different dates are different runs, whatever they gave."""
    unasked = [entry for entry in entries if entry.ticket is None]
    twins, alike = _twins(campaign, sheet, unasked, intent)
    asked = {entry.id for entry in entries if entry.ticket is not None}
    present = asked | {twin.id for rows in twins.values() for twin in rows}
    earlier = _earlier_sheets(db) if twins or alike else {}
    n_results = len({tuple(sorted(rows[0].outcomes.items())) for rows in twins.values()})
    for row, run in alike:
        if run.id not in present and earlier[run.id].tickets & present:
            change = f"ticket {run.id} had this setting on this sheet, and another result"
            advice = f"give the row that number and {keyword('correct', True)}"
            sheet.table.refuse(row, f"{change}: {advice}, or pass {keyword('new_runs', True)}")

    def is_same_sheet(twin: TrialRecord) -> bool:
        name, tickets, had_new_runs = earlier[twin.id]
        is_whole = tickets <= present and _stem(name) == _stem(sheet.name)
        # On the very same sheet, a flag that it did not have before can mean only new runs.
        is_overruled = intent.new_runs and not had_new_runs and len(tickets) == len(entries)
        return bool(tickets & asked) or (is_whole and not is_overruled)

    def is_copy(entry: Entry, twin: TrialRecord) -> bool:
        is_whole = earlier[twin.id].tickets <= present and n_results >= _NO_CHANCE
        return is_whole or (twin.date is not None and twin.date == entry.result.date)

    found, taken, doubtful = [], set[int](), list[tuple[int, TrialRecord]]()
    for entry in entries:
        free = [twin for twin in twins.get(entry.row, ()) if twin.id not in taken]
        same = next(filter(is_same_sheet, free), None)
        if free and not (same or intent.new_runs):
            if same := next((twin for twin in free if is_copy(entry, twin)), None):
                doubtful.append((entry.row, same))
            else:
                equal = f"it equals ticket {free[0].id}, from {earlier[free[0].id].name}"
                advice = f"If it is a new run, pass {keyword('new_runs', True)} or give both a date"
                sheet.table.refuse(entry.row, f"{equal}. {advice}; if not, remove the row")
        if same:
            taken.add(same.id)
            result = entry.result._replace(made=same.made, date=entry.result.date or same.date)
        found.append(entry._replace(ticket=same.id, result=result) if same else entry)
    if doubtful and not sheet.table.problems:
        rows = listing(str(sheet.table.row_numbers[row]) for row, _ in doubtful)
        source = earlier[doubtful[0][1].id].name
        copied = f"row {rows} of {sheet.name} is taken for a copy from {source}"
        warn(f"{copied}. For new runs, pass {keyword('new_runs', True)}")
    if intent.new_runs and taken and len(taken) == len(twins) == len(entries):
        warn(f"{sheet.name} was told like this before. For yet more runs, give a {keyword('date')}")
    if n_new := sum(entry.ticket is None for entry in found):
        campaign.require_room(n_new)
    return found


def _twins(
    campaign: Campaign, sheet: Sheet, entries: list[Entry], intent: Intent
) -> tuple[dict[int, list[TrialRecord]], list[tuple[int, TrialRecord]]]:
    """Return the runs that equal each row, and the other rows with each run of their setting.

    Refuse a row that seems to have lost its ticket.
    """
    alike = []
    problem, by_setting, twins = campaign.problem, dict[Any, list[TrialRecord]](), {}
    for row in campaign.trials.rows.values() if entries else ():
        if row.asked is None or row.status == "pending":
            by_setting.setdefault(_key(row.setting, problem), []).append(row)
    for entry in entries:
        result, essential = entry.result, problem.outcomes.essential
        rows = by_setting.get(_key(result.made, problem), [])
        then = [x for x in rows if result.date is None or x.date in (None, result.date)]
        if same := [x for x in then if x.was_run and _repeats(result, x)]:
            twins[entry.row] = same
            continue
        for row in () if intent.new_runs else then:
            has_value = all(row.outcomes.get(x) == result.outcomes.get(x) for x in essential)
            if intent.correct or row.status == "pending" or has_value:
                advice = f"give it that number, or pass {keyword('new_runs', True)}"
                sheet.table.refuse(entry.row, f"it has the setting of ticket {row.id}: {advice}")
                break
            alike.append((entry.row, row))
    return twins, alike


def _earlier_sheets(db: sqlite3.Connection) -> dict[int, _EarlierSheet]:
    """Return the sheet on which each ticket first came in."""
    query = """SELECT source, json_group_array(ticket), max(json_extract(details, '$.new'))
        FROM entries WHERE status != 'noted' GROUP BY sheet ORDER BY sheet DESC"""
    sheets = (_EarlierSheet(x, {*json.loads(ids)}, bool(new)) for x, ids, new in db.execute(query))
    return {ticket: sheet for sheet in sheets for ticket in sheet.tickets}


def _stem(name: str) -> str:
    """Past data as a DataFrame may come again as a sheet, and a CSV as a workbook."""
    return "the sheet" if name == "the data" else Path(name).stem


def _repeats(result: Result, twin: TrialRecord) -> bool:
    return result._replace(made=twin.made, date=twin.date).agrees_with(result_of(twin))


def _key(setting: Any, problem: Problem) -> tuple[Any, ...]:
    """A spreadsheet keeps 15 digits."""
    values = (setting.get(x, problem.retired.held.get(x)) for x in problem.layout.recorded)
    return tuple(x if isinstance(x, str | None) else f"{x + 0.0:.12g}" for x in values)
