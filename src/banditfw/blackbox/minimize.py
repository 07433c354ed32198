"""Minimise a function in one call."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.progress import progress_bar
from banditfw._core.types import Array, Seed
from banditfw.blackbox.optimizer import MAX_SIZE, Optimizer, check_noise
from banditfw.blackbox.with_gradient import Descent
from banditfw.sets.domain import Domain, check_domain

Callback = Callable[[OptimizeResult], Any]


def minimize(
    fun: Callable[[Array], Any],
    domain: Domain,
    *,
    budget: int | None = None,
    jac: Callable[[Array], ArrayLike] | bool | None = None,
    x0: ArrayLike | None = None,
    noise: str | float = "auto",
    drifting: bool = False,
    max_step: float | None = None,
    tol: float | None = None,
    seed: Seed = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> OptimizeResult:
    """Find the best point of a set, and call `fun` at feasible points only.

    Args:
        fun: The loss. NaN or infinity marks a failed trial; an exception comes through unchanged.
        domain: The feasible set.
        budget: The most calls of `fun` and `jac` together. The default is 200 for each free
            coordinate, and at least 20,000 with `jac`.
        jac: The gradient, or True if `fun` returns the loss and the gradient. The method is then
            blended pairwise Frank-Wolfe, at any size, and the result has a duality `gap`.
        x0: Where to start; by default the centre.
        noise: As for `Optimizer`.
        drifting: As for `Optimizer`.
        max_step: As for `Optimizer`.
        tol: As for `Optimizer`. With `jac`, stop at this share of the first duality gap; 1e-8 by
            default.
        seed: What `numpy.random.default_rng` takes.
        callback: Gets the result so far after each batch or step. To stop the run, it returns
            True or raises `StopIteration`.
        workers: Evaluate each batch in this many joblib processes; -1 takes all cores.
        progress: Show a progress bar.

    Returns:
        SciPy's result, with `x`, `fun`, `nfev`, `success` and `message`. `fun` is the mean of the
        last readings at `x`, or NaN if there are none. Without `jac` it also has `nfail`, the
        `noise` that was assumed or found, and all the `readings`.

    Examples:
        >>> def loss(shares):
        ...     return -np.log(shares) @ [5, 3, 2]
        >>> bfw.minimize(loss, bfw.Simplex(3, upper=0.4), seed=0).x.round(4)
        array([0.4 , 0.36, 0.24])
    """
    checks.function("fun", fun)
    check_domain(domain)
    if callback is not None:
        checks.function("callback", callback)
    with progress_bar("Minimising", shown=progress) as show:
        if jac is not None and jac is not False:
            if check_noise(noise) or drifting or max_step is not None:
                raise ValueError("noise, drifting and max_step are for values: leave jac out")
            return _descend(Descent(fun, jac, domain, x0, budget, tol), callback, show)
        optimizer = Optimizer(
            domain,
            budget=budget,
            x0=x0,
            noise=noise,
            drifting=drifting,
            max_step=max_step,
            tol=tol,
            seed=seed,
        )
        return _search(optimizer, fun, workers, callback, show)


def _descend(
    descent: Descent, callback: Callback | None, show: Callable[[float], None]
) -> OptimizeResult:
    while descent.step() and not (callback and _stops(callback, descent.result(final=False))):
        show(descent.n_gradients / descent.budget)
    return descent.result(final=True)


def _search(
    optimizer: Optimizer,
    fun: Callable[[Array], Any],
    workers: int | None,
    callback: Callback | None,
    show: Callable[[float], None],
) -> OptimizeResult:
    from joblib import Parallel, delayed

    # Tasks that travel together share a copy of `fun`, and would advance its random numbers.
    with Parallel(checks.workers(workers), max_nbytes=None, batch_size=1) as parallel:
        while trials := optimizer.ask_many(MAX_SIZE + 1):
            if workers is None:
                values = [fun(trial.x) for trial in trials]
            else:
                values = parallel([delayed(fun)(trial.x) for trial in trials])
            for trial, value in zip(trials, values, strict=True):
                optimizer.tell(trial, checks.real("the loss", value))
            show(trials[-1].id / optimizer._setup.budget)
            if callback and _stops(callback, optimizer.result()):
                break
    return optimizer.result()


def _stops(callback: Callback, result: OptimizeResult) -> bool:
    try:
        return bool(callback(result))
    except StopIteration:
        return True
