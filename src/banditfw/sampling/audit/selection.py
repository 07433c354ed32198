"""Monetary-unit sampling: which items are examined."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.types import Array, Indices, Seed
from banditfw.sampling.design.plan import WHOLE, certain
from banditfw.sampling.draws import Draws

LABELS = (WHOLE, "sampled")


class Audit(NamedTuple):
    """The items to examine, in order, and what the rest of the ledger adds up to."""

    units: Indices
    books: Array
    n_whole: int  # the first so many are taken whole
    rest_book: float  # the total of the other positive items
    n_rest: int
    excluded_book: float  # of the items that are 0 or negative
    n_excluded: int
    n_extensions: int = 0  # changes of the budget after results were seen

    @property
    def strata(self) -> Indices:
        return (np.arange(self.units.size) >= self.n_whole).astype(np.int64)

    @property
    def turns(self) -> dict[int, int]:
        """Each unit's place in the order."""
        return {unit: k for k, unit in enumerate(self.units.tolist())}

    @property
    def book_total(self) -> float:
        """That of the positive items."""
        return self.rest_book + math.fsum(self.books[: self.n_whole])

    @property
    def interval(self) -> float | None:
        """The money that each sampled item stands for."""
        n_sampled = self.units.size - self.n_whole
        return self.rest_book / n_sampled if n_sampled else None


def book_total(books: Array) -> float:
    """Return that of the positive items, and refuse a ledger that cannot be audited."""
    checks.require("book_values", books, abs(books) <= checks.MAX_VALUE, "be at most 1e100 in size")
    if not (total := math.fsum(books[books > 0])):
        raise ValueError("no item has a positive book value, so none can be drawn")
    return total


def plan_audit(books: Array, budget: int, seed: Seed) -> Audit:
    book_total(books)
    chosen = _select(np.flatnonzero(books > 0), books, budget, np.random.default_rng(seed))
    return _audit(books, *chosen)


def amend_audit(audit: Audit, books: Array, budget: int, draws: Draws) -> Audit:
    """Keep the items that were chosen, and add others so that all have the new budget's chances.

    An item that was passed over gets the chance that it still lacks, as in Keyfitz's method.
    """
    positive, before = np.flatnonzero(books > 0), audit.units.size
    if (budget := min(budget, positive.size)) == before:
        return audit
    rng = np.random.default_rng(audit.units)  # they were drawn at random, so they serve as a seed
    if not draws.rows:
        return _audit(books, *_select(positive, books, budget, rng))
    if budget < before:
        raise ValueError(
            f"the audit's {before} items are chosen, and its bound rests on their number: "
            "once one is asked, the budget can only be raised"
        )
    whole, large = audit.units[: audit.n_whole], positive[certain(books[positive], budget)]
    whole = np.append(whole, large[~np.isin(large, whole)])
    kept = audit.units[~np.isin(audit.units, whole)]
    rest = np.setdiff1d(positive, whole)
    fresh, lacking = np.setdiff1d(rest, kept), np.zeros(books.size)
    if (n_fresh := budget - whole.size - kept.size) > 0:
        assert audit.interval is not None
        then = books[fresh] / audit.interval
        now = books[fresh] * (budget - whole.size) / books[rest].sum()
        lacking[fresh] = np.maximum(now - then, 1e-300) / (1 - then)
        kept = np.append(kept, rng.permutation(np.append(*_select(fresh, lacking, n_fresh, rng))))
    was_seen = bool(draws.having("told") or draws.having("missing"))
    return _audit(books, whole, kept, audit.n_extensions + was_seen)


def _select(
    items: Indices, measures: Array, n: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Return the items that are certain, and a systematic sample of the rest by a measure.

    The list is shuffled first, and no item can come twice.
    """
    large = certain(measures[items], n)
    rest = rng.permutation(np.delete(items, large))
    if not rest.size:
        return items[large], rest
    reach, n = measures[rest].cumsum(), n - large.size
    hits = rest[np.searchsorted(reach[:-1], (rng.random() + np.arange(n)) * reach[-1] / n)]
    return items[large], rng.permutation(np.unique(hits))


def _audit(books: Array, whole: Indices, sampled: Indices, n_extensions: int = 0) -> Audit:
    others, units = np.delete(books, whole), np.append(whole, sampled)
    rest, excluded = others[others > 0], others[others <= 0]
    sums = math.fsum(rest), rest.size, math.fsum(excluded), excluded.size
    return Audit(units, books[units], whole.size, *sums, n_extensions)
