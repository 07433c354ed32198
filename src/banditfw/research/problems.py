"""The problems of `banditfw compare`: built-in ones, and those read from a user's table."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, Mask
from banditfw.online.adaptive import AdaptiveFrankWolfe
from banditfw.online.algorithm1 import OnlineFrankWolfe
from banditfw.online.algorithm2 import StronglyConvexFrankWolfe
from banditfw.online.algorithm3 import PerturbedLeader
from banditfw.online.baselines import BlockedFrankWolfe, ProjectedGradient, ScheduledFrankWolfe
from banditfw.online.feedback.kinds import Feedback
from banditfw.online.learner import OnlineLearner
from banditfw.research.streams.completion import MatrixCompletionLosses
from banditfw.research.streams.stream import Stream
from banditfw.research.streams.tabular import (
    LinearLosses,
    PortfolioLosses,
    QuadraticLosses,
    sign_of_prices,
)
from banditfw.sets.domain import ConvexSet
from banditfw.sets.norm_balls import LpBall
from banditfw.sets.nuclear_ball import NuclearBall
from banditfw.sets.simplex import Simplex
from banditfw.tables.dates import date_readings
from banditfw.tables.spelling import DATE_NAMES, fold, is_number
from banditfw.tables.summaries import without_summaries
from banditfw.tables.table import Column, Table

_COUNTER_NAMES = frozenset({"t", "id", "index", "round", "period", "unnamed:0"})
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0\d|1[012])[0-3]\d")
_DIM = 10
_PULL = np.array([(-1) ** i * i for i in range(1, _DIM + 1)]) / math.sqrt(385)  # of length 1
_EXPONENTS = {"l1": 1.0, "l2": 2.0, "box": math.inf}
# With each class, the problem's constants that it takes.
ENTRANTS: dict[str, tuple[type[Any], tuple[str, ...]]] = {
    "adaptive": (AdaptiveFrankWolfe, ()),
    "algorithm1": (OnlineFrankWolfe, ("horizon", "lipschitz")),
    "algorithm2": (StronglyConvexFrankWolfe, ("horizon", "strong_convexity")),
    "algorithm3": (PerturbedLeader, ("horizon", "lipschitz")),
    "scheduled": (ScheduledFrankWolfe, ("horizon", "lipschitz", "loss_bound")),
    "blocked": (BlockedFrankWolfe, ("horizon", "loss_bound")),
    "projected": (ProjectedGradient, ()),
}


class Series(NamedTuple):
    table: Table
    columns: list[Column]
    values: Array  # in the file's order
    labels: list[Column]  # dates and names, which are not data
    newest_first: bool


def read_series(table: Table, chosen: Sequence[str] = ()) -> Series:
    """Split a table into its numbers, or the chosen columns, and its labels."""
    with table.checked():
        table.require_rows()
        return _split(without_summaries(table), chosen)


def _split(table: Table, chosen: Sequence[str]) -> Series:
    picked = [table.column(name) for name in chosen]
    labels, columns = list[Column](), list[Column]()
    for column in table.columns:
        if not any(column is choice for choice in picked):
            (labels if _is_label(table, column, leading=not columns) else columns).append(column)
    if not (columns := picked or columns):
        raise ValueError(f"{table.source} has no column of numbers")
    values = table.numbers(columns)
    orders = (_newest_first(table, column) for column in labels)
    return Series(table, columns, values, labels, next((x for x in orders if x is not None), False))


def _is_label(table: Table, column: Column, *, leading: bool) -> bool:
    name = fold(column.name)
    if name == "date" or not any(map(is_number, column.texts[:100])):
        return True
    if not leading:
        return False
    if name in DATE_NAMES or (table.has_header and name == "column1"):
        return True
    if not all(map(str.isdecimal, column.texts)):
        return False
    counts = len(table) >= 10 and set(np.diff(column.cells().astype(float))) in ({1}, {-1})
    return counts or name in _COUNTER_NAMES or all(map(_COMPACT_DATE.fullmatch, column.texts))


def _newest_first(table: Table, column: Column) -> bool | None:
    """Tell which way a label runs, if it does. Dates are read day first and month first."""
    if len(column.texts) < 2:
        return None
    if all(map(str.isdecimal, column.texts)):
        readings = [pd.Index(column.cells().astype(float))]
    elif any(any(date_readings(text, guess=True)) for text in column.texts[:100]):
        both_ways = zip(*(date_readings(text, guess=True) for text in column.texts), strict=True)
        readings = [pd.to_datetime(x, errors="coerce", utc=True)[column.codes] for x in both_ways]
    else:
        return None
    missing = min((dates.isna() for dates in readings), key=np.sum)
    if missing.mean() > 0.5:
        return None
    if missing.any():
        table.refuse_cells(column, column.codes[missing], "which is not a date")
        return None
    readings = [dates for dates in readings if not dates.hasnans]
    if any(dates.is_monotonic_increasing for dates in readings):
        return False
    if any(dates.is_monotonic_decreasing for dates in readings):
        return True
    if not re.search(r"\d{4}\D|\D\d{4}|\d{8}", column.texts[0]):
        return None  # without a year, months and weeks come round again
    backward = min((dates[1:] < dates[:-1] for dates in readings), key=np.sum)
    row = int((backward if backward.mean() < 0.5 else ~backward).argmax()) + 1
    table.refuse(row, f"{column.name} is out of order: sort the rows by date")
    return None


@dataclass(frozen=True)
class RaceProblem:
    domain: ConvexSet
    losses: Stream
    lipschitz: float
    loss_bound: float
    strong_convexity: float | None = None


def _longest(rows: Array) -> float:
    return float(np.linalg.norm(rows, axis=1).max()) or 1.0


def _reach(domain: ConvexSet) -> float:
    """Return a bound on the norm of the set's points."""
    return float(np.linalg.norm(domain.center)) + domain._euclidean.outer_radius


