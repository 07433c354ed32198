"""Play one vertex a round, and learn from its total cost."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import refill
from banditfw._core.randomness import make_stream
from banditfw._core.settings import Configured
from banditfw._core.tickets import Asker, Ledger
from banditfw._core.types import Array, Seed
from banditfw.online.query import Query, check_values
from banditfw.online.regression import BayesianRegression
from banditfw.sets.domain import ConvexSet
from banditfw.sets.view import SetView

MAX_DIM = 2000  # the regression keeps square matrices of this side


class LinearBandit(Configured, Asker[Query]):
    """Chooses a route, a matching or a tree each round, and sees only what it cost in all.

    This is linear Thompson sampling through the oracle, so the vertices are never listed: it
    draws a cost for each coordinate from a Bayesian regression, and plays the cheapest vertex.
    The regression takes its prior and its noise from the data, so the scale and the offset of
    the costs do not matter. In that form it is a heuristic, with no proved bound.

    The mean cost must be linear in the point, and must not drift. The oracle must take
    directions of any sign.

    Args:
        domain: Any set that extends in up to 2,000 directions.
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
        self.domain, self._set, self._settings = domain, SetView(domain), {"domain": domain}
        self._chart, hull, dim, *_ = self._set.rescaled
        if dim > MAX_DIM:
            raise ValueError(f"LinearBandit takes up to {MAX_DIM} directions, not {dim}")
        self._features = hull.basis() * self._chart.per_unit
        self._regression = BayesianRegression(dim)
        self._stream = make_stream(seed)
        self._ledger = Ledger(Query)

    @property
    def x(self) -> Array:
        """The vertex that looks cheapest so far."""
        slopes = self._regression.slopes
        return self._set.vertex(self._direction(slopes)).reshape(self.domain.shape)

    def ask(self) -> Query:
        """Open a ticket with one vertex. Several tickets may be open at once."""
        normal = np.empty(len(self._features) + 1)
        self._stream.fill_normal(normal)
        vertex = self._set.vertex(self._direction(self._regression.draw(normal)))
        return self._ledger.issue(Query(self._ledger.next_id, vertex[None], self.domain.shape))

    def tell(self, ticket: Query | int, value: ArrayLike) -> None:
        """Close a ticket, or the ticket with this id, with the total cost of its vertex."""
        query = self._ledger.find(ticket)
        cost = checks.finite("value", check_values(value, 1)[0])
        self._regression.learn(self._features @ (query.points.ravel() - self._chart.center), cost)
        self._ledger.close(query)

    def discard(self, ticket: Query | int) -> None:
        """Give up an open ticket."""
        self._ledger.close(self._ledger.find(ticket))

    def _direction(self, slopes: Array) -> Array:
        return (slopes @ self._features).reshape(self.domain.shape)

    def _memory(self) -> dict[str, Any]:
        own = {"features": self._features, "random": self._stream.counter}
        return own | self._regression.arrays()

    def _snapshot(self) -> dict[str, Any]:
        return {
            "fingerprint": self._set.fingerprint(),
            "memory": self._memory(),
            "next_id": self._ledger.next_id,
            "open": [(query.id, query.points) for query in self.pending],
        }

    def _resume(self, state: dict[str, Any]) -> None:
        self._set.require_fingerprint(state["fingerprint"])
        refill(self._memory(), state["memory"])
        for id, points in state["open"]:
            self._ledger.issue(Query(id, points, self.domain.shape))
        self._ledger.next_id = state["next_id"]
