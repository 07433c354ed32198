"""Ask and tell for a black box."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.alignment import joined_rows
from banditfw._core.messages import warn
from banditfw._core.settings import Configured
from banditfw._core.tickets import Asker, Finished, Ledger, Waiting
from banditfw._core.types import Seed
from banditfw.search.campaign import Campaign
from banditfw.search.history import history
from banditfw.search.model.prediction import predict
from banditfw.search.outcomes import read_many, read_outcomes
from banditfw.search.result import SUCCESS, SearchResult, verdict
from banditfw.search.setup import make_setup
from banditfw.search.space.parsing import listed
from banditfw.search.space.space import Space
from banditfw.search.trial import Trial, was_edited
from banditfw.search.trials import VALUE, TrialRecord, Trials, status_of
from banditfw.sets.domain import ConvexSet

if TYPE_CHECKING:
    import pandas as pd


class Optimizer(Configured, Asker[Trial]):
    """Find the best feasible setting of a costly or noisy function. `minimize` drives it for you.

    The model fits a Gaussian process to all results, and fills every batch. The local rules
    descend from a start, in batches of their own size, each of which waits for all of the last.
    Neither has a proof.

    Args:
        domain: A `Space`, or a set with at most 500 coordinates.
        budget: The most trials to tell. By default 200 for the model, and 200 for each free
            coordinate for the local rules.
        x0: The current setting, which is among the first trials; by default the centre.
        noise: "exact", the standard deviation of a reading, "noisy" if that is unknown, or "auto"
            to find out.
        drifting: Whether the loss changes over time, so that old readings should fade.
        max_step: No trial differs from the current recommendation by more than this share of any
            number's range.
        tol: The local rule for exact values stops when it expects less than this share of the
            decrease so far.
        method: "model", "local", or "auto": the local rules for exact values on a continuous set
            and for large budgets, and otherwise the model.
        maximize: Whether higher values are better.
        limits: Bounds on further outcomes, such as "viscosity <= 5000". Trials may break them, but
            the recommendation has a 90% chance to meet them.
        seed: What `numpy.random.default_rng` takes.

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

    _by_hand = True

    def __init__(
        self,
        domain: ConvexSet | Space,
        *,
        budget: int | None = None,
        x0: Any = None,
        noise: str | float = "auto",
        drifting: bool = False,
        max_step: float | None = None,
        tol: float | None = None,
        method: str = "auto",
        maximize: bool = False,
        limits: Iterable[str] = (),
        seed: Seed = None,
    ) -> None:
        given: dict[str, Any] = {
            "domain": domain,
            "budget": budget,
            "x0": x0,
            "noise": noise,
            "drifting": bool(drifting),
            "max_step": max_step,
            "tol": tol,
            "method": method,
            "maximize": bool(maximize),
            "limits": listed(limits, "limit"),
        }
        setup = make_setup(**given, seed=seed, by_hand=self._by_hand)
        self._settings = given | {
            "budget": setup.budget,
            "x0": None if x0 is None else setup.layout.stored(setup.start),
            "noise": noise if isinstance(noise, str) else setup.options.noise,
            "max_step": setup.max_step,
            "tol": setup.options.tol,
        }
        self._layout = setup.layout
        self._open(Campaign(setup, Trials()))

    @property
    def done(self) -> bool:
        """Whether the search has ended."""
        return self._campaign.ending is not None

    def ask(self, *, where: Iterable[str] = ()) -> Trial:
        """Open a trial.

        Args:
            where: As for `ask_many`.

        Raises:
            Waiting: Nothing can be asked until open trials are told.
            Finished: The search is `done`, or `where` leaves nothing new.
        """
        for trial in self.ask_many(1, where=where):
            return trial
        if self.pending:
            raise Waiting("nothing can be asked until the open trials are told")
        raise Finished(self._campaign.ending or "every setting that is allowed has been tried")

    def ask_many(self, n: int, *, where: Iterable[str] = ()) -> list[Trial]:
        """Open n trials that can run side by side; fewer where `ask` would raise.

        Args:
            n: How many. The model gives up to 500 at a time.
            where: Further constraints, for these trials alone. An equality replaces a standing
                one of the same sum. A set's coordinates are named `x[0]`, `x[1]` and so on.
        """
        rows = self._campaign.ask(checks.count("n", n, least=0), self._layout.parse(where))
        return [self._issue(row) for row in rows]

    def tell(
        self, ticket: Trial | int, value: float | Mapping[str, float], *, x: Any = None
    ) -> None:
        """Close a trial, or the trial with this id.

        Args:
            ticket: The trial.
            value: The result, or a mapping with "value" and further outcomes. A value of NaN or
                infinity means that the run failed.
            x: What was really run, feasible or not, if that differs from `trial.x`. In a `Space`
                it needs only the variables that differ.
        """
        trial, table = self._ledger.find(ticket), self._campaign.table
        outcomes, asked = read_outcomes(self._campaign.setup, value), table.rows[trial.id].point
        made = None if x is None else self._layout.vector("x", x, asked)
        if made is not None and np.array_equal(made, asked):
            made = None
        if made is not None:
            self._campaign.require_model("settings other than it asked for")
        if (
            x is None
            and self._by_hand
            and was_edited(ticket if isinstance(ticket, Trial) else trial)
        ):
            warn(
                f"trial {trial.id}'s x was changed in place, which the search does not see: if "
                "that is what was run, pass it as tell(trial, value, x=...)"
            )
        table.close(trial.id, status_of(outcomes), outcomes, made)
        self._ledger.close(trial)

    def discard(self, ticket: Trial | int) -> None:
        """Give up an open trial, at no cost in budget. Only the local rules ask it again."""
        trial = self._ledger.find(ticket)
        self._campaign.table.close(trial.id, "discarded", {}, None)
        self._ledger.close(trial)

    def add(self, X: Any, y: Any) -> None:
        """Enter results that were never asked for. They use up no budget.

        Args:
            X: A DataFrame or a list of points. Those outside the domain inform the model, and are
                never recommended.
            y: The values, or a DataFrame with "value" and further outcomes. As in `tell`, a value
                of NaN means that the run failed.
        """
        campaign = self._campaign
        campaign.require_room(len(X) if hasattr(X, "columns") or isinstance(X, list) else 0)
        points = self._layout.matrix("X", X)
        results = read_many(campaign.setup, joined_rows("y", y, X, "X"), len(points))
        campaign.require_room(len(points))
        for point, outcomes in zip(points, results, strict=True):
            campaign.table.append(
                TrialRecord(campaign.table.next_id, None, status_of(outcomes), outcomes, point)
            )
        self._ledger.next_id = campaign.table.next_id

    def recommend(self, *, where: Iterable[str] = ()) -> Any:
        """Return the best setting so far. It is never one that mostly failed.

        With noise it is the model's choice, not the luckiest reading.

        Args:
            where: As for `ask_many`. The answer may then be a setting that was never run.

        Raises:
            ValueError: Every trial failed, or no setting is likely to meet the limits.
        """
        found = self._campaign.recommend(self._layout.parse(where))
        if found.doubt:
            raise ValueError(f"there is nothing to recommend: {found.doubt}")
        return self._layout.point(found.point)

    def predict(self, X: Any, *, outcome: str | None = None, level: float = 0.95) -> "pd.DataFrame":
        """Return the model's `mean` at each point, and `low` and `high` for the true value.

        Args:
            X: A DataFrame, a list of points, or one point.
            outcome: Another outcome than the value.
            level: The interval's probability, by the model. One reading scatters more widely.
        """
        import pandas as pd

        points, level = self._layout.matrix("X", X), checks.probability("level", level)
        found = predict(self._campaign.beliefs(), points, outcome or VALUE, level)
        return pd.DataFrame(found._asdict(), index=X.index if hasattr(X, "columns") else None)

    def history(self) -> "pd.DataFrame":
        """Return a row for each trial and past result: `ticket`, the point, `status`, outcomes.

        Once a point was run otherwise than it was asked, columns such as `asked water` follow.
        """
        import pandas as pd

        rows = list(self._campaign.table.rows.values())
        limited = [limit.outcome for limit in self._campaign.setup.limits]
        header, *cells = history(self._layout, rows, limited)
        return pd.DataFrame(cells, columns=header).astype(dict.fromkeys([VALUE, *limited], float))

    def result(self) -> OptimizeResult:
        """Return the search so far, as `minimize` reports it."""
        campaign = self._campaign
        found, table = campaign.recommend(), campaign.table
        run = [row for row in table.rows.values() if row.was_run and row.asked is not None]
        status, message = verdict(campaign, found)
        return SearchResult(
            x=self._layout.point(found.point),
            fun=math.nan if found.doubt else found.value,
            success=status == SUCCESS,
            status=status,
            message=message,
            nfev=table.n_run,
            nfail=table.counts["failed"],
            nit=campaign.n_steps,
            noise=found.noise,
            readings=np.array([row.value for row in run], float),
            maximize=campaign.setup.maximize,
            method="local" if campaign.method == "local" else "model",
        )

    def _issue(self, row: TrialRecord) -> Trial:
        return self._ledger.issue(Trial(row.id, self._layout.point(row.point)))

    def _open(self, campaign: Campaign) -> None:
        self._campaign, self._ledger = campaign, Ledger(Trial)
        for row in campaign.table.rows.values():
            if row.status == "pending":
                self._issue(row)
        self._ledger.next_id = campaign.table.next_id

    def _snapshot(self) -> dict[str, Any]:
        setup, table = self._campaign.setup, self._campaign.table
        return {
            "fingerprint": self._layout.fingerprint(),
            "entropy": setup.entropy,
            "opening": setup.opening,
            "wary": setup.options.wary,
            "next_id": table.next_id,
            "rows": table.snapshot(),
        }

    def _resume(self, state: dict[str, Any]) -> None:
        self._layout.require_fingerprint(state["fingerprint"])
        setup = self._campaign.setup.resumed(state["opening"], wary=state["wary"])
        setup = setup._replace(entropy=state["entropy"])
        self._open(Campaign(setup, Trials.resumed(state["rows"], state["next_id"])))
