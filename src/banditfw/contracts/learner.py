"""The contract of a learner."""

import contextlib
import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.tiers import interpreting
from banditfw._core.types import Array
from banditfw.contracts.verdict import as_breach, require, shown
from banditfw.feedback.gradient import Gradient
from banditfw.feedback.two_point import TwoPoint
from banditfw.online.learner import Learner, player_of
from banditfw.sets.box import Box
from banditfw.sets.domain import Domain
from banditfw.sets.lp_ball import LpBall
from banditfw.sets.nuclear_ball import NuclearBall
from banditfw.sets.simplex import Simplex
from banditfw.sets.view import SetView
from banditfw.simulation.linear import LinearLosses
from banditfw.simulation.simulate import simulate

ROUNDS = 300


def check_learner(
    cls: Callable[..., Any], *, domain: Domain | None = None, **constants: Any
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
    for where in usual if domain is None else [domain]:
        for feedback in kinds:
            arguments = constants | feedback
            subject = f"{getattr(cls, '__name__', 'the learner')} on {where!r} with {arguments}"
            # Compiling for four small sets would take far longer than the checks.
            with as_breach(subject), interpreting() if domain is None else contextlib.nullcontext():
                _check(_Bench(cls, SetView(where), arguments))


class _Bench:
    def __init__(self, cls: Callable[..., Any], view: SetView, arguments: dict[str, Any]) -> None:
        self.cls, self.view, self.arguments = cls, view, arguments

    def build(self) -> Any:
        return self.cls(self.view.domain, seed=0, **self.arguments)

    def tell(self, learner: Any, query: Any, cost: Array) -> Array:
        for point in query.points:
            require(self.view.violation(point) is None, f"it plays {shown(point)}, outside the set")
        exact = isinstance(learner, Learner) and player_of(learner).terms.takes_gradients
        learner.tell(query, cost if exact else [np.vdot(cost, point) for point in query.points])
        return query.points

    def play(self, learner: Any, costs: Array) -> Array:
        return np.array([self.tell(learner, learner.ask(), cost) for cost in costs])


def _check(bench: _Bench) -> None:
    domain = bench.view.domain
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
    learnt = late < staying - 1e-6 * (staying - least) or bench.view.euclidean.dim == 0
    require(learnt, "on a constant loss it does no better than the centre: is a sign wrong?")
