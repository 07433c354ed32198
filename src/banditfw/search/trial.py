"""The ticket of an optimiser."""

from typing import Any

import numpy as np

_KEPT = 3


class Trial:
    """A point at which an `Optimizer` wants the loss. It comes from `ask` or `ask_many`.

    Examples:
        >>> bfw.Optimizer(bfw.Box([0], [4])).ask()
        Trial(id=1, x=array([2.]))
    """

    __slots__ = ("_id", "_lent", "_x")

    def __init__(self, id: int, x: Any) -> None:
        self._id, self._x = id, x
        self._lent: list[Any] = []  # the latest copies, to notice a change that is meant to count

    @property
    def id(self) -> int:
        """The ticket's number, which `tell` and `discard` take in its place."""
        return self._id

    @property
    def x(self) -> Any:
        """The feasible point: a fresh array to keep or change, or a `Space`'s read-only mapping."""
        if not isinstance(self._x, np.ndarray):
            return self._x
        self._lent = [*self._edited()[:1], *self._lent[-_KEPT:], self._x.copy()]
        return self._lent[-1]

    def _edited(self) -> list[Any]:
        return [x for x in self._lent if x.tobytes() != self._x.tobytes()]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trial):
            return NotImplemented
        if isinstance(self._x, np.ndarray) or isinstance(other._x, np.ndarray):
            return self._id == other._id and np.array_equal(self._x, other._x)
        return (self._id, self._x) == (other._id, other._x)

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Trial(id={self._id}, x={self._x!r})"


def was_edited(trial: Trial) -> bool:
    return bool(trial._edited())  # noqa: SLF001, kept off the public class


def stands_for(trial: Trial, asked: Any) -> bool:
    """Tell whether a trial is for this setting, whose variables may have changed since."""
    x = trial._x  # noqa: SLF001
    if isinstance(x, np.ndarray):
        return np.array_equal(x.ravel(), asked)
    return isinstance(asked, dict) and all(asked.get(name, x[name]) == x[name] for name in x)
