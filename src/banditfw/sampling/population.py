"""What is known of every unit. The library keeps it in memory, and a study in SQLite."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from banditfw._core.alignment import joined_rows
from banditfw._core.messages import quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling import columns


class SubGroup(NamedTuple):
    name: str
    members: Mask  # among all units


class Population(Protocol):
    """The calls that take some units are quick, however many there are in all."""

    @property
    def strata(self) -> Indices: ...

    @property
    def predictors(self) -> Array: ...

    def column(self, name: Any) -> pd.Series: ...

    def predictors_of(self, units: Indices) -> Array: ...

    def rows_of(self, units: Indices) -> pd.DataFrame: ...


class FramePopulation:
    """A population that is held in memory.

    Without a frame it has no columns. `find_strata` is called only if a question needs them.
    """

    def __init__(
        self,
        frame: pd.DataFrame | None = None,
        predictors: Array | None = None,
        find_strata: Callable[[], Indices] | None = None,
    ) -> None:
        self._frame, self._predictors, self._find_strata = frame, predictors, find_strata

    @cached_property
    def strata(self) -> Indices:
        assert self._find_strata is not None
        return self._find_strata()

    @property
    def predictors(self) -> Array:
        assert self._predictors is not None
        return self._predictors

    def column(self, name: Any) -> pd.Series:
        if self._frame is None:
            raise ValueError("that needs a frame's columns: make the sampler with from_frame")
        return columns.column(self._frame, name)

    def predictors_of(self, units: Indices) -> Array:
        return np.empty((units.size, 0)) if self._predictors is None else self._predictors[units]

    def rows_of(self, units: Indices) -> pd.DataFrame:
        return pd.DataFrame() if self._frame is None else self._frame.iloc[units]


def read_sub_group(where: Any, frame: pd.DataFrame | None, size: int) -> SubGroup:
    name = getattr(where, "name", None)
    if isinstance(where, pd.Series) and frame is not None:
        wider = where[where.index.isin(frame.index)]  # it may come from a larger table
        where = joined_rows("where", wider, frame, "the frame")
    mask = np.asarray(where)
    if mask.dtype != bool or mask.shape != (size,):
        raise ValueError(f"where must be True or False for each of the frame's {size} units")
    marked = "that where marks" if name is None else f"by {quoted(name)}"
    return SubGroup(f"{marked} ({mask.sum()} units)", mask)
