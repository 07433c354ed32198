"""Machine code through numba. Nothing loads this module until something is worth compiling."""

import functools
import hashlib
import inspect
import multiprocessing
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.extending import overload, overload_method, register_jitable, typeof_impl

from banditfw._core.jit.tiers import Routine


def kernel_sources() -> dict[Path, bytes]:
    """Return the files that may hold marked code. Constants that it reads must live in them too."""
    texts = {file: file.read_bytes() for file in sorted(Path(__file__).parents[2].rglob("*.py"))}
    return {file: x for file, x in texts.items() if b"jit.marks" in x or file.parent.name == "jit"}


@functools.cache
def _source_hash() -> bytes:
    return hashlib.sha256(b"".join(kernel_sources().values())).digest()


def _options(*, allocates: bool = False, is_callee: bool = True) -> dict[str, Any]:
    return {
        "error_model": "numpy",
        "forceinline": is_callee and not allocates,
        "no_cpython_wrapper": is_callee,
        "no_cfunc_wrapper": True,
        # This is the one option that numba does not document. Without it, passing a tuple counts a
        # reference to each of its arrays, and a small round takes over ten times as long.
        "_nrt": allocates,
    }


@functools.cache
def _dispatcher(routine: Routine, *, is_callee: bool = False, cache: bool = False) -> Any:
    # numba names its cache files after the function and watches only that function's file. A name
    # from all marked code cannot go stale, and one name for each variant keeps processes that
    # compile at once from overwriting each other's files.
    function = routine.function
    digest = hashlib.sha256(_source_hash() + routine.variant.encode()).hexdigest()[:16]
    twin = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    twin.__qualname__ = f"{function.__qualname__}_{digest}"
    options = _options(allocates=routine.allocates, is_callee=is_callee)
    fastmath = {"reassoc", "contract"} if routine.reassociates else False
    return numba.njit(cache=cache, fastmath=fastmath, **options)(twin)


@typeof_impl.register(Routine)  # type: ignore[untyped-decorator]
def _as_callee(routine: Routine, context: Any) -> Any:
    return numba.typeof(_dispatcher(routine, is_callee=True))


def cache_files(routine: Routine) -> list[Path]:
    try:
        dispatcher = _dispatcher(routine, cache=True)
    except RuntimeError:  # no folder is writable
        return []
    pattern = f"*.{dispatcher.py_func.__qualname__}-*.nb?"
    return list(Path(dispatcher.stats.cache_path).glob(pattern))


def machine_code(routine: Routine, arguments: tuple[Any, ...]) -> Any:
    """Compile for these arguments. A damaged cache or a full disk costs only a compilation."""
    if sys.stderr and sys.stderr.isatty() and not cache_files(routine):
        _announce()
    types = tuple(map(numba.typeof, arguments))
    try:
        dispatcher = _dispatcher(routine, cache=True)
        entry_point = dispatcher.compile(types)
    except numba.TypingError:
        raise
    except Exception:
        for file in cache_files(routine):
            file.unlink(missing_ok=True)
        entry_point = (dispatcher := _dispatcher(routine)).compile(types)
    return entry_point if routine.variant else dispatcher


@functools.cache
def _announce() -> None:
    if multiprocessing.current_process().name == "MainProcess":
        sys.stderr.write("banditfw is compiling for a few seconds. Later runs reuse the result.\n")


def declare_function(function: Callable[..., Any], *, allocates: bool) -> None:
    register_jitable(**_options(allocates=allocates))(function)


def declare_method(name: str, method: Callable[..., Any]) -> None:
    def look_up(self: Any, *arguments: Any) -> Any:
        return getattr(getattr(self, "instance_class", None), name, None)

    look_up.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    # Fields are looked up on named tuples, and so before this. A method therefore hides no field.
    overload_method(numba.types.BaseTuple, name, strict=False, jit_options=_options())(look_up)


def declare_intrinsic(function: Callable[..., Any], intrinsic: Any) -> None:
    """Let compiled code call `intrinsic`, with a tuple of the arguments, in a function's place."""

    def implement(*arguments: Any) -> Any:
        return lambda *arguments: intrinsic(arguments)

    overload(function, strict=False, jit_options=_options())(implement)
