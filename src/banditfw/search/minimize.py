"""Minimise a function in one call."""

from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.display import progress_bar
from banditfw._core.types import Array, Seed
from banditfw.search.driver import Driver
from banditfw.search.result import STOPPED
from banditfw.search.setup import check_noise
from banditfw.search.space.space import Space
from banditfw.search.with_gradient import GradientSearch
from banditfw.sets.domain import ConvexSet
from banditfw.sets.view import SetView

Callback = Callable[[OptimizeResult], Any]


def minimize(
    fun: Callable[[Any], Any],
    domain: ConvexSet | Space,
    *,
    budget: int | None = None,
    jac: Callable[[Array], ArrayLike] | bool | None = None,
    x0: Any = None,
    noise: str | float = "auto",
    drifting: bool = False,
    max_step: float | None = None,
    tol: float | None = None,
    method: str = "auto",
    maximize: bool = False,
    limits: Iterable[str] = (),
    seed: Seed = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> OptimizeResult:
    """Find the best point of a set, and call `fun` at feasible points only.

    Args:
        fun: The loss. NaN or infinity marks a failed trial; an exception comes through unchanged.
            With `limits`, it returns a mapping with "value" and their outcomes.
        domain: A set or a `Space`.
        budget: The most calls of `fun` and `jac` together. The default is as for `Optimizer`,
            and at least 20,000 with `jac`.
        jac: The gradient, or True if `fun` returns the loss and the gradient. The method is then
            Frank-Wolfe with corrective steps, at any size, and the result has a duality `gap`.
        x0: Where to start; by default the centre.
        noise: As for `Optimizer`.
        drifting: As for `Optimizer`.
        max_step: As for `Optimizer`.
        tol: As for `Optimizer`. With `jac`, stop once the duality gap is under this share both of
            the first gap and of the loss; 1e-8 by default.
        method: As for `Optimizer`.
        maximize: Look for the highest value. The result keeps the sign of `fun`.
        limits: As for `Optimizer`.
        seed: What `numpy.random.default_rng` takes.
        callback: Gets the result so far after each batch or step. To stop the run, it returns
            True or raises `StopIteration`.
        workers: Evaluate in this many joblib processes; -1 takes all cores. The model starts
            a trial whenever one ends, so its path then depends on their timing.
        progress: Show a progress bar.

    Returns:
        SciPy's result, with `x`, `fun`, `nfev`, `success` and `message`. `fun` is the mean of the
        last readings at `x`, or NaN if there are none. Without `jac` it also has `nfail`, the
        `noise` that was assumed or found, the `method` that ran, and all the `readings`.
        `success` means that the loss responded, and that an exact descent converged. Under noise
        nothing tests convergence, and the `message` says that the budget is spent.

    Examples:
        >>> def loss(shares):
        ...     return -np.log(shares) @ [5, 3, 2]
        >>> bfw.minimize(loss, bfw.Simplex(3, upper=0.4), seed=0).x.round(4)
        array([0.4 , 0.36, 0.24])
    """
    checks.function("fun", fun)
    if callback is not None:
        checks.function("callback", callback)
    with progress_bar("Minimising", shown=progress) as show:
        if jac is not None and jac is not False:
            if check_noise(noise) or drifting or max_step is not None:
                raise ValueError("noise, drifting and max_step are for values: leave jac out")
            if isinstance(domain, Space) or method == "model" or limits:
                raise ValueError("a Space, the model and limits are for values: leave jac out")
            descent = GradientSearch(
                fun, jac, SetView(domain), x0, budget, tol, maximize=bool(maximize)
            )
            return _follow(descent.run(), descent.result, callback, show)
        driver = Driver(
            domain,
            budget=budget,
            x0=x0,
            noise=noise,
            drifting=drifting,
            max_step=max_step,
            tol=tol,
            method=method,
            maximize=maximize,
            limits=limits,
            seed=seed,
        )
        with closing(driver.run(fun, checks.workers(workers))) as shares:
            return _follow(shares, driver.result, callback, show)


def _follow(
    shares: Iterable[float],
    result: Callable[[], OptimizeResult],
    callback: Callback | None,
    show: Callable[[float], None],
) -> OptimizeResult:
    for share in shares:
        show(share)
        try:
            if callback and callback(result()):
                break
        except StopIteration:
            stopped = result()
            stopped.update(
                success=False, status=STOPPED, message="the callback raised StopIteration"
            )
            return stopped
    return result()
