"""Every use of a name that numba does not promise to keep.

Each buys speed alone. Where one is gone, either this file does without it, or compiling fails and
`tiers` goes on in Python.
"""

import contextlib
import copy
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba


def _find(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(f"numba.core.{module}"), name)
    except (ImportError, AttributeError):
        return None


def runtime_option(*, counts_references: bool) -> dict[str, bool]:
    """Return the option that switches numba's reference counting on or off."""
    is_known = hasattr(_find("cpu", "CPUTargetOptions"), "_nrt")
    return {"_nrt": counts_references} if is_known else {}


def callee_options() -> dict[str, Any]:
    """Return the options for code that only compiled code calls.

    numba optimises each function and emits machine code for it, and then does both again in every
    caller up the chain. With these options a function stays LLVM's plain intermediate code, and
    only the outermost caller is optimised, once.
    """
    library, pipeline = _find("codegen", "JITCodeLibrary"), _find("compiler", "Compiler")
    steps = "_optimize_functions", "_optimize_final_module", "_finalize_final_module"
    if pipeline is None or not all(hasattr(library, step) for step in steps):
        return {}

    class IntermediateCode(library):  # type: ignore[misc, valid-type]
        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = self._final_module.data_layout

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        def get_pointer_to_function(self, name: str) -> int:
            return 0

    class CalleePipeline(pipeline):  # type: ignore[misc, valid-type]
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            # Without machine code there is no address at which to store a Python environment.
            codegen = copy.copy(self.state.targetctx.codegen())
            codegen.set_env = lambda name, environment: None
            self.state.library = IntermediateCode(codegen, "callee")

    return {"pipeline_class": CalleePipeline, "no_cpython_wrapper": True}


def keep_on_disk(dispatcher: Any) -> None:
    """Give a dispatcher a cache in which a damaged file or a full disk costs one compilation."""
    if (cache := _find("caching", "FunctionCache")) is None:
        return

    class ForgivingCache(cache):  # type: ignore[misc, valid-type]
        def load_overload(self, *arguments: Any) -> Any:
            try:
                return super().load_overload(*arguments)
            except Exception:
                with contextlib.suppress(Exception):
                    self.flush()
                return None

        def save_overload(self, *arguments: Any) -> None:
            with contextlib.suppress(Exception):
                super().save_overload(*arguments)

    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = ForgivingCache(dispatcher.py_func)  # noqa: SLF001


def is_on_disk(dispatcher: Any) -> bool:
    folder = getattr(getattr(dispatcher, "stats", None), "cache_path", None)
    index = f"*.{dispatcher.py_func.__qualname__}-*.nbi"
    return folder is not None and any(Path(folder).glob(index))


def entry_point(dispatcher: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """Compile for these arguments, and return a function that skips the dispatch on types."""
    compiled = dispatcher.compile(tuple(map(numba.typeof, arguments)))
    return compiled if callable(compiled) else dispatcher


def tuple_class(kind: Any) -> type:
    return kind.instance_class


def array_structures(context: Any, builder: Any, kinds: Any, arrays: Any) -> list[tuple[Any, Any]]:
    """Return the pointer and the size of each array in a tuple, as values of LLVM."""
    given = zip(kinds, _find("cgutils", "unpack_tuple")(builder, arrays), strict=True)
    structures = (context.make_array(kind)(context, builder, x) for kind, x in given)
    return [(structure.data, structure.nitems) for structure in structures]


def stack_variable(builder: Any, value: Any) -> Any:
    return _find("cgutils", "alloca_once_value")(builder, value)


def counting_loop(builder: Any, first: Any, stop: Any, step: Any) -> Any:
    return _find("cgutils", "for_range_slice")(builder, first, stop, step)
