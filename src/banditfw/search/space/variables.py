"""The two kinds of variable. Inside, a value is a float: a number itself, an option its place."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import nearest, quoted
from banditfw._core.settings import Configured
from banditfw.search.space.descriptors import Descriptors, checked_descriptors

if TYPE_CHECKING:
    import pandas as pd

MAX_OPTIONS = 100_000
MAX_STEPS = 10**9  # beyond this, rounding cannot tell one step from the next
WIDE = 100.0  # a positive range that spans this factor may be on the scale of its logarithm


class Variable(Configured, ABC):
    per_batch: bool

    def _configure(self, per_batch: bool | None, **settings: Any) -> None:
        if not isinstance(per_batch, bool | np.bool_ | None):
            raise TypeError(f"per_batch must be True or False, not {quoted(per_batch)}")
        self.per_batch = bool(per_batch)
        self._settings = settings | {"per_batch": self.per_batch or None}

    @property
    @abstractmethod
    def _grid(self) -> tuple[float, float, float, float]:
        """The bounds, the step, and the power of ten that makes each value whole; 0 for none."""

    @abstractmethod
    def _encode(self, name: str, value: Any) -> float: ...

    @abstractmethod
    def _decode(self, number: float) -> Any: ...

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variable) and self._settings == other._settings

    def __hash__(self) -> int:
        return hash(self._grid)


class Range(Variable):
    """A number from `lower` to `upper`, both included.

    Args:
        lower: The least value.
        upper: The greatest.
        step: Allow only `lower`, `lower + step` and so on, as exact decimals. Where both are
            whole numbers, the values are of type `int`.
        log: Whether ratios matter, so that 0.001 is as far from 0.01 as 0.01 is from 0.1. By
            default a positive range that spans a factor of 100 is searched on both scales, and the
            results decide.
        per_batch: Whether all trials of a batch share one value, as in one oven. The search
            chooses it.

    Examples:
        >>> bfw.Range(0, 1, step=0.1)
        Range(lower=0.0, upper=1.0, step=0.1)
    """

    lower: float
    upper: float
    step: float | None
    log: bool | None

    def __init__(
        self,
        lower: float,
        upper: float,
        *,
        step: float | None = None,
        log: bool | None = None,
        per_batch: bool = False,
    ) -> None:
        self.lower, self.upper = (
            checks.finite("lower", _as_typed(lower)),
            checks.finite("upper", _as_typed(upper)),
        )
        self.step = None if step is None else checks.positive("step", _as_typed(step))
        size = max(abs(self.lower), abs(self.upper))
        if self.lower > self.upper:
            raise ValueError(f"the lower bound {self.lower:g} is above the upper, {self.upper:g}")
        if size > 1e150:
            raise ValueError(f"bounds must be at most 1e150 in size, not {size:g}")
        if self.step is not None and size > MAX_STEPS * self.step:
            raise ValueError(f"a step of {self.step:g} is too fine for {size:g}: leave it out")
        if self.step is not None and 0 < self.upper - self.lower < self.step * (1 - 1e-9):
            raise ValueError(f"a step of {self.step:g} is longer than the whole range")
        if not isinstance(log, bool | np.bool_ | None):
            raise TypeError(f"log must be True, False or None, not {quoted(log)}")
        if log and self.lower < 1e-150:
            raise ValueError(f"a log scale needs a lower bound above 0, not {self.lower:g}")
        self.log = None if log is None else bool(log)
        self._configure(per_batch, lower=self.lower, upper=self.upper, step=self.step, log=self.log)

    def _encode(self, name: str, value: Any) -> float:
        is_plain = type(value) is float and math.isfinite(value)
        return value if is_plain else checks.finite(quoted(name), value)

    def _decode(self, number: float) -> float:
        whole = self.step is not None and all(x % 1 == 0 for x in (self.lower, self.step, number))
        return int(number) if whole else number + 0.0

    @property
    def _grid(self) -> tuple[float, float, float, float]:
        if self.step is None:
            return self.lower, self.upper, 0.0, 0.0
        places = max(-int(Decimal(repr(x)).as_tuple().exponent) for x in (self.lower, self.step))
        size = max(abs(self.lower), abs(self.upper), self.step)
        exact = places <= min(22, 14 - math.log10(size))
        return self.lower, self.upper, self.step, 10.0 ** max(places, 0) if exact else 0.0


def _as_typed(number: Any) -> Any:
    """Read a float32 as the decimal that it prints as, or steps of 0.1 would drift off."""
    return float(str(number)) if isinstance(number, np.float32 | np.float16) else number


class Choice(Variable):
    """One of some options that have no order.

    Args:
        options: Texts, numbers or booleans. For numbers whose size matters, prefer a `Range`.
        descriptors: A DataFrame of numbers with a row for each option, indexed by it, such as the
            size and the acidity of ligands. What is learnt of one option then informs its like.
            Columns that are text or constant are left out, blanks are filled, and many columns are
            reduced to a few. It may have a million cells.
        per_batch: As for `Range`.

    Examples:
        >>> bfw.Choice(["paddle", "rotor"])
        Choice(options=('paddle', 'rotor'))
    """

    options: tuple[Any, ...]

    def __init__(
        self,
        options: Iterable[str | float],
        *,
        descriptors: "pd.DataFrame | Descriptors | None" = None,
        per_batch: bool = False,
    ) -> None:
        if isinstance(options, str | set | frozenset) or not isinstance(options, Iterable):
            raise TypeError(f"options must be a list, such as ['a', 'b'], not {quoted(options)}")
        self.options = tuple(x.item() if isinstance(x, np.generic) else x for x in options)
        if not 0 < len(self.options) <= MAX_OPTIONS:
            raise ValueError(f"a choice takes 1 to {MAX_OPTIONS} options, not {len(self.options)}")
        for option in self.options:
            if not isinstance(option, str | int | float | None) or option != option:
                raise TypeError(f"an option must be a text or a number, not {quoted(option)}")
        self._places = {option: float(place) for place, option in enumerate(self.options)}
        if len(self._places) < len(self.options):
            twice = Counter(self.options).most_common(1)[0][0]
            raise ValueError(f"the option {quoted(twice)} is listed twice")
        table = None if descriptors is None else checked_descriptors(descriptors, self.options)
        self._configure(per_batch, options=self.options, descriptors=table)

    @property
    def _grid(self) -> tuple[float, float, float, float]:
        return 0.0, len(self.options) - 1.0, 1.0, 1.0

    def _encode(self, name: str, value: Any) -> float:
        if isinstance(value, str | int | float | np.generic | None) and value in self._places:
            return self._places[value]
        hint = nearest(value, self.options)
        raise ValueError(f"{quoted(name)} has no option {quoted(value)}: {hint}")

    def _decode(self, number: float) -> Any:
        return self.options[int(number)]


def checked_value(
    name: str, value: Any, recorded: Mapping[str, Variable], present: Iterable[str]
) -> Any:
    """Return a value, feasible or not, in its variable's type. Hints name only present ones."""
    if name not in recorded:
        raise ValueError(f"there is no variable {quoted(name)}: {nearest(name, present)}")
    variable = recorded[name]
    return variable._decode(variable._encode(name, value))


