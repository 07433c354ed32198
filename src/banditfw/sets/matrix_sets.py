"""What the sets that can be factored share."""

import math
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.factors import Sum, read_matrix
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array
from banditfw.sets.domain import TOLERANCE, ExplicitDomain

ORACLE_COPIES, LEARNER_COPIES = 3, 25  # dense matrices that each holds


class MatrixSet(ExplicitDomain):
    """A set of matrices. Its points are arrays, or `LowRank` with `factored=True`."""

    @property
    def center(self) -> Any:
        """A point well inside the set, where learners start."""
        return super().center if self._factored is None else self._factored.center

    def lmo(self, direction: Any) -> Any:
        """Return the point of the set that minimises the inner product with `direction`.

        The direction may be an array, a `scipy.sparse` array or a `LowRank`.
        """
        if self._factored is None:
            return super().lmo(direction)
        matrix = read_matrix("direction", direction, self.shape)
        self._n_calls += 1
        return self._factored.vertex(Sum.empty(self.shape) + matrix)

    def contains(self, x: Any, tol: float = TOLERANCE) -> bool:
        """Tell whether `x` lies in the set, to a tolerance relative to the set's size."""
        if self._factored is None or not isinstance(x, LowRank):
            return super().contains(x, tol)
        x = read_matrix("x", x, self.shape)
        return self._factored.violation(x, checks.non_negative("tol", tol)) is None

    def decompose(self, x: Any) -> tuple[Array, Array]:
        """Return points of the oracle, and weights that mix them into `x`, on a dense set."""
        if self._factored is not None:
            raise ValueError(
                "a factored point is its own mixture: see x.left, x.values and x.right"
            )
        return super().decompose(x)

    def _take_form(self, factored: bool, max_rank: int | None) -> None:
        if factored not in (True, False):
            raise TypeError(f"factored must be True or False, not {factored!r}")
        if factored:
            max_rank = None if max_rank is None else checks.count("max_rank", max_rank)
            self._settings |= {"factored": True, "max_rank": max_rank}
            self._factored = self._on_factors(max_rank)
        elif max_rank is not None:
            raise ValueError("max_rank needs factored=True")
        else:
            self._require_memory(ORACLE_COPIES)

    def _require_memory(self, copies: int) -> None:
        needed = copies * math.prod(self.shape) * np.dtype(float).itemsize
        if needed > 1e8 and needed > (available := checks.available_bytes()):
            raise ValueError(
                f"a dense {type(self).__name__} of shape {self.shape} needs "
                f"{needed / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB are free: "
                "pass factored=True, which forms no matrix"
            )
