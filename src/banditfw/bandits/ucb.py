"""Berthet and Perchet's upper-confidence Frank-Wolfe."""

from dataclasses import astuple
from typing import TYPE_CHECKING, Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import Kernel, arrays_in, refill
from banditfw._core.settings import Configured
from banditfw._core.tickets import Ledger, WaveAsker, require_room
from banditfw._core.types import Array, Indices
from banditfw.bandits import tuning
from banditfw.bandits.evidence import Draw, check_value, make_evidence
from banditfw.bandits.objectives.objective import Objective
from banditfw.bandits.rules import ArmRule, MeasuredNoiseRule, draw_arm, learn_value, make_rule

if TYPE_CHECKING:
    import pandas as pd


class Allocator(Configured, WaveAsker[Draw]):
    """Chooses arms so that their proportions minimise an objective."""

    _horizon: int | None = None

    def __init__(self, objective: Objective, rule: ArmRule) -> None:
        self._objective, self._rule, self._ledger = objective, rule, Ledger(Draw)
        self._choose = Kernel(draw_arm, rule, np.arange(objective._n_arms))
        self._learn = Kernel(learn_value, rule)

    @property
    def counts(self) -> Indices:
        """The number of draws from each arm, open ones included."""
        return self._rule.evidence.counts.astype(np.int64)

    @property
    def proportions(self) -> Array:
        """Each arm's share of those draws."""
        return self._rule.evidence.counts / max(self._rule.evidence.draws[0], 1)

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
        self._rule.evidence.add_draws(draw.arm, -1.0)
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
        from banditfw.bandits.intervals import arm_table  # it loads pandas

        return arm_table(self._rule.evidence, checks.probability("level", level), bounds)

    def _snapshot(self) -> dict[str, Any]:
        tickets = {"next_id": self._ledger.next_id, "open": list(map(astuple, self.pending))}
        return {"memory": arrays_in(self._rule), "tickets": tickets}

    def _resume(self, state: dict[str, Any]) -> None:
        refill(arrays_in(self._rule), state["memory"])
        for fields in state["tickets"]["open"]:
            self._ledger.issue(Draw(*fields))
        self._ledger.next_id = state["tickets"]["next_id"]

    def _require_draws(self, wanted: int) -> None:
        if self._horizon is not None:
            n_open = len(self._ledger.open)
            told = int(self._rule.evidence.draws[0]) - n_open
            require_room(self._horizon, told, n_open, wanted)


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
        n_arms, bounds, rule = objective._n_arms, objective._bounds, None
        evidence = make_evidence(n_arms, 1.0 if scale is None else scale, exponent)
        if scale is None and not objective._needs_no_noise_scale:
            fields = make_rule(evidence, bounds, tuning.BANDIT.values_for_noise)
            rule = MeasuredNoiseRule(*fields, np.zeros(1), tuning.BANDIT.remeasure_growth)
        super().__init__(objective, rule or make_rule(evidence, bounds, objective._values_needed))
