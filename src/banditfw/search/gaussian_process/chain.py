"""Draws of the covariance and of the wild readings, by Hamiltonian Monte Carlo and Gibbs's sampler.

A few dozen readings seldom settle whether there is any signal, or a drift in its place. A claim
must hold over all that they leave open.
"""

import copy
from collections.abc import Iterator

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process.evidence import Covariance, Posterior
from banditfw.search.gaussian_process.fit import Fit, Observations
from banditfw.search.gaussian_process.wild import judged

_LEAPS = 4
_STEP = 0.4  # at first, in standard deviations of the normal approximation at the mode


def draws(readings: Observations, fit: Fit) -> Iterator[tuple[Covariance, Mask]]:
    """Yield them without end. They follow from the readings alone."""
    rng, posterior = np.random.default_rng(0), copy.copy(fit.posterior)
    at, wild, step, scales = fit.mode, fit.wild, _STEP, _scales(posterior, fit.mode)
    surprise, gradient = posterior.surprise(at)
    while True:
        momentum, length = rng.normal(size=at.size), step * rng.uniform(0.7, 1.3)
        bar = surprise + momentum @ momentum / 2 + rng.exponential()
        moved, slope = at, gradient
        for _ in range(_LEAPS):
            momentum = momentum - length / 2 * slope @ scales
            moved = moved + length * scales @ momentum
            reached, slope = posterior.surprise(moved)
            momentum = momentum - length / 2 * slope @ scales
        if accepted := reached + momentum @ momentum / 2 < bar:
            at, surprise, gradient = moved, reached, slope
        step = min(step * (1.05 if accepted else 0.8), 1.5 * _STEP)
        if readings.doubted.any():
            drawn = judged(posterior.precision(at), posterior.values, wild, readings.doubted, rng)
            if (drawn != wild).any():
                wild = drawn
                posterior.values, posterior.noise = readings.squeezed(fit.squeeze, wild)
                surprise, gradient = posterior.surprise(at)
        yield posterior.covariance(at), wild


def _scales(posterior: Posterior, mode: Array) -> Array:
    """Return a root of the inverse curvature. Data narrow the prior mostly in what is shared."""
    k, scales, nudge = posterior.n_shared, np.eye(mode.size), 0.05
    slopes = np.array([posterior.surprise(mode + nudge * axis)[1][:k] for axis in scales[:k]])
    curvature = (slopes - posterior.surprise(mode)[1][:k]) / nudge
    sizes, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    scales[:k, :k] = axes / np.sqrt(np.maximum(sizes, 1)) @ axes.T
    scales[k:] *= 0.8
    return scales
