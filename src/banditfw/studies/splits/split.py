"""A study that shares visitors among arms: a `SplitTest`, read from its file and written back."""

import json
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.messages import keyword, listing, warn
from banditfw.bandits.splits.split_test import SplitTest, ToldWave, Wave
from banditfw.reports.split import SplitFindings, split_findings
from banditfw.studies.open_study import Changes, OpenStudy
from banditfw.studies.questions import SPLIT_CHANGES, Question, Round
from banditfw.studies.records import SPLIT_FIGURES, Rows, WaveRecords
from banditfw.studies.sheet import Entry, Intent, Result, Sheet
from banditfw.studies.splits.rows import WaveReader
from banditfw.studies.splits.start import as_texts, by_text, stored_arms
from banditfw.tables.frames import typed_frame
from banditfw.tables.options import ReadOptions

MAX_WAVES = 1000  # in one call of `ask`
_FIGURES = "shares", "counts", "means", "squares"  # of a told wave's record, each by arm


class SplitStudy(WaveRecords, OpenStudy):
    @cached_property
    def _tickets(self) -> dict[int, tuple[str, dict[str, Any]]]:
        rows = self.db.execute("SELECT ticket, status, record FROM tickets ORDER BY ticket")
        return {id: (status, json.loads(record)) for id, status, record in rows}

    @cached_property
    def _days(self) -> dict[int, list[str]]:
        return {id: x["told"]["days"] for id, (_, x) in self._tickets.items() if "told" in x}

    @cached_property
    def test(self) -> SplitTest:
        setup, tickets = self.setup, self._tickets.items()
        test = SplitTest(setup["arms"], **{x: setup[x] for x in ("visitors", "maximize", "seed")})
        state: dict[str, Any] = {"next_id": self.next_id, "open": [], "told": []}
        state["arms"] = [setup[name] for name in ("arms", "lower", "upper", "retired")]
        for id, (status, record) in tickets:
            if status == "pending":
                state["open"].append((id, record["asked"], 0))
            elif status == "told":
                state["told"].append((id, record["asked"], 0, *map(record["told"].get, _FIGURES)))
        test._resume(state)
        return test

    def headings_on(self, sheet: Sheet) -> list[str]:
        return ["arm", "share", *self.results]

    def open_tickets(self, n: int, round: Round) -> None:
        _refuse(round)
        if n > MAX_WAVES:
            raise ValueError(f"a ticket is a whole wave, such as a day: ask for up to {MAX_WAVES}")
        if self.test.mismatch and n:
            warn(f"the shares are even, since the counts do not fit them: {self.test.mismatch}")
        waves = [self.test.ask() for _ in range(n)]
        records = [(x.id, json.dumps({"asked": list(x._shares.values())})) for x in waves]
        query = "INSERT INTO tickets (ticket, status, record) VALUES (?, 'pending', ?)"
        self.db.executemany(query, records)

    def amend(self, changes: dict[str, Any], reading: ReadOptions) -> list[str]:
        if other := [
            name for name, x in changes.items() if x is not None and name not in SPLIT_CHANGES
        ]:
            own = listing(map(keyword, SPLIT_CHANGES))
            raise ValueError(
                f"{keyword(other[0])} does not apply to a split test, which takes {own}"
            )
        before = stored_arms(self.test._arms)
        arms = {name: as_texts(changes.get(name)) for name in ("add", "retire")}
        bounds = {name: by_text(changes.get(name)) for name in ("lower", "upper")}
        if sentences := self.test.amend(**arms, **bounds):
            self._log_amendment(before, sentences, **stored_arms(self.test._arms))
        return sentences

    def findings(self, question: Question) -> SplitFindings:
        question.allow_only("relative", kind="a split test")
        _refuse(question.round)
        counts = self.counts()
        common: dict[str, Any] = {name: counts[name] for name in ("told", "pending", "discarded")}
        common |= {"seed": self.setup["seed"], "amendments": self.amendments()}
        return split_findings(self.test, self._days, question.level, question.relative, common)

    def details(self, found: Any, question: Question, half_width: float | None) -> dict[str, Any]:
        from banditfw.reports.split_page import details  # it loads matplotlib

        return details(found)

    def export(self) -> tuple[Rows, Any]:
        """Write conversions where the figures can be those of conversions, as `tell` reads them."""
        rows: Rows = [["ticket", "date", "arm", "share", *SPLIT_FIGURES]]
        is_binary = self.test._has_only_conversions
        for id, arm, share, n, mean, sd in self.test.history().itertuples(index=False):
            known = [None if np.isnan(x) else x for x in (mean, sd)]
            figures = [round(n * (known[0] or 0)), None, None] if is_binary else [None, *known]
            rows.append([id, next(iter(self._days[id]), None), arm, share, n, *figures])
        return rows, typed_frame(rows, {}).astype(dict.fromkeys(SPLIT_FIGURES[1:], float))

    def _result_of(self, ticket: int) -> Result | None:
        if ticket not in self._tickets:
            return None
        status, record = self._tickets[ticket]
        return _result(record["told"]) if status == "told" else Result(status, {})

    def _read(self, sheet: Sheet, intent: Intent) -> list[Entry]:
        if intent.new_runs:
            raise ValueError(f"{keyword('new_runs', True)} does not apply to a split test")
        arms, seed, entries = self.setup["arms"], self.setup["seed"], []
        waves = {
            id: Wave(id, dict(zip(arms, record["asked"], strict=False)), seed)
            for id, (_, record) in self._tickets.items()
        }
        found = WaveReader(sheet, self.test, waves, self._days).by_wave(intent)
        for row, told, days in found:
            id, known = told.wave.id, self.test._told.get(told.wave.id)
            if known and told.agrees_with(known):
                result = _result(self._tickets[id][1]["told"])
            else:
                result = _result(_record(told, sorted({*days, *self._days.get(id, ())})))
            entries.append(Entry(id, row, f"{told.cells.n.sum():.0f}", result))
        return entries

    def _conflict(self, known: Result, entry: Entry) -> str:
        return f"ticket {entry.id} was told with other figures"

    @property
    def _shown_headings(self) -> list[str]:
        return []

    def _shown_cells(self, ticket: int) -> list[str]:
        return []

    def _store(self, changes: Changes) -> None:
        for entry in changes.entries:
            record = self._tickets[entry.id][1] | {"told": entry.result.made}
            query = "UPDATE tickets SET status = 'told', record = ? WHERE ticket = ?"
            self.db.execute(query, (json.dumps(record), entry.id))
        if (test := SplitStudy(self.db, self.setup).test).mismatch:
            warn(test._warning)

    def _discard(self, tickets: list[int]) -> None:
        self._set_status(tickets, "discarded")

    def _reopen(self, tickets: list[int]) -> None:
        self._set_status(tickets, "pending")

    def _set_status(self, tickets: list[int], status: str) -> None:
        rows = [(status, ticket) for ticket in tickets]
        self.db.executemany("UPDATE tickets SET status = ? WHERE ticket = ?", rows)


def _record(told: ToldWave, days: list[str]) -> dict[str, Any]:
    figures = (x.tolist() for x in (told.shares, *told.cells))
    return dict(zip(_FIGURES, figures, strict=True)) | {"days": days}


def _result(record: dict[str, Any]) -> Result:
    return Result("told", {"visitors": sum(record["counts"])}, record)


def _refuse(round: Round) -> None:
    if given := [name for name, x in round._asdict().items() if x != getattr(Round(), name)]:
        raise ValueError(f"{keyword(given[0])} does not apply to a split test")
