"""`minimize` when the gradient is known."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.types import Array
from banditfw.search.local.search import OutOfBudget
from banditfw.search.problem.methods import READINGS_PER_COORDINATE
from banditfw.search.problem.options import Options
from banditfw.search.result import SearchResult
from banditfw.search.strategy import SPENT
from banditfw.sets.domain import ConvexSet, PointReader
from banditfw.solvers.blended_pairwise import BlendedPairwise, Convergence
from banditfw.solvers.fully_corrective import MAX_SIZE, QuasiNewton


class GradientSearch:
    """Offline Frank-Wolfe within a budget of calls. Its line search needs no values."""

    def __init__(
        self, fun: Callable[..., Any], jac: Any, domain: ConvexSet, options: Options
    ) -> None:
        if jac is not True:
            checks.function("jac", jac)
        self._reader, self._fun, self._jac = PointReader(domain), fun, jac
        domain._require_dense("minimize")
        self._shape = domain.shape
        self._sign = -1.0 if options.maximize else 1.0
        tol = 1e-8 if options.tol is None else options.tol
        self._start = start = self._reader.start(options.x0)
        self._first_value = math.nan
        default = READINGS_PER_COORDINATE * max(start.size, 100)
        self._budget = checks.count("budget", options.budget or default, least=3)
        self._n_gradients = self._n_values = self._n_steps = self._n_calls = 0
        self._known: tuple[Array, float] = np.empty(0), math.nan
        # The quasi-Newton model has gradients of its own, which may be negative.
        is_small = start.size <= MAX_SIZE
        kind = QuasiNewton if is_small and domain._takes_negative_costs else BlendedPairwise
        self._solver = kind(self._gradient, domain._flat_lmo, start)
        self._convergence = Convergence(self._solver, self._value, tol)
        self._ending = "the callback stopped the run"
        slope, vertex = self._solver.gradient, self._solver.vertex
        if slope @ (vertex - start) > 1e-3 * abs(slope) @ (abs(start) + abs(vertex)):
            raise ValueError("x0 beats the oracle's point: it is outside the set, or lmo maximises")

    def run(self) -> Iterator[float]:
        """Yield the share of the budget that is spent, after each step."""
        try:
            while not self._convergence.reached:
                if not self._convergence.step():
                    self._ending = "no step lowers the loss, which may have a kink or a wrong jac"
                    return
                self._n_steps += 1
                yield self._n_calls / self._budget
        except OutOfBudget:
            self._ending = SPENT

    def result(self) -> OptimizeResult:
        solver, value, converged = self._solver, self._value(), self._convergence.reached
        message = "the duality gap is under the tolerance"
        if not math.isfinite(value):
            converged, message = False, "the loss is not finite at the last point"
        elif converged and self._is_worse_than_start(value):
            converged, message = False, "the result is worse than the start: is jac wrong?"
        elif not converged:
            message = f"the duality gap is still above the tolerance: {self._ending}"
        return SearchResult(
            x=solver.x.reshape(self._shape).copy(),
            fun=value,
            jac=self._sign * solver.gradient.reshape(self._shape),
            gap=solver.gap,
            success=converged,
            status=int(not converged),
            message=message,
            nfev=self._n_values,
            njev=self._n_gradients,
            nit=self._n_steps,
        )

    def _is_worse_than_start(self, value: float) -> bool:
        """Tell whether the descent has made the loss worse.

        A gradient of the wrong sign leads to the worst point, with a gap of 0.
        """
        if math.isnan(self._first_value) and self._n_calls < self._budget and self._n_steps:
            known, self._n_calls = self._known, self._n_calls + 1
            self._call(self._start)
            self._known = known
        return self._sign * (value - self._first_value) > 1e-9 * abs(value) + self._solver.gap

    def _value(self) -> float:
        if not np.array_equal(self._known[0], self._solver.x):
            self._n_calls += 1
            self._call(self._solver.x)
        return self._known[1]

    def _call(self, x: Array) -> Any:
        self._n_values += 1
        answer = self._fun(x.reshape(self._shape).copy())
        self._known = x, checks.real("the loss", answer[0] if self._jac is True else answer)
        if x is self._start:
            self._first_value = self._known[1]
        return answer

    def _gradient(self, x: Array) -> Array:
        if self._n_calls + 1 >= self._budget:  # the last call is for the loss at the end
            raise OutOfBudget
        self._n_calls, self._n_gradients = self._n_calls + 1, self._n_gradients + 1
        answer = self._call(x)[1] if self._jac is True else self._jac(x.reshape(self._shape).copy())
        answer = self._reader.in_order("the gradient", answer) if self._reader.labels else answer
        return self._sign * checks.numbers("the gradient", answer, self._shape).ravel()
