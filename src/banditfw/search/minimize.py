"""Minimise a function in one call, or as a method of `scipy.optimize.minimize`."""

import inspect
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.optimize import LinearConstraint, NonlinearConstraint, OptimizeResult, OptimizeWarning

from banditfw._core import checks
from banditfw._core.messages import progress_bar, quoted
from banditfw._core.settings import takes_fields_of
from banditfw._core.types import Array, Seed
from banditfw.search.campaign import Campaign
from banditfw.search.local.gradient import GradientSearch
from banditfw.search.problem.options import Options, check_options
from banditfw.search.problem.outcomes import read_result, require_complete
from banditfw.search.problem.problem import Problem
from banditfw.search.result import STOPPED, result_of
from banditfw.search.space.space import Space
from banditfw.search.trials import TrialRecord
from banditfw.sets.domain import ConvexSet
from banditfw.sets.polytope import read_bounds, simplest_set

_ROWS_PER_TRIAL = 50  # past this many results, one more changes little, so trials come in groups
Callback = Callable[[OptimizeResult], Any]
_SYNONYMS = {"maxfev": "budget", "disp": "progress"}
_TESTS = 60  # a constraint's function is tested for linearity at this many points, near and far
_FAR = 1e9  # where there is no bound, those tests reach out to this many times the size of x0


@takes_fields_of(Options)
def minimize(
    fun: Callable[[Any], Any],
    domain: ConvexSet | Space,
    *,
    jac: Callable[[Array], ArrayLike] | bool | None = None,
    seed: Seed = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
    **options: Any,
) -> OptimizeResult:
    """Find the best point of a set, and call `fun` at feasible points only.

    Args:
        fun: The loss. NaN or infinity marks a failed trial; an exception comes through unchanged.
            With `limits` or several `goals`, it returns a mapping of the outcomes. `x` is then the
            balanced setting, and `fun` and `readings` are of the first goal.
        domain: A set or a `Space`.
        jac: The gradient, or True if `fun` returns the loss and the gradient. The result then has
            a duality `gap`. The method is projected L-BFGS on a box, a simplex or an l1 ball, and
            else Frank-Wolfe with corrective steps. The loss must be finite at the start. At any
            other point, a `LinAlgError` marks a failed trial too.
        seed: What `numpy.random.default_rng` takes.
        callback: Gets the result so far after each batch or step. To stop the run, it returns
            True or raises `StopIteration`.
        workers: Evaluate in this many joblib processes; -1 takes all cores. The model starts
            a trial whenever one ends, so its path then depends on their timing.
        progress: Show a progress bar.
        **options: Those of `Optimizer`, such as `budget`, `x0` and `maximize`. The `noise` is
            found out unless it is given. With `jac`, the `budget` counts the calls of both
            functions and is at least 20,000 by default, and the run stops once the duality gap
            is under `tol`, 1e-8 by default, of both the first gap and the loss.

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
            descent = _with_gradient(fun, jac, domain, check_options(options))
            return _follow(descent.run(), descent.result, callback, show)
        campaign = Campaign(Problem.new(domain, options, seed, by_hand=False))
        with closing(_run(campaign, fun, checks.workers(workers))) as shares:
            return _follow(shares, lambda: result_of(campaign), callback, show)


def _with_gradient(fun: Any, jac: Any, domain: Any, options: Options) -> GradientSearch:
    is_noisy = options.noise and not isinstance(options.noise, str)
    if is_noisy or options.drifting or options.max_step is not None:
        raise ValueError("noise, drifting and max_step are for values: leave jac out")
    named = options.limits or options.outcomes or options.goals or options.formulas
    needs_values = named or options.total is not None
    if isinstance(domain, Space) or options.method == "model" or needs_values:
        raise ValueError(
            "a Space, the model, goals, limits and a total are for values: leave jac out"
        )
    return GradientSearch(fun, jac, domain, options)


def _run(
    campaign: Campaign, fun: Callable[[Any], Any], workers: int | None
) -> Generator[float, None, None]:
    """Yield the share of the budget that is spent, whenever the rule has learnt something."""
    from joblib import Parallel, delayed, effective_n_jobs

    problem, trials, n_workers = campaign.problem, campaign.trials, effective_n_jobs(workers)
    # Tasks that travel together share a copy of `fun`, and would advance its random numbers.
    with Parallel(workers, max_nbytes=None, batch_size=1) as parallel:
        while campaign.method != "model" or workers is None or n_workers == 1:
            by_model = campaign.method == "model"
            rows = campaign.ask(1 + trials.n_run // _ROWS_PER_TRIAL if by_model else problem.budget)
            if not rows:
                return
            points = (problem.layout.point(row.point) for row in rows)
            values = [*map(fun, points)] if workers is None else parallel(map(delayed(fun), points))
            for row, value in zip(rows, values, strict=True):
                _enter(campaign, row, value)
            yield trials.n_run / problem.budget
    yield from _stream(campaign, fun, n_workers)


def _stream(campaign: Campaign, fun: Callable[[Any], Any], n_workers: int) -> Iterator[float]:
    """Start a trial whenever one ends."""
    from joblib.externals.loky import ProcessPoolExecutor

    pool, problem = ProcessPoolExecutor(n_workers), campaign.problem
    running: dict[Future[Any], TrialRecord] = {}
    try:
        while True:
            for row in campaign.ask(n_workers - len(running)):
                running[pool.submit(fun, problem.layout.point(row.point))] = row
            if not running:
                return
            for ended in wait(running, return_when=FIRST_COMPLETED).done:
                _enter(campaign, running.pop(ended), ended.result())
            yield campaign.trials.n_run / problem.budget
    finally:
        pool.shutdown(kill_workers=True)


def _enter(campaign: Campaign, row: TrialRecord, value: Any) -> None:
    told = read_result(campaign.problem.outcomes, value, "the loss")
    require_complete(campaign.problem.outcomes, told, campaign.limited_outcomes(row.id))
    campaign.tell(row, told, None, None)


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
            message = "the callback raised StopIteration"
            stopped.update(success=False, status=STOPPED, message=message)
            return stopped
    return result()


_OPTIONS = set(inspect.signature(minimize).parameters) - {"fun", "domain", "jac", "x0", "callback"}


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
