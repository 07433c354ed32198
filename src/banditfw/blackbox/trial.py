"""The ticket of an optimiser."""

from typing import Any

import numpy as np

from banditfw._core.types import Array


class Trial:
    """A point at which an `Optimizer` wants the loss. It comes from `ask` or `ask_many`.

    Examples:
        >>> bfw.Optimizer(bfw.Box([0], [4])).ask()
        Trial(id=1, x=array([2.]))
    """

    __slots__ = ("_id", "_row", "_x")

    def __init__(self, id: int, x: Array, row: int) -> None:
        self._id, self._x, self._row = id, x, row

    @property
    def id(self) -> int:
        """The ticket's number, which `tell` and `discard` take in its place."""
        return self._id

    @property
    def x(self) -> Array:
        """The feasible point. Each access gives a copy to keep or change."""
        return self._x.copy()

    @property
    def _arguments(self) -> list[Any]:
        return [self._id, self._x, self._row]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trial):
            return NotImplemented
        return self._id == other._id and np.array_equal(self._x, other._x)

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Trial(id={self._id}, x={self._x!r})"
