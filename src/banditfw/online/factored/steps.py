"""The default learner's rule on a factored set."""

import math
from typing import Any

import numpy as np

from banditfw._core.factors import Matrix, frobenius
from banditfw._core.low_rank import LowRank
from banditfw._core.randomness import RandomStream
from banditfw.online.factored.restraint import cut_back, sparse_entries, weigh_down_busy_rows
from banditfw.online.feedback.prober import ProbeSchedule
from banditfw.sets.factored.base import FactoredSet
from banditfw.sets.factored.face import Face, face_of, moved

_FIRST_REACH = 0.05  # of the radius
_LAST_REACH = 0.5


class FaceDescent:
    """One step a round within the face, of a length that needs no constants.

    The length is that of Khaled, Mishchenko and Jin's DoWG: D^2 |g| / sqrt(sum D^2 |g|^2), where D
    is the farthest that the learner has come from its start. So a radius that is too large does
    little harm. Only the part of g that moves the face counts: the rest of a sparse one is noise.
    """

    stored = ("x", "start", "target", "n_wanted", "reach", "root_sum_squares", "entry_size")
    # Real ratings have their structure in a few busy rows, which cuts would take for noise.
    _cuts_back = False

    def __init__(
        self, region: FactoredSet, start: LowRank, stream: RandomStream, keep: float = 1.0
    ) -> None:
        self.stream, self._keep = stream, keep
        self.target, self.n_wanted, *_ = face_of(region, start)
        self.x = self.start = start
        self.delay = 0  # rounds by which a gradient is late, as far as open tickets show
        self.reach = 0.0  # D
        self.root_sum_squares = 0.0  # over D
        self.entry_size = 0.0  # the largest mean size of a sparse gradient's entries

    def descend(self, region: FactoredSet, gradient: Matrix) -> float:
        """Take a step, and return the mass that `max_rank` cut off."""
        if (size := frobenius(gradient)) < 1e-300:
            return 0.0
        target = Face(self.target, self.n_wanted).widened(region, self.stream)
        gradient, was_cut = self._restrained(gradient, target)
        slope = region.slope(target.left, target.right, gradient * (1 / size))
        if not (length := size * float(np.linalg.norm(slope.core))):
            return 0.0
        radius, distance = region.outer_radius, frobenius(self.x - self.start)
        reach = max(self.reach, min(max(distance, _FIRST_REACH * radius), _LAST_REACH * radius))
        kept = self._keep * self.root_sum_squares * (self.reach / reach)
        self.root_sum_squares = math.hypot(kept, length * math.sqrt(1 + self.delay))
        self.reach = reach
        # Noise wanders further as steps shrink: by the fourth root of the rounds that it is worth.
        doubt = math.sqrt(self.root_sum_squares / length)
        face = moved(region, target, slope, reach * (size / self.root_sum_squares), doubt)
        if was_cut:
            face = face.calmed()
        self.target, self.n_wanted, self.x = face.target, face.n_wanted, face.point(region)
        return face.cut

    def _restrained(self, gradient: Matrix, target: LowRank) -> tuple[Matrix, bool]:
        """Judge by the last step's length. Also tell whether any entry was cut back."""
        if not self.root_sum_squares or (entries := sparse_entries(gradient)) is None:
            return gradient, False
        step = self.reach / self.root_sum_squares
        typical = self.reach / math.sqrt(math.prod(target.shape))  # of the entries of x - start
        was_cut = self._cuts_back and cut_back(entries, self.x, target, step, typical)
        self.entry_size = max(self.entry_size, float(abs(entries.data).mean()))
        # Moving by a typical entry changes the gradient by about as much as it was at first.
        weigh_down_busy_rows(entries, step * self.entry_size / typical)
        return entries, was_cut


class FaceSteps(FaceDescent):
    """The descent as a learner's rule."""

    _cuts_back = True

    def __init__(self, schedule: ProbeSchedule, *others: Any) -> None:
        super().__init__(*others)
        self._schedule = schedule

    def probe_share(self, t: int) -> float:
        return self._schedule.share_at(t, np.zeros(0), 0.0)

    def update(self, region: FactoredSet, t: int, anchor: Any, gradient: Matrix) -> None:
        self.descend(region, gradient)
