"""Turn a frame's groups, predictions and sizes into strata and planned shares of the draws."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.labels import Labels
from banditfw._core.messages import warn
from banditfw._core.types import Array, Indices
from banditfw.sampling import columns
from banditfw.sampling.plan import (
    USUAL_BUDGET,
    WHOLE,
    Plan,
    align_costs,
    certain,
    in_order,
    plain_plan,
)

MAX_STRATA = 5000
_EVEN = 0.1  # the share of the draws that ignores predicted spreads, in case they are wrong
# A unit's spread is taken to be a power of its size, or of p (1 - p). Draws start with the first.
_SIZE_POWERS = (0.75, 0, 0.25, 0.5, 1)
_VARIANCE_POWERS = (0.5, 0, 0.25)
_SKEWED = 3.0  # the skewness past which a predictor is taken for a size
_CUTS = 12  # a group is cut into at most this many strata
_DRAWS_PER_CUT = 15


class Planned(NamedTuple):
    plan: Plan
    codes: Indices  # each unit's stratum
    predictors: Array  # a row for each unit, with blanks filled in


class _Parts(NamedTuple):
    """Each group's units with a prediction, and those without."""

    groups: Labels
    blank: Any

    @property
    def keys(self) -> Indices:
        return 2 * self.groups.codes + self.blank


def plan_frame(
    frame: pd.DataFrame, *, budget: Any, strata: Any, predict: Any, size: Any, costs: Any
) -> Planned:
    checks.instance("frame", frame, pd.DataFrame, "a DataFrame")
    if not len(frame):
        raise ValueError("the frame has no rows")
    budget = None if budget is None else checks.count("budget", budget, least=2)
    if size is not None and budget is None:
        raise ValueError("size needs a budget, to tell which units to take with certainty")
    by, guides = ([columns.column(frame, x) for x in columns.listed(y)] for y in (strata, predict))
    scores, verdicts = columns.predictors(guides)
    measure = None if size is None else columns.sizes(columns.column(frame, size))
    if measure is None:
        measure, scores = _size_among(scores, budget)
    groups = columns.crossed(by + verdicts, len(frame))
    if len(groups.names) > MAX_STRATA:
        too_many = f"there are {len(groups.names)} strata, over the limit of {MAX_STRATA}"
        raise ValueError(f"{too_many}: give a column of numbers as a size or a predictor")
    if scores or measure is not None:
        plan, codes, known = _guided(groups, scores, measure, budget)
    else:
        codes, known = groups.codes, np.empty((len(frame), 0))
        labels, sizes = _distinct(list(map(_label, groups.names))), np.bincount(codes).astype(float)
        plan = plain_plan(labels, sizes, True, np.ones(sizes.size))
    mean_costs = np.bincount(codes, _unit_costs(frame, costs, by)) / plan.sizes
    plan = plan._replace(budget=budget, costs=mean_costs)
    require_budget(plan)
    return Planned(plan, codes, known)


def require_budget(plan: Plan) -> None:
    is_whole = np.arange(plan.sizes.size) == plan.whole
    needed = np.where(is_whole, plan.sizes, np.minimum(plan.sizes, 2)).sum()
    if plan.budget is not None and plan.budget < needed:
        strata = f"{plan.sizes.size} strata, which need {needed:.0f} draws"
        raise ValueError(f"a budget of {plan.budget} is too small for {strata}")


def _size_among(scores: list[Array], budget: int | None) -> tuple[Array | None, list[Array]]:
    """Split off the most skewed amount. A regression would hide the giants that the draws miss."""
    amounts = [k for k, x in enumerate(scores) if np.nanmin(x) >= 0 and np.nanmax(x) > 1]
    skews = {k: pd.Series(scores[k]).skew() for k in amounts}
    if skewed := [k for k in amounts if skews[k] > _SKEWED]:
        k = max(skewed, key=skews.__getitem__)
        if budget is not None:
            return scores[k], scores[:k] + scores[k + 1 :]
        warn(
            "a few huge units stand out in a predictor, and the interval may well miss unless they "
            "are all taken. Give a budget, so that they can be"
        )
    return None, scores


def _guided(
    groups: Labels, scores: list[Array], measure: Array | None, budget: int | None
) -> Planned:
    by_size = measure is not None
    raw = np.column_stack(scores if measure is None else [measure, *scores])
    known = np.where(np.isnan(raw), np.nanmean(raw, axis=0), raw)
    parts = _Parts(groups, np.isnan(raw[:, :1] if by_size else raw).all(axis=1))
    base, powers = _spread_model(known, by_size=by_size)
    sampled, spread = np.ones(len(raw), bool), base ** powers[0]
    if by_size and budget is not None:
        room = budget if budget >= len(raw) else budget - 2 * (np.unique(parts.keys).size + 1)
        sampled[certain(spread, budget, _EVEN)[: max(room, 0)]] = False

    order = known[:, 0] if by_size or len(scores) == 1 else _common_factor(known)
    n_draws = (budget or USUAL_BUDGET) - int(np.sum(~sampled))
    codes, labels = _cut(parts, order, _chances(spread, sampled), n_draws)
    _fill_blanks(known, np.isnan(raw), codes)
    sizes = np.bincount(codes).astype(float)
    centres = np.column_stack([np.bincount(codes, column) / sizes for column in known.T])
    shares = [np.bincount(codes, _chances(base**power, sampled)) for power in powers]
    whole, costs = None if sampled.all() else 0, np.ones(sizes.size)
    plan = Plan(labels, sizes, True, costs, centres, np.array(shares, float), whole, by_size)
    return Planned(plan, codes, known)


