"""Optuna's distributions as the variables of a `Space`, and its values as theirs."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution

from banditfw.search.space.parsing import names_in
from banditfw.search.space.space import TAKEN_NAMES, Space
from banditfw.search.space.variables import MAX_STEPS, Choice, Range

Distributions = Mapping[str, Any]


class Axis:
    """A log scale is searched as its logarithm, unless a constraint is linear in the value."""

    def __init__(self, distribution: Any, *, constrained: bool) -> None:
        self._given = distribution
        self._is_choice = isinstance(distribution, CategoricalDistribution)
        self._is_log = not self._is_choice and distribution.log and not constrained

    def as_variable(self) -> Range | Choice:
        given = self._given
        if self._is_choice:
            return Choice(self._labels)
        if self._is_log:
            pad = 0.499 * isinstance(given, IntDistribution)  # so that the ends get their share
            return Range(math.log(given.low - pad), math.log(given.high + pad), log=False)
        is_fine = max(abs(given.low), abs(given.high)) > MAX_STEPS * (given.step or math.inf)
        return Range(given.low, given.high, step=None if is_fine else given.step)

    def inward(self, value: Any) -> Any:
        """Raises `ValueError` for a value that this distribution cannot have."""
        if self._is_choice:
            return self._labels[int(self._given.to_internal_repr(value))]
        return math.log(value) if self._is_log else float(value)

    def outward(self, value: Any) -> Any:
        given = self._given
        if self._is_choice:
            return given.choices[self._labels.index(value)]
        number = math.exp(value) if self._is_log else value
        if given.step:
            on_grid = given.low + round((number - given.low) / given.step) * given.step
            number = number if abs(number - on_grid) < 1e-9 * given.step else on_grid
        number = min(max(number, given.low), given.high)
        return round(number) if isinstance(given, IntDistribution) else float(number)

    @property
    def _labels(self) -> list[str]:
        """Constraints name an option by its text."""
        texts = list(map(str, self._given.choices))
        return [text + "'" * texts[:k].count(text) for k, text in enumerate(texts)]


class Translation:
    """Keeps the constraints whose names are all among the distributions."""

    def __init__(self, distributions: Distributions, constraints: Sequence[str]) -> None:
        named = {text: constrained_names([text], distributions) for text in constraints}
        kept = [text for text in constraints if named[text] <= distributions.keys()]
        tied = set().union(*(named[text] for text in kept))
        self._axes = {name: Axis(x, constrained=name in tied) for name, x in distributions.items()}
        variables = {_alias(name): axis.as_variable() for name, axis in self._axes.items()}
        self.space = Space(variables, constraints=kept)

    def inward(self, params: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return None for a trial that has no place in this space."""
        try:
            return {_alias(name): axis.inward(params[name]) for name, axis in self._axes.items()}
        except (KeyError, TypeError, ValueError):
            return None

    def outward(self, point: Mapping[str, Any]) -> dict[str, Any]:
        return {name: axis.outward(point[_alias(name)]) for name, axis in self._axes.items()}


def constrained_names(constraints: Collection[str], known: Distributions) -> set[str]:
    """In `mixer == rotor`, only the first word is a name."""
    found: set[str] = set()
    for names in map(names_in, constraints):
        is_choice = bool(names) and isinstance(known.get(names[0]), CategoricalDistribution)
        found.update(names[:1] if is_choice else names)
    return found


def _alias(name: str) -> str:
    return f"{name} (parameter)" if name in TAKEN_NAMES or not name.strip() else name
