"""All that a completer has learnt."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from banditfw._core.labels import storable
from banditfw._core.low_rank import zero
from banditfw._core.randomness import make_stream
from banditfw._core.types import Array, Indices, Shape
from banditfw.completion.affinity import Affinity, RatedPairs, items_of
from banditfw.completion.ids import Ids
from banditfw.completion.offline import Ratings, TableFit
from banditfw.completion.values import ItemUnits, no_extremes, with_values
from banditfw.online.factored.filter import FactorFilter, nuclear_norm
from banditfw.online.factored.kalman import INTERCEPT, NOISE


class Model:
    """The ids, the filter and the pattern of ratings behind a `MatrixCompleter`."""

    def __init__(self, headings: list[str], radius: float | None, max_rank: int) -> None:
        self.headings, self.radius = headings, radius
        self.users, self.items = Ids("user"), Ids("item")
        self._rated = RatedPairs()
        self._units = ItemUnits()
        self._extremes = no_extremes()
        self._filter = self._new_filter(max_rank)
        self._n_unconfined = 0  # ratings since the factors were last held to the radius
        # These two are made when they are first needed.
        self._affinity: Affinity | None = None
        self._weights: Array | None = None

    @property
    def shape(self) -> Shape:
        return len(self.users.names), len(self.items.names)

    def _new_filter(self, max_rank: int) -> FactorFilter:
        return FactorFilter(zero(self.shape), make_stream(0), max_rank, offsets=True)

    def limit(self, radius: float | None, max_rank: int) -> None:
        had_no_factors = not self._filter.max_rank
        self.radius, self._filter.max_rank = radius, max_rank
        if had_no_factors and max_rank and self._filter.totals[NOISE]:
            self._filter.estimate_priors()
            self._filter.renew(0)

    def refuse_swap(self, headings: list[str]) -> None:
        if headings != self.headings and headings[::-1] == self.headings:
            raise ValueError(f"X has the columns {headings}, but the model learnt {self.headings}")

    def take_in(self, users: Any, items: Any, values: Array, *, refuse_codes: bool) -> Ratings:
        """Check and number a batch. Return it in the units in which the filter learns."""
        found = self.users.look_up(users), self.items.look_up(items)
        self._extremes = with_values(self._extremes, values, refuse_codes=refuse_codes)
        users = self.users.add(found[0])
        items = self.items.add(found[1])
        shape = self.shape
        self._rated.add(users, items, shape)
        self._affinity = self._weights = None
        if self._units.add(items, values, shape[1]):
            self._filter = self._new_filter(self._filter.max_rank)
            self._filter.totals[INTERCEPT] = 0.0 if self._units.differ else values[0]
        self._filter.make_room(shape)
        return Ratings(users, items, self._units.to_filter(items, values))

    def fit(self, ratings: Ratings, n_passes: int, rng: Any, show: Callable[[float], None]) -> None:
        self._units.settle()
        TableFit(self._filter, ratings, rng).run(self.radius, n_passes, show)

    def learn(self, ratings: Ratings) -> None:
        self._filter.learn(*ratings)
        if self.radius:
            self._n_unconfined += ratings.values.size
            if self._n_unconfined >= sum(self.shape):  # so that its cost is amortised
                self._filter.confine(self.radius)
                self._n_unconfined = 0

    @property
    def weights(self) -> Array:
        """Those of the filter, scaled so that the matrix lies within the radius."""
        if self._weights is None:
            self._weights = weights = self._filter.weights()
            if self.radius and (norm := self.norm(weights)) > self.radius:
                weights[self._filter.own] *= self.radius / norm
        return self._weights

    def norm(self, weights: Array) -> float:
        return nuclear_norm(self._filter.factors(weights))

    @property
    def rank(self) -> int:
        return min(int(np.count_nonzero(self.weights[self._filter.own])), *self.shape)

    @property
    def dropped_mass(self) -> float:
        return self.norm(self._filter.weights(beyond_max_rank=True))

    @property
    def range(self) -> tuple[float, float]:
        return -self._extremes[1, 0, 0], self._extremes[0, 0, 0]

    def predict(self, users: Indices, items: Indices) -> Array:
        """Predict ratings within the range seen. An unknown id has the number -1."""
        scores, (lowest, highest) = self._scores(users, items), self.range
        return np.minimum(np.maximum(scores, lowest), highest)  # quicker than `clip` on a few

    def _scores(self, users: Indices, items: Indices) -> Array:
        return self._units.from_filter(items, self._filter.predict(users, items, self.weights))

    def best_unrated(self, user: Hashable, n: int) -> Indices:
        """Return the numbers of up to n items, best first; ties go to the item seen first."""
        row = self.users.numbers.get(user, -1)
        items = np.arange(self.shape[1], dtype="i4")
        rated = self._rated.matrix(self.shape)
        own = items_of(rated, row) if row >= 0 else items[:0]
        self._affinity = self._affinity or Affinity(rated)
        scores = self._affinity.probabilities(own) * self._liking(np.full_like(items, row), items)
        items = np.delete(items, own)
        if n < items.size:
            items = items[scores[items] >= np.partition(scores[items], -n)[-n]]
        return items[np.argsort(-scores[items], kind="stable")[:n]]

    def _liking(self, users: Indices, items: Indices) -> Any:
        """Return each predicted rating's position on the scale from 0 to 1, squared.

        Counts pile up at their lowest value, which does not mean dislike. So a positive scale is
        extended as far below its mean as it reaches above.
        """
        lowest, highest = self.range
        if highest == lowest:
            return 1.0
        if lowest > 0:
            nobody = np.full(1, -1, "i4")
            lowest = min(lowest, 2 * self._scores(nobody, nobody)[0] - highest)
        place = (self._scores(users, items) - lowest) / (highest - lowest)
        return place * abs(place)

    def snapshot(self) -> dict[str, Any]:
        return {
            "users": storable("user", self.users.names),
            "items": storable("item", self.items.names),
            "headings": self.headings,
            "limits": (self.radius, self._filter.max_rank, self._n_unconfined),
            "rated": self._rated.matrix(self.shape),
            "extremes": self._extremes,
            "units": self._units.snapshot(),
            "filter": self._filter.snapshot(),
            "random": self._filter.state.stream.counter,
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.users, self.items = Ids("user", state["users"]), Ids("item", state["items"])
        self.headings, self._rated = state["headings"], RatedPairs(state["rated"])
        radius, max_rank, self._n_unconfined = state["limits"]
        self.limit(radius, max_rank)
        self._extremes[:] = state["extremes"]
        self._units.resume(*state["units"])
        self._filter.resume(state["filter"], self.shape)
        self._filter.state.stream.counter[:] = state["random"]
