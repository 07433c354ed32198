"""`minimize` as a method of `scipy.optimize.minimize`."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, OptimizeWarning

from banditfw._core.types import Array
from banditfw.search.minimize import minimize
from banditfw.search.scipy_constraints import domain_of

_OPTIONS = set(inspect.signature(minimize).parameters) - {"fun", "domain", "jac", "x0", "callback"}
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
        warnings.warn(
            f"Unknown solver options: {', '.join(unknown)}", OptimizeWarning, stacklevel=3
        )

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
