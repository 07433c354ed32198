"""Pool the strata that non-response has left with too few values."""

import numpy as np

from banditfw._core.types import Mask
from banditfw.allocation.sampling.sample import Sample


def pooled(sample: Sample, emptied: Mask) -> Sample:
    """Join each such stratum to the one with the nearest predictors, or else the nearest size.

    Its value, if it has one, keeps the weight of its own stratum.
    """
    plan, hosts = sample.plan, np.flatnonzero(~emptied & (sample.n >= 2) & (sample.taken < 1))
    if not emptied.any() or not hosts.size:
        return sample
    traits = plan.centres if plan.centres.size else plan.sizes[:, None]
    traits, joined = traits / (traits.std(axis=0) + 1e-300), np.arange(emptied.size)
    for k in np.flatnonzero(emptied):
        joined[k] = hosts[np.linalg.norm(traits[hosts] - traits[k], axis=1).argmin()]
    kept, place = np.unique(joined, return_inverse=True)
    sizes = np.bincount(place, plan.sizes).astype(float)
    centres = np.zeros((kept.size, plan.centres.shape[1]))
    np.add.at(centres, place, plan.centres * (plan.sizes / sizes[place])[:, None])
    fewer = plan._replace(labels=[plan.labels[k] for k in kept], sizes=sizes, centres=centres)
    weights = sample.within * plan.sizes[sample.codes]
    return Sample(fewer, place[sample.codes], weights, sample.predictors)
