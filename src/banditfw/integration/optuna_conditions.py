"""Learn conditional parameters from trials: `C`, say, exists only if the model is an SVM.

An inactive parameter is held at a fixed value. Settings that differ only in inactive parameters are
then one setting, to the model too.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search.space.constraints import (
    Comparison,
    Constraint,
    Disjunction,
    Excluded,
    names_of,
    outside,
)
from banditfw.search.space.variables import Choice, Range, Variable

Condition = Comparison | Excluded  # a condition on one other parameter


def inactive_value(variable: Variable) -> Any:
    """Return an inactive parameter's value: a choice's extra last option, or a range's middle."""
    if isinstance(variable, Choice):
        return variable.options[-1]
    assert isinstance(variable, Range)
    lower, upper, step = variable.lower, variable.upper, variable.step
    middle = math.sqrt(lower * upper) if variable.log else (lower + upper) / 2
    return lower + step * round((middle - lower) / step) if step else middle


class ConditionalParameters:
    """For each optional parameter, the conditions on the others under which it is inactive.

    `present` has the settings of all trials, and `finished` marks those that will get no more.
    """

    def __init__(
        self,
        variables: Mapping[str, Variable],
        optional: Sequence[str],
        present: Sequence[Mapping[str, Any]],
        finished: Mask,
    ) -> None:
        self._variables, self._absent_if = variables, dict[str, list[Condition]]()
        has = {name: np.array([name in x for x in present], bool) for name in variables}
        columns = {name: np.array([self._coded(name, x) for x in present]) for name in variables}
        parents = [name for name in variables if name not in optional]
        for name in sorted(optional, key=lambda name: -has[name].sum()):
            conditions = [
                x for other in parents for x in self._unmet_by(other, columns[other][has[name]])
            ]
            self._absent_if[name] = _covering(conditions, columns, finished & ~has[name])
            parents.append(name)

    def constraints(self) -> list[Constraint]:
        """Return constraints that hold each inactive parameter at its fixed value."""
        found: list[Constraint] = []
        for name, conditions in self._absent_if.items():
            is_inactive = self._equal_to(name, self._coded(name, {}))
            found += [
                Disjunction(name, (*self._negated(condition), is_inactive))
                for condition in conditions
            ]
            if isinstance(is_inactive, Excluded):
                found.append(Disjunction(name, (*conditions, *self._negated(is_inactive))))
        return found

    def left_out(self, setting: Mapping[str, Any]) -> set[str]:
        """Return the parameters that a trial with this setting would not ask for."""
        columns = {name: np.array([self._coded(name, setting)]) for name in self._variables}
        rules = self._absent_if.items()
        return {
            name for name, conditions in rules if any(_holds(x, columns)[0] for x in conditions)
        }

    def _coded(self, name: str, setting: Mapping[str, Any]) -> float:
        variable = self._variables[name]
        return variable._encode(name, setting.get(name, inactive_value(variable)))

    def _unmet_by(self, name: str, seen: Array) -> list[Condition]:
        """Return the conditions on a parameter that none of these of its values meets."""
        if isinstance(variable := self._variables[name], Choice):
            return [self._equal_to(name, k) for k in range(len(variable.options)) if k not in seen]
        ends = seen.min(initial=math.inf), seen.max(initial=-math.inf)
        return [*outside(Comparison(name, {name: 1.0}, *ends))] if seen.size else []

    def _equal_to(self, name: str, value: float) -> Condition:
        if isinstance(variable := self._variables[name], Choice):
            return Excluded(name, name, [k for k in range(len(variable.options)) if k != value])
        return Comparison(name, {name: 1.0}, value, value)

    def _negated(self, condition: Condition) -> list[Condition]:
        if isinstance(condition, Comparison):
            return [*outside(condition)]
        places = range(round(self._variables[condition.name]._grid[1]) + 1)
        return [condition._replace(places=[k for k in places if k not in condition.places])]


def _covering(
    conditions: list[Condition], columns: Mapping[str, Array], absent: Mask
) -> list[Condition]:
    """Pick, greedily, conditions that between them cover every absence, or return none.

    A numeric bound must cover all the absences left, since it could cover some by chance.
    """
    picked, left = [], absent.copy()
    while left.any():
        covers = [_holds(condition, columns) & left for condition in conditions]
        worth = [
            cover.sum() + 0.5 if isinstance(condition, Excluded) else left.sum() * cover[left].all()
            for condition, cover in zip(conditions, covers, strict=True)
        ]
        if max(worth, default=0) < 1:
            return []
        picked.append(_tightened(conditions[best := int(np.argmax(worth))], columns, left))
        left &= ~covers[best]
    return picked


def _tightened(condition: Condition, columns: Mapping[str, Array], covered: Mask) -> Condition:
    """Narrow a numeric bound to the values at which the parameter was seen to be absent."""
    if isinstance(condition, Excluded):
        return condition
    seen = _column_of(condition, columns)[covered]
    ends = (seen.min(), math.inf) if math.isinf(condition.most) else (-math.inf, seen.max())
    return Comparison(condition.text, condition.weights, *map(float, ends))  # type: ignore[arg-type]


def _column_of(condition: Condition, columns: Mapping[str, Array]) -> Array:
    (name,) = names_of(condition)
    return columns[name]


def _holds(condition: Condition, columns: Mapping[str, Array]) -> Mask:
    values = _column_of(condition, columns)
    if isinstance(condition, Excluded):
        return ~np.isin(values, condition.places)
    inside = (values >= condition.least) & (values <= condition.most)
    return inside & ~(condition.is_strict & np.isin(values, [condition.least, condition.most]))
