"""Split each reading into an ordinary part, and an excess.

Ordinary parts rank the vertices quickly, whatever the tails. But a route that is jammed once in
twenty trips is worse than its ordinary trips say, so the excesses are kept. They decide once they
are shown to differ between vertices.
"""

from typing import Any, Protocol

import numpy as np

from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array

_ORDINARY = 1.5  # predictive standard deviations above the mean, as in Huber's estimator
_FARTHEST = 2.0  # no reading counts for more standard deviations times the root of the count


class CostBeliefs(Protocol):
    """Costs are given for each coordinate, in units of the beliefs' own."""

    def expected(self, *, with_excess: bool) -> Array: ...

    def draw(self, stream: RandomStream, *, with_excess: bool) -> Array: ...

    def evidence(self, vertex: Array, other: Array) -> float:
        """Return by how many standard errors the vertex costs more, with the excesses."""


def split(error: Any, sd: Any, excess_sd: float, count: Any) -> tuple[Any, Any]:
    """Return the two parts of a reading's error. Low ones stay whole, as they may show a gain.

    The outer cut keeps one wild reading from counting for much. It widens with the count, so costs
    that recur count in full in the end.
    """
    reach = _FARTHEST * np.sqrt(count)
    ordinary = np.clip(error, -reach * sd, _ORDINARY * sd)
    return ordinary, np.clip(error - ordinary, 0, reach * np.hypot(sd, excess_sd))
