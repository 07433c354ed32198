"""`minimize` as a method of `scipy.optimize.minimize`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult

from banditfw._core.types import Array
from banditfw.blackbox.minimize import minimize
from banditfw.sets.box import Box
from banditfw.sets.domain import Domain
from banditfw.sets.polytope import read_bounds
from banditfw.sets.simplest import simplest_set

_OPTIONS = (
    "budget",
    "drifting",
    "max_step",
    "maximize",
    "method",
    "noise",
    "progress",
    "seed",
    "tol",
    "workers",
)
_SYNONYMS = {"maxfev": "budget", "disp": "progress"}


def scipy_method(
    fun: Callable[..., Any],
    x0: Array,
    args: tuple[Any, ...] = (),
    *,
    jac: Callable[..., Any] | None = None,
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    **options: Any,
) -> OptimizeResult:
    """Pass this as `method=` to `scipy.optimize.minimize`.

    `bounds` and `LinearConstraint`s must describe a bounded set that holds `x0`. `options` takes
    the keywords of `banditfw.minimize`, with `maxfev` and `disp` for `budget` and `progress`.

    Examples:
        >>> from scipy.optimize import LinearConstraint, minimize
        >>> minimize(
        ...     lambda x: (x[0] - 1) ** 2 + (x[1] - 0.6) ** 2,
        ...     [0.5, 0.5],
        ...     method=bfw.scipy_method,
        ...     bounds=[(0, 1), (0, 1)],
        ...     constraints=LinearConstraint([1, 1], 1, 1),
        ... ).x.round(4)
        array([0.7, 0.3])
    """
    given = {_SYNONYMS.get(name, name): x for name, x in options.items() if x is not None}
    if unknown := [name for name in given if name not in _OPTIONS]:
        raise ValueError(f"scipy_method takes no {unknown[0]}; it takes {', '.join(_OPTIONS)}")

    def report(result: OptimizeResult) -> Any:
        assert callback is not None
        if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
            return callback(intermediate_result=result)
        return callback(result.x) is True

    return minimize(
        lambda x: fun(x, *args),
        _domain(np.size(x0), bounds, constraints),
        x0=x0,
        jac=jac and (lambda x: jac(x, *args)),
        callback=callback and report,
        **given,
    )


def _domain(size: int, bounds: Any, constraints: Any) -> Domain:
    if constraints is None or isinstance(constraints, list | tuple):
        constraints = list(constraints or ())
    else:
        constraints = [constraints]
    for constraint in constraints:
        if not isinstance(constraint, LinearConstraint):
            name = type(constraint).__name__
            raise ValueError(f"scipy_method takes only bounds and LinearConstraint, not a {name}")
    low, high = read_bounds(Bounds() if bounds is None else bounds, size)
    if not constraints:
        if not np.isfinite([low, high]).all():
            raise ValueError("the set is unbounded: give finite bounds, or constraints")
        return Box(low, high)
    rows = np.vstack([scipy.sparse.csr_array(c.A, dtype=float).toarray() for c in constraints])
    least, most = (np.concatenate([getattr(c, end) for c in constraints]) for end in ("lb", "ub"))
    if rows.shape[1] != size:
        raise ValueError(f"the constraints are for {rows.shape[1]} variables, but x0 has {size}")
    return simplest_set(low, high, rows, least, most)
