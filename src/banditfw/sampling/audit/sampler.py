"""A sampler for audits."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.messages import warn
from banditfw._core.types import Seed
from banditfw.bandits.evidence import Draw, check_value
from banditfw.sampling.audit.bounds import OVER, UNDER, Examination, difference
from banditfw.sampling.audit.selection import LABELS, Audit, amend_audit, plan_audit
from banditfw.sampling.base import Sampler, budget_change
from banditfw.sampling.design.selection import QueueSelector
from banditfw.sampling.draws import VALUE
from banditfw.sampling.estimate.estimate import Estimate, announced


class MonetaryUnitSampler(Sampler):
    """Bound the overstatement and the understatement of a ledger in which errors are rare.

    Items of at least the book total over the budget are taken whole, and go out first. The others
    are drawn with a chance in proportion to their book value. The bound is Stringer's: it has no
    general proof, is conservative in practice, and assumes that no item is misstated by more than
    its book value.

    Args:
        book_values: Each item's recorded amount. A draw's `unit` is a position in it. Items of 0
            or less cannot be drawn, and the bound does not cover them.
        budget: The number of items to examine, as from `audit_size`.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> sampler = bfw.MonetaryUnitSampler(np.full(10_000, 100.0), budget=300, seed=0)
        >>> for draw in sampler.ask_many(300):
        ...     sampler.tell(draw, 0)
        >>> round(sampler.upper_bound())
        9936
    """

    def __init__(self, book_values: ArrayLike, *, budget: int, seed: Seed = None) -> None:
        super().__init__()
        books = checks.vector("book_values", book_values)
        budget = checks.count("budget", budget, 2)
        self._settings: dict[str, Any] = {"book_values": books, "budget": budget}
        self._labels = list(LABELS)
        self._follow(plan_audit(books, budget, seed))

    def tell(
        self, ticket: Draw | int, value: float | None = None, *, audited: float | None = None
    ) -> None:
        """Close a draw.

        Args:
            ticket: The draw, or its id.
            value: The item's overstatement: its book value less its audited amount.
            audited: Or that amount itself.
        """
        draw = self._ledger.find(ticket)
        if (value is None) == (audited is None):
            raise TypeError(
                "tell takes either the overstatement as value, or the amount as audited"
            )
        if audited is not None:
            book = self._settings["book_values"][draw.unit]
            value = difference(book, check_value(audited, "audited"))
        self._close(draw, "told", {VALUE: check_value(value)})

    def discard(self, ticket: Draw | int, *, missing: bool = False) -> None:
        """Give up an open draw.

        Args:
            ticket: The draw, or its id.
            missing: False to have its item asked again. True if it cannot be examined: it then
                counts as wholly overstated.
        """
        self._close(self._ledger.find(ticket), "missing" if missing else "discarded")

    def amend(self, *, budget: int | None = None) -> list[str]:
        """Raise the budget for a second stage, and return what changed. Every result stays.

        Once results have been seen, the bounds are then worked out at 0.4 of the risk: 98% for 95%.
        Otherwise extending an audit until it passes would pass too many.
        """
        if budget is None:
            return []
        books, before = self._settings["book_values"], self._audit
        audit = amend_audit(before, books, checks.count("budget", budget, 2), self._draws)
        self._settings["budget"] = budget
        self._follow(audit)
        return budget_change(before.units.size, audit.units.size)

    def upper_bound(self, level: float = 0.95) -> float:
        """Return a one-sided confidence bound on the total overstatement.

        It holds however often one has looked. An open item counts as wholly overstated.
        """
        return self._bound(OVER, level)

    def understatement_bound(self, level: float = 0.95) -> float:
        """Return the same for the total understatement of the items with a positive book value."""
        return self._bound(UNDER, level)

    def estimate(self, level: float = 0.95) -> Estimate:
        """Project the overstatement, with a two-sided interval. `mean` is for an item."""
        return announced(Examination(self._audit, self._draws).estimate(level))

    def to_frame(self) -> pd.DataFrame:
        """Return the told items by position, with `book`, `value`, `stratum` and `weight`."""
        audit, told = self._audit, self._draws.columns()
        strata = [LABELS[k] for k in audit.strata]
        weights = Examination(audit, self._draws).weights()
        columns = {"book": audit.books, "stratum": strata, "weight": weights}
        items = pd.DataFrame(columns, audit.units).loc[told.units].rename_axis("unit")
        items.insert(1, VALUE, told.values[:, 0])
        return items

    def __repr__(self) -> str:
        counts = f"told={len(self._draws.having('told'))}, pending={len(self._ledger.open)}"
        return f"MonetaryUnitSampler(budget={self._audit.units.size}, {counts})"

    @property
    def _budget(self) -> int:
        return self._audit.units.size

    def _bound(self, sign: int, level: float) -> float:
        findings = Examination(self._audit, self._draws)
        bound = findings.bound(sign, level).parts.total
        for warning in findings.warnings():
            warn(warning)
        return bound

    def _follow(self, audit: Audit) -> None:
        self._audit, self._selector = audit, QueueSelector(audit.units, audit.strata, self._draws)

    def _snapshot(self) -> dict[str, Any]:
        return super()._snapshot() | {"audit": tuple(self._audit)}

    def _resume(self, state: dict[str, Any]) -> None:
        super()._resume(state)
        self._follow(Audit(*state["audit"]))
