"""Values of a predictor that lie apart from its others: codes for a missing one, and strays."""

import re

import numpy as np

from banditfw._core.types import Array, Mask

_NINES = re.compile(r"9+[789](\.9+)?")  # as statistical packages code a refusal or a "don't know"
_MANY_VALUES = 12  # a column with more distinct values than this is an amount, and no scale


def missing_codes(values: Array) -> Mask:
    """Mark the codes.

    Below the others, that is a far-out negative number or a rare 0 that repeats, or an amount's
    only negative number. Above them it must be written in nines, since giants are real.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low, high = _fences(distinct)
    is_rare_zero = (distinct == 0) & (counts <= 0.1 * values.size) & (distinct.size > _MANY_VALUES)
    below = (distinct < low) & (counts > 1) & ((distinct < 0) | (is_rare_zero & (distinct[-1] > 1)))
    negative = (distinct < 0) & (distinct >= low)
    if negative.sum() == 1 and distinct.size > _MANY_VALUES:
        below |= negative & (distinct % 1 == 0)
    above = [x for x in distinct[distinct > high] if _NINES.fullmatch(f"{x:.15g}")]
    return np.isin(values, [*distinct[below], *above])


def heaped_zeros(sizes: Array) -> Mask:
    """Mark sizes of 0, if they are far commoner than any other. Such units may just be new."""
    others = np.unique(sizes[sizes > 0], return_counts=True)[1]
    return (sizes == 0) & (np.sum(sizes == 0) > 3 * others.max(initial=0))


def few_far_out(values: Array, most: int) -> Mask:
    """Mark the values beyond a wide gap, unless there are more than `most` on that side."""
    low, high = _fences(np.unique(values[~np.isnan(values)]))
    sides = values < low, values > high
    return np.logical_or(*(side & (side.sum() <= most) for side in sides))


def _fences(distinct: Array) -> tuple[float, float]:
    return -_last_before_a_gap(-distinct[::-1]), _last_before_a_gap(distinct)


def _last_before_a_gap(distinct: Array) -> float:
    """A gap is wide if it is half of the way back to the lower quartile, and three usual steps."""
    if distinct.size < 3:
        return np.inf
    gaps, inner = np.diff(distinct), distinct[:-1]
    quartile = distinct[distinct.size // 4]
    is_wide = gaps > np.maximum((inner - quartile) / 2, 3 * np.quantile(gaps, 0.5, method="lower"))
    is_wide[: distinct.size // 2] = False
    return float(inner[is_wide.argmax()]) if is_wide.any() else np.inf
