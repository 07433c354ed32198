"""Sums and updates in vector registers, and a hint to the cache.

Left to itself, the compiler either adds one term at a time or picks an order by the machine. It
also updates short rows one number at a time, since it cannot rule out that they overlap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(32)


@dataclass
class Register:
    """Numbers whose arithmetic writes instructions, so that a term is written once."""

    builder: Any
    value: Any

    def __add__(self, other: Any) -> "Register":
        return Register(self.builder, self.builder.fadd(self.value, other.value))

    def __sub__(self, other: Any) -> "Register":
        return Register(self.builder, self.builder.fsub(self.value, other.value))

    def __mul__(self, other: Any) -> "Register":
        return Register(self.builder, self.builder.fmul(self.value, other.value))

    def __len__(self) -> int:
        return int(self.value.type.count)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, slice):
            return self.builder.extract_element(self.value, _INDEX(key))
        picked = list(range(len(self))[key])
        mask = ir.VectorType(_INDEX, len(picked))(picked)
        return Register(self.builder, self.builder.shuffle_vector(self.value, self.value, mask))


def _structures(context: Any, builder: Any, kinds: Any, arrays: Any) -> list[tuple[Any, Any]]:
    """Return the pointer and the size of each array in a tuple."""
    given = zip(kinds, cgutils.unpack_tuple(builder, arrays), strict=True)
    structures = (context.make_array(kind)(context, builder, x) for kind, x in given)
    return [(structure.data, structure.nitems) for structure in structures]


def _address(builder: Any, pointer: Any, index: Any, width: int) -> Any:
    stored = ir.VectorType(pointer.type.pointee, width)
    return builder.bitcast(builder.gep(pointer, [index]), stored.as_pointer())


def _load(builder: Any, pointer: Any, index: Any, width: int) -> Register:
    value = builder.load(_address(builder, pointer, index, width), align=1)
    if pointer.type.pointee != _DOUBLE:
        value = builder.uitofp(value, ir.VectorType(_DOUBLE, width))
    return Register(builder, value)


def _broadcast(builder: Any, number: Any, width: int) -> Register:
    first = builder.insert_element(ir.VectorType(_DOUBLE, 1)(None), number, _INDEX(0))
    return Register(
        builder, builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))
    )


def lane_sum(term: Callable[..., Any], lanes: int, fold: Callable[[Register], Any]) -> Any:
    """Return what `summed` does, for a tuple of contiguous arrays of floats or booleans."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = _structures(context, builder, signature.args[0], arguments[0])

        def accumulate(start: Any, first: Any, stop: Any) -> Register:
            width, total = start.type.count, cgutils.alloca_once_value(builder, start)
            with cgutils.for_range_slice(builder, first, stop, stop.type(width)) as (index, _):
                terms = term(*(_load(builder, pointer, index, width) for pointer, _ in arrays))
                builder.store(builder.fadd(builder.load(total), terms.value), total)
            return Register(builder, builder.load(total))

        size = arrays[0][1]
        whole = builder.and_(size, size.type(-lanes))
        folded = fold(accumulate(ir.VectorType(_DOUBLE, lanes)(None), size.type(0), whole))
        return accumulate(_broadcast(builder, folded, 1).value, whole, size)[0]

    def typed(context: Any, arrays: Any) -> Any:
        fits = all(x.layout == "C" and x.dtype in (numba.float64, numba.boolean) for x in arrays)
        return (numba.float64(arrays), emit) if fits else None

    return intrinsic(typed)


def lane_update(update: Callable[..., Any], lanes: int) -> Any:
    """Return what `elementwise` does, for contiguous arrays of floats and a tuple of floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given, numbers = cgutils.unpack_tuple(builder, arguments[0])
        arrays = _structures(context, builder, signature.args[0][0], given)
        numbers = cgutils.unpack_tuple(builder, numbers)
        size, constants = arrays[0][1], tuple(_broadcast(builder, x, lanes) for x in numbers)
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(lanes)) as (index, _):
            given = tuple(_load(builder, pointer, index, lanes) for pointer, _ in arrays)
            for (pointer, _), new in zip(arrays, update(given, constants), strict=False):
                builder.store(new.value, _address(builder, pointer, index, lanes), align=1)

    def typed(context: Any, both: Any) -> Any:
        fits = all(x.layout == "C" and x.dtype == numba.float64 for x in both[0])
        return (numba.void(both), emit) if fits else None

    return intrinsic(typed)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_lines(context: Any, arrays: Any) -> Any:
    """Emit `prefetch` for a tuple of contiguous arrays of floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for pointer, size in _structures(context, builder, signature.args[0], arguments[0]):
            kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INDEX, _INDEX, _INDEX])
            fetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
            with cgutils.for_range_slice(builder, size.type(0), size, size.type(8)) as (index, _):
                # It is data that will be written, and is wanted in every level of the cache.
                builder.call(fetch, [builder.gep(pointer, [index]), *map(_INDEX, (1, 3, 1))])

    return numba.void(arrays), emit
