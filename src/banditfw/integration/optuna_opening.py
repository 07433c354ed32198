"""A constrained parameter in a study's first trial, when the later ones' ranges are not known."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution

from banditfw._core.types import Array
from banditfw.integration.optuna_space import Distributions, Translation, constrained_names
from banditfw.search.space.branching import nearest_point
from banditfw.search.space.layout import Layout, central
from banditfw.search.space.space import layout_of

_WIDE = 100  # a nearly free parameter ranges this many times as far as those that were seen


def opening_value(
    name: str,
    known: Distributions,
    chosen: Mapping[str, Any],
    constraints: Sequence[str],
    share: float,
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
        unseen = {other: _pinned(x, chosen.get(other)) for other, x in unseen.items()}
        with contextlib.suppress(ValueError):
            translation = Translation(seen | unseen, _readable(constraints, seen, guess))
            layout = layout_of(translation.space())
            params, _ = translation.outward(layout.point(_generous(layout, name, share)))
            return (params[name],)
    return None


def _generous(layout: Layout, name: str, share: float) -> Array:
    """In a total, go this share of the way from the middle to the most that this one can take.

    All the way leaves the others their least, which fits whatever their upper bounds are.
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
