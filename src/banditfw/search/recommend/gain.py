"""What the recommendation gains over the current setting: by the model, and by paired runs."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from banditfw._core.types import Array, Indices
from banditfw.search import tuning
from banditfw.search.current import require_current
from banditfw.search.model.inputs import CURRENT, batch_of
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import Prediction, gains
from banditfw.search.problem.goals import Goal
from banditfw.search.problem.problem import Problem
from banditfw.search.space.constraints import Constraint
from banditfw.search.trials import CANDIDATE, CONTROL, TrialRecord, Trials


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
            for the setting that was confirmed last, which may no longer be recommended. Its
            interval holds however many sheets of them are run. It is never "better" if that
            setting failed more often than the current one, or if collapses like those of the
            search could outweigh the gain. It has no ends under carry-over.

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


class Confirmation(NamedTuple):
    """What the runs of the latest candidate and today's current setting have given, for one goal.

    Where the two settings cannot share a batch, whole batches are paired, each by its mean.
    """

    candidate: Array
    losses: Array  # a row for each pair, in which the candidate's comes first
    blocks: Indices  # pairs that were run in one batch have the same
    n_failed: int  # how many more of the candidate's runs failed than of the current setting's
    is_exact: bool
    share: float  # of the risk of a wrong interval, which this look at the runs may take
    carried: list[str]  # the variables whose carry-over blurs the two settings

    @classmethod
    def of(
        cls,
        problem: Problem,
        trials: Trials,
        posterior: Posterior,
        where: Sequence[Constraint],
        goal: Goal,
    ) -> Self | None:
        """Return None until a pair has both its readings. No reading is set aside as a typo."""
        current, encode = require_current(problem, where), problem.layout.encode
        same, tuned = problem.layout.ranges.is_same, tuning.INFERENCE
        places = {row.id: k for k, row in enumerate(posterior.rows)}

        def counts(row: TrialRecord) -> bool:
            if row.id not in places:
                return False
            gap, context_gap = posterior.scaler.gaps(row.point, places[row.id], encode(row.asked))
            return gap <= tuned.tolerance and context_gap <= tuned.same_context

        units, pairs = _pairing_units(problem, trials), []
        for both in zip(units[::2], units[1::2], strict=False):
            ordered = sorted(both, key=lambda unit: unit[0].role != CANDIDATE)
            new, old = ([*filter(counts, unit)] for unit in ordered)
            if new and old and same(encode(old[0].asked), current):
                pairs.append((new, old))
        if not pairs:
            return None
        candidate = encode(pairs[-1][0][0].asked)
        pairs = [pair for pair in pairs if same(encode(pair[0][0].asked), candidate)]
        readings = goal.losses(posterior.readings(goal.outcome))
        codes = dict[Hashable, int]()
        is_read = np.isfinite(readings)
        losses, blocks, n_failed = [], [], 0
        for new, old in pairs:
            rows = [np.array([places[row.id] for row in unit]) for unit in (new, old)]
            n_failed += int(np.sum(~posterior.told[rows[0]]) - np.sum(~posterior.told[rows[1]]))
            if all(is_read[k].any() for k in rows):
                losses.append([readings[k[is_read[k]]].mean() for k in rows])
                is_one_batch = batch_of(new[0]) == batch_of(old[0]) and len(new + old) == 2
                block = batch_of(new[0]) if is_one_batch else ("pair", new[0].id)
                blocks.append(codes.setdefault(block, len(codes)))
        is_exact = problem.assumed.noise == 0 and not problem.context_variables
        is_exact |= posterior.is_deterministic(goal.outcome)
        if not losses:
            return None
        share = _share_of_risk(units, min(pairs[0][0][0].id, pairs[0][1][0].id))
        carried = posterior.carried_over([goal.outcome], candidate != current)
        paired = np.array(losses), np.array(blocks)
        return cls(candidate, *paired, max(n_failed, 0), is_exact, share, carried)

    def interval(self, level: float) -> tuple[float, float, float]:
        """Return the gain and Student's interval, for a randomised block design."""
        losses, blocks = self.losses, self.blocks
        mean = float(np.mean(losses[:, 1] - losses[:, 0]))
        levels = np.bincount(blocks, losses.mean(axis=1)) / np.bincount(blocks)
        errors = losses - levels[blocks, None] - [-mean / 2, mean / 2]
        if self.is_exact:
            return mean, mean, mean
        if (degrees := losses.size - levels.size - 1) < 1 or self.carried:
            return mean, -math.inf, math.inf
        # Coarse readings may all agree by chance. One is then taken to differ.
        squares = np.sum(errors**2) if abs(errors).max() > 1e-9 * abs(mean) else mean**2 / 2
        quantile = -stdtrit(degrees, self.share * (1 - level) / 2)
        margin = quantile * math.sqrt(2 * squares / degrees / len(losses))
        return mean, mean - margin, mean + margin


