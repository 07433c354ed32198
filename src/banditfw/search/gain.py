"""What the recommendation gains over the current setting: by the model, and by paired runs."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from banditfw._core.messages import keyword
from banditfw._core.types import Array
from banditfw.search.current import like_for_like
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import Prediction, gains
from banditfw.search.model.timeline import batch_of
from banditfw.search.model.units import CURRENT
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Constraint
from banditfw.search.trials import CANDIDATE, CONTROL, TrialRecord, Trials

Pair = tuple[TrialRecord, TrialRecord]  # a candidate's run, and the current setting's beside it


@dataclass(frozen=True)
class Gain:
    """By how much a setting beats the current one. A positive gain is better, whatever the goal.

    Attributes:
        mean: The estimate.
        low: The lower end of its interval.
        high: The upper end.
        verdict: "better" or "worse" if the interval lies on one side of 0, or else "undecided".
        setting: What is compared with the current setting.
        confirmed: The same from confirmation runs alone, or None without a finished pair. It is
            for the setting that was confirmed last, which may no longer be recommended.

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
    trials: Trials,
    beliefs: Beliefs,
    best: Array,
    where: Sequence[Constraint],
    level: float,
) -> Gain:
    current, confirmed = require_current(problem, where), None
    beliefs.require_rows()
    if pairs := confirming_pairs(problem, trials, where):
        tested = problem.layout.point(problem.layout.encode(pairs[0][0].asked))
        confirmed = Gain._of(_blocked(pairs, problem, level), tested)  # noqa: SLF001
    expected = Prediction.of_draws(gains(beliefs, current, best, CURRENT), level)
    return Gain._of(expected, problem.layout.point(best), confirmed)  # noqa: SLF001


def require_current(problem: Problem, where: Sequence[Constraint]) -> Array:
    if (current := like_for_like(problem, where)) is None:
        advice = f"give it as {keyword('x0')}, in an amendment if need be"
        raise ValueError(f"there is no current setting to compare with: {advice}")
    return current


def confirming_pairs(problem: Problem, trials: Trials, where: Sequence[Constraint]) -> list[Pair]:
    """Return the finished pairs of today's current setting and the latest candidate."""
    current, encode, pairs = require_current(problem, where), problem.layout.encode, []
    for one, other in zip(trials.confirming[::2], trials.confirming[1::2], strict=False):
        candidate, control = (one, other) if one.role == CANDIDATE else (other, one)
        if one.status == other.status == "told" and np.allclose(
            encode(control.asked), current, 1e-9, 0
        ):
            pairs.append((candidate, control))
    return [x for x in pairs if np.array_equal(encode(x[0].asked), encode(pairs[-1][0].asked))]


def roles_to_confirm(problem: Problem, trials: Trials, n: int) -> list[str]:
    """Return the roles of the next n confirmation runs: in pairs, each in a random order."""
    first = len(trials.confirming)
    swapped = np.random.default_rng([problem.entropy, 1]).random((first + n + 1) // 2) < 0.5
    return [(CANDIDATE, CONTROL)[(k + swapped[k // 2]) % 2] for k in range(first, first + n)]


def _blocked(pairs: list[Pair], problem: Problem, level: float) -> tuple[float, float, float]:
    """Student's interval for a randomised block design, in which each batch has its own level."""
    values = -problem.sign * np.array([[row.value for row in pair] for pair in pairs])
    mean, codes = float(np.mean(values[:, 0] - values[:, 1])), dict[Hashable, int]()
    keys = (batch_of(a) if batch_of(a) == batch_of(b) else ("pair", a.id) for a, b in pairs)
    blocks = np.array([codes.setdefault(key, len(codes)) for key in keys])
    levels = np.bincount(blocks, values.mean(axis=1)) / np.bincount(blocks)
    errors = values - levels[blocks, None] - [mean / 2, -mean / 2]
    if problem.assumed.noise == 0 and not problem.context_variables:
        return mean, mean, mean
    if (degrees := values.size - len(codes) - 1) < 1:
        return mean, -math.inf, math.inf
    # Coarse readings, such as 0 and 1, may all agree by chance. One is then taken to differ.
    squares = np.sum(errors**2) if abs(errors).max() > 1e-9 * abs(mean) else mean**2 / 2
    reach = stdtrit(degrees, (1 + level) / 2) * math.sqrt(2 * squares / degrees / len(pairs))
    return mean, mean - reach, mean + reach
