"""What an interval cannot allow for: non-response, too few values and broken assumptions."""

import math

import numpy as np

from banditfw._core.display import figure
from banditfw._core.messages import keyword, listing, quoted
from banditfw._core.types import Mask
from banditfw.sampling.basis import Basis
from banditfw.sampling.intervals import Interval
from banditfw.sampling.quantity import Quantity
from banditfw.sampling.rare import FEW

_NO_WIDTH = "no stratum's values vary, so the interval has no width. Unseen units may differ"
_OPEN_END = "there are too few values to put an end to the interval of so extreme a quantile"
_MOST_NAMED = 5


def of_the_draws(basis: Basis) -> list[str]:
    plan, sample, warnings = basis.plan, basis.sample, []
    n_whole = np.sum(basis.told.strata == plan.whole)
    if plan.whole is not None and (unseen := plan.sizes[plan.whole] - n_whole):
        warnings.append(
            f"{unseen:.0f} of the largest units, which were to be taken whole, have no value. "
            "The interval assumes that they are like the other large ones"
        )
    if lone := [quoted(sample.plan.labels[k]) for k in np.flatnonzero(sample.lone)]:
        warnings.append(
            f"one value cannot show the spread of {listing(lone, _MOST_NAMED)}. It is taken to be "
            "the widest that the sample shows, which is no guarantee"
        )
    if emptied := [
        quoted(plan.labels[k]) for k in np.flatnonzero(basis.emptied & (basis.missing > 0))
    ]:
        warnings.append(
            f"non-response left {listing(emptied, _MOST_NAMED)} with under two values. "
            "Each is pooled with a like stratum, which may bias the estimate"
        )
    if differing := [x for x in basis.contrasts if x.differs]:
        name, measure, answered, missing, _ = differing[0]
        wanted = [*basis.adjust, name] if basis.adjust else name
        warnings.append(
            f"those who answered differ in {listing(quoted(x.column) for x in differing)}: the "
            f"{measure} is {figure(answered, missing, digits=3)}, and "
            f"{figure(missing, answered, digits=3)} among the others. That may bias the estimate, "
            f"which {keyword('adjust', wanted)} corrects"
        )
    return warnings


def of_a_quantile(found: Interval) -> list[str]:
    return [] if math.isfinite(found.high - found.low) else [_OPEN_END]


def of_the_values(quantity: Quantity, rows: Mask, found: Interval) -> list[str]:
    if found.low == found.high:
        return [_NO_WIDTH]
    doubts = []
    for name, column in quantity.undeclared.items():
        values = column[rows]
        commonest = int(np.unique(values, return_counts=True)[1].max())
        if commonest > max(values.size / 2, 1) and (unusual := values.size - commonest) < FEW:
            least, most = (column.min(), column.max()) if np.ptp(column) else (0, 1)
            share = f"all but {unusual} of the" if unusual else "all"
            doubts.append(
                f"{quoted(name)} is {np.median(values):g} in {share} {values.size} draws, so the "
                f"interval cannot be trusted if other units lie outside {least:g} to {most:g}. "
                "Declare its bounds, such as 0 and 1, or for errors in amounts take an audit sample"
            )
    return doubts
