"""Run jobs through joblib, so that one that fails does not take the others with it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any, NamedTuple

import joblib

from banditfw._core import checks

_CONNECT_SECONDS = 10


class Failure(NamedTuple):
    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


def run_all(
    function: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    workers: int | None,
    scheduler: str | None,
    show: Callable[[float], None],
) -> list[Any]:
    """Return each job's result, or its `Failure`, in the jobs' order."""
    if workers is not None and scheduler is not None:
        raise ValueError("workers are local processes, and a scheduler has its own: give one")
    results: dict[int, Any] = {}

    def collect(numbers: Sequence[int]) -> None:
        # Large arrays are shared through files, which a worker may write to without effect. joblib
        # waits up to a second to delete those, so arrays of a middling size are sent instead.
        parallel = joblib.Parallel(
            n_jobs, return_as="generator_unordered", mmap_mode="c", max_nbytes="16M"
        )
        for number, result in parallel(joblib.delayed(_try)(function, n, jobs[n]) for n in numbers):
            results[number] = result
            show(len(results) / len(jobs))

    with _cluster(scheduler) as deaths:
        n_jobs = checks.workers(workers) or -1
        if scheduler is None:
            n_jobs = min(joblib.effective_n_jobs(n_jobs), len(jobs))
        with contextlib.suppress(*deaths):
            collect(range(len(jobs)))
        for number in sorted(set(range(len(jobs))) - results.keys()):  # alone, to find the culprit
            try:
                collect([number])
            except deaths as error:
                results[number] = Failure(type(error).__name__, "its process died")
    return [results[number] for number in range(len(jobs))]


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:  # as text, since not every exception survives pickling
        return Failure(type(error).__name__, str(error))


def _try(function: Callable[..., Any], number: int, job: tuple[Any, ...]) -> tuple[int, Any]:
    return number, attempt(function, *job)


@contextlib.contextmanager
def _cluster(scheduler: str | None) -> Iterator[tuple[type[Exception], ...]]:
    """Point joblib at the scheduler, if any. Yield the errors by which a worker's death shows."""
    if scheduler is None:
        yield (BrokenExecutor,)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'banditfw[dask]'") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise ConnectionError(f"no Dask scheduler answers at {scheduler}") from None
    with client, joblib.parallel_config(backend="dask", client=client):
        yield (KilledWorker,)
