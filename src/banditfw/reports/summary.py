"""What all findings share: a summary in sentences and tables, which every medium shows."""

import html
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

from banditfw._core.messages import figure, notebook_table, span

DIGITS = 3  # the fewest significant digits in a sentence


class Listing(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    remarks: Sequence[str] = ()  # sentences below it, or in place of it if it has no rows

    def transposed(self) -> "Listing":
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Listing(self.title, header, rows)


class Summary(NamedTuple):
    status: str  # how far the study has come
    lead: list[str]  # the answer
    tables: list[Listing]
    notes: list[str]
    warnings: Sequence[str] = ()

    def as_html(self, name: str) -> str:
        """Return it for a notebook."""
        sentences = [f"{name}: {self.status}", *self.lead, *self.notes, *self.warnings]
        parts = [_paragraphs(sentences)]
        for title, header, rows, remarks in self.tables:
            parts += [notebook_table(title, rows, header), _paragraphs(remarks)]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _paragraphs(sentences: Sequence[str]) -> str:
    return "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)


@dataclass(frozen=True)
class Amended:
    entered: str  # in UTC
    next_ticket: int
    changes: list[str]


@dataclass(frozen=True, kw_only=True)
class Findings(ABC):
    """What a study has found. The fields are the keys of `report --json`."""

    template: ClassVar[str]  # of its page

    kind: str
    seed: int
    level: float
    told: int
    pending: int
    discarded: int
    amendments: list[Amended]

    @abstractmethod
    def summary(self) -> Summary: ...

    def as_json(self) -> dict[str, Any]:
        """JSON has no infinity and no NaN, so those become null."""
        return json.loads(json.dumps(asdict(self)), parse_constant=lambda _: None)

    @property
    def confidence(self) -> str:
        return f"{100 * self.level:g}%"

    def _estimate(self, mean: float, interval: Sequence[float]) -> str:
        ends = span(interval, DIGITS)
        return f"{figure(mean, *interval, digits=DIGITS)} ({self.confidence} interval {ends})"

    def _amendments(self) -> list[Listing]:
        rows = [[text, x.entered, x.next_ticket] for x in self.amendments for text in x.changes]
        header = ["change", "made (UTC)", "from ticket"]
        return [Listing("Amendments", header, rows)] if rows else []
