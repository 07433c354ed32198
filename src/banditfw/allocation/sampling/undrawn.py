"""The units of a frame that have not been drawn."""

from typing import Any, NamedTuple

import numpy as np

from banditfw._core.compiled import compiled
from banditfw._core.types import Indices


class Undrawn(NamedTuple):
    """A stratum's undrawn units fill the first of its slots, so a draw touches two slots."""

    slots: Any  # an array, or anything else that maps a slot to a unit
    sizes: Indices
    starts: Indices  # each stratum's first slot

    def look(self, stratum: int, left: int, uniform: float) -> int:
        """Return one of the units that are left, for a uniform in (0, 1]."""
        return int(self.slots[self._slot(stratum, left, uniform)])

    def take(self, stratum: int, left: int, uniform: float) -> int:
        unit = self.look(stratum, left, uniform)
        self.slots[self._slot(stratum, left, uniform)] = self.look(stratum, left, 0.0)
        return unit

    def take_unit(self, stratum: int, left: int, unit: int) -> None:
        first = int(self.starts[stratum])
        self.slots[self.slots.index(unit, first, first + left)] = self.look(stratum, left, 0.0)

    def put_back(self, stratum: int, left: int, unit: int) -> None:
        self.slots[int(self.starts[stratum]) + left] = unit

    def _slot(self, stratum: int, left: int, uniform: float) -> int:
        return int(self.starts[stratum]) + left - 1 - min(int(uniform * left), left - 1)


def first_slots(sizes: Any) -> Indices:
    return (np.cumsum(sizes) - sizes).astype(np.int64)


def all_undrawn(codes: Indices, sizes: Indices) -> Undrawn:
    slots = np.empty(codes.size, np.int32 if codes.size < 2**31 else np.int64)
    _group(codes, first_slots(sizes), slots)
    return Undrawn(slots, sizes, first_slots(sizes))


@compiled
def _group(codes: Indices, free: Indices, slots: Any) -> None:
    for unit in range(codes.size):
        slots[free[codes[unit]]] = unit
        free[codes[unit]] += 1
