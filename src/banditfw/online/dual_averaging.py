"""The default learner's rule on a dense set."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import (
    add,
    assign,
    blend,
    combine,
    dot,
    dot_with_difference,
    norm,
    squared_distance,
)
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.guards import GradientGuard
from banditfw.online.feedback.prober import ProbeSchedule
from banditfw.online.step_size import AdaGradStep
from banditfw.sets.geometry import Hull


@part
class DualAveraging(NamedTuple):
    """Gradient steps move a target, and Frank-Wolfe steps follow it within the set.

    The *path* leads from a running average of the targets to the target. A line search along it
    sets the step size.
    """

    x: Array
    target: Array
    average: Array
    gradient_sum: Array  # empty unless it narrows noisy probes
    step: AdaGradStep
    schedule: ProbeSchedule
    guard: GradientGuard

    def probe_share(self, t: int) -> float:
        root = self.step.root_sum_squares() if self.schedule.noisy else 0.0
        return self.schedule.share_at(t, self.gradient_sum, root)

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        step, path = self.step, region.corner
        step.absorb(t, norm(gradient), self.guard.limit())
        add(self.gradient_sum, 1.0, gradient)
        longest = step.longest + (step.trust * norm(self.x) if step.trust else 0.0)
        has_probed = step.probes_path and not math.isnan(step.probed_slope())
        if (has_probed or not step.probes_path) and self.write_path(region.geometry.hull, path):
            slope = step.probed_slope() * norm(path) if has_probed else dot(gradient, path)
            if step.is_late() and not (has_probed or step.is_bracketing()):
                # A late gradient made the end of the path itself, and would always approve of it.
                slope += dot_with_difference(gradient, anchor, self.x)
            add(self.target, step.search(t, slope, longest) - 1, path)
        add(self.target, -step.eta(longest), gradient)
        self.follow_target(region)
        # The path's start stays put during a line search, or the gain would outgrow the path.
        if not (has_probed if step.probes_path else step.is_bracketing()):
            # The path must reach back to the last search, to take back a step that was too long.
            share = 1 / (step.window(t, step.tuned.path_window) + 1 / step.least_rate)
            blend(self.average, 1 - share, share, self.target)

    def follow_target(self, region: CentredSet) -> None:
        geometry, direction = region.geometry, region.direction
        if dot(self.target, self.target) <= geometry.inner_radius * geometry.inner_radius:
            assign(self.x, 1.0, self.target)
            return
        for _ in range(self.step.tuned.inner_steps):
            combine(direction, 1.0, self.x, -1.0, self.target)
            region.lmo(direction, region.corner)
            gap, square = region.line_search(self.x, 0.0), dot(direction, direction)
            if square >= gap:
                # The oracle's plane separates the target from the set. A target far outside holds
                # x steady on a face, but is slow to come back.
                leeway = self.step.tuned.leeway * geometry.outer_radius
                excess = square - gap - leeway * math.sqrt(square)
                if excess > 0:
                    add(self.target, excess / square, direction)
                return

    def write_path(self, hull: Hull, out: Array) -> bool:
        """Write the path, and tell whether there is any.

        Its part that leads further out of the set is left out, since x cannot follow that.
        """
        combine(out, 1.0, self.target, -1.0, self.average)
        whole = dot(out, out)
        outward = dot_with_difference(out, self.target, self.x)
        if outward > 0:
            share = outward / squared_distance(self.target, self.x)
            add(out, -share, self.target)
            add(out, share, self.x)
        hull.tangent(out)
        return dot(out, out) > 1e-12 * whole


def make_rule(
    start: Array, step: AdaGradStep, schedule: ProbeSchedule, guard: GradientGuard
) -> DualAveraging:
    gradient_sum = np.zeros(start.size if schedule.noisy else 0)
    points = start, start.copy(), start.copy()
    return DualAveraging(*points, gradient_sum, step, schedule, guard)
