"""Optimal design of experiments for a linear model."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import compiled, part
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import add, dot, fill, scale
from banditfw.bandits.evidence import Evidence
from banditfw.bandits.objectives.objective import Objective, Truth


class OptimalDesign(Objective):
    """L(p) = -log det M, or tr M^-1, where M = sum p_k x_k x_k' is the information matrix.

    The allocation ignores the responses.

    Args:
        points: The candidate x_k, as rows of the model matrix.
        criterion: "D" for the determinant, "A" for the trace.

    Examples:
        >>> line = bfw.objectives.OptimalDesign([[1, -1], [1, 0], [1, 1]])
        >>> sorted(draw.arm for draw in bfw.UCBFrankWolfe(line).ask_many(6))
        [0, 0, 0, 2, 2, 2]
    """

    _values_needed = 0
    _needs_no_noise_scale = True

    def __init__(self, points: ArrayLike, *, criterion: str = "D") -> None:
        model = checks.finite_array("points", points)
        if model.ndim != 2 or model.size == 0:
            raise ValueError(f"points must have a row for each candidate, not shape {model.shape}")
        if str(criterion).upper() not in ("A", "D"):
            raise ValueError(f"criterion must be 'D' or 'A', not {criterion!r}")
        rank = np.linalg.matrix_rank(model / np.maximum(abs(model).max(axis=0), 1e-300))
        if rank < model.shape[1]:
            raise ValueError(f"the points span only {rank} of their {model.shape[1]} dimensions")
        self._n_arms = len(model)
        self._is_trace = criterion.upper() == "A"
        self._settings = {"points": model, "criterion": criterion.upper()}
        # With X = QR, work with the rows of Q, whose M is well conditioned in any units.
        q, r = np.linalg.qr(model)
        self._q = np.ascontiguousarray(q, float)
        self._r_inverse = np.linalg.inv(r)
        # Pivoting picks as few points as make M nonsingular, and those are drawn first.
        initial = scipy.linalg.qr(q.T, mode="r", pivoting=True)[1][:rank].astype(np.int64)
        metric = np.ascontiguousarray(self._r_inverse.T @ self._r_inverse, float)
        self._bounds = DesignGradient(self._q, metric, initial, self._is_trace)

    def _loss(self, truth: Truth, p: Array) -> Array:
        information = np.einsum("...k,ki,kj->...ij", p, self._q, self._q)
        values, vectors = np.linalg.eigh(information)
        values = np.where(values > 1e-14 * values[..., -1:], values, 0.0)
        # For X, M is R' M_Q R. So its inverse is R^-1 M_Q^-1 R^-T, and log det M gains 2 log |R|.
        if self._is_trace:
            return (((self._r_inverse @ vectors) ** 2).sum(axis=-2) / values).sum(axis=-1)
        return 2 * np.linalg.slogdet(self._r_inverse)[1] - np.log(values).sum(axis=-1)

    def _gradient(self, truth: Truth, p: Array) -> Array:
        out = np.empty(p.size)
        _write_gradient(self._q, self._r_inverse.T @ self._r_inverse, self._is_trace, p, out)
        return out


@part
class DesignGradient(NamedTuple):
    q: Array
    metric: Array  # R^-T R^-1, which turns the trace for Q back into that for X
    initial: Indices  # the points that are drawn first
    is_trace: bool

    def score(self, evidence: Evidence, out: Array) -> None:
        for i in range(self.initial.size):
            if evidence.counts[self.initial[i]] == 0:
                fill(out, 0.0)
                out[self.initial[i]] = -1  # the least score wins
                return
        _write_gradient(self.q, self.metric, self.is_trace, evidence.counts, out)


@compiled(allocates=True)
def _write_gradient(q: Array, metric: Array, is_trace: bool, weights: Array, out: Array) -> None:
    """Write the gradient: -x'M^-1 x for D, or minus the squared `metric` norm of M^-1 x for A."""
    size = q.shape[1]
    inverse, solved = np.zeros((size, size)), np.empty(size)
    for k in range(out.size):
        if weights[k] > 0:
            for i in range(size):
                add(inverse[i], weights[k] * q[k, i], q[k])
    _invert(inverse)
    for k in range(out.size):
        for i in range(size):
            solved[i] = dot(inverse[i], q[k])
        out[k] = 0.0
        for i in range(size):
            out[k] -= solved[i] * (dot(metric[i], solved) if is_trace else q[k, i])


@compiled
def _invert(matrix: Array) -> None:
    """Invert in place by Gauss-Jordan. A matrix that is not positive definite becomes NaN."""
    for i in range(len(matrix)):
        pivot, matrix[i, i] = matrix[i, i], 1.0
        scale(matrix[i], 1 / pivot if pivot > 1e-15 else np.nan)
        for j in range(len(matrix)):
            if j != i:
                factor, matrix[j, i] = matrix[j, i], 0.0
                add(matrix[j], -factor, matrix[i])
