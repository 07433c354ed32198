"""Stratification: from groups, predictions and sizes to strata and planned shares."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.labels import Labels
from banditfw._core.messages import figure, span
from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling import columns, tuning
from banditfw.sampling.columns import few_far_out, heaped_zeros
from banditfw.sampling.design.plan import (
    WHOLE,
    Plan,
    align_costs,
    certain,
    in_order,
    plain_plan,
    probabilities,
)

MAX_STRATA = 5000
_BLANK, _ZERO = 1, 2  # the kinds of unit besides the ordinary one, 0


class Planned(NamedTuple):
    plan: Plan
    codes: Indices  # each unit's stratum
    predictors: Array  # a row for each unit, with blanks filled in


class _Cells(NamedTuple):
    """Groups, each split into ordinary units, those with a blank, and those with a size of 0."""

    groups: Labels
    kinds: Indices

    @property
    def keys(self) -> Indices:
        return 3 * self.groups.codes + self.kinds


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
    if size is not None:
        scores[size] = columns.sizes(columns.column(frame, size))
    groups = columns.crossed(by + verdicts, len(frame))
    if len(groups.names) > MAX_STRATA:
        too_many = f"there are {len(groups.names)} strata, over the limit of {MAX_STRATA}"
        raise ValueError(f"{too_many}: give a column of numbers as a size or a predictor")
    if scores:
        plan, codes, known = _guided(groups, scores, size, budget or tuning.DESIGN.usual_budget)
    else:
        codes, known = groups.codes, np.empty((len(frame), 0))
        labels = _distinct(list(map(_label, groups.names)))
        sizes = np.bincount(codes).astype(float)
        plan = plain_plan(labels, sizes, True, np.ones(sizes.size))
    mean_costs = np.bincount(codes, _unit_costs(frame, costs, by)) / plan.sizes
    return Planned(plan._replace(budget=budget, costs=mean_costs).checked(), codes, known)


def _size_among(scores: dict[Hashable, Array], outliers: dict[Hashable, Mask]) -> Hashable:
    """Name the most skewed amount, if any. Regression alone would miss its rare large units."""
    usual = {name: pd.Series(x[~outliers[name]]) for name, x in scores.items()}
    skews: Any = {name: x.skew() for name, x in usual.items() if x.min() >= 0 and x.max() > 1}
    return max(
        (name for name in skews if skews[name] > tuning.DESIGN.size_skewness),
        key=skews.get,
        default=None,
    )


def _guided(groups: Labels, scores: dict[Hashable, Array], size: Hashable, budget: int) -> Planned:
    """Take the largest and the most extreme units whole, and cut the rest into strata."""
    tuned = tuning.DESIGN
    outliers = {
        name: few_far_out(x, budget // tuned.draws_per_outlier) for name, x in scores.items()
    }
    size = _size_among(scores, outliers) if size is None else size
    by_size, names = size is not None, sorted(scores, key=lambda name: name != size)
    raw = np.column_stack([scores[name] for name in names])
    is_outlier = np.logical_or.reduce(list(outliers.values()))
    known = np.where(np.isnan(raw), np.nanmean(raw, axis=0), raw)
    kinds = _BLANK * np.isnan(raw[:, :1] if by_size else raw).all(axis=1)
    cells = _Cells(groups, kinds + _ZERO * (heaped_zeros(raw[:, 0]) & by_size))
    clipped = np.clip(known, known[~is_outlier].min(axis=0), known[~is_outlier].max(axis=0))
    base, powers = _variance_model(known if by_size else clipped, by_size=by_size)

    sampled = np.ones(len(raw), bool)
    wanted = np.flatnonzero(is_outlier)[: budget // tuned.draws_per_outlier]
    if by_size:
        wanted = pd.unique(np.append(certain(base ** powers[0], budget, tuned.even_share), wanted))
    room = budget if budget >= len(raw) else budget - 2 * (np.unique(cells.keys).size + 1)
    sampled[wanted[: max(room, 0)]] = False

    order = pd.Series(known[:, 0], name=names[0])
    if not by_size and len(names) > 1:
        order = pd.Series(_common_factor(clipped))
    n_draws = budget - int(np.sum(~sampled))
    chances = partial(_inclusion_shares, base, powers, sampled, (cells.kinds > 0) & by_size)
    codes, labels = _cut(cells, order, next(chances()), n_draws, by_size=by_size)
    _fill_blanks(known, np.isnan(raw), codes)
    sizes = np.bincount(codes).astype(float)
    centres = np.column_stack([np.bincount(codes, column) / sizes for column in known.T])
    shares = [np.bincount(codes, x) for x in chances()]
    whole = None if sampled.all() else 0
    costs = np.ones(sizes.size)
    plan = Plan(labels, sizes, True, costs, centres, np.array(shares, float), whole, by_size)
    return Planned(plan, codes, known)


def _cut(
    cells: _Cells, order: pd.Series, chance: Array, n_draws: int, *, by_size: bool
) -> tuple[Indices, list[Hashable]]:
    """Cut each cell, in order, into strata with equal numbers of expected draws.

    Units whose `chance` is 0 are not drawn, but taken whole.
    """
    tuned = tuning.DESIGN
    n_cuts = min(
        max(n_draws // tuned.draws_per_stratum, 2), tuned.max_strata * len(cells.groups.names)
    )
    codes = np.zeros(order.size, np.int64)
    labels: list[Hashable] = [] if chance.all() else [WHOLE]
    keys = pd.Series(cells.keys)[chance > 0]
    for key, members in keys.groupby(keys).groups.items():
        rows, name, is_blank = np.asarray(members), cells.groups.names[key // 3], key % 3 == _BLANK
        share = chance[rows].sum()
        # However small a group, its large units must not be left to the chance of its small ones.
        least = (
            min(int(n_draws * share) // tuned.min_size_draws, tuned.min_size_strata)
            if by_size
            else 1
        )
        wanted = (
            1 if is_blank else int(np.clip(round(n_cuts * share), max(least, 1), tuned.max_strata))
        )
        cut, ends = _equal_parts(order.to_numpy()[rows], chance[rows], wanted)
        codes[rows] = len(labels) + cut
        texts = [f"no {order.name or 'prediction'}"] if is_blank else _ranges(order.name, ends)
        labels += [text if name == () else f"{_label(name)}: {text}" for text in texts]
    return codes, _distinct(labels)


def _ranges(name: Hashable, ends: list[tuple[float, float]]) -> list[str]:
    """Label strata by their ranges of a column, or by rank if several predictors were blended."""
    if name is None:
        return [f"predictions, band {k + 1} of {len(ends)}" for k in range(len(ends))]
    return [f"{name} {figure(low) if low == high else span((low, high))}" for low, high in ends]


def _fill_blanks(known: Array, blanks: Any, codes: Indices) -> None:
    """Impute each blank by its stratum's mean, since a skewed frame's mean may be far off."""
    for column, blank in zip(known.T, blanks.T, strict=True):
        counts, sums = np.bincount(codes, ~blank), np.bincount(codes, column * ~blank)
        rows = blank & (counts > 0)[codes]
        column[rows] = sums[codes[rows]] / counts[codes[rows]]


def _variance_model(known: Array, *, by_size: bool) -> tuple[Array, tuple[float, ...]]:
    """Return a number for each unit, and the powers of it that its sd may follow."""
    if by_size:
        return np.maximum(known[:, 0], 0) / known[:, 0].max(), tuning.DESIGN.size_powers
    if (probability := probabilities(known)) is not None:
        return probability * (1 - probability), tuning.DESIGN.variance_powers
    return np.ones(len(known)), (0,)


def _inclusion_shares(
    base: Array, powers: tuple[float, ...], sampled: Mask, is_unsized: Mask
) -> Iterator[Array]:
    """Yield each unit's share of the draws under each plan that the results may choose from."""
    tuned = tuning.DESIGN
    even, is_unsized = sampled / max(sampled.sum(), 1), is_unsized & sampled
    for is_cautious in (True, False) if is_unsized.any() else (False,):
        for power in powers:
            spread = base**power * sampled
            if is_cautious and (others := spread[~is_unsized].sum()):
                most = (
                    others
                    * tuned.max_unsized_share
                    / (1 - tuned.max_unsized_share)
                    / is_unsized.sum()
                )
                cautious = min(
                    tuned.unsized_sd * np.mean(base[~is_unsized] ** 2) ** (power / 2), most
                )
                spread = np.where(is_unsized, np.maximum(spread, cautious), spread)
            yield tuned.even_share * even + (1 - tuned.even_share) * (
                spread / spread.sum() if spread.any() else even
            )


def _common_factor(known: Array) -> Array:
    """Return the first principal component, as the best guess before any value is seen."""
    sds = known.std(axis=0)
    standard = (known - known.mean(axis=0)) / np.where(sds > 0, sds, 1)
    axis = np.linalg.eigh(standard.T @ standard)[1][:, -1]
    return (standard @ axis * np.copysign(1, axis.sum())).round(9)


def _equal_parts(order: Array, chance: Array, wanted: int) -> tuple[Indices, list[Any]]:
    """Return each unit's part, and each part's range. Equal values stay together."""
    values, place = np.unique(order, return_inverse=True)
    mass = np.bincount(place, chance)
    part = ((mass.cumsum() - mass / 2) / mass.sum() * wanted).astype(int)
    part = np.arange(values.size) if values.size <= wanted else np.minimum(part, wanted - 1)
    _, first, part = np.unique(part, return_index=True, return_inverse=True)
    ends = zip(values[first], values[np.append(first[1:], 0) - 1], strict=True)
    return part[place], list(ends)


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
