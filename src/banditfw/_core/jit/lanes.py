"""A sum in vector registers, in a fixed order.

Left to itself, the compiler either adds one term at a time or picks an order by the machine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from banditfw._core.jit.internals import array_structures, counting_loop, stack_variable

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


def lane_sum(term: Callable[..., Any], lanes: int, fold: Callable[[Register], Any]) -> Any:
    """Return what `summed` does, for a tuple of contiguous arrays of floats or booleans."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = array_structures(context, builder, signature.args[0], arguments[0])

        def load(pointer: Any, index: Any, width: int) -> Register:
            stored = ir.VectorType(pointer.type.pointee, width)
            place = builder.bitcast(builder.gep(pointer, [index]), stored.as_pointer())
            value = builder.load(place, align=1)
            if stored.element != _DOUBLE:
                value = builder.uitofp(value, ir.VectorType(_DOUBLE, width))
            return Register(builder, value)

        def accumulate(start: Any, first: Any, stop: Any) -> Register:
            width, total = start.type.count, stack_variable(builder, start)
            with counting_loop(builder, first, stop, stop.type(width)) as (index, _):
                terms = term(*(load(pointer, index, width) for pointer, _ in arrays))
                builder.store(builder.fadd(builder.load(total), terms.value), total)
            return Register(builder, builder.load(total))

        size = arrays[0][1]
        whole = builder.and_(size, size.type(-lanes))
        folded = fold(accumulate(ir.VectorType(_DOUBLE, lanes)(None), size.type(0), whole))
        start = builder.insert_element(ir.VectorType(_DOUBLE, 1)(None), folded, _INDEX(0))
        return accumulate(start, whole, size)[0]

    def typed(context: Any, arrays: Any) -> Any:
        fits = all(x.layout == "C" and x.dtype in (numba.float64, numba.boolean) for x in arrays)
        return (numba.float64(arrays), emit) if fits else None

    return intrinsic(typed)
