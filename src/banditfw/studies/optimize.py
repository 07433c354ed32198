"""A study that looks for the best setting. Its tickets are the table of trials of a `Campaign`."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from banditfw._core import checks
from banditfw.search.campaign import Campaign
from banditfw.search.history import asked_column, history
from banditfw.search.setup import Setup
from banditfw.search.space.parsing import Constraint
from banditfw.search.trials import VALUE, Slot, TrialRecord, Trials
from banditfw.studies.conduct import OpenStudy, Question, Round, Telling
from banditfw.studies.findings import findings
from banditfw.studies.records import Rows, SettingRecords, StoredTicket
from banditfw.studies.runs import Runs
from banditfw.studies.search import numeric_names, round_total, search_setup, within_change
from banditfw.studies.sheet import Entry, Sheet


class OptimizeStudy(SettingRecords, OpenStudy):
    @property
    def exported(self) -> list[str]:
        return ["status", *map(asked_column, self.columns)]

    def report(self, level: float, round: Round, question: Question) -> dict[str, Any]:
        question.allow_only(kind="an optimisation")
        campaign = self.campaign()
        return self.counts() | findings(campaign, level, self.constraints(campaign, round))

    def export(self) -> Rows:
        return self.trials(row for row in self.campaign().table.rows.values() if row.was_run)

    def trials(self, rows: Iterable[TrialRecord]) -> Rows:
        return list(history(self._search.layout, list(rows), self.results[1:]))

    def _choose(self, n: int, round: Round) -> list[tuple[int, float | None]]:
        campaign, chosen = self.campaign(), list[Any]()
        for row in campaign.ask(n, self.constraints(campaign, round)):
            cells = json.dumps(self._search.layout.cells(row.point))
            values = cells, *(row.slot or [None] * 3), json.dumps(row.where)
            query = "INSERT INTO points VALUES (NULL, ?, ?, ?, ?, ?)"
            chosen.append((self.db.execute(query, values).lastrowid, None))
        return chosen

    def constraints(self, campaign: Campaign, round: Round) -> list[Constraint]:
        layout = self._search.layout
        found = layout.parse(round.where)
        if round.total is not None:
            found.append(round_total(self.setup, layout, checks.finite("--total", round.total)))
        if round.max_change is not None:
            source, point = self._live(campaign)
            setting = layout.point(point)
            numbers = {name: setting[name] for name in numeric_names(self.setup)}
            found += within_change(numbers, round.max_change, source)
        return found

    def _live(self, campaign: Campaign) -> tuple[str, Any]:
        """Return the setting that is in force: the latest trial told, or else the current one."""
        told = [row for row in campaign.table.rows.values() if row.status == "told"]
        if self.setup["current"] or any(row.asked is not None for row in told):
            told = [row for row in told if row.asked is not None]
        if told:
            return f"ticket {told[-1].id}", told[-1].point
        return "the current setting", self._search.start

    def _results(
        self, sheet: Sheet, tickets: list[StoredTicket | None], as_made: bool
    ) -> list[Entry]:
        self._require_room(tickets.count(None))
        limited = [limit.outcome for limit in self._search.limits if limit.outcome != VALUE]
        runs = Runs(sheet, self.setup["variables"], self.results[1:], limited)
        made = [
            runs.made(row, ticket, ticket and self.cells(ticket.place), as_made=as_made)
            for row, ticket in enumerate(tickets)
        ]
        results = []
        for result in sheet.results(self.no_value):
            details = {
                "made": made[result.row],
                "outcomes": runs.outcomes(result, tickets[result.row]),
            }
            results.append(result._replace(details={k: x for k, x in details.items() if x}))
        valued = {result.row for result in results}
        sheet.unfinished = [
            row
            for row, ticket in enumerate(tickets)
            if row not in valued and (ticket is None or runs.has_outcomes(row))
        ]
        return results

    def _unknown(self, sheet: Sheet, results: list[Entry], correct: bool) -> list[Entry]:
        past = self.tickets("place IN (SELECT place FROM points WHERE json IS NULL)")
        by_setting: dict[Any, list[StoredTicket]] = {}
        for ticket in past + self.tickets("status = 'pending'"):
            setting = self.cells(ticket.place) or ticket.details["made"].values()
            by_setting.setdefault(_key(setting), []).append(ticket)
        new = []
        for result in results:
            twins = by_setting.get(_key(result.details["made"].values()), [])
            if same := [
                ticket
                for ticket in twins
                if ticket.status != "pending" and result.agrees_with(ticket)
            ]:
                twins.remove(same[0])
                continue
            for ticket in twins:
                if correct or ticket.status == "pending" or ticket.value == result.value:
                    problem = f"it has the setting of ticket {ticket.id}: give it that number"
                    raise sheet.table.error(result.row, problem)
            new.append(result)
        self._require_room(len(new), besides_table=True)
        return new

    def _new_place(self) -> int | None:
        return self.db.execute("INSERT INTO points DEFAULT VALUES").lastrowid

    def _learn(self, telling: Telling) -> None:
        if any("made" in result.details for result in telling.new + telling.corrected):
            self.campaign().require_model("settings other than it asked for")

    def _take_back(self, tickets: list[StoredTicket]) -> None:
        """The search keeps no memory of its own."""

    def _reissue(self, tickets: list[StoredTicket]) -> None:
        table = self.campaign().table
        slots = {row.slot: row.id for row in table.rows.values() if row.status != "discarded"}
        for ticket in tickets:
            slot = table.rows[ticket.id].slot
            if slot and (other := slots.setdefault(slot, ticket.id)) != ticket.id:
                raise ValueError(f"ticket {ticket.id} was asked again as ticket {other}: tell that")
        if table.n_run + table.n_pending + len(tickets) > self._search.budget:
            raise ValueError("the budget has no room for that: discard a pending ticket first")

    def _require_room(self, n_added: int, *, besides_table: bool = False) -> None:
        if n_added:
            campaign = self.campaign() if besides_table else Campaign(self._search, Trials())
            campaign.require_room(n_added)

    @cached_property
    def _search(self) -> Setup:
        return search_setup(self.setup)

    def campaign(self) -> Campaign:
        layout, table = self._search.layout, Trials()
        query = "SELECT place, json, batch, position, size, constraints FROM points"
        points = {place: rest for place, *rest in self.db.execute(query)}
        for ticket in self.tickets("1"):
            (asked, *slot, where), made = points[ticket.place], ticket.details.get("made")
            outcomes = {VALUE: math.nan if ticket.value is None else ticket.value}
            row = TrialRecord(
                ticket.id,
                asked and layout.vector("a point", json.loads(asked)),
                ticket.status,
                outcomes | ticket.details.get("outcomes", {}),
                made and layout.vector("a point", made),
                None if slot[0] is None else Slot(*slot),
                tuple(json.loads(where)),
            )
            table.append(row)
        return Campaign(self._search, table)


def _key(setting: Sequence[Any]) -> tuple[Any, ...]:
    """A spreadsheet keeps 15 digits."""
    return tuple(x if isinstance(x, str | None) else f"{x + 0.0:.12g}" for x in setting)
