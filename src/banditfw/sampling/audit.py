"""Monetary-unit sampling: its draws, and Stringer's bound on the total overstatement."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from banditfw._core import checks
from banditfw._core.display import figure, span
from banditfw._core.types import Array, Indices, Seed
from banditfw.sampling.draws import Draws
from banditfw.sampling.estimate import Estimate
from banditfw.sampling.plan import WHOLE, certain
from banditfw.sampling.sample import TooFewValues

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

    @property
    def strata(self) -> Indices:
        return (np.arange(self.units.size) >= self.n_whole).astype(np.int64)


class Projection(Estimate):
    def __str__(self) -> str:
        low, high = self.total_interval or self.interval
        total = figure(self.total, low, high, digits=9)
        return f"an overstatement of {total} (interval {span((low, high), 9)})"


def plan_audit(books: Array, budget: int, seed: Seed) -> Audit:
    """Select every so many units of money from the shuffled ledger, so no item comes twice."""
    checks.require("book_values", books, abs(books) <= checks.MAX_VALUE, "be at most 1e100 in size")
    positive, rng = np.flatnonzero(books > 0), np.random.default_rng(seed)
    if not positive.size:
        raise ValueError("no item has a positive book value, so none can be drawn")
    large = certain(books[positive], budget)
    whole, rest = positive[large], rng.permutation(np.delete(positive, large))
    reach, n = books[rest].cumsum(), budget - whole.size
    hits = rest[:0]
    if rest.size:
        hits = rest[np.searchsorted(reach[:-1], (rng.random() + np.arange(n)) * reach[-1] / n)]
    units, excluded = np.append(whole, rng.permutation(np.unique(hits))), books[books <= 0]
    sums = math.fsum(books[rest]), rest.size, math.fsum(excluded), excluded.size
    return Audit(units, books[units], whole.size, *sums)


def stringer(taints: Array, n: int, level: float) -> float:
    """Return the upper limit of the mean taint of n draws, given those that are positive."""
    errors = np.arange(taints.size + 1)
    limits = np.where(errors < n, betaincinv(errors + 1, np.maximum(n - errors, 1), level), 1.0)
    return float(limits[0] + np.diff(limits) @ np.sort(taints)[::-1])


def _lower_limit(taints: Array, n: int, level: float) -> float:
    errors = np.arange(1, taints.size + 1)
    limits = betaincinv(errors, n - errors + 1, 1 - level)
    return float(np.diff(limits, prepend=0) @ np.sort(taints)[::-1])


class Examination:
    """An item that could not be examined counts as wholly overstated, as auditors treat it.

    So does, in the upper bound, an item taken whole that has no result yet.
    """

    def __init__(self, audit: Audit, draws: Draws) -> None:
        self._audit, self._draws = audit, draws
        found = {row.unit: row.values[0] for row in draws.having("told")}
        missing = [row.unit for row in draws.having("missing")]
        self._lost = np.isin(audit.units, missing)
        errors = np.array([found.get(unit, math.nan) for unit in audit.units.tolist()])
        self._errors = np.where(self._lost, audit.books, errors)
        self._whole, self._seen = audit.strata == 0, ~np.isnan(self._errors)
        self._taints = (self._errors / audit.books)[self._seen & ~self._whole]

    def upper_bound(self, level: float) -> float:
        audit, taints = self._audit, self._taints
        whole = np.where(self._seen, np.maximum(self._errors, 0), audit.books)[self._whole].sum()
        level = checks.probability("level", level)
        return float(whole + audit.rest_book * stringer(taints[taints > 0], taints.size, level))

    def weights(self) -> Array:
        """Return how many items each one that has a result stands for."""
        interval = self._audit.rest_book / max(self._taints.size, 1)
        return np.where(self._whole, 1.0, interval / self._audit.books) * self._seen

    def projected(self, sign: int) -> float:
        """Return the most likely total of overstatements (1) or understatements (-1)."""
        return float(self.weights() @ np.fmax(sign * self._errors, 0))

    @property
    def n_errors(self) -> int:
        return int(np.sum(self._errors > 0))

    def estimate(self, level: float) -> Estimate:
        audit, side = self._audit, (1 + checks.probability("level", level)) / 2
        taints, size = np.maximum(self._taints, 0), audit.n_whole + audit.n_rest + audit.n_excluded
        if audit.n_rest and taints.size < 2:
            raise TooFewValues(f"an estimate needs two sampled items, but there are {taints.size}")
        # A missing item may be sound, so it does not raise the lower end.
        proved = np.fmax(self._errors, 0) * ~self._lost
        shares = (proved / audit.books)[~self._whole]
        least_taint = _lower_limit(shares[shares > 0], taints.size, side)
        low = proved[self._whole].sum() + audit.rest_book * least_taint
        total, ends = self.projected(1), (float(max(low, proved.sum())), self.upper_bound(side))
        error = audit.rest_book * taints.std(ddof=1) / math.sqrt(taints.size) if audit.n_rest else 0
        interval = ends[0] / size, ends[1] / size
        return Projection(
            total / size, float(error / size), interval, self.strata(), total, ends, self.warnings()
        )

    def strata(self) -> Any:
        audit = self._audit
        counts = {status: self._draws.count(status, 2) for status in ("told", "pending", "missing")}
        errors = pd.Series(np.where(self._lost, np.nan, self._errors)).groupby(audit.strata)
        spread = {"mean": errors.mean(), "sd": errors.std()}
        table = pd.DataFrame({"size": [audit.n_whole, audit.n_rest]} | counts | spread, range(2))
        return table.set_axis(pd.Index(LABELS, name="stratum"))

    def warnings(self) -> tuple[str, ...]:
        audit, under = self._audit, self.projected(-1)
        waiting = sum(row.stratum == 1 for row in self._draws.having("pending"))
        excluded = f"they add up to {audit.excluded_book:.12g}, and the bound does not cover them"
        wholly = "they count as wholly overstated"
        entire = np.sum((self._errors == audit.books) & ~self._lost)
        mistaken = entire * (2 * entire > np.sum(self._seen) > 2)
        counted = (
            (
                "items told as wholly overstated",
                mistaken,
                "tell book less audited amount, not either",
            ),
            ("items with a book value of 0 or less", audit.n_excluded, excluded),
            ("items that could not be examined", np.sum(self._lost), wholly),
            ("large items without a result yet", np.sum(self._whole & ~self._seen), wholly),
            (
                "sampled items still open",
                waiting,
                "if wrong ones take longer, the bound is too low",
            ),
            (
                "understated items",
                np.sum(self._errors < 0),
                f"they project to {figure(under)}, which is not set off",
            ),
            (
                "items overstated by more than their book value",
                np.sum(self._errors > audit.books),
                "the bound assumes that there are none",
            ),
        )
        return tuple(f"{what}: {n}; {why}" for what, n, why in counted if n)
