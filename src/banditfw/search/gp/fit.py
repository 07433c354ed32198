"""Fit the warps, the outliers and the hyperparameters: at their mode, and by sampling."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.gp.baseline import Baseline, Times
from banditfw.search.gp.hyperparameters import Hyperparameters, Hyperposterior
from banditfw.search.gp.outliers import (
    beyond_robust_sds,
    classify_outliers,
    log_prior,
    with_outliers,
)
from banditfw.search.gp.warps import InputWarp, OutputWarp


class Coordinates(NamedTuple):
    unordered: Mask  # choices
    offsets: Array  # the log offsets of the coordinates whose scale is given
    optional_offsets: Array  # rows of further offsets; the fit takes or leaves a row as a whole


class Observations(NamedTuple):
    """The training data of one outcome's model."""

    points: Array
    values: Array
    times: Times
    eligible: Mask  # the readings that may be outliers
    coordinates: Coordinates
    noise: float | None  # the standard deviation, if it is declared

    def take(self, rows: Any) -> Self:
        points, values, eligible = self.points[rows], self.values[rows], self.eligible[rows]
        times = self.times.take(rows)
        return self._replace(points=points, values=values, times=times, eligible=eligible)

    def warped(self, output_warp: OutputWarp, outliers: Mask) -> tuple[Array, Array]:
        """Return the values, and the variance of each from declared noise or as an outlier."""
        values, variances = with_outliers(output_warp(self.values), outliers)
        return values, variances + ((self.noise or 0.0) * output_warp.slopes(self.values)) ** 2


class Fit(NamedTuple):
    log_evidence: float  # of the values in their own units, so that any two fits compare
    input_warp: InputWarp
    output_warp: OutputWarp
    outliers: Mask
    hyperposterior: Hyperposterior
    mode: Array

    def hyperparameters(self) -> Hyperparameters:
        return self.hyperposterior.hyperparameters(self.mode)


def best_fit(readings: Observations, log_signs: list[float]) -> Fit:
    """Search greedily over the warps and the outliers, for the highest marginal likelihood."""
    none, given = np.zeros(readings.values.size, bool), readings.coordinates.offsets
    baseline, fits = Baseline(readings.times, readings.points), []
    for log_sign in log_signs:
        best = _fitted(readings, baseline, InputWarp(given), log_sign, none, None)
        plain = _best_input_warp(readings, baseline, best)
        best = _best(plain, *_fits_with_outliers(readings, baseline, plain))
        # An outlier hides which warp suits the rest.
        fits.append(best if best is plain else _best_input_warp(readings, baseline, best))
    return _best(*fits)


def log_signs(values: Array) -> list[float]:
    """Return the `log_sign` of each output warp that is worth a try."""
    least, most = np.sort(abs(values))[[0, -1]]
    is_wide = not np.ptp(np.sign(values)) and most >= tuning.GP.log_span * least > 0
    return [0.0, float(np.sign(values[0]))] if is_wide else [0.0]


def _best(*fits: Fit) -> Fit:
    return max(fits, key=lambda fit: fit.log_evidence)


def _best_input_warp(readings: Observations, baseline: Baseline, best: Fit) -> Fit:
    for offsets in readings.coordinates.optional_offsets:
        now = best.input_warp.offsets
        input_warp = InputWarp(np.where(offsets > 0, np.where(now == offsets, 0, offsets), now))
        other = _fitted(
            readings, baseline, input_warp, best.output_warp.log_sign, best.outliers, None
        )
        best = _best(best, other)
    return best


