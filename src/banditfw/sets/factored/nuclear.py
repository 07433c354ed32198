"""The nuclear ball, on thin factors."""

import numpy as np

from banditfw._core.factors import Gram, Matrix, Sum
from banditfw._core.lanczos import RESIDUAL, leading_eigenvector, seed_of
from banditfw._core.low_rank import LowRank, assembled, zero
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Shape
from banditfw.sets.factored.base import MAX_STEPS, FactoredSet, water_level


class FactoredNuclearBall(FactoredSet):
    def __init__(self, shape: Shape, radius: float, max_rank: int | None) -> None:
        self.shape, self.center, self.max_rank = shape, zero(shape), max_rank
        self.dim, self.inner_radius, self.outer_radius = shape[0] * shape[1], radius, radius
        self.max_norm = radius

    def _vertex(self, direction: Sum) -> LowRank:
        (n_rows, n_columns), direction = self.shape, direction.normalised()
        gram = Gram(direction)
        seed = seed_of(direction[self.seed_places()])
        steps = min(n_rows + 1, n_columns, MAX_STEPS)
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

    def bases(self, left: Array, right: Array, gradient: Matrix) -> tuple[Array, Array]:
        both = (left, gradient @ right), (right, gradient.T @ left)
        return np.linalg.qr(np.hstack(both[0]))[0], np.linalg.qr(np.hstack(both[1]))[0]

    def in_bases(self, matrix: Matrix, left: Array, right: Array, rank: int) -> Array:
        core = left.T @ (matrix @ right)
        core[rank:, rank:] = 0
        return core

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
