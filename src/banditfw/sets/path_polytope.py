"""Mixtures of routes through an acyclic graph."""

import graphlib
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import compiled, part
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import fill
from banditfw.sets.constrained import ConstrainedDomain
from banditfw.sets.domain import Constraints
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

    _has_only_bounds = True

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
        order, n = _in_travel_order(graph), len(graph.nodes)
        self._oracle = ShortestPath(graph.tails.copy(), graph.heads.copy(), order, n, start, end)
        nodes = np.arange(n)[:, None]
        outflow = (nodes == graph.tails).astype(float) - (nodes == graph.heads)
        supply = (nodes[:, 0] == start).astype(float) - (nodes[:, 0] == end)
        none = np.empty((0, size)), np.empty(0)
        self._constraints = Constraints(*none, outflow, supply, np.zeros(size), np.ones(size))
        if not self.lmo(np.ones(size)).any():
            raise ValueError("the set is empty: no route leads from the source to the target")


def _in_travel_order(graph: Graph) -> Indices:
    """Order the edges so that each comes after all that lead to its tail."""
    sorter = graphlib.TopologicalSorter[Any]()
    for tail, head in graph.edges:
        sorter.add(head, tail)
    try:
        depths = np.argsort([graph.nodes[node] for node in sorter.static_order()])
    except graphlib.CycleError as error:
        raise ValueError(f"the graph must be acyclic, but has the cycle {error.args[1]}") from None
    return np.argsort(depths[graph.tails], kind="stable")


@part
class ShortestPath(NamedTuple):
    tails: Indices
    heads: Indices
    order: Indices
    n_nodes: int
    source: int
    sink: int

    def vertex(self, direction: Array, out: Array) -> None:
        _mark_route(self, direction, out)


@compiled
def _mark_route(graph: ShortestPath, costs: Array, out: Array) -> None:
    """Relax each edge once, so costs may be negative. Mark nothing if there is no route."""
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
