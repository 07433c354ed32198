"""Changes of scale, of the coordinates and of the values, that make a loss more even."""

from typing import NamedTuple, Self

import numpy as np

from banditfw._core.types import Array

BEND = 3.0  # compression sets in this many times as far above the median as the least is below it
_TINY = 1e-300


class Stretch(NamedTuple):
    """Widens the low end of some coordinates, whose scale is logarithmic above their pinch.

    A range from a to b with a pinch of a / (b - a) is on the scale of its logarithm.
    """

    pinches: Array  # 0 where the scale stays

    def __call__(self, points: Array) -> Array:
        if not self.pinches.any():
            return points
        pinch = np.where(self.pinches > 0, self.pinches, 1)
        stretched = np.sign(points) * np.log1p(abs(points) / pinch) / np.log1p(1 / pinch)
        return np.where(self.pinches > 0, stretched, points)

    def slopes(self, points: Array) -> Array | float:
        if not self.pinches.any():
            return 1.0
        pinch = np.where(self.pinches > 0, self.pinches, 1)
        return np.where(self.pinches > 0, 1 / ((pinch + abs(points)) * np.log1p(1 / pinch)), 1.0)


class Squeeze(NamedTuple):
    """Standardises values or their logarithms, and compresses those far above the median.

    One terrible run then cannot flatten the rest.
    """

    log_sign: float  # the sign that all values have, if their logarithms are taken; or 0
    knee: float = 0.0
    bend: float = 1.0  # the distance past the knee at which the compression, by asinh, sets in
    mean: float = 0.0  # of the bent values, which count from the knee
    sd: float = 1.0

    @classmethod
    def fitted(cls, values: Array, noise: float | None, log_sign: float) -> Self:
        # A penalty counts once, however many runs it was given to.
        distinct = np.unique(_logged(values, log_sign))
        knee, noise = float(np.median(distinct)), 0.0 if log_sign else noise or 0.0
        size = noise or abs(knee) or 1.0  # for values that are all alike
        bend = BEND * (knee - distinct[0] or size)
        bent = cls(log_sign, knee, bend)(values)
        return cls(log_sign, knee, bend, float(bent.mean()), max(_spread(bent), noise) or size)

    def __call__(self, values: Array) -> Array:
        past = _logged(values, self.log_sign) - self.knee
        bent = np.minimum(past, 0) + self.bend * np.arcsinh(np.maximum(past, 0) / self.bend)
        return (bent - self.mean) / self.sd

    def slopes(self, values: Array) -> Array:
        past = np.maximum(_logged(values, self.log_sign) - self.knee, 0)
        slopes = 1 / (self.sd * np.hypot(1, past / self.bend))
        return slopes / np.maximum(abs(values), _TINY) if self.log_sign else slopes

    def undo(self, squeezed: Array) -> Array:
        bent = squeezed * self.sd + self.mean
        above = self.bend * np.sinh(np.clip(bent / self.bend, 0, 400))
        logged, sign = self.knee + np.minimum(bent, 0) + above, self.log_sign
        return sign * np.exp(np.minimum(sign * logged, 400)) if sign else logged


def _logged(values: Array, sign: float) -> Array:
    return sign * np.log(np.maximum(sign * values, _TINY)) if sign else values


def _spread(values: Array) -> float:
    """Return the standard deviation without squaring a tiny or a huge number."""
    width = float(np.ptp(values))
    return width and width * float(np.std((values - values[0]) / width))
