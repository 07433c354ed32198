"""The only module that knows numba.

The numeric part of a set, an estimator, a rule or a loss is a `NamedTuple` with ordinary
methods. `part` makes those methods callable from compiled code, which picks the method by the
tuple's class. `Kernel` calls such code from Python.
"""

import contextlib
import functools
import hashlib
import inspect
import time
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload_method, register_jitable

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "forceinline": False, "_nrt": True}
# Passing a tuple of arrays counts a reference to each, which takes most of a small round's time.
# Inlined code therefore runs without numba's runtime: it may neither allocate nor return an array.
_INLINE = {**_OPTIONS, "forceinline": True, "_nrt": False}
_parts: dict[str, str] = {}
_arities: dict[str, int] = {}
_fields: set[str] = set()


@functools.cache
def _source_hash() -> bytes:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _jit(function: Any, variant: str = "", **options: Any) -> Any:
    # numba names its cache files after the function and watches only that function's file. A name
    # from all the sources cannot go stale, and one name for each variant keeps processes that
    # compile at once from overwriting each other's files.
    digest = hashlib.sha256(_source_hash() + variant.encode()).hexdigest()[:16]
    twin = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    twin.__qualname__ = f"{function.__qualname__}_{digest}"
    dispatcher = numba.njit(**options)(twin)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher.enable_caching()
    return dispatcher


def compiled(function: F) -> F:
    """Compile a function of arrays and numbers, which may allocate, for any caller."""
    return cast(F, _jit(function, **_OPTIONS))


def inlined(function: F) -> F:
    """Compile a short loop, and copy it into its compiled callers."""
    return cast(F, _jit(function, **_INLINE))


def reduction(function: F) -> F:
    """Compile a sum whose terms may be added in any order, so that it uses vector registers."""
    return cast(F, _jit(function, fastmath={"reassoc"}, **_INLINE))


def shared(function: F) -> F:
    """Leave a function as it is for Python, and let compiled code call it too."""
    return cast(F, register_jitable(**_INLINE)(function))


def generic(function: F) -> F:
    """Let compiled code call a function that takes a part and allocates."""
    return cast(F, register_jitable(**_OPTIONS)(function))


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
    _fields.update(vars(cls)["_fields"])
    if hidden := _fields & _arities.keys():
        raise TypeError(f"a method of one part hides a field of another: {hidden}")
    return cls


def _expose(name: str, method: FunctionType) -> None:
    """Teach numba a method's name. All methods of one name take as many arguments."""
    arity = method.__code__.co_argcount
    if name in _arities:
        if _arities[name] != arity:
            raise TypeError(f"{method.__qualname__} takes other arguments than its namesakes")
        return
    _arities[name] = arity

    def look_up(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    look_up.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    overload_method(numba.types.BaseNamedTuple, name, strict=False, jit_options=_INLINE)(look_up)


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


@functools.cache
def _entry_point(function: Any, signature: tuple[Any, ...]) -> Any:
    return _jit(function, str(signature), **_INLINE).compile(signature)


class Kernel:
    """A function bound to its leading arguments, compiled unless they hold a Python object.

    The types of the first call are taken for all later ones, which skips numba's dispatch. So
    pass only checked, contiguous arrays.
    """

    __slots__ = ("_call", "_function", "_state")
    _compiling = 0.0

    def __init__(self, function: Callable[..., Any], *state: Any) -> None:
        self._function = function
        self._state = state
        self._call: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._call is None:
            function = self._function
            if is_numeric(self._state) and not numba.config.DISABLE_JIT:
                began = time.perf_counter()
                signature = tuple(map(numba.typeof, self._state + arguments))
                function = _entry_point(function, signature)
                Kernel._compiling += time.perf_counter() - began
            self._call = functools.partial(function, *self._state)
        return self._call(*arguments)

    @staticmethod
    def clock() -> float:
        """Return a time in seconds that stands still while kernels compile or load."""
        return time.perf_counter() - Kernel._compiling

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._function, *self._state)
