"""The balls of lp norms: of entries, of singular values, and of groups."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import labels_of
from banditfw._core.jit.marks import compiled, part
from banditfw._core.types import Array, Shape
from banditfw._core.vectors import normalise, scale
from banditfw.sets.domain import ExplicitDomain, with_labels
from banditfw.sets.geometry import Geometry, WholeSpace, make_chart, make_geometry
from banditfw.sets.lp_norms import (
    check_exponent,
    euclidean_radii,
    lp_norm,
    lp_vertex,
    project_to_lp_ball,
)
from banditfw.sets.shifted import shifted
from banditfw.sets.sizes import checked_radius

_COARSEST = 1e-6  # rounding may blur a ball by this share of its radius, as the finest probes do


class NormBall(ExplicitDomain):
    """A ball of nested lp norms, each given as its number of terms and its exponent."""

    def __init__(
        self, shape: Shape, radius: float, center: ArrayLike | None, *norms: tuple[int, float]
    ) -> None:
        self.shape = shape
        self._radius = checked_radius("radius", radius)
        radii = [euclidean_radii(size, p) for size, p in norms]
        self._inner = self._radius * math.prod(inner for inner, _ in radii)
        self._outer = self._radius * math.prod(outer for _, outer in radii)
        if all(1 < p <= 2 for _, p in norms):  # Garber and Hazan, 2015
            modulus = 1 / sum(1 / (p - 1) for _, p in norms)
            self._strong_convexity = modulus * self._inner / self._radius**2
        self._center: Array | None = None
        self._rounding = 0.0  # the norm of the error with which points about the centre are held
        self._settings = {"radius": self._radius}
        if center is not None:
            self._take_center(center)

    @property
    def radius(self) -> float:
        """The largest distance from the centre, in the ball's own norm."""
        return self._radius

    def _take_center(self, center: ArrayLike) -> None:
        self._labels = labels_of(center)
        given = checks.finite_array("center", self._in_order("center", center))
        if given.shape not in ((), self.shape):
            raise ValueError(
                f"center must be one number or have shape {self.shape}, not {given.shape}"
            )
        self._center = np.full(self.shape, given)
        self._settings["center"] = with_labels(self._center, self._labels)
        errors = 4 * np.spacing(abs(self._center).ravel() + self._radius)
        self._rounding = lp_norm(errors, 2.0) * (self._radius / self._inner)
        if self._rounding > _COARSEST * self._radius:
            raise ValueError(
                f"a radius of {self._radius:g} is lost in rounding beside a center of size "
                f"{abs(given).max():g}: optimise the offset from the center, in a ball about 0"
            )

    def _offset(self, x: Array) -> Array:
        return x if self._center is None else x - self._center

    @abstractmethod
    def _norm(self, x: Array) -> float: ...

    def _measure(self, *, rescaled: bool) -> Geometry:
        size = math.prod(self.shape)
        reach = np.full(size, self._radius)
        center = np.zeros(size) if self._center is None else self._center.ravel()
        chart = make_chart(center, center - reach, center + reach, rescaled=False)  # ranges alike
        chart = chart._replace(identity=not center.any())
        return make_geometry(chart, WholeSpace(size), size, self._inner, self._outer)

    def _violation(self, x: Array, tol: float) -> str | None:
        length = self._norm(self._offset(x))
        if length > self._radius * (1 + tol) + self._rounding:
            return f"its {self._length_name} {length:.12g} is above the radius {self._radius:.12g}"
        return None

    @property
    def _length_name(self) -> str:
        return "norm" if self._center is None else "distance from the center"


class LpBall(NormBall):
    """The vectors with lp norm at most `radius`. It is strongly convex for p in (1, 2].

    Args:
        dim: The length of a vector.
        p: From 1, for sparse vertices, to infinity, for a cube.
        radius: The largest norm.
        center: The point from which the norm is measured; by default 0.

    Examples:
        >>> bfw.LpBall(2, radius=10).lmo([3, -4])
        array([-6.,  8.])
        >>> bfw.LpBall(2, p=1).contains([0.7, 0.7])
        False
        >>> bfw.LpBall(2, radius=10, center=[100, 200]).lmo([3, -4])
        array([ 94., 208.])
    """

    def __init__(
        self, dim: int, *, p: float = 2.0, radius: float = 1.0, center: ArrayLike | None = None
    ) -> None:
        dim, self._p = checks.count("dim", dim), check_exponent("p", p)
        super().__init__((dim,), radius, center, (dim, self._p))
        self._settings = {"dim": dim, "p": self._p, **self._settings}
        self._oracle = self._projector = shifted(LpOracle(self._p, self._radius), self._center)

    def _norm(self, x: Array) -> float:
        return lp_norm(x, self._p)


