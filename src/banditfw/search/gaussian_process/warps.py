"""Changes of scale, of the coordinates and of the values, under which a loss is more even."""

import math
from typing import NamedTuple, Self

import numpy as np

from banditfw._core.types import Array, Mask

PINCH = 0.05  # of an ingredient's range
BEND = 3.0  # times the distance from the least value to the median


class Stretch(NamedTuple):
    """Widens small amounts, since a pinch of an ingredient often matters most."""

    amounts: Mask

    def __call__(self, points: Array) -> Array:
        if not self.amounts.any():
            return points
        stretched = np.sign(points) * np.log1p(abs(points) / PINCH) / math.log1p(1 / PINCH)
        return np.where(self.amounts, stretched, points)

    def slopes(self, points: Array) -> Array | float:
        if not self.amounts.any():
            return 1.0
        return np.where(self.amounts, 1 / ((PINCH + abs(points)) * math.log1p(1 / PINCH)), 1.0)


class Squeeze(NamedTuple):
    """Standardises values, and compresses those far above their median as asinh does.

    One terrible run then cannot flatten the rest.
    """

    knee: float
    bend: float  # the distance past the knee at which the compression sets in
    mean: float = 0.0  # of the bent values, which count from the knee
    sd: float = 1.0

    @classmethod
    def fitted(cls, values: Array, noise: float | None) -> Self:
        distinct = np.unique(values)  # a penalty counts once, however many runs it was given to
        knee = float(np.median(distinct))
        size = noise or abs(knee) or 1.0  # for values that are all alike
        bend = BEND * (knee - distinct[0] or size)
        bent = cls(knee, bend)(values)
        return cls(knee, bend, float(bent.mean()), max(_spread(bent), noise or 0) or size)

    def __call__(self, values: Array) -> Array:
        past = values - self.knee
        bent = np.minimum(past, 0) + self.bend * np.arcsinh(np.maximum(past, 0) / self.bend)
        return (bent - self.mean) / self.sd

    def slopes(self, values: Array) -> Array:
        return 1 / (self.sd * np.hypot(1, np.maximum(values - self.knee, 0) / self.bend))

    def undo(self, squeezed: Array) -> Array:
        bent = squeezed * self.sd + self.mean
        return (
            self.knee + np.minimum(bent, 0) + self.bend * np.sinh(np.clip(bent / self.bend, 0, 400))
        )


def _spread(values: Array) -> float:
    """Return the standard deviation without squaring a tiny or a huge number."""
    width = float(np.ptp(values))
    return width and width * float(np.std((values - values[0]) / width))
