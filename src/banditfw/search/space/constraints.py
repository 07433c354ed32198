"""The kinds of constraint. Each keeps the text that it was read from, for messages."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from banditfw._core.messages import keyword
from banditfw._core.types import Array


class Comparison(NamedTuple):
    """least <= the weighted sum <= most."""

    text: str
    weights: dict[str, float]
    least: float
    most: float
    is_strict: bool = False  # the ends themselves are then left out


class Cardinality(NamedTuple):
    """The number of these variables that differ from 0 lies between `least` and `most`."""

    text: str
    names: list[str]
    least: int
    most: int


class Excluded(NamedTuple):
    """A choice may not take the options in these places."""

    text: str
    name: str
    places: list[int]


class Disjunction(NamedTuple):
    """At least one alternative holds. "If A then B" is either not A, or B."""

    text: str
    alternatives: tuple[Comparison | Excluded, ...]


class Nonlinear(NamedTuple):
    """least <= a function of the variables <= most, where the function is not linear."""

    text: str
    names: list[str]
    function: Callable[[Array], Array]  # of points as rows
    least: float
    most: float


Constraint: TypeAlias = Comparison | Cardinality | Excluded | Disjunction | Nonlinear


def names_of(constraint: Constraint) -> list[str]:
    match constraint:
        case Comparison():
            return list(constraint.weights)
        case Excluded():
            return [constraint.name]
        case Disjunction():
            return [name for each in constraint.alternatives for name in names_of(each)]
    return constraint.names


def outside(c: Comparison) -> list[Comparison]:
    """Return the ways in which a comparison can fail."""
    sides = (-math.inf, c.least), (c.most, math.inf)
    return [Comparison(c.text, c.weights, *x, not c.is_strict) for x in sides if x[0] < x[1]]


def pinned_at(text: str, name: str, value: float) -> Comparison:
    """Return the constraint name == value. For a choice, the value is its option's index."""
    return Comparison(text, {name: 1.0}, value, value)


def total_of(names: Sequence[str], total: float) -> Comparison:
    if not names:
        raise ValueError(f"{keyword('total')} needs variables that are numbers")
    shown = int(total) if total.is_integer() else total
    return Comparison(keyword("total", shown), dict.fromkeys(names, 1.0), total, total)


def plain_sums(constraints: Iterable[Constraint]) -> list[Comparison]:
    """Return the constraints that bound a sum of several variables with one weight."""
    linear = (c for c in constraints if isinstance(c, Comparison))
    return [c for c in linear if len(c.weights) > 1 and len(set(c.weights.values())) == 1]
