"""The baseline: a global mean, plus an offset for each user and each item."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from banditfw._core.types import Array, Indices, Shape
from banditfw.completion.ratings import Ratings

_empty = partial(np.zeros, 0)


@dataclass
class Side:
    """The offsets of the users, or of the items: means that are shrunk towards 0."""

    shrinkage: float  # added to each count
    sums: Array = field(default_factory=_empty)
    counts: Array = field(default_factory=_empty)

    def at(self, numbers: Indices) -> Array:
        """An unknown id, numbered -1, has no offset."""
        return np.append(self.sums / (self.counts + self.shrinkage), 0.0)[numbers]

    def count(self, numbers: Indices, size: int) -> Array:
        """Make room for new ids, count these rows, and return the sums of the earlier ones."""
        room = 0, size - self.sums.size
        self.counts = np.pad(self.counts, room) + np.bincount(numbers, minlength=size)
        self.sums = np.pad(self.sums, room)
        return self.sums


class Offsets:
    def __init__(self) -> None:
        self.mean = 0.0
        self.users, self.items = Side(5.0), Side(3.0)

    def learn(self, batch: Ratings, shape: Shape) -> None:
        """Fit a batch by alternating. What earlier batches added to the sums stays as it was."""
        users, items, values = batch
        by_user, by_item = self.users.count(users, shape[0]), self.items.count(items, shape[1])
        self.mean += float((values - self.mean).sum() / self.users.counts.sum())
        centred = values - self.mean
        for _ in range(15):
            self.items.sums = by_item + np.bincount(items, centred - self.users.at(users), shape[1])
            self.users.sums = by_user + np.bincount(users, centred - self.items.at(items), shape[0])

    def at(self, users: Indices, items: Indices) -> Array:
        return self.mean + self.users.at(users) + self.items.at(items)

    def residuals(self, batch: Ratings) -> Ratings:
        return batch._replace(values=batch.values - self.at(batch.users, batch.items))
