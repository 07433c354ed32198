"""Answer a question from the table of draws: a mean, a difference or a ratio, perhaps in part."""

from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.naming import nearest, quoted
from banditfw._core.types import Array, Mask
from banditfw.allocation.sampling.bounds import Bounds, Pair, bounds_of
from banditfw.allocation.sampling.draws import VALUE, Draws, Told
from banditfw.allocation.sampling.estimate import Estimate
from banditfw.allocation.sampling.intervals import FEW, Evidence, Interval, interval, n_unusual
from banditfw.allocation.sampling.plan import Plan
from banditfw.allocation.sampling.sample import Sample, TooFewValues


class SubGroup(NamedTuple):
    name: str
    members: Mask  # among the told draws
    size: int  # in the frame


class Results:
    """The told draws of a plan. `predictors` has a row for each."""

    def __init__(
        self, plan: Plan, draws: Draws, told: Told, predictors: Array, bounds: Bounds
    ) -> None:
        self._columns = dict(zip(draws.outcomes or (VALUE,), told.values.T, strict=True))
        self._pending, self._missing = (
            draws.count(s, plan.sizes.size) for s in ("pending", "missing")
        )
        self._bounds, self._warnings = bounds, []
        self.sample = Sample(plan, told.strata, told.weights, predictors)
        if plan.whole is not None and (
            unseen := plan.sizes[plan.whole] - self.sample.n[plan.whole]
        ):
            self._warnings.append(
                f"{unseen:.0f} of the largest units, which were to be taken whole, have no value. "
                "The interval assumes that they are like the other large ones"
            )

    def strata(self, outcome: str | None = None) -> Any:
        return self.sample.describe(self._column(outcome)[1], self._pending, self._missing)

    def estimate(
        self,
        level: float,
        *,
        outcome: str | None = None,
        difference: Any = None,
        ratio: Any = None,
        group: SubGroup | None = None,
    ) -> Estimate:
        level, sample = checks.probability("level", level), self.sample
        if sum(question is not None for question in (outcome, difference, ratio)) > 1:
            raise ValueError("give only one of outcome, difference and ratio")
        sample.require_enough()
        pair = _pair("ratio", ratio) or _pair("difference", difference)
        named = [self._column(name) for name in pair or [outcome]]
        members = np.ones(sample.codes.size, bool) if group is None else group.members
        if group is not None and members.sum() < max(min(2, group.size), 1):
            count = "one draw, and needs two" if members.any() else "no draws"
            raise TooFewValues(f"the sub-group {group.name} has {count}")

        values, under, bounds = named[0][1], members.astype(float), self._range(*named[0])
        if difference is not None:
            values, other = values - named[1][1], self._range(*named[1])
            bounds = bounds[0] - other[1], bounds[1] - other[0]
        known = [bounds_of(self._bounds, name) for name, _ in named]
        if ratio is not None:
            under = under * named[1][1]
            if not sample.unit_weights @ under:
                raise TooFewValues(f"the ratio divides by {quoted(named[1][0])}, whose total is 0")
        trusted = ratio is None and (difference is not None or known[0] or not np.ptp(values))
        bounded = bounds if trusted and bounds[0] < bounds[1] else None
        evidence = _evidence(
            sample, values * members, under, bounded, ratio is not None or group is not None
        )
        found = interval(sample, evidence, level)
        mean, ends = evidence.mean, (found.low, found.high)
        if group is not None and members.sum() == group.size:
            mean = float(values[members].sum() / under.sum())
            found, ends = Interval(mean, mean, 0.0, False), (mean, mean)
        if ratio is None and all(known):
            mean, *clipped = np.clip([mean, *ends], *bounds).tolist()
            ends = clipped[0], clipped[1]

        warnings = list(self._warnings)
        if found.heavy_tailed and not all(known):
            warnings.append(_HEAVY)
        uncertain = (
            members
            & (sample.taken[sample.codes] < 1)
            & (group is None or members.sum() < group.size)
        )
        for (name, column), declared in zip(named, known, strict=True):
            if not declared and uncertain.any() and not (ratio and name == named[1][0]):
                warnings += _doubts(name, column[uncertain], ends[0] == ends[1])
        total = (None, None) if ratio is not None else self._total(mean, ends, values, group, level)
        strata = sample.describe(values, self._pending, self._missing)
        return Estimate(mean, found.std_error, ends, strata, *total, tuple(dict.fromkeys(warnings)))

    def _total(
        self, mean: float, ends: Pair, values: Array, group: SubGroup | None, level: float
    ) -> tuple[float | None, Pair | None]:
        """Where units differ in size, a sub-group's count is too weak a guide to scale by."""
        sample, plan = self.sample, self.sample.plan
        if not plan.finite:
            return None, None
        size = float(plan.sizes.sum())
        if group is not None and plan.by_size and group.members.sum() < group.size:
            evidence = _evidence(sample, values * group.members, np.ones(values.size), None, False)
            mean, ends = evidence.mean, interval(sample, evidence, level)[:2]
        elif group is not None:
            size = group.size
        return mean * size, (ends[0] * size, ends[1] * size)

    def _column(self, name: Any) -> tuple[str, Array]:
        name = next(iter(self._columns)) if name is None else name
        if not isinstance(name, str) or name not in self._columns:
            raise ValueError(f"there is no outcome {quoted(name)}: {nearest(name, self._columns)}")
        return name, self._columns[name]

    def _range(self, name: str, values: Array) -> Pair:
        """Values that are all 0, or all 1, have no scale of their own. A warning says so."""
        least, most = float(values.min()), float(values.max())
        unit = least == most and least in (0, 1)
        return bounds_of(self._bounds, name) or ((0.0, 1.0) if unit else (least, most))


