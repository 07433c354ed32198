"""Mixtures of routes through a graph."""

import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.types import Array
from banditfw.sets.domain import Constraints, ExplicitDomain, bound_violation
from banditfw.sets.flows import flow_geometry
from banditfw.sets.geometry import Geometry, make_chart, make_geometry
from banditfw.sets.graph import Graph
from banditfw.sets.hulls import WholeSpace
from banditfw.sets.shortest_paths import AcyclicRoutes, Network


class PathPolytope(ExplicitDomain):
    """The unit flows from a source to a target. A point has an entry for each edge, in order.

    On a graph with cycles, such as a town with two-way streets, the oracle takes no negative cost.
    That suits `LinearBandit`, and `minimize` with a gradient. The other learners refuse it.

    Args:
        edges: (from, to) pairs of any hashable nodes. A two-way street is two edges.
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
        self.shape, self._nodes = (len(graph.edges),), list(graph.nodes)
        self._settings = {"edges": graph.edges, "source": source, "target": target}
        ends = len(graph.nodes), graph.nodes[source], graph.nodes[target]
        self._network = self._oracle = network = Network(graph.tails, graph.heads, *ends)
        if not (is_passable := network.passable()).any():
            raise ValueError("the set is empty: no route leads from the source to the target")
        order = network.travel_order()
        self._takes_negative_costs = order is not None
        if order is not None:
            self._oracle = AcyclicRoutes(graph.tails, graph.heads, order[is_passable[order]], *ends)

    def _measure(self, *, rescaled: bool) -> Geometry:
        return self._geometry  # all ranges are alike

    @cached_property
    def _geometry(self) -> Geometry:
        if isinstance(self._oracle, AcyclicRoutes):
            return flow_geometry(self._oracle)
        # Nothing probes a graph with cycles, so any route serves as its centre.
        size, ones = self.shape[0], np.ones(self.shape)
        chart = make_chart(self.lmo(ones), 0 * ones, ones, rescaled=False)
        return make_geometry(chart, WholeSpace(size), size, 0.0, math.sqrt(size))

    @cached_property
    def _constraints(self) -> Constraints:  # type: ignore[override]
        network, size = self._network, self.shape[0]
        nodes = np.arange(network.n_nodes)[:, None]
        outflow = (nodes == network.tails).astype(float) - (nodes == network.heads)
        none = np.empty((0, size)), np.empty(0)
        return Constraints(*none, outflow, self._supply(), np.zeros(size), np.ones(size))

    def _supply(self) -> Array:
        supply = np.zeros(self._network.n_nodes)
        supply[[self._network.source, self._network.sink]] = 1, -1
        return supply

    def _violation(self, x: Array, tol: float) -> str | None:
        network, slack = self._network, max(tol, 1e-15) + 1e-15
        ends = np.concatenate([network.tails, network.heads])
        excess = np.bincount(ends, np.concatenate([x, -x])) - self._supply()
        if (broken := abs(excess) > slack * np.bincount(ends)).any():
            node = broken.argmax()
            return f"the flow through {self._nodes[node]!r} is off by {abs(excess[node]):.3g}"
        return bound_violation(x, np.zeros(x.size), np.ones(x.size), slack)
