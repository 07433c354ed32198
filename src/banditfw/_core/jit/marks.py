"""Mark numeric code, which runs as Python at first and is compiled once that pays.

The numeric part of a set, an estimator, a rule or a loss is a `NamedTuple` with ordinary
methods. `part` makes those methods callable from compiled code, which picks the method by the
tuple's class. `Kernel` calls such code from Python.

Both ways give the same bits, so a seeded path does not depend on when the switch comes. Marked
code therefore sums through `summed`, and writes x * x for x ** 2 and `np.hypot` for `math.hypot`.
"""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numpy as np

from banditfw._core.jit.tiers import Routine, compiler, declare, plain_types

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

LANES = 8  # a sum is split into this many partial sums, which vector registers hold

_parts: dict[str, str] = {}
_arities: dict[str, int] = {}
_kernels: dict[tuple[Any, Any], Routine] = {}


@overload
def compiled(function: F, /) -> F: ...
@overload
def compiled(**options: bool) -> Callable[[F], F]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """Mark a function of arrays and numbers, for any caller. `Routine` has the options."""
    return Routine(function, **options) if function else functools.partial(compiled, **options)


def summed(term: Callable[..., Any]) -> Callable[..., float]:
    """Turn a term of +, - and * into its sum over flat arrays, in one order on every machine."""

    @functools.wraps(term)
    def total(*arrays: Any) -> float:
        terms = term(*arrays)
        whole = terms.size - terms.size % LANES
        result = np.float64(0.0)
        if whole:
            result = fold(terms[:whole].reshape(-1, LANES).cumsum(axis=0)[-1])
        for leftover in terms[whole:]:
            result += leftover
        return cast(float, result)

    declare(lambda: compiler().declare_intrinsic(total, _lanes().lane_sum(term, LANES, fold)))
    return total


def elementwise(update: Callable[..., Any]) -> Callable[[Any, Any], None]:
    """Turn a formula of +, - and * into an update in place, for lengths that `LANES` divides.

    It takes a tuple of flat arrays and a tuple of floats, and returns the first arrays anew.
    """

    @functools.wraps(update)
    def apply(arrays: Any, numbers: Any) -> None:
        for array, new in zip(arrays, update(arrays, numbers), strict=False):
            array[:] = new

    declare(lambda: compiler().declare_intrinsic(apply, _lanes().lane_update(update, LANES)))
    return apply


def prefetch(*arrays: Any) -> None:
    """Start to load arrays into the processor's cache. Python has no use for that."""


declare(lambda: compiler().declare_intrinsic(prefetch, _lanes().prefetch_lines))


def _lanes() -> Any:
    return importlib.import_module("banditfw._core.jit.lanes")


def fold(lanes: Any) -> Any:
    """Add the lanes by halves."""
    while (half := len(lanes) // 2) > 0:
        lanes = lanes[:half] + lanes[half:]
    return lanes[0]


def shared(function: F, *, allocates: bool = False) -> F:
    """Leave a function as it is for Python, and let compiled code call it too.

    It is for a function that takes a part, which may be a Python object, or that takes no arrays.
    """
    declare(lambda: compiler().declare_function(function, allocates=allocates))
    return function


def part(cls: C) -> C:
    """Let compiled code call the methods of a `NamedTuple`."""
    # numba tells tuple types apart by name, so namesakes would run each other's methods.
    if _parts.setdefault(cls.__name__, cls.__module__) != cls.__module__:
        raise TypeError(f"{_parts[cls.__name__]} already has a part named {cls.__name__}")
    if not vars(cls)["_fields"]:
        raise TypeError(f"{cls.__name__} needs a field: numba cannot call an empty tuple's methods")
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            _expose(name, member)
    return cls


def _expose(name: str, method: Callable[..., Any]) -> None:
    """Teach numba a method's name. All methods of one name take as many arguments."""
    arity = method.__code__.co_argcount
    if name not in _arities:
        _arities[name] = arity
        declare(lambda: compiler().declare_method(name, method))
    elif _arities[name] != arity:
        raise TypeError(f"{method.__qualname__} takes other arguments than its namesakes")


def arrays_in(state: Any, path: str = "") -> dict[str, np.ndarray]:
    """Return the arrays of a part and of the parts within it, by their dotted names."""
    if isinstance(state, np.ndarray):
        return {path: state}
    found: dict[str, np.ndarray] = {}
    for name in getattr(state, "_fields", ()):
        found |= arrays_in(getattr(state, name), f"{path}.{name}" if path else name)
    return found


def refill(arrays: dict[str, np.ndarray], saved: dict[str, np.ndarray]) -> None:
    """Write saved contents into arrays, which stay the ones that kernels are bound to."""
    for name, array in arrays.items():
        if saved[name].shape != array.shape:
            raise ValueError(f"its {name} has shape {saved[name].shape}, not {array.shape}")
        array[...] = saved[name]


def is_numeric(state: Any) -> bool:
    """Tell whether compiled code can take this state, which then holds no Python object."""
    if isinstance(state, tuple):
        return all(map(is_numeric, state))
    return isinstance(state, np.ndarray | np.generic | int | float)


class Kernel:
    """A function bound to its leading arguments. It stays Python if they hold a Python object.

    The types of the first call are taken for all later ones, which skips numba's dispatch. So
    pass only checked, contiguous arrays.
    """

    __slots__ = ("_function", "_routine", "_state", "call")

    def __init__(self, function: Callable[..., Any], *state: Any) -> None:
        self._function, self._state = function, state
        self._routine: Routine | None = None
        self.call: Callable[..., Any] = self._warm_up
        if not is_numeric(state):
            self.call = functools.partial(function, *state)

    def __call__(self, *arguments: Any) -> Any:
        return self.call(*arguments)

    def expect(self, seconds: float, share: float) -> None:
        """Hear that this share of some work took so long, to compile at once if the rest will."""
        if self._routine is not None and share > 0:
            self._routine.expect(seconds, seconds / share)

    def _warm_up(self, *arguments: Any) -> Any:
        given = self._state + arguments
        if self._routine is None:
            key = self._function, plain_types(given)
            if key not in _kernels:
                _kernels[key] = Routine(self._function, example=given)
            self._routine = _kernels[key]
        result = self._routine(*given)
        if self._routine.machine_code is not None:
            self.call = functools.partial(self._routine.machine_code, *self._state)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._function, *self._state)
