"""Jobs for optimisers that get a few dozen costly evaluations. Every job minimises.

An optimiser sees the description of the variables and `Job.observe`; the rest is for scoring.
`Job.score` is 0 at the best known setting and 1 at the mean of random feasible settings. Where a
laboratory measured only some settings, a smoothed interpolant of its table stands in for it.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.interpolate import RBFInterpolator
from scipy.optimize import Bounds, LinearConstraint, minimize

Array = NDArray[np.float64]
DATA = Path(os.environ.get("BANDITFW_DATA", "")) / "laboratory"


@dataclass
class Job:
    lower: Array
    upper: Array
    loss: Callable[[Array], Array]  # of a batch (n, d)
    total: float | None = None  # the coordinates add up to this
    step: float | None = None  # every coordinate is a multiple of this
    max_nonzero: int | None = None
    choices: bool = False  # each coordinate is the index of an unordered option
    known: Array | None = None  # measured settings; for a discrete job, every feasible one
    noise: float = 0.05  # as a share of typical - best

    def __post_init__(self) -> None:
        points = self.sample(4000, np.random.default_rng(0))
        self.typical = float(self.loss(points).mean())
        if self.known is not None:
            points = np.vstack([points, self.known])
        values = self.loss(points)
        self.best = float(
            values.min() if self.discrete else min(map(self._descend, points[values.argsort()[:3]]))
        )

    def _descend(self, start: Array) -> float:
        sums = (
            []
            if self.total is None
            else [LinearConstraint(np.ones(start.size), self.total, self.total)]
        )
        found = minimize(
            lambda x: self.loss(x[None])[0],
            start,
            bounds=Bounds(self.lower, self.upper),
            constraints=sums,
            method="SLSQP",
        )
        return min(found.fun, self.loss(start[None])[0])

    @property
    def discrete(self) -> bool:
        return self.choices or self.step is not None

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        if self.discrete:
            return self.known[rng.integers(len(self.known), size=n)]
        if self.total is None:
            return rng.uniform(self.lower, self.upper, (n, self.lower.size))
        kept = np.empty((0, self.lower.size))
        while len(kept) < n:
            x = self.lower + (self.total - self.lower.sum()) * rng.dirichlet(
                np.ones(self.lower.size), 4 * n
            )
            kept = np.vstack([kept, x[(x <= self.upper).all(axis=1)]])
        return kept[:n]

    def observe(self, x: Array, rng: np.random.Generator) -> float:
        return float(self.loss(x[None])[0] + self.noise * (self.typical - self.best) * rng.normal())

    def score(self, x: Array) -> float:
        return float((self.loss(x[None])[0] - self.best) / (self.typical - self.best))


def interpolated(
    path: Path, *, sign: int = 1, total: float | None = None, warp: Callable = np.asarray
) -> Job:
    table = pd.read_csv(path).to_numpy(float)
    x, y = table[:, :-1], sign * table[:, -1]
    if total is None:
        lower, upper = x.min(axis=0), x.max(axis=0)
    else:
        x = total * x / x.sum(axis=1, keepdims=True)
        lower, upper = np.floor(x.min(axis=0)), np.minimum(np.ceil(x.max(axis=0)), total)

    def unit(points: Array) -> Array:
        return warp(np.clip((points - lower) / (upper - lower), 0, 1))

    surface = RBFInterpolator(unit(x), y, kernel="linear", smoothing=0.05)
    return Job(lower, upper, lambda points: surface(unit(points)), total=total, known=x)


def _lookup(keys: Array, values: Array) -> Callable[[Array], Array]:
    """A setting that the table lacks raises KeyError: it was not feasible."""
    table = {tuple(key): value for key, value in zip(keys.round(6), values, strict=True)}
    return lambda points: np.array([table[tuple(point)] for point in points.round(6) + 0.0])


def plate(path: Path) -> Job:
    """Every blend of at most four of six metals, in tenths. The values are the measured ones."""
    table = pd.read_csv(path).to_numpy(float)
    x = table[:, :-1]
    return Job(np.zeros(6), np.ones(6), _lookup(x, table[:, -1]), 1.0, 0.1, 4, known=x, noise=0.0)


def factorial(path: Path) -> Job:
    """Every combination of reagents. The values are the measured yields, negated."""
    table = pd.read_csv(path)
    x = np.column_stack([pd.factorize(table[name])[0] for name in table.columns[:-1]]).astype(float)
    return Job(
        x.min(axis=0),
        x.max(axis=0),
        _lookup(x, -table.iloc[:, -1].to_numpy()),
        choices=True,
        known=x,
        noise=0.0,
    )


def channels(dim: int, shape: float, noise: float, seed: int = 0) -> Job:
    """Minus the revenue from a budget of 100. A shape above 1 gives S-curves and local optima."""
    rng = np.random.default_rng(seed)
    ceiling, half = rng.lognormal(0, 0.6, dim), rng.uniform(0.5, 2, dim) * 100 / dim

    def loss(x: Array) -> Array:
        x = np.maximum(x, 0)
        return -(ceiling * x**shape / (x**shape + half**shape)).sum(axis=1)

    job = Job(np.zeros(dim), np.full(dim, 300 / dim), loss, total=100.0, noise=noise)
    # The loss is a sum over channels, so dynamic programming finds the optimum.
    best, grid = {0: 0.0}, 200
    for channel in range(dim):
        spend = np.arange(int(job.upper[channel] * grid / 100) + 1)
        gain = loss(np.outer(spend * 100 / grid, np.eye(dim)[channel]))
        following: dict[int, float] = {}
        for used, value in best.items():
            for more in spend[spend <= grid - used]:
                following[used + more] = min(following.get(used + more, 0.0), value + gain[more])
        best = following
    job.best = best[grid]
    return job


def hartmann() -> Job:
    """The six-dimensional test function that papers on Bayesian optimisation report."""
    depth = np.array([1, 1.2, 3, 3.2])
    sharpness = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )

    def loss(x: Array) -> Array:
        return -np.exp(-(sharpness * (x[:, None] - centres) ** 2).sum(axis=2)) @ depth

    job = Job(np.zeros(6), np.ones(6), loss, noise=0.01)
    job.best = -3.32237
    return job


def peak(dim: int, seed: int, width: float = 0.15, noise: float = 0.02) -> Job:
    """A yield: a product of bells and one saturating response. Most settings give almost none."""
    rng = np.random.default_rng(seed)
    centre, widths = rng.uniform(0.15, 0.85, dim - 1), width * rng.uniform(0.7, 1.4, dim - 1)

    def loss(x: Array) -> Array:
        bells = np.exp(-(((x[:, 1:] - centre) / widths) ** 2).sum(axis=1) / 2)
        return -bells * x[:, 0] / (x[:, 0] + 0.2)

    return Job(np.zeros(dim), np.ones(dim), loss, noise=noise)


def scheffe(dim: int, seed: int) -> Job:
    """The special cubic model of a mixture, with random synergies."""
    rng = np.random.default_rng(seed)
    pure, pairs = rng.normal(size=dim), np.triu(rng.normal(0, 5, (dim, dim)), 1)

    def loss(x: Array) -> Array:
        return x @ pure + ((x @ pairs) * x).sum(axis=1) - 25 * x[:, :3].prod(axis=1)

    return Job(np.zeros(dim), np.ones(dim), loss, total=1.0)


def kinetics() -> Job:
    """Minus the yield of B in A -> B -> C, by temperature, time, catalyst and two idle settings."""

    def loss(x: Array) -> Array:
        coldness = 1 / x[:, 0] - 1 / 350
        made, lost = x[:, 2] * np.exp(-9000 * coldness), 0.31 * np.exp(-6000 * coldness)
        lost = lost * (1 + x[:, 2] ** 2)
        return -made / (lost - made) * (np.exp(-made * x[:, 1]) - np.exp(-lost * x[:, 1]))

    return Job(np.array([300, 0.1, 0.1, 0, 0]), np.array([420, 10, 3, 1, 1.0]), loss, noise=0.03)


def branin() -> Job:
    def loss(x: Array) -> Array:
        a, b = x.T
        bowl = (b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6) ** 2
        return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)

    return Job(np.array([-5.0, 0]), np.array([10.0, 15]), loss)


def styblinski_tang(dim: int) -> Job:
    return Job(np.full(dim, -5.0), np.full(dim, 5.0), lambda x: (x**4 - 16 * x**2 + 5 * x).sum(1))


def tilted_bowl(dim: int, seed: int) -> Job:
    rng = np.random.default_rng(seed)
    axes, centre = rng.normal(size=(dim, dim)), rng.uniform(0, 1, dim)
    return Job(np.zeros(dim), np.ones(dim), lambda x: (((x - centre) @ axes) ** 2).sum(axis=1))


JOBS: dict[str, Callable[[], Job]] = {
    "solar blend": lambda: interpolated(DATA / "solar_blend.csv", total=1.0),
    "conductor": lambda: interpolated(DATA / "conductor.csv", sign=-1, total=100.0),
    "coupling": lambda: interpolated(DATA / "coupling.csv", sign=-1),
    "barrel": lambda: interpolated(DATA / "barrel.csv", sign=-1),
    "training mix": lambda: interpolated(DATA / "training_mix.csv", total=1.0, warp=np.sqrt),
    "6 channels": lambda: channels(6, 1.0, 0.2),
    "10 S-curves": lambda: channels(10, 2.5, 0.1),
    "hartmann": hartmann,
    "catalyst": lambda: plate(DATA / "catalyst.csv"),
    "reaction choices": lambda: factorial(DATA / "reaction_choices.csv"),
}

FURTHER: dict[str, Callable[[], Job]] = {
    "peak in 4": lambda: peak(4, seed=0),
    "peak in 3, narrower": lambda: peak(3, seed=1, width=0.09),
    "peak in 6": lambda: peak(6, seed=2, width=0.22),
    "kinetics": kinetics,
    "mixture of 7": lambda: scheffe(7, seed=0),
    "8 S-curves": lambda: channels(8, 2.0, 0.1, seed=1),
    "styblinski-tang": lambda: styblinski_tang(5),
    "tilted bowl in 10": lambda: tilted_bowl(10, seed=0),
}
