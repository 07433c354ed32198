"""Berthet and Perchet's upper-confidence Frank-Wolfe."""

from collections.abc import Callable
from dataclasses import astuple
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import Kernel, arrays_in, part, refill
from banditfw._core.settings import Configured
from banditfw._core.tickets import Ledger, WaveAsker, require_room
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import least_index
from banditfw.bandits.evidence import Draw, Evidence, check_value, make_evidence
from banditfw.bandits.objectives.objective import GradientBounds, Objective, ObjectiveView, goal_of

if TYPE_CHECKING:
    import pandas as pd

_VALUES_FOR_A_SCALE = 4  # from each arm, before their spread stands in for `noise_scale`
# Measuring the noise costs as much as many draws, so it waits until t has grown by this factor.
_REVIEW_GROWTH = 1 + 1 / 64


class Allocator(Configured, WaveAsker[Draw]):
    """Chooses arms so that their proportions minimise an objective."""

    _horizon: int | None = None

    def __init__(self, goal: ObjectiveView, evidence: Evidence) -> None:
        self._goal = goal
        n_arms, bounds, values_needed, *_ = goal
        n_short = np.array([n_arms if values_needed else 0])
        scores, next_review = np.zeros(n_arms), np.zeros(1)
        self._policy = OptimisticVertex(
            evidence, bounds, scores, n_short, next_review, values_needed
        )
        self._ledger = Ledger(Draw)
        self._choose = Kernel(OptimisticVertex.choose, self._policy)
        self._learn = Kernel(OptimisticVertex.learn, self._policy)

    @property
    def counts(self) -> Indices:
        """The number of draws from each arm, open ones included."""
        return self._policy.evidence.counts.astype(np.int64)

    @property
    def proportions(self) -> Array:
        """Each arm's share of those draws."""
        return self._policy.evidence.counts / max(self._policy.evidence.draws[0], 1)

    def ask(self) -> Draw:
        """Open a draw from the arm with the least optimistic gradient."""
        self._require_draws(1)
        return self._ledger.issue(Draw(self._ledger.next_id, self._choose.call()))

    def tell(self, ticket: Draw | int, value: float) -> None:
        """Close a draw, or the draw with this id, with the value that its arm returned."""
        draw = self._ledger.find(ticket)
        self._learn.call(draw.arm, check_value(value))
        self._ledger.close(draw)

    def discard(self, ticket: Draw | int) -> None:
        """Cancel an open draw, which then no longer counts."""
        draw = self._ledger.find(ticket)
        self._policy.evidence.add_draws(draw.arm, -1.0)
        self._ledger.close(draw)

    def estimate(
        self, level: float = 0.95, *, bounds: tuple[float, float] | None = None
    ) -> "pd.DataFrame":
        """Return each arm's `mean`, `low`, `high` and `could_be_best`, as the one of least mean.

        All the intervals hold together, and whenever one looks. The means themselves are a little
        biased, as plain means of adaptive draws are.

        Args:
            level: The confidence level.
            bounds: The least and the greatest possible value. Without them, no interval can allow
                for rare large values that no arm has shown yet, and an arm whose values are all
                alike has an endless one.
        """
        from banditfw.bandits.sequences import arm_table  # it loads pandas

        return arm_table(self._policy.evidence, checks.probability("level", level), bounds)

    def _snapshot(self) -> dict[str, Any]:
        tickets = {"next_id": self._ledger.next_id, "open": list(map(astuple, self.pending))}
        return {"memory": arrays_in(self._policy), "tickets": tickets}

    def _resume(self, state: dict[str, Any]) -> None:
        refill(arrays_in(self._policy), state["memory"])
        for fields in state["tickets"]["open"]:
            self._ledger.issue(Draw(*fields))
        self._ledger.next_id = state["tickets"]["next_id"]

    def _require_draws(self, wanted: int) -> None:
        if self._horizon is not None:
            n_open = len(self._ledger.open)
            told = int(self._policy.evidence.draws[0]) - n_open
            require_room(self._horizon, told, n_open, wanted)

    def _parts(self) -> "AllocatorParts":
        return AllocatorParts(self._goal, self._policy, self._ledger, self._require_draws)


class AllocatorParts(NamedTuple):
    """What a compiled loop needs, to draw without tickets."""

    goal: ObjectiveView
    policy: "OptimisticVertex"
    ledger: Ledger[Draw]
    require_draws: Callable[[int], None]


def parts_of(allocator: Allocator) -> AllocatorParts:
    return allocator._parts()  # noqa: SLF001, kept off the public classes


class UCBFrankWolfe(Allocator):
    """Draw the arm whose partial derivative has the least lower confidence bound.

    That is a Frank-Wolfe step of length 1/t on the proportions of draws. For a smooth convex loss
    the error falls like sqrt(log N / N), and like log^2 N / N for a strongly convex one whose
    optimum is interior. Until every arm has enough told values, the arms take turns.

    Args:
        objective: One of `banditfw.objectives`.
        noise_scale: C' in the width C' (2 log t / n_k)^beta. A number gives the proved rule.
            By default it is the standard deviation that the values show, which is a heuristic.
            `EstimationError` and `MeanVariance` bring their own units, so for them it is 1.
        width_exponent: beta. Lower it for estimates that converge more slowly than a mean.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(3))
        >>> rng = np.random.default_rng(0)
        >>> for _ in range(300):
        ...     draw = allocator.ask()
        ...     allocator.tell(draw, rng.normal([0.5, 0.1, 0.9][draw.arm], 0.1))
        >>> int(allocator.counts.argmax())
        1
    """

    def __init__(
        self, objective: Objective, *, noise_scale: float | None = None, width_exponent: float = 0.5
    ) -> None:
        checks.instance("objective", objective, Objective, "one of banditfw.objectives")
        scale = None if noise_scale is None else checks.non_negative("noise_scale", noise_scale)
        exponent = checks.positive("width_exponent", width_exponent)
        self._settings = {"objective": objective, "noise_scale": scale, "width_exponent": exponent}
        goal = goal_of(objective)
        if scale is None and goal.has_own_units:
            scale = 1.0
        elif scale is None:
            goal = goal._replace(values_needed=_VALUES_FOR_A_SCALE)
        super().__init__(goal, make_evidence(goal.n_arms, scale, exponent))


@part
class OptimisticVertex(NamedTuple):
    evidence: Evidence
    bounds: GradientBounds
    scores: Array
    n_short: Indices  # arms with too few values, in one entry
    next_review: Array  # the t at which the noise is next measured, in one entry
    values_needed: int

    def choose(self) -> int:
        evidence = self.evidence
        is_settled = evidence.draws[0] < self.next_review[0]
        if self.n_short[0] > 0:
            arm = least_index(evidence.counts)
        elif not is_settled and evidence.mark_neglected(self.scores):
            arm = least_index(self.scores)
        elif is_settled or self.review_noise():
            self.bounds.score(evidence, self.scores)
            arm = least_index(self.scores)
        else:
            arm = least_index(evidence.counts)
        evidence.add_draws(arm, 1.0)
        return arm

    def review_noise(self) -> bool:
        """Measure the noise, and tell whether any has shown. Until it has, try at every draw."""
        has_shown = self.evidence.measure_noise()
        if has_shown:
            self.next_review[0] = _REVIEW_GROWTH * self.evidence.draws[0]
        return has_shown

    def learn(self, arm: int, value: float) -> None:
        self.evidence.include(arm, value)
        if self.evidence.moments.n[arm] == self.values_needed:
            self.n_short[0] -= 1
