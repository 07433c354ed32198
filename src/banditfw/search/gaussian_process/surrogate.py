"""A model of one outcome: the warps and the process that explain its readings best.

The warps are changes of scale, of the coordinates and of the values, that make a loss more even.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process.evidence import Fit, Posterior
from banditfw.search.gaussian_process.process import Chain, Process

PINCH = 0.05  # above this share of its range, an ingredient's scale becomes logarithmic
BEND = 3.0  # compression sets in this many times as far above the median as the least is below it
MAX_FITTED = 400  # at most this many rows choose the covariance, since each step costs their cube
_ALWAYS_REFITTED = 64  # up to this many rows, the covariance is chosen anew for each new row
_GROWTH = 1.15  # beyond that, it is chosen anew whenever the rows have grown by this factor
_N_DRAWS = 200  # joint draws at two points form a grid of quantiles with this side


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
        above = self.bend * np.sinh(np.clip(bent / self.bend, 0, 400))
        return self.knee + np.minimum(bent, 0) + above


def _spread(values: Array) -> float:
    """Return the standard deviation without squaring a tiny or a huge number."""
    width = float(np.ptp(values))
    return width and width * float(np.std((values - values[0]) / width))


class Coordinates(NamedTuple):
    unordered: Mask  # choices
    amounts: Mask  # shares of a total


@dataclass(frozen=True)
class Surrogate:
    """Its predictions are in squeezed units, and its intervals and draws in the outcome's own."""

    stretch: Stretch
    squeeze: Squeeze
    process: Process
    nugget: float  # the variance of a reading that the process leaves unexplained
    roughness: float  # the part of it that belongs to the true value, since the noise is known
    n_rows: int

    @classmethod
    def fitted(
        cls,
        points: Array,
        values: Array,
        coordinates: Coordinates,
        noise: float | None,
        memo: dict[str, Any] | None = None,
    ) -> Self:
        """`memo` saves the work of choosing the same covariance again, and changes no result."""
        memo, rows = {} if memo is None else memo, _fitted_rows(values.size)
        if memo.get("rows") != (key := points[rows].tobytes() + values[rows].tobytes()):
            memo.update(chosen=_choose(points[rows], values[rows], coordinates, noise), rows=key)
        stretch, squeeze, (kernel, nugget, _) = memo["chosen"]
        variances = nugget + ((noise or 0.0) * squeeze.slopes(values)) ** 2
        process = Process.given(kernel, stretch(points), squeeze(values), variances)
        return cls(stretch, squeeze, process, nugget, 0.0 if noise is None else nugget, values.size)

    def predict(self, points: Array) -> tuple[Array, Array]:
        return self.process.predict(self.stretch(points))

    def differentiate(self, points: Array) -> tuple[Array, Array, Chain]:
        mean, sd, chain = self.process.differentiate(self.stretch(points))
        return mean, sd, lambda by_mean, by_sd: chain(by_mean, by_sd) * self.stretch.slopes(points)

    def expecting(self, points: Array) -> Self:
        return replace(self, process=self.process.expecting(self.stretch(points)))

    def noise_near(self, value: float) -> float:
        """Return the standard deviation of a reading of about this size."""
        return math.sqrt(self.nugget) / float(self.squeeze.slopes(np.array(value)))

    def interval(self, points: Array, level: float, noise: float | None = None) -> Array:
        """Return three rows: the true value's median, and the ends of its central interval.

        Given the known part of the `noise`, even 0, they are those of one reading.
        """
        mean, sd = self.predict(points)
        scatter: Array | float = self.roughness
        if noise is not None:
            scatter = self.nugget + (noise * self.squeeze.slopes(self.squeeze.undo(mean))) ** 2
        reach = self._quantile((1 + level) / 2) * np.sqrt(sd**2 + scatter)
        return self.squeeze.undo(np.array([mean, mean - reach, mean + reach]))

    def left_out(self, values: Array, level: float) -> Array:
        """Return the same three rows for each fitted reading, from the others and this kernel."""
        errors, sd = self.process.left_out()
        mean, reach = self.squeeze(values) - errors, self._quantile((1 + level) / 2) * sd
        return self.squeeze.undo(np.array([mean, mean - reach, mean + reach]))

    def draws(self, pair: Array) -> Array:
        """Return rows of true values at two points, spread evenly over their posterior."""
        mean, covariance = self.process.jointly(self.stretch(pair))
        variances, axes = np.linalg.eigh(covariance + self.roughness * np.eye(2))
        quantiles = self._quantile((np.arange(_N_DRAWS) + 0.5) / _N_DRAWS)
        grid = np.stack(np.meshgrid(quantiles, quantiles), axis=-1).reshape(-1, 2)
        return self.squeeze.undo(mean + grid * np.sqrt(np.maximum(variances, 0)) @ axes.T)

    def _quantile(self, share: Any) -> Any:
        """Use Student's t, since the covariance was chosen from the same few rows."""
        return stdtrit(max(self.n_rows / 4, 2), share)


def _fitted_rows(n: int) -> Any:
    if n > _ALWAYS_REFITTED:
        n = int(_ALWAYS_REFITTED * _GROWTH ** math.floor(math.log(n / _ALWAYS_REFITTED, _GROWTH)))
    return np.linspace(0, n - 1, min(n, MAX_FITTED)).round().astype(int)


def _choose(
    points: Array, values: Array, coordinates: Coordinates, noise: float | None
) -> tuple[Stretch, Squeeze, Fit]:
    squeeze, (unordered, amounts) = Squeeze.fitted(values, noise), coordinates
    known = None if noise is None else (noise * squeeze.slopes(values)) ** 2
    stretches = [Stretch(np.zeros_like(amounts))]
    if amounts.any():
        stretches.append(Stretch(amounts))
    fits = [Posterior(s(points), squeeze(values), unordered, known).mode() for s in stretches]
    best = int(np.argmax([fit.log_evidence for fit in fits]))
    return stretches[best], squeeze, fits[best]
