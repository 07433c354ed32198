"""Ask and tell for a black box."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.errors import Finished, Waiting
from banditfw._core.settings import Configured
from banditfw._core.tickets import Ledger, WaveAsker
from banditfw._core.types import Array, Seed
from banditfw.blackbox.engine import Batch, Engine, Setup
from banditfw.blackbox.strategy import Options
from banditfw.blackbox.trial import Trial
from banditfw.sets.domain import Domain, check_domain

MAX_SIZE = 500  # a step costs O(d^3), and the record O(d) for each trial
READINGS_PER_COORDINATE = 200


class Optimizer(Configured, WaveAsker[Trial]):
    """Find the best feasible setting of a costly or noisy function. `minimize` drives it for you.

    Trials come in batches. Those of one batch can run side by side, and the next batch waits for
    all of them. No rule here has a proof, and all are local: the loss should be roughly convex.

    Args:
        domain: The feasible set, with at most 500 coordinates.
        budget: The most trials to tell; by default 200 for each free coordinate.
        x0: Where to start; by default the centre.
        noise: "exact", the standard deviation of a reading, or "auto" to read the start twice.
        drifting: Whether the loss changes over time, so that old readings should fade.
        max_step: No trial differs from the current recommendation by more than this share of any
            coordinate's range.
        tol: With exact values, stop when the model promises less than this share of the decrease
            so far.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> optimizer = bfw.Optimizer(bfw.Simplex(3), seed=0)
        >>> while not optimizer.done:
        ...     for trial in optimizer.ask_many(4):
        ...         optimizer.tell(trial, np.sum((trial.x - [0.5, 0.3, 0.2]) ** 2))
        >>> optimizer.recommend().round(5)
        array([0.5, 0.3, 0.2])
    """

    def __init__(
        self,
        domain: Domain,
        *,
        budget: int | None = None,
        x0: ArrayLike | None = None,
        noise: str | float = "auto",
        drifting: bool = False,
        max_step: float | None = None,
        tol: float | None = None,
        seed: Seed = None,
    ) -> None:
        check_domain(domain)
        if (size := math.prod(domain.shape)) > MAX_SIZE:
            raise ValueError(
                f"minimising from values takes up to {MAX_SIZE} coordinates, not {size}: "
                "use AdaptiveFrankWolfe, or give gradients"
            )
        tol = 1e-12 if tol is None else checks.non_negative("tol", tol)
        options = Options(check_noise(noise), bool(drifting), tol, warm=x0 is not None)
        max_step = None if max_step is None else checks.share("max_step", max_step)
        geometry = domain._rescaled
        n_free = int(np.count_nonzero(geometry.chart.unit))
        if budget is None:
            budget = READINGS_PER_COORDINATE * max(n_free, 1)
        budget, least = checks.count("budget", budget), options.least_budget(geometry.dim, n_free)
        if budget < least:
            raise ValueError(f"a budget of {budget} is too small for one step: it takes {least}")
        start = domain._start(x0)
        self._settings = {
            "domain": domain,
            "budget": budget,
            "x0": None if x0 is None else start.reshape(domain.shape),
            "noise": "auto" if options.noise is None else options.noise or "exact",
            "drifting": options.drifting,
            "max_step": max_step,
            "tol": tol,
        }
        entropy = int(np.random.default_rng(seed).integers(2**62))
        self._setup = Setup(domain, start, budget, max_step, options, entropy)
        self._record: list[Batch] = []
        self._batch: Batch | None = None  # being told; infinity marks a value still to come
        self._ledger = Ledger(Trial)
        self._running: Engine | None = None

    @property
    def done(self) -> bool:
        """Whether the search has ended."""
        return self._batch is None and self._engine.request is None

    def ask(self) -> Trial:
        """Open a trial.

        Raises:
            Waiting: Nothing can be asked until the open trials are told.
            Finished: The search is `done`.
        """
        if self._batch is None:
            engine = self._engine
            if engine.request is None:
                raise Finished(engine.message)
            points = np.array([engine.point(y) for y in engine.request.points])
            self._batch = Batch(points, np.full(len(points), np.inf))
        unasked = np.isinf(self._batch.values)
        unasked[[trial._row for trial in self._ledger.open.values()]] = False
        if not unasked.any():
            raise Waiting("nothing can be asked until the open trials are told")
        row = int(unasked.argmax())
        point = self._batch.points[row].reshape(self._setup.domain.shape).copy()
        return self._ledger.issue(Trial(self._ledger.next_id, point, row))

    def tell(self, ticket: Trial | int, value: float) -> None:
        """Close a trial, or the trial with this id. NaN or infinity means that it failed."""
        trial, number, batch = self._ledger.find(ticket), checks.real("value", value), self._batch
        assert batch is not None  # an open trial belongs to it
        batch.values[trial._row] = number if math.isfinite(number) else math.nan
        self._ledger.close(trial)
        self._take_batch(batch)

    def discard(self, ticket: Trial | int) -> None:
        """Give up an open trial. It costs no budget, and its point is asked again."""
        self._ledger.close(self._ledger.find(ticket))

    def recommend(self) -> Array:
        """Return the best setting so far. It is never a point that failed.

        With noise it is the model's choice, not the luckiest reading.
        """
        result = self.result()
        if result.status == 2:
            raise ValueError("there is nothing to recommend: every trial so far has failed")
        return result.x

    def result(self) -> OptimizeResult:
        """Return the search so far, as `minimize` reports it."""
        engine = self._engine
        found = engine.search.recommendation()
        if found and self._batch is not None:  # the search has not yet heard of this batch
            failed = self._batch.points[np.isnan(self._batch.values)]
            refuges: list[Any] = [found, (engine.search.last_good, math.nan)]
            sound = (r for r in refuges if r[0] is not None)
            found = next(
                (r for r in sound if not (failed == engine.point(r[0])).all(1).any()), None
            )
        y, value = found or (engine.search.best, math.nan)
        batches = self._record if self._batch is None else [*self._record, self._batch]
        values = np.concatenate([batch.values for batch in batches] or [np.empty(0)])
        values = values[~np.isinf(values)]
        status = 2 if found is None else 0 if self.done else 1
        return OptimizeResult(
            x=engine.point(y).reshape(self._setup.domain.shape),
            fun=value,
            success=status == 0,
            status=status,
            message=(engine.message, "stopped early", "every trial failed")[status],
            nfev=values.size,
            nfail=int(np.isnan(values).sum()),
            nit=len(self._record),
            noise=engine.search.noise,
            readings=values,
        )

    def _take_batch(self, batch: Batch) -> None:
        """Put a batch on record, or keep it open while a value is still to come."""
        self._batch = batch if np.isinf(batch.values).any() else None
        if self._batch is None:
            self._record.append(batch)

    @property
    def _engine(self) -> Engine:
        """The search, brought up to date with the record. If that fails, it starts over."""
        engine, self._running = self._running, None
        engine = engine or Engine(self._setup)
        for batch in self._record[engine.n_batches :]:
            engine.feed(batch)
        self._running = engine
        return engine

    def _snapshot(self) -> dict[str, Any]:
        return {
            "landmarks": self._setup.domain._landmarks(),
            "entropy": self._setup.entropy,
            "record": self._record,
            "batch": self._batch,
            "tickets": self._ledger.snapshot(),
        }

    def _resume(self, state: dict[str, Any]) -> None:
        self._setup.domain._require_landmarks(state["landmarks"])
        self._setup = self._setup._replace(entropy=state["entropy"])
        self._record = [Batch(*batch) for batch in state["record"]]
        self._batch = state["batch"] and Batch(*state["batch"])
        self._ledger.resume(state["tickets"])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_running": None}


def check_noise(noise: str | float) -> float | None:
    if not isinstance(noise, str | bool):
        return checks.non_negative("noise", noise)
    if noise not in ("auto", "exact"):
        raise ValueError(f"noise must be 'auto', 'exact' or a standard deviation, not {noise!r}")
    return None if noise == "auto" else 0.0
