"""Frank-Wolfe on the squared errors of a whole table, and the choice of its radius."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from banditfw._core.factors import Sum, compressed_rows
from banditfw._core.jit.marks import reduction
from banditfw._core.low_rank import LowRank, assembled, zero
from banditfw._core.types import Array, Shape
from banditfw._core.vectors import exact_step, norm
from banditfw.completion.offsets import Offsets
from banditfw.completion.ratings import Ratings
from banditfw.sets.factored.nuclear import FactoredNuclearBall

# Lanczos is slow only where the leading values are close, and any of them then serves a step.
_MAX_STEPS = 24

Entries = tuple[Any, Any, Array, Array]  # the errors in compressed rows, and then the targets


class LeastSquares:
    """Minimises the squared errors on the observed entries over a nuclear ball, starting at 0."""

    def __init__(self, targets: Ratings, shape: Shape) -> None:
        order = np.argsort(targets.users, kind="stable")
        starts = np.append(0, np.bincount(targets.users, minlength=shape[0]).cumsum())
        self._targets, layout = targets.values[order], (targets.items[order], starts.astype("i4"))
        self._errors = scipy.sparse.csr_array((-self._targets, *layout), shape=shape)
        self.size = norm(self._targets)

    def solve(
        self, radius: float, n_steps: int, max_rank: int, show: Callable[[float], None]
    ) -> tuple[LowRank, float]:
        """Return the matrix, and the mass that cuts to `max_rank` took off it."""
        shape, dropped = self._errors.shape, 0.0
        ball, x = FactoredNuclearBall(shape, radius, max_rank), zero(shape)
        np.negative(self._targets, out=self._errors.data)
        entries, gradient = (*compressed_rows(self._errors), self._targets), Sum(self._errors, x)
        for done in range(n_steps if radius and self.size else 0):
            vertex = ball.vertex(gradient, _MAX_STEPS)
            step_size = exact_step(*_along_edge(entries, *_term(vertex, 0)))
            if step_size == 0:
                break
            x = (1 - step_size) * x + step_size * vertex
            _blend(entries, 1 - step_size, *_term(step_size * vertex, 0))
            if x.rank > max_rank:
                x = ball.diagonal(x)
                for k in range(max_rank, x.rank):
                    _blend(entries, 1.0, *_term(-x, k))
                dropped += float(x.values[max_rank:].sum())
                x = assembled(x.left[:, :max_rank], x.values[:max_rank], x.right[:, :max_rank])
            show((done + 1) / n_steps)
        return x, dropped


def _term(x: LowRank, k: int) -> tuple[float, Array, Array]:
    return float(x.values[k]), x.left[:, k].copy(), x.right[:, k].copy()


def choose_multiple(
    ratings: Ratings,
    shape: Shape,
    rng: np.random.Generator,
    solve: Callable[[LeastSquares, float], tuple[LowRank, float]],
) -> float:
    """Return the radius as a multiple of the residuals' norm: 0, 1, 2, 4 and so on.

    It goes up while the error on a held-out tenth falls by more than one standard error.
    """
    held = ratings.hold_out(10, rng)
    if held.sum() < 2:
        return 0.0
    offsets, train = Offsets(), ratings.take(~held)
    offsets.learn(train, shape)
    problem = LeastSquares(offsets.residuals(train), shape)
    del train
    users, items, wanted = offsets.residuals(ratings.take(held))
    multiple, errors = 0.0, wanted**2
    while True:
        larger = max(2 * multiple, 1.0)
        new_errors = (solve(problem, larger * problem.size)[0][users, items] - wanted) ** 2
        gains = errors - new_errors
        if gains.mean() <= norm(gains - gains.mean()) / math.sqrt(gains.size * (gains.size - 1)):
            return multiple
        multiple, errors = larger, new_errors


@reduction
def _along_edge(entries: Entries, weight: float, u: Array, v: Array) -> tuple[float, float]:
    """Return the descent and the curvature on the way to a vertex."""
    starts, columns, errors, targets = entries
    descent = curvature = 0.0
    for i in range(u.size):
        for k in range(starts[i], starts[i + 1]):
            edge = weight * u[i] * v[columns[k]] - (errors[k] + targets[k])
            descent -= errors[k] * edge
            curvature += edge * edge
    return descent, curvature


@reduction
def _blend(entries: Entries, keep: float, weight: float, u: Array, v: Array) -> None:
    """Update the errors for x <- keep x + weight u v'."""
    starts, columns, errors, targets = entries
    for i in range(u.size):
        for k in range(starts[i], starts[i + 1]):
            entry = keep * (errors[k] + targets[k]) + weight * u[i] * v[columns[k]]
            errors[k] = entry - targets[k]
