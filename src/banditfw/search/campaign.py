"""A search under way: its problem, its trials, and the strategy that the two call for."""

import datetime
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.messages import keyword, listing, quoted, warn
from banditfw._core.types import Array
from banditfw.search.acquisition.batch import MAX_BATCH
from banditfw.search.bayesian import ModelStrategy
from banditfw.search.current import (
    absent_context,
    allowed_current,
    present_context,
    require_current,
)
from banditfw.search.local.strategy import LocalStrategy
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.rows import far_outside
from banditfw.search.problem.outcomes import without_formula_values
from banditfw.search.problem.problem import Problem
from banditfw.search.recommend.gain import roles_to_confirm
from banditfw.search.recommend.recommendation import recommend
from banditfw.search.space.constraints import Constraint
from banditfw.search.space.layout import Setting
from banditfw.search.space.set_layout import SetLayout
from banditfw.search.strategy import Recommendation, Suggestion
from banditfw.search.trials import (
    CONTROL,
    HISTORY,
    MAX_ROWS,
    History,
    Label,
    Slot,
    TrialRecord,
    Trials,
)

# Batches, over which the model spreads the budget of a caller who asks for more at once.
_ROUNDS = 8
_FIRST_BATCH = 12  # trials that may be asked before it is known whether values are exact


class Revision(NamedTuple):
    """A problem that an amendment has replaced."""

    problem: dict[str, Any]  # in its stored form
    next_ticket: int  # the first that came after it
    changes: list[str]  # what the amendment did, in sentences


class PastResult(NamedTuple):
    made: Setting
    outcomes: dict[str, float]
    batch: Label | None
    date: datetime.datetime | None


