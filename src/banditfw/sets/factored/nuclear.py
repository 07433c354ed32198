"""The nuclear ball, on thin factors."""

import numpy as np

from banditfw._core.factors import Gram, Matrix, Sum, extension
from banditfw._core.lanczos import RESIDUAL, leading_eigenvector, seed_of
from banditfw._core.low_rank import LowRank, assembled, zero
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Shape
from banditfw.sets.factored.base import MAX_STEPS, FactoredSet, Slope, water_level


class FactoredNuclearBall(FactoredSet):
    def __init__(self, shape: Shape, radius: float, max_rank: int | None) -> None:
        self.shape, self.center, self.max_rank = shape, zero(shape), max_rank
        self.dim, self.inner_radius, self.outer_radius = shape[0] * shape[1], radius, radius

    def vertex(self, direction: Sum, max_steps: int = MAX_STEPS) -> LowRank:
        (n_rows, n_columns), direction = self.shape, direction.normalised()
        gram, seed = Gram(direction), seed_of(direction[self.seed_places()])
        steps = min(n_rows + 1, n_columns, max_steps)
        right = leading_eigenvector(gram, n_columns, steps, RESIDUAL, seed)
        gram.apply(right, np.empty(n_columns))
        return _rank_one(-gram.image, self.outer_radius, right)

    def direction(self, stream: RandomStream) -> LowRank:
        return _rank_one(stream.normals(self.shape[0]), 1.0, stream.normals(self.shape[1]))

    def diagonal(self, x: LowRank, max_rank: int | None = None) -> LowRank:
        return x.truncated(max_rank)

    def violation(self, x: LowRank, tol: float) -> str | None:
        if x.shift:
            return "it has a shift, which only the spectrahedron's points may have"
        if (length := self.diagonal(x).values.sum()) > self.outer_radius * (1 + tol):
            return f"its norm {length:.12g} is above the radius {self.outer_radius:.12g}"
        return None

    def slope(self, left: Array, right: Array, gradient: Matrix) -> Slope:
        more_left, columns = extension(left, gradient @ right)
        more_right, rows = extension(right, gradient.T @ left)
        core, rank = np.zeros((len(columns), len(rows))), left.shape[1]
        core[:rank], core[:, :rank] = rows.T, columns
        return Slope(np.hstack([left, more_left]), core, np.hstack([right, more_right]))

    def spectrum(self, core: Array) -> tuple[Array, Array, Array]:
        p, values, q = np.linalg.svd(core, full_matrices=False)
        return p, values, q.T

    def nearest(self, values: Array) -> tuple[Array, float]:
        if values.sum() <= self.outer_radius:
            return values, 0.0
        return (values - water_level(values, self.outer_radius)).clip(0), 0.0


def _rank_one(left: Array, value: float, right: Array) -> LowRank:
    u, v = (x[:, None] / (np.linalg.norm(x) or 1.0) for x in (left, right))
    return assembled(u, np.array([value]), v)
