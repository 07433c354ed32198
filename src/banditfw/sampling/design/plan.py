"""A sampling plan, and the numbers that users give for each stratum."""

import contextlib
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.labels import plain_label
from banditfw._core.messages import counted
from banditfw._core.types import Array

WHOLE = "taken whole"  # the label of the units that are drawn with certainty
KNOWN = "already known"  # the label of the units whose results were added, and not at random


class Plan(NamedTuple):
    """The strata, and what the frame says of each, as fixed before the first draw."""

    labels: list[Hashable]
    sizes: Array  # for endless sources, any weights
    finite: bool  # whether units are drawn from a frame without replacement
    costs: Array
    centres: Array  # for each stratum, the mean of each predictor
    allocations: Array  # rows of planned shares of the draws, the first to start with; or none
    whole: int | None = None  # the stratum that is taken whole
    by_size: bool = False
    budget: int | None = None
    earlier_budgets: Sequence[int | None] = ()  # those under which results were seen
    n_random: int = 0  # random results that were added, and so use up no budget
    n_known: int = 0  # other results that were added

    def with_budget(self, budget: int, n_closed: int, n_pending: int) -> "Plan":
        """Return the plan with another budget.

        The strata stay as they were planned, so the draws so far keep their chances. The counts
        include the results that were added.
        """
        if budget == self.budget:
            return self
        if budget < (n_made := n_closed - self.n_random - self.n_known) + n_pending:
            spent = f"{counted(n_made, 'draw')} made and {n_pending} pending"
            raise ValueError(f"a budget of {budget} is below what is spent: {spent}")
        was_seen = n_closed > self.n_known
        earlier = [*self.earlier_budgets, self.budget] if was_seen else self.earlier_budgets
        return self._replace(budget=budget, earlier_budgets=earlier).checked()

    def checked(self) -> "Plan":
        is_whole = np.arange(self.sizes.size) == self.whole
        needed = np.where(is_whole, self.sizes, np.minimum(self.sizes, 2)).sum()
        if self.budget is not None and self.budget + self.n_random < needed:
            strata = f"{self.sizes.size} strata, which need {needed:.0f} draws"
            raise ValueError(f"a budget of {self.budget} is too small for {strata}")
        return self


def plain_plan(labels: list[Hashable], sizes: Array, finite: bool, costs: Array) -> Plan:
    """Strata alone, whose spreads are learnt from the values."""
    return Plan(labels, sizes, finite, costs, np.empty((sizes.size, 0)), np.empty((0, sizes.size)))


def probabilities(predictors: Array) -> Array | None:
    """Return each unit's mean prediction, if all are probabilities, and not mere verdicts."""
    is_within = predictors.size and predictors.min() >= 0 and predictors.max() <= 1
    is_graded = is_within and np.mean(predictors * (1 - predictors) > 0) > 0.5
    return predictors.mean(axis=1) if is_graded else None


def certain(measure: Array, budget: int, floor: float = 0.0) -> np.ndarray:
    """Return the units whose inclusion probability would reach 1, found one after another.

    A share `floor` of the probabilities is spread evenly, and the rest goes by the measure.
    """
    if budget >= measure.size:
        return np.arange(measure.size)
    largest = np.argsort(-measure, kind="stable")[:budget]
    others = np.delete(measure, largest).sum()
    rest = measure[largest][::-1].cumsum()[::-1] + others
    taken = np.arange(budget)
    share = (1 - floor) * measure[largest] / np.maximum(rest, 1e-300)
    reaches = (budget - taken) * (share + floor / (measure.size - taken)) >= 1
    return largest[: int(np.argmin(np.append(reaches[:-1], False)))]


def split_mapping(name: str, given: Any) -> tuple[list[Hashable], Array]:
    """Return the labels and positive numbers of a mapping. A sequence has the labels 0, 1, ..."""
    if not hasattr(given, "items"):
        values = checks.positive_vector(name, given)
        return list(range(values.size)), values
    pairs = {plain_label(key): checks.positive(f"{name}[{key!r}]", x) for key, x in given.items()}
    if not pairs or len(pairs) != len(given):
        raise ValueError(f"{name} must name one stratum or more, each once")
    return list(pairs), np.array(list(pairs.values()))


def align_costs(costs: Any, labels: list[Hashable], order: list[Hashable]) -> Array:
    """Return each label's cost, from a mapping or from a sequence in the given order."""
    if costs is None:
        return np.ones(len(labels))
    if not hasattr(costs, "items"):
        costs = dict(zip(order, checks.vector("costs", costs, len(order)), strict=True))
    known = dict(zip(*split_mapping("costs", costs), strict=True))
    return np.array(lined_up("costs", known, labels))


def lined_up(name: str, given: Any, labels: list[Hashable]) -> Any:
    """Return a mapping's values in the order of the labels, and anything else as it is."""
    if not hasattr(given, "items"):
        return given
    known = dict(given.items())
    for label in labels:
        if label not in known:
            raise ValueError(f"{name} has no entry for the stratum {label!r}")
    return [known[label] for label in labels]


def in_order(labels: list[Any]) -> list[Hashable]:
    with contextlib.suppress(TypeError):  # labels of mixed types keep their order
        return sorted(labels)
    return labels
