"""Mixtures of routes through an acyclic graph."""

import graphlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.csgraph import dijkstra

from banditfw._core.types import Array, Indices
from banditfw.sets.constrained import ConstrainedDomain, Constraints
from banditfw.sets.graph import Graph


class PathPolytope(ConstrainedDomain):
    """The unit flows from a source to a target. A point has an entry for each edge, in order.

    Args:
        edges: (from, to) pairs of any hashable nodes, with no cycle.
        source: Where routes start.
        target: Where they end.

    Examples:
        >>> roads = bfw.PathPolytope([("a", "b"), ("b", "c"), ("a", "c")], source="a", target="c")
        >>> roads.lmo([1, 1, 5])
        array([1., 1., 0.])
    """

    def __init__(self, edges: Iterable[Any], *, source: Hashable, target: Hashable) -> None:
        graph = Graph(edges, directed=True)
        for name, node in (("source", source), ("target", target)):
            if node not in graph.nodes:
                raise ValueError(f"the {name} {node!r} is on no edge")
        if source == target:
            raise ValueError("the source and the target must differ")
        size, start, end = len(graph.edges), graph.nodes[source], graph.nodes[target]
        self.shape = (size,)
        self._settings = {"edges": graph.edges, "source": source, "target": target}
        self._oracle = ShortestPath(graph, _depths(graph), start, end)
        nodes = np.arange(len(graph.nodes))[:, None]
        outflow = (nodes == graph.tails).astype(float) - (nodes == graph.heads)
        supply = (nodes[:, 0] == start).astype(float) - (nodes[:, 0] == end)
        none = np.empty((0, size)), np.empty(0)
        self._constraints = Constraints(*none, outflow, supply, np.zeros(size), np.ones(size))
        self.lmo(np.ones(size))


def _depths(graph: Graph) -> Indices:
    """Number the nodes so that every edge leads to a higher number."""
    sorter = graphlib.TopologicalSorter[Any]()
    for tail, head in graph.edges:
        sorter.add(head, tail)
    try:
        return np.argsort([graph.nodes[node] for node in sorter.static_order()])
    except graphlib.CycleError as error:
        raise ValueError(f"the graph must be acyclic, but has the cycle {error.args[1]}") from None


@dataclass(frozen=True)
class ShortestPath:
    graph: Graph
    depths: Indices
    start: int
    end: int

    def vertex(self, direction: Array, out: Array) -> None:
        # Dijkstra needs positive weights. A toll on depth adds the same to every route.
        graph, numbered = self.graph, self.graph.cheapest(direction)
        toll = 2 * abs(direction).max() or 1.0
        weights = direction + toll * (self.depths[graph.heads] - self.depths[graph.tails])
        matrix = graph.weighted(numbered, weights)
        _, before = dijkstra(matrix, indices=self.start, return_predecessors=True)
        if before[self.end] < 0:
            raise ValueError("the set is empty: no route leads from the source to the target")
        route = [self.end]
        while route[-1] != self.start:
            route.append(before[route[-1]])
        out[:] = 0
        out[numbered[route[1:], route[:-1]] - 1] = 1
