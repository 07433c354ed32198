"""The contracts of a set, a learner and a stream, as checks that users can run on their own."""

import contextlib
import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.tiers import interpreting
from banditfw._core.types import Array
from banditfw.online.feedback.kinds import Gradient, TwoPoint
from banditfw.online.learner import OnlineLearner
from banditfw.online.user_rule import Learner
from banditfw.research.simulate import simulate
from banditfw.research.streams.stream import Stream, checked_stream
from banditfw.research.streams.tabular import LinearLosses
from banditfw.sets.box import Box
from banditfw.sets.domain import ConvexSet, PointReader, checked_set
from banditfw.sets.norm_balls import LpBall
from banditfw.sets.nuclear_ball import NuclearBall
from banditfw.sets.simplex import Simplex

_DIRECTIONS = 60
_SLACK = 1e-6  # errors under this share of the set's size pass: iterative oracles are no finer
ROUNDS = 300
_TRIES = 40
_STEP = 1e-3  # the slope along a chord is measured over this share of it


def check_domain(domain: ConvexSet) -> None:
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
    _require_dense(domain)
    with as_breach(type(domain).__name__):
        domain, rng = checked_set(domain), np.random.default_rng(0)
        directions = rng.standard_normal((_DIRECTIONS, int(np.prod(domain.shape))))
        directions[::3] *= rng.random(directions[::3].shape) ** 4  # some lie close to axes
        directions[1], directions[2] = abs(directions[1]), -abs(directions[2])
        vertices = np.array([_answer(domain, direction) for direction in directions])
        slack = _SLACK * (np.ptp(vertices, axis=0).max() + _SLACK * abs(vertices).max())
        _check_oracle(domain, directions, vertices, slack)
        _check_geometry(domain, directions, vertices, slack)
        _check_reach(domain, directions, vertices, slack)
        if domain._projector is not None:
            _check_projection(domain, vertices + np.ptp(vertices, axis=0).max() * directions, slack)


def _answer(domain: ConvexSet, direction: Array) -> Array:
    given = direction.reshape(domain.shape).copy()
    point = checks.finite_array("the point from lmo", domain.lmo(given), domain.shape)
    require(np.array_equal(given.ravel(), direction), "lmo must not change its argument")
    return point.ravel()


def _check_oracle(domain: ConvexSet, directions: Array, vertices: Array, slack: float) -> None:
    for direction, vertex in zip(directions, vertices, strict=True):
        allowed = slack * np.linalg.norm(direction)
        at = f"in the direction {shown(direction)}"
        beaten = direction @ vertex - (vertices @ direction).min()
        require(beaten <= allowed, f"lmo must minimise, but another of its points is better {at}")
        require(domain._flat_contains(vertex) is not False, f"contains() refuses lmo's point {at}")
    for direction, vertex in zip(directions[:8], vertices, strict=False):
        again = _answer(domain, direction)
        require(np.allclose(again, vertex, 0, slack), "lmo must give the same point each time")
        for length in (0.05, 1e3):
            change = direction @ (_answer(domain, length * direction) - vertex)
            allowed = slack * np.linalg.norm(direction)
            require(abs(change) <= allowed, "lmo must not depend on the length of the direction")
        outside = vertex - 1e4 * (slack or _SLACK) * direction / np.linalg.norm(direction)
        complaint = f"contains() takes {shown(outside)}, beyond lmo's point"
        require(not domain._flat_contains(outside), complaint)
    for axis in np.eye(vertices.shape[1])[:8]:
        best = _answer(domain, axis) @ axis
        require(best <= (vertices @ axis).min() + slack, "lmo must minimise along an axis too")


def _check_geometry(domain: ConvexSet, directions: Array, vertices: Array, slack: float) -> None:
    chart, hull, dim, inner, outer = domain._euclidean
    center = PointReader(domain).start(None)
    depths = np.einsum("ij,ij->i", directions, center - vertices)
    lengths = np.linalg.norm(directions, axis=1)
    require((depths >= -slack * lengths).all(), "center lies outside the set")
    if dim == 0:
        return
    reach = np.linalg.norm(vertices - chart.center, axis=1).max()
    require(reach <= outer + slack, f"the set reaches {reach:g}, past its outer_radius {outer:g}")
    # Descend on the depth from several directions, to find the faces nearest to the centre.
    for direction in np.vstack([directions[:15], np.sign(directions[:5])]):
        for step in range(1, 16):
            hull.tangent(direction)
            if not (length := np.linalg.norm(direction)) > 1e-9:
                break
            direction /= length
            spoke = chart.center - domain._flat_lmo(direction)
            depth = direction @ spoke
            complaint = f"the set ends {depth:g} from center, within inner_radius"
            require(depth >= inner - slack, complaint)
            direction -= spoke / (2 * outer * step**0.5)
    for x, y in zip(vertices, vertices[::-1], strict=True):
        bulge = domain._strong_convexity / 8 * (x - y) @ (x - y)
        depths = np.einsum("ij,ij->i", directions, (x + y) / 2 - vertices)
        require((depths >= (bulge - slack) * lengths).all(), "strong_convexity is too large")


