"""Seeded benchmark jobs for black-box minimisation over structured convex sets.

An optimiser sees ``Job.observe`` and the feasible set. ``Job.loss`` and
``Job.optimum`` are for scoring only. Reference optima are computed from exact
gradients and certified by the Frank-Wolfe gap (``Job.certificate``).

Evaluations ``2t`` and ``2t + 1`` form round ``t``. They share the round's
response curves; additive reading noise is never shared.
All losses accept one point ``(d,)`` or a batch ``(n, d)``.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.special import expit

import banditfw as bfw

Array = NDArray[np.float64]
Index = NDArray[np.int64]

MAX_EVALS_PER_DIM = 200


class Domain(Protocol):
    """A compact convex set. ``project`` is for references and baselines."""

    ours: object  # the same set, in this library
    centre: Array
    inner_radius: float  # of a ball about ``centre`` inside the affine hull

    def lmo(self, g: Array) -> Array: ...
    def tangent(self, g: Array) -> Array: ...
    def project(self, x: Array) -> Array: ...
    def violation(self, x: Array) -> Array: ...


def _project_simplex(x: Array, total: float) -> Array:
    shifts = (np.cumsum(np.sort(x)[::-1]) - total) / np.arange(1, x.size + 1)
    return np.maximum(x - shifts.max(), 0.0)


def _project_l1(x: Array, radius: float) -> Array:
    if np.abs(x).sum() <= radius:
        return x.copy()
    return np.sign(x) * _project_simplex(np.abs(x), radius)


class CappedSimplex:
    """``0 <= x <= caps`` and ``sum(x) == 1``; unit caps give the simplex."""

    def __init__(self, caps: Array) -> None:
        self.caps = caps
        self.ours = bfw.Simplex(caps.size, upper=caps)
        self.centre = caps / caps.sum()
        slack = np.minimum(self.centre, caps - self.centre).min()
        self.inner_radius = float(slack / np.sqrt(1 - 1 / caps.size))
        self._uncapped = bool((caps >= 1).all())

    def lmo(self, g: Array) -> Array:
        v = np.zeros(g.shape)
        if self._uncapped:
            np.put_along_axis(v, g.argmin(-1)[..., None], 1.0, -1)
            return v
        order = g.argsort(-1)
        caps = self.caps[order]
        fill = np.minimum(np.maximum(1 - caps.cumsum(-1) + caps, 0.0), caps)
        np.put_along_axis(v, order, fill, -1)
        return v

    def tangent(self, g: Array) -> Array:
        return g - g.mean(-1, keepdims=True)

    def project(self, x: Array) -> Array:
        if self._uncapped:
            return _project_simplex(x, 1.0)
        knots = np.concatenate([-x, self.caps - x])
        order = knots.argsort()
        knots = knots[order]
        slope = np.where(order < x.size, 1.0, -1.0).cumsum()
        mass = np.concatenate([[0.0], (slope[:-1] * np.diff(knots)).cumsum()])
        return np.minimum(np.maximum(x + np.interp(1.0, mass, knots), 0.0), self.caps)

    def violation(self, x: Array) -> Array:
        return np.maximum(np.abs(x.sum(-1) - 1), np.maximum(-x, x - self.caps).max(-1))


class L1Ball:
    """``sum(abs(x)) <= radius``."""

    def __init__(self, dim: int, radius: float) -> None:
        self.radius = radius
        self.ours = bfw.LpBall(dim, p=1, radius=radius)
        self.centre = np.zeros(dim)
        self.inner_radius = radius / dim**0.5

    def lmo(self, g: Array) -> Array:
        top = np.abs(g).argmax(-1)[..., None]
        v = np.zeros(g.shape)
        np.put_along_axis(v, top, -np.copysign(self.radius, np.take_along_axis(g, top, -1)), -1)
        return v

    def tangent(self, g: Array) -> Array:
        return g

    def project(self, x: Array) -> Array:
        return _project_l1(x, self.radius)

    def violation(self, x: Array) -> Array:
        return np.maximum(np.abs(x).sum(-1) / self.radius - 1, 0.0)


class NuclearBall:
    """Flattened ``n x n`` matrices with nuclear norm at most ``radius``."""

    def __init__(self, n: int, radius: float) -> None:
        self.n = n
        self.ours = bfw.NuclearBall((n, n), radius=radius)
        self.radius = radius
        self.centre = np.zeros(n * n)
        self.inner_radius = radius / n**0.5

    def _matrix(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-1], self.n, self.n)

    def lmo(self, g: Array) -> Array:
        u, _, vt = np.linalg.svd(self._matrix(g))
        return -self.radius * (u[..., :1] * vt[..., :1, :]).reshape(g.shape)

    def tangent(self, g: Array) -> Array:
        return g

    def project(self, x: Array) -> Array:
        u, s, vt = np.linalg.svd(self._matrix(x))
        return ((u * _project_l1(s, self.radius)) @ vt).ravel()

    def violation(self, x: Array) -> Array:
        norm = np.linalg.svd(self._matrix(x), compute_uv=False).sum(-1)
        return np.maximum(norm / self.radius - 1, 0.0)


@dataclass(frozen=True)
class Job:
    """One instance. ``k`` is the zero-based index of the evaluation."""

    name: str
    domain: Domain
    observe: Callable[[Array, Index], Array]  # reading at (x, k)
    loss: Callable[[Array, Index], Array]  # expected reading at (x, k)
    optimum: Callable[[Index], Array]  # minimum of the loss at k
    certificate: float  # Frank-Wolfe gap of the reference solution(s)
    noise: float  # standard deviation of a reading

    @property
    def dim(self) -> int:
        return self.domain.centre.size

    def suboptimality(self, x: Array) -> float:
        """``(f(x) - f*) / (f(centre) - f*)``, for static jobs."""
        return self.regret(x[None])

    def regret(self, points: Array) -> float:
        """Dynamic regret of the evaluated points over that of staying at the centre."""
        k = np.arange(len(points))
        best = self.optimum(k)
        idle = self.loss(self.domain.centre, k)
        return float((self.loss(points, k) - best).sum() / (idle - best).sum())


def _solve(grad: Callable[[Array], Array], domain: Domain, x: Array) -> tuple[Array, float]:
    """Projected gradient with a local Lipschitz step; returns point and gap."""
    g, step, gap = grad(x), 1e-3, np.inf
    for _ in range(50_000):
        gap = float(g @ (x - domain.lmo(g)))
        if gap < 1e-11:
            break
        y = domain.project(x - step * g)
        h = grad(y)
        limit = np.linalg.norm(y - x) / max(np.linalg.norm(h - g), 1e-300)
        x, g, step = y, h, min(1.5 * step, 0.7 * limit)
    return x, gap


def _static(
    name: str,
    domain: Domain,
    f: Callable[[Array], Array],
    grad: Callable[[Array], Array],
    noise: float,
    seed: int,
) -> Job:
    x, gap = _solve(grad, domain, domain.centre)
    best = f(x)
    sigma = noise * float(f(domain.centre) - best)
    errors = _errors(sigma, x.size, seed)
    return Job(
        name, domain, lambda x, k: f(x) + errors[k], lambda x, k: f(x), lambda k: best, gap, sigma
    )


def _errors(sigma: float, dim: int, seed: int) -> Array:
    return sigma * np.random.default_rng([seed, 1]).standard_normal(MAX_EVALS_PER_DIM * dim)


class _Market:
    """Saturating channel returns plus five shared, saturating audiences."""

    def __init__(self, seed: int, dim: int, headroom: float = 4.0) -> None:
        rng = np.random.default_rng([seed, 0])
        self.domain = CappedSimplex(headroom * rng.uniform(0.5, 1.5, dim) / dim)
        self.scale = rng.lognormal(0.0, 0.5, dim) * 1.5 / dim
        self.height = rng.lognormal(0.0, 0.7, dim) / dim
        self.reach = 5 * rng.random((dim, 5)) * (rng.random((dim, 5)) < 0.3)
        self.period = rng.uniform(40 * dim, 120 * dim, dim)
        self.phase = rng.uniform(0, 2 * np.pi, dim)

    def loss(self, x: Array, height: Array) -> Array:
        own = (height * np.expm1(-x / self.scale)).sum(-1)
        return own + 0.05 * np.expm1(-x @ self.reach).sum(-1)

    def grad(self, x: Array, height: Array) -> Array:
        own = -height / self.scale * np.exp(-x / self.scale)
        return own - 0.05 * self.reach @ np.exp(-x @ self.reach)

    def height_at(self, t: Array | Index) -> Array:
        angle = 2 * np.pi * np.asarray(t)[..., None] / self.period + self.phase
        return self.height * np.exp(0.5 * np.sin(angle))


def budget(seed: int = 0, noise: float = 0.0, dim: int = 50, headroom: float = 4.0) -> Job:
    """Split a budget. ``noise`` is the reading error as a share of ``f0 - f*``.

    The caps sum to about ``headroom`` budgets; use 1.7 to make many of them bind.
    """
    m = _Market(seed, dim, headroom)
    return _static(
        "budget",
        m.domain,
        lambda x: m.loss(x, m.height),
        lambda x: m.grad(x, m.height),
        noise,
        seed,
    )


def drifting_budget(
    seed: int = 0, noise: float = 0.01, dim: int = 50, headroom: float = 4.0
) -> Job:
    """Channel heights swing by ``exp(+-0.5)`` with periods of 40d to 120d rounds.

    The optimal value is solved at 81 times and interpolated between them.
    """
    m = _Market(seed, dim, headroom)
    times = np.linspace(0, MAX_EVALS_PER_DIM * dim / 2, 81)
    x, values, gaps, idle = m.domain.centre, [], [], []
    for height in m.height_at(times):
        x, gap = _solve(lambda z, h=height: m.grad(z, h), m.domain, x)
        values.append(m.loss(x, height))
        idle.append(m.loss(m.domain.centre, height) - values[-1])
        gaps.append(gap)
    spline = CubicSpline(times, values)
    sigma = noise * float(np.mean(idle))
    errors = _errors(sigma, dim, seed)

    def loss(x: Array, k: Index) -> Array:
        return m.loss(x, m.height_at(k // 2))

    return Job(
        "drifting_budget",
        m.domain,
        lambda x, k: loss(x, k) + errors[k],
        loss,
        lambda k: spline(k // 2),
        max(gaps),
        sigma,
    )


def logistic(seed: int = 0, noise: float = 0.0, radius: float = 5.0) -> Job:
    """Logistic loss on 400 seeded rows of the standardised breast cancer data."""
    from sklearn.datasets import load_breast_cancer

    data, label = load_breast_cancer(return_X_y=True)
    signed = (data - data.mean(0)) / data.std(0) * (2 * label - 1)[:, None]
    a = signed[np.random.default_rng([seed, 0]).permutation(len(signed))[:400]]
    return _static(
        "logistic",
        L1Ball(a.shape[1], radius),
        lambda x: np.logaddexp(0.0, -x @ a.T).mean(-1),
        lambda x: -a.T @ expit(-a @ x) / len(a),
        noise,
        seed,
    )


def low_rank(seed: int = 0, noise: float = 0.0, n: int = 20) -> Job:
    """Complete a noisy rank-3 matrix from half its entries; the ball binds."""
    rng = np.random.default_rng([seed, 0])
    truth = rng.standard_normal((n, 3)) @ rng.standard_normal((3, n))
    target = (truth + 0.1 * rng.standard_normal((n, n))).ravel()
    weight = (rng.random(n * n) < 0.5).astype(float)
    weight /= weight.sum()
    domain = NuclearBall(n, 0.8 * float(np.linalg.norm(truth, "nuc")))
    return _static(
        "low_rank",
        domain,
        lambda x: (x - target) ** 2 @ weight,
        lambda x: 2 * weight * (x - target),
        noise,
        seed,
    )


def lasso(seed: int = 0, noise: float = 0.0, dim: int = 15) -> Job:
    """Least squares on features with a common factor, four of which matter; the ball binds."""
    rng = np.random.default_rng([seed, 0])
    a = rng.standard_normal((200, dim)) + rng.standard_normal((200, 1))
    b = a[:, :4] @ [1, -0.8, 0.6, 0.4] + rng.standard_normal(200)
    return _static(
        "lasso",
        L1Ball(dim, 2.0),
        lambda x: ((x @ a.T - b) ** 2).mean(-1),
        lambda x: 2 * a.T @ (a @ x - b) / len(a),
        noise,
        seed,
    )
