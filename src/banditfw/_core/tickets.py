"""The book of open tickets behind every ask, tell and discard."""

import reprlib
from typing import Generic, Protocol, TypeVar

import numpy as np


class Ticket(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=Ticket)


class Ledger(Generic[T]):
    """Open tickets by id. Ids count from 1, in the order asked."""

    def __init__(self, kind: type[T]) -> None:
        self.kind = kind
        self.open: dict[int, T] = {}
        self.next_id = 1

    def issue(self, ticket: T) -> T:
        self.open[ticket.id] = ticket
        self.next_id = ticket.id + 1
        return ticket

    def find(self, ticket: T | int) -> T:
        """Return the open ticket that has this id, or equals this ticket."""
        if isinstance(ticket, self.kind):
            own = self._with_id(ticket.id)
            if own is not ticket and own != ticket:
                raise ValueError(
                    f"ticket {ticket.id} does not match the open ticket with that id: "
                    "it comes from another run"
                )
            return own
        if isinstance(ticket, int | np.integer) and not isinstance(ticket, bool):
            return self._with_id(int(ticket))
        raise TypeError(
            f"expected a {self.kind.__name__} from ask(), or its id, not {reprlib.repr(ticket)}"
        )

    def close(self, ticket: T) -> None:
        del self.open[ticket.id]

    def _with_id(self, number: int) -> T:
        if number in self.open:
            return self.open[number]
        fate = "was already told or discarded" if 0 < number < self.next_id else "was never asked"
        raise ValueError(f"ticket {number} is not open: it {fate}")
