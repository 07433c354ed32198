"""Input and output warps, under which a loss looks more like a stationary Gaussian process."""

from typing import NamedTuple, Self

import numpy as np

from banditfw._core.types import Array
from banditfw.search import tuning

_TINY = 1e-300


class InputWarp(NamedTuple):
    """Maps x to log(1 + x / offset), scaled so that 0 and 1 stay where they are.

    For a range from a to b, the offset a / (b - a) gives its logarithm. A larger one warps less.
    """

    offsets: Array  # for each coordinate; 0 where it is not warped

    def __call__(self, points: Array) -> Array:
        if not self.offsets.any():
            return points
        offset = np.where(self.offsets > 0, self.offsets, 1)
        warped = np.sign(points) * np.log1p(abs(points) / offset) / np.log1p(1 / offset)
        return np.where(self.offsets > 0, warped, points)

    def slopes(self, points: Array) -> Array | float:
        if not self.offsets.any():
            return 1.0
        offset = np.where(self.offsets > 0, self.offsets, 1)
        return np.where(self.offsets > 0, 1 / ((offset + abs(points)) * np.log1p(1 / offset)), 1.0)


class OutputWarp(NamedTuple):
    """Standardises values or their logarithms, and compresses those far above the median.

    One terrible run then cannot make all the others look alike.
    """

    log_sign: float  # the sign that all values have, if their logarithms are taken; or 0
    knee: float = 0.0  # the median
    onset: float = 1.0  # the distance past the knee at which asinh begins to compress
    mean: float = 0.0  # of the compressed values, which count from the knee
    sd: float = 1.0

    @classmethod
    def fitted(cls, values: Array, noise: float | None, log_sign: float) -> Self:
        # A penalty counts once, however many runs it was given to.
        distinct = np.unique(_logged(values, log_sign))
        knee = float(np.median(distinct))
        noise = 0.0 if log_sign else noise or 0.0
        size = noise or abs(knee) or 1.0  # for values that are all alike
        onset = tuning.GP.warp_onset * (knee - distinct[0] or size)
        compressed = cls(log_sign, knee, onset)(values)
        return cls(
            log_sign, knee, onset, float(compressed.mean()), max(_spread(compressed), noise) or size
        )

    def __call__(self, values: Array) -> Array:
        past = _logged(values, self.log_sign) - self.knee
        compressed = np.minimum(past, 0) + self.onset * np.arcsinh(np.maximum(past, 0) / self.onset)
        return (compressed - self.mean) / self.sd

    def slopes(self, values: Array) -> Array:
        past = np.maximum(_logged(values, self.log_sign) - self.knee, 0)
        slopes = 1 / (self.sd * np.hypot(1, past / self.onset))
        return slopes / np.maximum(abs(values), _TINY) if self.log_sign else slopes

    def inverse(self, warped: Array) -> Array:
        compressed = warped * self.sd + self.mean
        above = self.onset * np.sinh(np.clip(compressed / self.onset, 0, 400))
        logged, sign = self.knee + np.minimum(compressed, 0) + above, self.log_sign
        return sign * np.exp(np.minimum(sign * logged, 400)) if sign else logged


def _logged(values: Array, sign: float) -> Array:
    return sign * np.log(np.maximum(sign * values, _TINY)) if sign else values


def _spread(values: Array) -> float:
    """Return the standard deviation without squaring a tiny or a huge number."""
    width = float(np.ptp(values))
    return width and width * float(np.std((values - values[0]) / width))
