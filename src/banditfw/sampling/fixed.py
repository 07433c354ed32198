"""Fixed designs: cut strata beforehand, and estimate from a sample that was drawn elsewhere."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import matched_rows
from banditfw._core.labels import encode
from banditfw._core.types import Array, Indices
from banditfw.sampling.draws import VALUE, DrawColumns, Draws
from banditfw.sampling.estimate import Estimate, announced
from banditfw.sampling.plan import lined_up, plain_plan, split_mapping
from banditfw.sampling.population import FramePopulation
from banditfw.sampling.quantity import check_bounds, require_within
from banditfw.sampling.questions import Inquiry, Results

_BINS = 2000


def stratify(values: ArrayLike, n_strata: int) -> Indices:
    """Label each value with a stratum, from 0 for the smallest values.

    The cuts lie at equal steps of the cumulative square root of a histogram (Dalenius and
    Hodges), which gives rare large units strata of their own. No stratum is empty, so fewer
    distinct values than `n_strata` give fewer strata.

    Args:
        values: A number that is known for every unit and goes with the outcome, such as its size.
        n_strata: The number of strata.

    Examples:
        >>> turnover = np.random.default_rng(0).lognormal(0, 1.5, 10_000)
        >>> sizes = np.bincount(bfw.stratify(turnover, 4))
        >>> bool(sizes[0] > 10 * sizes[3])
        True
    """
    numbers, wanted = checks.vector("values", values), checks.count("n_strata", n_strata)
    strata = [np.sort(numbers)]
    while len(strata) < wanted:
        # Few full bins give too few cuts; bin again within the stratum that adds most error.
        error = [part.size * part.std() if part[0] < part[-1] else -1 for part in strata]
        worst = int(np.argmax(error))
        if error[worst] < 0:
            break
        strata[worst : worst + 1] = _cut(strata[worst], wanted - len(strata) + 1)
    return np.searchsorted([part[0] for part in strata[1:]], numbers, side="right")


def _cut(ordered: Array, n_parts: int) -> list[Array]:
    """Split sorted values that are not all equal into at least 2 parts and at most `n_parts`."""
    position = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    counts = np.bincount(np.minimum(position * _BINS, _BINS - 1).astype(np.int64))
    counts = counts[counts > 0]
    mass, n_parts = np.sqrt(counts).cumsum(), min(n_parts, _BINS)
    steps = mass[-1] * np.arange(1, n_parts) / n_parts
    nearest = np.unique(abs(mass[:-1] - steps[:, None]).argmin(axis=1))
    return np.split(ordered, counts.cumsum()[nearest])


def stratified_estimate(
    values: ArrayLike,
    labels: Any,
    sizes: Any,
    *,
    level: float = 0.95,
    bounds: tuple[float, float] | None = None,
    quantile: float | None = None,
) -> Estimate:
    """Estimate a mean from a fixed design: a simple random sample within each stratum.

    A stratum with one value gets a cautious variance, and a warning.

    Args:
        values: The sampled values.
        labels: The stratum of each.
        sizes: A mapping from each stratum's label to its number of units in the population.
        level: The confidence level of the interval.
        bounds: The least and the greatest value that a unit can have, if they are known.
        quantile: Estimate this quantile in place of the mean, such as 0.5 for the median.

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
    if (drawn > counts).any():
        k = (drawn > counts).argmax()
        problem = f"has {drawn[k]} values, but a size of {counts[k]:g}"
        raise ValueError(f"the stratum {names[k]!r} {problem}")
    require_within(declared := check_bounds(bounds), {VALUE: numbers})
    told = DrawColumns(codes, np.ones(codes.size), np.arange(codes.size), numbers[:, None])
    plan = plain_plan(names, counts, True, np.ones(counts.size))
    results = Results(plan, Draws(), FramePopulation(), declared, fixed=told)
    return announced(results.estimate(level, Inquiry(quantile=quantile)))
