"""Ask, tell and discard, as every sampler does them."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any

from banditfw._core.tickets import Finished, Ledger, Waiting, WaveAsker
from banditfw.bandits.evidence import Draw
from banditfw.sampling.design.selection import Selector
from banditfw.sampling.draws import UNKNOWN, DrawRecord, Draws


class Sampler(WaveAsker[Draw]):
    _labels: list[Hashable]
    _selector: Selector

    def __init__(self) -> None:
        self._draws, self._ledger = Draws(), Ledger(Draw)

    @property
    def budget(self) -> int | None:
        """The most draws to make. `amend` changes it."""
        return self._budget

    @budget.setter
    def budget(self, budget: int) -> None:
        raise AttributeError(f"a budget cannot be assigned: call amend(budget={budget!r})")

    @property
    @abstractmethod
    def _budget(self) -> int | None: ...

    @property
    def done(self) -> bool:
        """Whether the budget or the frame is used up, and no draw is open."""
        return self._selector.is_spent and not self._ledger.open

    def ask(self) -> Draw:
        """Open a draw.

        Raises:
            Finished: The budget or the frame is used up.
            Waiting: The same, but some draws are still open.
        """
        if self._selector.is_spent:
            reason = "the budget is spent, or every unit has been drawn"
            raise (Waiting if self._ledger.open else Finished)(reason)
        row = self._selector.select(self._ledger.next_id)
        self._draws.rows[row.id] = row
        return self._issue(row)

    def _close(self, draw: Draw, status: str, values: dict[str, float] | None = None) -> None:
        row = self._draws.rows[draw.id]
        if values:
            self._draws.outcomes, row.values = tuple(values), tuple(values.values())
        row.status = status
        self._ledger.close(draw)
        self._selector.close(row)

    def _issue(self, row: DrawRecord) -> Draw:
        unit = None if row.unit == UNKNOWN else row.unit
        return self._ledger.issue(Draw(row.id, self._labels[row.stratum], unit))

    def _snapshot(self) -> dict[str, Any]:
        return {"draws": self._draws.snapshot(), "next_id": self._ledger.next_id}

    def _resume(self, state: dict[str, Any]) -> None:
        self._draws.resume(state["draws"])
        for row in self._draws.having("pending"):
            self._issue(row)
        self._ledger.next_id = state["next_id"]


def budget_change(before: int | None, after: int | None) -> list[str]:
    was = f"; it was {before}" if before else ""
    return [] if before == after else [f"The budget is now {after}{was}."]
