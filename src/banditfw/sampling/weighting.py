"""From the draws that have a value to a `Sample`: known units, non-response and emptied strata."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling.draws import DrawColumns
from banditfw.sampling.plan import KNOWN, Plan
from banditfw.sampling.sample import Sample

_NEXT_TO_NOTHING = 1e-12


class Weighting(NamedTuple):
    sample: Sample
    hosts: Indices  # for each of the plan's strata, the sample's one that stands for it
    emptied: Mask  # the plan's strata that were left with under two values


def weigh(
    plan: Plan,
    told: DrawColumns,
    predictors: Array,
    missing: Indices,
    pending: Indices,
    n_adjusting: int,
) -> Weighting:
    """`missing` and `pending` count the other draws of each stratum."""
    sample = _with_known(Sample(plan, told.strata, told.weights, predictors, n_adjusting))
    n_strata = plan.sizes.size
    # A random sample that was added may leave a stratum short by chance, as non-response does.
    by_chance = (np.arange(n_strata) != plan.whole) & (plan.n_random >= 2 * n_strata)
    is_short = (sample.n < 2) & (sample.taken < 1)
    emptied = is_short[:n_strata] & ((missing > 0) | by_chance) & (pending == 0)
    sample, hosts = _pooled(sample, np.flatnonzero(emptied))
    return Weighting(sample, hosts[:n_strata], emptied)


def _with_known(sample: Sample) -> Sample:
    """Move the units that were not chosen at random into a stratum of their own.

    Each draw stands for the units that were unknown when it was made, and the known ones fill in
    the rest of its stratum, as in Des Raj's estimator. So a unit that was known from the start
    counts once, and a later one counts for the share of the draws that came after it. That keeps
    the estimate unbiased however the known units were picked.
    """
    plan, codes = sample.plan, sample.codes
    if sample.weights.all():
        return sample
    weights = np.where((sample.n == plan.sizes)[codes], 1.0, sample.weights)  # nothing is unknown
    is_known = weights == 0
    rows = pd.DataFrame({"weight": weights, "known": is_known * 1, "drawn": ~is_known * 1})
    so_far, drawn = rows.groupby(codes).cumsum(), sample.total(weights)[codes]
    later = 1 - so_far["weight"].to_numpy() / np.where(drawn > 0, drawn, 1)
    counts = np.maximum(later, _NEXT_TO_NOTHING) * is_known
    # Earlier draws are known to later ones too. Between two additions, order does not count.
    turn = so_far["drawn"].mask(is_known).groupby([codes, so_far["known"]]).transform("mean")
    undrawn = (plan.sizes[codes] - so_far["known"] - 2 * turn + 1).to_numpy()
    weights = np.where(is_known, counts, weights * np.maximum(undrawn, _NEXT_TO_NOTHING))
    if not is_known.any():
        return Sample(plan, codes, weights, sample.predictors, sample.n_adjusting)
    sizes = np.append(plan.sizes - sample.total(counts), counts.sum())
    moved = _sums(codes, sample.predictors * counts[:, None], plan.sizes.size)
    sums = np.vstack([plan.centres * plan.sizes[:, None] - moved, moved.sum(axis=0)])
    more = plan._replace(labels=[*plan.labels, KNOWN], sizes=sizes, centres=sums / sizes[:, None])
    known = plan.sizes.size
    codes = np.where(is_known, known, codes)
    return Sample(more, codes, weights, sample.predictors, sample.n_adjusting, known)


def _pooled(sample: Sample, emptied: Indices) -> tuple[Sample, Indices]:
    """Join each such stratum to the one with the nearest predictors, or else the nearest size.

    Its value, if it has one, keeps the weight of its own stratum.
    """
    plan, joined = sample.plan, np.arange(sample.n.size)
    hosts = np.flatnonzero((sample.n >= 2) & (sample.taken < 1))
    if not emptied.size or not hosts.size:
        return sample, joined
    traits = plan.centres if plan.centres.size else plan.sizes[:, None]
    traits = traits / (traits.std(axis=0) + 1e-300)
    for k in emptied:
        joined[k] = hosts[np.linalg.norm(traits[hosts] - traits[k], axis=1).argmin()]
    kept, place = np.unique(joined, return_inverse=True)
    sizes = np.bincount(place, plan.sizes).astype(float)
    centres = _sums(place, plan.centres * plan.sizes[:, None], kept.size) / sizes[:, None]
    fewer = plan._replace(labels=[plan.labels[k] for k in kept], sizes=sizes, centres=centres)
    weights = sample.within * plan.sizes[sample.codes]
    known = None if sample.known is None else int(place[sample.known])
    codes = place[sample.codes]
    return Sample(fewer, codes, weights, sample.predictors, sample.n_adjusting, known), place


def _sums(codes: Indices, rows: Array, n_strata: int) -> Array:
    sums = np.zeros((n_strata, rows.shape[1]))
    np.add.at(sums, codes, rows)
    return sums