def from_costs(domain: ConvexSet, costs: Array) -> RaceProblem:
    lipschitz = _longest(costs)
    return RaceProblem(domain, LinearLosses(costs), lipschitz, lipschitz * _reach(domain))


def from_targets(domain: ConvexSet, targets: Array) -> RaceProblem:
    distance = _longest(targets - domain.center) + domain._euclidean.outer_radius
    return RaceProblem(domain, QuadraticLosses(targets), distance, distance**2 / 2, 1.0)


def from_relatives(relatives: Array) -> RaceProblem:
    """Take the constants at the uniform portfolio: near a vertex they may have no bound."""
    growth = relatives.mean(axis=1, keepdims=True)
    tangents = relatives / growth - 1
    loss_bound = float(abs(np.log(growth)).max()) or 1.0
    losses = PortfolioLosses(relatives, prices=False)
    return RaceProblem(Simplex(relatives.shape[1]), losses, _longest(tangents), loss_bound)


def _signs(horizon: int, rng: np.random.Generator) -> Array:
    return rng.choice([-1.0, 1.0], (horizon, _DIM)) / math.sqrt(_DIM)


def linear(horizon: int, rng: np.random.Generator) -> RaceProblem:
    """Noisy linear losses on the Euclidean ball."""
    return RaceProblem(
        LpBall(_DIM), LinearLosses(0.5 * _PULL + 0.5 * _signs(horizon, rng)), 1.0, 1.0
    )


def quadratic(horizon: int, rng: np.random.Generator) -> RaceProblem:
    """Return targets that scatter about a point inside the l1.5 ball."""
    losses = QuadraticLosses(0.4 * _PULL + 0.3 * _signs(horizon, rng))
    return RaceProblem(LpBall(_DIM, p=1.5), losses, 1.7, 1.7**2 / 2, 1.0)


def shift(horizon: int, rng: np.random.Generator) -> RaceProblem:
    """Linear losses whose mean changes sign after a quarter of the rounds."""
    sign = np.where(np.arange(horizon) < horizon / 4, 0.5, -0.5)[:, None]
    losses = LinearLosses(sign * _PULL + 0.5 * _signs(horizon, rng))
    return RaceProblem(LpBall(_DIM, p=1.5), losses, 1.0, 1.0)


def simplex(horizon: int, rng: np.random.Generator) -> RaceProblem:
    """Return targets that scatter about a point outside the simplex."""
    mean = np.pad([0.6, 0.4, 0.3], (0, _DIM - 3))
    losses = QuadraticLosses(mean + 0.3 * _signs(horizon, rng))
    return RaceProblem(Simplex(_DIM), losses, 1.7, 1.7**2 / 2, 1.0)


def completion(
    horizon: int, rng: np.random.Generator, domain: ConvexSet | None = None
) -> RaceProblem:
    """Ding and Lavaei's Figure 1: half the entries of a fresh 20 x 20 Gram matrix each round."""
    factors = rng.standard_normal((horizon, 18, 20))
    return from_matrices(domain or NuclearBall((20, 20), radius=18), factors.mT @ factors, rng)


