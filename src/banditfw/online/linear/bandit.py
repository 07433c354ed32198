"""Play one vertex a round, and learn from what it cost."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import refill
from banditfw._core.randomness import make_stream
from banditfw._core.settings import Configured
from banditfw._core.tickets import Asker, Ledger
from banditfw._core.types import Array, Seed
from banditfw.online import tuning
from banditfw.online.linear.parts import CostPosterior, PartCosts
from banditfw.online.linear.totals import TotalCosts
from banditfw.online.player import Query, check_values
from banditfw.sets.domain import ConvexSet, PointReader


class LinearBandit(Configured, Asker[Query]):
    """Chooses a route, a matching or a tree each round, and sees what it cost.

    This is Thompson sampling through the oracle, so the vertices are never listed: it draws a cost
    for each coordinate from its posterior, and plays the cheapest vertex. The prior and the noise
    come from the data, so the scale of the costs does not matter. Outliers are clipped, and
    the learner explores again when the costs that it meets have changed. In that form it is a
    heuristic, with no proved bound.

    The mean cost must be linear in the point.

    Args:
        domain: Any set. An oracle of your own must take directions of any sign.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> roads = bfw.PathPolytope([("a", "b"), ("b", "c"), ("a", "c")], source="a", target="c")
        >>> driver, rng = bfw.LinearBandit(roads, seed=0), np.random.default_rng(0)
        >>> for _ in range(100):
        ...     query = driver.ask()
        ...     driver.tell(query, query.points[0] @ rng.normal([10, 12, 30], 3))
        >>> driver.x
        array([1., 1., 0.])
    """

    domain: ConvexSet
    """The set whose vertices are played."""

    def __init__(self, domain: ConvexSet, *, seed: Seed = None) -> None:
        self.domain, self._reader, self._settings = domain, PointReader(domain), {"domain": domain}
        self.domain._require_dense("LinearBandit")
        self._parts = PartCosts(self.domain)
        self._totals: TotalCosts | None = None  # costly to build, and not needed with parts
        self._rounds = np.zeros(2, np.int64)  # without parts, and with
        self._heeds_excess = np.zeros(1, bool)
        self._stream = make_stream(seed)
        self._ledger = Ledger(Query)

    @property
    def x(self) -> Array:
        """The vertex that looks cheapest so far."""
        costs = self._cost_posterior.expected(with_excess=bool(self._heeds_excess[0]))
        return self._cheapest(costs).reshape(self.domain.shape)

    def ask(self) -> Query:
        """Open a ticket with one vertex. Several tickets may be open at once."""
        # Now and then the excesses count before they are significant, which gathers the evidence
        # for that.
        is_trial = self._stream.uniform() < 1 / math.sqrt(self._ledger.next_id)
        costs = self._cost_posterior.draw(
            self._stream, with_excess=is_trial or self._heeds_excess[0]
        )
        vertex = self._cheapest(costs)
        return self._ledger.issue(Query(self._ledger.next_id, vertex[None], self.domain.shape))

    def tell(
        self, ticket: Query | int, value: ArrayLike, *, parts: ArrayLike | None = None
    ) -> None:
        """Close a ticket with the cost of its vertex.

        Args:
            ticket: An open ticket, or its id.
            value: The total cost.
            parts: What each coordinate that was played added to it, such as the time on each
                street, in the domain's shape. The other entries are ignored, and may be NaN.
        """
        query = self._ledger.find(ticket)
        vertex = query.points.ravel()
        total = checks.finite("value", check_values(value, 1)[0])
        seen = None if parts is None else self._unit_costs(vertex, total, parts)
        if self._totals is None and seen is None:
            self._totals = TotalCosts(self.domain)
        if self._totals is not None:
            self._totals.learn(vertex, total)
        if seen is not None:
            self._parts.learn(*seen)
        self._rounds[int(seen is not None)] += 1
        self._ledger.close(query)
        if self._rounds.sum() % tuning.LINEAR_BANDIT.excess_period == 0:
            self._test_excesses()

    def discard(self, ticket: Query | int) -> None:
        """Give up an open ticket."""
        self._ledger.close(self._ledger.find(ticket))

    @property
    def _cost_posterior(self) -> CostPosterior:
        without, with_parts = self._rounds
        is_mostly_totals = without > tuning.LINEAR_BANDIT.totals_per_parts * with_parts
        return self._totals if self._totals and is_mostly_totals else self._parts

    def _test_excesses(self) -> None:
        """Count them while they show that the best vertex by clipped costs is not the best."""
        posterior = self._cost_posterior
        usual, whole = (self._cheapest(posterior.expected(with_excess=x)) for x in (False, True))
        self._heeds_excess[0] = posterior.z_score(usual, whole) > tuning.LINEAR_BANDIT.excess_z

    def _cheapest(self, costs: Array) -> Array:
        return self.domain._consult(self.domain._vertex, costs.reshape(self.domain.shape)).ravel()

    def _unit_costs(self, vertex: Array, total: float, parts: ArrayLike) -> tuple[Any, Array]:
        """Return the coordinates that were played, and the cost of one unit of each."""
        given = checks.numbers("parts", self._reader.in_order("parts", parts), self.domain.shape)
        is_played = vertex != 0
        is_usable = (abs(given) <= checks.MAX_VALUE) | ~is_played.reshape(given.shape)
        checks.require("parts", given, is_usable, "be finite wherever the vertex is not 0")
        played = np.flatnonzero(is_played)
        costs, amounts = given.ravel()[played], vertex[played]
        if (amounts != 1).any() and abs(costs.sum() - total) > 0.01 * abs(costs).sum():
            raise ValueError(
                f"the parts add up to {costs.sum():g}, not to the value {total:g}: each is what "
                "its coordinate added in all, not its cost for one unit"
            )
        return played, costs / amounts

    def _memory(self) -> dict[str, Any]:
        own = {"random": self._stream.counter, "rounds": self._rounds, "heeds": self._heeds_excess}
        parts = self._parts.arrays() if self._rounds[1] else {}
        return own | parts | (self._totals.arrays() if self._totals else {})

    def _snapshot(self) -> dict[str, Any]:
        return {
            "fingerprint": self.domain._fingerprint(),
            "memory": self._memory(),
            "next_id": self._ledger.next_id,
            "open": [(query.id, query.points) for query in self.pending],
        }

    def _resume(self, state: dict[str, Any]) -> None:
        self.domain._require_fingerprint(state["fingerprint"])
        self._rounds[:] = state["memory"]["rounds"]
        self._totals = TotalCosts(self.domain) if "mean" in state["memory"] else None
        refill(self._memory(), state["memory"])
        for id, points in state["open"]:
            self._ledger.issue(Query(id, points, self.domain.shape))
        self._ledger.next_id = state["next_id"]