class Campaign:
    """A problem and its table of trials. Every interface to a search goes through this class."""

    def __init__(
        self,
        problem: Problem,
        rows: Iterable[TrialRecord] = (),
        revisions: Sequence[Revision] = (),
        next_id: int = 1,
    ) -> None:
        self.problem, self.revisions = problem, list(revisions)
        tickets = [0, *(revision.next_ticket for revision in revisions)]
        self.trials = Trials(rows, next_id, tickets[-1], _current_since(problem, revisions))
        self._local = LocalStrategy(problem)
        self._model = ModelStrategy(problem)

    @property
    def method(self) -> str:
        """Which method is in charge: "model", "local", or "undecided"."""
        return self.problem.methods.in_charge(self.trials)

    @property
    def ending(self) -> str | None:
        """Why the search has ended, if it has."""
        return self._strategy((), None).ending(self.trials)

    @property
    def n_steps(self) -> int:
        """The batches that the local rules have had, or the model's trials."""
        return self._local.n_batches(self.trials) if self.method == "local" else self.trials.n_run

    def ask(
        self,
        n: int,
        where: Sequence[Constraint] = (),
        context: Any = None,
        confirm: bool = False,
        weights: Array | None = None,
    ) -> list[TrialRecord]:
        """Open up to n trials, as one batch."""
        trials, layout = self.trials, self.problem.layout
        context = present_context(self.problem, trials, context)
        if confirm:
            suggestions = self._confirmations(n, where, context, weights)
        elif weights is None:
            suggestions = self._suggestions(n, where, context)
        else:
            both = f"{keyword('weights')} goes with {keyword('confirm', True)}"
            raise ValueError(f"{both}: other trials serve the whole front")
        batch, texts, rows = trials.next_batch, tuple(dict.fromkeys(c.text for c in where)), []
        for point, slot, role in suggestions:
            asked = layout.decode(point) | context if context else layout.decode(point)
            row = TrialRecord(trials.next_id, point, asked, batch=batch, slot=slot, where=texts)
            row.role = role
            rows.append(trials.append(row))
        return rows

    def _suggestions(self, n: int, where: Sequence[Constraint], context: Any) -> list[Suggestion]:
        trials, budget = self.trials, self.problem.budget
        if where:
            self.require_model("further constraints")
        if n > budget and self._may_count_on_short_batches:
            n = max(budget // _ROUNDS - trials.n_pending, 0)
        if self.method == "undecided" and not where:
            return self._while_undecided(n)
        return self._strategy(where, context).suggest(trials, n, where)

    def _confirmations(
        self, n: int, where: Sequence[Constraint], context: Any, weights: Array | None
    ) -> list[Suggestion]:
        """Return paired runs of the recommendation and of the current setting.

        Where the current setting is recommended, it is run against the best other.
        """
        problem, found = self.problem, self.recommend(where, context, weights)
        require_current(problem, where)
        if (current := allowed_current(problem, where)) is None:
            raise ValueError("the current setting is not allowed, so it cannot be run to compare")
        candidate = found.challenger if np.array_equal(found.point, current) else found.point
        if found.refusal or candidate is None:
            reason = found.refusal or "no other setting has a result yet"
            raise ValueError(f"there is nothing to confirm: {reason}")
        posterior = self.posterior(context)
        if carried := posterior.carried_over(posterior.modelled, candidate != current):
            cause = f"the effect of {listing(map(quoted, carried))} carries over to later dates"
            warn(f"{cause}, so runs that alternate can confirm nothing: hold a setting instead")
        apart = bool((candidate != current)[problem.per_batch].any())
        if apart and not self.trials.confirming:
            shared = compress(problem.layout.names, (candidate != current) & problem.per_batch)
            cause = (
                f"the two settings differ in {listing(map(quoted, shared))}, which a batch shares"
            )
            effect = "so each sheet has only one of them, and two sheets make one pair"
            warn(f"{cause}, {effect}. A verdict takes at least 4 sheets, and mostly 8 or more")
        roles = roles_to_confirm(problem, self.trials, min(n, MAX_BATCH), apart=apart)
        return [Suggestion(current if role == CONTROL else candidate, role=role) for role in roles]

    def tell(
        self,
        row: TrialRecord,
        outcomes: dict[str, float],
        made: Setting | None,
        date: datetime.datetime | None,
    ) -> None:
        """Enter a trial's result, or replace it."""
        setting = row.asked if made is None else made
        status = self.problem.outcomes.status_of(outcomes)
        if status == "told":
            self.require_context(setting, f"ticket {row.id}")
        outcomes = without_formula_values(self.problem.outcomes, setting, outcomes)
        if made is not None:
            self.require_model("settings other than it asked for")
        if made is not None or row.made is not None:
            point = self.problem.layout.encode(setting)
            self.trials.update(row, point=point, made=made)
        if row.was_run:  # the local rules may have built on the old result
            self._local = LocalStrategy(self.problem)
        self.trials.update(row, status=status, outcomes=outcomes, date=date)

    def add(self, results: Sequence[PastResult]) -> None:
        """Enter results that were never asked for. `require_room` comes first.

        Several at once are history, unless their dates can place them among earlier runs.
        """
        trials, wanted = self.trials, self.problem.outcomes
        results = [
            x._replace(outcomes=without_formula_values(wanted, x.made, x.outcomes)) for x in results
        ]
        is_under_way = any(row.role != HISTORY for row in trials.rows.values())
        rows = []
        for id, (made, outcomes, batch, date) in enumerate(results, trials.next_id):
            point, status = self.problem.layout.encode(made), wanted.status_of(outcomes)
            row = TrialRecord(id, point, None, made, status, outcomes, batch, date)
            row.role = HISTORY if len(results) > 1 and not (date and is_under_way) else None
            rows.append(row)
        if far := far_outside(rows, self.problem, trials.rows.values()):
            tickets = listing(f"ticket {id}" for id in far)
            warn(f"the model leaves out {tickets}, far outside the space: look for a typo")
        for row in rows:
            trials.append(row)

    def discard(self, row: TrialRecord) -> None:
        self.trials.update(row, status="discarded")

    def reopen(self, rows: Sequence[TrialRecord]) -> None:
        """Undo `discard`, unless other trials have taken these ones' places."""
        trials = self.trials
        slots = {row.slot: row.id for row in trials.rows.values() if row.status != "discarded"}
        for row in rows:
            if row.slot and (other := slots.setdefault(row.slot, row.id)) != row.id:
                raise ValueError(f"ticket {row.id} was asked again as ticket {other}: tell that")
        is_counted = any(row.role is None for row in rows)
        if is_counted and trials.n_run + trials.n_pending + len(rows) > self.problem.budget:
            raise ValueError("the budget has no room for that: discard a pending ticket first")
        for row in rows:
            trials.update(row, status="pending")

    def recommend(
        self, where: Sequence[Constraint] = (), context: Any = None, weights: Array | None = None
    ) -> Recommendation:
        if len(self.problem.outcomes.goals) > 1:
            return recommend(self.problem, self.posterior(context), where, weights)
        return self._strategy(where, context).recommend(self.trials, where)

    def recommended(
        self, where: Sequence[Constraint] = (), context: Any = None, weights: Array | None = None
    ) -> Recommendation:
        """Return the same, or raise an error that says why there is none."""
        if (found := self.recommend(where, context, weights)).refusal:
            raise ValueError(f"there is nothing to recommend: {found.refusal}")
        return found

    def posterior(self, context: Any = None) -> Posterior:
        """Return the posterior given the trials, whichever method is in charge."""
        return self._model.within(context).posterior(self.trials)

    def history(self, *, only_run: bool = False) -> History:
        rows = [row for row in self.trials.rows.values() if row.was_run or not only_run]
        return History(self.problem.layout, rows, self.problem.outcomes)

    def outcome_names(self) -> set[str]:
        told = (name for row in self.trials.rows.values() for name in row.outcomes)
        return {*self.problem.outcomes.measured, *self.problem.outcomes.formulas, *told}

    def variables_of(self, ticket: int) -> list[str]:
        """Return those of today's variables, chosen or not, that a ticket's time had too."""
        names = [*self.problem.layout.names, *self.problem.context_variables]
        if (earlier := self._asked_under(ticket)) is None:
            return names
        then = {x["name"] for x in earlier["variables"] + earlier["context"]}
        return [name for name in names if name in then]

    def _asked_under(self, ticket: int) -> dict[str, Any] | None:
        """Return the stored problem of a ticket's time, unless that is today's."""
        return next((x.problem for x in self.revisions if ticket < x.next_ticket), None)

    def limited_outcomes(self, ticket: int) -> list[str]:
        """Return those that a ticket must give: not the ones that came after it was asked."""
        limited = self.problem.outcomes.limited
        if (earlier := self._asked_under(ticket)) is None:
            return limited
        return [name for name in limited if name in earlier["options"]["outcomes"]]

    def require_model(self, what: str) -> None:
        if self.problem.options.method == "local":
            raise ValueError(f"the local method takes no {what}: use {keyword('method', 'model')}")

    def require_context(self, setting: Setting, what: str) -> None:
        if name := absent_context(self.problem, setting):
            raise ValueError(f"{what} lacks the context {quoted(name)}: say what it was")

    def require_room(self, n_added: int) -> None:
        """Refuse past results that the rule could not use."""
        self.require_model("past results")
        if (n_rows := len(self.trials.rows) + n_added) > MAX_ROWS:
            raise ValueError(f"the model takes up to {MAX_ROWS} rows, and these make {n_rows}")

    @property
    def _may_count_on_short_batches(self) -> bool:
        """Whether the caller may expect the local rules, for which a huge n means one batch.

        If the model is in charge instead, it must not spend the whole budget at once.
        """
        problem = self.problem
        either = problem.budget >= problem.methods.least_local_budget
        return either and isinstance(problem.layout, SetLayout) and self.method == "model"

    def _strategy(self, where: Sequence[Constraint], context: Any) -> LocalStrategy | ModelStrategy:
        is_local = self.method == "local" and not (where or context)
        return self._local if is_local else self._model.within(context)

    def _while_undecided(self, n: int) -> list[Suggestion]:
        """Read the start twice to test for noise, and fill the batch from the model.

        Exact values would need the budget for the local rules. So the model gets only a little of
        it, and none from a caller who asks for most of it at once.
        """
        trials, budget = self.trials, self.problem.budget
        start = self.problem.start
        first = len(trials.batches[0]) if trials.batches else 0
        repeats = [Suggestion(start, Slot(0, k, 2)) for k in range(first, 2)][:n]
        room = max(_FIRST_BATCH, budget // 4) - len(trials.rows)
        if 2 * n > budget or min(n, room) <= len(repeats):
            return repeats
        asked = self.problem.layout.decode(start)
        rows = [TrialRecord(trials.next_id + k, start, asked) for k in range(len(repeats))]
        ahead = Trials([*trials.rows.values(), *rows], amended_at=trials.amended_at)
        return repeats + self._model.suggest(ahead, min(n, room) - len(repeats), ())


def _current_since(problem: Problem, revisions: Sequence[Revision]) -> int:
    """Return the first ticket after the latest amendment that moved the current setting."""
    now = problem.options.x0
    for revision in reversed(revisions):
        then = revision.problem["options"]["x0"]
        if isinstance(then, dict) and isinstance(now, dict):
            then = {name: then.get(name, value) for name, value in now.items()}
        if not np.array_equal(then, now):
            return revision.next_ticket
    return 0
