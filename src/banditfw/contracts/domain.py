"""The contract of a set."""

import numpy as np

from banditfw._core import checks
from banditfw._core.types import Array
from banditfw.contracts.verdict import as_breach, require, shown
from banditfw.sets.domain import Domain
from banditfw.sets.view import SetView

_DIRECTIONS = 60
_SLACK = 1e-6  # of the set's size: iterative oracles are no finer


def check_domain(domain: Domain) -> None:
    """Raise `AssertionError`, naming the rule, unless a set keeps the contract.

    It looks for a direction in which the oracle is beaten, depends on the direction's length,
    changes its argument or its mind, or leaves the set. It holds the centre, the radii, the
    curvature and the projection against the oracle. The search is seeded, and is no proof.

    Examples:
        >>> bfw.extend.check_domain(bfw.OracleSet(lambda direction: direction < 0, 3))
        >>> try:
        ...     bfw.extend.check_domain(bfw.OracleSet(lambda direction: direction > 0, 3))
        ... except AssertionError as breach:
        ...     print("must minimise" in str(breach))
        True
    """
    with as_breach(type(domain).__name__):
        view, rng = SetView(domain), np.random.default_rng(0)
        directions = rng.standard_normal((_DIRECTIONS, int(np.prod(domain.shape))))
        directions[::3] *= rng.random(directions[::3].shape) ** 4  # some lie close to axes
        directions[1], directions[2] = abs(directions[1]), -abs(directions[2])
        vertices = np.array([_answer(domain, direction) for direction in directions])
        slack = _SLACK * (np.ptp(vertices, axis=0).max() + _SLACK * abs(vertices).max())
        _check_oracle(view, directions, vertices, slack)
        _check_geometry(view, directions, vertices, slack)
        _check_reach(view, directions, vertices, slack)
        if view.projector is not None:
            _check_projection(view, vertices + np.ptp(vertices, axis=0).max() * directions, slack)


def _answer(domain: Domain, direction: Array) -> Array:
    given = direction.reshape(domain.shape).copy()
    point = checks.finite_array("the point from lmo", domain.lmo(given), domain.shape)
    require(np.array_equal(given.ravel(), direction), "lmo must not change its argument")
    return point.ravel()


def _check_oracle(view: SetView, directions: Array, vertices: Array, slack: float) -> None:
    for direction, vertex in zip(directions, vertices, strict=True):
        allowed, at = slack * np.linalg.norm(direction), f"in the direction {shown(direction)}"
        beaten = direction @ vertex - (vertices @ direction).min()
        require(beaten <= allowed, f"lmo must minimise, but another of its points is better {at}")
        require(view.contains(vertex) is not False, f"contains() refuses lmo's point {at}")
    for direction, vertex in zip(directions[:8], vertices, strict=False):
        again = _answer(view.domain, direction)
        require(np.allclose(again, vertex, 0, slack), "lmo must give the same point each time")
        for length in (0.05, 1e3):
            change = direction @ (_answer(view.domain, length * direction) - vertex)
            allowed = slack * np.linalg.norm(direction)
            require(abs(change) <= allowed, "lmo must not depend on the length of the direction")
        outside = vertex - 1e4 * (slack or _SLACK) * direction / np.linalg.norm(direction)
        require(
            not view.contains(outside), f"contains() takes {shown(outside)}, beyond lmo's point"
        )
    for axis in np.eye(vertices.shape[1])[:8]:
        best = _answer(view.domain, axis) @ axis
        require(best <= (vertices @ axis).min() + slack, "lmo must minimise along an axis too")


def _check_geometry(view: SetView, directions: Array, vertices: Array, slack: float) -> None:
    chart, hull, dim, inner, outer = view.euclidean
    center = view.start(None)
    depths = np.einsum("ij,ij->i", directions, center - vertices)
    lengths = np.linalg.norm(directions, axis=1)
    require((depths >= -slack * lengths).all(), "center lies outside the set")
    if dim == 0:
        return
    reach = np.linalg.norm(vertices - chart.center, axis=1).max()
    require(reach <= outer + slack, f"the set reaches {reach:g}, past its outer_radius {outer:g}")
    # Going on from the nearest face that was found leads to nearer ones.
    for direction in np.vstack([directions[:15], np.sign(directions[:5])]):
        for step in range(1, 16):
            hull.tangent(direction)
            if not (length := np.linalg.norm(direction)) > 1e-9:
                break
            direction /= length
            spoke = chart.center - view.lmo(direction)
            depth = direction @ spoke
            require(
                depth >= inner - slack, f"the set ends {depth:g} from center, within inner_radius"
            )
            direction -= spoke / (2 * outer * step**0.5)
    for x, y in zip(vertices, vertices[::-1], strict=True):
        bulge = view.strong_convexity / 8 * (x - y) @ (x - y)
        depths = np.einsum("ij,ij->i", directions, (x + y) / 2 - vertices)
        require((depths >= (bulge - slack) * lengths).all(), "strong_convexity is too large")


def _check_reach(view: SetView, directions: Array, vertices: Array, slack: float) -> None:
    """The oracle must reach all that `contains` takes, also between and beside its own points."""
    center, size = view.start(None), np.ptp(vertices, axis=0).max()
    midpoints = (vertices[:20] + vertices[1:21]) / 2
    for spoke in np.vstack([size * directions[:20], midpoints - center]):
        if (length := np.linalg.norm(spoke)) > slack:
            depth = spoke @ (view.lmo(-spoke) - center) / length
            beyond = center + (depth + 1e-2 * size) * spoke / length
            require(
                not view.contains(beyond), f"contains() takes {shown(beyond)}, which lmo misses"
            )


def _check_projection(view: SetView, points: Array, slack: float) -> None:
    assert view.projector is not None
    for point in points[:10]:
        nearest = point.copy()
        view.projector.project(nearest)
        away = nearest - point
        # The nearest point is the one that the oracle cannot improve on, and cannot fall short of.
        excess = abs(away @ (nearest - view.lmo(away)))
        allowed = 10 * slack * (np.linalg.norm(away) + slack)
        complaint = f"project does not give the set's nearest point to {shown(point)}"
        require(excess <= allowed and view.violation(nearest) is None, complaint)
