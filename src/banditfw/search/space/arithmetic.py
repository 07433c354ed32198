"""Arithmetic in users' texts. It is read into steps for a stack, and Python never evaluates it.

sum = product (("+" | "-") product)*
product = factor (("*" | "/") factor)*
factor = ("+" | "-") factor | (number | named | "(" sum ")") ["**" factor]
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from banditfw._core.messages import quoted

MAX_LENGTH = 20_000
_MAX_DEPTH = 30

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>[^\W\d]\w*(?:\[[\d, ]+\])?)
    |`(?P<ticked>(?:[^`]|``)+)`|'(?P<single>[^']*)'|"(?P<double>[^"]*)"
    |(?P<sign>[<>=!]=|\*\*|\S)""",
    re.VERBOSE,
)
_SPELLINGS = {"=": "==", "\u2264": "<=", "\u2265": ">=", "\u2212": "-", "\u00d7": "*", "^": "**"}

Sum: TypeAlias = dict[str | None, float]  # weights by name; None stands for the constant


class Token(NamedTuple):
    kind: str  # number, name or sign
    text: str
    start: int = 0
    end: int = 0

    def is_word(self, *words: str) -> bool:
        """Tell whether it is one of these keywords. In quotation marks or backticks it never is."""
        return self.text.lower() in words and self.end - self.start == len(self.text)


class Operation(NamedTuple):
    """A step of a postfix programme: it pops `arity` values, and pushes one."""

    kind: str  # number, name, option, a sign, or a function's name
    arity: int = 0
    operand: Any = None  # the number, the name, or a choice's name and the place of its option


class NotLinearError(ValueError):
    pass


def tokens_of(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it has {len(text)} characters, over the limit of {MAX_LENGTH}")
    return list(map(_token, _TOKEN.finditer(text)))


def name_tokens(text: str) -> list[Token]:
    """Return the words that may be names: not those of a function."""
    pairs = itertools.pairwise([*map(_token, _TOKEN.finditer(text)), Token("", "")])
    return [x for x, after in pairs if x.kind == "name" and after.text != "("]


def spelt(name: str) -> str:
    """Return a name as a text has to write it."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) else f"`{name.replace('`', '``')}`"


def respelt(text: str, tokens: Sequence[Token], names: Mapping[str, str]) -> str:
    """Give these of a text's tokens their new names."""
    for token in reversed(tokens):
        if token.text in names:
            text = text[: token.start] + spelt(names[token.text]) + text[token.end :]
    return text


class Reader:
    """Subclasses say what a name may stand for."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens_left = tokens_of(text)[::-1]  # the next one is last

    def _named(self, depth: int) -> list[Operation]:
        return [Operation("name", operand=self._name())]

    def _sum(self, depth: int) -> list[Operation]:
        steps = self._product(depth)
        while sign := self._take("+", "-"):
            steps += [*self._product(depth), Operation(sign, 2)]
        return steps

    def _product(self, depth: int) -> list[Operation]:
        steps = self._factor(depth)
        while sign := self._take("*", "/"):
            steps += [*self._factor(depth), Operation(sign, 2)]
        return steps

    def _factor(self, depth: int) -> list[Operation]:
        if depth > _MAX_DEPTH:
            raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
        if sign := self._take("+", "-"):
            return [Operation("number", operand=0.0), *self._factor(depth + 1), Operation(sign, 2)]
        if self._take("("):
            steps = self._sum(depth + 1)
            self._require(")")
        elif self._tokens_left and self._tokens_left[-1].kind == "number":
            steps = [Operation("number", operand=float(self._tokens_left.pop().text))]
        else:
            steps = self._named(depth)
        return [*steps, *self._factor(depth + 1), Operation("**", 2)] if self._take("**") else steps

    def _name(self) -> str:
        if not self._tokens_left or self._tokens_left[-1].kind != "name":
            raise self._unexpected()
        return self._tokens_left.pop().text

    def _take(self, *signs: str) -> str | None:
        if (
            self._tokens_left
            and self._tokens_left[-1].kind == "sign"
            and self._tokens_left[-1].text in signs
        ):
            return self._tokens_left.pop().text
        return None

    def _require(self, sign: str) -> None:
        if not self._take(sign):
            raise self._unexpected()

    def _unexpected(self) -> ValueError:
        if not self._tokens_left:
            return ValueError("it ends too soon")
        token, hint = self._tokens_left[-1], ""
        if token.is_word("or"):
            hint = ": give each premise an 'if' by itself, and turn 'a <= 1 or b <= 2' into "
            hint += "'if a > 1 then b <= 2'"
        elif token.text == "," or token.is_word("and"):
            hint = ": write numbers as 1234.5, and give each constraint by itself"
        elif token.kind == "name":
            hint = ": write * between factors, and backticks around a name with spaces"
        elif token.text == "!=":
            hint = ": only a choice takes it"
        return ValueError(f"{quoted(token.text)} is out of place{hint}")


def weights_of(steps: Sequence[Operation], known: Mapping[str, Sum] | None = None) -> Sum:
    """Return a linear expression as a sum. Names that are `known` stand for sums themselves."""
    stack: list[Sum] = []
    for kind, arity, operand in steps:
        if kind == "number":
            stack.append({None: operand})
        elif kind == "name":
            stack.append(dict((known or {}).get(operand, {operand: 1.0})))
        elif arity == 2 and kind in ("+", "-", "*", "/", "**"):
            right = stack.pop()
            stack.append(_combined(stack.pop(), kind, right))
        else:
            raise _not_linear()
    return stack.pop()


def added(total: Sum, terms: Sum, factor: float) -> Sum:
    for name, weight in terms.items():
        total[name] = total.get(name, 0.0) + factor * weight
    return total


def _combined(left: Sum, sign: str, right: Sum) -> Sum:
    if sign in "+-":
        return added(left, right, 1 if sign == "+" else -1)
    if sign == "**":
        if {*left, *right} != {None}:
            raise _not_linear()
        with np.errstate(all="ignore"):
            return {None: float(np.power(left[None], right[None]))}
    if sign == "*" and set(left) == {None}:
        left, right = right, left
    if set(right) != {None}:
        raise _not_linear()
    if sign == "/" and not right[None]:
        raise ValueError("it divides by 0")
    return added({}, left, right[None] if sign == "*" else 1 / right[None])


def _not_linear() -> NotLinearError:
    return NotLinearError("it is not linear: a variable may only be multiplied by a number")


def _token(match: re.Match[str]) -> Token:
    kind, text = str(match.lastgroup), match[str(match.lastgroup)]
    if kind in ("number", "sign"):
        return Token(kind, _SPELLINGS.get(text, text), *match.span())
    return Token("name", text.replace("``", "`") if kind == "ticked" else text, *match.span())
