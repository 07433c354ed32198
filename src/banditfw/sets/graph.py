"""A user's list of edges, checked and numbered."""

from collections.abc import Hashable, Iterable, Sized
from itertools import chain, count
from typing import Any

import numpy as np


class Graph:
    """Nodes are numbered as they first appear. Edges keep their order, and may be parallel."""

    def __init__(self, edges: Iterable[Any], *, directed: bool) -> None:
        rows = np.asarray(edges).tolist() if hasattr(edges, "ndim") else list(edges)
        kinds = set(map(type, rows))
        if not all(issubclass(kind, Sized) for kind in kinds) or set(map(len, rows)) != {2}:
            raise ValueError("edges must be one or more pairs of nodes")
        if any(hasattr(kind, "ndim") for kind in kinds):
            rows = [np.asarray(edge).tolist() if hasattr(edge, "ndim") else edge for edge in rows]
        self.edges: list[tuple[Any, ...]] = list(map(tuple, rows))
        # One pass without Python code finds where each node first appears.
        firsts: dict[Hashable, int] = {}
        places = np.fromiter(map(firsts.setdefault, chain.from_iterable(rows), count()), np.intp)
        self.nodes = dict(zip(firsts, count()))
        ends = (np.cumsum(places == np.arange(places.size)) - 1)[places].reshape(-1, 2)
        self.tails, self.heads = (ends if directed else np.sort(ends, axis=1)).T.copy()
