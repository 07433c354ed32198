"""Estimate from a sample that was drawn elsewhere."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import matched_rows
from banditfw._core.labels import encode
from banditfw.allocation.sampling.bounds import check_bounds, require_within
from banditfw.allocation.sampling.by_stratum import lined_up, split_mapping
from banditfw.allocation.sampling.draws import VALUE, Draws, Told
from banditfw.allocation.sampling.estimate import Estimate, announced
from banditfw.allocation.sampling.plan import plain_plan
from banditfw.allocation.sampling.questions import Results


def stratified_estimate(
    values: ArrayLike,
    labels: Any,
    sizes: Any,
    *,
    level: float = 0.95,
    bounds: tuple[float, float] | None = None,
) -> Estimate:
    """Estimate a mean from a fixed design: a simple random sample within each stratum.

    A stratum with one value gets a cautious variance, and a warning.

    Args:
        values: The sampled values.
        labels: The stratum of each.
        sizes: A mapping from each stratum's label to its number of units in the population.
        level: The confidence level of the interval.
        bounds: The least and the greatest value that a unit can have, if they are known.

    Examples:
        >>> bfw.stratified_estimate([0, 1, 1, 1], list("aabb"), {"a": 500, "b": 500}).mean
        0.75
    """
    numbers = checks.vector("values", values)
    codes, seen = encode(matched_rows("labels", labels, values, "values"))
    if codes.size != numbers.size:
        raise ValueError(f"there are {numbers.size} values, but {codes.size} labels")
    names, counts = split_mapping("sizes", sizes)
    position = {name: k for k, name in enumerate(names)}
    codes = np.array(lined_up("sizes", position, seen))[codes]
    drawn = np.bincount(codes, minlength=counts.size)
    for k in np.flatnonzero(drawn > counts)[:1]:
        raise ValueError(
            f"the stratum {names[k]!r} has {drawn[k]} values, but a size of {counts[k]:g}"
        )
    require_within(declared := check_bounds(bounds), {VALUE: numbers})
    told = Told(codes, np.ones(codes.size), np.arange(codes.size), numbers[:, None])
    plan = plain_plan(names, counts, True, np.ones(counts.size))
    return announced(
        Results(plan, Draws(), told, np.empty((codes.size, 0)), declared, lone=True).estimate(level)
    )
