"""UCB Frank-Wolfe as a policy of `river.bandit`."""

from collections.abc import Hashable, Iterable

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import Kernel, arrays_in
from banditfw._core.messages import quoted
from banditfw._core.types import Indices
from banditfw.bandits.evidence import check_value
from banditfw.bandits.objectives.objective import Linear, Objective
from banditfw.bandits.ucb import UCBFrankWolfe

checks.require_extra("river")
from river.bandit.base import Policy  # noqa: E402


class _Rule:
    """All state that shares arrays, in one object, since river copies attributes one at a time."""

    def __init__(self, allocator: UCBFrankWolfe) -> None:
        rule = allocator._rule
        self.evidence, self._learn = rule.evidence, allocator._learn
        self._choose = Kernel(type(rule).choose, rule)

    def learn(self, arm: int, value: float, mean: float) -> None:
        self.evidence.add_draws(arm, 1.0)
        self._learn(arm, value)
        self.evidence.means[arm] = mean

    def best_of(self, arms: Indices) -> int:
        """Return the place of the arm to pull, among those offered.

        Objectives divide by the counts, so an arm that was never offered counts as drawn.
        """
        absent = self.evidence.counts == 0
        absent[arms] = False
        self.evidence.counts[absent] = 1
        try:
            return self._choose(arms)
        finally:
            self.evidence.counts[absent] = 0


class RiverPolicy(Policy):  # type: ignore[misc]
    """`UCBFrankWolfe` for river. As there, only `update` counts as a draw, and rewards are gains.

    Args:
        objective: By default, the highest mean reward, over arms that may come and go. Any other
            of `banditfw.objectives` takes the rewards as its values. Its arms are the ids 0, 1,
            ..., or else other ids in the order in which they first appear.
        noise_scale: As for `UCBFrankWolfe`: by default the standard deviation of the rewards.
        width_exponent: As for `UCBFrankWolfe`.
        burn_in: The draws that each arm gets first.

    Examples:
        >>> policy = bfw.integration.RiverPolicy()
        >>> for _ in range(50):
        ...     arm = policy.pull(["red", "blue"])
        ...     policy.update(arm, 0.7 if arm == "blue" else 0.2)
        >>> policy.ranking
        ['blue', 'red']
    """

    def __init__(
        self,
        objective: Objective | None = None,
        noise_scale: float | None = None,
        width_exponent: float = 0.5,
        burn_in: int = 0,
    ) -> None:
        super().__init__(burn_in=burn_in)
        self.objective, self.noise_scale = objective, noise_scale
        self.width_exponent = width_exponent
        self._places: dict[Hashable, int] = {}
        first = Linear(1) if objective is None else objective
        self._sign = -first._sign if isinstance(first, Linear) else 1.0
        self._rule = self._built(first)

    def update(self, arm_id: Hashable, reward: float, w: float = 1.0) -> None:
        """Take in the reward of an arm, whether or not `pull` chose it.

        As in river's own policies, `w` weighs it in the arm's mean, and it is still one pull.
        """
        value = self._sign * check_value(reward, "reward")
        weight = checks.non_negative("w", w)
        arm = self._place(arm_id)
        if weight:
            super().update(arm_id, reward, weight)
            self._rule.learn(arm, value, self._sign * self._rewards[arm_id].get())

    def _pull(self, arm_ids: Iterable[Hashable]) -> Hashable:
        offered = list(arm_ids)
        if not offered:
            raise ValueError("there is no arm to pull")
        arms = np.array([self._place(arm_id) for arm_id in offered])
        return offered[self._rule.best_of(arms)]

    def _place(self, arm_id: Hashable) -> int:
        if arm_id not in self._places:
            place, n_arms = len(self._places), self._rule.evidence.counts.size
            if self.objective is None and place == n_arms:
                self._grow(2 * n_arms)
            elif self.objective is not None:
                place = int(arm_id) if isinstance(arm_id, int | np.integer) else place
                if not 0 <= place < n_arms or place in self._places.values():
                    raise ValueError(f"{quoted(arm_id)} is none of the objective's {n_arms} arms")
            self._places[arm_id] = place
        return self._places[arm_id]

    def _built(self, objective: Objective) -> _Rule:
        scale, exponent = self.noise_scale, self.width_exponent
        return _Rule(UCBFrankWolfe(objective, noise_scale=scale, width_exponent=exponent))

    def _grow(self, n_arms: int) -> None:
        known = arrays_in(self._rule.evidence)
        self._rule = self._built(Linear(n_arms))
        for name, array in arrays_in(self._rule.evidence).items():
            array[: known[name].size] = known[name]
