"""Choose trials one after another. Pending ones count as if they came out as predicted."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Array, Indices
from banditfw.search.gaussian_process.surrogate import Surrogate
from banditfw.search.goals import Goal
from banditfw.search.model.beliefs import MIN_ROWS, Beliefs, stacked
from banditfw.search.model.design import InitialDesign
from banditfw.search.model.hypervolume import BOLD, CAREFUL, Stance
from banditfw.search.model.prospect import Prospect
from banditfw.search.model.shares import MAX_SETTINGS, shared_out
from banditfw.search.model.tried import Tried
from banditfw.search.problem import Problem
from banditfw.search.space.constraints import Constraint, pinned_at
from banditfw.search.space.regions.constrained import ConstrainedRegion
from banditfw.search.space.regions.region import Region
from banditfw.search.trials import MAX_ROWS, Trials

DESIGN_SIZE = 12
_CONTROL_AFTER = 3  # a batch past this size has room to measure the current setting
_CONTROL_EVERY = 12  # trials at least; the gap grows to half of all that there are
_N_RIVALS = 3
_BOLD_UNTIL = 0.75  # of the budget
_RARE = 4  # more successes than this show by their places whether they are luck
_SHARED_LEVELS = 3  # that the first batches spread their shared variables over


class BatchChooser:
    """`regions` gives this round's region under further constraints.

    The first trial of a batch fixes the variables that all of it shares.
    """

    def __init__(
        self,
        problem: Problem,
        trials: Trials,
        beliefs: Beliefs,
        regions: Callable[[Sequence[Constraint]], Region],
    ) -> None:
        self._problem, self._beliefs, self._regions = problem, beliefs, regions
        self._region = self._whole = regions(())
        self._tried, rows = Tried(problem, trials, beliefs, self._whole), trials.rows.values()
        self._discarded = stacked([row for row in rows if row.status == "discarded"], problem)
        self._pending = list(stacked([row for row in rows if row.status == "pending"], problem))
        self._asked = list(stacked([row for row in rows if row.asked is not None], problem))
        self._size = min(DESIGN_SIZE, max(problem.budget // 3, MIN_ROWS))
        self._n_rows, self._is_pinned = len(rows), not problem.per_batch.any()
        self._goals = [x for x in beliefs.known_goals if not beliefs.is_worked_out(x.outcome)]

    def __iter__(self) -> Iterator[Array]:
        for point in self._points():
            if point is None:
                return
            self._tried.add(point)
            self._pending.append(point)
            self._asked.append(point)
            yield point
            self._pin(point)

    def _points(self) -> Iterator[Array | None]:
        beliefs, n_told = self._beliefs, int(self._beliefs.told.sum())
        while n_told + len(self._pending) < self._size or n_told < MIN_ROWS:
            yield self._covering()
        while not beliefs.known_goals or (self._is_level and not beliefs.hurdles):
            yield self._covering()
        for point in beliefs.points[np.concatenate([np.empty(0, int), *self._hopes.values()])]:
            if self._tried.count(point) < 2 and self._allows(point):
                yield point
        prospects = self._prospects()
        for turn in itertools.count(self._n_rows):
            if self._is_pinned and (counts := self._open_runs_of_each()) is not None:
                yield from shared_out(beliefs, self._region.pool, counts)
            if self._wants_control():
                yield self._problem.start
            elif turn % 2 and self._is_blank:
                yield self._covering()
            else:
                yield self._best_of(
                    next(prospects), BOLD if turn % 2 and not self._is_ending else CAREFUL
                )

    def _best_of(self, prospect: Prospect, stance: Stance) -> Array | None:
        """Careful trials would repeat the front's own settings, and so never extend it."""
        ranked = prospect.ranked(self._pending, stance)
        if stance is CAREFUL and len(self._beliefs.known_goals) > 1:
            new = next((point for point in ranked if not self._tried.count(point)), None)
            if new is not None:
                return new
        return self._tried.first_allowed(ranked)

    @property
    def _is_ending(self) -> bool:
        """What a bold trial finds in the last part of the budget comes too late to build on."""
        return len(self._asked) - len(self._discarded) >= _BOLD_UNTIL * self._problem.budget

    def _pin(self, point: Array | None) -> None:
        if self._is_pinned or point is None:
            return
        names, shared = self._problem.layout.names, np.flatnonzero(self._problem.per_batch)
        pins = [pinned_at(f"one {quoted(names[j])} in a batch", names[j], point[j]) for j in shared]
        try:
            self._region = self._regions(pins)
        except ValueError:  # a search can miss the little that a curved limit leaves
            if not isinstance(self._whole, ConstrainedRegion):
                raise
            self._region = self._whole.cut(pins, point)
        self._is_pinned = True

    def _covering(self) -> Array | None:
        taken = np.vstack([self._beliefs.points, self._discarded, *self._pending])[-MAX_ROWS:]
        if not self._is_pinned:
            problem = self._problem
            of_batches = np.unique(taken * problem.per_batch, axis=0)
            design = problem.layout.ranges, _SHARED_LEVELS, problem.entropy, problem.per_batch
            self._pin(self._first_new(InitialDesign(self._region, *design).ranked(of_batches)))
        return self._first_new(self._design.ranked(taken))

    def _first_new(self, ranked: Array) -> Array | None:
        first = self._problem.start[None][: self._may_run_current]
        return self._tried.first_allowed(np.vstack([first, ranked, self._region.pool]), fresh=True)

    @cached_property
    def _design(self) -> InitialDesign:
        problem = self._problem
        own = ~problem.per_batch
        return InitialDesign(self._region, problem.layout.ranges, self._size, problem.entropy, own)

    @cached_property
    def _is_level(self) -> bool:
        """Whether all readings of each goal are equal."""
        readings = (self._beliefs.readings(goal.outcome) for goal in self._goals)
        return all(np.nanmin(values) == np.nanmax(values) for values in readings)

    @cached_property
    def _is_blank(self) -> bool:
        """Whether the readings' mean predicts them as well as the model does, for every goal.

        The model's doubt is then largest at the edges, and would lure every trial there.
        """
        models = [self._beliefs.model(goal.outcome).likeliest for goal in self._goals]
        return min((model.unexplained() for model in models), default=0) > 1

    @cached_property
    def _hopes(self) -> dict[str, Indices]:
        return {goal.outcome: self._hopes_of(goal) for goal in self._goals}

    def _hopes_of(self, goal: Goal) -> Indices:
        """The suspect rows and rare successes that would be the best, and have no second run.

        A stroke of luck and a narrow peak look alike until the setting is run again.
        """
        beliefs, successes = self._beliefs, self._beliefs.successes(goal)
        is_rare = not beliefs.exact and successes.sum() <= _RARE
        doubtful = beliefs.suspect(goal.outcome) | (successes & is_rare)
        if not (rows := np.flatnonzero(doubtful & beliefs.told_within(self._whole))).size:
            return rows
        model, told = beliefs.model(goal.outcome).likeliest, beliefs.points[beliefs.told]
        expected = model.squeeze.undo(model.at_mean_baseline().predict(beliefs.units.of(told))[0])
        losses = goal.losses(beliefs.readings(goal.outcome)[rows])
        is_alone = [(told == point).all(axis=1).sum() == 1 for point in beliefs.points[rows]]
        is_hope = (losses < goal.losses(goal.sign * expected).min()) & is_alone
        return rows[is_hope][np.argsort(losses[is_hope])]

    def _prospects(self) -> Iterator[Prospect]:
        """The likeliest account takes turns with one that trusts the hopes, or else with rivals.

        Those are for one plain goal: a front keeps a search from settling by itself.
        """
        beliefs, hopes = self._beliefs, self._hopes
        rivals = beliefs.model(beliefs.outcomes.lead).rivals()
        is_plain = beliefs.outcomes.has_plain_goal
        rng = np.random.default_rng([self._problem.entropy, self._n_rows, len(self._pending)])
        # No value will come from where runs failed or were given up, and a late one is on its way.
        barren = np.vstack([beliefs.points[beliefs.unanswered], self._discarded])[-MAX_ROWS:]
        doubted = [name for name, rows in hopes.items() if beliefs.suspect(name)[rows].any()]

        def account(name: str, k: int) -> Surrogate:
            if k and name in doubted:
                return beliefs.trusting(name, hopes[name])
            return next(rivals) if k and is_plain else beliefs.model(name).likeliest

        accounts, prospects = dict[int, dict[str, Surrogate]](), dict[tuple[int, ...], Prospect]()
        for turn in itertools.count(self._n_rows):
            k = turn % 2 and 1 + turn // 2 % (1 if doubted else _N_RIVALS)
            models = accounts[k] = accounts.get(k) or {name: account(name, k) for name in hopes}
            if (key := tuple(map(id, models.values()))) not in prospects:
                goals = beliefs.goal_models(models)
                prospects[key] = Prospect(beliefs, goals, self._whole, barren, rng)
            prospects[key].narrow(self._region)
            yield prospects[key]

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

    @property
    def _may_run_current(self) -> bool:
        return self._problem.allows_current and self._allows(self._problem.start)

    def _allows(self, point: Array) -> bool:
        """It is for a point that is known to lie in the domain."""
        return bool(self._region.contains(point[None], True)[0])
