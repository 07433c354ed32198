"""What every experiment gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from banditfw._core.messages import progress_bar
from banditfw.research.compare import Builder, compare
from banditfw.research.streams.stream import Stream

T = TypeVar("T")


class Effort(NamedTuple):
    quick: bool
    workers: int | None
    progress: bool = False

    def race(self, learners: Mapping[str, Builder], losses: Stream, seeds: int) -> pd.DataFrame:
        return compare(learners, losses, seeds=seeds, workers=self.workers, progress=self.progress)

    def counted(self, label: str, items: Sequence[T]) -> Iterator[T]:
        """Go through items under a progress bar."""
        with progress_bar(label, shown=self.progress) as show:
            for done, item in enumerate(items, 1):
                yield item
                show(done / len(items))

    def pick(self, quick: int, full: int) -> int:
        return quick if self.quick else full


class Claim(NamedTuple):
    statement: str
    measured: str
    holds: bool
    why_not: str  # shown only if it does not hold
    is_tie: bool = False  # the seeds cannot settle it


def are_tied(first: ArrayLike, second: ArrayLike) -> bool:
    """Tell whether two runs' results differ by no more than their seeds' standard deviations."""
    a, b = np.ravel(first), np.ravel(second)
    spread = sum(x.std(ddof=1) for x in (a, b) if x.size > 1)
    return bool(abs(np.median(a) - np.median(b)) <= spread)


class Reproduction(NamedTuple):
    """The table has a column `panel`, and `draw` gets the axes and the rows of each."""

    setting: str
    table: pd.DataFrame
    draw: Callable[[Axes, pd.DataFrame], object]
    claims: list[Claim]


FEW_RUNS = "The sample or the horizon may be too small to show it."
