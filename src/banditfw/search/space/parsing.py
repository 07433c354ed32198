"""Read a constraint from text. Nothing is evaluated.

constraint = "if" conditions "then" conditions | "nonzero(" names ")" sign count | condition
conditions = condition ("and" condition)*
condition = choice ("==" | "!=") option | sum (sign sum)+
"""

import contextlib
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from banditfw._core.messages import nearest, quoted
from banditfw.search.space.arithmetic import (
    Reader,
    Token,
    added,
    name_tokens,
    respelt,
    tokens_of,
    weights_of,
)
from banditfw.search.space.constraints import (
    Cardinality,
    Comparison,
    Constraint,
    Disjunction,
    Excluded,
    outside,
)
from banditfw.search.space.variables import Choice

MAX_CONSTRAINTS = 1_000


class _Condition(NamedTuple):
    """The alternatives under which a condition holds, and those under which it fails."""

    holds: list[Any]
    fails: list[Any]


def parse_all(texts: Any, variables: Mapping[str, Any] | None, what: str) -> list[Constraint]:
    """Read one text or several. Without `variables`, any name is taken, and so are < and >."""
    found: list[Constraint] = []
    for text in listed(texts, what):
        if not isinstance(text, str):
            found.append(text)
            continue
        try:
            found += _read(text, variables)
        except ValueError as error:
            raise ValueError(f"{what} {quoted(text)}: {error}") from None
    return found


def listed(texts: Any, what: str) -> tuple[Any, ...]:
    if isinstance(texts, str | Mapping | Constraint) or not isinstance(texts, Iterable):
        texts = () if texts is None else (texts,)
    texts = tuple(itertools.islice(texts, MAX_CONSTRAINTS + 1))
    if len(texts) > MAX_CONSTRAINTS:
        raise ValueError(f"there may be up to {MAX_CONSTRAINTS} {what}s")
    for text in texts:
        if not isinstance(text, str | Constraint):
            example = "maximize gloss" if what == "goal" else "a <= 5"
            raise TypeError(f"a {what} is a text such as {example!r}, not {quoted(text)}")
    return texts


def names_in(text: str, choices: Iterable[str] = ()) -> list[str]:
    """Return the words of a constraint that are names, in order. A choice's option is none."""
    return [token.text for token in _names(text, set(choices))]


def with_names(text: str, names: Mapping[str, str], choices: Iterable[str]) -> str:
    """Return a constraint with new names for some variables."""
    return respelt(text, _names(text, set(choices)), names)


def place_of(option: str, name: str, choice: Choice) -> float:
    """Return the place of an option that a text has spelt out."""
    spelt: dict[str, Any] = {str(x): x for x in choice.options}
    if option not in spelt:
        with contextlib.suppress(ValueError):
            spelt[option] = float(option)
    return choice._encode(name, spelt.get(option, option))


def _names(text: str, choices: set[str]) -> list[Token]:
    found, words = [], name_tokens(text)
    for part in itertools.chain(*_sides(text) or [[slice(0, len(text))]]):
        own = [token for token in words if part.start <= token.start < part.stop]
        found += own[:1] if own and own[0].text in choices else own
    return found


def _sides(text: str) -> tuple[list[slice], list[slice]] | None:
    """Return where the conditions of an "if" and of its "then" lie, if the text has those."""
    tokens = tokens_of(text)
    if not (tokens and tokens[0].is_word("if") and any(x.is_word("then") for x in tokens)):
        return None
    words = [tokens[0], *(x for x in tokens if x.is_word("then", "and")), Token("", "", len(text))]
    parts = [slice(word.end, after.start) for word, after in itertools.pairwise(words)]
    then = next(k for k, word in enumerate(words) if word.is_word("then"))
    return parts[:then], parts[then:]


def _read(text: str, variables: Mapping[str, Any] | None) -> list[Constraint]:
    if variables is None or not (sides := _sides(text)):
        return _Parser(text, text, variables).constraints()
    if sum(token.is_word("if", "then", "else") for token in tokens_of(text)) > 2:
        raise ValueError("it takes one if and one then: give each rule by itself")
    premises, consequences = (
        [x for part in side for x in _Parser(text[part], text, variables).conditions()]
        for side in sides
    )
    ways_out = [way for premise in premises for way in premise.fails]
    return [Disjunction(text, (*ways_out, *consequence.holds)) for consequence in consequences]


