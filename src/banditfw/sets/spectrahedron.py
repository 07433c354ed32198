"""Positive semidefinite matrices with a given trace."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import compiled, part
from banditfw._core.lanczos import FINE_RESIDUAL, RESIDUAL, leading_eigenvector, seed_of
from banditfw._core.types import Array
from banditfw._core.vectors import dot
from banditfw.sets.factored.symmetric import FactoredSpectrahedron, broken_condition
from banditfw.sets.geometry import Geometry, make_chart, make_geometry, zero_sum_basis
from banditfw.sets.lp_norms import project_to_total
from banditfw.sets.matrix_sets import LEARNER_COPIES, MatrixSet
from banditfw.sets.sizes import checked_radius


class Spectrahedron(MatrixSet):
    """The symmetric positive semidefinite n x n matrices with a given trace.

    Args:
        n: The number of rows and of columns.
        trace: The sum of the diagonal.
        factored: Keep points as `LowRank`, each with a `shift`, so that no matrix is ever formed.
        max_rank: As for `NuclearBall`.

    Examples:
        >>> bfw.Spectrahedron(2).lmo([[0, -1], [-1, 0]]).round(9)
        array([[0.5, 0.5],
               [0.5, 0.5]])
    """

    def __init__(
        self, n: int, *, trace: float = 1.0, factored: bool = False, max_rank: int | None = None
    ) -> None:
        n = checks.count("n", n)
        self._trace = checked_radius("trace", trace)
        self.shape = (n, n)
        self._settings = {"n": n, "trace": self._trace}
        self._oracle = SpectrahedronOracle(n, self._trace, RESIDUAL)
        self._fine_oracle = SpectrahedronOracle(n, self._trace, FINE_RESIDUAL)
        self._projector = EigenvalueProjector(n, self._trace)
        self._take_form(factored, max_rank)

    def _on_factors(self, max_rank: int | None = None) -> FactoredSpectrahedron:
        return FactoredSpectrahedron(self.shape[0], self._trace, max_rank)

    def _measure(self, *, rescaled: bool) -> Geometry:
        self._require_memory(LEARNER_COPIES)
        n, trace = self.shape[0], self._trace
        identity = np.eye(n).ravel()
        low = trace * (identity - 1) / 2
        chart = make_chart(trace * identity / n, low, low + trace, rescaled=False)
        inner, outer = trace / math.sqrt(max(n * (n - 1), 1)), trace * math.sqrt(1 - 1 / n)
        return make_geometry(chart, TracelessSymmetric(n), n * (n + 1) // 2 - 1, inner, outer)

    def _violation(self, x: Array, tol: float) -> str | None:
        try:  # Cholesky settles the usual case in a tenth of the time
            np.linalg.cholesky(x + tol * self._trace * np.eye(len(x)))
            least = 0.0
        except np.linalg.LinAlgError:
            least = np.linalg.eigvalsh(x)[0]
        return broken_condition(abs(x - x.T).max(), x.trace(), least, self._trace, tol)


@part
class TracelessSymmetric(NamedTuple):
    n: int

    def tangent(self, vector: Array) -> None:
        n, mean = self.n, 0.0
        for i in range(n):
            mean += vector[i * n + i] / n
        for i in range(n):
            vector[i * n + i] -= mean
            for j in range(i):
                vector[i * n + j] = vector[j * n + i] = (vector[i * n + j] + vector[j * n + i]) / 2

    def basis(self) -> Array:
        n = self.n
        i, j = np.triu_indices(n, 1)
        basis = np.zeros((i.size + n - 1, n * n))
        pairs = np.arange(i.size)
        basis[pairs, i * n + j] = basis[pairs, j * n + i] = math.sqrt(0.5)
        basis[i.size :, :: n + 1] = zero_sum_basis(n)
        return basis


@part
class SpectrahedronOracle(NamedTuple):
    n: int
    trace: float
    residual: float

    def vertex(self, direction: Array, out: Array) -> None:
        _least_eigenvector_vertex(direction, self.n, self.trace, self.residual, out)


@part
class DenseSymmetric(NamedTuple):
    matrix: Array

    def apply(self, vector: Array, out: Array) -> None:
        for i in range(out.size):
            out[i] = dot(self.matrix[i], vector)


@compiled(allocates=True)
def _least_eigenvector_vertex(
    direction: Array, n: int, trace: float, residual: float, out: Array
) -> None:
    # A multiple of the identity changes no eigenvector, but would loosen Lanczos's relative stop.
    for i in range(out.size):
        out[i] = -direction[i]
    TracelessSymmetric(n).tangent(out)
    matrix = out.reshape(n, n)
    vector = leading_eigenvector(DenseSymmetric(matrix), n, n, residual, seed_of(out))
    for i in range(n):
        for j in range(n):
            matrix[i, j] = trace * (vector[i] * vector[j])


@dataclass(frozen=True)
class EigenvalueProjector:
    n: int
    trace: float

    def project(self, x: Array) -> None:
        given = x.reshape(self.n, self.n)
        values, vectors = np.linalg.eigh((given + given.T) / 2)
        project_to_total(values, np.zeros(self.n), np.full(self.n, self.trace), self.trace)
        matrix = vectors * values @ vectors.T
        x[:] = (matrix + matrix.T).ravel() / 2
