"""The ball of a norm of row norms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import compiled, part
from banditfw._core.types import Array
from banditfw._core.vectors import normalise, scale
from banditfw.sets.lp_norms import check_exponent, lp_norm, lp_vertex
from banditfw.sets.norm_balls import NormBall
from banditfw.sets.projections import project_to_lp_ball


class GroupBall(NormBall):
    """The matrices whose row norms, taken as a vector, have norm at most `radius`.

    The defaults give the group lasso's ball, whose vertices have one row that is not 0.

    Args:
        shape: The number of groups, and the size of each.
        within: The exponent of the norm of a row.
        across: The exponent of the norm over the rows.
        radius: The largest norm.

    Examples:
        >>> bfw.GroupBall((2, 2)).lmo([[1, 1], [-3, -4]]) + 0.0
        array([[0. , 0. ],
               [0.6, 0.8]])
    """

    def __init__(
        self, shape: Sequence[int], *, within: float = 2.0, across: float = 1.0, radius: float = 1.0
    ) -> None:
        rows, columns = checks.dimensions(shape, 2)
        self._within = within = check_exponent("within", within)
        self._across = across = check_exponent("across", across)
        super().__init__((rows, columns), radius, (columns, within), (rows, across))
        exponents = {"within": within, "across": across}
        self._settings = {"shape": self.shape, **exponents, "radius": self._radius}
        self._oracle = oracle = GroupOracle(rows, within, across, self._radius)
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
        _vertex(direction, self.n_rows, self.within, self.across, self.radius, out)

    def project(self, x: Array) -> None:
        _project_row_lengths(x, self.n_rows, self.across, self.radius)


@compiled
def _vertex(
    direction: Array, n_rows: int, within: float, across: float, radius: float, out: Array
) -> None:
    directions, rows = direction.reshape(n_rows, -1), out.reshape(n_rows, -1)
    gain, length = np.empty(n_rows), np.empty(n_rows)
    for i in range(n_rows):
        gain[i] = lp_vertex(directions[i], within, 1.0, rows[i])
    lp_vertex(gain, across, radius, length)
    for i in range(n_rows):
        scale(rows[i], -length[i])


@compiled
def _project_row_lengths(x: Array, n_rows: int, across: float, radius: float) -> None:
    rows, length = x.reshape(n_rows, -1), np.empty(n_rows)
    for i in range(n_rows):
        length[i] = normalise(rows[i])
    project_to_lp_ball(length, across, radius)
    for i in range(n_rows):
        scale(rows[i], length[i])
