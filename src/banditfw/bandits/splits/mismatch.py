"""Find a sample ratio mismatch: counts of visitors that do not fit the shares."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import bdtr, bdtrc

from banditfw._core.messages import listing, quoted
from banditfw._core.types import Array
from banditfw.bandits import tuning
from banditfw.bandits.comparison import Cells, confidence_sequence

SHARE_SLACK = 1e-3  # a share may be off by so much in one wave, as when testers visit a closed arm
_PRIOR = 1000  # the variance of the counts from which the test of their sums is sharp


def find_mismatch(
    counts: Array, shares: Array, waves: Sequence[int], arms: Sequence[Hashable]
) -> str | None:
    """Describe the clearest mismatch, if there is one. Both arrays are by wave and arm.

    One test is for a wave that went wrong, and one for a small loss in every wave. Both hold
    however often they are made.
    """
    risk, totals = tuning.SPLIT.mismatch_risk / len(arms), counts.sum(axis=1, keepdims=True)
    expected, whole, trials = totals * shares, counts.astype(np.int64), totals.astype(np.int64)
    too_few = bdtr(whole, trials, np.maximum(shares - SHARE_SLACK, 0))
    too_many = bdtrc(whole - 1, trials, np.minimum(shares + SHARE_SLACK, 1))
    nth = np.arange(1.0, len(waves) + 1)[:, None]
    is_off = 2 * np.minimum(too_few, too_many) < risk / (nth * (nth + 1))  # these add up to `risk`
    # A steady loss comes first, since to mend the wave in which it showed most would not end it.
    rest = ~is_off.any(axis=1)
    if (is_steady := _sums_are_off(counts[rest], expected[rest], shares[rest], risk)).any():
        worst = _worst(counts.sum(axis=0), expected.sum(axis=0), is_steady, arms)
        return f"over all waves, {worst}"
    if rest.all():
        return None
    first, *others = np.flatnonzero(~rest).tolist()
    worst = _worst(counts[first], expected[first], is_off[first], arms)
    more = f" (wave {listing(str(waves[k]) for k in others)} too)" if others else ""
    return f"in wave {waves[first]}, {worst}{more}"


def _sums_are_off(counts: Array, expected: Array, shares: Array, risk: float) -> Array:
    variance = (expected * (1 - shares)).sum(axis=0)
    z_squared = confidence_sequence(1 + variance / _PRIOR, risk)
    excess = ((counts - expected) * (shares > 0) * (shares < 1)).sum(axis=0)
    return abs(excess) > np.sqrt(z_squared * variance) + z_squared / 3  # as Bernstein's bound


def look_like_running_totals(cells: Cells) -> bool:
    """Even shares fit running totals too. Traffic that is being ramped up looks the same."""
    sizes = cells.n.sum(axis=1)
    only_grow = (np.diff([cells.n, abs(cells.n * cells.mean)], axis=1) >= 0).all()
    return bool(sizes.size >= 4 and only_grow and sizes[-1] > 0.6 * sizes.size * sizes[0] > 0)


def _worst(counts: Array, expected: Array, is_off: Array, arms: Sequence[Hashable]) -> str:
    """Name the arm that is furthest off. Of two alike, that is the one with too few."""
    k = int((is_off * (counts - expected) ** 2 / (1 + counts + expected)).argmax())
    due = f"where its share should give about {expected[k]:,.0f}"
    return f"{quoted(arms[k])} had {counts[k]:,.0f} visitors {due}"
