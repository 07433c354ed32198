"""Optuna's distributions as the variables of a `Space`, and its values as theirs."""

import contextlib
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from banditfw._core.types import Array
from banditfw.search.space.branching import nearest_point
from banditfw.search.space.layout import Layout, central
from banditfw.search.space.parsing import names_in
from banditfw.search.space.space import TAKEN_NAMES, Space, layout_of
from banditfw.search.space.variables import MAX_STEPS, Choice, Range, describe

Distributions = Mapping[str, Any]
_SHARE = FloatDistribution(0, 1)
_latest_space: dict[str, Space] = {}
_WIDE = 100  # a nearly free parameter ranges this many times as far as those that were seen


class Axis:
    """One parameter as a variable. A log-scale float is searched as its log, unless constrained.

    An `optional` choice has one more option, for the trials that leave it out.
    """

    def __init__(self, distribution: Any, *, constrained: bool, optional: bool = False) -> None:
        self._given, self._is_optional = distribution, optional
        self._is_choice = isinstance(distribution, CategoricalDistribution)
        is_float = isinstance(distribution, FloatDistribution)
        self._is_log = is_float and distribution.log and not constrained

    def as_variable(self) -> Range | Choice:
        given = self._given
        if self._is_choice:
            return Choice(self._labels)
        if self._is_log:
            return Range(math.log(given.low), math.log(given.high), log=False)
        is_fine = max(abs(given.low), abs(given.high)) > MAX_STEPS * (given.step or math.inf)
        return Range(
            given.low, given.high, step=None if is_fine else given.step, log=given.log or None
        )

    def inward(self, value: Any) -> Any:
        """Return the variable's value, or raise `ValueError` if the distribution cannot have it."""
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
        texts = [*map(str, self._given.choices), *["left out"] * self._is_optional]
        return [text + "'" * texts[:k].count(text) for k, text in enumerate(texts)]


def share_of(value: float, distribution: Any) -> float:
    """Return how far along its range a value lies."""
    ends = np.array([distribution.low, value, distribution.high], float)
    low, at, high = np.log(np.maximum(ends, 1e-300)) if distribution.log else ends
    return float((at - low) / (high - low)) if high > low else 0.5


def at_share(share: float, distribution: Any) -> Any:
    low, high = distribution.low, distribution.high
    value = low * (high / low) ** share if distribution.log else low + share * (high - low)
    return Axis(distribution, constrained=True).outward(value)


class Translation:
    """The map between Optuna's parameters and a `Space`: `inward` to the space, `outward` back.

    It keeps the constraints whose names are all among the distributions. A `dependent` parameter is
    represented by its position within its range, from 0 to 1.
    """

    def __init__(
        self,
        distributions: Distributions,
        constraints: Sequence[str],
        dependent: Collection[str] = (),
        optional: Collection[str] = (),
    ) -> None:
        named = {text: constrained_names([text], distributions) for text in constraints}
        self._constraints = [text for text in constraints if named[text] <= distributions.keys()]
        tied, self.dependent = set().union(*(named[x] for x in self._constraints)), {*dependent}
        self._axes = {
            name: Axis(
                _SHARE if name in dependent else x,
                constrained=name in tied,
                optional=name in optional,
            )
            for name, x in distributions.items()
        }
        self.variables = {alias(name): axis.as_variable() for name, axis in self._axes.items()}

    def space(self, further: Sequence[Any] = ()) -> Space:
        """Return the space. The latest one is cached, since spreading points over it takes time."""
        constraints = [*self._constraints, *further]
        key = repr((describe(self.variables), constraints))
        if (found := _latest_space.get(key)) is None:
            _latest_space.clear()
            found = _latest_space[key] = Space(self.variables, constraints=constraints)
        return found

    def inward(self, params: Mapping[str, Any], shares: Mapping[str, float]) -> dict[str, Any]:
        """Leave out the values that have no place in this space."""
        setting = {}
        for name, axis in self._axes.items():
            with contextlib.suppress(KeyError, TypeError, ValueError):
                setting[alias(name)] = axis.inward(
                    (shares if name in self.dependent else params)[name]
                )
        return setting

    def outward(self, setting: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, float]]:
        """Return the parameters, and the shares."""
        found = {
            k: x.outward(setting[alias(k)]) for k, x in self._axes.items() if alias(k) in setting
        }
        shares = {name: found.pop(name) for name in sorted(self.dependent & found.keys())}
        return found, shares


def constrained_names(constraints: Collection[str], known: Distributions) -> set[str]:
    """Return the parameters that constraints name. In `mixer == rotor`, that is only `mixer`."""
    choices = [name for name, x in known.items() if isinstance(x, CategoricalDistribution)]
    return {name for text in constraints for name in names_in(text, choices)}


def alias(name: str) -> str:
    return f"{name} (parameter)" if name in TAKEN_NAMES or not name.strip() else name


def first_value(
    name: str,
    known: Distributions,
    chosen: Mapping[str, Any],
    constraints: Sequence[str],
    share: float,
) -> tuple[Any] | None:
    """Choose a constrained parameter in a first trial, before the later ones' ranges are known.

    The value leaves room to meet the constraints; None means that earlier choices left none. An
    unseen parameter is assumed to have this one's range, or else to start at 0, or else to be
    nearly unbounded.
    """
    names, own = constrained_names(constraints, known), known[name]
    seen = {other: known[other] for other in sorted(names & known.keys())}
    if isinstance(own, CategoricalDistribution):
        guesses, seen = [None], {name: own}
    else:
        numbers = [x for x in seen.values() if not isinstance(x, CategoricalDistribution)]
        size = max(abs(end) for x in numbers for end in (x.low, x.high)) or 1.0
        far = _WIDE * size
        guesses = [own, *(FloatDistribution(*ends) for ends in ((0, size), (0, far), (-far, far)))]
        seen = {other: _pinned(x, chosen.get(other)) for other, x in seen.items() if x in numbers}
    for guess in guesses:
        unseen: Any = dict.fromkeys(sorted(names - known.keys()), guess) if guess else {}
        unseen = {other: _pinned(x, chosen.get(other)) for other, x in unseen.items()}
        with contextlib.suppress(ValueError):
            translation = Translation(seen | unseen, _readable(constraints, seen, guess))
            layout = layout_of(translation.space())
            params, _ = translation.outward(layout.point(_leaving_room(layout, name, share)))
            return (params[name],)
    return None


def _leaving_room(layout: Layout, name: str, share: float) -> Array:
    """Go `share` of the way from the middle to the most that this parameter of a sum can take.

    Going all the way leaves the others their minimum, which fits whatever their upper bounds are.
    """
    ranges, j = layout.ranges, layout.ranges.place[name]
    middle = central(layout.whole.pool, ranges)
    if ranges.unordered[j]:
        return middle
    far = ranges.upper if layout.amounts[j] else (ranges.lower + middle) / 2
    level = ranges.snapped(middle + share * (far - middle))[j]
    found = nearest_point(ranges.pinned(j, level), middle.copy())
    return middle if found is None else found


def _pinned(distribution: Any, value: float | None) -> Any:
    return distribution if not isinstance(value, int | float) else FloatDistribution(value, value)


def _readable(constraints: Sequence[str], seen: Distributions, guess: Any) -> list[str]:
    """Leave out what may be about a choice that has not come yet, such as `mixer != rotor`."""
    return [
        text
        for text in constraints
        if not guess
        or constrained_names([text], seen) & seen.keys()
        or any(x in text for x in "<>+")
    ]
