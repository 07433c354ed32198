"""What an audit's items have shown, and Stringer's bounds on the misstatement of the ledger."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from banditfw._core import checks
from banditfw._core.messages import figure, span
from banditfw._core.types import Array, Mask
from banditfw.sampling.audit.selection import LABELS, Audit
from banditfw.sampling.design.fixed import audit_size
from banditfw.sampling.draws import Draws
from banditfw.sampling.estimate.estimate import Estimate
from banditfw.sampling.estimate.sample import TooFewValues

OVER, UNDER = 1, -1
_EXTENDED = 0.4  # each extension has this share of the last one's risk, so 5% and 2% make 7%
_EARLY = 0.01  # the share of the risk at which the items asked so far may speak for all


class Projection(Estimate):
    def __str__(self) -> str:
        low, high = self.total_interval or self.interval
        total = figure(self.total, low, high, digits=9)
        return f"an overstatement of {total} (interval {span((low, high), 9)})"


@dataclass(frozen=True)
class BuildUp:
    """A bound's parts, which add up to it."""

    level: float  # at which it was worked out
    items: int  # the sampled ones that it rests on
    taken_whole: float  # the errors in those items
    projected: float  # the sampled items' errors, each for its share of the rest
    basic_precision: float  # the bound of a sample without errors
    incremental_allowance: float  # what the errors add to that uncertainty
    unexamined: float  # what the items that are still open add, by counting as wholly wrong

    @property
    def total(self) -> float:
        sampled = self.projected + self.basic_precision + self.incremental_allowance
        return self.taken_whole + sampled + self.unexamined


class AuditBound(NamedTuple):
    parts: BuildUp
    added: Array  # by each item that has a result, beyond the basic precision


def _upper_limits(n_errors: int, n: int, level: float) -> Array:
    """Return Clopper and Pearson's limits for no error in n draws, for one, and so on."""
    errors = np.arange(n_errors + 1)
    return np.where(errors < n, betaincinv(errors + 1, np.maximum(n - errors, 1), level), 1.0)


def _stringer(taints: Array, level: float) -> tuple[float, Array]:
    """Return the upper limit of the mean taint if none were positive, and what each adds to it."""
    order = np.argsort(-taints, kind="stable")[: np.count_nonzero(taints)]
    limits = _upper_limits(order.size, taints.size, level)
    added = np.zeros(taints.size)
    added[order] = np.diff(limits) * taints[order]
    return float(limits[0]), added


def _lower_limit(taints: Array, n: int, level: float) -> float:
    errors = np.arange(1, taints.size + 1)
    limits = betaincinv(errors, n - errors + 1, 1 - level)
    return float(np.diff(limits, prepend=0) @ np.sort(taints)[::-1])


