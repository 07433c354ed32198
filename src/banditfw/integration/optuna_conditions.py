"""Learn from a study's trials when a parameter is left out, as `C` is unless the model is an SVM.

Such a parameter is held at a resting value there. Settings that differ only in parameters which
have no part in them are then one setting, to the model too.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search.space.constraints import (
    Comparison,
    Constraint,
    Either,
    Excluded,
    names_of,
    outside,
)
from banditfw.search.space.variables import Choice, Range, Variable, codec_of

Cue = Comparison | Excluded  # a condition on one other parameter


def resting_value(variable: Variable) -> Any:
    """A choice rests at an option of its own, its last, and a number in the middle."""
    if isinstance(variable, Choice):
        return variable.options[-1]
    assert isinstance(variable, Range)
    lower, upper, step = variable.lower, variable.upper, variable.step
    middle = math.sqrt(lower * upper) if variable.log else (lower + upper) / 2
    return lower + step * round((middle - lower) / step) if step else middle


class Conditions:
    """`present` has the settings of all trials, and `finished` those that will get no more."""

    def __init__(
        self,
        variables: Mapping[str, Variable],
        optional: Sequence[str],
        present: Sequence[Mapping[str, Any]],
        finished: Mask,
    ) -> None:
        self._variables, self._cues = variables, dict[str, list[Cue]]()
        has = {name: np.array([name in x for x in present], bool) for name in variables}
        columns = {name: np.array([self._coded(name, x) for x in present]) for name in variables}
        parents = [name for name in variables if name not in optional]
        for name in sorted(optional, key=lambda name: -has[name].sum()):
            cues = [x for other in parents for x in self._cues_in(other, columns[other][has[name]])]
            self._cues[name] = _explanation(cues, columns, finished & ~has[name])
            parents.append(name)

    def constraints(self) -> list[Constraint]:
        found: list[Constraint] = []
        for name, cues in self._cues.items():
            at_rest = self._taking(name, self._coded(name, {}))
            found += [Either(name, (*self._failing(cue), at_rest)) for cue in cues]
            if isinstance(at_rest, Excluded):
                found.append(Either(name, (*cues, *self._failing(at_rest))))
        return found

    def left_out(self, setting: Mapping[str, Any]) -> set[str]:
        """Return the parameters that a trial with this setting would not ask for."""
        columns = {name: np.array([self._coded(name, setting)]) for name in self._variables}
        rules = self._cues.items()
        return {name for name, cues in rules if any(_holds(x, columns)[0] for x in cues)}

    def _coded(self, name: str, setting: Mapping[str, Any]) -> float:
        variable = self._variables[name]
        return codec_of(variable).encode(name, setting.get(name, resting_value(variable)))

    def _cues_in(self, name: str, seen: Array) -> list[Cue]:
        """Return the conditions on a parameter that none of these of its values meets."""
        if isinstance(variable := self._variables[name], Choice):
            return [self._taking(name, k) for k in range(len(variable.options)) if k not in seen]
        ends = seen.min(initial=math.inf), seen.max(initial=-math.inf)
        return [*outside(Comparison(name, {name: 1.0}, *ends))] if seen.size else []

    def _taking(self, name: str, value: float) -> Cue:
        if isinstance(variable := self._variables[name], Choice):
            return Excluded(name, name, [k for k in range(len(variable.options)) if k != value])
        return Comparison(name, {name: 1.0}, value, value)

    def _failing(self, cue: Cue) -> list[Cue]:
        if isinstance(cue, Comparison):
            return [*outside(cue)]
        places = range(round(codec_of(self._variables[cue.name]).grid[1]) + 1)
        return [cue._replace(places=[k for k in places if k not in cue.places])]


def _explanation(cues: list[Cue], columns: Mapping[str, Array], absent: Mask) -> list[Cue]:
    """Pick a few cues that cover every absence, or none.

    A bound must cover all that is left, since one that covers a part does so by chance.
    """
    picked, left = [], absent.copy()
    while left.any():
        covers = [_holds(cue, columns) & left for cue in cues]
        worth = [
            cover.sum() + 0.5 if isinstance(cue, Excluded) else left.sum() * cover[left].all()
            for cue, cover in zip(cues, covers, strict=True)
        ]
        if max(worth, default=0) < 1:
            return []
        picked.append(_tightened(cues[best := int(np.argmax(worth))], columns, left))
        left &= ~covers[best]
    return picked


def _tightened(cue: Cue, columns: Mapping[str, Array], covered: Mask) -> Cue:
    """A bound claims no more than was seen."""
    if isinstance(cue, Excluded):
        return cue
    seen = _column_of(cue, columns)[covered]
    ends = (seen.min(), math.inf) if math.isinf(cue.most) else (-math.inf, seen.max())
    return Comparison(cue.text, cue.weights, *map(float, ends))  # type: ignore[arg-type]


def _column_of(cue: Cue, columns: Mapping[str, Array]) -> Array:
    (name,) = names_of(cue)
    return columns[name]


def _holds(cue: Cue, columns: Mapping[str, Array]) -> Mask:
    values = _column_of(cue, columns)
    if isinstance(cue, Excluded):
        return ~np.isin(values, cue.places)
    inside = (values >= cue.least) & (values <= cue.most)
    return inside & ~(cue.is_strict & np.isin(values, [cue.least, cue.most]))
