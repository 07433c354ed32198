"""A constrained parameter in a study's first trial, when the later ones' ranges are not known."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution

from banditfw._core.types import Array
from banditfw.integration.optuna_space import Distributions, Translation, constrained_names
from banditfw.spaces.layout import Layout, central
from banditfw.spaces.programmes import nearest_point
from banditfw.spaces.space import layout_of

_WIDE = 100  # times the size of the ranges that were seen


def opening_value(
    name: str, known: Distributions, chosen: Mapping[str, Any], constraints: Sequence[str]
) -> tuple[Any] | None:
    """Return a value that leaves the constraints room, or None if those chosen have left none.

    An unseen parameter is taken to have this one's range; failing that, to start at 0; failing
    that, to be nearly free.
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
        with contextlib.suppress(ValueError):
            translation = Translation(seen | unseen, _readable(constraints, seen, guess))
            layout = layout_of(translation.space)
            return (translation.outward(layout.point(_generous(layout, name)))[name],)
    return None


def _generous(layout: Layout, name: str) -> Array:
    """Go halfway from the middle to this one's most, which leaves the others about half a share.

    That fits under most caps and above most floors.
    """
    ranges, j = layout.ranges, layout.ranges.place[name]
    middle = central(layout.whole.pool, ranges)
    if ranges.unordered[j]:
        return middle
    level = ranges.snapped((middle + ranges.upper) / 2)[j]
    found = nearest_point(ranges.pinned(j, level), middle.copy())
    return middle if found is None else found


def _pinned(distribution: Any, value: float | None) -> Any:
    return distribution if value is None else FloatDistribution(value, value)


def _readable(constraints: Sequence[str], seen: Distributions, guess: Any) -> list[str]:
    """Leave out what may be about a choice that has not come yet, such as `mixer != rotor`."""
    return [
        text
        for text in constraints
        if not guess
        or constrained_names([text], seen) & seen.keys()
        or any(x in text for x in "<>+")
    ]
