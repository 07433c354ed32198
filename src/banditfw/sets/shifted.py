"""The oracle and the projection of a set that is moved away from 0."""

from typing import Any, NamedTuple

from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import add


@part
class Shifted(NamedTuple):
    about_zero: Any  # an Oracle or a Projector
    offset: Array

    def vertex(self, direction: Array, out: Array) -> None:
        self.about_zero.vertex(direction, out)
        add(out, 1.0, self.offset)

    def project(self, x: Array) -> None:
        add(x, -1.0, self.offset)
        self.about_zero.project(x)
        add(x, 1.0, self.offset)


def shifted(about_zero: Any, offset: Array | None) -> Any:
    """Move an oracle or a projector. One that stays at 0 pays nothing."""
    if offset is None or not offset.any():
        return about_zero
    return Shifted(about_zero, offset.ravel())
