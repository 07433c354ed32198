"""Graphs and shortest paths: in topological order if there is no cycle, or else by Dijkstra."""

from collections.abc import Hashable, Iterable, Sized
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import breadth_first_order, dijkstra

from banditfw._core import checks
from banditfw._core.jit.marks import compiled, part
from banditfw._core.types import Array, Indices, Mask
from banditfw._core.vectors import fill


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
        # Number the nodes as `pd.factorize` would, with no Python loop and without loading pandas.
        firsts: dict[Hashable, int] = {}
        places = np.fromiter(map(firsts.setdefault, chain.from_iterable(rows), count()), np.intp)
        self.nodes = dict(zip(firsts, count()))
        ends = (np.cumsum(places == np.arange(places.size)) - 1)[places].reshape(-1, 2)
        self.tails, self.heads = (ends if directed else np.sort(ends, axis=1)).T.copy()


class Network:
    """A directed graph with a source and a sink. Its oracle needs costs of 0 or more."""

    def __init__(
        self, tails: Indices, heads: Indices, n_nodes: int, source: int, sink: int
    ) -> None:
        self.tails, self.heads, self.n_nodes = tails, heads, n_nodes
        self.source, self.sink = source, sink
        self._by_tail = np.argsort(tails, kind="stable")
        self._indptr = np.append(0, np.bincount(tails, minlength=n_nodes).cumsum())
        self._csr_indices = heads[self._by_tail].astype(np.int32), self._indptr.astype(np.int32)

    def on_some_route(self) -> Mask:
        """Mark the edges that can be reached from the source, and that lead on to the sink."""
        links = self._matrix(np.ones(self.tails.size))
        reached, leads_on = np.zeros((2, self.n_nodes), bool)
        reached[breadth_first_order(links, self.source, return_predecessors=False)] = True
        leads_on[breadth_first_order(links.T, self.sink, return_predecessors=False)] = True
        return reached[self.tails] & leads_on[self.heads]

    def topological_order(self) -> Indices | None:
        """Order the edges so that each comes after all that lead to its tail; None with a cycle."""
        in_degree = np.bincount(self.heads, minlength=self.n_nodes)
        order = np.empty_like(self.tails)
        n_ordered = _sort_topologically(self._indptr, self._by_tail, self.heads, in_degree, order)
        return order if n_ordered == order.size else None

    def vertex(self, direction: Array, out: Array) -> None:
        """Write the shortest path as a 0/1 vector of edges, which is a vertex of the polytope."""
        checks.require("costs", direction, direction >= 0, "not be negative on a graph with cycles")
        costs = self._matrix(direction)
        previous = dijkstra(costs, indices=self.source, return_predecessors=True)[1]
        route = [self.sink]
        while route[-1] != self.source:
            route.append(previous[route[-1]])
        is_on_route = np.zeros(self.n_nodes, bool)
        is_on_route[route[:-1]] = True
        # Into each node of the route, take the cheapest of the parallel edges from its predecessor.
        edges = np.flatnonzero(is_on_route[self.heads])
        edges = edges[previous[self.heads[edges]] == self.tails[edges]]
        edges = edges[np.argsort(direction[edges], kind="stable")]
        out[:] = 0
        out[edges[np.unique(self.heads[edges], return_index=True)[1]]] = 1

    def _matrix(self, costs: Array) -> Any:
        """Build the CSR matrix directly, which keeps zeros and does not sum parallel edges."""
        shape = self.n_nodes, self.n_nodes
        return scipy.sparse.csr_array((costs[self._by_tail], *self._csr_indices), shape=shape)


@compiled
def _sort_topologically(
    indptr: Indices, by_tail: Indices, heads: Indices, in_degree: Indices, order: Indices
) -> int:
    """Order the edges by Kahn's method, with `order` as its queue. Return how many were ordered."""
    n_ordered = n_followed = first_unseen = 0
    while n_followed < n_ordered or first_unseen < in_degree.size:
        if n_followed < n_ordered:
            node = heads[order[n_followed]]
            n_followed += 1
            in_degree[node] -= 1
        else:
            node = first_unseen
            first_unseen += 1
        if in_degree[node] == 0:
            in_degree[node] = -1  # so that it is not taken twice
            for k in range(indptr[node], indptr[node + 1]):
                order[n_ordered] = by_tail[k]
                n_ordered += 1
    return n_ordered


@part
class AcyclicRoutes(NamedTuple):
    """The oracle of an acyclic graph: shortest paths in topological order, for any costs."""

    tails: Indices
    heads: Indices
    order: Indices
    n_nodes: int
    source: int
    sink: int

    def vertex(self, direction: Array, out: Array) -> None:
        _mark_route(self, direction, out)


@compiled(allocates=True)
def _mark_route(graph: AcyclicRoutes, costs: Array, out: Array) -> None:
    """Relax each edge once, so costs may be negative."""
    distance, last_edge = np.full(graph.n_nodes, np.inf), np.full(graph.n_nodes, -1)
    distance[graph.source] = 0.0
    for edge in graph.order:
        through, head = distance[graph.tails[edge]] + costs[edge], graph.heads[edge]
        if through < distance[head]:
            distance[head], last_edge[head] = through, edge
    fill(out, 0.0)
    edge = last_edge[graph.sink]
    while edge >= 0:
        out[edge] = 1.0
        edge = last_edge[graph.tails[edge]]
