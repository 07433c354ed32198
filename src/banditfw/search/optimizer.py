"""Ask and tell for a black box."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.alignment import joined_rows
from banditfw._core.messages import warn
from banditfw._core.settings import Configured, takes_fields_of
from banditfw._core.tickets import Asker, Finished, Ledger, Waiting
from banditfw._core.types import Seed
from banditfw.search.campaign import Campaign, PastResult, Revision
from banditfw.search.current import present_context, require_current
from banditfw.search.decisions.effects import effects_frame
from banditfw.search.decisions.headroom import Headroom, headroom
from banditfw.search.model.prediction import at_any_total
from banditfw.search.problem.amendment import Amendment, amended
from banditfw.search.problem.goals import goal_named, read_weights
from banditfw.search.problem.options import Options
from banditfw.search.problem.outcomes import Outcomes, read_many, read_result, require_complete
from banditfw.search.problem.problem import Problem, Retired
from banditfw.search.recommend.front import front_rows
from banditfw.search.recommend.gain import Confirmation, Gain, gain_of
from banditfw.search.result import result_of
from banditfw.search.space.constraints import Constraint
from banditfw.search.space.layout import Layout, Setting
from banditfw.search.space.space import Space
from banditfw.search.space.variables import Point
from banditfw.search.strategy import Recommendation
from banditfw.search.trials import Label, Trial, TrialRecord, label_of
from banditfw.sets.domain import ConvexSet
from banditfw.tables.dates import dates_of_values, is_date, read_date

if TYPE_CHECKING:
    import pandas as pd

Context = Mapping[str, Any] | None
Weights = Mapping[str, float] | None


class Optimizer(Configured, Asker[Trial]):
    """Find the best feasible setting of a costly or noisy function. `minimize` drives it for you.

    The model fits a Gaussian process to all results, and fills every batch. The local rules
    descend from a start, in batches of their own size, each of which waits for all of the last.
    Neither has a proof.

    Args:
        domain: A `Space`, or a set with at most 500 coordinates.
        seed: What `numpy.random.default_rng` takes.

    Keyword Args:
        budget (int): The most trials to tell. By default 200 for the model, and 200 for each free
            coordinate for the local rules.
        x0 (point): The current setting, which is among the first trials and which a gain is counted
            from; by default the centre. One that breaks a `Space`'s constraint is never asked.
        noise (str | float): "exact", the standard deviation of a reading, "noisy" if that is
            unknown, or "auto" to find out. By default it is "noisy" on a `Space`, and "auto" on a
            set.
        drifting (bool): Whether the loss changes over time, so that old readings should fade.
        max_step (float): No trial differs by more than this share of any number's range from the
            latest run, if that was made alone, or else from the recommendation.
        tol (float): The local rule for exact values stops when it expects less than this share of
            the decrease so far.
        method (str): "model", "local", or "auto": the local rules for exact values on a continuous
            set and for large budgets, and otherwise the model.
        maximize (bool): Whether higher values are better.
        goals (list[str]): Up to 6 in place of the value, such as "maximize gloss", "minimize cost"
            and "viscosity near 2500 within 100".
        formulas (dict): Outcomes that are arithmetic on variables and on other outcomes, such as
            `{"cost": "3.1 * resin + 9 * pigment"}`.
        limits (list[str]): Bounds on outcomes, such as "viscosity <= 5000". Trials may break one
            on a measured outcome, but the recommendation has a 90% chance to meet it. No trial
            breaks one on a formula of the variables.
        outcomes (list[str]): Further outcomes that `history` has a column for from the start.
        total (float): What the ingredients of a `Space` add up to.
        ingredients (list[str]): Their names; by default all variables that are numbers.

    Examples:
        >>> sugar, oven = bfw.Range(0, 50, step=5), bfw.Choice(["fan", "gas"])
        >>> space = bfw.Space({"sugar": sugar, "oven": oven})
        >>> optimizer = bfw.Optimizer(space, budget=16, maximize=True, seed=0)
        >>> while not optimizer.done:
        ...     for trial in optimizer.ask_many(4):
        ...         taste = 9 - abs(trial.x["sugar"] - 30) / 5 - (trial.x["oven"] == "gas")
        ...         optimizer.tell(trial, taste)
        >>> optimizer.recommend()
        {'sugar': 30, 'oven': 'fan'}
    """

    @takes_fields_of(Options)
    def __init__(self, domain: ConvexSet | Space, *, seed: Seed = None, **options: Any) -> None:
        self._open(Campaign(Problem.new(domain, options, seed)))

    @property
    def done(self) -> bool:
        """Whether the search has ended."""
        return self._campaign.ending is not None

    def ask(
        self,
        *,
        where: Iterable[str] = (),
        context: Context = None,
        confirm: bool = False,
        weights: Weights = None,
    ) -> Trial:
        """Open a trial. The arguments are those of `ask_many`.

        Raises:
            Waiting: Nothing can be asked until open trials are told.
            Finished: The search is `done`, or `where` leaves nothing new.
        """
        trials = self.ask_many(1, where=where, context=context, confirm=confirm, weights=weights)
        if trials:
            return trials[0]
        if self.pending:
            raise Waiting("nothing can be asked until the open trials are told")
        raise Finished(self._campaign.ending or "every setting that is allowed has been tried")

    def ask_many(
        self,
        n: int,
        *,
        where: Iterable[str] = (),
        context: Context = None,
        confirm: bool = False,
        weights: Weights = None,
    ) -> list[Trial]:
        """Open n trials that can run side by side; fewer where `ask` would raise.

        Args:
            n: How many. The model gives up to 500 at a time.
            where: Further constraints, for these trials alone. An equality replaces a standing
                one of the same sum. A set's coordinates are named `x[0]`, `x[1]` and so on.
            context: Values of the `Space`'s context, such as `{"humidity": 40}`; by default the
                latest. Each trial's `x` has them too.
            confirm: Run the recommendation and the current setting in pairs, each in a random
                order, even past the budget. If the two are one, the best other setting stands in.
                If they differ in a variable that a batch shares, they take turns by batches.
            weights: Those of the recommendation that is to be confirmed.
        """
        n = checks.count("n", n, least=0)
        constraints = self._campaign.problem.parse(where)
        weighting = read_weights(self._outcomes.goals, weights)
        rows = self._campaign.ask(n, constraints, context, confirm, weighting)
        return list(map(self._issue, rows))

    def tell(
        self,
        ticket: Trial | int,
        value: float | Mapping[str, float],
        *,
        x: Any = None,
        date: Any = None,
    ) -> None:
        """Close a trial, or the trial with this id.

        Args:
            ticket: The trial.
            value: The result, or a mapping of the outcomes, with "value" if no goal is named. NaN
                or infinity means that the run failed. Of several goals, some may be absent or NaN.
            x: What was really run, feasible or not, if that differs from `trial.x`. In a `Space`
                it needs only the variables that differ, those of the context among them.
            date: When it was run: a date, a time, or a text as a sheet may have it.
        """
        trial = self._open_trial(ticket)
        row, outcomes = self._campaign.trials.rows[trial.id], read_result(self._outcomes, value)
        require_complete(self._outcomes, outcomes, self._campaign.limited_outcomes(row.id))
        if x is None and (ticket if isinstance(ticket, Trial) else trial)._edited():
            advice = "if that is what was run, pass it as tell(trial, value, x=...)"
            warn(f"trial {trial.id}'s x was changed in place, unseen by the search: {advice}")
        when = read_date("date", date)
        self._campaign.tell(row, outcomes, self._made(row, x), when)
        self._ledger.close(trial)

    def correct(
        self,
        ticket: Trial | int,
        value: float | Mapping[str, float],
        *,
        x: Any = None,
        date: Any = None,
    ) -> None:
        """Replace what was told of a trial or a past result. What is not given stays.

        The arguments are those of `tell`, and `history` has every ticket's number.
        """
        id = ticket.id if isinstance(ticket, Trial) else checks.count("ticket", ticket)
        row = self._campaign.trials.rows.get(id)
        if row is None or (isinstance(ticket, Trial) and not ticket._is_for(row.asked)):
            raise ValueError(f"ticket {id} is unknown in this search")
        if row.status == "discarded":
            raise ValueError(f"ticket {id} was discarded: enter its result with add")
        outcomes = row.outcomes | read_result(self._outcomes, value)
        limited = () if row.was_run else self._campaign.limited_outcomes(id)
        require_complete(self._outcomes, outcomes, limited)
        when = read_date("date", date) or row.date
        self._campaign.tell(row, outcomes, self._made(row, x), when)
        self._ledger.open.pop(id, None)

    def discard(self, ticket: Trial | int) -> None:
        """Give up an open trial, at no cost in budget. Only the local rules ask it again."""
        trial = self._open_trial(ticket)
        self._campaign.discard(self._campaign.trials.rows[trial.id])
        self._ledger.close(trial)

    def add(self, X: Any, y: Any, *, batch: Any = None) -> None:
        """Enter results that were never asked for. They use up no budget.

        Args:
            X: A DataFrame or a list of points. Those outside the domain are never recommended.
                They inform the model, unless a few lie so far out that they look like typos.
            y: The values, or a DataFrame of the outcomes. NaN means what it does in `tell`.
            batch: A label or a date for each row, or one for all. A number that `history` already
                shows puts the row in that batch.
        """
        campaign = self._campaign
        campaign.require_room(len(X) if hasattr(X, "columns") or isinstance(X, list) else 0)
        points = self._layout.matrix("X", X)
        limited = campaign.limited_outcomes(campaign.trials.next_id)
        results = read_many(self._outcomes, joined_rows("y", y, X, "X"), len(points), limited)
        batches = _batches(joined_rows("batch", batch, X, "X"), len(points))
        settings = self._layout.settings(X, points)
        campaign.require_room(len(points))
        for row, setting in enumerate(settings):
            campaign.require_context(setting, f"X, row {row},")
        rows = zip(settings, results, batches, strict=True)
        campaign.add([PastResult(setting, outcomes, *when) for setting, outcomes, when in rows])
        self._ledger.next_id = campaign.trials.next_id

    @takes_fields_of(Amendment, Options, unset=True)
    def amend(self, **changes: Any) -> list[str]:
        """Change any part of the problem. Every result and every open trial stays.

        What is not given stays as it is. Trials that the new domain excludes still inform the
        model, and are never recommended.

        Keyword Args:
            domain (Space): A `Space`, a mapping of its variables, or a set of the same shape. The
                constraints and the candidates stay, unless the `Space` has some of its own.
            fill (dict): What each new variable was in earlier trials, open ones and the current
                setting. For a variable that is dropped, the value at which it stays. Give it again
                to correct it.
            context (dict): These variables in place of a `Space`'s context.
            rename (dict): New names for variables, by their present ones.
            constraints (list[str]): These in place of a `Space`'s constraints.
            candidates (DataFrame): These in place of its candidates.
            add_constraints (list[str]): These beside the present ones.
            add_limits (list[str]): These beside the present ones, which `limits` would replace.
            add_goals (list[str]): These beside the present ones, which `goals` would replace.
            add_ingredients (list[str]): These beside the present ones of the total, or of the one
                constraint that fixes a sum.
            drop (list[str]): The texts of constraints, limits and goals to remove, a formula's
                name, an outcome that was never told, or "total", "max_step" or "candidates".
            budget (int): As in the constructor, and so are the other options. `x0` needs only the
                variables that differ, and may be infeasible. `outcomes` and `formulas` are added.

        Returns:
            What changed, in sentences.

        Raises:
            ValueError: The change makes no sense, and nothing has changed.

        Examples:
            >>> optimizer = bfw.Optimizer(bfw.Space({"oil": bfw.Range(0, 40)}), budget=12)
            >>> trial = optimizer.ask()
            >>> variables = {"oil": bfw.Range(0, 40), "wax": bfw.Range(0, 5)}
            >>> optimizer.amend(domain=variables, fill={"wax": 0}, budget=30)
            ["Added 'wax', from 0 to 5; so far it was 0.", 'The budget is now 30; it was 12.']
            >>> optimizer.tell(trial, 7.5)
        """
        campaign, changed, consequences = amended(self._campaign, changes)
        self._open(campaign)
        return changed + consequences

    def recommend(
        self, *, where: Iterable[str] = (), context: Context = None, weights: Weights = None
    ) -> Any:
        """Return the best setting so far. It is never one that mostly failed.

        With noise it is the model's choice, not the luckiest reading. That is the current setting
        until another has a 60% chance to be better. Of several goals' `front`, it is the setting
        whose worst weighted shortfall is least.

        Args:
            where: As for `ask_many`. The answer may then be a setting that was never run.
            context: Likewise. The answer includes it.
            weights: How much each goal counts, such as `{"gloss": 2}`; 1 for those not named.

        Raises:
            ValueError: Every trial failed, a goal has too few results, or no setting is likely to
                meet the limits.
        """
        campaign, constraints = self._campaign, self._campaign.problem.parse(where)
        best = self._layout.point(self._found(constraints, context, weights).point)
        present = present_context(campaign.problem, campaign.trials, context)
        return Point({**best, **present}) if present else best

    def front(
        self,
        *,
        level: float = 0.95,
        where: Iterable[str] = (),
        context: Context = None,
        weights: Weights = None,
    ) -> "pd.DataFrame":
        """Return the best trade-offs: the settings that no other beats in every goal.

        They are chosen by the model's predictions, and not by the luckiest readings. With one
        goal, the front is the recommendation. The arguments are those of `gain`.

        Returns:
            The variables, and then each outcome with its interval, as in `gloss`, `gloss low` and
            `gloss high`. The best setting for the first goal comes first.

        Examples:
            >>> space = bfw.Space({"oven": bfw.Range(160, 220, step=20)})
            >>> goals = ["maximize taste", "minimize oven"]
            >>> optimizer = bfw.Optimizer(space, goals=goals, noise="exact")
            >>> optimizer.add({"oven": [160, 180, 200, 220]}, [3, 8, 9, 5])
            >>> optimizer.front()["oven"].tolist(), optimizer.recommend()
            ([200, 180, 160], {'oven': 180})
        """
        import pandas as pd

        level = checks.probability("level", level)
        found = self._found(self._campaign.problem.parse(where), context, weights)
        posterior = self._campaign.posterior(context)
        posterior.require_rows(self._outcomes.primary)
        return pd.DataFrame(front_rows(posterior, found.trade_offs, level))

    def gain(
        self,
        *,
        outcome: str | None = None,
        level: float = 0.95,
        where: Iterable[str] = (),
        context: Context = None,
        weights: Weights = None,
    ) -> Gain:
        """Return by how much the recommendation beats the current setting, `x0`.

        Both are taken on the same day, in the same context and with the same total.

        Args:
            outcome: That of one of the goals; by default the first.
            level: The probability of the intervals.
            where: As for `recommend`.
            context: As for `recommend`.
            weights: As for `recommend`.

        Raises:
            ValueError: There is no current setting, no recommendation, or under three results.
        """
        campaign, constraints = self._campaign, self._campaign.problem.parse(where)
        level = checks.probability("level", level)
        goal = goal_named(self._outcomes.goals, outcome)
        require_current(campaign.problem, constraints)
        best = self._found(constraints, context, weights).point
        posterior = campaign.posterior(context)
        runs = Confirmation.of(campaign.problem, campaign.trials, posterior, constraints, goal)
        return gain_of(campaign.problem, goal, runs, posterior, best, constraints, level)

    def effects(
        self, *, outcome: str | None = None, level: float = 0.95, context: Context = None
    ) -> "pd.DataFrame":
        """Return which variables matter, with a row for each.

        Args:
            outcome: Any outcome or formula; by default the value, or that of the first goal.
            level: The probability of the intervals, and the least of a "yes" or a "no".
            context: As for `recommend`.

        Returns:
            `size` is by how much the outcome varies over the variable's range, and `low` and `high`
            are its interval. `matters` is "no" if that is surely under a tenth of the largest
            variable's, "yes" if it is surely more, and otherwise "undecided".

        Examples:
            >>> space = bfw.Space({"heat": bfw.Range(0, 9), "stirring": bfw.Range(0, 9)})
            >>> optimizer = bfw.Optimizer(space)
            >>> heat, stirring = np.random.default_rng(0).uniform(0, 9, (2, 20))
            >>> optimizer.add({"heat": heat, "stirring": stirring}, 2 * heat)
            >>> optimizer.effects()["matters"].to_dict()
            {'heat': 'yes', 'stirring': 'no'}
        """
        level, outcome = checks.probability("level", level), outcome or self._first_outcome
        return effects_frame(self._campaign.posterior(context), outcome, level)

    def headroom(
        self,
        *,
        outcome: str | None = None,
        level: float = 0.95,
        where: Iterable[str] = (),
        context: Context = None,
        weights: Weights = None,
    ) -> Headroom:
        """Return by how much the best feasible setting may beat the recommendation.

        Of several goals, that setting may be worse in the others. The arguments are as for `gain`.

        Raises:
            ValueError: There is no recommendation, or there are under three results.
        """
        campaign, constraints = self._campaign, self._campaign.problem.parse(where)
        level = checks.probability("level", level)
        goal = goal_named(self._outcomes.goals, outcome)
        best = self._found(constraints, context, weights).point
        region = self._layout.region(constraints)
        return headroom(campaign.posterior(context), region, best, goal, level)

    def predict(self, X: Any, *, outcome: str | None = None, level: float = 0.95) -> "pd.DataFrame":
        """Return the model's `mean` at each point, and `low` and `high` for the true value.

        Args:
            X: A DataFrame, a list of points, or one point. A context that it lacks is the latest.
            outcome: Any outcome or formula; by default the value, or that of the first goal.
            level: The interval's probability, by the model. One reading scatters more widely.
        """
        import pandas as pd

        points = self._layout.matrix("X", X)
        level = checks.probability("level", level)
        posterior = self._campaign.posterior()
        settings = self._layout.settings(X, points) if posterior.context else []
        contexts = [{**posterior.context, **setting} for setting in settings]
        outcome = outcome or self._first_outcome
        found = at_any_total(posterior, points, outcome, level, contexts)
        return pd.DataFrame(found._asdict(), index=X.index if hasattr(X, "columns") else None)

    def history(self) -> "pd.DataFrame":
        """Return a row for each trial and past result: `ticket`, the point, `status`, outcomes.

        Once a point was run otherwise than it was asked, columns such as `asked water` follow.
        Then come the `batch`, and the `date` if any was given.
        """
        return self._campaign.history().frame()

    def result(self) -> OptimizeResult:
        """Return the search so far, as `minimize` reports it."""
        return result_of(self._campaign)

    @property
    def _layout(self) -> Layout:
        return self._campaign.problem.layout

    @property
    def _outcomes(self) -> Outcomes:
        return self._campaign.problem.outcomes

    @property
    def _first_outcome(self) -> str:
        return self._outcomes.goals[0].outcome

    def _found(
        self, where: Sequence[Constraint], context: Context, weights: Weights
    ) -> Recommendation:
        return self._campaign.recommended(
            where, context, read_weights(self._outcomes.goals, weights)
        )

    def _open_trial(self, ticket: Trial | int) -> Trial:
        """Find an open trial, even one from before an amendment that added variables."""
        if self._campaign.revisions and isinstance(ticket, Trial):
            row = self._campaign.trials.rows.get(ticket.id)
            ticket = ticket.id if row and ticket._is_for(row.asked) else ticket
        return self._ledger.find(ticket)

    def _made(self, row: TrialRecord, x: Any) -> Setting | None:
        """Return what was run, unless that is what was asked."""
        if x is None:
            return row.made
        made = self._layout.changed(row.setting, x)
        return None if row.asked is not None and np.all(made == row.asked) else made

    def _issue(self, row: TrialRecord) -> Trial:
        x = Point(row.asked) if isinstance(row.asked, dict) else self._layout.point(row.point)
        return self._ledger.issue(Trial(row.id, x))

    def _open(self, campaign: Campaign) -> None:
        self._campaign, self._ledger = campaign, Ledger(Trial)
        for row in campaign.trials.rows.values():
            if row.status == "pending":
                self._issue(row)
        self._ledger.next_id = campaign.trials.next_id

    @property
    def _settings(self) -> dict[str, Any]:  # type: ignore[override]
        """The current setting is left to the state, since the constructor takes a feasible one."""
        problem = self._campaign.problem
        return {"domain": problem.domain, **vars(problem.options), "x0": None}

    def _snapshot(self) -> dict[str, Any]:
        campaign, problem = self._campaign, self._campaign.problem
        rows = [row.stored() for row in campaign.trials.rows.values()]
        return {
            "fingerprint": self._layout.fingerprint(),
            "entropy": problem.entropy,
            "current": problem.options.x0,
            "retired": problem.retired.stored(),
            "revisions": campaign.revisions,
            "next_id": campaign.trials.next_id,
            "trials": {key: [row[key] for row in rows] for key in (rows[0] if rows else ())},
        }

    def _resume(self, state: dict[str, Any]) -> None:
        self._layout.require_fingerprint(state["fingerprint"])
        built, retired = self._campaign.problem, Retired.from_stored(state["retired"])
        options = replace(built.options, x0=state["current"])
        problem = Problem(built.domain, options, state["entropy"], retired=retired)
        columns = state["trials"]
        cells = zip(*columns.values(), strict=True)
        stored = (dict(zip(columns, row, strict=True)) for row in cells)
        rows = (TrialRecord.from_stored(row, problem.layout) for row in stored)
        revisions = [Revision(*revision) for revision in state["revisions"]]
        self._open(Campaign(problem, rows, revisions, state["next_id"]))


def _batches(given: Any, n: int) -> list[tuple[Label | None, datetime.datetime | None]]:
    """Return each row's label and date. One value stands for all rows."""
    is_column = np.iterable(given) and not isinstance(given, str)
    if len(cells := list(given) if is_column else [given] * n) != n:
        raise ValueError(f"X has {n} points, but batch has {len(cells)} entries")
    dates = dates_of_values("batch", [x if is_date(x) else None for x in cells])
    return [(None if date else label_of(x), date) for x, date in zip(cells, dates, strict=True)]
