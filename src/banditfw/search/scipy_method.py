"""`minimize` as a method of `scipy.optimize.minimize`, whose bounds and constraints make a set."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse
from scipy.optimize import LinearConstraint, NonlinearConstraint, OptimizeResult, OptimizeWarning

from banditfw._core import checks
from banditfw._core.messages import quoted
from banditfw._core.types import Array
from banditfw.search.minimize import minimize
from banditfw.sets.domain import ConvexSet
from banditfw.sets.polytope import read_bounds, simplest_set

_OPTIONS = set(inspect.signature(minimize).parameters) - {"fun", "domain", "jac", "x0", "callback"}
_SYNONYMS = {"maxfev": "budget", "disp": "progress"}
_TESTS = 60  # a constraint's function is tested for linearity at this many points, near and far
_FAR = 1e9  # where there is no bound, those tests reach out to this many times the size of x0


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

    `bounds` and linear constraints, in any of SciPy's forms, must describe a bounded set that
    holds `x0`. `options` takes the keywords of `banditfw.minimize`, with `maxfev` and `disp` for
    `budget` and `progress`. Others are ignored with a warning, and `hess` and `hessp` without.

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
    if unknown := [name for name in given if name not in (*_OPTIONS, "hess", "hessp")]:
        message = f"Unknown solver options: {', '.join(unknown)}"
        warnings.warn(message, OptimizeWarning, stacklevel=3)

    def report(result: OptimizeResult) -> None:
        assert callback is not None
        if _parameters(callback) == {"intermediate_result"}:
            callback(intermediate_result=result)
        else:
            callback(result.x)

    # For jac=True, SciPy wraps the function in an object whose method gives the gradient.
    together = jac is not None and getattr(jac, "__self__", None) is fun
    return minimize(
        lambda x: (fun(x, *args), jac(x, *args)) if jac and together else fun(x, *args),
        domain_of(np.asarray(x0, float), bounds, constraints),
        x0=x0,
        jac=together or (jac and (lambda x: jac(x, *args))),
        callback=callback and report,
        **{name: x for name, x in given.items() if name in _OPTIONS},
    )


def _parameters(function: Callable[..., Any]) -> set[str]:
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:  # some built-in functions have none to show
        return set()


def domain_of(x0: Array, bounds: Any, constraints: Any) -> ConvexSet:
    is_many = np.iterable(constraints) and not isinstance(constraints, Mapping)
    listed = list(constraints or ()) if is_many or constraints is None else [constraints]
    low, high = read_bounds(bounds, x0.size, default=(None, None))
    if not listed and not np.isfinite([low, high]).all():
        raise ValueError("the set is unbounded: give finite bounds, or constraints")
    linear = [_linear(f"constraints[{k}]", c, x0, low, high) for k, c in enumerate(listed)]
    blocks = [scipy.sparse.csr_array(c.A, dtype=float).toarray() for c in linear]
    if widths := [block.shape[1] for block in blocks if block.shape[1] != x0.size]:
        raise ValueError(f"the constraints are for {widths[0]} variables, but x0 has {x0.size}")
    least, most = (np.concatenate([[], *(getattr(c, end) for c in linear)]) for end in ("lb", "ub"))
    return simplest_set(low, high, np.vstack([np.empty((0, x0.size)), *blocks]), least, most)


def _linear(name: str, given: Any, x0: Array, low: Array, high: Array) -> LinearConstraint:
    if isinstance(given, LinearConstraint):
        return given
    if isinstance(given, NonlinearConstraint):
        name, fun, least, most = f"{name}, a NonlinearConstraint,", given.fun, given.lb, given.ub
    else:
        checks.instance(name, given, Mapping, "a LinearConstraint or a dictionary")
        if (kind := str(given.get("type")).lower()) not in ("eq", "ineq") or "fun" not in given:
            raise ValueError(f"{name} needs a 'fun', and the 'type' eq or ineq, not {quoted(kind)}")
        name = f"{name}, a dictionary,"
        least = 0.0
        most = 0.0 if kind == "eq" else np.inf

        def fun(x: Array) -> Any:
            return given["fun"](x, *given.get("args", ()))

    rows, offset = _read_off(name, fun, x0, low, high)
    return LinearConstraint(rows, least - offset, most - offset)


def _read_off(
    name: str, fun: Callable[[Array], Any], x0: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Return A and b with fun(x) = A x + b, or refuse a function that has none."""

    def at(x: Array) -> Array:
        with np.errstate(all="ignore"):
            return checks.numbers(name, fun(x.copy())).ravel()

    reach = max(abs(x0).max(), 1.0)
    ends = np.maximum(low, x0 - _FAR * reach), np.minimum(high, x0 + _FAR * reach)
    low = np.maximum(low, x0 - reach)
    high = np.minimum(high, x0 + reach)
    here = at(x0)
    steps = np.where(high - x0 >= x0 - low, high, low) - x0
    rows = np.column_stack([(at(x0 + s) - here) / (s.sum() or 1) for s in np.diag(steps)])
    rng = np.random.default_rng(0)
    scales = np.geomspace(0.1, _FAR, _TESTS // 2).repeat(2)
    signs = np.resize([1, -1], _TESTS)[:, None]
    steps = signs * rng.normal(size=(_TESTS // 2, x0.size)).repeat(2, axis=0)
    points = np.clip(x0 + reach * scales[:, None] * steps, *ends)
    slacks = 1e-9 * (abs(points - x0) + reach) @ (abs(rows) + abs(here)[:, None] / reach).T
    misses = abs(np.array([at(x) for x in points]) - here - (points - x0) @ rows.T)
    if not (misses <= slacks).all():
        raise ValueError(f"{name} is not linear, and scipy_method takes only linear constraints")
    # Without its last bits, a plain sum is seen to be one, and gets the simplex's fast oracle.
    rows = np.vectorize(lambda x: float(f"{x:.13g}"))(rows)
    return rows, here - rows @ x0
