"""Call one method of many parts, each on its own slice of a flat array.

A tuple of hundreds of parts would take minutes to compile, and anew for each length. So the parts
of one class are stored field by field, in arrays, and a loop puts each together again. The compiled
code then depends only on which classes occur.

Compiled code cannot loop over things of different types, so each field and each stack holds the
next. A field passes its value on instead of returning it, since a part may not return an array.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import Kernel, is_numeric, part
from banditfw._core.jit.tiers import plain_types
from banditfw._core.types import Array, Indices

Placed = tuple[slice, Any]  # a part, and the coordinates that it acts on


def stacked(parts: Sequence[Placed], method: str, *, from_python: bool = False) -> Any:
    """Return something whose `apply(x, out)` calls this method of every part.

    `vertex` reads x and writes out. `project` and `tangent` change out in place. Compiled code can
    take the result, unless a part is a Python object or `from_python` is set.
    """
    classes: dict[str, list[Placed]] = {}
    others = []
    for place, member in parts:
        if is_numeric(member):
            classes.setdefault(str(plain_types(member)), []).append((place, member))
        else:
            others.append((place, member))
    stack: Any = NoStack()
    for name in sorted(classes):  # any order of the parts then shares the compiled code
        places, members = zip(*classes[name], strict=True)
        ends = np.array([(place.start, place.stop) for place in places])
        stack = Stack(ends, _fields(members, method), stack)
    if not others and not from_python:
        return stack
    return MixedStack(stack, Kernel(_apply, stack), others, method)


def unstacked(stack: Any) -> list[Placed]:
    """Return the parts again, in the order of their slices."""
    parts: list[Placed] = []
    if isinstance(stack, MixedStack):
        parts, stack = list(stack.others), stack.numeric
    while isinstance(stack, Stack):
        parts += [(slice(*ends), _member(stack.fields, k)) for k, ends in enumerate(stack.ends)]
        stack = stack.rest
    return sorted(parts, key=lambda placed: placed[0].start)


def _member(field: Any, k: int) -> Any:
    found = []
    while hasattr(field, "rest"):
        place = k if isinstance(field, NumberField) else slice(*field.edges[k : k + 2])
        value = field.values[place]
        found.append(value.reshape(field.shapes[k]) if isinstance(field, MatrixField) else value)
        field = field.rest
    return type(field.example)(*found)


def _fields(members: Sequence[Any], method: str) -> Any:
    calls = {"vertex": CallVertex, "project": CallProject, "tangent": CallTangent}
    chain: Any = calls[method](members[0])
    for values in reversed(list(zip(*members, strict=True))):
        if np.ndim(values[0]) == 0:
            chain = NumberField(np.array(values), chain)
            continue
        flat = np.concatenate([value.ravel() for value in values])
        edges = np.cumsum([0, *(value.size for value in values)])
        if values[0].ndim == 1:
            chain = VectorField(flat, edges, chain)
        else:
            chain = MatrixField(flat, edges, np.array([value.shape for value in values]), chain)
    return chain


@part
class Stack(NamedTuple):
    """The parts of one class."""

    ends: Indices  # a row for each, with the start and the stop of its slice
    fields: Any
    rest: Any  # the stack of the next class

    def apply(self, x: Array, out: Array) -> None:
        for k in range(len(self.ends)):
            start, stop = self.ends[k, 0], self.ends[k, 1]
            self.fields.gather(k, (), x[start:stop], out[start:stop])
        self.rest.apply(x, out)


@part
class NoStack(NamedTuple):
    unused: int = 0

    def apply(self, x: Array, out: Array) -> None:
        pass


class MixedStack(NamedTuple):
    """Python objects are called one by one, and the other parts still run compiled."""

    numeric: Stack | NoStack
    kernel: Kernel  # applies the numeric parts
    others: list[Placed]
    method: str

    def apply(self, x: Array, out: Array) -> None:
        if isinstance(self.numeric, Stack):
            self.kernel.call(x, out)
        for place, member in self.others:
            arguments = (x[place], out[place]) if self.method == "vertex" else (out[place],)
            getattr(member, self.method)(*arguments)


def _apply(stack: Stack, x: Array, out: Array) -> None:
    stack.apply(x, out)


# `gather` adds the field's value for part k to those found so far, and calls the next field.


@part
class NumberField(NamedTuple):
    values: Any
    rest: Any

    def gather(self, k: int, found: Any, x: Array, out: Array) -> None:
        self.rest.gather(k, (*found, self.values[k]), x, out)


@part
class VectorField(NamedTuple):
    values: Any
    edges: Indices
    rest: Any

    def gather(self, k: int, found: Any, x: Array, out: Array) -> None:
        self.rest.gather(k, (*found, self.values[self.edges[k] : self.edges[k + 1]]), x, out)


@part
class MatrixField(NamedTuple):
    values: Any
    edges: Indices
    shapes: Indices
    rest: Any

    def gather(self, k: int, found: Any, x: Array, out: Array) -> None:
        flat = self.values[self.edges[k] : self.edges[k + 1]]
        self.rest.gather(k, (*found, flat.reshape(self.shapes[k, 0], self.shapes[k, 1])), x, out)


# After the last field comes the call. Its example only tells compiled code the class.


@part
class CallVertex(NamedTuple):
    example: Any

    def gather(self, k: int, found: Any, x: Array, out: Array) -> None:
        type(self.example)(*found).vertex(x, out)


@part
class CallProject(NamedTuple):
    example: Any

    def gather(self, k: int, found: Any, x: Array, out: Array) -> None:
        type(self.example)(*found).project(out)


@part
class CallTangent(NamedTuple):
    example: Any

    def gather(self, k: int, found: Any, x: Array, out: Array) -> None:
        type(self.example)(*found).tangent(out)
