"""`minimize` when the gradient is known."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.types import Array, FlatMap
from banditfw.search.local.search import OutOfBudget
from banditfw.search.problem.methods import READINGS_PER_COORDINATE
from banditfw.search.problem.options import Options
from banditfw.search.result import SearchResult
from banditfw.search.strategy import SPENT
from banditfw.sets.domain import ConvexSet, PointReader
from banditfw.solvers.blended_pairwise import BlendedPairwise, Convergence
from banditfw.solvers.fully_corrective import QuasiNewton
from banditfw.solvers.projected import ProjectedQuasiNewton
from banditfw.solvers.projections import quick_projection

_ROUNDING = 1e-6  # a loss in single precision may be off by this share


def _solver_for(domain: ConvexSet, gradient: FlatMap, start: Array) -> BlendedPairwise:
    lmo = domain._flat_lmo
    if project := quick_projection(domain):
        return ProjectedQuasiNewton(gradient, lmo, start, project)
    # The quasi-Newton model has gradients of its own, which may be negative.
    return (QuasiNewton if domain._takes_negative_costs else BlendedPairwise)(gradient, lmo, start)


class GradientSearch:
    """Offline Frank-Wolfe within a budget of calls.

    The line search follows the gradient, and the values only refuse points at which the loss fails
    or has risen. With a separate `jac` a value costs a call, so only the end of each step is
    checked, until a step has to be taken back.
    """

    def __init__(
        self, fun: Callable[..., Any], jac: Any, domain: ConvexSet, options: Options
    ) -> None:
        if jac is not True:
            checks.function("jac", jac)
        self._reader, self._fun, self._jac = PointReader(domain), fun, jac
        domain._require_dense("minimize")
        self._shape = domain.shape
        self._sign = -1.0 if options.maximize else 1.0
        self._tol = 1e-8 if options.tol is None else options.tol
        start = self._reader.start(options.x0)
        default = READINGS_PER_COORDINATE * max(start.size, 100)
        self._budget = checks.count("budget", options.budget or default, least=3)
        self._n_gradients = self._n_values = self._n_steps = self._n_calls = 0
        self._checks_every_move = jac is True
        self._known: tuple[Array, float] = np.empty(0), math.nan
        self._start = start, self._call_jac(start)
        self._first_value = self._least = self._value_at(start)
        if not math.isfinite(self._first_value):
            raise ValueError("the loss is not finite at the starting point: give an x0 where it is")
        self._kept = start, self._first_value
        self._solver = _solver_for(domain, self._gradient, start)
        self._solver.admits = self._admits
        self._convergence = Convergence(self._solver, self._value, self._tol)
        self._ending = "the callback stopped the run"
        slope, vertex = self._solver.gradient, self._solver.vertex
        if slope @ (vertex - start) > 1e-3 * abs(slope) @ (abs(start) + abs(vertex)):
            raise ValueError("x0 beats the oracle's point: it is outside the set, or lmo maximises")

    def run(self) -> Iterator[float]:
        """Yield the share of the budget that is spent, after each step."""
        try:
            while not self._convergence.reached:
                if not self._step():
                    self._ending = "no step lowers the loss, which may have a kink or a wrong jac"
                    return
                self._n_steps += 1
                yield self._n_calls / self._budget
        except OutOfBudget:
            self._ending = SPENT

    def result(self) -> OptimizeResult:
        solver, converged = self._solver, self._convergence.reached
        message = "the duality gap is under the tolerance"
        if not converged:
            message = f"the duality gap is still above the tolerance: {self._ending}"
        return SearchResult(
            x=solver.x.reshape(self._shape).copy(),
            fun=self._sign * self._value(),
            jac=self._sign * solver.gradient.reshape(self._shape),
            gap=solver.gap,
            success=converged,
            status=int(not converged),
            message=message,
            nfev=self._n_values,
            njev=self._n_gradients,
            nit=self._n_steps,
        )

    def _step(self) -> bool:
        """Take a step, and tell whether another is worth trying."""
        solver = self._solver
        before = solver.x, solver.gradient
        try:
            moved = self._convergence.step()
        finally:  # the budget may end a step at a point that is yet to be checked
            if solver.x is not self._kept[0] and not self._keep(solver.x):
                self._checks_every_move = True
                solver.restart(*before)
                self._convergence = Convergence(solver, self._value, self._tol)
                moved = True
        return moved

    def _admits(self, x: Array) -> bool:
        if not self._checks_every_move:
            return True
        if x is not self._known[0]:
            self._require_budget()
        return self._keep(x)

    def _keep(self, x: Array) -> bool:
        """Make x the result if its loss is finite and has not risen, and tell whether it was."""
        try:
            value = self._value_at(x)
        except np.linalg.LinAlgError:
            return False
        rounding = _ROUNDING * (abs(self._least) + abs(self._first_value))
        if not -math.inf < value <= self._least + rounding:
            return False
        self._kept, self._least = (x, value), min(value, self._least)
        return True

    def _gradient(self, x: Array) -> Array:
        if x is self._start[0]:
            return self._start[1]
        self._require_budget()
        try:
            return self._call_jac(x)
        except np.linalg.LinAlgError:  # a matrix is singular at x, so the line search steps back
            return np.full(x.size, np.nan)

    def _require_budget(self) -> None:
        if self._n_calls + 1 >= self._budget:  # the last call is for the loss at the end
            raise OutOfBudget

    def _value(self) -> float:
        return self._kept[1]

    def _value_at(self, x: Array) -> float:
        if x is not self._known[0]:
            self._call_fun(x)
        return self._known[1]

    def _call_fun(self, x: Array) -> Any:
        self._n_calls, self._n_values = self._n_calls + 1, self._n_values + 1
        answer = self._fun(x.reshape(self._shape).copy())
        value = checks.real("the loss", answer[0] if self._jac is True else answer)
        self._known = x, self._sign * value
        return answer

    def _call_jac(self, x: Array) -> Array:
        self._n_gradients += 1
        if self._jac is True:
            answer = self._call_fun(x)[1]
        else:
            self._n_calls += 1
            answer = self._jac(x.reshape(self._shape).copy())
        answer = self._reader.in_order("the gradient", answer) if self._reader.labels else answer
        return self._sign * checks.numbers("the gradient", answer, self._shape).ravel()
