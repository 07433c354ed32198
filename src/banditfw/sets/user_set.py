"""A set that a user writes as a class."""

from abc import abstractmethod
from typing import Any

from numpy.typing import ArrayLike

from banditfw._core.types import Array
from banditfw.sets.declared import DeclaredDomain


class _Center:
    """Unlike a property, it gives way to a `center` that the user sets."""

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else DeclaredDomain.center.__get__(instance)


class Domain(DeclaredDomain):
    """Subclass it, set `shape` and write `lmo`. The rest is optional.

    The attributes `center`, `inner_radius`, `outer_radius` and `strong_convexity`, and a method
    `project(x)`, mean what they do for `OracleSet`. With a method `contains(x)`, starting points
    and a rule's decisions are checked exactly, and without it roughly.
    All are read once, on first use.

    Examples:
        >>> class Segment(bfw.extend.Domain):
        ...     shape = (2,)
        ...     def lmo(self, direction):
        ...         return np.array([1.0, 2.0]) * (direction @ [1, 2] < 0)
        >>> bfw.minimize(lambda x: (x[0] - 0.25) ** 2, Segment(), seed=0).x.round(4)
        array([0.25, 0.5 ])
    """

    center = _Center()
    """A point well inside the set, where learners start."""

    @abstractmethod
    def lmo(self, direction: ArrayLike) -> Array:
        """Return a point of the set that minimises the inner product with a nonzero direction."""

    def _prepare(self) -> None:
        if "_oracle" in vars(self):
            return
        if not hasattr(self, "shape"):
            raise TypeError(f"{type(self).__name__} needs an attribute shape, such as (3,)")
        gives_center = "center" in vars(self) or not isinstance(type(self).center, _Center)
        names = ("inner_radius", "outer_radius", "strong_convexity", "project")
        optional = (getattr(self, name, None) for name in names)
        self._declare(self.lmo, self.shape, self.center if gives_center else None, *optional)

    def _violation(self, x: Array, tol: float) -> str | None:
        if not hasattr(self, "contains"):
            return super()._violation(x, tol)
        return None if self.contains(x.copy()) else "its contains() is false there"

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
