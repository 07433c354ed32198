"""The ticket of an online learner."""

from typing import Any

import numpy as np

from banditfw._core.types import Array, Shape


class Query:
    """The points at which a learner wants this round's loss. It comes from `ask`.

    Examples:
        >>> query = bfw.AdaptiveFrankWolfe(bfw.Simplex(3)).ask()
        >>> query.id, query.points.shape
        (1, (2, 3))
    """

    __slots__ = ("_anchor", "_directions", "_id", "_points", "_shape", "_share")

    def __init__(
        self, id: int, shape: Shape, points: Array, anchor: Array, directions: Array, share: float
    ) -> None:
        self._id = id
        self._shape = shape
        self._points = points
        self._anchor = anchor
        self._directions = directions
        self._share = share

    @property
    def id(self) -> int:
        """The ticket's number, which `tell` and `discard` take in its place."""
        return self._id

    @property
    def points(self) -> Array:
        """The feasible points, along the first axis. Each access gives a copy to keep or change."""
        return self._points.reshape(-1, *self._shape).copy()

    @property
    def _arguments(self) -> list[Any]:
        return [self._id, self._shape, self._points, self._anchor, self._directions, self._share]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Query):
            return NotImplemented
        return self._id == other._id and np.array_equal(self._points, other._points)

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Query(id={self._id}, points={self.points!r})"
