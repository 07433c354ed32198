"""What every experiment gives."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes


class Effort(NamedTuple):
    quick: bool
    workers: int | None

    def pick(self, quick: int, full: int) -> int:
        return quick if self.quick else full


class Claim(NamedTuple):
    statement: str
    measured: str
    holds: bool
    why_not: str  # shown only if it does not hold


class Reproduction(NamedTuple):
    """The table has a column `panel`, and `draw` gets the axes and the rows of each."""

    setting: str
    table: pd.DataFrame
    draw: Callable[[Axes, pd.DataFrame], object]
    claims: list[Claim]


FEW_RUNS = "The sample or the horizon may be too small to show it."
