"""The ticket of an online learner."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.low_rank import have_same_factors
from banditfw._core.types import Array, Shape


class Query:
    """The points at which a learner wants this round's loss. It comes from `ask`.

    Examples:
        >>> query = bfw.AdaptiveFrankWolfe(bfw.Simplex(3)).ask()
        >>> query.id, query.points.shape
        (1, (2, 3))
    """

    __slots__ = ("_id", "_points")

    def __init__(self, id: int, points: Any, shape: Shape) -> None:
        self._id = id
        self._points = (
            points if len(shape) == 1 or isinstance(points, list) else points.reshape(-1, *shape)
        )

    @property
    def id(self) -> int:
        """The ticket's number, which `tell` and `discard` take in its place."""
        return self._id

    @property
    def points(self) -> Any:
        """The feasible points, along the first axis; on a factored set, a list of `LowRank`.

        Each access gives a copy to keep or change.
        """
        return self._points.copy()

    def __len__(self) -> int:
        return len(self._points)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Query):
            return NotImplemented
        mine, theirs = self._points, other.points
        if self._id != other.id or len(mine) != len(theirs) or type(mine) is not type(theirs):
            return False
        if isinstance(mine, list):
            return all(map(have_same_factors, mine, theirs))
        return np.array_equal(mine, theirs)

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Query(id={self._id}, points={self._points!r})"


def check_values(value: ArrayLike, n_points: int) -> Array:
    """Return one reading for each point of a ticket."""
    if (
        len(shape := getattr(value, "shape", ())) == 2 and min(shape) > 1
    ):  # it may be too large to form
        raise ValueError(
            f"value must hold a loss for each of the ticket's points, not have shape {shape}: "
            "to tell a gradient, pass feedback=Gradient()"
        )
    readings = checks.numbers("value", value)
    if readings.size != n_points or (readings.ndim > 1 and len(readings) != n_points):
        raise ValueError(
            f"the ticket has {n_points} points, so value must have that length, "
            f"not shape {readings.shape}"
        )
    return readings.ravel()
