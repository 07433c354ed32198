"""What the recommendation gains over the current setting: by the model, and by paired runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from banditfw._core.types import Array
from banditfw.search.confirmation import Confirmation
from banditfw.search.current import require_current
from banditfw.search.goals import Goal
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import Prediction, gains
from banditfw.search.model.units import CURRENT
from banditfw.search.problem import Problem
from banditfw.search.space.constraints import Constraint


@dataclass(frozen=True)
class Gain:
    """By how much a setting beats the current one. A positive gain is better, whatever the goal.

    For a goal with a target, it is by how much the setting comes closer.

    Attributes:
        mean: The estimate.
        low: The lower end of its interval.
        high: The upper end.
        verdict: "better" or "worse" if the interval lies on one side of 0, or else "undecided".
        setting: What is compared with the current setting.
        confirmed: The same from confirmation runs alone, or None without a finished pair. It is
            for the setting that was confirmed last, which may no longer be recommended. It is
            never "better" if that setting failed more often than the current one.

    Examples:
        >>> space = bfw.Space({"salt": bfw.Range(0, 4, step=1)})
        >>> optimizer = bfw.Optimizer(space, x0={"salt": 1}, maximize=True)
        >>> optimizer.add({"salt": [0, 1, 2, 3, 4] * 2}, [2, 4, 6, 9, 7, 1, 4, 7, 8, 7])
        >>> gain = optimizer.gain()
        >>> gain.verdict, gain.setting["salt"], gain.confirmed
        ('better', 3, None)
    """

    mean: float
    low: float
    high: float
    verdict: str
    setting: Any
    confirmed: "Gain | None" = None

    @classmethod
    def _of(cls, found: Sequence[Any], setting: Any, confirmed: "Gain | None" = None) -> Self:
        mean, low, high = (float(x) + 0.0 for x in found)
        verdict = "better" if low > 0 else "worse" if high < 0 else "undecided"
        return cls(mean, low, high, verdict, setting, confirmed)


def gain_of(
    problem: Problem,
    goal: Goal,
    runs: Confirmation,
    beliefs: Beliefs,
    best: Array,
    where: Sequence[Constraint],
    level: float,
) -> Gain:
    current, confirmed = require_current(problem, where), None
    beliefs.require_rows(goal.outcome)
    if runs.candidate is not None and len(runs.losses):
        confirmed = Gain._of(runs.interval(level), problem.layout.point(runs.candidate))  # noqa: SLF001
        if runs.n_failed and confirmed.verdict == "better":
            confirmed = replace(confirmed, verdict="undecided")
    expected = Prediction.of_draws(gains(beliefs, goal, current, best, CURRENT), level)
    return Gain._of(expected, problem.layout.point(best), confirmed)  # noqa: SLF001
