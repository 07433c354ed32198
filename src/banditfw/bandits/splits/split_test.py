"""A split test from Python. A study keeps the same state in a file."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.messages import keyword, warn
from banditfw._core.randomness import whole_seed
from banditfw._core.settings import Configured
from banditfw._core.tickets import Asker, Ledger
from banditfw._core.types import Array, Seed
from banditfw.bandits.comparison import Cells, values_of
from banditfw.bandits.splits.arms import Arms, read_bound, read_labels
from banditfw.bandits.splits.mismatch import find_mismatch
from banditfw.bandits.splits.results import read_results
from banditfw.bandits.splits.standing import Standing

LEVEL = 0.95  # of the verdict that moves the shares
MAX_ASSIGNED = 10**8
_SHARES_SLACK = 0.011  # typed shares such as three of 0.33 may miss a total of 1 by this much


@dataclass
class Wave:
    """The ticket for a period, such as a day, in which the shares stay fixed.

    Examples:
        >>> wave = bfw.SplitTest(["old", "new"], seed=0).ask()
        >>> wave.shares.to_dict()
        {'old': 0.5, 'new': 0.5}
        >>> sorted(set(wave.assign(100)))
        ['new', 'old']
    """

    id: int
    """The ticket's number, which `tell` and `discard` take in its place."""
    _shares: dict[Hashable, float]
    _seed: int
    _n_assigned: int = field(default=0, compare=False)

    @property
    def shares(self) -> pd.Series:
        """The chance with which a visitor should get each arm."""
        return pd.Series(self._shares, name="share").rename_axis("arm")

    def assign(self, n: int) -> np.ndarray:
        """Draw the arms of the next n visitors. Each call draws anew."""
        n, labels = checks.count("n", n, least=0), list(self._shares)
        if n > MAX_ASSIGNED:
            raise ValueError(f"one call assigns up to {MAX_ASSIGNED:,} visitors, not {n:,}")
        # The key keeps this stream apart from any that a user's simulation makes of the same seed.
        seed = np.random.SeedSequence(self._seed, spawn_key=(*b"wave", self.id))
        bits = np.random.PCG64(seed).advance(self._n_assigned)
        self._n_assigned += n
        places = np.random.Generator(bits).choice(len(labels), n, p=list(self._shares.values()))
        return np.array(labels, None if {*map(type, labels)} == {int} else object)[places]

    def __repr__(self) -> str:
        shares = {arm: round(share, 4) for arm, share in self._shares.items()}
        return f"Wave(id={self.id}, shares={shares})"


class ToldWave(NamedTuple):
    """It has an entry for each arm that the test had when the wave was asked."""

    wave: Wave
    shares: Array  # as they were used
    cells: Cells

    def agrees_with(self, other: "ToldWave") -> bool:
        return np.allclose(self.shares, other.shares) and self.cells.agree_with(other.cells)


class WaveTable(NamedTuple):
    """The told waves in order, or one empty wave before there are any."""

    cells: Cells  # by wave and arm
    n_arms: Array  # by wave
    mismatch: str | None


