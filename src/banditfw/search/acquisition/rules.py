"""The parts that choose a batch: design, reruns, Thompson shares, controls and acquisition."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array, Indices, Mask
from banditfw.search import tuning
from banditfw.search.acquisition.batch import MAX_BATCH, Batch
from banditfw.search.acquisition.design import InitialDesign
from banditfw.search.acquisition.function import Acquisition
from banditfw.search.model.posterior import MIN_ROWS
from banditfw.search.model.prediction import loss_draws
from banditfw.search.problem.goals import Goal
from banditfw.search.trials import MAX_ROWS

_LEAST_DRAWS = 4096  # posterior draws, for each setting's probability of being the best


def choose_batch(batch: Batch) -> Iterator[Array | None]:
    """Yield one trial after another, or None once none is left. The caller adds each to `batch`."""
    yield from _initial_design(batch)
    hits = np.concatenate([np.empty(0, int), *(_hits(batch, goal) for goal in batch.goals)])
    # A stroke of luck and a narrow peak look alike until the setting is run again.
    for point in batch.posterior.points[hits]:
        if batch.repeats.count(point) < 2 and batch.allows(point):
            yield point
    acquisition = _acquisition(batch)
    # Every other trial explores. Counting from the table's length keeps that so across batches.
    for count in itertools.count(batch.n_earlier):
        if _outnumbers_list(batch):
            yield from _thompson_shares(batch)
        elif _is_control_due(batch):
            yield batch.problem.start
        else:
            yield _best_point(batch, acquisition, explores=count % 2 == 1)


def _initial_design(batch: Batch) -> Iterator[Array | None]:
    """Continue the design from all that was tried. The current setting comes first."""
    problem, shared, design = batch.problem, batch.problem.per_batch, None
    size = min(tuning.BATCH.design_size, max(problem.budget // 3, MIN_ROWS))

    def design_of(size: int, spread: Mask) -> InitialDesign:
        return InitialDesign(batch.region, problem.layout.ranges, size, problem.entropy, spread)

    def first_new(ranked: Array) -> Array | None:
        points = np.vstack([problem.start[None][: batch.allows_current], ranked, batch.region.pool])
        return batch.repeats.first_allowed(points, fresh=True)

    while _needs_design(batch, size):
        taken = np.vstack([batch.posterior.points, batch.discarded, *batch.pending])[-MAX_ROWS:]
        if not batch.has_shared_values:
            # Each level of a shared variable takes a whole batch, so the design has few of them.
            ranked = design_of(MIN_ROWS, shared).ranked(np.unique(taken * shared, axis=0))
            batch.fix_shared(first_new(ranked))
        design = design or design_of(size, ~shared)
        yield first_new(design.ranked(taken))


def _needs_design(batch: Batch, size: int) -> bool:
    """Tell whether the design is incomplete, or the results cannot yet guide a search."""
    posterior, n_told = batch.posterior, int(batch.posterior.told.sum())
    if n_told + len(batch.pending) < size or n_told < MIN_ROWS:
        return True
    readings = (posterior.readings(goal.outcome) for goal in batch.goals)
    are_all_tied = all(np.nanmin(values) == np.nanmax(values) for values in readings)
    return not posterior.known_goals or (are_all_tied and not posterior.feasibilities)


def _hits(batch: Batch, goal: Goal) -> Indices:
    """Return the rows that were run once, and read far better than the others predict anywhere."""
    posterior, model = batch.posterior, batch.posterior.model(goal.outcome)
    readings = posterior.readings(goal.outcome)
    rows, (errors, sds) = np.flatnonzero(np.isfinite(readings)), model.left_out()
    predicted = model.output_warp.inverse(model.output_warp(model.readings.values) - errors)
    losses = goal.losses(readings[rows])
    is_surprising = abs(errors) > tuning.GP.outlier_sd * sds
    is_hit = is_surprising & (losses < goal.losses(goal.sign * predicted).min())
    rows = rows[is_hit][np.argsort(losses[is_hit])]
    if posterior.exact or not rows.size:
        return rows[:0]
    is_alone = posterior.count_at(posterior.points[rows], posterior.told) == 1
    return rows[is_alone & posterior.told_within(batch.whole)[rows]]


def _outnumbers_list(batch: Batch) -> bool:
    """Tell whether a batch of noisy runs is so large that it has to repeat a short list."""
    region, most = batch.region, min(len(batch.pending), MAX_BATCH)
    is_short = batch.has_shared_values and region.listed and len(region.pool) <= most
    return is_short and batch.repeats.repeats_freely


def _thompson_shares(batch: Batch) -> Iterator[Array]:
    """Share the rest of a batch among the settings, by the probability that each is the best."""
    posterior, settings, rng = batch.posterior, batch.region.pool, np.random.default_rng(0)
    scaled = posterior.scaler.transform(settings)
    feasible = np.prod([x.probability(scaled) for x in posterior.feasibilities], axis=0)
    draws = [loss_draws(posterior, goal, settings) for goal in posterior.known_goals]
    losses = _scalarised(draws, rng)
    is_feasible = rng.random(losses.shape) < feasible
    winners = np.where(is_feasible, losses, np.inf).argmin(axis=1)[is_feasible.any(axis=1)]
    wins = np.bincount(winners, minlength=len(settings)) + 1e-9
    counts = np.array([(setting == batch.pending).all(axis=1).sum() for setting in settings])
    while True:
        furthest_behind = (wins / wins.sum() * (counts.sum() + 1) - counts).argmax()
        counts[furthest_behind] += 1
        yield settings[furthest_behind]


def _scalarised(draws: list[Array], rng: Generator) -> Array:
    """Join the goals by a Chebyshev scalarisation, with other weights in each draw."""
    n = max(*map(len, draws), _LEAST_DRAWS)
    losses = np.array([x[rng.integers(len(x), size=n)] for x in draws])
    widths = np.ptp(losses, 2, keepdims=True) + 1e-300
    shares = (losses - losses.min(axis=2, keepdims=True)) / widths
    weighted = shares * rng.dirichlet(np.ones(len(draws)), n).T[..., None]
    return weighted.max(axis=0) + 1e-9 * rng.random(losses.shape[1:])


def _is_control_due(batch: Batch) -> bool:
    """Running the current setting again and again separates a drift from progress."""
    if not batch.allows_current:
        return False
    current, gap = batch.problem.start, tuning.BATCH.control_every
    if not batch.repeats.count(current):
        return bool(batch.pending)
    recent = batch.asked[-max(gap, len(batch.asked) // 4) :]
    is_due = len(recent) >= gap and not (current == recent).all(axis=1).any()
    return is_due and batch.repeats.repeats_freely and batch.repeats.is_free(current)


def _acquisition(batch: Batch) -> Acquisition:
    posterior = batch.posterior
    rng = np.random.default_rng([batch.problem.entropy, batch.n_earlier, len(batch.pending)])
    unobservable = np.vstack([posterior.points[posterior.unanswered], batch.discarded])[-MAX_ROWS:]
    return Acquisition(posterior, posterior.goal_models(), batch.whole, unobservable, rng)


def _best_point(batch: Batch, acquisition: Acquisition, *, explores: bool) -> Array | None:
    acquisition.narrow(batch.region)
    ranked = acquisition.ranked(batch.pending, explores=explores)
    # Trials that exploit would repeat the front's own settings, and so never extend it.
    is_fresh = not explores and len(batch.posterior.known_goals) > 1
    return batch.repeats.first_allowed(ranked, fresh=is_fresh)
