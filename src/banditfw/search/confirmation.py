"""Confirmation runs: pairs of a candidate and the current setting, each in a random order."""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from banditfw._core.types import Array, Indices
from banditfw.search.current import require_current
from banditfw.search.goals import Goal
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.timeline import batch_of
from banditfw.search.problem import Problem
from banditfw.search.space.constraints import Constraint
from banditfw.search.trials import CANDIDATE, CONTROL, TrialRecord, Trials

_AS_ASKED = 0.05  # of a variable's range, within which a run was made as it was asked
_SAME_CONTEXT = 0.2  # of a context's range, within which a run speaks for the present one


class Confirmation(NamedTuple):
    """What the runs of the latest candidate and today's current setting have given, for one goal.

    Where the two settings cannot share a batch, whole batches are paired, each by its mean.
    """

    candidate: Array | None
    losses: Array  # a row for each pair, in which the candidate's comes first
    blocks: Indices  # pairs that were run in one batch have the same
    n_failed: int  # how many more of the candidate's runs failed than of the current setting's
    is_exact: bool

    @classmethod
    def of(
        cls,
        problem: Problem,
        trials: Trials,
        beliefs: Beliefs,
        where: Sequence[Constraint],
        goal: Goal,
    ) -> Self:
        current, encode = require_current(problem, where), problem.layout.encode
        places = {row.id: k for k, row in enumerate(beliefs.rows)}

        def counts(row: TrialRecord) -> bool:
            if row.id not in places:
                return False
            gaps = beliefs.units.gaps(row.point, places[row.id], encode(row.asked))
            return gaps[0] <= _AS_ASKED and gaps[1] <= _SAME_CONTEXT

        turns, pairs = _turns(problem, trials), []
        for both in zip(turns[::2], turns[1::2], strict=False):
            new, old = (
                [*filter(counts, x)] for x in sorted(both, key=lambda x: x[0].role != CANDIDATE)
            )
            if new and old and np.allclose(encode(old[0].asked), current, 1e-9, 0):
                pairs.append((new, old))
        candidate = encode(pairs[-1][0][0].asked) if pairs else None
        readings, codes = goal.losses(beliefs.readings(goal.outcome)), dict[Hashable, int]()
        trusted = np.isfinite(readings) & ~beliefs.suspect(goal.outcome)
        losses, blocks, n_failed = [], [], 0
        for new, old in (x for x in pairs if (encode(x[0][0].asked) == candidate).all()):
            rows = [np.array([places[row.id] for row in turn]) for turn in (new, old)]
            n_failed += int(np.sum(~beliefs.told[rows[0]]) - np.sum(~beliefs.told[rows[1]]))
            if all(trusted[k].any() for k in rows):
                losses.append([readings[k[trusted[k]]].mean() for k in rows])
                is_one_batch = batch_of(new[0]) == batch_of(old[0]) and len(new + old) == 2
                block = batch_of(new[0]) if is_one_batch else ("pair", new[0].id)
                blocks.append(codes.setdefault(block, len(codes)))
        is_exact = problem.assumed.noise == 0 and not problem.context_variables
        is_exact |= beliefs.is_worked_out(goal.outcome)
        return cls(candidate, np.array(losses), np.array(blocks), max(n_failed, 0), is_exact)

    def interval(self, level: float) -> tuple[float, float, float]:
        """Return the gain and Student's interval, for blocks in which each batch has its level."""
        losses, blocks = self.losses, self.blocks
        mean = float(np.mean(losses[:, 1] - losses[:, 0]))
        levels = np.bincount(blocks, losses.mean(axis=1)) / np.bincount(blocks)
        errors = losses - levels[blocks, None] - [-mean / 2, mean / 2]
        if self.is_exact:
            return mean, mean, mean
        if (degrees := losses.size - levels.size - 1) < 1:
            return mean, -math.inf, math.inf
        # Coarse readings may all agree by chance. One is then taken to differ.
        squares = np.sum(errors**2) if abs(errors).max() > 1e-9 * abs(mean) else mean**2 / 2
        reach = stdtrit(degrees, (1 + level) / 2) * math.sqrt(2 * squares / degrees / len(losses))
        return mean, mean - reach, mean + reach


def roles_to_confirm(problem: Problem, trials: Trials, n: int, *, apart: bool) -> list[str]:
    """Return the roles of the next n confirmation runs: in pairs, each in a random order.

    Settings that must be kept `apart` take turns by whole batches.
    """
    first = len(_turns(problem, trials))
    swapped = np.random.default_rng([problem.entropy, 1]).random((first + n + 1) // 2) < 0.5
    turns = [first] * n if apart else range(first, first + n)
    return [(CANDIDATE, CONTROL)[(k + swapped[k // 2]) % 2] for k in turns]


def _turns(problem: Problem, trials: Trials) -> list[list[TrialRecord]]:
    """Each run is a turn, except that a batch of one setting is one where settings are shared."""
    turns: list[list[TrialRecord]] = []
    for _, batch in itertools.groupby(trials.confirming, lambda row: row.batch):
        rows = list(batch)
        is_whole = problem.per_batch.any() and len({row.role for row in rows}) == 1
        turns += [rows] if is_whole else [[row] for row in rows]
    return turns