class SplitTest(Configured, Asker[Wave]):
    """Share visitors among variants, move them to the better ones, and say when one has won.

    Arms are compared only within a wave, so days may differ in any way. Every answer holds
    however often you look, and for all arms together.

    Args:
        arms: Up to 100 labels, texts or whole numbers. The first is the control.
        visitors: The planned total. It only says where the intervals should be sharpest. By
            default it is 28 waves like the first.
        lower: The least share: one number for all arms, or a mapping for some.
        upper: The same for the greatest share.
        maximize: Whether higher values are better.
        seed: What `numpy.random.default_rng` takes. Only `Wave.assign` is random.

    Examples:
        >>> test = bfw.SplitTest(["old", "new"], visitors=40_000, seed=0)
        >>> day = pd.DataFrame({"visitors": 5000, "conversions": [400, 550]}, ["old", "new"])
        >>> test.tell(test.ask(), day)
        >>> test.winner, round(float(test.estimate().lift["new"]), 3)
        ('new', 0.375)
    """

    def __init__(
        self,
        arms: Iterable[Hashable],
        *,
        visitors: int | None = None,
        lower: Any = None,
        upper: Any = None,
        maximize: bool = True,
        seed: Seed = None,
    ) -> None:
        labels = read_labels(arms)
        bounds = read_bound("lower", lower, labels), read_bound("upper", upper, labels)
        self._arms = Arms(labels, *bounds)
        self._visitors = None if visitors is None else checks.count(keyword("visitors"), visitors)
        checks.instance("maximize", maximize, bool | np.bool_, "True or False")  # type: ignore[arg-type]
        self._sign, self._seed = 1 if maximize else -1, whole_seed(seed)
        self._settings = {"arms": labels, "visitors": self._visitors, "lower": bounds[0]}
        self._settings |= {"upper": bounds[1], "maximize": bool(maximize), "seed": self._seed}
        self._ledger, self._told = Ledger(Wave), dict[int, ToldWave]()
        self._review()

    def ask(self) -> Wave:
        """Open a wave. Any number may be open, while their outcomes come in."""
        shares = dict(zip(self._arms.labels, self._next_shares().tolist(), strict=True))
        return self._ledger.issue(Wave(self._ledger.next_id, shares, self._seed))

    def tell(self, wave: Wave | int, arms: Any, values: Any = None, *, shares: Any = None) -> None:
        """Close a wave, once its outcomes are all in. To repeat the same figures changes nothing.

        Args:
            wave: From `ask`, or its id.
            arms: Each visitor's arm. Or a DataFrame by arm, with the columns `visitors` and
                `conversions`, or `visitors`, `mean` and `sd`.
            values: Each visitor's value, such as 0 or 1, or an amount.
            shares: The shares that were really used, by arm, if they were not the wave's.
        """
        told = self._read(wave, arms, values, shares)
        if (known := self._told.get(told.wave.id)) is None:
            self._store(told)
        elif not told.agrees_with(known):
            advice = "to replace them, call correct"
            raise ValueError(f"wave {told.wave.id} was told with other figures: {advice}")

    def correct(
        self, wave: Wave | int, arms: Any, values: Any = None, *, shares: Any = None
    ) -> None:
        """Replace a told wave's results, given as for `tell`. No visitors at all leave it out."""
        told = self._read(wave, arms, values, shares)
        if told.wave.id not in self._told:
            raise ValueError(f"wave {told.wave.id} has not been told, so call tell")
        self._store(told)

    def discard(self, ticket: Wave | int) -> None:
        """Cancel an open wave."""
        self._ledger.close(self._ledger.find(ticket))

    def amend(
        self, *, add: Any = None, retire: Any = None, lower: Any = None, upper: Any = None
    ) -> list[str]:
        """Change the test from the next wave on, and return what changed. All results stay.

        Args:
            add: A new arm or a list of them. A retired arm comes back with its results.
            retire: Arms that get no more visitors, and cannot win.
            lower: New bounds in place of the old, as for the constructor.
            upper: Likewise.
        """
        self._arms, changes = self._arms.amended(add, retire, lower, upper)
        self._review()
        return changes

    def estimate(self, level: float = 0.95, *, relative: bool = True) -> pd.DataFrame:
        """Return each arm's `visitors`, `lift`, `low`, `high` and `could_be_best`.

        An end that the data do not yet give is infinite, as all are after a `mismatch`.

        Args:
            level: The chance that all intervals hold at all times.
            relative: Whether a lift is a share of the control's mean, so that 0.05 is 5% more, or
                a plain difference. Where that mean may be 0 or less, ask for the difference.
        """
        level = checks.probability("level", level)
        if self._mismatch:
            warn(self._warning)
        return self._estimates(level, relative)

    def _estimates(self, level: float, relative: bool) -> pd.DataFrame:
        standing = self._standing_at(level)
        lift, low, high = standing.estimates(relative=relative)
        if self._mismatch:
            lift = self._standing_of(self._cells, level).estimates(relative=relative)[0]
        columns = {"visitors": self._cells.n.sum(axis=0).astype(np.int64), "lift": lift}
        columns |= {"low": low, "high": high, "could_be_best": standing.could_be_best}
        return pd.DataFrame(columns, pd.Index(self._arms.labels, name="arm"), copy=True)

    @property
    def winner(self) -> Hashable | None:
        """The best arm once all the others are ruled out at 95%, and else None."""
        place = self._standing.winner
        return None if place is None else self._arms.labels[place]

    @property
    def visitors_needed(self) -> float:
        """About how many visitors a decision would take beyond those told, if the gaps are real.

        It is 0 once there is a winner, and infinite while the data show no gap.
        """
        return self._needed_by(self._standing)

    @property
    def mismatch(self) -> str | None:
        """Which counts do not fit the shares, if any. Then the assignment or the log is broken."""
        return self._mismatch

    def history(self) -> pd.DataFrame:
        """Return the `share`, `visitors`, `mean` and `sd` of each arm in each told wave."""
        rows = [
            (id, arm, share, int(n), mean if n else math.nan, sd if n > 1 else math.nan)
            for id, (wave, shares, cells) in sorted(self._told.items())
            for arm, share, n, mean, sd in zip(
                wave._shares, shares, cells.n, cells.mean, np.sqrt(cells.variance), strict=True
            )
        ]
        return pd.DataFrame(rows, columns=["wave", "arm", "share", "visitors", "mean", "sd"])

    @property
    def _has_only_conversions(self) -> bool:
        return values_of(self._cells, None).are_binary and bool((self._cells.mean >= 0).all())

    def _next_shares(self) -> Array:
        return self._standing.shares(*self._arms.bounds(), len(self._ledger.open))

    def _needed_by(self, standing: Standing) -> float:
        if standing.winner is not None:
            return 0.0
        return standing.visitors_needed(standing.shares(*self._arms.bounds(), n_open=0))

    def _read(self, ticket: Wave | int, labels: Any, values: Any, used: Any) -> ToldWave:
        id = ticket.id if isinstance(ticket, Wave) else ticket
        told = self._told.get(id) if isinstance(id, int | np.integer) and id is not True else None
        if told and isinstance(ticket, Wave) and ticket != told.wave:
            raise ValueError(f"wave {id} comes from another test")
        wave = told.wave if told else self._ledger.find(ticket)
        arms = list(wave._shares)
        shares = told.shares if told else np.array(list(wave._shares.values()))
        shares = shares if used is None else shares_as_used(used, arms)
        return ToldWave(wave, shares, read_results(labels, values, arms))

    def _store(self, told: ToldWave) -> None:
        """Warn first, since the user may have made warnings into errors."""
        waves = self._told | {told.wave.id: told}
        table = _tabulated(waves, self._arms.labels)
        if table.mismatch and not self._mismatch:
            warn(_warning_of(table.mismatch))
        self._told = waves
        self._ledger.open.pop(told.wave.id, None)
        self._review(table)

    def _review(self, table: WaveTable | None = None) -> None:
        """Work all findings out anew from the told waves, which are the only state."""
        self._cells, self._n_arms, self._mismatch = table or _tabulated(
            self._told, self._arms.labels
        )
        self._standing = self._standing_of(self._trusted_cells, LEVEL)

    @property
    def _trusted_cells(self) -> Cells:
        """Counts that do not fit their shares are no evidence for anything."""
        return Cells(*(0 * x for x in self._cells)) if self._mismatch else self._cells

    @property
    def _warning(self) -> str:
        return _warning_of(str(self._mismatch))

    def _standing_at(self, level: float) -> Standing:
        return self._standing if level == LEVEL else self._standing_of(self._trusted_cells, level)

    def _standing_of(self, cells: Cells, level: float) -> Standing:
        is_active = self._arms.is_active
        return Standing(cells, self._n_arms, is_active, self._sign, self._visitors, level)

    def _snapshot(self) -> dict[str, Any]:
        def fields(wave: Wave) -> tuple[Any, ...]:
            return wave.id, list(wave._shares.values()), wave._n_assigned

        arms = self._arms
        return {
            "arms": (arms.labels, arms.lower, arms.upper, list(arms.retired)),
            "next_id": self._ledger.next_id,
            "open": list(map(fields, self.pending)),
            "told": [
                (*fields(wave), *(x.tolist() for x in (shares, *cells)))
                for wave, shares, cells in self._told.values()
            ],
        }

    def _resume(self, state: dict[str, Any]) -> None:
        def wave(id: int, shares: list[float], n_assigned: int) -> Wave:
            return Wave(id, dict(zip(labels, shares, strict=False)), self._seed, n_assigned)

        labels, lower, upper, retired = state["arms"]
        self._arms = Arms(labels, lower, upper, tuple(retired))
        for fields in state["open"]:
            self._ledger.issue(wave(*fields))
        for id, asked, n_assigned, *figures in state["told"]:
            shares, *cells = np.array(figures, float)
            self._told[id] = ToldWave(wave(id, asked, n_assigned), shares, Cells(*cells))
        self._ledger.next_id = state["next_id"]
        self._review()


def shares_as_used(given: Any, arms: Sequence[Hashable]) -> Array:
    by_arm = read_bound("shares", given, list(arms))
    shares = np.array(
        [by_arm.get(x, 0) if isinstance(by_arm, dict) else by_arm for x in arms], float
    )
    if abs(shares.sum() - 1) > _SHARES_SLACK:
        raise ValueError(f"the shares add up to {shares.sum():g}, not to 1")
    return shares / shares.sum()


def _tabulated(told: dict[int, ToldWave], arms: list[Hashable]) -> WaveTable:
    ids = sorted(told)
    table = np.zeros((4, max(len(ids), 1), len(arms)))
    n_arms = np.full(table.shape[1], len(arms))
    for row, id in enumerate(ids):
        _, shares, cells = told[id]
        table[:, row, : shares.size], n_arms[row] = (shares, *cells), shares.size
    shares, n, mean, squares = table
    mismatch = find_mismatch(n, shares, ids, arms) if ids else None
    return WaveTable(Cells(n, mean, squares), n_arms, mismatch)


def _warning_of(mismatch: str) -> str:
    return f"the counts do not fit the shares, so no winner is named from them: {mismatch}"
