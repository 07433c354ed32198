"""The low-rank term of a completer: what `fit` found, and what batches have added since."""

from typing import Any

import numpy as np

from banditfw._core.low_rank import LowRank, padded
from banditfw._core.randomness import make_stream
from banditfw._core.types import Array, Shape
from banditfw._core.vectors import norm
from banditfw.completion.ratings import Ratings
from banditfw.online.factored.steps import FaceDescent
from banditfw.sets.factored.nuclear import FactoredNuclearBall


class Interactions:
    """A fitted matrix, from which the default learner's descent goes on.

    Each batch tests the descent before it teaches it. Predictions take only the share of the
    descent's move that did best in those tests, so steps that followed noise do no harm.
    """

    def __init__(self, fitted: LowRank, dropped: float = 0.0) -> None:
        ball = FactoredNuclearBall(fitted.shape, 1.0, fitted.rank)  # only to diagonalise it
        self._descent = FaceDescent(ball, fitted, make_stream(0))
        self.dropped = dropped
        self._move_norm = 0.0  # over all the tests
        self._best_share = 0.0

    @property
    def rank(self) -> int:
        return min(self._descent.x.rank, *self._descent.x.shape)

    def at(self, rows: Any, columns: Any) -> Array:
        share, start = min(max(self._best_share, 0.0), 1.0), self._descent.start[rows, columns]
        return start + share * (self._descent.x[rows, columns] - start) if share else start

    def resize(self, shape: Shape) -> None:
        for name in ("x", "start", "target"):
            setattr(self._descent, name, padded(getattr(self._descent, name), shape))

    def learn(self, residuals: Ratings, radius: float, max_rank: int) -> None:
        """Take a step on half the squared errors of a batch."""
        descent, (users, items, wanted) = self._descent, residuals
        start, now, shape = descent.start[users, items], descent.x[users, items], descent.x.shape
        self._test(now - start, wanted - start)
        ball = FactoredNuclearBall(shape, radius, max_rank)
        self.dropped += descent.descend(ball, residuals.summed(now - wanted, shape))

    def _test(self, move: Array, wanted: Array) -> None:
        """Update the slope of the least-squares line of what was wanted on the move."""
        self._move_norm = size = float(np.hypot(self._move_norm, norm(move)))
        if size:
            self._best_share += float((move / size) @ (wanted - self._best_share * move)) / size

    def snapshot(self) -> dict[str, Any]:
        state = {name: getattr(self._descent, name) for name in FaceDescent.stored}
        tests = [self._move_norm, self._best_share]
        random = self._descent.stream.counter
        return state | {"dropped": self.dropped, "tests": tests, "random": random}

    def resume(self, state: dict[str, Any]) -> None:
        for name in FaceDescent.stored:
            setattr(self._descent, name, state[name])
        self._descent.stream.counter[:] = state["random"]
        self.dropped, (self._move_norm, self._best_share) = state["dropped"], state["tests"]
