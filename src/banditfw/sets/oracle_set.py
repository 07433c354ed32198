"""A set given by a user's own oracle."""

from collections.abc import Callable, Sequence

from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array
from banditfw.sets.declared import DeclaredDomain


class OracleSet(DeclaredDomain):
    """The convex hull of everything that `lmo` can return.

    The oracle alone is enough. On first use the set finds each coordinate's range, its affine
    hull, a centre and a ball about it, in at most 5 calls for each coordinate and one more.
    Those radii are cautious, and learners do better with the true ones.

    Args:
        lmo: Takes a direction and returns a point that minimises the inner product with it.
        shape: The shape of a point.
        center: A point of the set, where learners start. The radii are measured about it.
        inner_radius: The radius of a ball that lies in the set. It declares the set
            full-dimensional, and allows wider probes.
        outer_radius: The radius of a ball that holds the set. Step sizes follow it.
        strong_convexity: The set's modulus in the Euclidean norm, for `regret_bound`.
        project: Takes a point and returns the nearest one of the set, for `ProjectedGradient`.

    Examples:
        >>> def two_cheapest(prices):
        ...     return np.argsort(np.argsort(prices)) < 2
        >>> bfw.OracleSet(two_cheapest, 4).lmo([4, 1, 3, 2])
        array([0., 1., 0., 1.])
    """

    def __init__(
        self,
        lmo: Callable[[Array], ArrayLike],
        shape: int | Sequence[int],
        *,
        center: ArrayLike | None = None,
        inner_radius: float | None = None,
        outer_radius: float | None = None,
        strong_convexity: float | None = None,
        project: Callable[[Array], ArrayLike] | None = None,
    ) -> None:
        checks.function("lmo", lmo)
        self._declare(lmo, shape, center, inner_radius, outer_radius, strong_convexity, project)

    @property
    def center(self) -> Array:
        """The point given as `center`, or else one found well inside the set."""
        given = self._settings["center"]
        return super().center if given is None else given.copy()
