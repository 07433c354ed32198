"""Race learners over seeds, in processes whose failures do not spread."""

import contextlib
import copy
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from banditfw._core import checks
from banditfw._core.messages import progress_bar, warn
from banditfw._core.tickets import Asker
from banditfw._core.types import Array, Indices
from banditfw.research.comparator import comparator_of
from banditfw.research.simulate import spaced, start_run
from banditfw.research.streams.stream import Stream, bind_stream, checked_stream
from banditfw.sets.domain import ConvexSet, checked_set
from banditfw.sets.product_set import ProductSet

MAX_ROWS = 200  # for each run
COSTS = "evaluations", "seconds", "oracle_calls"
Builder = Callable[[int], Any]
_CONNECT_SECONDS = 10


class Outcome(NamedTuple):
    totals: Array  # the running loss at the rounds that are kept
    domain: ConvexSet
    fingerprint: str
    evaluations: Indices
    seconds: Array
    oracle_calls: Indices
    total_seconds: float
    warnings: list[str]


def compare(
    learners: Mapping[str, Builder],
    losses: Stream | Callable[[int], Stream],
    *,
    seeds: int | Iterable[int],
    workers: int | None = None,
    scheduler: str | None = None,
    noise: float = 0.0,
    progress: bool = False,
    rounds: str | Sequence[int] = "even",
    domain: ConvexSet | None = None,
) -> pd.DataFrame:
    """Run every learner with every seed on a stream. Only the seconds depend on where.

    A run that fails is named in a warning, and the others are kept. If all fail, it raises
    `ValueError`.

    Args:
        learners: For each name, a function that takes a seed and builds a learner, or anything
            else that `simulate` takes.
        losses: The stream, or a function that draws one from each seed.
        seeds: The seeds, or how many, from 0.
        workers: The number of local processes; by default one for each core. 1 runs in this one.
        scheduler: The address of a Dask scheduler to use instead. It needs `banditfw[dask]`.
        noise: As for `simulate`.
        progress: Show a progress bar.
        rounds: Which rounds get a row: up to 200 that are "even" or "log" in their spacing, or
            those in a list, which count from 1.
        domain: The set of the learners that have no attribute `domain`; by default the others'.

    Returns:
        A row for each `learner`, `seed` and `round`, with running totals of `loss`, `regret`,
        `evaluations`, `seconds` and `oracle_calls`. The seconds include reading the losses, but no
        compiling. `ProjectedGradient`'s projection counts as an oracle call.
        `attrs["seconds"]` has each learner's whole running times, and
        `attrs["failures"]` the `learner`, `seed` and `error` of each run that failed.

    Examples:
        >>> learners = {"default": lambda seed: bfw.AdaptiveFrankWolfe(bfw.Simplex(2), seed=seed)}
        >>> race = bfw.compare(learners, bfw.LinearLosses([[1, 0]] * 50), seeds=3, workers=1)
        >>> race.query("round == 50")[["learner", "seed", "evaluations"]].values.tolist()
        [['default', 0, 100], ['default', 1, 100], ['default', 2, 100]]
    """
    checks.instance("learners", learners, Mapping, "a mapping from names to functions of a seed")
    for name, build in learners.items():
        checks.function(f"learners[{name!r}]", build)
    noise, seeds = checks.non_negative("noise", noise), _seeds(seeds)
    runs = [(name, seed) for seed in seeds for name in learners]
    if not runs:
        raise ValueError("there is nothing to compare: give a learner and a seed at least")
    streams = {
        seed: losses(seed) if callable(losses) and not isinstance(losses, Stream) else losses
        for seed in seeds
    }
    for stream in streams.values():
        checked_stream(stream)
    kept = {seed: _rounds(rounds, stream.horizon) for seed, stream in streams.items()}
    jobs = [
        ([learners[name], *learners.values()], seed, streams[seed], domain, noise, kept[seed])
        for name, seed in runs
    ]
    with progress_bar("Racing (a first run compiles)", shown=progress) as show:
        outcomes = dict(zip(runs, run_all(_play, jobs, workers, scheduler, show), strict=True))

    frames = []
    seconds = dict[str, list[float]]()
    failures = []
    best = dict[Any, Any]()
    for name, seed in sorted(runs, key=lambda run: list(learners).index(run[0])):
        least = outcome = outcomes[name, seed]
        if not isinstance(outcome, Failure):
            key = outcome.fingerprint, id(streams[seed])
            if key not in best:
                best[key] = attempt(_best_totals, streams[seed], outcome.domain, kept[seed])
            least = best[key]
        if isinstance(least, Failure):
            failures.append({"learner": name, "seed": seed, "error": str(least)})
            continue
        for message in outcome.warnings:
            warn(f"{name}, seed {seed}: {message}")
        labels = {"learner": [name] * kept[seed].size, "seed": seed, "round": kept[seed]}
        frame = pd.DataFrame(labels | {"loss": outcome.totals, "regret": outcome.totals - least})
        frames.append(frame.assign(**{name: getattr(outcome, name) for name in COSTS}))
        seconds.setdefault(name, []).append(outcome.total_seconds)
    if not frames:
        raise ValueError("every run failed; {learner}, seed {seed}: {error}".format(**failures[0]))
    for failure in failures:
        warn("{learner}, seed {seed} failed and is left out: {error}".format(**failure))
    race = pd.concat(frames, ignore_index=True)
    race.attrs.update(seconds=seconds, failures=failures)
    return race


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(checks.count("seeds", seeds)))
    return list(dict.fromkeys(checks.count("each seed", seed, least=0) for seed in seeds))