def _fits_with_outliers(readings: Observations, baseline: Baseline, plain: Fit) -> Iterator[Fit]:
    """Yield fits in which some readings are classed as outliers.

    Outliers inflate the fitted noise and so mask each other. So begin by marking too many.
    """
    if not readings.eligible.any():
        return
    fit, values = plain, plain.hyperposterior.values
    precision = fit.hyperposterior.precision(fit.mode)
    errors = precision @ values / np.sqrt(precision.diagonal())
    outliers = (
        beyond_robust_sds(errors, tuning.GP.suspect_sds)
        | beyond_robust_sds(values, tuning.GP.extreme_sds)
    ) & readings.eligible
    for _ in range(tuning.GP.outlier_rounds):
        if (
            not outliers.any()
            or (outliers == fit.outliers).all()
            or 2 * outliers.sum() >= outliers.size
        ):
            return
        start = None if fit is plain else fit.mode
        yield (
            fit := _fitted(
                readings, baseline, fit.input_warp, fit.output_warp.log_sign, outliers, start
            )
        )
        precision = fit.hyperposterior.precision(fit.mode)
        outliers = classify_outliers(
            precision, fit.hyperposterior.values, outliers, readings.eligible
        )


def _fitted(
    readings: Observations,
    baseline: Baseline,
    input_warp: InputWarp,
    log_sign: float,
    outliers: Mask,
    start: Array | None,
) -> Fit:
    points, values, _, _, coordinates, noise = readings
    output_warp = OutputWarp.fitted(values[~outliers], noise, log_sign)
    hyperposterior = Hyperposterior(
        input_warp(points), coordinates.unordered, baseline, noise is not None
    )
    hyperposterior.values, hyperposterior.noise = readings.warped(output_warp, outliers)
    mode, evidence = hyperposterior.mode(start)
    evidence += np.log(output_warp.slopes(values)).sum() + log_prior(output_warp(values), outliers)
    return Fit(evidence, input_warp, output_warp, outliers, hyperposterior, mode)


def sample_hyperparameters(
    readings: Observations, fit: Fit
) -> Iterator[tuple[Hyperparameters, Mask]]:
    """Yield hyperparameters by Hamiltonian Monte Carlo, and outliers by Gibbs sampling.

    A few dozen readings seldom settle whether there is any signal, or a drift in its place, so a
    claim is averaged over such samples. They have a fixed seed, and never end.
    """
    rng = np.random.default_rng(0)
    hyperposterior = copy.copy(fit.hyperposterior)
    at = fit.mode
    outliers = fit.outliers
    step = tuning.GP.leapfrog_size
    scales = _scales(hyperposterior, fit.mode)
    energy, gradient = hyperposterior.negative_log_density(at)
    while True:
        momentum = rng.normal(size=at.size)
        length = step * rng.uniform(0.7, 1.3)
        threshold = energy + momentum @ momentum / 2 + rng.exponential()
        moved, slope = at, gradient
        for _ in range(tuning.GP.leapfrog_steps):
            momentum = momentum - length / 2 * slope @ scales
            moved = moved + length * scales @ momentum
            reached, slope = hyperposterior.negative_log_density(moved)
            momentum = momentum - length / 2 * slope @ scales
        if accepted := reached + momentum @ momentum / 2 < threshold:
            at, energy, gradient = moved, reached, slope
        step = min(step * (1.05 if accepted else 0.8), 1.5 * tuning.GP.leapfrog_size)
        if readings.eligible.any():
            drawn = classify_outliers(
                hyperposterior.precision(at),
                hyperposterior.values,
                outliers,
                readings.eligible,
                rng,
            )
            if (drawn != outliers).any():
                outliers = drawn
                hyperposterior.values, hyperposterior.noise = readings.warped(
                    fit.output_warp, outliers
                )
                energy, gradient = hyperposterior.negative_log_density(at)
        yield hyperposterior.hyperparameters(at), outliers


def _scales(hyperposterior: Hyperposterior, mode: Array) -> Array:
    """Return a root of the inverse Hessian in the shared coordinates, as a mass matrix."""
    k, scales, nudge = hyperposterior.n_shared, np.eye(mode.size), 0.05
    slopes = np.array(
        [hyperposterior.negative_log_density(mode + nudge * axis)[1][:k] for axis in scales[:k]]
    )
    curvature = (slopes - hyperposterior.negative_log_density(mode)[1][:k]) / nudge
    sizes, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    scales[:k, :k] = axes / np.sqrt(np.maximum(sizes, 1)) @ axes.T
    scales[k:] *= 0.8
    return scales