class Examination:
    """An item that could not be examined counts as wholly overstated, as auditors treat it.

    Attributes:
        errors: Each item's overstatement, or NaN while it has no result.
    """

    def __init__(self, audit: Audit, draws: Draws) -> None:
        self._audit = audit
        found = {row.unit: row.values[0] for row in draws.having("told")}
        self._lost, self._pending = (
            np.isin(audit.units, [row.unit for row in draws.having(status)])
            for status in ("missing", "pending")
        )
        errors = np.array([found.get(unit, math.nan) for unit in audit.units.tolist()])
        self.errors = np.where(self._lost, audit.books, errors)
        self._whole, self._seen = audit.strata == 0, ~np.isnan(self.errors)
        self._taints = (self.errors / audit.books)[self._seen & ~self._whole]

    @property
    def n_errors(self) -> int:
        return int(np.sum(self.errors > 0))

    @property
    def n_unexamined(self) -> int:
        return int(np.sum(~self._seen))

    def bound(self, sign: int, level: float) -> AuditBound:
        """Bound the overstatement or the understatement, however often one has looked.

        An item without a result counts as wholly wrong, so looks on the way add no risk. Items that
        are not asked yet may be left out, at a far stricter level.
        """
        risk = 1 - checks.probability("level", level)
        risk *= _EXTENDED**self._audit.n_extensions
        asked = np.logical_or.accumulate((self._seen | self._pending)[::-1])[::-1]
        early = self._bound_from(~self._whole & asked, sign, 1 - _EARLY * risk)
        planned = self._bound_from(~self._whole, sign, 1 - risk)
        return min(planned, early, key=lambda bound: bound.parts.total)

    def _bound_from(self, sampled: Mask, sign: int, level: float) -> AuditBound:
        audit, n = self._audit, int(sampled.sum())
        found = np.fmax(sign * self.errors, 0)
        worst, added = np.where(self._seen, found, audit.books), found * self._whole
        least, shares = _stringer((found / audit.books)[sampled], level)
        # Nothing caps an understatement, so an unseen one is as large as any seen.
        if sign == UNDER:
            least *= (found / audit.books)[sampled].max(initial=1)
        added[sampled] = audit.rest_book * shares
        most = audit.rest_book * _stringer((worst / audit.books)[sampled], level)[1].sum()
        projected = audit.rest_book * (found / audit.books)[sampled].sum() / max(n, 1)
        parts = (
            found[self._whole].sum(),
            projected,
            audit.rest_book * least,
            added[sampled].sum() - projected,
            worst[self._whole & ~self._seen].sum() + most - added[sampled].sum(),
        )
        return AuditBound(BuildUp(level, n, *map(float, parts)), added)

    def budget_to_pass(self, tolerable: float, level: float) -> int | None:
        """Return a budget that an extension would pass with, if errors went on at the same rate."""
        audit, likely = self._audit, max(map(self.projected, (OVER, UNDER)))
        stricter = 1 - (1 - level) * _EXTENDED ** (audit.n_extensions + 1)
        shares = tolerable / audit.book_total, likely / audit.book_total
        try:
            budget = audit_size(shares[0], expected=shares[1], level=stricter)
        except ValueError:  # no audit can pass
            return None
        return min(max(budget, audit.units.size + 1), audit.n_whole + audit.n_rest)

    def weights(self) -> Array:
        """Return how many items each one that has a result stands for."""
        interval = self._audit.rest_book / max(self._taints.size, 1)
        return np.where(self._whole, 1.0, interval / self._audit.books) * self._seen

    def projected(self, sign: int) -> float:
        """Return the most likely total of overstatements or understatements."""
        return float(self.weights() @ np.fmax(sign * self.errors, 0))

    def estimate(self, level: float) -> Estimate:
        audit, side = self._audit, (1 + checks.probability("level", level)) / 2
        taints, size = np.maximum(self._taints, 0), audit.n_whole + audit.n_rest + audit.n_excluded
        if audit.n_rest and taints.size < 2:
            raise TooFewValues(f"an estimate needs two sampled items, but there are {taints.size}")
        # A missing item may be sound, so it does not raise the lower end. Nor does an open one.
        proved = np.fmax(self.errors, 0) * ~self._lost
        upper = self.bound(OVER, side).parts
        shares = (proved / audit.books)[~self._whole]
        least_taint = _lower_limit(shares[shares > 0], upper.items, upper.level)
        low = proved[self._whole].sum() + audit.rest_book * least_taint
        total = self.projected(OVER)
        ends = (float(max(low, proved.sum())), upper.total)
        error = audit.rest_book * taints.std(ddof=1) / math.sqrt(taints.size) if audit.n_rest else 0
        interval = ends[0] / size, ends[1] / size
        return Projection(
            total / size, float(error / size), interval, self.strata(), total, ends, self.warnings()
        )

    def strata(self) -> Any:
        audit = self._audit
        marks = {"told": self._seen & ~self._lost, "pending": self._pending, "missing": self._lost}
        counts = {status: np.bincount(audit.strata[x], minlength=2) for status, x in marks.items()}
        errors = pd.Series(np.where(self._lost, np.nan, self.errors)).groupby(audit.strata)
        spread = {"mean": errors.mean(), "sd": errors.std()}
        table = pd.DataFrame({"size": [audit.n_whole, audit.n_rest]} | counts | spread, range(2))
        return table.set_axis(pd.Index(LABELS, name="stratum"))

    def warnings(self) -> tuple[str, ...]:
        audit, under = self._audit, self.projected(UNDER)
        excluded = f"they add up to {audit.excluded_book:.12g}, and the bound does not cover them"
        entire = np.sum((self.errors == audit.books) & ~self._lost)
        counted = (
            (
                "items told as wholly overstated",
                entire * (2 * entire > np.sum(self._seen) > 2),
                "a value is the book less audited amount; give the audited amount as 'audited'",
            ),
            ("items with a book value of 0 or less", audit.n_excluded, excluded),
            (
                "items that could not be examined",
                self._lost.sum(),
                "they count as wholly overstated",
            ),
            ("items still open", self._pending.sum(), "the bounds count them as wholly wrong"),
            (
                "understated items",
                np.sum(self.errors < 0),
                f"they project to {figure(under)}, which is bounded apart, and not set off",
            ),
            (
                "items misstated by more than their book value",
                np.sum(abs(self.errors) > audit.books),
                "the bounds assume that no unseen item is",
            ),
        )
        return tuple(f"{what}: {n}; {why}" for what, n, why in counted if n)


def difference(book: float, amount: float) -> float:
    """Subtract as on paper, so that 100.10 less 100 is 0.1."""
    return float(Decimal(repr(float(book))) - Decimal(repr(float(amount))))
