"""Choose the scales, the wild readings and the covariance that explain some readings best."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process.baseline import Baseline, Times
from banditfw.search.gaussian_process.evidence import Covariance, Posterior
from banditfw.search.gaussian_process.warps import Squeeze, Stretch
from banditfw.search.gaussian_process.wild import EXTREME, far_off, judged, log_prior, with_wild

_LOG_SPAN = 10.0  # values of one sign that span this factor may be modelled by their logarithm
_SUSPICION = 3.0  # standard deviations past which a reading is tried as wild
_ROUNDS = 3  # of judging the readings and fitting the rest


class Coordinates(NamedTuple):
    unordered: Mask  # choices
    pinches: Array  # of the coordinates whose scale is given
    options: Array  # each row has further pinches, which the evidence takes or leaves together


class Observations(NamedTuple):
    points: Array
    values: Array
    times: Times
    doubted: Mask  # those that could be wild
    coordinates: Coordinates
    noise: float | None  # the standard deviation, if it is declared

    def take(self, rows: Any) -> Self:
        points, values, doubted = self.points[rows], self.values[rows], self.doubted[rows]
        times = self.times.take(rows)
        return self._replace(points=points, values=values, times=times, doubted=doubted)

    def squeezed(self, squeeze: Squeeze, wild: Mask) -> tuple[Array, Array]:
        """Return the values, and the variance that each has from declared noise or being wild."""
        values, variances = with_wild(squeeze(self.values), wild)
        return values, variances + ((self.noise or 0.0) * squeeze.slopes(self.values)) ** 2


class Fit(NamedTuple):
    log_evidence: float  # of the values in their own units, so that any two fits compare
    stretch: Stretch
    squeeze: Squeeze
    wild: Mask
    posterior: Posterior
    mode: Array

    def covariance(self) -> Covariance:
        return self.posterior.covariance(self.mode)


def best_fit(readings: Observations, log_signs: list[float]) -> Fit:
    """Try one change at a time, and keep it if the evidence rises."""
    none, given = np.zeros(readings.values.size, bool), readings.coordinates.pinches
    baseline, fits = Baseline(readings.times, readings.points), []
    for log_sign in log_signs:
        best = _fitted(readings, baseline, Stretch(given), log_sign, none, None)
        trusting = _rescaled(readings, baseline, best)
        best = _best(trusting, *_doubting(readings, baseline, trusting))
        # A wild reading hides which scale suits the rest.
        fits.append(best if best is trusting else _rescaled(readings, baseline, best))
    return _best(*fits)


def log_signs(values: Array) -> list[float]:
    """Return the `log_sign` of each squeeze that is worth a try."""
    least, most = np.sort(abs(values))[[0, -1]]
    is_wide = not np.ptp(np.sign(values)) and most >= _LOG_SPAN * least > 0
    return [0.0, float(np.sign(values[0]))] if is_wide else [0.0]


def _best(*fits: Fit) -> Fit:
    return max(fits, key=lambda fit: fit.log_evidence)


def _rescaled(readings: Observations, baseline: Baseline, best: Fit) -> Fit:
    for pinches in readings.coordinates.options:
        now = best.stretch.pinches
        stretch = Stretch(np.where(pinches > 0, np.where(now == pinches, 0, pinches), now))
        other = _fitted(readings, baseline, stretch, best.squeeze.log_sign, best.wild, None)
        best = _best(best, other)
    return best


def _doubting(readings: Observations, baseline: Baseline, trusting: Fit) -> Iterator[Fit]:
    """Wild readings inflate the noise and so hide each other: begin by doubting too many."""
    if not readings.doubted.any():
        return
    fit, values = trusting, trusting.posterior.values
    precision = fit.posterior.precision(fit.mode)
    errors = precision @ values / np.sqrt(precision.diagonal())
    wild = (far_off(errors, _SUSPICION) | far_off(values, EXTREME)) & readings.doubted
    for _ in range(_ROUNDS):
        if not wild.any() or (wild == fit.wild).all() or 2 * wild.sum() >= wild.size:
            return
        start = None if fit is trusting else fit.mode
        yield (fit := _fitted(readings, baseline, fit.stretch, fit.squeeze.log_sign, wild, start))
        precision = fit.posterior.precision(fit.mode)
        wild = judged(precision, fit.posterior.values, wild, readings.doubted)


def _fitted(
    readings: Observations,
    baseline: Baseline,
    stretch: Stretch,
    log_sign: float,
    wild: Mask,
    start: Array | None,
) -> Fit:
    points, values, _, _, coordinates, noise = readings
    squeeze = Squeeze.fitted(values[~wild], noise, log_sign)
    posterior = Posterior(stretch(points), coordinates.unordered, baseline, noise is not None)
    posterior.values, posterior.noise = readings.squeezed(squeeze, wild)
    mode, evidence = posterior.mode(start)
    evidence += np.log(squeeze.slopes(values)).sum() + log_prior(squeeze(values), wild)
    return Fit(evidence, stretch, squeeze, wild, posterior, mode)