def _check_reach(domain: ConvexSet, directions: Array, vertices: Array, slack: float) -> None:
    """Check that `contains` accepts no point beyond the oracle's supporting hyperplanes."""
    center = PointReader(domain).start(None)
    size = np.ptp(vertices, axis=0).max()
    midpoints = (vertices[:20] + vertices[1:21]) / 2
    for spoke in np.vstack([size * directions[:20], midpoints - center]):
        if (length := np.linalg.norm(spoke)) > slack:
            depth = spoke @ (domain._flat_lmo(-spoke) - center) / length
            beyond = center + (depth + 1e-2 * size) * spoke / length
            complaint = f"contains() takes {shown(beyond)}, which lmo misses"
            require(not domain._flat_contains(beyond), complaint)


def _check_projection(domain: ConvexSet, points: Array, slack: float) -> None:
    assert domain._projector is not None
    for point in points[:10]:
        nearest = point.copy()
        domain._projector.project(nearest)
        away = nearest - point
        # The nearest point is the one that the oracle cannot improve on, and cannot fall short of.
        excess = abs(away @ (nearest - domain._flat_lmo(away)))
        allowed = 10 * slack * (np.linalg.norm(away) + slack)
        complaint = f"project does not give the set's nearest point to {shown(point)}"
        require(excess <= allowed and domain._flat_violation(nearest) is None, complaint)


def check_learner(
    cls: Callable[..., Any], *, domain: ConvexSet | None = None, **constants: Any
) -> None:
    """Raise `AssertionError`, naming the rule, unless a learner's class keeps the contract.

    With gradients and with two points, it must play only feasible points, survive a zero loss,
    follow its seed, carry on alike when copied, take late results, and do better than its start
    on a constant linear loss. Runs last up to 300 rounds, or a `horizon` of at least 60.

    Args:
        cls: The class.
        domain: The set to try it on. By default a simplex, a box, a ball and a nuclear ball.
        constants: Further arguments for the class.

    Examples:
        >>> bfw.extend.check_learner(bfw.PerturbedLeader, horizon=300, lipschitz=1.0)
    """
    checks.function("cls", cls)
    usual = Simplex(4), Box([0, -2, 5], [1, 2, 6]), LpBall(3, radius=0.5), NuclearBall((2, 3))
    takes_feedback = any(
        x.name == "feedback" or x.kind is x.VAR_KEYWORD
        for x in inspect.signature(cls).parameters.values()
    )
    chooses = takes_feedback and "feedback" not in constants
    kinds = [{"feedback": x} for x in (Gradient(), TwoPoint())] if chooses else [{}]
    if chooses and getattr(cls, "observe_values", Learner.observe_values) != Learner.observe_values:
        kinds = kinds[1:]  # a rule that works from values sees none with gradients
    _require_dense(domain)
    for where in usual if domain is None else [domain]:
        for feedback in kinds:
            arguments = constants | feedback
            subject = f"{getattr(cls, '__name__', 'the learner')} on {where!r} with {arguments}"
            # Compiling for four small sets would take far longer than the checks.
            with as_breach(subject), interpreting() if domain is None else contextlib.nullcontext():
                _check(_Bench(cls, checked_set(where), arguments))


class _Bench:
    def __init__(
        self, cls: Callable[..., Any], domain: ConvexSet, arguments: dict[str, Any]
    ) -> None:
        self.cls, self.domain, self.arguments = cls, domain, arguments

    def build(self) -> Any:
        return self.cls(self.domain, seed=0, **self.arguments)

    def tell(self, learner: Any, query: Any, cost: Array) -> Array:
        for point in query.points:
            require(
                self.domain._flat_violation(point) is None,
                f"it plays {shown(point)}, outside the set",
            )
        exact = isinstance(learner, OnlineLearner) and learner._player.terms.takes_gradients
        learner.tell(query, cost if exact else [np.vdot(cost, point) for point in query.points])
        return query.points

    def play(self, learner: Any, costs: Array) -> Array:
        return np.array([self.tell(learner, learner.ask(), cost) for cost in costs])


