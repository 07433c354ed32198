"""Trials that lack one goal's result: it may be late, or not to be had at such a setting."""

import math

import numpy as np

from banditfw._core.types import Array, Mask


def gaps_of(is_read: Mask, is_trial: Mask, batches: Array) -> Array:
    """Return 1 for a trial that went without a reading, and 0 for one that has it.

    It is NaN before the first batch with a reading, when none was asked for. After the last, they
    may only be late, unless earlier trials went without one too. Rows are in the order of time.
    """
    gaps = np.where(is_trial, ~is_read, math.nan)
    if not (rows := np.flatnonzero(np.isin(batches, batches[is_read & is_trial]))).size:
        return gaps * math.nan
    gaps[: rows[0]] = math.nan
    if not np.nansum(gaps[: rows[-1] + 1]):
        gaps[rows[-1] + 1 :] = math.nan
    return gaps
