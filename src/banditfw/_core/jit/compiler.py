"""Machine code through numba. Nothing loads this module until something is worth compiling."""

import contextlib
import functools
import gc
import hashlib
import inspect
import multiprocessing
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.extending import overload, overload_method, register_jitable, typeof_impl

from banditfw._core.jit import internals
from banditfw._core.jit.lanes import lane_sum, lane_update, prefetch_lines
from banditfw._core.jit.tiers import Routine

_OUTERMOST, _CALLEE = internals.pipeline_options()
_MARKED = re.compile(
    rb"^@(part|compiled|heavy|inlined|reduction|summed|elementwise|shared|generic)\b", re.MULTILINE
)
_MACHINERY = ("marks.py", "compiler.py", "lanes.py", "internals.py")


def kernel_sources() -> dict[Path, bytes]:
    """Return the files that hold marked code. Constants that it reads must live in them too."""
    texts = {file: file.read_bytes() for file in sorted(Path(__file__).parents[2].rglob("*.py"))}
    return {file: x for file, x in texts.items() if _MARKED.search(x) or file.name in _MACHINERY}


@functools.cache
def _source_hash() -> bytes:
    return hashlib.sha256(b"".join(kernel_sources().values())).digest()


def _options(*, inline: bool, is_callee: bool, reassociate: bool = False) -> dict[str, Any]:
    # Passing a tuple of arrays counts a reference to each, which takes most of a small round's
    # time. So inlined code runs without numba's runtime, and may not allocate or return arrays.
    return {
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"} if reassociate else False,
        "forceinline": inline and is_callee,
        "no_cfunc_wrapper": True,
        **internals.runtime_option(counts_references=not inline),
        **(_CALLEE if is_callee else _OUTERMOST),
    }


@functools.cache
def _dispatcher(routine: Routine, *, is_callee: bool = False) -> Any:
    # numba names its cache files after the function and watches only that function's file. A name
    # from all marked code cannot go stale, and one name for each variant keeps processes that
    # compile at once from overwriting each other's files.
    function = routine.function
    digest = hashlib.sha256(_source_hash() + routine.variant.encode()).hexdigest()[:16]
    twin = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    twin.__qualname__ = f"{function.__qualname__}_{digest}"
    options = _options(inline=routine.inline, is_callee=is_callee, reassociate=routine.reassociate)
    dispatcher = numba.njit(**options)(twin)
    if not is_callee:
        internals.keep_on_disk(dispatcher)
    return dispatcher


@typeof_impl.register(Routine)  # type: ignore[untyped-decorator]
def _as_callee(routine: Routine, context: Any) -> Any:
    return numba.typeof(_dispatcher(routine, is_callee=True))


def is_cached(routine: Routine) -> bool:
    return not numba.config.DISABLE_JIT and internals.is_on_disk(_dispatcher(routine))


def machine_code(routine: Routine, arguments: tuple[Any, ...]) -> Any:
    if numba.config.DISABLE_JIT:
        return None
    dispatcher = _dispatcher(routine)
    if sys.stderr and sys.stderr.isatty() and not internals.is_on_disk(dispatcher):
        _announce()
    with _without_collection():
        entry_point = internals.entry_point(dispatcher, arguments)
    return entry_point if routine.variant else dispatcher


@functools.cache
def _announce() -> None:
    if multiprocessing.current_process().name == "MainProcess":
        sys.stderr.write("banditfw is compiling for a few seconds. Later runs reuse the result.\n")


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and searching them takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def declare_function(function: Callable[..., Any], *, inline: bool) -> None:
    register_jitable(**_options(inline=inline, is_callee=True))(function)


def declare_method(name: str, method: Callable[..., Any]) -> None:
    def look_up(self: Any, *arguments: Any) -> Any:
        return getattr(internals.tuple_class(self), name, None)

    look_up.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    options = _options(inline=True, is_callee=True)
    overload_method(numba.types.BaseNamedTuple, name, strict=False, jit_options=options)(look_up)


def declare_sum(name: Callable[..., Any], term: Callable[..., Any], lanes: int, fold: Any) -> None:
    total = lane_sum(term, lanes, fold)

    def implement(*arrays: Any) -> Any:
        return lambda *arrays: total(arrays)

    overload(name, strict=False, jit_options=_options(inline=True, is_callee=True))(implement)


def declare_update(name: Callable[..., Any], update: Callable[..., Any], lanes: int) -> None:
    apply = lane_update(update, lanes)

    def implement(arrays: Any, numbers: Any) -> Any:
        return lambda arrays, numbers: apply(arrays, numbers)

    overload(name, strict=False, jit_options=_options(inline=True, is_callee=True))(implement)


def declare_prefetch(name: Callable[..., Any]) -> None:
    def implement(*arrays: Any) -> Any:
        return lambda *arrays: prefetch_lines(arrays)

    overload(name, strict=False, jit_options=_options(inline=True, is_callee=True))(implement)
