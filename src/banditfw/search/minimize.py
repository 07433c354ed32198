"""Minimise a function in one call."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import Any

from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.display import progress_bar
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

_ROWS_PER_TRIAL = 50  # past this many results, one more changes little, so trials come in groups

Callback = Callable[[OptimizeResult], Any]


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
        jac: The gradient, or True if `fun` returns the loss and the gradient. The method is then
            Frank-Wolfe with corrective steps, at any size, and the result has a duality `gap`.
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
