"""A sampler for audits."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.messages import warn
from banditfw._core.types import Seed
from banditfw.bandits.evidence import Draw, check_value
from banditfw.sampling.audit import LABELS, Audit, Examination, plan_audit
from banditfw.sampling.conversation import Sampler
from banditfw.sampling.draws import VALUE
from banditfw.sampling.estimate import Estimate, announced
from banditfw.sampling.selection import QueueSelector


class MonetaryUnitSampler(Sampler):
    """Bound the total overstatement of a ledger in which errors are rare.

    Items of at least the book total over the budget are taken whole, and go out first. The others
    are drawn with a chance in proportion to their book value. The bound is Stringer's: it has no
    general proof, is conservative in practice, and assumes that no item is overstated by more than
    its book value.

    Args:
        book_values: Each item's recorded amount. A draw's `unit` is a position in it. Items of 0
            or less cannot be drawn, and the bound does not cover them.
        budget: The number of items to examine.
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
        books, budget = checks.vector("book_values", book_values), checks.count("budget", budget, 2)
        self._settings, self._labels = {"book_values": books, "budget": budget}, list(LABELS)
        self._follow(plan_audit(books, budget, seed))

    def tell(self, ticket: Draw | int, value: float) -> None:
        """Close a draw with the item's overstatement: its book value less its audited value."""
        self._close(self._ledger.find(ticket), "told", {VALUE: check_value(value)})

    def discard(self, ticket: Draw | int, *, missing: bool = False) -> None:
        """Give up an open draw.

        Args:
            ticket: The draw, or its id.
            missing: False to have its item asked again. True if it cannot be examined: it then
                counts as wholly overstated.
        """
        self._close(self._ledger.find(ticket), "missing" if missing else "discarded")

    def upper_bound(self, level: float = 0.95) -> float:
        """Return a one-sided confidence bound on the total overstatement."""
        findings = Examination(self._audit, self._draws)
        bound = findings.upper_bound(level)
        for warning in findings.warnings():
            warn(warning)
        return bound

    def estimate(self, level: float = 0.95) -> Estimate:
        """Project the overstatement, with a two-sided interval. `mean` is for an item."""
        return announced(Examination(self._audit, self._draws).estimate(level))

    def to_frame(self) -> pd.DataFrame:
        """Return the told items by position, with `book`, `value`, `stratum` and `weight`."""
        audit, told = self._audit, self._draws.told()
        strata = [LABELS[k] for k in audit.strata]
        weights = Examination(audit, self._draws).weights()
        columns = {"book": audit.books, "stratum": strata, "weight": weights}
        items = pd.DataFrame(columns, audit.units).loc[told.units].rename_axis("unit")
        items.insert(1, VALUE, told.values[:, 0])
        return items

    def __repr__(self) -> str:
        counts = f"told={len(self._draws.having('told'))}, pending={len(self._ledger.open)}"
        return f"MonetaryUnitSampler(budget={self._audit.units.size}, {counts})"

    def _follow(self, audit: Audit) -> None:
        self._audit, self._selector = audit, QueueSelector(audit.units, audit.strata, self._draws)

    def _snapshot(self) -> dict[str, Any]:
        return super()._snapshot() | {"audit": tuple(self._audit)}

    def _resume(self, state: dict[str, Any]) -> None:
        super()._resume(state)
        self._follow(Audit(*state["audit"]))
