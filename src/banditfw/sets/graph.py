"""A user's list of edges, checked and numbered."""

from collections.abc import Hashable, Iterable, Sized
from typing import Any

import numpy as np


class Graph:
    """Nodes are numbered as they first appear. Edges keep their order, and may be parallel."""

    def __init__(self, edges: Iterable[Any], *, directed: bool) -> None:
        rows = np.asarray(edges).tolist() if hasattr(edges, "ndim") else list(edges)
        if not rows or any(not isinstance(edge, Sized) or len(edge) != 2 for edge in rows):
            raise ValueError("edges must be one or more pairs of nodes")
        self.edges = [tuple(np.asarray(e).tolist() if hasattr(e, "ndim") else e) for e in rows]
        self.nodes: dict[Hashable, int] = {}
        ends = [[self.nodes.setdefault(node, len(self.nodes)) for node in e] for e in self.edges]
        self.tails, self.heads = (np.array(ends) if directed else np.sort(ends, axis=1)).T