def from_matrices(domain: ConvexSet, matrices: Array, rng: np.random.Generator) -> RaceProblem:
    """Show a random half of each round's matrix."""
    order = rng.random((len(matrices), matrices[0].size)).argsort(axis=1)
    masks = (order < order.shape[1] // 2).reshape(matrices.shape)
    seen = np.where(masks, matrices - domain.center, 0).reshape(len(matrices), -1)
    distance = _longest(seen) + domain._euclidean.outer_radius
    return RaceProblem(domain, MatrixCompletionLosses(matrices, masks), distance, distance**2 / 2)


def planted_completion(
    n: int, rank: int, n_seen: int, horizon: int, seed: int
) -> tuple[MatrixCompletionLosses, float]:
    """Show fresh entries of one large random matrix each round. Return its nuclear norm too."""
    rng = np.random.default_rng(seed)
    left, right = rng.standard_normal((2, n, rank))
    places = (rng.integers(n, size=(2, n_seen)) for _ in range(horizon))
    masks = [scipy.sparse.coo_array((np.ones(n_seen), tuple(x)), shape=(n, n)) for x in places]
    core = np.linalg.qr(left).R @ np.linalg.qr(right).R.T
    losses = MatrixCompletionLosses(LowRank(left, np.ones(rank), right), masks)
    return losses, float(np.linalg.norm(core, "nuc"))


def digits(horizon: int, rng: np.random.Generator) -> RaceProblem:
    """Learn the typical handwritten digit from its distance to one real image each round.

    The 8 x 8 images are Alpaydin and Kaynak's, from the UCI repository, as scikit-learn ships them.
    """
    from sklearn.datasets import load_digits

    images = load_digits().data / 16
    return from_targets(LpBall(64, radius=3.0), images[rng.integers(len(images), size=horizon)])


BUILT_IN: dict[str, Callable[[int, np.random.Generator], RaceProblem]] = {
    build.__name__: build for build in (digits, linear, quadratic, shift, simplex, completion)
}


def user_problem(
    series: Series, kind: str | None, domain: str | None, radius: float | None
) -> RaceProblem:
    """Read the rows as prices, relatives, costs or targets; with no kind, as checked relatives."""
    rows = series.values[::-1] if series.newest_first else series.values
    if kind == "costs":
        return from_costs(_domain(domain or "simplex", rows, radius or 1.0), rows)
    if kind == "targets":
        return from_targets(_domain(domain or "l2", rows, radius), rows)
    if domain not in (None, "simplex") or radius is not None:
        raise ValueError("a portfolio lies on the simplex: --domain and --radius do not apply")
    if rows.shape[1] < 2:
        raise ValueError(f"{series.table.source} has one column of numbers; a portfolio needs two")
    if kind == "prices":
        _require(series, series.values > 0, "a price must be positive")
        if len(rows) < 2:
            raise ValueError(f"{series.table.source} has one row of prices, and a round takes two")
        return from_relatives(rows[1:] / rows[:-1])
    hint = "to a return add 1, and for other data pass --costs or --targets"
    _require(series, series.values >= 0, f"a price relative cannot be negative: {hint}")
    _require(series, series.values.max(axis=1)[:, None] > 0, "not every relative can be 0")
    if kind is None and (sign := sign_of_prices(rows)):
        raise ValueError(
            f"{series.table.source} looks like prices, not price relatives ({sign}): "
            "pass --prices, or else --relatives, --costs or --targets"
        )
    return from_relatives(rows)


def _domain(name: str, rows: Array, radius: float | None) -> ConvexSet:
    """Return the named set. Without a radius, a ball is just large enough to hold every row."""
    if name == "simplex":
        return Simplex(rows.shape[1], total=radius or 1.0)
    p = _EXPONENTS[name]
    return LpBall(rows.shape[1], p=p, radius=radius or np.linalg.norm(rows, p, axis=1).max() or 1.0)


def _require(series: Series, holds: Mask, requirement: str) -> None:
    if not holds.all():
        row, j = np.argwhere(~holds)[0]
        value = series.values[row, j]
        problem = f"{series.columns[j].name} is {value:g}, but {requirement}"
        raise ValueError(f"{series.table.place(row)}: {problem}")


def default_entrants(problem: RaceProblem) -> list[str]:
    """Return our default, and those of the paper's learners that the losses allow."""
    second = ["algorithm2"] if problem.strong_convexity else []
    return ["adaptive", "algorithm1", *second, "algorithm3"]


def enter(name: str, problem: RaceProblem, feedback: Feedback | None, seed: int) -> OnlineLearner:
    """Build a learner. Without a feedback it takes its own default."""
    if name == "algorithm2" and problem.strong_convexity is None:
        raise ValueError("algorithm2 needs strongly convex losses, such as distances to targets")
    cls, takes = ENTRANTS[name]
    known = {"horizon": problem.losses.horizon, **vars(problem)}
    constants = {constant: known[constant] for constant in takes}
    return cls(problem.domain, feedback=feedback, seed=seed, **constants)
