"""Fixed designs: how many draws a job takes, where to cut strata, and how to allocate."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, ndtri

from banditfw._core import checks
from banditfw._core.alignment import labels_of, matched
from banditfw._core.messages import keyword
from banditfw._core.types import Array, Indices
from banditfw.sampling.design.plan import lined_up, split_mapping

MAX_AUDIT = 100_000
_BINS = 2000
_ROUNDING = 1 + 1e-12


def sample_size(
    half_width: float,
    *,
    sd: float | None = None,
    proportion: float | None = None,
    population: int | None = None,
    level: float = 0.95,
) -> int:
    """Return the simple random draws that estimate a mean to within a margin, by Cochran's formula.

    Strata, a size or predictions usually need fewer: give the `sd` of what they leave unexplained.
    Divide by the response rate that you expect.

    Args:
        half_width: The margin on either side of the estimate, in the outcome's units.
        sd: The outcome's standard deviation, from a pilot or from last year.
        proportion: Or, for a share, about what it is. 0.5 is the safe choice.
        population: The number of units, if the sample would be a fair part of them.
        level: The confidence level.

    Examples:
        >>> bfw.sample_size(0.05, proportion=0.5), bfw.sample_size(2, sd=15, population=1000)
        (385, 178)
    """
    margin = checks.positive("half_width", half_width)
    level = checks.probability("level", level)
    size = math.inf if population is None else checks.count("population", population)
    if (sd is None) == (proportion is None):
        raise ValueError("give either sd, or for a share its proportion; 0.5 is the safe one")
    if proportion is None:
        spread, spare = checks.positive("sd", sd), 0
    else:
        share = checks.probability("proportion", proportion)
        spread, spare = math.sqrt(share * (1 - share)), 1
        if margin >= 1:
            raise ValueError(f"a share's half_width is a share too, such as 0.03, not {margin:g}")
    endless = float(ndtri((1 + level) / 2) * spread / margin) ** 2
    return int(min(max(math.ceil(endless / (1 + (endless - spare) / size)), 2), size))


def audit_size(tolerable: float, *, expected: float = 0.0, level: float = 0.95) -> int:
    """Return the items to examine, so that an audit passes if it finds the expected errors.

    As in the binomial tables of audit guides, the expected number of errors is rounded up.

    Args:
        tolerable: The tolerable misstatement, as a share of the book total.
        expected: The misstatement that you expect, likewise.
        level: The confidence level of the bound.

    Examples:
        >>> bfw.audit_size(0.05), bfw.audit_size(0.01), bfw.audit_size(0.05, expected=0.01)
        (59, 299, 93)
    """
    limit = checks.probability("tolerable", tolerable)
    rate = checks.non_negative("expected", expected)
    risk = 1 - checks.probability("level", level)
    if rate >= limit:
        raise ValueError(
            f"{keyword('expected')} must be below {keyword('tolerable')}, or no audit can pass"
        )
    sizes = np.arange(2, MAX_AUDIT + 1)
    errors = np.ceil((sizes * rate).round(9)).astype(np.int64)
    if not (enough := bdtr(errors, sizes, limit) <= risk).any():
        shares = f"a tolerable {limit:.4%} and an expected {rate:.4%}"
        raise ValueError(f"{shares} would take over {MAX_AUDIT:,} items")
    return int(sizes[enough.argmax()])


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
    numbers = checks.vector("values", values)
    wanted = checks.count("n_strata", n_strata)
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


def optimal_allocation(
    sizes: ArrayLike,
    sds: ArrayLike,
    *,
    n: float | None = None,
    budget: float | None = None,
    costs: ArrayLike | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    integer: bool = False,
) -> NDArray[Any]:
    """Return the draws for each stratum that minimise sum (size_k sd_k)^2 / n_k.

    Without bounds and costs this is Neyman's allocation. The result is in the order of `sizes`. If
    that is a mapping or a pandas Series, other such arguments are matched to it by label.

    Args:
        sizes: Each stratum's number of units, or its share of the population.
        sds: Each stratum's standard deviation.
        n: The number of draws in all. Give this or `budget`.
        budget: The most that the draws may cost.
        costs: The cost of a draw from each stratum, with `budget`.
        lower: The fewest draws, for all strata or for each. The default is 0, or 1 with `integer`.
        upper: The most draws. By default, sizes that are whole numbers are the caps.
        integer: Return the exact optimum in whole numbers.

    Examples:
        >>> bfw.optimal_allocation([800, 200], [1, 6], n=100)
        array([40., 60.])
        >>> bfw.optimal_allocation([800, 200], [1, 6], budget=100, costs=[1, 9], integer=True)
        array([19,  9])
    """
    labels, size = split_mapping("sizes", sizes)
    named: dict[str, Any] = {"sds": sds, "costs": costs, "lower": lower, "upper": upper}
    if hasattr(sizes, "items"):
        named = {name: lined_up(name, x, labels) for name, x in named.items()}
    else:
        order = labels_of(*named.values())
        named = {name: matched(name, x, order, "an earlier argument") for name, x in named.items()}
    sds, costs, lower, upper = named.values()
    sd = checks.vector("sds", sds, size.size)
    checks.require("sds", sd, sd >= 0, "not be negative")
    if (n is None) == (budget is None) or (n is not None and costs is not None):
        raise ValueError("give either n, or budget with costs")
    name, given = ("n", n) if budget is None else ("budget", budget)
    total = checks.count(name, given) if integer and name == "n" else checks.positive(name, given)
    cost = checks.positive_vector("costs", 1 if costs is None else costs, size.size)
    low, high = _bounds(size, lower, upper, total / cost, integer)
    if cost @ low > total * _ROUNDING:
        raise ValueError(f"{name} is {total:g}, but the lower bounds need {cost @ low:g}")
    if name == "n" and high.sum() * _ROUNDING < total:
        caps = "sizes" if upper is None else "upper bounds"
        raise ValueError(f"n is {total:g}, but the {caps} allow only {high.sum():g} draws")

    # Strata that do not vary get only what the others cannot take, in proportion to their size.
    draws = low.copy()
    for group, spread in ((sd > 0, size * sd), (sd == 0, size)):
        if group.any():
            left = total - float(cost[~group] @ draws[~group])
            problem = spread[group] / spread[group].max(), cost[group], low[group], high[group]
            solve = _in_whole_numbers if integer else _in_real_numbers
            draws[group] = solve(*problem, left)[0]
    return draws.astype(np.int64) if integer else draws


def _bounds(
    size: Array, lower: Any, upper: Any, affordable: Array, integer: bool
) -> tuple[Array, Array]:
    low = checks.vector("lower", 0 if lower is None else lower, size.size)
    checks.require("lower", low, low >= 0, "not be negative")
    if upper is None:
        upper = size if (size % 1 == 0).all() else np.inf
    caps = np.minimum(checks.numbers("upper", upper), 2 * (affordable.max() + low.max()))
    high = checks.vector("upper", caps, size.size)
    if integer:
        low, high = np.maximum(np.ceil(low), 1), np.floor(high)
    checks.require("lower", low, low <= high, "not be above upper, or the stratum's size")
    return low, high


def _in_real_numbers(
    spread: Array, cost: Array, low: Array, high: Array, total: float
) -> tuple[Array, float]:
    """Return clip(scale spread/sqrt(cost)) for the scale that spends the total, and that scale."""
    rate = spread / np.sqrt(cost)
    knots = np.unique(np.concatenate([low / rate, high / rate]))
    spent = [cost @ np.clip(knot * rate, low, high) for knot in knots]
    scale = float(np.interp(total, spent, knots))
    return np.clip(scale * rate, low, high), scale


def _in_whole_numbers(
    spread: Array, cost: Array, low: Array, high: Array, total: float
) -> tuple[Array, float]:
    """Solve the knapsack by dynamic programming, among the counts that its Lagrangian allows."""
    real, scale = _in_real_numbers(spread, cost, low, high, total)
    square, price, total = spread**2, scale**-2, total * _ROUNDING

    def fill_up(draws: Array) -> Array:
        while (fits := (draws < high) & (cost @ draws + cost <= total)).any():
            draws[(fits * square / (draws * (draws + 1) * cost)).argmax()] += 1
        return draws

    def priced(k: Any, draws: Any) -> Any:
        return square[k] / draws + price * cost[k] * draws

    # No better solution can waste more than the greedy one does, in one stratum or in all.
    every, greedy = slice(None), fill_up(np.floor(real))
    floor = np.minimum(priced(every, np.floor(real)), priced(every, np.ceil(real)))
    variance = (square / greedy).sum()
    allowed = variance + price * total - floor.sum() + 1e-12 * (variance + floor.sum())
    spent, waste, choices = np.zeros(1), np.zeros(1), []
    for k in range(spread.size):
        ceiling, slope = floor[k] + allowed, price * cost[k]
        half = np.sqrt(max(ceiling**2 - 4 * slope * square[k], 0))
        ends = np.clip((ceiling + np.array([-half, half])) / (2 * slope), low[k], high[k])
        options = np.arange(np.floor(ends[0]), np.ceil(ends[1]) + 1)
        spent = (spent[:, None] + cost[k] * options).ravel()
        waste = (waste[:, None] + priced(k, options) - floor[k]).ravel()
        (kept,) = np.nonzero((waste <= allowed) & (spent <= total))
        merit = waste - price * spent  # the variance so far, less a constant
        kept = kept[np.lexsort((merit[kept], spent[kept]))]
        kept = kept[merit[kept] < np.r_[np.inf, np.minimum.accumulate(merit[kept])[:-1]]]
        spent, waste = spent[kept], waste[kept]
        choices.append((options[kept % options.size], kept // options.size))
    draws, state = np.empty(spread.size), spent.size - 1
    for k, (counts, parents) in reversed(list(enumerate(choices))):
        draws[k], state = counts[state], parents[state]
    return fill_up(draws), scale
