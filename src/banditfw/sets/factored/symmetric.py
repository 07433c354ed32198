"""The spectrahedron, on one thin factor and a multiple of the identity."""

import math
from dataclasses import dataclass, replace

import numpy as np

from banditfw._core.factors import Matrix, Sum
from banditfw._core.lanczos import RESIDUAL, leading_eigenvector, seed_of
from banditfw._core.low_rank import LowRank, assembled, largest
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array
from banditfw.sets.factored.base import MAX_STEPS, FactoredSet, water_level


class FactoredSpectrahedron(FactoredSet):
    """A point's values are its eigenvalues less the shift, which all other directions have."""

    is_symmetric = True

    def __init__(self, n: int, trace: float, max_rank: int | None) -> None:
        self.shape, self.max_rank, self._n, self.max_norm = (n, n), max_rank, n, trace
        self.center = self._multiple_of_identity(trace / n)
        self.dim = n * (n + 1) // 2 - 1
        self.inner_radius = math.sqrt(2) * trace / n
        self.outer_radius = trace * math.sqrt(1 - 1 / n) or trace

    def _vertex(self, direction: Sum) -> LowRank:
        sparse, x = (direction.sparse + direction.sparse.T) / 2, direction.low_rank
        symmetric = replace(
            direction, sparse=sparse, low_rank=x if x.left is x.right else (x + x.T) / 2
        )
        negated = (
            symmetric * -1 + self._multiple_of_identity(direction.trace() / self._n)
        ).normalised()
        seed = seed_of(negated[self.seed_places()])
        steps = min(self._n, MAX_STEPS)
        vector = leading_eigenvector(_Product(negated), self._n, steps, RESIDUAL, seed)[:, None]
        return assembled(vector, np.array([self.max_norm]), vector)

    def direction(self, stream: RandomStream) -> LowRank:
        pair = np.linalg.qr(stream.normals(2 * self._n).reshape(-1, 2))[0]
        signs = np.array([1.0, -1.0]) if self._n > 1 else np.zeros(1)
        return assembled(pair, signs / math.sqrt(2), pair)

    def diagonal(self, x: LowRank, max_rank: int | None = None) -> LowRank:
        basis, core = self._in_one_basis(x)
        p, values, _ = self.spectrum((core + core.T) / 2)
        kept = largest(values, max_rank)
        # What is cut is spread over all the directions that have the shift, which keeps the trace.
        spread = np.delete(values, kept).sum() / max(self._n - kept.size, 1)
        factor = basis @ p[:, kept]
        return assembled(factor, values[kept] - spread, factor, x.shift + spread)

    def violation(self, x: LowRank, tol: float) -> str | None:
        core = self._in_one_basis(x)[1]
        values = np.append(np.linalg.eigvalsh(core), [0.0] * (len(core) < self._n))
        asymmetry = abs(core - core.T).max(initial=0)
        return broken_condition(asymmetry, x.trace(), values.min() + x.shift, self.max_norm, tol)

    def bases(self, left: Array, right: Array, gradient: Matrix) -> tuple[Array, Array]:
        basis = np.linalg.qr(np.hstack([left, gradient @ left + gradient.T @ left]))[0]
        return basis, basis

    def in_bases(self, matrix: Matrix, left: Array, right: Array, rank: int) -> Array:
        """Return a matrix in the basis `left`, symmetrised.

        Its eigenvalues count from their mean in all other directions, as from a shift.
        """
        core, others, trace = left.T @ (matrix @ left), self._n - rank, matrix.trace()
        mean = (trace - core[:rank].trace()) / others if others > 0 else trace / self._n
        core = (core + core.T) / 2 - mean * np.eye(len(core))
        core[rank:, rank:] = 0
        return core

    def spectrum(self, core: Array) -> tuple[Array, Array, Array]:
        values, p = np.linalg.eigh(core)
        return p, values, p

    def nearest(self, values: Array) -> tuple[Array, float]:
        level = water_level(values, self.max_norm, self._n - values.size)
        shift = max(-level, 0.0)
        return (values - level).clip(0) - shift, shift

    def _in_one_basis(self, x: LowRank) -> tuple[Array, Array]:
        basis, both = np.linalg.qr(x.left if x.left is x.right else np.hstack([x.left, x.right]))
        return basis, both[:, : x.rank] * x.values @ both[:, both.shape[1] - x.rank :].T

    def _multiple_of_identity(self, shift: float) -> LowRank:
        none = np.zeros((self._n, 0))
        return assembled(none, np.zeros(0), none, shift)


def broken_condition(
    asymmetry: float, trace: float, least_eigenvalue: float, wanted: float, tol: float
) -> str | None:
    """Say why a matrix with these properties is not in the spectrahedron of the wanted trace."""
    if asymmetry > tol * wanted:
        return "it is not symmetric"
    if abs(trace - wanted) > tol * wanted:
        return f"its trace is {trace:.12g}, not {wanted:.12g}"
    if least_eigenvalue < -tol * wanted:
        return f"it has the negative eigenvalue {least_eigenvalue:.3g}"
    return None


@dataclass(frozen=True)
class _Product:
    matrix: Sum

    def apply(self, vector: Array, out: Array) -> None:
        out[:] = self.matrix @ vector
