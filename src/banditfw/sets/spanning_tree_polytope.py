"""Mixtures of spanning trees."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from scipy.optimize import linprog
from scipy.sparse.csgraph import minimum_spanning_tree

from banditfw._core.types import Array
from banditfw.sets.domain import ExplicitDomain, bound_violation
from banditfw.sets.geometry import Geometry
from banditfw.sets.graph import Graph
from banditfw.sets.spanning import simplex_geometry


class SpanningTreePolytope(ExplicitDomain):
    """The mixtures of a graph's spanning trees. A point has an entry for each edge, in order.

    Args:
        edges: Pairs of any hashable nodes, which must all be connected.

    Examples:
        >>> bfw.SpanningTreePolytope([(0, 1), (1, 2), (0, 2)]).lmo([3, 1, 2])
        array([0., 1., 1.])
    """

    def __init__(self, edges: Iterable[Any]) -> None:
        self._graph = graph = Graph(edges, directed=False)
        self.shape, self._settings = (len(graph.edges),), {"edges": graph.edges}
        self._oracle = LightestTree(graph)
        if self.lmo(np.zeros(self.shape)).sum() < len(graph.nodes) - 1:
            raise ValueError("the set is empty: the graph is not connected")

    def _measure(self, *, rescaled: bool) -> Geometry:
        return simplex_geometry(self._spanning_simplex, rescaled=rescaled)

    def _violation(self, x: Array, tol: float) -> str | None:
        graph, slack = self._graph, tol + 1e-15 * x.size
        if abs(x.sum() - (len(graph.nodes) - 1)) > slack:
            return f"its entries add up to {x.sum():.12g}, not {len(graph.nodes) - 1}"
        if violation := bound_violation(x, np.zeros(x.size), np.ones(x.size), slack):
            return violation
        for group in _densest_groups(graph, np.maximum(x, 0)):
            if x[group[graph.tails] & group[graph.heads]].sum() > group.sum() - 1 + slack:
                nodes = [node for node, inside in zip(graph.nodes, group, strict=True) if inside]
                return f"the edges among {nodes} carry more than a tree can"
        return None


def _densest_groups(graph: Graph, x: Array) -> Any:
    """For each node, mark the group around it whose edges' weight most exceeds its size.

    Each is a closure problem, whose linear programme has whole-number solutions. They are solved
    as one, with a variable for each node and each edge in every block.
    """
    n, size = len(graph.nodes), x.size
    ends, edges = scipy.sparse.eye_array(n, format="csr"), scipy.sparse.eye_array(size)
    needs_both_ends = scipy.sparse.block_array(
        [[-ends[graph.tails], edges], [-ends[graph.heads], edges]]
    )
    rows = scipy.sparse.kron(ends, needs_both_ends)
    lower = np.eye(n, n + size).ravel()
    cost = 1e3 * np.tile(np.concatenate([np.ones(n), -x]), n)  # scaled to clear HiGHS's tolerance
    bounds = np.column_stack([lower, np.ones(lower.size)])
    solved = linprog(cost, rows, np.zeros(rows.shape[0]), bounds=bounds, method="highs-ds")
    return solved.x.reshape(n, -1)[:, :n] > 0.5


@dataclass(frozen=True)
class LightestTree:
    graph: Graph

    def vertex(self, direction: Array, out: Array) -> None:
        # Only the order of the weights matters, and ranks are positive and name their edge.
        order = np.argsort(direction, kind="stable")
        n = len(self.graph.nodes)
        tails, heads = (ends[order] for ends in (self.graph.tails, self.graph.heads))
        _, ranks = np.unique(tails * n + heads, return_index=True)  # the lightest of parallel edges
        places = tails[ranks].astype(np.int32), heads[ranks].astype(np.int32)
        ranked = scipy.sparse.csr_array((ranks + 1.0, places), shape=(n, n))
        out[:] = 0
        out[order[minimum_spanning_tree(ranked).data.astype(int) - 1]] = 1