def descriptors_of(variable: Variable | None) -> Descriptors | None:
    return variable._settings["descriptors"] if isinstance(variable, Choice) else None


def log_share(variable: Variable) -> float:
    """Return the share of a first design that is spread on the scale of the logarithm."""
    if not isinstance(variable, Range) or variable.lower < 1e-150:
        return 0.0
    if variable.log is None:
        return 0.5 if variable.upper >= WIDE * variable.lower * (1 - 1e-12) else 0.0
    return float(variable.log and variable.upper > variable.lower)


def numbers_among(variables: Mapping[str, Variable]) -> list[str]:
    return [name for name, variable in variables.items() if isinstance(variable, Range)]


def choices_among(variables: Mapping[str, Variable]) -> list[str]:
    return [name for name, variable in variables.items() if isinstance(variable, Choice)]


def with_retired(
    variables: Mapping[str, Variable], retired: Mapping[str, Variable]
) -> dict[str, Variable]:
    """Return all that a trial may hold. What is retired or only described follows the rest."""
    recorded = dict(variables)
    for name, x in variables.items():
        if isinstance(x, Choice) and (table := descriptors_of(x)):
            recorded[name] = Choice(dict.fromkeys([*x.options, *table["index"]]))
    for name, old in retired.items():
        today = recorded.setdefault(name, old)
        if today is not old and isinstance(today, Choice) and isinstance(old, Choice):
            recorded[name] = Choice(dict.fromkeys([*today.options, *old.options]))
    return recorded


def describe(variables: Mapping[str, Variable]) -> list[dict[str, Any]]:
    """Return the variables as files store them."""
    return [{"name": name} | variable._settings for name, variable in variables.items()]


def variables_from(described: Iterable[Mapping[str, Any]]) -> dict[str, Variable]:
    arguments = {x["name"]: {key: x[key] for key in x if key != "name"} for x in described}
    return {name: (Choice if "options" in x else Range)(**x) for name, x in arguments.items()}


class Point(Mapping[str, Any]):
    """A read-only mapping from names to values which, unlike a mapping proxy, can be pickled."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            raise KeyError(f"there is no variable {quoted(name)}: {nearest(name, self._values)}")
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return repr(self._values)
