"""The best fixed design, when the strata's spreads are known."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from banditfw._core import checks
from banditfw._core.alignment import labels_of, matched
from banditfw._core.types import Array
from banditfw.sampling.plan import lined_up, split_mapping

_ROUNDING = 1 + 1e-12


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
