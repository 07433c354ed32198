"""What an audit has found."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from banditfw._core.messages import counted, keyword
from banditfw.reports.sample import FrameFindings
from banditfw.reports.summary import Listing, Summary
from banditfw.sampling.audit.bounds import BuildUp

_PARTS = {
    "taken_whole": "errors in the items taken whole",
    "projected": "projected errors of the sampled items",
    "basic_precision": "basic precision",
    "incremental_allowance": "incremental allowance",
    "unexamined": "items without a result, as wholly wrong",
    "total": "bound",
}


class Item(NamedTuple):
    """A line of the work paper."""

    ticket: int
    id: str
    status: str
    is_whole: bool
    book: float
    error: float  # its overstatement
    added: float  # what it adds to the bound on over- or understatement
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class AuditFindings(FrameFindings):
    template = "audit"

    budget: int
    extensions: int
    upper_bound: float
    understatement_bound: float
    build_up: dict[str, BuildUp]
    tolerable: float | None
    expected: float | None
    within_tolerable: bool | None  # in both directions
    budget_to_pass: int | None
    book_total: float  # of the positive items
    errors: int
    understatement: float
    excluded: int
    fingerprint: str

    def summary(self) -> Summary:
        bound, left = f"{self.upper_bound:,.2f}", self.budget - self.told - self.missing
        opening = "So far, with" if left else "With"
        under = f"{self.understatement_bound:,.2f}"
        claim = f"overstated by at most {bound}, and understated by at most {under}"
        lead = [
            f"{opening} {self.confidence} confidence, the ledger is {claim}.",
            *self._verdict(left),
        ]
        if left:
            lead.append(f"Items still to examine: {left}. The bounds allow for them.")
        lost = f", with {self.missing} that could not be examined" if self.missing else ""
        notes = [f"Overstated items found: {self.errors}{lost}"]
        if self.total is not None:
            notes.append(f"Most likely overstatement: {self.total:,.2f}")
            notes.append(f"Most likely understatement: {self.understatement:,.2f}")
        share = f"{self.upper_bound / self.book_total:.2%} of the positive book total"
        total = f"{self.book_total:,.2f}"
        notes.append(f"Upper bound at {self.confidence} confidence: {bound} ({share}, {total})")
        notes.append(
            "The bounds assume that no unseen item is wrong by more than its book value. "
            "Items that are left out, or booked far too low, need a test from their sources."
        )
        if self.extensions:
            times = counted(self.extensions, "time")
            notes.append(
                f"The audit was extended {times} after results, so its bounds are stricter."
            )
        notes.append(f"Fingerprint of the ledger (SHA-256): {self.fingerprint}")
        return self._summary(lead, [self._build_up()], notes)

    def _verdict(self, n_left: int) -> list[str]:
        if self.tolerable is None:
            return []
        limit = f"the tolerable {self.tolerable:,.2f}"
        if self.within_tolerable:
            return [f"The overstatement is within {limit}.", "So is the understatement."]
        beyond = " and ".join(
            f"the {x}" for x, parts in self.build_up.items() if parts.total > self.tolerable
        )
        failed = f"The ledger does not pass{' yet' if n_left else ''}."
        verdict = [f"{failed} A bound exceeds {limit}, so {beyond} may exceed it too."]
        if self.budget_to_pass:
            extension = f"amend it with {keyword('budget', self.budget_to_pass)}"
            verdict.append(
                f"If errors go on at this rate, a second stage could pass it: {extension}."
            )
        return verdict

    def _build_up(self) -> Listing:
        sides = self.build_up.values()
        rows: list[list[Any]] = [
            [words, *(f"{getattr(x, name) + 1e-9:,.2f}" for x in sides)]
            for name, words in _PARTS.items()
        ]
        rows.append(["sampled items that it rests on", *(x.items for x in sides)])
        rows.append(["worked out at", *(f"{100 * x.level:.6g}%" for x in sides)])
        return Listing("How the bounds are built up", ["", *self.build_up], rows)
