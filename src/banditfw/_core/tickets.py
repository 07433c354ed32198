"""The book of open tickets behind every ask, tell and discard."""

import contextlib
import reprlib
from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import numpy as np

from banditfw._core import checks


class Waiting(RuntimeError):
    """Nothing can be asked until an open ticket is told or discarded.

    Examples:
        >>> learner = bfw.OnlineFrankWolfe(bfw.LpBall(2), horizon=1, lipschitz=1.0)
        >>> query = learner.ask()
        >>> try:
        ...     learner.ask()
        ... except bfw.Waiting:
        ...     learner.tell(query, [0.2, 0.1])
    """


class Finished(RuntimeError):
    """Nothing is left to ask: the horizon, the budget or the frame is used up.

    Examples:
        >>> learner = bfw.OnlineFrankWolfe(bfw.LpBall(2), horizon=1, lipschitz=1.0)
        >>> learner.tell(learner.ask(), [0.2, 0.1])
        >>> try:
        ...     learner.ask()
        ... except bfw.Finished as reason:
        ...     print(reason)
        the horizon of 1 is used up
    """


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
            own = self.open.get(ticket.id) or self._with_id(ticket.id)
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


class Asker(ABC, Generic[T]):
    """Anything that opens tickets."""

    _ledger: Ledger[T]

    @property
    def pending(self) -> list[T]:
        """The open tickets, oldest first."""
        return list(self._ledger.open.values())

    @abstractmethod
    def ask(self) -> T: ...

    @abstractmethod
    def discard(self, ticket: T | int) -> None: ...


class WaveAsker(Asker[T]):
    """Opens tickets that can be worked on side by side."""

    def ask_many(self, n: int) -> list[T]:
        """Open up to n tickets: fewer, or none, where `ask` would raise `Waiting` or `Finished`."""
        wave: list[T] = []
        with contextlib.suppress(Waiting, Finished):
            for _ in range(checks.count("n", n, least=0)):
                wave.append(self.ask())
        return wave


def require_room(horizon: int, told: int, n_open: int, wanted: int) -> None:
    """Raise unless the horizon has room for this many more tickets."""
    if told >= horizon:
        raise Finished(f"the horizon of {horizon} is used up")
    left = horizon - told - n_open
    if left <= 0:
        raise Waiting(f"open tickets fill the horizon of {horizon}: tell or discard one")
    if wanted > left:
        raise ValueError(f"{wanted} rounds are wanted, but the horizon leaves {left}")
