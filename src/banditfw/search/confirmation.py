"""Confirmation runs: pairs of a candidate and the current setting, each in a random order."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from banditfw.search.current import require_current
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.timeline import batch_of
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Constraint
from banditfw.search.trials import CANDIDATE, CONTROL, TrialRecord, Trials

_AS_ASKED = 0.05  # of a variable's range, within which a run was made as it was asked
_SAME_CONTEXT = 0.2  # of a context's range, within which a run speaks for the present one


class Confirmation(NamedTuple):
    """What the runs of the latest candidate and today's current setting have given."""

    pairs: list[tuple[TrialRecord, TrialRecord]]  # the candidate's run comes first
    n_failed: int  # how many more of the candidate's runs failed than of the current setting's

    @classmethod
    def of(
        cls, problem: Problem, trials: Trials, beliefs: Beliefs, where: Sequence[Constraint]
    ) -> Self:
        current, encode = require_current(problem, where), problem.layout.encode
        places = {row.id: k for k, row in enumerate(beliefs.rows)}

        def counts(row: TrialRecord) -> bool:
            if row.id not in places:
                return False
            gaps = beliefs.units.gaps(row.point, places[row.id], encode(row.asked))
            return gaps[0] <= _AS_ASKED and gaps[1] <= _SAME_CONTEXT

        runs, pairs = trials.confirming, []
        for one, other in zip(runs[::2], runs[1::2], strict=False):
            new, old = (one, other) if one.role == CANDIDATE else (other, one)
            if counts(new) and counts(old) and np.allclose(encode(old.asked), current, 1e-9, 0):
                pairs.append((new, old))
        pairs = [x for x in pairs if (encode(x[0].asked) == encode(pairs[-1][0].asked)).all()]
        rows = np.array([[places[row.id] for row in pair] for pair in pairs], int).reshape(-1, 2)
        told = beliefs.told[rows]
        usable = (told & ~beliefs.suspect()[rows]).all(axis=1)
        n_failed = max(int(told[:, 1].sum() - told[:, 0].sum()), 0)
        return cls([pairs[k] for k in np.flatnonzero(usable)], n_failed)

    def interval(self, problem: Problem, level: float) -> tuple[float, float, float]:
        """Return the gain and Student's interval, for blocks in which each batch has its level."""
        pairs = self.pairs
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
        # Coarse readings may all agree by chance. One is then taken to differ.
        squares = np.sum(errors**2) if abs(errors).max() > 1e-9 * abs(mean) else mean**2 / 2
        reach = stdtrit(degrees, (1 + level) / 2) * math.sqrt(2 * squares / degrees / len(pairs))
        return mean, mean - reach, mean + reach


def roles_to_confirm(problem: Problem, trials: Trials, n: int) -> list[str]:
    """Return the roles of the next n confirmation runs: in pairs, each in a random order."""
    first = len(trials.confirming)
    swapped = np.random.default_rng([problem.entropy, 1]).random((first + n + 1) // 2) < 0.5
    return [(CANDIDATE, CONTROL)[(k + swapped[k // 2]) % 2] for k in range(first, first + n)]
