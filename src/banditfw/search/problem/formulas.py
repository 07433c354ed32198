"""Outcomes that a formula gives, such as a cost, and a search for settings where it has none.

Besides arithmetic, a formula may hold a few functions, and indicators such as `(oil == olive)`.
"""

import functools
import graphlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from banditfw._core.messages import nearest, quoted
from banditfw._core.types import Array
from banditfw.search.space.arithmetic import (
    NotLinearError,
    Operation,
    Reader,
    Sum,
    name_tokens,
    respelt,
    tokens_of,
    weights_of,
)
from banditfw.search.space.constraints import Comparison, Constraint, Nonlinear
from banditfw.search.space.layout import Layout
from banditfw.search.space.parsing import backtick_hint, place_of
from banditfw.search.space.variables import Choice

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power}
_UNARY = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log10": np.log10}
_VARIADIC = {"min": np.minimum, "max": np.maximum}
Columns = Callable[[str], Array]  # from a variable's or a measured outcome's name to its values
_HALVINGS = 40  # steps of a bisection
_N_CROSSINGS = 8  # changes of a divisor's sign that are bisected


def rename_variables(text: str, names: Mapping[str, str]) -> str:
    """Give some variables new names. What follows == or != is an option, and stays."""
    pairs = itertools.pairwise(tokens_of(text))
    options = {token for sign, token in pairs if sign.text in ("==", "!=")}
    return respelt(text, [token for token in name_tokens(text) if token not in options], names)


class Formulas:
    """A problem's formulas. In `order`, each comes after those that it depends on.

    An outcome is *exact* if it is a deterministic function of the variables, and so needs no model.
    That includes a variable that is itself a goal.
    """

    def __init__(self, texts: Mapping[str, str], layout: Layout) -> None:
        self.texts, self._column = dict(texts), layout.system.place
        self._steps = {name: self._read(name, layout) for name in texts}
        self._direct = {
            name: [
                x.operand[0] if x.kind == "option" else x.operand
                for x in steps
                if _refers_to_name(x)
            ]
            for name, steps in self._steps.items()
        }
        try:
            order = graphlib.TopologicalSorter(self._direct).static_order()
            self.order = [name for name in order if name in texts]
        except graphlib.CycleError as error:
            circle = " needs ".join(map(quoted, reversed(error.args[1])))
            raise ValueError(f"the formulas are circular: {circle}") from None
        self._dependencies: dict[str, dict[str, None]] = {}
        for name in self.order:
            all_needed = (
                x for needed in self._direct[name] for x in self._dependencies.get(needed, [needed])
            )
            self._dependencies[name] = dict.fromkeys([*all_needed, name])

    def __contains__(self, name: str) -> bool:
        return name in self.texts

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    def inputs(self, name: str) -> list[str]:
        """Return the variables and the measured outcomes that an outcome comes from."""
        return [x for x in self._dependencies.get(name, [name]) if x not in self.texts]

    def is_exact(self, name: str) -> bool:
        return all(x in self._column for x in self.inputs(name))

    def evaluate_at(self, name: str, points: Array) -> Array:
        """Return an exact outcome at each point."""
        return self.evaluate(name, lambda x: points[:, self._column[x]]) + np.zeros(len(points))

    def evaluate(self, name: str, columns: Columns, divisors: list[Array] | None = None) -> Array:
        """Return an outcome, with NaN where it has no value. Append each divisor to the list."""
        known: dict[str, Array] = {}
        for needed in self._dependencies.get(name, [name]):
            steps = self._steps.get(needed)
            known[needed] = columns(needed) if steps is None else _evaluated(steps, known, divisors)
        return np.where(np.isfinite(known[name]), known[name], math.nan)

    def as_constraint(self, text: str, name: str, least: float, most: float) -> Constraint:
        """Return a limit on an exact outcome as a constraint."""
        sums: dict[str, Sum] = {}
        try:
            for needed in filter(self.__contains__, self._dependencies[name]):
                sums[needed] = weights_of(self._steps[needed], sums)
            constant = sums[name].pop(None, 0.0)  # the constant term has no name
            if weights := {str(x): weight for x, weight in sums[name].items() if weight}:
                return Comparison(text, weights, least - constant, most - constant)
        except NotLinearError:
            if least == most:
                raise ValueError(
                    f"limit {quoted(text)}: give a range, as it is not linear"
                ) from None
        return Nonlinear(
            text, self.inputs(name), functools.partial(self.evaluate_at, name), least, most
        )

    def _read(self, name: str, layout: Layout) -> list[Operation]:
        try:
            return _FormulaReader(self.texts[name], layout.recorded, self.texts).steps()
        except ValueError as error:
            raise ValueError(f"the formula {quoted(name)}: {error}") from None


def _refers_to_name(step: Operation) -> bool:
    return step.kind in ("name", "option")


