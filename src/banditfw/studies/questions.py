"""What callers ask of a study: a sample's design, a round's constraints, a report's question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from banditfw._core import checks
from banditfw._core.messages import keyword
from banditfw._core.settings import require_fields
from banditfw.tables.options import pairs_in
from banditfw.tables.spelling import parse_number

SPLIT_CHANGES = "add", "retire", "lower", "upper"  # what `amend` takes for a split test


class Round(NamedTuple):
    """The constraints, context and weights that hold for one call of `ask` or `report`."""

    where: tuple[str, ...] = ()
    total: float | None = None
    max_change: float | None = None
    context: tuple[tuple[str, Any], ...] = ()  # names and values, as typed
    weights: tuple[tuple[str, Any], ...] = ()  # likewise
    confirm: bool = False

    def __bool__(self) -> bool:
        return self != Round()


def make_round(
    where: Any, total: float | None, max_change: str | float | None, context: Any, weights: Any
) -> Round:
    share = None
    if max_change is not None:
        share = parse_number(str(max_change).strip().replace(",", "."), ".")
        if not 0 < share < (100 if "%" in str(max_change) else 1):
            wanted = "a share such as 20% or 0.2"
            raise ValueError(f"{keyword('max_change')} takes {wanted}, not {max_change!r}")
    total = None if total is None else checks.finite(keyword("total"), total)
    texts = (where,) if isinstance(where, str) else tuple(where or ())
    pairs = pairs_in("context", context, "humidity=40"), pairs_in("weights", weights, "gloss=2")
    return Round(texts, total, share, tuple(pairs[0].items()), tuple(pairs[1].items()))


@dataclass(frozen=True, kw_only=True)
class Question:
    """What a report is to answer. `Study.report` describes each field."""

    level: float = 0.95
    where: str | Sequence[str] = ()
    total: float | None = None
    max_change: str | float | None = None
    context: Mapping[str, Any] | Sequence[str] | None = None
    weights: Mapping[str, float] | Sequence[str] | None = None
    by: str | None = None
    outcome: str | None = None
    difference: str | Sequence[str] | None = None
    ratio: str | Sequence[str] | None = None
    quantile: float | None = None
    adjust: str | Sequence[str] | None = None
    anytime: bool | None = None
    rank: bool | None = None
    maximize: bool | None = None
    classifier: str | None = None
    bounds: Any = None
    decimal: str | None = None
    tolerable: str | float | None = None
    relative: bool | None = None

    @property
    def round(self) -> Round:
        return make_round(self.where, self.total, self.max_change, self.context, self.weights)

    def allow_only(self, *allowed: str, kind: str) -> None:
        """Refuse the fields that are for another kind of study. A round is checked by itself."""
        for name in (field.name for field in fields(self)):
            is_off = name in ("anytime", "rank") and not getattr(self, name)
            is_given = getattr(self, name) is not None and not is_off
            if is_given and name not in ("level", *Round._fields, *allowed):
                raise ValueError(f"{keyword(name)} does not apply to {kind}")


def make_question(given: dict[str, Any]) -> Question:
    require_fields(given, Question)
    level = checks.probability(keyword("level"), given.get("level", Question.level))
    return replace(Question(**given), level=level)


@dataclass(frozen=True, kw_only=True)
class Design:
    """How a sample is to be drawn. `Study.sample` describes each field."""

    id: str | None = None
    strata: str | Sequence[str] = ()
    predict: str | Sequence[str] = ()
    size: str | None = None
    budget: int | None = None
    outcomes: str | Sequence[str] = ()
    bounds: Any = None
    audit: str | None = None
    stratify_by: str | None = None
    n_strata: int | None = None
    data: Any = None
    random: bool = False
    tolerable: str | float | None = None
    expected: str | float | None = None
