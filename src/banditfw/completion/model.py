"""All that a completer has learnt."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import scipy.sparse

from banditfw._core.labels import Labels, storable
from banditfw._core.low_rank import zero
from banditfw._core.types import Array, Indices, Shape
from banditfw._core.vectors import norm
from banditfw.completion.affinity import Affinity, items_of
from banditfw.completion.offsets import Offsets
from banditfw.completion.ratings import Ids, Ratings
from banditfw.completion.streaming import Interactions


class Model:
    def __init__(self, headings: list[str]) -> None:
        self.headings = headings
        self.users, self.items = Ids(), Ids()
        self.rated: Any = scipy.sparse.csr_array((0, 0), dtype=bool)
        self.offsets = Offsets()
        self.interactions = Interactions(zero((0, 0)))
        self.lowest, self.highest = math.inf, -math.inf
        self.residual_norm = self.radius = 0.0
        self._affinity: Affinity | None = None  # made when first needed

    @property
    def shape(self) -> Shape:
        return len(self.users.names), len(self.items.names)

    def refuse_swap(self, headings: list[str]) -> None:
        if headings != self.headings == headings[::-1]:
            raise ValueError(f"X has the columns {headings}, but the model learnt {self.headings}")

    def refuse_other_types(self, users: list[Hashable], items: list[Hashable]) -> None:
        self.users.refuse_other_types("user", users)
        self.items.refuse_other_types("item", items)

    def take_in(self, users: Labels, items: Labels, values: Array) -> tuple[Ratings, Ratings]:
        """Number a batch and update the offsets. Return it, and what the offsets leave of it."""
        self.refuse_other_types(users.names, items.names)
        batch = Ratings(self.users.add(users), self.items.add(items), values)
        self.rated.resize(self.shape)
        self.interactions.resize(self.shape)
        self.rated += batch.summed(np.ones(values.size, bool), self.shape)
        self._affinity = None
        self.lowest = min(self.lowest, float(values.min()))
        self.highest = max(self.highest, float(values.max()))
        self.offsets.learn(batch, self.shape)
        residuals = self.offsets.residuals(batch)
        self.residual_norm = math.hypot(self.residual_norm, norm(residuals.values))
        return batch, residuals

    def predict(self, users: Indices, items: Indices) -> Array:
        """An unknown id is numbered -1."""
        scores, known = self.offsets.at(users, items), (users >= 0) & (items >= 0)
        scores[known] += self.interactions.at(users[known], items[known])
        return scores.clip(self.lowest, self.highest)

    def best_unrated(self, user: Hashable, n: int) -> Indices:
        """Return the numbers of up to n items, best first; ties go to the item seen first."""
        row, items = self.users.numbers.get(user), np.arange(self.shape[1])
        ratings, own = self.offsets.at(np.array([-1 if row is None else row]), items), items[:0]
        if row is not None:
            ratings += self.interactions.at(row, slice(None))
            own = items_of(self.rated, row)
        self._affinity = self._affinity or Affinity(self.rated)
        scores, items = self._affinity.chances(own), np.delete(items, own)
        if self.highest > self.lowest:
            liking = (ratings - self.lowest) / (self.highest - self.lowest)
            scores *= liking * abs(liking)
        if n < items.size:
            items = items[scores[items] >= np.partition(scores[items], -n)[-n]]
        return items[np.argsort(-scores[items], kind="stable")[:n]]

    def snapshot(self) -> dict[str, Any]:
        state = {
            f"{name}.{field}": getattr(owner, field)
            for name, (owner, fields) in self._stored.items()
            for field in fields
        }
        return state | {
            "users": storable("user", self.users.names),
            "items": storable("item", self.items.names),
            "interactions": self.interactions.snapshot(),
        }

    def resume(self, state: dict[str, Any]) -> None:
        for name, (owner, fields) in self._stored.items():
            for field in fields:
                setattr(owner, field, state[f"{name}.{field}"])
        self.users, self.items = Ids(state["users"]), Ids(state["items"])
        self.interactions.resume(state["interactions"])

    @property
    def _stored(self) -> dict[str, tuple[Any, tuple[str, ...]]]:
        return {
            "model": (self, ("headings", "rated", "lowest", "highest", "residual_norm", "radius")),
            "offsets": (self.offsets, ("mean",)),
            "user_offsets": (self.offsets.users, ("sums", "counts")),
            "item_offsets": (self.offsets.items, ("sums", "counts")),
        }
