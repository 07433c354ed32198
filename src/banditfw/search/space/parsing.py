"""Read a constraint from text. Nothing is evaluated.

constraint = "nonzero(" names ")" "<=" count | choice ("==" | "!=") option | comparisons
comparisons = sum (("<=" | ">=" | "==" | "=") sum)+
"""

import contextlib
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from banditfw._core.messages import keyword, nearest, quoted
from banditfw.search.space.variables import Choice, codec_of

MAX_LENGTH = 20_000
MAX_CONSTRAINTS = 1_000
_MAX_DEPTH = 30

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>[^\W\d]\w*(?:\[[\d, ]+\])?)
    |`(?P<ticked>(?:[^`]|``)+)`|'(?P<single>[^']*)'|"(?P<double>[^"]*)"
    |(?P<sign>[<>=!]=|\*\*|\S)""",
    re.VERBOSE,
)
_SPELLINGS = {"=": "==", "\u2264": "<=", "\u2265": ">=", "\u2212": "-", "\u00d7": "*", "^": "**"}


class Comparison(NamedTuple):
    """least <= the weighted sum <= most."""

    text: str
    weights: dict[str, float]
    least: float
    most: float


class AtMost(NamedTuple):
    """No more than `count` of these variables differ from 0."""

    text: str
    names: list[str]
    most: int


class Excluded(NamedTuple):
    """A choice may not take the options in these places."""

    text: str
    name: str
    places: list[int]


Constraint: TypeAlias = Comparison | AtMost | Excluded
_Sum: TypeAlias = dict[str | None, float]  # weights by name; None stands for the constant


class _Token(NamedTuple):
    kind: str  # number, name or sign
    text: str


def parse_all(texts: Any, variables: Mapping[str, Any] | None, what: str) -> list[Constraint]:
    """Read one text or several. Without `variables`, any name is taken, and so are < and >."""
    found: list[Constraint] = []
    for text in listed(texts, what):
        if not isinstance(text, str):
            found.append(text)
            continue
        try:
            found += _Parser(text, variables).constraints()
        except ValueError as error:
            raise ValueError(f"{what} {quoted(text)}: {error}") from None
    return found


def total_of(names: Sequence[str], total: float) -> Comparison:
    if not names:
        raise ValueError(f"{keyword('total')} needs variables that are numbers")
    shown = int(total) if total.is_integer() else total
    return Comparison(keyword("total", shown), dict.fromkeys(names, 1.0), total, total)


def plain_sums(constraints: Iterable[Constraint]) -> list[Comparison]:
    """Return the constraints that bound a sum of several variables with one weight."""
    linear = (c for c in constraints if isinstance(c, Comparison))
    return [c for c in linear if len(c.weights) > 1 and len(set(c.weights.values())) == 1]


def names_in(text: str) -> list[str]:
    """Return the words of a constraint that may be names, in order."""
    tokens = [*map(_token, _TOKEN.finditer(text)), _Token("", "")]
    pairs = itertools.pairwise(tokens)
    return [x.text for x, after in pairs if x.kind == "name" and after.text != "("]


def with_names(text: str, names: Mapping[str, str], variables: Mapping[str, Any]) -> str:
    """Return a constraint with new names for some variables. A choice's option stays as it is."""

    def spelt(match: re.Match[str]) -> str:
        token = _token(match)
        if token.kind != "name" or token.text not in names:
            return match[0]
        new = names[token.text]
        return new if re.fullmatch(r"[^\W\d]\w*", new) else f"`{new.replace('`', '``')}`"

    is_on_choice = isinstance(variables.get(next(iter(names_in(text)), "")), Choice)
    return _TOKEN.sub(spelt, text, count=1 if is_on_choice else 0)


def listed(texts: Any, what: str) -> tuple[Any, ...]:
    if isinstance(texts, str | Mapping) or not isinstance(texts, Iterable):
        texts = () if texts is None else (texts,)
    texts = tuple(itertools.islice(texts, MAX_CONSTRAINTS + 1))
    if len(texts) > MAX_CONSTRAINTS:
        raise ValueError(f"there may be up to {MAX_CONSTRAINTS} {what}s")
    for text in texts:
        if not isinstance(text, str | Comparison):
            raise TypeError(f"a {what} is a text such as 'a <= 5', not {quoted(text)}")
    return texts


class _Parser:
    def __init__(self, text: str, variables: Mapping[str, Any] | None) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"it has {len(text)} characters, over the limit of {MAX_LENGTH}")
        self._text, self._variables = text, variables
        self._left = [_token(match) for match in _TOKEN.finditer(text)][::-1]

    def constraints(self) -> list[Constraint]:
        first, second, *_ = *self._left[:-3:-1], _Token("", ""), _Token("", "")
        if self._variables is None:
            found = self._comparisons()
        elif first.text.lower() == "nonzero" and second.text == "(":
            found = [self._at_most()]
        elif isinstance(self._variables.get(first.text), Choice) and second.text in ("==", "!="):
            found = [self._excluded(self._variables[first.text])]
        else:
            found = self._comparisons()
        if self._left:
            raise self._unexpected()
        return found

    def _at_most(self) -> AtMost:
        del self._left[-2:]
        names = [self._name()]
        while self._take(","):
            names.append(self._name())
        most = self._sum(0) if self._take(")") and self._take("<=") else {}
        if set(most) != {None} or most[None] < 0 or most[None] % 1:
            raise ValueError("write it as nonzero(a, b, c) <= 2, with a whole number")
        return AtMost(self._text, list(dict.fromkeys(names)), int(most[None]))

    def _excluded(self, choice: Choice) -> Excluded:
        name, wanted = self._left.pop().text, self._left.pop().text == "=="
        alone = len(self._left) == 1
        rest = re.split("!=|==?", self._text, maxsplit=1)[1].strip()
        option: Any = self._left[0].text if alone else rest
        self._left.clear()
        spelt = {str(x): x for x in choice.options}
        if option not in spelt:
            with contextlib.suppress(ValueError):
                option = float(option)
            if re.search("[=<>]", rest):
                raise ValueError("give each comparison as a constraint of its own")
        place = codec_of(choice).encode(name, spelt.get(option, option))
        places = [k for k in range(len(choice.options)) if (k == place) != wanted]
        return Excluded(self._text, name, places)

    def _comparisons(self) -> list[Constraint]:
        found: list[Constraint] = []
        left = self._sum(0)
        while sign := self._take("<=", ">=", "==", "<", ">"):
            if len(sign) == 1 and self._variables is not None:
                raise ValueError(f"write {sign}= for {sign}, since a bound itself is allowed")
            right = self._sum(0)
            difference = _add(dict(left), right, -1)
            bound = -difference.pop(None, 0.0)
            weights = {str(name): weight for name, weight in difference.items() if weight}
            if not weights:
                raise ValueError("it depends on no variable")
            if not all(map(math.isfinite, [bound, *weights.values()])):
                raise ValueError("its numbers are too large")
            if len(sign) == 1:
                bound = math.nextafter(bound, -math.inf if sign == "<" else math.inf)
            ends = -math.inf if "<" in sign else bound, math.inf if ">" in sign else bound
            found.append(Comparison(self._text, weights, *ends))
            left = right
        if not found and not self._left:
            raise ValueError("it compares nothing: use <=, >= or ==")
        return found

    def _sum(self, depth: int) -> _Sum:
        total = self._product(depth)
        while sign := self._take("+", "-"):
            _add(total, self._product(depth), 1 if sign == "+" else -1)
        return total

    def _product(self, depth: int) -> _Sum:
        product = self._factor(depth)
        while sign := self._take("*", "/", "**"):
            other = self._factor(depth)
            if sign == "*" and set(product) == {None}:
                product, other = other, product
            if sign == "**" or set(other) != {None}:
                raise ValueError("it is not linear: a variable may only be multiplied by a number")
            if sign == "/" and not other[None]:
                raise ValueError("it divides by 0")
            product = _add({}, product, other[None] if sign == "*" else 1 / other[None])
        return product

    def _factor(self, depth: int) -> _Sum:
        if depth > _MAX_DEPTH:
            raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
        if sign := self._take("+", "-"):
            return _add({}, self._factor(depth + 1), 1 if sign == "+" else -1)
        if self._take("("):
            inner = self._sum(depth + 1)
            if not self._take(")"):
                raise self._unexpected()
            return inner
        if self._left and self._left[-1].kind == "number":
            return {None: float(self._left.pop().text)}
        return {self._name(): 1.0}

    def _name(self) -> str:
        if not self._left or self._left[-1].kind != "name":
            raise self._unexpected()
        name = self._left.pop().text
        if self._variables is None:
            return name
        variable = self._variables.get(name)
        if variable is None and self._take("("):
            raise ValueError(f"it is not linear: {name}(...) cannot be part of a comparison")
        if variable is None:
            raise ValueError(f"there is no variable {quoted(name)}: {self._hint(name)}")
        if isinstance(variable, Choice):
            raise ValueError(f"{quoted(name)} is a choice, which takes only == or != an option")
        return name

    def _hint(self, name: str) -> str:
        known = list(self._variables or ())
        for longer in known:
            if longer.startswith(name) and longer in self._text:
                return f"put backticks around a name such as `{longer}`"
        return nearest(name, known)

    def _take(self, *signs: str) -> str | None:
        if self._left and self._left[-1].kind == "sign" and self._left[-1].text in signs:
            return self._left.pop().text
        return None

    def _unexpected(self) -> ValueError:
        if not self._left:
            return ValueError("it ends too soon")
        kind, text = self._left[-1]
        hints = {
            "name": ": write * between factors, and backticks around a name with spaces",
            ",": ": write numbers as 1234.5, and give each constraint by itself",
            "!=": ": only a choice takes it",
        }
        hint = hints.get(kind if kind == "name" and text != "and" else text.replace("and", ","), "")
        return ValueError(f"{quoted(text)} is out of place{hint}")


def _token(match: re.Match[str]) -> _Token:
    kind, text = str(match.lastgroup), match[str(match.lastgroup)]
    if kind in ("number", "sign"):
        return _Token(kind, _SPELLINGS.get(text, text))
    return _Token("name", text.replace("``", "`") if kind == "ticked" else text)


def _add(total: _Sum, terms: _Sum, factor: float) -> _Sum:
    for name, weight in terms.items():
        total[name] = total.get(name, 0.0) + factor * weight
    return total
