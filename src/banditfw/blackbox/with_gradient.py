"""`minimize` when the gradient is known."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.types import Array
from banditfw.blackbox.local.search import OutOfBudget
from banditfw.blackbox.setup import READINGS_PER_COORDINATE
from banditfw.sets.view import SetView
from banditfw.solvers.blended_pairwise import BlendedPairwise
from banditfw.solvers.quasi_newton import MAX_SIZE, QuasiNewton


class Descent:
    """Offline Frank-Wolfe within a budget of calls. Its line search needs no values."""

    def __init__(
        self,
        fun: Callable[..., Any],
        jac: Any,
        view: SetView,
        x0: Any,
        budget: Any,
        tol: Any,
        *,
        maximize: bool,
    ) -> None:
        if jac is not True:
            checks.function("jac", jac)
        self._fun, self._jac, self._shape = fun, jac, view.domain.shape
        self._sign = -1.0 if maximize else 1.0
        self._tol = 1e-8 if tol is None else checks.non_negative("tol", tol)
        start = view.start(x0)
        default = READINGS_PER_COORDINATE * max(start.size, 100)
        self.budget = default if budget is None else checks.count("budget", budget, least=3)
        self._n_gradients = self._n_values = self._n_steps = self.n_calls = 0
        self._known: tuple[Array, float] = np.empty(0), math.nan
        kind = QuasiNewton if start.size <= MAX_SIZE else BlendedPairwise
        self._solver = kind(self._gradient, view.lmo, start)
        self._rounding = 0.0
        self._ending = "the callback stopped the run"
        slope, vertex = self._solver.gradient, self._solver.vertex
        if slope @ (vertex - start) > 1e-3 * abs(slope) @ (abs(start) + abs(vertex)):
            raise ValueError("x0 beats the oracle's point: it is outside the set, or lmo maximises")

    def step(self) -> bool:
        """Take a step unless the descent is over, and tell whether it was taken."""
        solver, before = self._solver, self._solver.x
        try:
            if self._converged():
                return False
            moved = solver.step()
            if solver.converged(self._tol) and np.allclose(solver.x, before, rtol=1e-13, atol=0):
                self._rounding = self._gap_from_rounding()
            if not moved:
                self._ending = "no step lowers the loss, which may have a kink or a wrong jac"
                return False
        except OutOfBudget:
            self._ending = "the budget is spent"
            return False
        self._n_steps += 1
        return True

    def result(self) -> OptimizeResult:
        solver, value, converged = self._solver, self._value(), self._converged()
        message = "the duality gap is under the tolerance"
        if not math.isfinite(value):
            converged, message = False, "the loss is not finite at the last point"
        elif not converged:
            message = f"the duality gap is still above the tolerance: {self._ending}"
        return OptimizeResult(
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

    def _converged(self) -> bool:
        """A steep start inflates the first gap, so the gap is held against the loss as well."""
        solver = self._solver
        if not solver.converged(self._tol):
            return False
        allowed = max(self._rounding, self._tol * max(1.0, abs(self._value())))
        return solver.converged(0) or solver.gap <= allowed

    def _gap_from_rounding(self) -> float:
        """Return what the last bits of x alone can make of the gap."""
        x, edge = self._solver.x, self._solver.vertex - self._solver.x
        nudged = self._gradient(x + 16 * np.spacing(abs(x)) * np.sign(edge))
        return float(np.nan_to_num(abs(nudged - self._solver.gradient) @ abs(edge), posinf=0))

    def _value(self) -> float:
        if not np.array_equal(self._known[0], self._solver.x):
            self.n_calls += 1
            self._call(self._solver.x)
        return self._known[1]

    def _call(self, x: Array) -> Any:
        self._n_values += 1
        answer = self._fun(x.reshape(self._shape).copy())
        self._known = x, checks.real("the loss", answer[0] if self._jac is True else answer)
        return answer

    def _gradient(self, x: Array) -> Array:
        if self.n_calls + 1 >= self.budget:  # the last call is for the loss at the end
            raise OutOfBudget
        self.n_calls, self._n_gradients = self.n_calls + 1, self._n_gradients + 1
        answer = self._call(x)[1] if self._jac is True else self._jac(x.reshape(self._shape).copy())
        return self._sign * checks.numbers("the gradient", answer, self._shape).ravel()
