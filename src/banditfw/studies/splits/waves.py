"""A study's waves as they are stored, and the wave to which a row without a ticket belongs."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.messages import keyword, listing
from banditfw._core.types import Array
from banditfw.bandits.comparison import Cells, merged
from banditfw.bandits.splits.mismatch import SHARE_SLACK

_CLEARLY = 3.0  # the log-likelihood by which other shares must fit a day's counts better

Days = dict[str, Cells]  # by ISO date, or under "" for figures without one


class StoredWave(NamedTuple):
    status: str
    asked: Array
    shares: Array  # as they were used
    days: Days  # none until it is told

    @classmethod
    def from_record(cls, status: str, record: dict[str, Any]) -> "StoredWave":
        told = record.get("told", {"shares": record["asked"], "days": {}})
        days = {day: Cells(*np.array(cells)) for day, cells in told["days"].items()}
        return cls(status, np.array(record["asked"]), np.array(told["shares"]), days)

    @property
    def told(self) -> dict[str, Any]:
        days = {day: np.array(cells).tolist() for day, cells in sorted(self.days.items())}
        return {"shares": self.shares.tolist(), "days": days}

    @property
    def cells(self) -> Cells:
        return added_up(self.days.values())

    def keeps(self, known: "StoredWave") -> bool:
        """Tell whether it has all that was known, and at most adds days or dates."""
        if not (known.days and np.allclose(self.shares, known.shares)):
            return False
        if "" in known.days:
            return self.cells.agree_with(known.cells)
        return all(x in self.days and self.days[x].agree_with(known.days[x]) for x in known.days)


def added_up(parts: Iterable[Cells]) -> Cells:
    first, *others = parts
    if not others:
        return first
    arms = np.tile(np.arange(first.n.size), 1 + len(others))
    return merged(arms, Cells(*np.hstack([first, *others])), first.n.size)


def wave_of_undated(cells: Cells, waves: Mapping[int, StoredWave], source: str) -> int:
    """A table that repeats a told wave is that wave, so that it does not count twice."""
    for id, wave in waves.items():
        if wave.days and cells.n.any() and wave.cells.agree_with(cells):
            return id
    if len(free := [id for id, wave in waves.items() if wave.status == "pending"]) != 1:
        state = f"the waves {listing(map(str, free))} are open" if free else "no wave is open"
        advice = f"pass {keyword('ticket')}, or name its column of dates with {keyword('date')}"
        raise ValueError(f"{source} does not name its wave, and {state}: {advice}")
    return free[0]


def waves_of_days(days: Days, waves: Mapping[int, StoredWave]) -> dict[str, int]:
    """A day that was told keeps its wave, and a new one follows on from the day before it."""
    tickets: dict[str, int] = {}
    for id, wave in waves.items():
        for day in filter(None, wave.days):
            if tickets.setdefault(day, id) != id and day in days:
                raise ValueError(f"{day} is in the waves {tickets[day]} and {id}: give its ticket")
    new = sorted(days.keys() - tickets.keys())
    undated = [id for id, wave in waves.items() if "" in wave.days]
    for id in undated:
        # Its figures came without dates, but the first new days may add up to them.
        sums = (added_up(map(days.__getitem__, new[: k + 1])) for k in range(len(new)))
        n_days = next((k for k, x in enumerate(sums, 1) if waves[id].cells.agree_with(x)), 0)
        tickets, new = tickets | dict.fromkeys(new[:n_days], id), new[n_days:]
    for day in new:
        earlier = max((id for other, id in tickets.items() if other < day), default=0)
        later = min((id for other, id in tickets.items() if other > day), default=np.inf)
        options = [id for id, x in waves.items() if x.status == "pending" and earlier < id < later]
        if earlier > max(undated, default=0):  # its shares may have stayed in force
            options.append(earlier)
        if not options:
            advice = f"call ask first, or say which wave they are with {keyword('ticket')}"
            raise ValueError(f"no wave is open for the rows of {day}: {advice}")
        fits = np.array([_log_likelihood(days[day].n, waves[id].shares) for id in options])
        tickets[day] = options[(fits >= fits.max() - _CLEARLY).argmax()]
    return tickets


def _log_likelihood(counts: Array, shares: Array) -> float:
    padded = np.pad(shares, (0, counts.size - shares.size))
    return float(counts @ np.log(np.maximum(padded, SHARE_SLACK)))
