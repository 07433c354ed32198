"""SciPy's bounds and constraints, as a set."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse
from scipy.optimize import LinearConstraint, NonlinearConstraint

from banditfw._core import checks
from banditfw._core.messages import quoted
from banditfw._core.types import Array
from banditfw.sets.domain import ConvexSet
from banditfw.sets.polytope import read_bounds, simplest_set

_TESTS = 60  # points, near and far, at which a function must agree with the rows read off it
_FAR = 1e9  # times the size of x0, where there is no bound


def domain_of(x0: Array, bounds: Any, constraints: Any) -> ConvexSet:
    is_many = constraints is None or (
        not isinstance(constraints, Mapping) and np.iterable(constraints)
    )
    listed = list(constraints or ()) if is_many else [constraints]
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
        name, least, most = f"{name}, a dictionary,", 0.0, 0.0 if kind == "eq" else np.inf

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
    low, high = np.maximum(low, x0 - reach), np.minimum(high, x0 + reach)
    here, steps = at(x0), np.where(high - x0 >= x0 - low, high, low) - x0
    rows = np.column_stack([(at(x0 + s) - here) / (s.sum() or 1) for s in np.diag(steps)])
    rng, scales = np.random.default_rng(0), np.geomspace(0.1, _FAR, _TESTS // 2).repeat(2)
    steps = (
        rng.normal(size=(_TESTS // 2, x0.size)).repeat(2, axis=0)
        * np.resize([1, -1], _TESTS)[:, None]
    )
    points = np.clip(x0 + reach * scales[:, None] * steps, *ends)
    slacks = 1e-9 * (abs(points - x0) + reach) @ (abs(rows) + abs(here)[:, None] / reach).T
    misses = abs(np.array([at(x) for x in points]) - here - (points - x0) @ rows.T)
    if not (misses <= slacks).all():
        raise ValueError(f"{name} is not linear, and scipy_method takes only linear constraints")
    # Without its last bits, a plain sum is seen to be one, and gets the simplex's fast oracle.
    rows = np.vectorize(lambda x: float(f"{x:.13g}"))(rows)
    return rows, here - rows @ x0
