"""What a question asks for, as a ratio of two totals, and its linearisation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import nearest, quoted
from banditfw._core.types import Array, Mask
from banditfw.sampling.estimate.sample import Sample, TooFewValues

Pair: TypeAlias = tuple[float, float]
SHARE = (0.0, 1.0)  # the bounds of a proportion
Bounds: TypeAlias = Pair | Mapping[str, Pair] | None  # one pair stands for every outcome


class Linearised(NamedTuple):
    """An estimate as a weighted mean of a sample's values, which every interval starts from.

    In a ratio, a row whose numerator and denominator are both 0 has the mean as its value, and no
    influence. But a unit like it could have counted, so it has a `potential` influence.
    """

    mean: float
    residuals: Array  # their stratified mean is the estimate's error, to first order
    values: Array
    influence: Array  # each value's share in the estimate; 0 outside a sub-group
    potential: Array  # the influence that each row could have: downwards, and upwards
    bounds: Pair | None  # declared or implied; None to take the values' own range
    has_firm_bounds: bool  # whether any unit could well have a value at those bounds
    divides_by_weights: bool  # whether the weights' sum is itself estimated, as in a ratio
    is_assisted: bool = False  # whether it is model-assisted, by a `GroupModel`
    least_error: float = 0.0  # the standard error that this model predicts

    @property
    def seen(self) -> Array:
        """The values that the estimate is of."""
        return self.values[self.influence != 0]


def check_bounds(bounds: Any) -> Bounds:
    if isinstance(bounds, Mapping):
        return {name: checks.bounds(pair) for name, pair in bounds.items()}
    return None if bounds is None else checks.bounds(bounds)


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
        if outside := [x for x in numbers if x < least or x > most]:
            raise ValueError(f"{name} {outside[0]:g} is outside the bounds {least:g} to {most:g}")


class GroupModel(NamedTuple):
    """The synthetic estimate for a sub-group, whose strata and predictors are all known."""

    fitted: Array  # for each draw
    mean: float  # the mean of the fitted values over the sub-group's units
    error: float  # its standard error, if its units vary as all others of their strata do
    size: int | None  # their number, if sub-groups' totals are to add up


class Quantity(NamedTuple):
    """What is to be estimated, as the ratio of two population totals."""

    numerator: Array  # a term for each row
    denominator: Array | None  # likewise; None for a mean
    limits: Pair | None  # declared bounds imply these, and the interval is clipped to them
    extremes: Pair | None  # the interval allows for values out to these; None takes those seen
    undeclared: dict[str, Array]  # the outcomes in `numerator` that have no bounds
    may_count: Mask | None = None  # the rows in which `numerator` could be other than 0, if not all

    @property
    def has_firm_bounds(self) -> bool:
        """Whether its extremes are declared, or are all that an outcome has been seen to take."""
        return all(np.unique(column).size <= 2 for column in self.undeclared.values())

    def linearise(
        self, sample: Sample, members: Mask | None = None, model: GroupModel | None = None
    ) -> Linearised:
        """Linearise it by Taylor expansion, for the whole population or for some members."""
        inside = np.ones(self.numerator.size, bool) if members is None else members
        if self.denominator is not None:
            return self._ratio(sample, inside, self.denominator * inside)
        weights, sizes = sample.unit_weights * inside, sample.plan.sizes
        if members is None:
            mean = float(sizes / sizes.sum() @ sample.means(self.numerator, weights))
            residuals = sample.residuals(self.numerator)
            influence = weights / weights.sum()
        else:
            fitted, offset, _, size = model or GroupModel(0 * weights, 0.0, 0.0, None)
            influence, left = weights / (size or weights.sum()), self.numerator - fitted
            mean = float(offset + influence @ left)
            errors = inside * (left if size else left - influence @ left)
            residuals = sample.residuals(errors) * sizes.sum() / (size or weights.sum())
        if not np.ptp(self.numerator if model else self.numerator[inside]):
            mean = float(self.numerator[inside][0])
        extremes = self._extremes(self.numerator[inside])
        potential = np.array([influence, influence])
        figures = mean, residuals, self.numerator, influence, potential, extremes
        return Linearised(
            *figures,
            self.has_firm_bounds,
            divides_by_weights=members is not None and not (model and model.size),
            is_assisted=model is not None,
            least_error=model.error if model else 0.0,
        )

    def _ratio(self, sample: Sample, inside: Mask, denominator: Array) -> Linearised:
        weights, numerator, counted = sample.unit_weights, self.numerator * inside, denominator != 0
        if not (total := weights @ denominator):
            raise TooFewValues("the ratio divides by an outcome whose total is 0")
        mean = float(weights @ numerator / total)
        if numerator[
            ~counted
        ].any():  # then the estimate is not a weighted mean of the rows' ratios
            influence = potential = weights * inside / (weights @ inside)
            values = mean + (numerator - mean * denominator) * (weights @ inside) / total
        else:
            values = numerator / np.where(counted, denominator, 1)
            influence = weights * denominator / total
            mean = mean if np.ptp(values[counted]) else float(values[counted][0])
            values[~counted] = mean
            empty = inside & ~counted
            potential = np.where(
                empty, weights * np.median(denominator[counted]) / total, influence
            )
        residuals = (
            sample.residuals(numerator - mean * denominator) * sample.plan.sizes.sum() / total
        )
        sides = np.array(
            [potential, potential * (True if self.may_count is None else self.may_count)]
        )
        extremes = self._extremes(values[influence != 0])
        figures = mean, residuals, values, influence, sides, extremes
        return Linearised(*figures, self.has_firm_bounds, divides_by_weights=True)

    def _extremes(self, values: Array) -> Pair | None:
        """Return the declared range, or an assumed one if all values are equal, or else None."""
        if self.extremes or np.ptp(values):
            return self.extremes
        least, most = _range(self.numerator if self.denominator is None else values)
        return (least, most) if least < most else None


def names_in(
    outcomes: Sequence[str], outcome: Any = None, difference: Any = None, ratio: Any = None
) -> list[str]:
    """Return the outcomes that a question is about."""
    if sum(question is not None for question in (outcome, difference, ratio)) > 1:
        raise ValueError("give only one of outcome, difference and ratio")
    names = _pair("ratio", ratio) or _pair("difference", difference) or [outcome]
    names = [outcomes[0] if name is None else name for name in names]
    for name in names:
        if not isinstance(name, str) or name not in outcomes:
            raise ValueError(f"there is no outcome {quoted(name)}: {nearest(name, outcomes)}")
    return names


def quantity_of(
    columns: dict[str, Array], names: Sequence[str], bounds: Bounds, *, is_ratio: bool
) -> Quantity:
    """Return the mean of one named outcome, or the difference or the ratio of two."""
    first, last = names[0], names[-1]
    summed = [first] if is_ratio else names
    undeclared = {name: columns[name] for name in summed if not bounds_of(bounds, name)}
    if is_ratio:
        numerator, denominator = columns[first], columns[last]
        is_share = (
            np.isin([numerator, denominator], (0, 1)).all() and (numerator <= denominator).all()
        )
        return Quantity(numerator, denominator, None, SHARE if is_share else None, undeclared)
    if len(names) == 1:
        declared = bounds_of(bounds, first)
        return Quantity(columns[first], None, declared, declared, undeclared)
    (a, b), (c, d) = (bounds_of(bounds, name) or _range(columns[name]) for name in names)
    extremes = (a - d, b - c) if a - d < b - c else None
    limits = None if undeclared else extremes
    return Quantity(columns[first] - columns[last], None, limits, extremes, undeclared)


def _range(values: Array) -> Pair:
    """Return the values' range, which is taken as 0 to 1 if they are all 0 or all 1."""
    least, most = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    return SHARE if least == most and least in (0, 1) else (least, most)


def _pair(name: str, given: Any) -> Any:
    if given is not None and (not isinstance(given, list | tuple) or len(given) != 2):
        raise ValueError(f"{name} must name two outcomes, such as ('a', 'b'), not {quoted(given)}")
    return given
