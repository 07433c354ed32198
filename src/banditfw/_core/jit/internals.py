"""Every use of a name that numba does not promise to keep.

Each buys speed alone. Where one is gone, either this file does without it, or compiling fails and
`tiers` goes on in Python.
"""

import contextlib
import copy
import graphlib
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding as llvm


def _find(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(f"numba.core.{module}"), name)
    except (ImportError, AttributeError):
        return None


def runtime_option(*, counts_references: bool) -> dict[str, bool]:
    """Return the option that switches numba's reference counting on or off."""
    is_known = hasattr(_find("cpu", "CPUTargetOptions"), "_nrt")
    return {"_nrt": counts_references} if is_known else {}


def pipeline_options() -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options for code that Python calls, and for code that only compiled code calls.

    numba links, optimises and emits machine code for each function, and then does it all again in
    every caller up the chain. With these options a callee stays LLVM's plain intermediate code, and
    the outermost caller does the work, once.
    """
    library, pipeline = _find("codegen", "JITCodeLibrary"), _find("compiler", "Compiler")
    steps = "_optimize_functions", "_optimize_final_module", "_finalize_final_module"
    if pipeline is None or not all(hasattr(library, step) for step in steps):
        return {}, {}

    class Code(library):  # type: ignore[misc, valid-type]
        def __init__(self, codegen: Any) -> None:
            super().__init__(codegen, "banditfw")
            self.callees: list[Any] = []

        def add_linking_library(self, callee: Any) -> None:
            self.callees.append(callee)

        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = self._final_module.data_layout

    class OutermostCode(Code):
        def finalize(self) -> None:
            for callee in _callers_first(self)[1:]:
                library.add_linking_library(self, callee)
            super().finalize()

        def _optimize_final_module(self) -> None:
            _optimise(self._final_module, self._codegen._tm)  # noqa: SLF001

    class IntermediateCode(Code):
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        def get_pointer_to_function(self, name: str) -> int:
            return 0

    class OutermostPipeline(pipeline):  # type: ignore[misc, valid-type]
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.state.library = OutermostCode(self.state.targetctx.codegen())
            self.state.library.enable_object_caching()

    class CalleePipeline(pipeline):  # type: ignore[misc, valid-type]
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            # Without machine code there is no address at which to store a Python environment.
            codegen = copy.copy(self.state.targetctx.codegen())
            codegen.set_env = lambda name, environment: None
            self.state.library = IntermediateCode(codegen)

    for_callees = {"pipeline_class": CalleePipeline, "no_cpython_wrapper": True}
    return {"pipeline_class": OutermostPipeline}, for_callees


def _callers_first(outermost: Any) -> list[Any]:
    """LLVM links a function only if what it has linked so far calls it."""
    graph, unseen = {}, [outermost]
    while unseen:
        if (code := unseen.pop()) not in graph:
            graph[code] = getattr(code, "callees", [])
            unseen += graph[code]
    return list(graphlib.TopologicalSorter(graph).static_order())[::-1]


def _optimise(module: Any, machine: Any) -> None:
    # Level 3, and loops that are unrolled or interleaved, take far longer to compile and run no
    # faster.
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = True
    tuning.slp_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager()
    passes.add_refprune_pass()
    passes.run(module, builder)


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
