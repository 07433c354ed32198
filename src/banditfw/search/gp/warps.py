"""Input and output warps, under which a loss looks more like a stationary Gaussian process."""

import math
from typing import NamedTuple, Self

import numpy as np

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.gp.outliers import common_value

_LINEAR = 1e30  # asinh is a line if it bends this many widths away


class InputWarp(NamedTuple):
    """Maps x to log(1 + x / offset) where it has an offset, and standardises it.

    For a range from a to b, the offset a / (b - a) gives its logarithm. A larger one warps less.
    """

    offsets: Array  # for each coordinate; 0 where it is not warped
    mean: Array | float = 0.0
    sd: Array | float = 1.0

    @classmethod
    def fitted(cls, offsets: Array, feasible: Array, points: Array) -> Self:
        """Standardise over some feasible points, or over the readings' if those vary more."""
        feasible, points = cls(offsets)(feasible), cls(offsets)(points)
        sd = np.maximum(feasible.std(axis=0), points.std(axis=0))
        return cls(offsets, feasible.mean(axis=0), np.where(sd > 1e-9, sd, 1))

    def __call__(self, points: Array) -> Array:
        if self.offsets.any():
            offset = np.where(self.offsets > 0, self.offsets, 1)
            warped = np.sign(points) * np.log1p(abs(points) / offset)
            points = np.where(self.offsets > 0, warped, points)
        return (points - self.mean) / self.sd

    def slopes(self, points: Array) -> Array | float:
        if not self.offsets.any():
            return 1 / self.sd
        return 1 / (self.sd * np.where(self.offsets > 0, self.offsets + abs(points), 1))


class OutputWarp(NamedTuple):
    """Maps y to asinh((y - origin) / width), and standardises that.

    It is a line near the origin, and a logarithm far from it.
    """

    origin: float
    width: float
    mean: float = 0.0
    sd: float = 1.0

    @classmethod
    def linear(cls, mean: float, sd: float) -> Self:
        return cls(mean, _LINEAR * sd, 0.0, 1 / _LINEAR)

    def __call__(self, values: Array) -> Array:
        return (np.arcsinh((values - self.origin) / self.width) - self.mean) / self.sd

    def slopes(self, values: Array) -> Array:
        return 1 / (self.sd * np.hypot(self.width, values - self.origin))

    def inverse(self, warped: Array) -> Array:
        return self.origin + self.width * np.sinh(np.clip(warped * self.sd + self.mean, -400, 400))


def output_warps(values: Array, noise: float | None) -> tuple[list[OutputWarp], int]:
    """Return the warps that are worth a try, and the place of the linear one.

    They run from those that compress low values most, for a rare peak, to those that compress high
    ones most, for a few terrible runs. Each standardises the bulk of the values, so that an outlier
    changes none of them.
    """
    low, high = np.quantile(np.unique(values), [0.1, 0.9], method="nearest")
    bulk, spread = np.clip(values, low, high), high - low

    def standardised(origin: float, width: float) -> OutputWarp:
        warped = OutputWarp(origin, width)(bulk)
        return OutputWarp(origin, width, warped.mean(), warped.std())

    sd = spread and spread * np.std((bulk - low) / spread)
    linear = OutputWarp.linear(bulk.mean(), max(sd, noise or 0) or abs(low) or 1.0)
    # Any warp would gain likelihood without bound from stretching a value that most readings have.
    if spread <= (noise or 0) or common_value(values) is not None:
        return [linear], 0
    ends, widths = np.quantile(values, [0.1, 0.9]), spread * np.array(tuning.GP.warp_widths)
    warps = [standardised(ends[1], width) for width in widths[::-1]]
    warps += [linear, *(standardised(ends[0], width) for width in widths)]
    least, most = np.sort(abs(values))[[0, -1]]
    if not np.ptp(np.sign(values)) and most > 2 * least > 1e-200 * most:
        warps.insert(len(warps) * bool(values[0] > 0), standardised(0.0, least / math.e))
    warps = [warp for warp in warps if warp.sd > 0]  # rounding may flatten one
    return warps, warps.index(linear)
