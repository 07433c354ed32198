"""What is fixed before the first draw: the strata, and what the frame's columns say of each."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array

USUAL_BUDGET = 300  # to plan by, where none is given
WHOLE = "taken whole"  # the label of the units that are drawn with certainty


class Plan(NamedTuple):
    labels: list[Hashable]
    sizes: Array  # for endless sources, any weights
    finite: bool  # whether units are drawn from a frame without replacement
    costs: Array
    centres: Array  # for each stratum, the mean of each predictor
    allocations: Array  # rows of planned shares of the draws, the first to start with; or none
    whole: int | None = None  # the stratum that is taken whole
    by_size: bool = False
    budget: int | None = None


def plain_plan(labels: list[Hashable], sizes: Array, finite: bool, costs: Array) -> Plan:
    """Strata alone, whose spreads are learnt from the values."""
    return Plan(labels, sizes, finite, costs, np.empty((sizes.size, 0)), np.empty((0, sizes.size)))


def certain(measure: Array, budget: int, floor: float = 0.0) -> np.ndarray:
    """Return the units whose chance would reach 1, again and again on the rest.

    A share `floor` of the chances is spread evenly, and the rest goes by the measure.
    """
    if budget >= measure.size:
        return np.arange(measure.size)
    largest = np.argsort(-measure, kind="stable")[:budget]
    others = np.delete(measure, largest).sum()
    rest, taken = measure[largest][::-1].cumsum()[::-1] + others, np.arange(budget)
    share = (1 - floor) * measure[largest] / np.maximum(rest, 1e-300)
    reaches = (budget - taken) * (share + floor / (measure.size - taken)) >= 1
    return largest[: int(np.argmin(np.append(reaches[:-1], False)))]
