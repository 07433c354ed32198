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
from banditfw.bandits.objectives.objective import Linear, Objective
from banditfw.bandits.rules import ArmRule, MeasuredNoiseRule, draw_arm, learn_value, make_rule
from banditfw.bandits.waves import WaveLog

if TYPE_CHECKING:
    import pandas as pd

    from banditfw.sets.domain import ConvexSet


class Allocator(Configured, WaveAsker[Draw]):
    """Chooses arms so that their proportions minimise an objective."""

    _horizon: int | None = None
    _shares: "ConvexSet | None" = None

    def __init__(self, objective: Objective, rule: ArmRule) -> None:
        self._objective, self._rule, self._ledger = objective, rule, Ledger(Draw)
        self._choose = Kernel(draw_arm, rule, np.arange(objective._n_arms))
        self._learn = Kernel(learn_value, rule)
        # Only a linear loss has a best arm, for which the arms are compared.
        self._waves = WaveLog(objective._n_arms) if isinstance(objective, Linear) else None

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

    def ask_many(self, n: int) -> list[Draw]:
        """Open a wave of up to n draws: the arms that `ask` would choose, for `Linear` shuffled."""
        if self._waves is None or checks.count("n", n, least=0) < 2:
            return super().ask_many(n)
        first, arms = self._ledger.next_id, list[int]()
        try:
            arms.extend(self._choose.call() for _ in range(int(n)))
        except BaseException:  # such as Ctrl-C
            for arm in arms:
                self._rule.evidence.add_draws(arm, -1.0)
            raise
        self._waves.open_wave(first, len(arms))
        # The order need only be unrelated to the values, so the ticket's number can be its seed.
        arms = np.random.default_rng(first).permutation(arms).tolist()
        return [self._ledger.issue(Draw(id, arm)) for id, arm in enumerate(arms, first)]

    def tell(self, ticket: Draw | int, value: float) -> None:
        """Close a draw, or the draw with this id, with the value that its arm returned."""
        draw, number = self._ledger.find(ticket), check_value(value)
        self._learn.call(draw.arm, number)
        if self._waves is not None:
            self._waves.include(draw.id, draw.arm, number)
        self._ledger.close(draw)

    def discard(self, ticket: Draw | int) -> None:
        """Cancel an open draw, which then no longer counts."""
        draw = self._ledger.find(ticket)
        self._rule.evidence.add_draws(draw.arm, -1.0)
        self._ledger.close(draw)

    def estimate(
        self, level: float = 0.95, *, bounds: tuple[float, float] | None = None
    ) -> "pd.DataFrame":
        """Return each arm's `mean`, `low` and `high`, and for `Linear` whether it `could_be_best`.

        All the intervals hold together, and whenever one looks. The means themselves are a little
        biased, as plain means of adaptive draws are. The verdict compares arms only within waves
        that have no open draws, so it also holds where days differ and some values come late.

        Args:
            level: The confidence level.
            bounds: The least and the greatest possible value. Without them, no interval can allow
                for rare large values that no arm has shown yet, and an arm whose values are all
                alike has an endless one.
        """
        from banditfw.bandits.intervals import arm_table  # it loads pandas

        level = checks.probability("level", level)
        closed = self._waves.closed(list(self._ledger.open)) if self._waves else None
        sign = self._objective._sign if isinstance(self._objective, Linear) else 1.0
        return arm_table(self._rule.evidence, level, bounds, closed, sign)

    def _note_run(self, arms: Indices, values: Array) -> None:
        """Account for draws that a simulation gave to the rule, as if each had had a ticket."""
        if self._waves is not None and arms.size:
            self._waves.include_run(self._ledger.next_id, arms, values)
        self._ledger.next_id += arms.size

    @property
    def _memory(self) -> dict[str, np.ndarray]:
        return {k: x for k, x in arrays_in(self._rule).items() if not k.startswith("oracle.")}

    def _snapshot(self) -> dict[str, Any]:
        tickets = {"next_id": self._ledger.next_id, "open": list(map(astuple, self.pending))}
        waves = self._waves.snapshot() if self._waves else None
        return {"memory": self._memory, "tickets": tickets, "waves": waves}

    def _resume(self, state: dict[str, Any]) -> None:
        refill(self._memory, state["memory"])
        if self._waves is not None:
            self._waves.resume(state["waves"])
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
        shares: A `Simplex` with bounds, or a `Polytope` whose points add up to 1. The oracle runs
            over it, and the draws keep within a draw or two of it at all times.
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
        self,
        objective: Objective,
        *,
        shares: "ConvexSet | None" = None,
        noise_scale: float | None = None,
        width_exponent: float = 0.5,
    ) -> None:
        checks.instance("objective", objective, Objective, "one of banditfw.objectives")
        scale = None if noise_scale is None else checks.non_negative("noise_scale", noise_scale)
        exponent = checks.positive("width_exponent", width_exponent)
        self._settings = {"objective": objective, "shares": shares, "noise_scale": scale}
        self._settings["width_exponent"], self._shares = exponent, shares
        evidence = make_evidence(objective._n_arms, 1.0 if scale is None else scale, exponent)
        measures_noise = scale is None and not objective._needs_no_noise_scale
        bounds = objective._bounds if shares is None else objective._gradient_bounds()
        needed = tuning.BANDIT.values_for_noise if measures_noise else objective._values_needed
        rule: ArmRule = (published := make_rule(evidence, bounds, needed))
        if shares is not None:
            from banditfw.bandits.bounded import make_bounded_rule  # it loads SciPy's solvers

            rule = make_bounded_rule(published, shares, measures_noise=measures_noise)
        elif measures_noise:
            rule = MeasuredNoiseRule(*published, np.zeros(1), tuning.BANDIT.remeasure_growth)
        super().__init__(objective, rule)