_HEAVY = (
    "rare huge values within a stratum make this interval unsafe: it may well miss. "
    "Give a measure of size, or cut the strata more finely"
)


def _evidence(
    sample: Sample, over: Array, under: Array, bounds: Pair | None, is_ratio: bool
) -> Evidence:
    """Linearise the ratio of two weighted sums."""
    weights, sizes = sample.unit_weights, sample.plan.sizes
    influence = weights * under / (weights @ under)
    values = over / np.where(under == 0, 1, under)
    if not is_ratio:
        mean = float(sizes / sizes.sum() @ sample.means(over, weights))
        mean = mean if np.ptp(over) else float(over[0])
        return Evidence(mean, sample.residuals(over), values, influence, bounds, False)
    mean = float(weights @ over / (weights @ under))
    if over[under == 0].any():  # then it is no mean of the rows' own ratios
        values = over - mean * under
        values, influence = (
            mean + values / np.average(under, weights=weights),
            weights / weights.sum(),
        )
    elif not np.ptp(values[under != 0]):
        mean = float(values[under != 0][0])
    residuals = sample.residuals(over - mean * under) * sizes.sum() / (weights @ under)
    return Evidence(mean, residuals, values, influence, bounds, True)


def _pair(name: str, given: Any) -> Any:
    if given is not None and (not isinstance(given, list | tuple) or len(given) != 2):
        raise ValueError(
            f"{name} must name two outcomes, such as ('new', 'old'), not {quoted(given)}"
        )
    return given


def _doubts(name: str, values: Array, no_width: bool) -> list[str]:
    unusual = n_unusual(values)
    advice = "Declare its bounds, such as 0 and 1, or for errors in amounts take an audit sample"
    if no_width:
        return ["no stratum's values vary, so the interval has no width. Unseen units may differ"]
    if unusual is None or unusual >= FEW:
        return []
    usual, (least, most) = np.median(values), (values.min(), values.max()) if unusual else (0, 1)
    share = f"all but {unusual} of the" if unusual else "all"
    return [
        f"{quoted(name)} is {usual:g} in {share} {values.size} draws, so the interval cannot be "
        f"trusted if unseen units may lie outside {least:g} to {most:g}. {advice}"
    ]
