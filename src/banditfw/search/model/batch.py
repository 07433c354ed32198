"""Choose trials one after another. Pending ones count as if they came out as predicted."""

import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from banditfw._core.types import Array, Indices
from banditfw.search.gaussian_process.surrogate import Surrogate
from banditfw.search.model.beliefs import MIN_ROWS, Beliefs, stacked
from banditfw.search.model.design import InitialDesign
from banditfw.search.model.prospect import Prospect
from banditfw.search.model.shares import MAX_SETTINGS, shared_out
from banditfw.search.model.tried import Tried
from banditfw.search.problem import Problem
from banditfw.search.space.regions.region import Region
from banditfw.search.trials import MAX_ROWS, VALUE, Trials

DESIGN_SIZE = 12
_CONTROL_AFTER = 3  # a batch past this size has room to measure the current setting
_CONTROL_EVERY = 12  # trials at least; the gap grows to half of all that there are
_N_RIVALS = 3
_RARE = 4  # more successes than this show by their places whether they are luck


class BatchChooser:
    def __init__(self, problem: Problem, trials: Trials, beliefs: Beliefs, region: Region) -> None:
        self._problem, self._beliefs, self._region = problem, beliefs, region
        self._tried, rows = Tried(problem, trials, beliefs, region), trials.rows.values()
        self._discarded = stacked([row for row in rows if row.status == "discarded"], problem)
        self._pending = list(stacked([row for row in rows if row.status == "pending"], problem))
        self._asked = list(stacked([row for row in rows if row.asked is not None], problem))
        self._size = min(DESIGN_SIZE, max(problem.budget // 3, MIN_ROWS))
        self._n_rows = len(rows)

    def __iter__(self) -> Iterator[Array]:
        for point in self._points():
            if point is None:
                return
            self._tried.add(point)
            self._pending.append(point)
            self._asked.append(point)
            yield point

    def _points(self) -> Iterator[Array | None]:
        beliefs = self._beliefs
        n_told, values = int(beliefs.told.sum()), beliefs.readings(VALUE)
        while n_told + len(self._pending) < self._size or n_told < MIN_ROWS:
            yield self._covering()
        while np.nanmin(values) == np.nanmax(values) and not beliefs.hurdles:
            yield self._covering()
        yield from (x for x in beliefs.points[self._hopes] if self._tried.count(x) < 2)
        prospects = self._prospects()
        for turn in itertools.count(self._n_rows):
            if (counts := self._open_runs_of_each()) is not None:
                yield from shared_out(beliefs, self._region.pool, counts)
            if self._wants_control():
                yield self._problem.start
            elif turn % 2 and self._is_blank:
                yield self._covering()
            else:
                yield self._tried.first_allowed(next(prospects).ranked(self._pending))

    def _covering(self) -> Array | None:
        taken = np.vstack([self._beliefs.points, self._discarded, *self._pending])[-MAX_ROWS:]
        first = self._problem.start[None][: self._may_run_current]
        ranked = np.vstack([first, self._design.ranked(taken), self._region.pool])
        return self._tried.first_allowed(ranked, fresh=True)

    @cached_property
    def _design(self) -> InitialDesign:
        problem = self._problem
        return InitialDesign(self._region, problem.layout.ranges, self._size, problem.entropy)

    @cached_property
    def _is_blank(self) -> bool:
        """Whether the readings' mean predicts them as well as the model does.

        The model's doubt is then largest at the edges, and would lure every trial there.
        """
        model = self._beliefs.model().likeliest
        return bool(np.mean(model.process.left_out()[0][~model.wild] ** 2) > 1)

    @cached_property
    def _hopes(self) -> Indices:
        """The suspect rows and rare successes that would be the best, and have no second run.

        A stroke of luck and a narrow peak look alike until the setting is run again.
        """
        beliefs = self._beliefs
        is_rare = not beliefs.exact and beliefs.successes.sum() <= _RARE
        doubtful = beliefs.suspect() | (beliefs.successes & is_rare)
        if not (rows := np.flatnonzero(doubtful & beliefs.told_within(self._region))).size:
            return rows
        model, told = beliefs.model().likeliest.at_mean_baseline(), beliefs.points[beliefs.told]
        losses = model.squeeze(beliefs.sign(VALUE) * beliefs.readings(VALUE)[rows])
        is_alone = [(told == point).all(axis=1).sum() == 1 for point in beliefs.points[rows]]
        is_hope = (losses < model.predict(beliefs.units.of(told))[0].min()) & is_alone
        return rows[is_hope][np.argsort(losses[is_hope])]

    def _prospects(self) -> Iterator[Prospect]:
        """The likeliest account takes turns with rivals, or with one that trusts the hopes."""
        beliefs, rivals = self._beliefs, self._beliefs.model().rivals()
        rng = np.random.default_rng([self._problem.entropy, self._n_rows, len(self._pending)])
        # No value will come from where runs failed or were given up.
        barren = np.vstack([beliefs.points[~beliefs.told], self._discarded])[-MAX_ROWS:]
        doubts_hopes = beliefs.suspect()[self._hopes].any()

        def account(k: int) -> Surrogate:
            if k and doubts_hopes:
                return beliefs.trusting(self._hopes)
            return next(rivals) if k else beliefs.model().likeliest

        accounts, prospects = dict[int, Surrogate](), dict[int, Prospect]()
        for turn in itertools.count(self._n_rows):
            k = turn % 2 and 1 + turn // 2 % (1 if doubts_hopes else _N_RIVALS)
            model = accounts[k] = accounts.get(k) or account(k)
            if id(model) not in prospects:
                prospects[id(model)] = Prospect(beliefs, model, self._region, barren, rng)
            yield prospects[id(model)]

    def _open_runs_of_each(self) -> Array | None:
        """Count them by setting, once a batch is so large that it has to repeat a short list."""
        region = self._region
        if not region.listed or len(region.pool) > min(len(self._pending), MAX_SETTINGS):
            return None
        if self._beliefs.exact or not self._tried.repeats_freely:
            return None
        pending = np.array(self._pending)
        return np.array([(pending == setting).all(axis=1).sum() for setting in region.pool])

    def _wants_control(self) -> bool:
        """Running the current setting again and again separates a drift from progress."""
        if not self._may_run_current:
            return False
        if not self._tried.count(start := self._problem.start):
            return len(self._pending) >= _CONTROL_AFTER
        recent = self._asked[-max(_CONTROL_EVERY, len(self._asked) // 2) :]
        is_due = len(recent) >= _CONTROL_EVERY and not (start == recent).all(axis=1).any()
        return is_due and self._tried.repeats_freely and self._tried.is_free(start)

    @cached_property
    def _may_run_current(self) -> bool:
        problem = self._problem
        return problem.allows_current and bool(self._region.contains(problem.start[None], True)[0])
