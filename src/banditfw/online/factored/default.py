"""The default learner's rule on a factored set. It calls no oracle.

A sparse gradient is a stream of entries, which `EntrySteps` learns one by one. Any other gradient
is a whole matrix, and gets one step of projected gradient.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse

from banditfw._core.factors import Matrix, frobenius
from banditfw._core.low_rank import LowRank, assembled
from banditfw._core.randomness import RandomStream
from banditfw.online import tuning
from banditfw.online.factored.entries import EntrySteps
from banditfw.online.feedback.guards import GradientGuard
from banditfw.online.feedback.prober import ProbeSchedule
from banditfw.sets.factored.base import DEFAULT_MAX_RANK, FactoredSet, ProjectedStep

_STORED = "x", "start", "with_spares", "reach", "root_sum_squares"


class FactoredDefault:
    def __init__(
        self,
        schedule: ProbeSchedule,
        region: FactoredSet,
        start: LowRank,
        stream: RandomStream,
        keep: float,
        guard: GradientGuard,
    ) -> None:
        self._schedule, self._region, self._stream, self._keep = schedule, region, stream, keep
        self._guard = guard
        self.x = self.start = start
        self.delay = 0  # rounds by which a gradient is late, as far as open tickets show
        self._entry_steps: EntrySteps | None = None
        self.with_spares: LowRank | None = None  # the point, once a projected step has been taken
        self.reach = 0.0  # the farthest distance from the start, D
        self.root_sum_squares = 0.0  # sqrt(sum D^2 |g|^2), over the present D

    def probe_share(self, t: int) -> float:
        return self._schedule.share_at(t, np.zeros(0), 0.0)

    def learn_entries(self, anchor: LowRank, gradient: Matrix) -> bool:
        """Learn from a sparse gradient, or return False if it has to count as a whole matrix.

        After one projected step, every gradient does.
        """
        if self.with_spares is not None or isinstance(gradient, LowRank):
            return False
        if isinstance(gradient, np.ndarray):
            if self._entry_steps is None and 2 * np.count_nonzero(gradient) > gradient.size:
                return False
            gradient = scipy.sparse.coo_array(gradient)
        if (entries := gradient.tocoo()).nnz:
            if self._entry_steps is None:
                self.start = self.x
                self._entry_steps = EntrySteps(self._region, self.start, self._stream, self._keep)
            is_summed = gradient.format != "coo" or gradient.has_canonical_format
            slopes = entries.data / _likely_repeats(entries) if is_summed else entries.data
            point = self._entry_steps.learn(anchor, entries.row, entries.col, slopes)
            self.x = self.x if point is None else point
        return True

    def update(self, region: FactoredSet, t: int, anchor: LowRank, gradient: Matrix) -> None:
        """Step by the length of Khaled, Mishchenko and Jin's DoWG, which needs no constants.

        That is D^2 |g| / sqrt(sum D^2 |g|^2), where D is the farthest that the learner has come
        from its start. So a radius that is too large does little harm.
        """
        if (size := frobenius(gradient)) < 1e-300:
            return
        x = self.x if self.with_spares is None else self.with_spares
        step = ProjectedStep(region, x, gradient * (1 / size), self._stream)
        if not (length := size * float(np.linalg.norm(step.gradient))):
            return
        radius, distance = region.outer_radius, frobenius(self.x - self.start)
        least, most = tuning.ADAPTIVE.min_distance * radius, tuning.ADAPTIVE.max_distance * radius
        reach = max(self.reach, min(max(distance, least), most))
        kept = self._keep * self.root_sum_squares * (self.reach / reach)
        # An outlier among the first gradients, which the guard let through, counts as clipped.
        kept = min(kept, self._guard.limit() * math.sqrt(t * (1 + self.delay)))
        self.root_sum_squares = math.hypot(kept, length * math.sqrt(1 + self.delay))
        self.reach, rate = reach, reach / self.root_sum_squares
        # A factor that is smaller than one move may be nothing but the noise of the last few.
        x = step.take(rate * size, region.max_rank or DEFAULT_MAX_RANK, noise=rate * length)
        self.x, self.with_spares, self._entry_steps = _without_zeros(x), x, None

    def snapshot(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in _STORED}
        return own | {"entry_steps": self._entry_steps and self._entry_steps.snapshot()}

    def resume(self, saved: dict[str, Any]) -> None:
        vars(self).update({name: saved[name] for name in _STORED})
        if saved.get("entry_steps"):
            self._entry_steps = EntrySteps(self._region, self.start, self._stream, self._keep)
            self._entry_steps.resume(saved["entry_steps"])


def _likely_repeats(entries: Any) -> Any:
    """Estimate how many observations each stored entry of a gradient is the sum of.

    Where a busy row meets a busy column, one stored slope may be the sum of many. Its loss then
    bends that much more sharply, and a full step would overshoot.
    """
    by_row, by_column = (np.bincount(x)[x] for x in entries.coords)
    return np.maximum(by_row * by_column / entries.nnz, 1)


def _without_zeros(x: LowRank) -> LowRank:
    used = np.flatnonzero(x.values)
    left = x.left[:, used]
    return assembled(left, x.values[used], left if x.left is x.right else x.right[:, used], x.shift)
