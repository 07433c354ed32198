"""`minimize` when the gradient is known."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.types import Array
from banditfw.blackbox.local.search import OutOfBudget
from banditfw.blackbox.setup import READINGS_PER_COORDINATE
from banditfw.sets.domain import Domain
from banditfw.solvers.blended_pairwise import BlendedPairwise


class Descent:
    """Offline Frank-Wolfe within a budget of gradients. Its line search needs no values."""

    def __init__(
        self,
        fun: Callable[..., Any],
        jac: Any,
        domain: Domain,
        x0: Any,
        budget: Any,
        tol: Any,
        *,
        maximize: bool,
    ) -> None:
        if jac is not True:
            checks.function("jac", jac)
        self._fun, self._jac, self._shape = fun, jac, domain.shape
        self._sign = -1.0 if maximize else 1.0
        self._tol = 1e-8 if tol is None else checks.non_negative("tol", tol)
        start = domain._start(x0)
        default = READINGS_PER_COORDINATE * max(start.size, 100)
        self.budget = default if budget is None else checks.count("budget", budget, least=3)
        self.n_gradients = self._n_steps = 0
        self._solver = BlendedPairwise(self._gradient, domain._flat_lmo, start)
        slope, vertex = self._solver.gradient, self._solver.vertex
        if slope @ (vertex - start) > 1e-3 * abs(slope) @ (abs(start) + abs(vertex)):
            raise ValueError("x0 beats the oracle's point: it is outside the set, or lmo maximises")

    def step(self) -> bool:
        """Take a step unless the descent is over, and tell whether it was taken."""
        with contextlib.suppress(OutOfBudget):
            if not self._solver.converged(self._tol) and self._solver.step():
                self._n_steps += 1
                return True
        return False

    def result(self, *, final: bool) -> OptimizeResult:
        solver, value = self._solver, math.nan
        x, converged = solver.x.reshape(self._shape).copy(), solver.converged(self._tol)
        if final:
            answer = self._fun(x.copy())
            value = checks.real("the loss", answer[0] if self._jac is True else answer)
        message = f"the duality gap is {'under' if converged else 'still above'} the tolerance"
        if final and not math.isfinite(value):
            converged, message = False, "the loss is not finite at the last point"
        return OptimizeResult(
            x=x,
            fun=value,
            jac=self._sign * solver.gradient.reshape(self._shape),
            gap=solver.gap,
            success=converged,
            status=int(not converged),
            message=message,
            nfev=final + self.n_gradients * (self._jac is True),
            njev=self.n_gradients,
            nit=self._n_steps,
        )

    def _gradient(self, x: Array) -> Array:
        if self.n_gradients + 1 >= self.budget:  # the last call is for the loss at the end
            raise OutOfBudget
        self.n_gradients += 1
        point = x.reshape(self._shape).copy()
        answer = self._fun(point)[1] if self._jac is True else self._jac(point)
        return self._sign * checks.numbers("the gradient", answer, self._shape).ravel()
