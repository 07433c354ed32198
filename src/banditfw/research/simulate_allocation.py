"""Run an allocator on arms whose distributions are known."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import Kernel
from banditfw._core.types import Array, Indices, Seed
from banditfw.bandits.objectives.objective import Truth
from banditfw.bandits.rules import ArmRule, draw_arm, learn_value
from banditfw.bandits.ucb import Allocator

_BUFFERED = 2**21  # values drawn ahead, over all arms
_CELLS = 2**18  # the most counts that are held at once, while the gaps are worked out
_BLOCK = 2**16  # draws between chances for Ctrl-C


class Source:
    """A frozen distribution, or an array to resample."""

    def __init__(self, name: str, given: Any) -> None:
        self.name = name
        self.given = given if hasattr(given, "rvs") else checks.vector(name, given)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        if isinstance(self.given, np.ndarray):
            return rng.choice(self.given, size)
        return checks.finite_array(self.name, self.given.rvs(size=size, random_state=rng), (size,))


class AllocationTrace:
    """What `simulate_allocation` returns.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(2), noise_scale=1)
        >>> trace = bfw.simulate_allocation(allocator, [[0.0], [1.0]], horizon=4)
        >>> trace.arms, trace.errors.round(2)
        (array([0, 1, 0, 0]), array([0.  , 0.5 , 0.33, 0.25]))
    """

    arms: Indices
    """The arm of each draw."""
    counts: Indices
    """The allocator's counts at the end."""

    def __init__(self, arms: Indices, allocator: Allocator, sources: list[Source]) -> None:
        self.arms, self.counts, self._sources = arms, allocator.counts, sources
        self._objective, self._shares = allocator._objective, allocator._shares

    @cached_property
    def errors(self) -> Array:
        """The optimality gap L(p) - min L after each draw. It is infinite as long as L(p) is."""
        return self._errors_at(np.arange(self.arms.size))

    def _errors_at(self, draws: Indices) -> Array:
        """Return the errors after these draws, which are in order and count from 0."""
        given, n_arms = [source.given for source in self._sources], self.counts.size
        truth = Truth(np.array([x.mean() for x in given]), np.array([x.std() for x in given]))
        # Start from the counts before the run.
        counts = (self.counts - np.bincount(self.arms, minlength=n_arms)).astype(float)
        errors, start = [], 0
        with np.errstate(divide="ignore"):
            self._objective._loss(truth, np.empty((0, n_arms)))  # fails at once if it has none
            best = self._objective._optimum(truth)
            if self._shares is not None:
                best = self._objective._optimum_within(truth, self._shares)
            least = self._objective._loss(truth, best[None])
            for block in np.array_split(draws, 1 + draws.size * n_arms // _CELLS):
                if block.size:
                    row = np.searchsorted(block, np.arange(start, block[-1] + 1))
                    cell = row * n_arms + self.arms[start : block[-1] + 1]
                    added = np.bincount(cell, minlength=block.size * n_arms).reshape(-1, n_arms)
                    running = counts + added.cumsum(axis=0)
                    counts, start = running[-1], block[-1] + 1
                    p = running / running.sum(axis=1, keepdims=True)
                    errors.append(self._objective._loss(truth, p) - least)
        return np.concatenate(errors)


def simulate_allocation(
    allocator: Allocator, sources: Sequence[Any], *, horizon: int, seed: Seed = None
) -> AllocationTrace:
    """Ask and tell `horizon` times in one compiled loop. The allocator is changed in place.

    Args:
        allocator: A `UCBFrankWolfe` or a `ThreePhaseAllocator`.
        sources: For each arm, a frozen `scipy.stats` distribution or an array to resample.
        horizon: The number of draws.
        seed: The seed of the sources. With one seed, an arm's values are the same for every
            allocator.

    Examples:
        >>> from scipy.stats import norm
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.SquaredDistance(3))
        >>> sources = [norm(0.5), norm(0.3), norm(0.2)]
        >>> trace = bfw.simulate_allocation(allocator, sources, horizon=30_000, seed=0)
        >>> bool(trace.errors[-1] < 1e-3)
        True
    """
    checks.instance("allocator", allocator, Allocator, "an allocator such as UCBFrankWolfe")
    known = [Source(f"sources[{k}]", source) for k, source in enumerate(sources)]
    n_arms, horizon = allocator.counts.size, checks.count("horizon", horizon)
    if len(known) != n_arms:
        raise ValueError(f"there are {len(known)} sources, but the objective has {n_arms} arms")
    allocator._require_draws(horizon)
    rngs = np.random.default_rng(seed).spawn(n_arms)
    # Each arm has a buffer of values, which is read backwards and refilled in growing batches.
    values = np.empty((n_arms, min(max(_BUFFERED // n_arms, 64), 2**14)))
    batch = np.full(n_arms, min(values.shape[1], 512))
    n_buffered = np.zeros(n_arms, np.int64)
    arms = np.empty(horizon, np.int64)
    told = np.empty(min(horizon, _BLOCK))
    loop = Kernel(_allocate, allocator._rule, np.arange(n_arms), values, n_buffered)
    for block in np.split(arms, range(_BLOCK, horizon, _BLOCK)):
        n_drawn = np.zeros(1, np.int64)  # an array, so that the compiled loop can count in it
        try:
            while n_drawn[0] < block.size:
                for k in np.flatnonzero(n_buffered == 0):
                    values[k, : batch[k]] = known[k].sample(batch[k], rngs[k])
                    n_buffered[k], batch[k] = batch[k], min(4 * batch[k], values.shape[1])
                loop(block, told, n_drawn)
        finally:
            allocator._note_run(block[: n_drawn[0]], told[: n_drawn[0]])
    return AllocationTrace(arms, allocator, known)


def _allocate(
    rule: ArmRule,
    offered: Indices,
    values: Array,
    n_buffered: Indices,
    arms: Indices,
    told: Array,
    n_drawn: Indices,
) -> None:
    """Draw until `arms` is full, or an arm has no values left."""
    while n_drawn[0] < arms.size:
        arm = arms[n_drawn[0]] = draw_arm(rule, offered)
        n_buffered[arm] -= 1
        told[n_drawn[0]] = values[arm, n_buffered[arm]]
        learn_value(rule, arm, told[n_drawn[0]])
        n_drawn[0] += 1
        if n_buffered[arm] == 0:
            return
