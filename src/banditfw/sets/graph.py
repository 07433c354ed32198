"""A list of edges, as SciPy's graph routines need it."""

from collections.abc import Hashable, Iterable, Sized
from typing import Any

import numpy as np
import scipy.sparse

from banditfw._core.types import Array, Indices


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

    def cheapest(self, weights: Array) -> Any:
        """Return a matrix with the number, from 1, of the lightest edge between each two nodes."""
        order = np.argsort(weights, kind="stable")
        _, first = np.unique((self.tails * len(self.nodes) + self.heads)[order], return_index=True)
        kept = order[first]
        ends = self.tails[kept].astype(np.int32), self.heads[kept].astype(np.int32)
        return scipy.sparse.csr_array((kept + 1, ends), shape=(len(self.nodes),) * 2)

    @staticmethod
    def weighted(numbered: Any, weights: Array | Indices) -> Any:
        """Put each edge's weight in the place of its number."""
        matrix = numbered.astype(float)
        matrix.data[:] = weights[numbered.data - 1]
        return matrix
