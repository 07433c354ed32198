"""A search: its set-up, its table of trials, and the strategy that the two call for."""

from collections.abc import Sequence

from banditfw.search.local.schedule import alike
from banditfw.search.local.strategy import LocalStrategy
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.strategy import ModelStrategy
from banditfw.search.setup import Setup
from banditfw.search.space.parsing import Constraint
from banditfw.search.space.set_layout import SetLayout
from banditfw.search.strategy import Recommendation, Strategy, Suggestion
from banditfw.search.trials import MAX_ROWS, Slot, TrialRecord, Trials

_ROUNDS = 8  # over which the model spreads the budget of a caller who asks for more at once
_FIRST_BATCH = 12  # trials that may be asked before it is known whether values are exact


class Campaign:
    def __init__(self, setup: Setup, table: Trials) -> None:
        self.setup, self.table = setup, table
        self._local, self._model = LocalStrategy(setup), ModelStrategy(setup)

    @property
    def method(self) -> str:
        """Which method is in charge: "model", "local", or "undecided"."""
        setup, table = self.setup, self.table
        if table.needs_model:
            return "model"
        if setup.opening != "undecided":
            return setup.opening
        repeats = table.batches[0] if table.batches else []
        room = setup.budget - table.n_outside_batches
        if room < setup.least_local_budget or any(row.status == "discarded" for row in repeats):
            return "model"
        if sum(row.was_run for row in repeats) < 2:
            return "undecided"
        return "local" if alike(repeats[0].value, repeats[1].value) else "model"

    @property
    def ending(self) -> str | None:
        """Why the search has ended, if it has."""
        return self._strategy(()).ending(self.table)

    @property
    def n_steps(self) -> int:
        """The batches that the local rules have had, or the model's trials."""
        return self._local.n_batches(self.table) if self.method == "local" else self.table.n_run

    def ask(self, n: int, where: Sequence[Constraint] = ()) -> list[TrialRecord]:
        """Add up to n pending rows to the table, and return them."""
        table, texts = self.table, tuple(dict.fromkeys(constraint.text for constraint in where))
        if where:
            self.require_model("further constraints")
        if n > self.setup.budget and self._may_count_on_short_batches:
            n = max(self.setup.budget // _ROUNDS - table.n_pending, 0)
        if self.method == "undecided" and not where:
            suggestions = self._while_undecided(n)
        else:
            suggestions = self._strategy(where).suggest(table, n, where)
        return [
            table.append(TrialRecord(table.next_id, point, slot=slot, where=texts))
            for point, slot in suggestions
        ]

    def recommend(self, where: Sequence[Constraint] = ()) -> Recommendation:
        return self._strategy(where).recommend(self.table, where)

    def beliefs(self) -> Beliefs:
        """Return the model's view of the table, whichever rule is in charge."""
        return self._model.beliefs(self.table)

    def require_model(self, what: str) -> None:
        if self.setup.method == "local":
            raise ValueError(f"the local method takes no {what}: use the method auto or model")

    def require_room(self, n_added: int) -> None:
        """Refuse past results that the rule could not use."""
        self.require_model("past results")
        if (n_rows := len(self.table.rows) + n_added) > MAX_ROWS:
            raise ValueError(f"the model takes up to {MAX_ROWS} rows, and these make {n_rows}")

    @property
    def _may_count_on_short_batches(self) -> bool:
        """With the local rules, a huge n means one batch. It must not spend the budget blind."""
        setup = self.setup
        either = setup.method == "auto" and setup.budget >= setup.least_local_budget
        return either and isinstance(setup.layout, SetLayout) and self.method == "model"

    def _strategy(self, where: Sequence[Constraint]) -> Strategy:
        return self._local if self.method == "local" and not where else self._model

    def _while_undecided(self, n: int) -> list[Suggestion]:
        """Read the start twice, and fill the batch from the model.

        Exact values would need the budget for the local rules, so only a little of it is risked,
        and none for a caller who asks for most of it at once.
        """
        setup, table = self.setup, self.table
        first = len(table.batches[0]) if table.batches else 0
        repeats = [Suggestion(setup.start, Slot(0, k, 2)) for k in range(first, 2)][:n]
        room = max(_FIRST_BATCH, setup.budget // 4) - len(table.rows)
        if 2 * n > setup.budget or min(n, room) <= len(repeats):
            return repeats
        rows = [TrialRecord(table.next_id + k, setup.start) for k in range(len(repeats))]
        ahead = Trials([*table.rows.values(), *rows])
        return repeats + self._model.suggest(ahead, min(n, room) - len(repeats), ())
