"""When a routine stops being interpreted. A short run never waits for numba, or even loads it."""

import contextlib
import functools
import importlib
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from banditfw._core.messages import warn

PATIENCE = 2.5  # a routine is compiled once it has been interpreted for this many seconds
_SHORT = 0.05  # the same for a plain loop once numba is loaded, since it compiles in a moment
_LOAD_AFTER = 0.2  # after this many seconds, about what loading numba takes, the cache is searched
_KERNEL_CALLS = 2500  # a kernel that is called this often is compiled, however cheap each call is
_LARGE = 50_000  # with more numbers in its arguments, one interpreted call could outlast PATIENCE

_COMPILER = "banditfw._core.jit.compiler"
_interpreting = ContextVar("interpreting", default=False)
_declarations: list[Callable[[], None]] = []
_waits = [0.0]


def declare(declaration: Callable[[], None]) -> None:
    """Put off what numba must be told until something compiles."""
    _declarations.append(declaration)


def compiler() -> Any:
    return importlib.import_module(_COMPILER)


@contextlib.contextmanager
def interpreting() -> Iterator[None]:
    """Run as Python whatever is not compiled yet, however long that takes."""
    token = _interpreting.set(True)
    try:
        with np.errstate(all="ignore"):  # machine code gives no floating-point warnings either
            yield
    finally:
        _interpreting.reset(token)


def clock() -> float:
    """Return a time in seconds that stands still while routines compile or load."""
    return time.perf_counter() - _waits[0]


class Routine:
    """A function, and its machine code once it has any. Compiled code can call it too.

    Args:
        allocates: Whether it makes or returns arrays. Otherwise it is inlined into its callers.
        eager: Whether it is never worth interpreting.
        reassociates: Whether its sums may be taken in any order. It is then eager too.
        example: Arguments from a `Kernel`. It then compiles for their types alone.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        allocates: bool = False,
        eager: bool = False,
        reassociates: bool = False,
        example: tuple[Any, ...] | None = None,
    ) -> None:
        functools.update_wrapper(self, function)
        self.function, self.allocates, self.reassociates = function, allocates, reassociates
        self.variant = "" if example is None else str(plain_types(example))
        self.machine_code: Callable[..., Any] | None = None
        self._eager, self._looked = eager or reassociates, False
        self._can_compile = os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"
        self._seconds = 0.0
        self._calls_left = math.inf if example is None else _KERNEL_CALLS

    def __call__(self, *arguments: Any) -> Any:
        if self.machine_code is None:
            if _interpreting.get() and not self._eager:  # the outermost caller decides
                return self.function(*arguments)
            began = time.perf_counter()
            if self._can_compile:
                self._compile_if_due(arguments)
            _waits[0] += time.perf_counter() - began
        if self.machine_code is None:
            return self._interpret(arguments)
        return self.machine_code(*arguments)

    def expect(self, spent: float, whole: float) -> None:
        # The margin is for first calls, which are slower than the rest.
        if spent > _LOAD_AFTER and whole > 1.5 * PATIENCE:
            self._seconds = max(self._seconds, PATIENCE)

    def _compile_if_due(self, arguments: tuple[Any, ...]) -> None:
        try:
            if self._is_due(arguments):
                while _declarations:
                    _declarations.pop()()
                self.machine_code = compiler().machine_code(self, arguments)
        except Exception as error:  # whatever a new numba lacks, Python gives the same result
            self._can_compile = False
            warn(f"numba cannot compile banditfw, which now runs slowly: {type(error).__name__}")

    def _is_due(self, arguments: tuple[Any, ...]) -> bool:
        is_short = not (self.allocates or self.variant) and _COMPILER in sys.modules
        is_much_used = self._seconds >= (_SHORT if is_short else PATIENCE) or self._calls_left <= 0
        if self._eager or is_much_used or _count(arguments) > _LARGE:
            return True
        if not self._looked and (self._seconds >= _LOAD_AFTER or _COMPILER in sys.modules):
            self._looked = True
            return bool(compiler().cache_files(self))
        return False

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        began = clock()
        with interpreting():
            result = self.function(*arguments)
        self._seconds += clock() - began
        self._calls_left -= 1
        return _unboxed(result)


def plain_types(value: Any) -> Any:
    """Describe arguments as finely as numba would, without loading it."""
    if isinstance(value, tuple):
        return (type(value).__name__, *map(plain_types, value))
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return np.dtype(type(value)).str


def _count(value: Any) -> int:
    if isinstance(value, tuple):
        return sum(map(_count, value))
    return value.size if isinstance(value, np.ndarray) else 0


def _unboxed(value: Any) -> Any:
    """Return Python's own numbers, as machine code does."""
    if type(value) is tuple:
        return tuple(map(_unboxed, value))
    return value.item() if isinstance(value, np.generic) else value
