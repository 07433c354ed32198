"""Race learners over seeds."""

import copy
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from banditfw._core import checks
from banditfw._core.errors import warn
from banditfw._core.progress import progress_bar
from banditfw._core.types import Array, Indices
from banditfw.experiments.parallel import Failure, attempt, run_all
from banditfw.experiments.rates import spaced
from banditfw.online.learner import Learner
from banditfw.sets.domain import Domain
from banditfw.simulation.simulate import Run
from banditfw.simulation.stream import Losses, check_losses
from banditfw.simulation.trace import Comparator

MAX_ROWS = 200  # for each run


class Outcome(NamedTuple):
    totals: Array  # the running loss at the rounds that are kept
    domain: Domain
    fingerprint: str
    n_points: int
    seconds: float
    warnings: list[str]


def compare(
    learners: Mapping[str, Callable[[int], Learner]],
    losses: Losses,
    *,
    seeds: int | Iterable[int],
    workers: int | None = None,
    scheduler: str | None = None,
    noise: float = 0.0,
    progress: bool = False,
) -> pd.DataFrame:
    """Run every learner with every seed on one stream. The numbers do not depend on where.

    A run that fails is named in a warning, and the others are kept. If all fail, it raises
    `ValueError`.

    Args:
        learners: For each name, a function that takes a seed and builds a learner.
        losses: The stream.
        seeds: The seeds, or how many, from 0.
        workers: The number of local processes; by default one for each core. 1 runs in this one.
        scheduler: The address of a Dask scheduler to use instead. It needs `banditfw[dask]`.
        noise: As for `simulate`.
        progress: Show a progress bar.

    Returns:
        A row for each `learner`, `seed` and `round`, at up to 200 rounds, with running totals of
        `loss`, `regret` and `evaluations`. `attrs["seconds"]` has each learner's running times,
        and `attrs["failures"]` the `learner`, `seed` and `error` of each run that failed.

    Examples:
        >>> learners = {"default": lambda seed: bfw.AdaptiveFrankWolfe(bfw.Simplex(2), seed=seed)}
        >>> race = bfw.compare(learners, bfw.LinearLosses([[1, 0]] * 50), seeds=3, workers=1)
        >>> race.query("round == 50")[["learner", "seed", "evaluations"]].values.tolist()
        [['default', 0, 100], ['default', 1, 100], ['default', 2, 100]]
    """
    checks.instance("learners", learners, Mapping, "a mapping from names to functions of a seed")
    for name, build in learners.items():
        checks.function(f"learners[{name!r}]", build)
    check_losses(losses)
    noise = checks.non_negative("noise", noise)
    runs = [(name, seed) for seed in _seeds(seeds) for name in learners]
    if not runs:
        raise ValueError("there is nothing to compare: give a learner and a seed at least")
    rounds = spaced(losses.horizon, MAX_ROWS)
    jobs = [(learners[name], seed, losses, noise, rounds) for name, seed in runs]
    with progress_bar("Racing (a first run compiles)", shown=progress) as show:
        outcomes = dict(zip(runs, run_all(_play, jobs, workers, scheduler, show), strict=True))

    frames, seconds, failures, best = [], dict[str, list[float]](), [], dict[str, Any]()
    for name, seed in sorted(runs, key=lambda run: list(learners).index(run[0])):
        outcome = outcomes[name, seed]
        if not isinstance(outcome, Failure) and outcome.fingerprint not in best:
            best[outcome.fingerprint] = attempt(_best_totals, losses, outcome.domain, rounds)
        least = outcome if isinstance(outcome, Failure) else best[outcome.fingerprint]
        if isinstance(least, Failure):
            failures.append({"learner": name, "seed": seed, "error": str(least)})
            continue
        for message in outcome.warnings:
            warn(f"{name}, seed {seed}: {message}")
        labels = {"learner": [name] * rounds.size, "seed": seed, "round": rounds}
        frame = pd.DataFrame(labels | {"loss": outcome.totals, "regret": outcome.totals - least})
        frames.append(frame.assign(evaluations=rounds * outcome.n_points))
        seconds.setdefault(name, []).append(outcome.seconds)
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


def _play(
    build: Callable[[int], Learner], seed: int, losses: Losses, noise: float, rounds: Indices
) -> Outcome:
    # A threaded sum depends on the number of threads in its last bits, and runs amplify that.
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        # A copy, so that a learner that is handed out twice plays as it would in two processes.
        run = Run(copy.deepcopy(build(seed)), losses, noise, seed)
        run.finish()
    learner, messages = run.learner, [str(w.message) for w in caught if w.category is UserWarning]
    totals = run.losses.cumsum()[rounds - 1]
    n_points = learner._prober.estimator.n_points
    return Outcome(
        totals, learner._domain, _fingerprint(learner._domain), n_points, run.seconds, messages
    )


def _best_totals(losses: Losses, domain: Domain, rounds: Indices) -> Array:
    return Comparator(losses._on(domain), domain).losses.cumsum()[rounds - 1]


def _fingerprint(domain: Domain) -> str:
    """Tell equal sets, which share their best fixed point, after they have crossed processes.

    A user's oracle is known by its answers.
    """
    rng = np.random.default_rng(0)
    directions = (rng.normal(size=domain.shape) for _ in range(64))
    settings = [
        [*map(domain.lmo, directions), domain._landmarks()] if callable(x) else x
        for x in domain._settings.values()
    ]
    return joblib.hash((type(domain).__name__, settings))
