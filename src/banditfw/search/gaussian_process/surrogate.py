"""One account of an outcome: its scales, covariance and wild readings, all taken as given."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process.process import Process, Pullback
from banditfw.search.gaussian_process.warps import Squeeze, Stretch


@dataclass(frozen=True)
class Surrogate:
    """Its predictions are in squeezed units."""

    stretch: Stretch
    squeeze: Squeeze
    process: Process
    nugget: float  # the variance of a reading that the process leaves unexplained
    wild: Mask

    def predict(self, points: Array) -> tuple[Array, Array]:
        return self.process.predict(self.stretch(points))

    def jointly(self, points: Array) -> tuple[Array, Array]:
        return self.process.jointly(self.stretch(points))

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        mean, sd, chain = self.process.differentiate(self.stretch(points))
        return mean, sd, lambda by_mean, by_sd: chain(by_mean, by_sd) * self.stretch.slopes(points)

    def expecting(self, points: Array) -> Self:
        return replace(self, process=self.process.expecting(self.stretch(points)))

    def unexplained(self) -> float:
        """Return the share of the trusted readings' variance that the others do not predict."""
        return float(np.mean(self.process.left_out()[0][~self.wild] ** 2))

    def at_mean_baseline(self) -> Self:
        """Predict for comparing settings, with no doubt about where the baseline now stands."""
        return replace(self, process=self.process.at_mean_baseline())

    def noise_near(self, value: float) -> float:
        """Return the standard deviation of a reading of about this size."""
        return float(np.sqrt(self.nugget) / self.squeeze.slopes(np.array(value)))