@part
class LpOracle(NamedTuple):
    p: float
    radius: float

    def vertex(self, direction: Array, out: Array) -> None:
        lp_vertex(direction, self.p, self.radius, out)

    def project(self, x: Array) -> None:
        project_to_lp_ball(x, self.p, self.radius)


class SchattenBall(NormBall):
    """The matrices whose singular values have lp norm at most `radius`.

    It is strongly convex for p in (1, 2]. Its oracle takes a full SVD, so for p = 1 use
    `NuclearBall`.

    Args:
        shape: Rows and columns.
        p: From 1 to infinity; 2 gives the Frobenius norm.
        radius: The largest norm.
        center: The point from which the norm is measured; by default 0.

    Examples:
        >>> bfw.SchattenBall((2, 2), p=2).lmo([[-3, 0], [0, -4]]) + 0.0
        array([[0.6, 0. ],
               [0. , 0.8]])
    """

    def __init__(
        self,
        shape: Sequence[int],
        *,
        p: float,
        radius: float = 1.0,
        center: ArrayLike | None = None,
    ) -> None:
        shape = checks.dimensions(shape, 2)
        self._p = check_exponent("p", p)
        super().__init__(shape, radius, center, (min(shape), self._p))
        self._settings = {"shape": shape, "p": self._p, **self._settings}
        oracle = SingularValueOracle(shape, self._p, self._radius)
        self._oracle = self._projector = shifted(oracle, self._center)

    def _norm(self, x: Array) -> float:
        return lp_norm(np.linalg.svd(x, compute_uv=False).astype(float), self._p)


@dataclass(frozen=True)
class SingularValueOracle:
    """The lp ball's oracle and projection, applied to singular values. LAPACK does the work."""

    shape: Shape
    p: float
    radius: float

    def vertex(self, direction: Array, out: Array) -> None:
        left, values, right = np.linalg.svd(direction.reshape(self.shape), full_matrices=False)
        best = np.empty(values.size)
        lp_vertex(values, self.p, self.radius, best)
        out[:] = (left * best @ right).ravel()

    def project(self, x: Array) -> None:
        left, values, right = np.linalg.svd(x.reshape(self.shape), full_matrices=False)
        project_to_lp_ball(values, self.p, self.radius)
        x[:] = (left * values @ right).ravel()


class GroupBall(NormBall):
    """The matrices whose row norms, taken as a vector, have norm at most `radius`.

    The defaults give the group lasso's ball, whose vertices have one row that is not 0.

    Args:
        shape: The number of groups, and the size of each.
        within: The exponent of the norm of a row.
        across: The exponent of the norm over the rows.
        radius: The largest norm.
        center: The point from which the norm is measured; by default 0.

    Examples:
        >>> bfw.GroupBall((2, 2)).lmo([[1, 1], [-3, -4]]) + 0.0
        array([[0. , 0. ],
               [0.6, 0.8]])
    """

    def __init__(
        self,
        shape: Sequence[int],
        *,
        within: float = 2.0,
        across: float = 1.0,
        radius: float = 1.0,
        center: ArrayLike | None = None,
    ) -> None:
        rows, columns = checks.dimensions(shape, 2)
        self._within = within = check_exponent("within", within)
        self._across = across = check_exponent("across", across)
        super().__init__((rows, columns), radius, center, (columns, within), (rows, across))
        exponents = {"within": within, "across": across}
        self._settings = {"shape": self.shape, **exponents, **self._settings}
        self._oracle = oracle = shifted(
            GroupOracle(rows, within, across, self._radius), self._center
        )
        self._projector = oracle if within == 2 else None

    def _norm(self, x: Array) -> float:
        return lp_norm(np.array([lp_norm(row, self._within) for row in x]), self._across)


@part
class GroupOracle(NamedTuple):
    n_rows: int
    within: float
    across: float
    radius: float

    def vertex(self, direction: Array, out: Array) -> None:
        _group_vertex(direction, self.n_rows, self.within, self.across, self.radius, out)

    def project(self, x: Array) -> None:
        _project_row_lengths(x, self.n_rows, self.across, self.radius)


@compiled(allocates=True)
def _group_vertex(
    direction: Array, n_rows: int, within: float, across: float, radius: float, out: Array
) -> None:
    directions = direction.reshape(n_rows, -1)
    rows = out.reshape(n_rows, -1)
    gain, length = np.empty(n_rows), np.empty(n_rows)
    for i in range(n_rows):
        gain[i] = lp_vertex(directions[i], within, 1.0, rows[i])
    lp_vertex(gain, across, radius, length)
    for i in range(n_rows):
        scale(rows[i], -length[i])


@compiled(allocates=True)
def _project_row_lengths(x: Array, n_rows: int, across: float, radius: float) -> None:
    rows, length = x.reshape(n_rows, -1), np.empty(n_rows)
    for i in range(n_rows):
        length[i] = normalise(rows[i])
    project_to_lp_ball(length, across, radius)
    for i in range(n_rows):
        scale(rows[i], length[i])