def _rounds(wanted: Any, horizon: int) -> Indices:
    if isinstance(wanted, str):
        if wanted not in ("even", "log"):
            raise ValueError(f"rounds must be 'even', 'log' or a list of rounds, not {wanted!r}")
        return spaced(horizon, MAX_ROWS, log=wanted == "log")
    listed = np.unique([checks.count("each of rounds", x) for x in np.ravel(wanted).tolist()])
    if not listed.size or listed[-1] > horizon:
        raise ValueError(f"rounds must name rounds from 1 to the horizon of {horizon}")
    return listed


def _play(
    learners: Sequence[Builder],
    seed: int,
    losses: Stream,
    domain: ConvexSet | None,
    noise: float,
    rounds: Indices,
) -> Outcome:
    """Run the first learner. The others tell its set, if nothing else does."""
    # A threaded sum depends on the number of threads in its last bits, and runs amplify that.
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        learner = learners[0](seed)
        if isinstance(learner, Asker):  # one that is handed out twice plays as in two processes
            learner = copy.deepcopy(learner)
        if domain is None and not isinstance(getattr(learner, "domain", None), ConvexSet):
            domain = _common_domain(build(seed) for build in learners[1:])
        run = start_run(learner, losses, domain, noise, seed, keep_points=False)
        seconds, calls = run.finish(rounds.tolist())
    messages = [str(w.message) for w in caught if w.category is UserWarning]
    totals, evaluations = (x.cumsum()[rounds - 1] for x in (run.losses, run.evaluations))
    domain = run.domain
    return Outcome(
        totals, domain, _fingerprint(domain), evaluations, seconds, calls, run.seconds, messages
    )


def _common_domain(learners: Iterable[Any]) -> ConvexSet | None:
    found = (getattr(learner, "domain", None) for learner in learners)
    distinct = {_fingerprint(x): x for x in found if isinstance(x, ConvexSet)}
    return distinct.popitem()[1] if len(distinct) == 1 else None


def _best_totals(losses: Stream, domain: ConvexSet, rounds: Indices) -> Array:
    return comparator_of(bind_stream(losses, domain), domain).losses.cumsum()[rounds - 1]


def _fingerprint(domain: ConvexSet) -> str:
    """Tell equal sets, which share their best fixed point, after they have crossed processes.

    A user's oracle is known by its answers.
    """
    settings = checked_set(domain)._settings
    if isinstance(domain, ProductSet):
        settings = {"parts": [*map(_fingerprint, domain._parts)]}
    elif any(map(callable, settings.values())):
        directions = np.random.default_rng(0).normal(size=(64, math.prod(domain.shape)))
        settings = {"answers": [*map(domain._flat_lmo, directions), domain._fingerprint()]}
    return joblib.hash((type(domain).__name__, settings))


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
