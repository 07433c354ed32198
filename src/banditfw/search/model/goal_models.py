"""One account of all goals at once: a process for each that is measured, and the exact ones."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from banditfw._core.types import Array
from banditfw.search.gaussian_process.process import Pullback
from banditfw.search.gaussian_process.surrogate import Surrogate
from banditfw.search.gaussian_process.warps import Squeeze, Stretch
from banditfw.search.model.units import Units
from banditfw.search.space.layout import Layout
from banditfw.search.space.system import System

_BLUR = 0.02  # the standard deviation that gives an exact outcome's chances a gradient


@dataclass(frozen=True)
class Exact:
    """An exact outcome in the place of a `Surrogate`."""

    function: Callable[[Array], Array]  # of points in the user's units
    ranges: System
    units: Units
    squeeze: Squeeze  # it only standardises
    stretch = Stretch(np.zeros(1))

    @classmethod
    def of(
        cls, outcome: Callable[[Array], Array], sign: float, layout: Layout, units: Units
    ) -> Self:
        values = sign * outcome(layout.whole.pool)
        middle, spread = float(np.nanmedian(values)), float(np.nanstd(values)) or 1.0
        squeeze = Squeeze(0.0, middle, 1e9 * spread, 0.0, spread)
        return cls(lambda points: sign * outcome(points), layout.ranges, units, squeeze)

    def predict(self, points: Array) -> tuple[Array, Array]:
        values = self.squeeze(self.function(self.units.undone(points)))
        return np.nan_to_num(values, nan=1e3), np.full(len(points), _BLUR)

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        slopes = self.ranges.slopes(self.function, self.units.undone(points))
        gradients = np.zeros(points.shape)
        gradients[:, : slopes.shape[1]] = slopes * self.units.width / self.squeeze.sd
        return *self.predict(points), lambda by_mean, _: by_mean[:, None] * gradients

    def expecting(self, points: Array) -> Self:
        return self

    def at_mean_baseline(self) -> Self:
        return self


@dataclass(frozen=True)
class GoalModels:
    """An account of each goal's outcome. Its predictions have a row for each, in squeezed units."""

    models: Sequence[Surrogate | Exact]
    targets: Sequence[float | None]  # in the outcomes' own units

    @property
    def stretch(self) -> Stretch:
        return max((model.stretch for model in self.models), key=lambda x: x.pinches.any())

    @functools.cached_property
    def centres(self) -> list[float | None]:
        """The targets, squeezed. One that a logarithm cannot reach comes to lie far out."""
        pairs = zip(self.models, self.targets, strict=True)
        return [t if t is None else float(m.squeeze(np.array(t)).clip(-50, 50)) for m, t in pairs]

    def predict(self, points: Array) -> tuple[Array, Array]:
        mean, sd = np.transpose([model.predict(points) for model in self.models], (1, 0, 2))
        return mean, sd

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        means, sds, chains = zip(*(x.differentiate(points) for x in self.models), strict=True)

        def chain(by_mean: Array, by_sd: Array) -> Array:
            return np.sum([f(*by) for f, *by in zip(chains, by_mean, by_sd, strict=True)], axis=0)

        return np.array(means), np.array(sds), chain

    def losses(self, points: Array) -> Array:
        """Return a column for each goal: the mean, or the expected distance from the target."""
        mean, sd = self.predict(points)
        for k, centre in enumerate(self.centres):
            if centre is not None:
                gap = abs(mean[k] - centre)
                mean[k] = gap + 2 * below(-gap, sd[k]).area
        return mean.T

    def expecting(self, points: Array) -> Self:
        return replace(self, models=[model.expecting(points) for model in self.models])

    def at_mean_baseline(self) -> Self:
        return replace(self, models=[model.at_mean_baseline() for model in self.models])


class Below(NamedTuple):
    """Of a normal variable below a level: its expected size, and that one's slopes."""

    area: Array
    chance: Array  # the slope by the level
    density: Array  # the slope by the standard deviation


def below(room: Array, sd: Array) -> Below:
    z = np.clip(room / sd, -1e3, 1e3)
    chance, density = ndtr(z), np.exp(-z * z / 2) / math.sqrt(math.tau)
    return Below(room * chance + sd * density, chance, density)