def _share_of_risk(units: list[list[TrialRecord]], first_id: int) -> float:
    """Return the share of the risk for the latest look at some runs. All shares add up to 1.

    This is alpha spending. The first sheet takes most, since its size was fixed beforehand. Later
    sheets share a part by their pairs, and so do looks at a sheet that is not finished. Runs for
    another setting count too, unless the search went on after them.
    """
    asked = {row.id for unit in units for row in unit}
    while first_id - 1 in asked:
        first_id -= 1
    n_finished, open_sheets = Counter[Hashable](), set()
    for one, other in zip(units[::2], units[1::2], strict=False):
        if any(row.status == "pending" for row in one + other):
            open_sheets.add(other[0].batch)
        if other[-1].id >= first_id and all(any(x.was_run for x in u) for u in (one, other)):
            n_finished[other[0].batch] += 1
    first, later, early = tuning.INFERENCE.risks
    ends = np.cumsum([*n_finished.values()])
    if open_sheets & n_finished.keys():
        return early * (_unspent(ends[-1] - 1) - _unspent(ends[-1]))
    if ends.size == 1:
        return first
    before, now = map(_unspent, ends[-2:] - ends[0])
    return (later + first * (ends[0] == 1)) * (before - now)  # one pair took no risk


def _unspent(n_pairs: int) -> float:
    """Half is spent on the first four pairs, and some is always left."""
    return 4 / (4 + n_pairs)


def roles_to_confirm(problem: Problem, trials: Trials, n: int, *, apart: bool) -> list[str]:
    """Return the roles of the next n confirmation runs: in pairs, each in a random order.

    Settings that cannot share a batch are kept `apart`, and alternate by whole batches.
    """
    first = len(_pairing_units(problem, trials))
    swapped = np.random.default_rng([problem.entropy, 1]).random((first + n + 1) // 2) < 0.5
    units = [first] * n if apart else range(first, first + n)
    return [(CANDIDATE, CONTROL)[(k + swapped[k // 2]) % 2] for k in units]


def _pairing_units(problem: Problem, trials: Trials) -> list[list[TrialRecord]]:
    """Return what is paired: single runs, or whole batches if those must share a setting."""
    units: list[list[TrialRecord]] = []
    for _, batch in itertools.groupby(trials.confirming, lambda row: row.batch):
        rows = list(batch)
        is_whole = problem.per_batch.any() and len({row.role for row in rows}) == 1
        units += [rows] if is_whole else [[row] for row in rows]
    return units


def gain_of(
    problem: Problem,
    goal: Goal,
    runs: Confirmation | None,
    posterior: Posterior,
    best: Array,
    where: Sequence[Constraint],
    level: float,
) -> Gain:
    current, confirmed = require_current(problem, where), None
    posterior.require_rows(goal.outcome)
    if runs:
        confirmed = Gain._of(runs.interval(level), problem.layout.point(runs.candidate))
        is_doubtful = runs.n_failed or confirmed.low < _unseen_cost(posterior, goal, runs, level)
        if confirmed.verdict == "better" and is_doubtful:
            confirmed = replace(confirmed, verdict="undecided")
    expected = Prediction.of_draws(gains(posterior, goal, current, best, CURRENT), level)
    return Gain._of(expected, problem.layout.point(best), confirmed)


def _unseen_cost(posterior: Posterior, goal: Goal, runs: Confirmation, level: float) -> float:
    """Return what collapses like those of the search may cost, at a rate that the pairs could miss.

    That rate is taken to be at most twice the one in all runs.
    """
    if not (collapsed := posterior.suspect(goal.outcome, collapses=True)).any():
        return 0.0
    losses = goal.losses(posterior.readings(goal.outcome))
    rate = min(1 - (1 - level) ** (1 / len(runs.losses)), 2 * collapsed.mean())
    return float(rate * (losses[collapsed].mean() - np.median(runs.losses[:, 0])))