def _check(bench: _Bench) -> None:
    domain = bench.domain
    costs = np.random.default_rng(0).standard_normal((30, *domain.shape))
    bench.play(bench.build(), 0 * costs[:5])
    with as_breach("on costs of size 30"):
        bench.play(bench.build(), 30 * costs)

    first, second = bench.build(), bench.build()
    paths = np.array([[bench.play(x, cost[None]) for x in (first, second)] for cost in costs])
    require(
        np.array_equal(paths[:, 0], paths[:, 1]),
        "two learners with one seed differ: draw from self.rng, and share no state between them",
    )
    twin = copy.deepcopy(first)
    same = np.array_equal(bench.play(first, costs), bench.play(twin, costs))
    require(same, "a copy goes another way: keep all state on self")
    for query in reversed([second.ask() for _ in range(3)]):
        bench.tell(second, query, costs[0])

    cost, learner = costs[0] / np.linalg.norm(costs[0]), bench.build()
    rounds = min(ROUNDS, int(bench.arguments.get("horizon", ROUNDS)))
    late = simulate(learner, LinearLosses([cost] * rounds)).losses[rounds // 2 :].mean()
    staying, least = np.vdot(cost, domain.center), np.vdot(cost, domain.lmo(cost))
    learnt = late < staying - 1e-6 * (staying - least) or bench.domain._euclidean.dim == 0
    require(learnt, "on a constant loss it does no better than the centre: is a sign wrong?")


def check_losses(losses: Stream, domain: ConvexSet | None = None) -> None:
    """Raise `AssertionError`, naming the rule, unless a stream keeps the contract.

    Its losses must be finite and convex inside the set, and the same each time. Its gradients, if
    it has any, must be those of its losses. The search is seeded, and is no proof.

    Args:
        losses: The stream.
        domain: Where it will be played. By default the unit cube, for a stream with a `shape`.

    Examples:
        >>> hinge = bfw.FunctionLosses(lambda t, x: max(0, x[0]), horizon=9)
        >>> bfw.extend.check_losses(hinge, bfw.LpBall(2))
    """
    _require_dense(domain)
    if domain is None:
        domain = Box(np.zeros(checked_stream(losses)._natural_shape()), 1)
    stream = checked_stream(losses)._on(checked_set(domain))
    rng = np.random.default_rng(0)
    center = domain.center.ravel()
    for t in rng.permutation(
        np.linspace(0, stream.horizon - 1, _TRIES).round().astype(int)
    ).tolist():
        x, y = (
            center
            + rng.uniform(0.05, 0.95)
            * (domain._flat_lmo(rng.standard_normal(center.size)) - center)
            for _ in range(2)
        )
        with as_breach(f"{type(losses).__name__}, round {t}, from {shown(x)} to {shown(y)}"):
            shares = (0, 0.5, 1, -_STEP, _STEP)
            here, midway, there, behind, ahead = (stream.value(t, x + s * (y - x)) for s in shares)
            require(np.isfinite(here + midway + there), "the loss is not finite")
            require(stream.value(t, x) == here, "the loss must be the same each time: seed it by t")
            is_single = all(float(np.float32(value)) == value for value in (here, midway, there))
            rounding = (1e-6 if is_single else 1e-11) * max(abs(here), abs(there))
            require(midway <= (here + there) / 2 + rounding, "the loss is not convex")
            if stream.total_gradient is not None:
                slope = stream.gradient(t, x) @ (y - x)
                low, high = (here - behind) / _STEP, (ahead - here) / _STEP
                slack = 1e-4 * abs(slope) + rounding / _STEP
                complaint = f"the gradient gives the slope {slope:.6g}, but the values {high:.6g}"
                require(low - slack <= slope <= high + slack, complaint)


def _require_dense(domain: ConvexSet | None) -> None:
    if getattr(domain, "_factored", None):
        raise ValueError("the checks need points that are arrays: pass a small set that is dense")


def require(holds: Any, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


@contextmanager
def as_breach(context: str) -> Iterator[None]:
    """Turn the library's errors about a user's class into a failed check."""
    try:
        yield
    except (AssertionError, TypeError, ValueError) as error:
        raise AssertionError(f"{context}: {error}") from error


def shown(array: Any) -> str:
    return np.array2string(np.ravel(array), precision=4, threshold=8)
