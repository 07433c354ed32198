"""The coordinates that the models work in."""

import math
from typing import Any

import numpy as np

from banditfw._core.types import Array
from banditfw.search.gaussian_process.surrogate import Coordinates
from banditfw.search.setup import Setup


class Units:
    """Each range becomes [0, 1]. Under drift, the order of the rows is one more coordinate."""

    def __init__(self, setup: Setup, n_rows: int) -> None:
        ranges = setup.layout.ranges
        self._lower, self.width = ranges.lower, ranges.width
        self.unordered, self._drifting = ranges.unordered, setup.options.drifting
        self._now, self._span = n_rows, 2 ** math.ceil(math.log2(max(n_rows, 32)))
        masks = self.unordered, setup.layout.amounts
        self.coordinates = Coordinates(*(np.append(m, [False] * self._drifting) > 0 for m in masks))

    def of(self, points: Array, times: Any = None) -> Array:
        scaled = (points - self._lower) / self.width
        if not self._drifting:
            return scaled
        when = np.full(len(points), self._now if times is None else times) / self._span
        return np.column_stack([scaled, when])

    def per_variable(self, gradients: Array) -> Array:
        return gradients[:, : self.width.size] / self.width