def _evaluated(
    steps: list[Operation], known: Mapping[str, Array], divisors: list[Array] | None
) -> Array:
    stack: list[Any] = []
    with np.errstate(all="ignore"):
        for kind, arity, operand in steps:
            operands = [stack.pop() for _ in range(arity)][::-1]
            if kind == "/" and divisors is not None:
                divisors.append(operands[1])
            if kind == "**" and divisors is not None and np.all(operands[1] < 0):
                divisors.append(operands[0])
            if kind == "number":
                stack.append(np.float64(operand))
            elif kind == "name":
                stack.append(known[operand])
            elif kind == "option":
                # This indicator keeps NaN, which == would turn into 0.
                stack.append(1 - np.sign(abs(np.rint(known[operand[0]]) - operand[1])))
            elif kind in _UNARY:
                stack.append(_UNARY[kind](*operands))
            else:
                stack.append(functools.reduce((_OPERATORS | _VARIADIC)[kind], operands))
    return stack.pop()


class _FormulaReader(Reader):
    def __init__(
        self, text: str, variables: Mapping[str, Any], formulas: Mapping[str, str]
    ) -> None:
        super().__init__(text)
        self._variables, self._known = variables, [*variables, *formulas]

    def steps(self) -> list[Operation]:
        steps = self._sum(0)
        if self._tokens_left:
            raise self._unexpected()
        return steps

    def _named(self, depth: int) -> list[Operation]:
        name = self._name()
        if isinstance(choice := self._variables.get(name), Choice):
            return self._option(name, choice)
        if name not in self._known and (hint := backtick_hint(name, self._text, self._known)):
            raise ValueError(hint)
        if not self._take("("):
            return [Operation("name", operand=name)]
        if name not in (functions := _UNARY | _VARIADIC):
            raise ValueError(f"there is no function {quoted(name)}: {nearest(name, functions)}")
        steps, arity = self._sum(depth + 1), 1
        while name in _VARIADIC and self._take(","):
            steps, arity = steps + self._sum(depth + 1), arity + 1
        self._require(")")
        return [*steps, Operation(name, arity)]

    def _option(self, name: str, choice: Choice) -> list[Operation]:
        sign = self._take("==", "!=")
        if not sign or len(self._tokens_left) < 2 or self._tokens_left[-2].text != ")":
            example = f"({name} == {quoted(choice.options[0])})"
            raise ValueError(f"{quoted(name)} is a choice: write {example} for 1 or 0")
        step = Operation(
            "option", operand=(name, place_of(self._tokens_left.pop().text, name, choice))
        )
        return [step] if sign == "==" else [Operation("number", 0, 1.0), step, Operation("-", 2)]


def require_finite_formulas(formulas: Formulas, layout: Layout) -> None:
    """Refuse a formula that has no value at some setting, as far as a sample of them shows."""
    for name in formulas.order:
        points, subject = layout.extremes, f"the formula {quoted(name)}"
        values, divisors = _values_and_divisors(formulas, name, layout, points)
        for k, divisor in enumerate(divisors):
            if (divisor == 0).any():
                where = _where(formulas, name, layout, points[abs(divisor).argmin()], "at")
                raise ValueError(f"{subject} divides by zero{where}")
            if (zero := _zero_of_divisor(formulas, name, layout, k, divisor)) is not None:
                where = _where(formulas, name, layout, zero, "near")
                raise ValueError(f"{subject} divides by zero{where}")
        if formulas.is_exact(name) and (gaps := np.isnan(values)).any():
            where = _where(formulas, name, layout, points[gaps.argmax()], "at")
            raise ValueError(f"{subject} has no finite value{where}")


def _values_and_divisors(
    formulas: Formulas, name: str, layout: Layout, points: Array
) -> tuple[Array, list[Array]]:
    """Return a formula's values and its divisors, with NaN for every measured outcome."""
    column, n = layout.system.place, len(points)
    divisors: list[Array] = []
    values = formulas.evaluate(
        name, lambda x: points[:, column[x]] if x in column else np.full(n, math.nan), divisors
    )
    return np.broadcast_to(values, n), [np.broadcast_to(divisor, n) for divisor in divisors]


def _zero_of_divisor(
    formulas: Formulas, name: str, layout: Layout, k: int, divisor: Array
) -> Array | None:
    """Bisect between settings where divisor k has opposite signs, and return a feasible zero."""

    def divisor_at(points: Array) -> Array:
        _, divisors = _values_and_divisors(formulas, name, layout, points)
        return divisors[k]

    order, points = np.argsort(abs(divisor)), layout.extremes
    below, above = (order[sign * divisor[order] > 0][:_N_CROSSINGS] for sign in (-1, 1))
    if not (n := min(below.size, above.size)) or layout.whole.listed:
        return None
    low, high = points[below[:n]], points[above[:n]]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_below = divisor_at(middle)[:, None] < 0
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    found = [x for x in map(layout.whole.repair, low) if x is not None]
    settled = np.reshape(found, (-1, points.shape[1]))
    sizes = abs(divisor_at(settled))
    return next(iter(settled[sizes <= 1e-6 * np.nanmedian(abs(divisor))]), None)


def _where(formulas: Formulas, name: str, layout: Layout, point: Array, word: str) -> str:
    setting = layout.named(point)
    cells = {x: setting[x] for x in formulas.inputs(name) if x in setting}
    shown = [f"{x}={y:.3g}" if isinstance(y, float) else f"{x}={y}" for x, y in cells.items()]
    return f" {word} {', '.join(shown[:6])}: change it, or rule that out" if shown else ""
