"""Adaptive stratified sampling with an honest interval."""

from collections.abc import Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.compiled import arrays_in, refill
from banditfw._core.errors import Finished, Waiting
from banditfw._core.labels import encode, storable
from banditfw._core.tickets import Ledger, WaveAsker
from banditfw._core.types import Array, Seed
from banditfw.allocation.draw import Draw, check_value
from banditfw.allocation.sampling.betting import ConfidenceSequence
from banditfw.allocation.sampling.by_stratum import align_costs, in_order, split_mapping
from banditfw.allocation.sampling.dealer import Dealer
from banditfw.allocation.sampling.estimate import Estimate, Sample, estimate_from
from banditfw.allocation.sampling.rule import make_rule
from banditfw.allocation.sampling.urn import Urn, fill_urn

ByStratum: TypeAlias = Mapping[Any, float] | ArrayLike


class StratifiedSampler(WaveAsker[Draw]):
    """Estimate a mean from few draws, by drawing more where values vary more.

    Each draw's weight is fixed before its value is seen, which removes most of the bias that
    adapting causes. The rule has no proof, and is nearly, not exactly, unbiased.

    This constructor is for endless sources; for a list of units, use `from_labels`.

    Args:
        weights: Each stratum's share of the population, at any scale: a mapping from labels, or a
            sequence, whose labels are 0, 1, ...
        costs: The cost of a draw from each stratum, in the same form.
        seed: What `numpy.random.default_rng` takes.
        bounds: With `half_width`, the least and the greatest possible value.
        half_width: Makes the interval valid at any stopping time, and `done` true once it is this
            narrow. Strata are then drawn at random, and units with replacement.
        level: The confidence level that `estimate` and `done` use.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> sampler = bfw.StratifiedSampler({"calm": 0.9, "wild": 0.1}, seed=0)
        >>> for _ in range(10):
        ...     for draw in sampler.ask_many(50):
        ...         sampler.tell(draw, rng.normal(5, {"calm": 1, "wild": 30}[draw.arm]))
        >>> low, high = sampler.estimate().interval
        >>> low < 5 < high
        True
    """

    def __init__(
        self,
        weights: ByStratum,
        *,
        costs: ByStratum | None = None,
        seed: Seed = None,
        bounds: tuple[float, float] | None = None,
        half_width: float | None = None,
        level: float = 0.95,
    ) -> None:
        self._labels, self._sizes = split_mapping("weights", weights)
        self._costs = align_costs(costs, self._labels, self._labels)
        self._level = checks.probability("level", level)
        self._sequence: ConfidenceSequence | None = None
        if bounds is not None or half_width is not None:
            self._sequence = ConfidenceSequence(bounds, half_width, self._level)
        self._urn: Urn | None = None
        self._rule = make_rule(self._sizes, self._costs, seed)
        self._dealer = Dealer(self._rule, None)
        self._ledger = Ledger(Draw)
        self._terms: dict[int, tuple[int, float]] = {}  # an open draw's stratum and weight
        self._told: list[tuple[int, float, float]] = []  # stratum, weight, value
        self._missing = np.zeros(len(self._labels), np.int64)

    @classmethod
    def from_labels(
        cls,
        labels: Any,
        *,
        costs: ByStratum | None = None,
        seed: Seed = None,
        bounds: tuple[float, float] | None = None,
        half_width: float | None = None,
        level: float = 0.95,
    ) -> Self:
        """Sample a finite frame without replacement. A draw's `unit` is a position in `labels`.

        Args:
            labels: Each unit's stratum: strings, numbers or categories, with none missing.
            costs: A mapping from labels, or a sequence in the order of the sorted labels.
            seed: What `numpy.random.default_rng` takes.
            bounds: As for the constructor.
            half_width: As for the constructor.
            level: As for the constructor.
        """
        codes, names = encode(labels)
        sizes = np.bincount(codes)
        sampler = cls(
            dict(zip(names, sizes, strict=True)),
            costs=align_costs(costs, names, in_order(names)),
            seed=seed,
            bounds=bounds,
            half_width=half_width,
            level=level,
        )
        sampler._use_frame(fill_urn(codes, sizes))
        return sampler

    @property
    def done(self) -> bool:
        """Whether the interval is as narrow as was asked, or else the frame is used up."""
        if self._sequence is not None:
            return self._sequence.done
        return not self._ledger.open and bool((self._rule.issued >= self._rule.capacity).all())

    def ask(self) -> Draw:
        """Open a draw.

        Raises:
            Finished: Every unit of the frame has been told, or is missing.
            Waiting: Every unit has been drawn, and some are still open.
        """
        ticket, urn, unit = self._ledger.next_id, self._urn, None
        if self._sequence is None:
            if (dealt := self._dealer.deal()) is None:
                raise (Waiting if self._ledger.open else Finished)("every unit has been drawn")
            stratum, weight, unit = dealt
        else:
            bet = self._sequence.place(self._rule, ticket)
            stratum, weight = bet.stratum, bet.weight
            if urn is not None:
                unit = urn.look(stratum, int(self._sizes[stratum]), self._rule.stream.uniform())
        self._terms[ticket] = stratum, weight
        return self._ledger.issue(Draw(ticket, self._labels[stratum], unit))

    def tell(self, ticket: Draw | int, value: float) -> None:
        """Close a draw, or the draw with this id, with its value."""
        draw, number = self._ledger.find(ticket), check_value(value)
        if self._sequence is not None:
            self._sequence.settle(draw.id, number)
        stratum, weight = self._close(draw)
        self._dealer.include(stratum, number)
        self._told.append((stratum, weight, number))

    def discard(self, ticket: Draw | int, *, missing: bool = False) -> None:
        """Give up an open draw.

        Args:
            ticket: The draw, or its id.
            missing: False if it was never tried, so that its unit can be drawn again. True for
                non-response: the unit stays out, and is assumed to be missing at random within
                its stratum.
        """
        draw = self._ledger.find(ticket)
        stratum, weight = self._close(draw)
        self._missing[stratum] += bool(missing)
        if self._sequence is not None:
            self._sequence.withdraw(draw.id)
        elif not missing:
            self._dealer.take_back(stratum, weight, draw.unit)

    def estimate(self, level: float | None = None) -> Estimate:
        """Estimate the population's mean from the values told so far.

        It warns when rare huge values make the interval unsafe. Unless the sampler has a
        `half_width`, do not stop because the interval looks narrow: it would miss too often.

        Args:
            level: The confidence level; by default the sampler's, which is 0.95 unless it was set.
        """
        strata, weights, values = np.array(self._told, float).reshape(-1, 3).T
        finite = self._urn is not None and self._sequence is None
        sizes: Array = self._sizes if finite else self._rule.shares
        sample = Sample(self._labels, sizes, finite, strata.astype(np.int64), values, weights)
        waiting = np.array([stratum for stratum, _ in self._terms.values()], np.int64)
        counts = np.bincount(waiting, minlength=sizes.size), self._missing.copy()
        if self._sequence is None:
            return estimate_from(sample, self._level if level is None else level, *counts)
        if level not in (None, self._level):
            raise ValueError(f"a sampler with a half_width keeps its level, {self._level}")
        interval = self._sequence.interval
        return Estimate(*self._sequence.mean_and_error(), interval, sample.describe(*counts))

    def __repr__(self) -> str:
        counts = f"told={len(self._told)}, pending={len(self._terms)}"
        return f"StratifiedSampler(strata={len(self._labels)}, {counts})"

    def _use_frame(self, urn: Urn) -> None:
        self._urn = urn
        if self._sequence is None:
            self._dealer = Dealer(self._rule, urn)

    @property
    def _settings(self) -> dict[str, Any]:
        labels, sequence = storable("stratum", self._labels), self._sequence
        return {
            "weights": dict(zip(labels, self._sizes, strict=True)),
            "costs": self._costs,
            "bounds": sequence and (sequence.low, sequence.high),
            "half_width": sequence and sequence.half_width,
            "level": self._level,
        }

    def _snapshot(self) -> dict[str, Any]:
        return {
            "memory": arrays_in(self._rule),
            "urn": self._urn,
            "told": np.array(self._told, float).reshape(-1, 3),
            "missing": self._missing,
            "terms": self._terms,
            "tickets": self._ledger.snapshot(),
            "sequence": self._sequence and self._sequence.snapshot(),
        }

    def _resume(self, state: dict[str, Any]) -> None:
        refill(arrays_in(self._rule), state["memory"])
        if state["urn"] is not None:
            self._use_frame(Urn(*state["urn"]))
        self._told = [(int(k), weight, value) for k, weight, value in state["told"].tolist()]
        self._missing, self._terms = state["missing"], state["terms"]
        self._ledger.resume(state["tickets"])
        if self._sequence is not None:
            self._sequence.resume(state["sequence"])

    def _close(self, draw: Draw) -> tuple[int, float]:
        self._ledger.close(draw)
        return self._terms.pop(draw.id)
