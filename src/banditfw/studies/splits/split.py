"""A study that shares visitors among arms: a `SplitTest`, read from its file and written back."""

import json
from functools import cached_property
from typing import Any

from banditfw._core.messages import keyword, listing, warn
from banditfw.bandits.splits.mismatch import look_like_running_totals
from banditfw.bandits.splits.split_test import SplitTest
from banditfw.reports.split import RUNNING_TOTALS, SplitFindings, split_findings
from banditfw.studies.open_study import Changes, OpenStudy
from banditfw.studies.questions import SPLIT_CHANGES, Question, Round
from banditfw.studies.records import SPLIT_FIGURES, Rows, WaveRecords
from banditfw.studies.sheet import Entry, Intent, Result, Sheet
from banditfw.studies.splits.rows import WaveReader
from banditfw.studies.splits.start import as_texts, by_text, stored_arms
from banditfw.studies.splits.waves import StoredWave
from banditfw.tables.frames import typed_frame
from banditfw.tables.labels import label_key
from banditfw.tables.options import ReadOptions

MAX_WAVES = 1000  # in one call of `ask`


class SplitStudy(WaveRecords, OpenStudy):
    @cached_property
    def _waves(self) -> dict[int, StoredWave]:
        rows = self.db.execute("SELECT ticket, status, record FROM tickets ORDER BY ticket")
        return {id: StoredWave.from_record(status, json.loads(x)) for id, status, x in rows}

    @cached_property
    def test(self) -> SplitTest:
        setup = self.setup
        test = SplitTest(setup["arms"], **{x: setup[x] for x in ("visitors", "maximize", "seed")})
        state: dict[str, Any] = {"next_id": self.next_id, "open": [], "told": []}
        state["arms"] = [setup[name] for name in ("arms", "lower", "upper", "retired")]
        for id, wave in self._waves.items():
            if wave.status == "pending":
                state["open"].append((id, wave.asked, 0))
            elif wave.status == "told":
                state["told"].append((id, wave.asked, 0, wave.shares, *wave.cells))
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
        known = {label_key(arm): arm for arm in self.setup["arms"]}
        arms = {
            name: [known.get(label_key(x), x) for x in as_texts(changes.get(name))]
            for name in ("add", "retire")
        }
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
        days = {id: sorted(filter(None, wave.days)) for id, wave in self._waves.items()}
        return split_findings(self.test, days, question.level, question.relative, common)

    def details(self, found: Any, question: Question, half_width: float | None) -> dict[str, Any]:
        from banditfw.reports.split_page import details  # it loads matplotlib

        return details(found)

    def export(self) -> tuple[Rows, Any]:
        """Write conversions where the figures can be those of conversions, as `tell` reads them."""
        rows: Rows = [["ticket", "date", "arm", "share", *SPLIT_FIGURES]]
        is_binary = self.test._has_only_conversions
        for id, wave in self._waves.items():
            for day, cells in wave.days.items():
                arms = zip(
                    self.setup["arms"], wave.shares, *cells[:2], cells.variance, strict=False
                )
                for arm, share, n, mean, variance in arms:
                    amounts = [None, float(mean), float(variance**0.5)] if n else [None] * 3
                    figures = [round(n * mean), None, None] if is_binary else amounts
                    rows.append([id, day or None, arm, float(share), int(n), *figures])
        return rows, typed_frame(rows, {}).astype(dict.fromkeys(SPLIT_FIGURES[1:], float))

    def _result_of(self, ticket: int) -> Result | None:
        wave = self._waves.get(ticket)
        return wave and (_result(wave) if wave.days else Result(wave.status, {}))

    def _read(self, sheet: Sheet, intent: Intent) -> list[Entry]:
        if intent.new_runs:
            raise ValueError(f"{keyword('new_runs', True)} does not apply to a split test")
        entries = []
        for id, row, wave in WaveReader(sheet, intent, self.setup["arms"], self._waves).waves():
            known = self._waves[id]
            is_same = wave.days.keys() == known.days.keys() and wave.keeps(known)
            result = _result(known if is_same else wave)
            entries.append(Entry(id, row, f"{result.outcomes['visitors']:.0f}", result))
        return entries

    def _only_adds(self, entry: Entry, known: Result) -> bool:
        wave = self._waves[entry.id]
        told = {"asked": wave.asked, "told": entry.result.made}
        return StoredWave.from_record("told", told).keeps(wave)

    def _conflict(self, known: Result, entry: Entry) -> str:
        return f"ticket {entry.id} was told with other figures"

    @property
    def _shown_headings(self) -> list[str]:
        return []

    def _shown_cells(self, ticket: int) -> list[str]:
        return []

    def _store(self, changes: Changes) -> None:
        for entry in changes.entries:
            record = {"asked": self._waves[entry.id].asked.tolist(), "told": entry.result.made}
            query = "UPDATE tickets SET status = 'told', record = ? WHERE ticket = ?"
            self.db.execute(query, (json.dumps(record), entry.id))
        if (test := SplitStudy(self.db, self.setup).test).mismatch:
            warn(test._warning)
        elif look_like_running_totals(test._cells):
            warn(RUNNING_TOTALS)

    def _discard(self, tickets: list[int]) -> None:
        self._set_status(tickets, "discarded")

    def _reopen(self, tickets: list[int]) -> None:
        self._set_status(tickets, "pending")

    def _set_status(self, tickets: list[int], status: str) -> None:
        rows = [(status, ticket) for ticket in tickets]
        self.db.executemany("UPDATE tickets SET status = ? WHERE ticket = ?", rows)


def _result(wave: StoredWave) -> Result:
    return Result("told", {"visitors": float(wave.cells.n.sum())}, wave.told)


def _refuse(round: Round) -> None:
    if given := [name for name, x in round._asdict().items() if x != getattr(Round(), name)]:
        raise ValueError(f"{keyword(given[0])} does not apply to a split test")