def _cut(
    parts: _Parts, order: Array, chance: Array, n_draws: int
) -> tuple[Indices, list[Hashable]]:
    """Cut each part, in order, into strata of equal chances. Units without one are taken whole."""
    n_cuts = min(max(n_draws // _DRAWS_PER_CUT, 2), _CUTS * len(parts.groups.names))
    codes = np.zeros(order.size, np.int64)
    labels: list[Hashable] = [] if chance.all() else [WHOLE]
    keys = pd.Series(parts.keys)[chance > 0]
    for key, members in keys.groupby(keys).groups.items():
        rows, name, is_blank = np.asarray(members), parts.groups.names[key // 2], key % 2
        wanted = 1 if is_blank else int(np.clip(round(n_cuts * chance[rows].sum()), 1, _CUTS))
        cut, ranges = _equal_parts(order[rows], chance[rows], wanted)
        codes[rows] = len(labels) + cut
        prefix = "" if name == () else f"{_label(name)}: "
        labels += [prefix + ("blank" if is_blank else text) for text in ranges]
    return codes, _distinct(labels)


def _fill_blanks(known: Array, blanks: Any, codes: Indices) -> None:
    """A blank is more like its own stratum than like the frame, which matters if that is skewed."""
    for column, blank in zip(known.T, blanks.T, strict=True):
        counts, sums = np.bincount(codes, ~blank), np.bincount(codes, column * ~blank)
        rows = blank & (counts > 0)[codes]
        column[rows] = sums[codes[rows]] / counts[codes[rows]]


def _spread_model(known: Array, *, by_size: bool) -> tuple[Array, tuple[float, ...]]:
    """Return a number for each unit, and the powers of it that its spread may follow."""
    if by_size:
        return known[:, 0] / known[:, 0].max(), _SIZE_POWERS
    if known.min() >= 0 and known.max() <= 1 and np.mean(known * (1 - known) > 0) > 0.5:
        probability = known.mean(axis=1)
        return probability * (1 - probability), _VARIANCE_POWERS
    return np.ones(len(known)), (0,)


def _chances(spread: Array, sampled: Any) -> Array:
    even, guided = sampled / max(sampled.sum(), 1), spread * sampled
    return _EVEN * even + (1 - _EVEN) * (guided / guided.sum() if guided.any() else even)


def _common_factor(known: Array) -> Array:
    """Return the first principal component, as the best guess before any value is seen."""
    sds = known.std(axis=0)
    standard = (known - known.mean(axis=0)) / np.where(sds > 0, sds, 1)
    axis = np.linalg.eigh(standard.T @ standard)[1][:, -1]
    return (standard @ axis * np.copysign(1, axis.sum())).round(9)


def _equal_parts(order: Array, chance: Array, wanted: int) -> tuple[Indices, list[str]]:
    """Return each unit's part, and each part's range. Equal values stay together."""
    values, place = np.unique(order, return_inverse=True)
    mass = np.bincount(place, chance)
    part = ((mass.cumsum() - mass / 2) / mass.sum() * wanted).astype(int)
    part = np.arange(values.size) if values.size <= wanted else np.minimum(part, wanted - 1)
    _, first, part = np.unique(part, return_index=True, return_inverse=True)
    ends = zip(values[first], values[np.append(first[1:], 0) - 1], strict=True)
    return part[place], [f"{a:.6g}" if a == b else f"{a:.6g} to {b:.6g}" for a, b in ends]


def _unit_costs(frame: pd.DataFrame, costs: Any, by: list[pd.Series]) -> Array:
    if costs is None:
        return np.ones(len(frame))
    if isinstance(costs, str):
        return checks.positive_vector(costs, columns.numbers(columns.column(frame, costs)))
    if not by:
        raise ValueError("without strata, costs must be the name of a column")
    codes, names = columns.crossed(by, len(frame))
    return align_costs(costs, names, in_order(names))[codes]


def _label(name: Hashable) -> Hashable:
    """Return a label that a file can hold."""
    if isinstance(name, tuple):
        return ", ".join(map(str, name)) or "all"
    is_whole = isinstance(name, int) or (isinstance(name, float) and name.is_integer())
    return name if is_whole else str(name)


def _distinct(labels: list[Hashable]) -> list[Hashable]:
    if len(set(labels)) == len(labels):
        return labels
    return [f"{label} ({k + 1})" for k, label in enumerate(labels)]