class _Parser(Reader):
    """Reads one `part` of a constraint's text."""

    def __init__(self, part: str, whole: str, variables: Mapping[str, Any] | None) -> None:
        super().__init__(part)
        self._whole, self._variables = whole, variables

    def constraints(self) -> list[Constraint]:
        if self._starts_with_count:
            return [self._count()]
        if (
            self._tokens_left
            and self._tokens_left[-1].is_word("if")
            and "if" not in (self._variables or ())
        ):
            is_limit = self._variables is None
            raise ValueError("only a constraint takes if" if is_limit else "it lacks a then")
        if self._starts_with_choice:
            return self._option().holds
        found: list[Constraint] = []
        for sign, comparison in self._comparisons("<=", ">=", "==", "<", ">"):
            if comparison.is_strict and self._variables is not None:
                raise ValueError(f"write {sign}= for {sign}, since a bound itself is allowed")
            found.append(_closed(comparison))
        return found

    def conditions(self) -> list[_Condition]:
        if self._starts_with_count:
            raise ValueError("if and then take an option or a comparison, and no nonzero(...)")
        if self._starts_with_choice:
            return [self._option()]
        found = self._comparisons("<=", ">=", "==", "<", ">", "!=")
        return [_Condition(*([c], outside(c))[:: -1 if sign == "!=" else 1]) for sign, c in found]

    @property
    def _first_two(self) -> tuple[str, str]:
        first, second, *_ = *(token.text for token in self._tokens_left[:-3:-1]), "", ""
        return first, second

    @property
    def _starts_with_count(self) -> bool:
        first, second = self._first_two
        return self._variables is not None and first.lower() == "nonzero" and second == "("

    @property
    def _starts_with_choice(self) -> bool:
        first, second = self._first_two
        return isinstance((self._variables or {}).get(first), Choice) and second in ("==", "!=")

    def _count(self) -> Cardinality:
        del self._tokens_left[-2:]
        names = [self._name()]
        while self._take(","):
            names.append(self._name())
        names = list(dict.fromkeys(names))
        sign = self._take(")") and self._take("<=", ">=", "==")
        bound = weights_of(self._sum(0)) if sign else {}
        if set(bound) != {None} or bound[None] < 0 or bound[None] % 1 or self._tokens_left:
            raise ValueError("write it as nonzero(a, b, c) <= 2, or >= or ==, with a whole number")
        least, most = (int(bound[None]) if sign in (x, "==") else None for x in (">=", "<="))
        return Cardinality(self._whole, names, least or 0, len(names) if most is None else most)

    def _option(self) -> _Condition:
        name, wanted = self._tokens_left.pop().text, self._tokens_left.pop().text == "=="
        if not self._tokens_left:
            raise self._unexpected()
        choice = (self._variables or {})[name]
        rest = self._text[self._tokens_left[-1].start :].strip()
        option = self._tokens_left[0].text if len(self._tokens_left) == 1 else rest
        if re.search("[=<>]", option) and option not in map(str, choice.options):
            raise ValueError("give each comparison as a constraint of its own")
        place = place_of(option, name, choice)
        places = range(len(choice.options))
        both = (
            [k for k in places if (k == place) != is_taken] for is_taken in (wanted, not wanted)
        )
        return _Condition(*([Excluded(self._whole, name, others)] for others in both))

    def _comparisons(self, *signs: str) -> list[tuple[str, Comparison]]:
        found, left = [], weights_of(self._sum(0))
        while sign := self._take(*signs):
            right = weights_of(self._sum(0))
            difference = added(dict(left), right, -1)
            bound = -difference.pop(None, 0.0)
            weights = {str(name): weight for name, weight in difference.items() if weight}
            if not weights:
                raise ValueError("it depends on no variable")
            if not all(map(math.isfinite, [bound, *weights.values()])):
                raise ValueError("its numbers are too large")
            ends = -math.inf if "<" in sign else bound, math.inf if ">" in sign else bound
            found.append((sign, Comparison(self._whole, weights, *ends, len(sign) == 1)))
            left = right
        if self._tokens_left:
            raise self._unexpected()
        if not found:
            raise ValueError("it compares nothing: use <=, >= or ==")
        return found

    def _name(self) -> str:
        name = super()._name()
        if self._variables is None:
            return name
        variable = self._variables.get(name)
        if variable is None and self._take("("):
            raise ValueError(f"it is not linear: {name}(...) cannot be part of a comparison")
        if variable is None:
            hint = backtick_hint(name, self._text, self._variables) or nearest(
                name, self._variables
            )
            raise ValueError(f"there is no variable {quoted(name)}: {hint}")
        if isinstance(variable, Choice):
            raise ValueError(f"{quoted(name)} is a choice, which takes only == or != an option")
        return name


def backtick_hint(word: str, text: str, known: Iterable[str]) -> str | None:
    """Return advice if a word is only the start of a name that has spaces or operators in it."""
    longer = (x for x in known if x != word and x.startswith(word) and x in text)
    cut = (x for x in longer if not x.isidentifier() and f"`{x}`" not in text)
    return next((f"put backticks around a name such as `{name}`" for name in cut), None)


def _closed(c: Comparison) -> Comparison:
    """Turn a strict inequality into a closed one, at the next float."""
    if not c.is_strict:
        return c
    least = c.least if math.isinf(c.least) else math.nextafter(c.least, math.inf)
    most = c.most if math.isinf(c.most) else math.nextafter(c.most, -math.inf)
    return Comparison(c.text, c.weights, least, most)
