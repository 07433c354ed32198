"""Instances for upper-confidence Frank-Wolfe, with unit Gaussian noise unless spreads are given."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import norm

from banditfw._core.types import Array, Indices
from banditfw.allocation.objectives.cobb_douglas import CobbDouglas
from banditfw.allocation.objectives.estimation_error import EstimationError
from banditfw.allocation.objectives.linear import Linear
from banditfw.allocation.objectives.objective import Objective
from banditfw.allocation.objectives.squared_distance import SquaredDistance
from banditfw.allocation.ucb import Allocator
from banditfw.simulation.allocation import errors_at, simulate_allocation


def _instance(kind: Any, means: Sequence[float], sds: Any = 1.0) -> tuple[Objective, list[Any]]:
    return kind(len(means)), [norm(*pair) for pair in np.broadcast(means, sds)]


INSTANCES = {
    "linear": partial(_instance, Linear, (0, 0.5, 1)),
    "linear, close arms": partial(_instance, Linear, (0, *(2.0**-i for i in range(10)))),
    "Cobb-Douglas": partial(_instance, CobbDouglas, (0.5, 0.3, 0.2)),
    "interior optimum": partial(_instance, SquaredDistance, (0.5, 0.3, 0.2)),
    "boundary optimum": partial(_instance, SquaredDistance, (0.6, 0.4, 0)),
    "boundary optimum with a gap": partial(_instance, SquaredDistance, (0.6, 0.4, -0.5)),
    "estimation error": partial(_instance, EstimationError, (0, 0, 0), (1, 2, 4)),
    "unequal spreads": partial(_instance, EstimationError, (0, 0, 0), (0.1, 1, 10)),
}


def errors_by_seed(
    make: Callable[[], Allocator], sources: list[Any], draws: Indices, seeds: int
) -> Array:
    """Return a row for each seed, with the error after each of these numbers of draws."""
    runs = (simulate_allocation(make(), sources, horizon=draws[-1], seed=s) for s in range(seeds))
    return np.array([errors_at(run, draws - 1) for run in runs])
