"""What a question asks for, as the ratio of two sums over the population."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import nearest, quoted
from banditfw._core.types import Array, Mask
from banditfw.sampling.intervals import Linearised
from banditfw.sampling.sample import Sample, TooFewValues

Pair: TypeAlias = tuple[float, float]
Bounds: TypeAlias = Pair | Mapping[str, Pair] | None  # one pair stands for every outcome


def check_bounds(bounds: Any) -> Bounds:
    if isinstance(bounds, Mapping):
        return {name: check_pair(pair) for name, pair in bounds.items()}
    return None if bounds is None else check_pair(bounds)


def check_pair(bounds: Any) -> Pair:
    low, high = map(float, checks.finite_array("bounds", bounds, (2,)))
    if low >= high:
        raise ValueError(f"bounds must be (low, high) with low below high, not {bounds}")
    return low, high


def bounds_of(bounds: Bounds, outcome: str) -> Pair | None:
    return bounds.get(outcome) if isinstance(bounds, Mapping) else bounds


def require_within(bounds: Bounds, values: Mapping[str, Iterable[float]]) -> None:
    if isinstance(bounds, Mapping) and (stray := [name for name in bounds if name not in values]):
        hint = nearest(stray[0], values)
        raise ValueError(f"{quoted(stray[0])} has bounds, but is no outcome: {hint}")
    for name, numbers in values.items():
        if (pair := bounds_of(bounds, name)) is None:
            continue
        least, most = pair
        if outside := [x for x in numbers if not least <= x <= most]:
            raise ValueError(f"{name} {outside[0]:g} is outside the bounds {least:g} to {most:g}")


class Quantity(NamedTuple):
    over: Array  # the numerator's terms
    under: Array | None  # the denominator's terms; None for a mean
    limits: Pair | None  # declared bounds imply these, and the interval is clipped to them
    extremes: Pair | None  # the interval allows for values out to these; None takes those seen
    undeclared: dict[str, Array]  # the outcomes in `over` that have no bounds

    def evidence(self, sample: Sample, members: Mask | None = None) -> Linearised:
        """Linearise it, for the whole population or for some members."""
        weights, sizes = sample.unit_weights, sample.plan.sizes
        if self.under is None and members is None:
            mean = float(sizes / sizes.sum() @ sample.means(self.over, weights))
            mean = mean if np.ptp(self.over) else float(self.over[0])
            residuals, extremes = sample.residuals(self.over), self._extremes(self.over)
            return Linearised(mean, residuals, self.over, weights / weights.sum(), extremes, False)
        inside = np.ones(weights.size) if members is None else members
        over, under = self.over * inside, (1.0 if self.under is None else self.under) * inside
        if not (total := weights @ under):
            raise TooFewValues("the ratio divides by an outcome whose total is 0")
        mean, counted = float(weights @ over / total), under != 0
        values, influence = over / np.where(counted, under, 1), weights * under / total
        if over[~counted].any():  # then the estimate is not a weighted mean of the rows' ratios
            influence = weights * inside / (weights @ inside)
            values = mean + (over - mean * under) * (weights @ inside) / total
        elif not np.ptp(values[counted]):
            mean = float(values[counted][0])
        residuals = sample.residuals(over - mean * under) * sizes.sum() / total
        extremes = self._extremes(values[influence != 0])
        return Linearised(mean, residuals, values, influence, extremes, True)

    def zero_outside(self, members: Mask) -> "Quantity":
        """Return the quantity whose total is that of these members."""
        ends = self._extremes(self.over[members])
        extremes = ends and (min(ends[0], 0.0), max(ends[1], 0.0))
        return self._replace(over=self.over * members, extremes=extremes)

    def _extremes(self, values: Array) -> Pair | None:
        """Values that are all alike have no range of their own, so they borrow one."""
        if self.extremes or np.ptp(values):
            return self.extremes
        least, most = _range(self.over if self.under is None else values)
        return (least, most) if least < most else None


def read_quantity(
    columns: dict[str, Array],
    bounds: Bounds,
    outcome: Any = None,
    difference: Any = None,
    ratio: Any = None,
) -> Quantity:
    if sum(question is not None for question in (outcome, difference, ratio)) > 1:
        raise ValueError("give only one of outcome, difference and ratio")
    names = _pair("ratio", ratio) or _pair("difference", difference) or [outcome]
    names = [next(iter(columns)) if name is None else name for name in names]
    for name in names:
        if not isinstance(name, str) or name not in columns:
            raise ValueError(f"there is no outcome {quoted(name)}: {nearest(name, columns)}")
    first, last = names[0], names[-1]
    summed = names if ratio is None else [first]
    undeclared = {name: columns[name] for name in summed if not bounds_of(bounds, name)}
    if ratio is not None:
        return Quantity(columns[first], columns[last], None, None, undeclared)
    if difference is None:
        declared = bounds_of(bounds, first)
        return Quantity(columns[first], None, declared, declared, undeclared)
    (a, b), (c, d) = (bounds_of(bounds, name) or _range(columns[name]) for name in names)
    extremes = (a - d, b - c) if a - d < b - c else None
    limits = None if undeclared else extremes
    return Quantity(columns[first] - columns[last], None, limits, extremes, undeclared)


def _range(values: Array) -> Pair:
    """Values that are all 0, or all 1, are given the range of a share. A warning says so."""
    least, most = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    return (0.0, 1.0) if least == most and least in (0, 1) else (least, most)


def _pair(name: str, given: Any) -> Any:
    if given is not None and (not isinstance(given, list | tuple) or len(given) != 2):
        raise ValueError(f"{name} must name two outcomes, such as ('a', 'b'), not {quoted(given)}")
    return given
