"""Mixtures of routes through a graph, and their geometry, in time that grows with the edges."""

import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from banditfw._core.jit.marks import compiled
from banditfw._core.types import Array, Indices, Mask
from banditfw.sets.domain import Constraints, ExplicitDomain, bound_violation
from banditfw.sets.geometry import Geometry, Hull, Subspace, WholeSpace, make_chart, make_geometry
from banditfw.sets.graph import AcyclicRoutes, Graph, Network

_MAX_BASIS = 500  # up to this many edges the hull is a dense basis, which compiled code can use
_MAX_CENTRED = 5000  # up to this many the centre is the analytic one, at 20 or so sparse solves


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
        self.shape = (len(graph.edges),)
        self._nodes = list(graph.nodes)
        self._settings = {"edges": graph.edges, "source": source, "target": target}
        ends = len(graph.nodes), graph.nodes[source], graph.nodes[target]
        self._network = self._oracle = network = Network(graph.tails, graph.heads, *ends)
        if not (is_passable := network.on_some_route()).any():
            raise ValueError("the set is empty: no route leads from the source to the target")
        order = network.topological_order()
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


def flow_geometry(routes: AcyclicRoutes) -> Geometry:
    size, n_passable = routes.tails.size, routes.order.size
    center = _covering_flow(routes)
    # An edge that some route avoids leaves at least 1/n_passable to the others.
    is_forced = center > 1 - 0.5 / n_passable
    center[is_forced] = 1.0
    is_free = (center > 0) & ~is_forced
    loops = Circulations(routes, is_free)
    if loops.dim and size <= _MAX_CENTRED:
        center[is_free] = _analytic_center(loops, center[is_free])
    chart = make_chart(center, is_forced.astype(float), (center > 0).astype(float), rescaled=False)
    slack = np.minimum(center, 1 - center)[is_free]
    hull: Hull = loops
    if size <= _MAX_BASIS:
        hull = Subspace(loops.basis())
        # The most that a unit tangent moves each edge.
        reach = np.linalg.norm(hull.rows, axis=0)[is_free]
    else:
        reach = np.ones(slack.size)
    inner = (slack / reach).min(initial=1.0)
    outer = np.linalg.norm(1 - slack)
    return make_geometry(chart, hull, loops.dim, inner, float(outer))


class Circulations:
    """The changes of the free edges that leave every node balanced."""

    def __init__(self, routes: AcyclicRoutes, is_free: Mask) -> None:
        self._is_free, self._n_nodes = is_free, routes.n_nodes
        self._ends = routes.tails[is_free], routes.heads[is_free]
        shape = self._n_nodes, self._n_nodes
        links = scipy.sparse.coo_array((np.ones(is_free.sum()), self._ends), shape=shape)
        n_parts, self._parts = connected_components(links, directed=False)
        self.dim = int(is_free.sum()) - self._n_nodes + n_parts

    @cached_property
    def incidence(self) -> Any:
        """Without one node of each connected part, whose balance the others imply."""
        nodes = scipy.sparse.eye_array(self._n_nodes, format="csr")
        kept = np.delete(np.arange(self._n_nodes), np.unique(self._parts, return_index=True)[1])
        return (nodes[self._ends[0]] - nodes[self._ends[1]]).T.tocsr()[kept]

    @cached_property
    def _laplacian(self) -> Any:
        return _factorised(self.incidence @ self.incidence.T)

    def tangent(self, vector: Array) -> None:
        free = vector[self._is_free]
        vector[:] = 0
        if self.dim:
            potentials = self._laplacian.solve(self.incidence @ free)
            vector[self._is_free] = free - self.incidence.T @ potentials

    def basis(self) -> Array:
        columns = np.random.default_rng(0).standard_normal((self._is_free.size, self.dim))
        self.tangent(columns)
        columns = np.linalg.qr(columns)[0]
        self.tangent(columns)  # once more, for what rounding left
        return np.ascontiguousarray(columns.T, float)

    def __getstate__(self) -> dict[str, Any]:
        """SuperLU's factors cannot be pickled."""
        return {name: x for name, x in vars(self).items() if name != "_laplacian"}


def _factorised(laplacian: Any) -> Any:
    options = {"SymmetricMode": True}
    return splu(laplacian.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def _covering_flow(routes: AcyclicRoutes) -> Array:
    """Return the mean, over the edges, of a random route that passes through each."""
    flow, order = np.zeros(routes.tails.size), routes.order
    flow[order] = own = 1 / order.size
    onward = order, routes.tails, routes.heads
    for edges, starts, ends in (onward, (order[::-1].copy(), routes.heads, routes.tails)):
        degrees = np.bincount(starts[edges], minlength=routes.n_nodes)
        _pass_on(edges, starts, ends, degrees, own, np.zeros(routes.n_nodes), flow)
    return flow


@compiled
def _pass_on(
    edges: Indices,
    starts: Indices,
    ends: Indices,
    degrees: Indices,
    own: float,
    arrived: Array,
    flow: Array,
) -> None:
    """Split what arrives at each node evenly among the edges that leave it."""
    for edge in edges:
        share = arrived[starts[edge]] / degrees[starts[edge]]
        flow[edge] += share
        arrived[ends[edge]] += share + own


def _analytic_center(loops: Circulations, x: Array) -> Array:
    """Maximise the product of all x (1 - x) by damped Newton steps, which never leave the set."""
    incidence = loops.incidence
    for _ in range(200):
        weights = 1 / (1 / x**2 + 1 / (1 - x) ** 2)
        step = weights * (1 / x - 1 / (1 - x))
        potentials = _factorised(incidence * weights @ incidence.T).solve(incidence @ step)
        step -= weights * (incidence.T @ potentials)
        relative = abs(step / np.minimum(x, 1 - x)).max()
        x = x + step / (1 + relative)
        if relative < 1e-10:
            break
    return x
