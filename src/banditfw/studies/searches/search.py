"""A study that looks for the best setting: a `Campaign`, read from its file and written back."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from banditfw._core.messages import listing
from banditfw.reports.search import SearchFindings
from banditfw.reports.search_findings import SearchInquiry, search_findings
from banditfw.search.campaign import Campaign, PastResult, Revision
from banditfw.search.decisions.effects import effects_frame
from banditfw.search.decisions.headroom import Headroom, headroom
from banditfw.search.problem.amendment import amended
from banditfw.search.problem.problem import Problem
from banditfw.search.trials import TrialRecord, asked_column, own_column
from banditfw.storage.study.schema import write_setup
from banditfw.studies.open_study import Changes, OpenStudy
from banditfw.studies.questions import Question, Round
from banditfw.studies.records import Rows, SettingRecords
from banditfw.studies.searches.arguments import (
    constraints_of,
    context_of,
    read_amendment,
    read_goal,
    weights_of,
)
from banditfw.studies.searches.candidates import renamed_labels
from banditfw.studies.searches.predictions import predictions
from banditfw.studies.searches.repeats import match_earlier, result_of
from banditfw.studies.searches.runs import Runs
from banditfw.studies.searches.variables import require_sheet_names
from banditfw.studies.sheet import Entry, Intent, Result, Sheet
from banditfw.tables.options import ReadOptions


class SearchStudy(SettingRecords, OpenStudy):
    @cached_property
    def campaign(self) -> Campaign:
        problem, db = Problem.from_stored(self.setup["problem"]), self.db
        tickets = db.execute("SELECT ticket, status, record FROM tickets ORDER BY ticket")
        stored = (json.loads(x) | {"ticket": id, "status": status} for id, status, x in tickets)
        rows = [TrialRecord.from_stored(row, problem.layout) for row in stored]
        earlier = db.execute("SELECT problem, next_ticket, changes FROM revisions ORDER BY rowid")
        revisions = [Revision(json.loads(x), id, json.loads(changes)) for x, id, changes in earlier]
        return Campaign(problem, rows, revisions)

    def headings_on(self, sheet: Sheet) -> list[str]:
        asked = map(asked_column, self.campaign.problem.layout.recorded)
        return [*self._named, "status", *asked, *self._shown_headings]

    @property
    def _named(self) -> list[str]:
        problem = self.campaign.problem
        return [*problem.layout.recorded, *self.results, *self.campaign.outcome_names()]

    def amend(self, changes: dict[str, Any], reading: ReadOptions) -> list[str]:
        changes = read_amendment(self.campaign.problem, changes, reading)
        labels = changes.pop("labels", renamed_labels(self.labels, changes["rename"]))
        self.campaign, sentences, consequences = amended(self.campaign, changes)
        problem = self.campaign.problem
        require_sheet_names(problem)
        labels = labels if problem.candidates else None
        write_setup(self.db, {"labels": labels})
        if changes.get("candidates") is not None and labels and labels != self.labels:
            consequences.append(f"Sheets show {listing(labels['columns'])} from the candidates.")
        if sentences:
            *earlier, latest = self.campaign.revisions
            renamed = [(json.dumps(x.problem), number) for number, x in enumerate(earlier, 1)]
            self.db.executemany("UPDATE revisions SET problem = ? WHERE revision = ?", renamed)
            self._log_amendment(latest.problem, sentences, problem=problem.stored())
            self._write(self.campaign.trials.rows.values())
        return sentences + consequences

    def open_tickets(self, n: int, round: Round) -> None:
        where = constraints_of(round, self.campaign)
        context = context_of(round, self.campaign)
        weights = weights_of(round, self.campaign)
        self._write(self.campaign.ask(n, where, context, round.confirm, weights))

    def findings(self, question: Question) -> SearchFindings:
        question.allow_only("outcome", kind="an optimisation")
        campaign, round = self.campaign, question.round
        where = constraints_of(round, campaign)
        context = context_of(round, campaign)
        goals = weights_of(round, campaign), read_goal(question.outcome, campaign)
        asked = SearchInquiry(question.level, where, context, *goals)
        found = search_findings(campaign, asked, self.setup["seed"], self.amendments())
        settings = {"current": found.start, "recommended": found.recommended}
        labels = {x: self.labels_of(y) for x, y in settings.items() if y and self.labels}
        return replace(found, labels=labels)

    def effects(self, outcome: str | None, level: float) -> Any:
        first = self.campaign.problem.outcomes.goals[0].outcome
        return effects_frame(self.campaign.posterior(), outcome or first, level)

    def headroom(self, outcome: str | None, level: float) -> Headroom:
        campaign, goal = self.campaign, read_goal(outcome, self.campaign)
        best, region = campaign.recommended(), campaign.problem.layout.whole
        return headroom(campaign.posterior(), region, best.point, goal, level)

    def predictions(self, sheet: Any, reading: ReadOptions, level: float) -> Rows:
        return predictions(self.campaign, sheet, reading, level)

    def details(self, found: Any, question: Question, half_width: float | None) -> dict[str, Any]:
        from banditfw.reports.search_page import details  # it loads matplotlib

        return details(self.campaign, found, constraints_of(question.round, self.campaign))

    def export(self) -> tuple[Rows, Any]:
        history = self.campaign.history(only_run=True)
        return [history.header, *history.rows], history.frame()

    def _result_of(self, ticket: int) -> Result | None:
        row = self.campaign.trials.rows.get(ticket)
        return None if row is None else result_of(row)

    def _read(self, sheet: Sheet, intent: Intent) -> list[Entry]:
        return Runs(sheet, self.campaign, intent).entries()

    def _match_earlier(self, sheet: Sheet, entries: list[Entry], intent: Intent) -> list[Entry]:
        return match_earlier(self.db, self.campaign, sheet, entries, intent)

    @property
    def _shown_headings(self) -> list[str]:
        return [own_column("batch", self._named), *self.label_headings]

    def _shown_cells(self, ticket: int) -> list[str]:
        row = self.campaign.trials.rows[ticket]
        return [str(row.batch), *self.labels_of(row.asked or row.setting).values()]

    def _store(self, changes: Changes) -> None:
        campaign, rows = self.campaign, self.campaign.trials.rows
        for entry in changes.new + changes.revised:
            _, outcomes, made, date = entry.result
            campaign.tell(rows[entry.id], outcomes, made, date)
        added = [(entry.result, entry.batch) for entry in changes.added]
        campaign.add([PastResult(x.made, x.outcomes, batch, x.date) for x, batch in added])
        self._write(rows[entry.id] for entry in changes.entries)

    def _discard(self, tickets: list[int]) -> None:
        rows = [self.campaign.trials.rows[ticket] for ticket in tickets]
        for row in rows:
            self.campaign.discard(row)
        self._write(rows)

    def _reopen(self, tickets: list[int]) -> None:
        rows = [self.campaign.trials.rows[ticket] for ticket in tickets]
        self.campaign.reopen(rows)
        self._write(rows)

    def _write(self, rows: Iterable[TrialRecord]) -> None:
        records = (row.stored() for row in rows)
        self.db.executemany(
            """INSERT INTO tickets (ticket, status, record) VALUES (?, ?, ?) ON CONFLICT (ticket)
                DO UPDATE SET status = excluded.status, record = excluded.record""",
            [
                (record.pop("ticket"), record.pop("status"), json.dumps(record))
                for record in records
            ],
        )
