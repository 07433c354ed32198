"""Searches drawn at random, each with a known truth. A higher value is better.

`plain(seed)` is a box or a blend with one outcome. `wide(seed)` has more shapes and troubles, and
one further feature, such as choices, past data or several goals. Every seed gives another job.
"""

import datetime
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

import banditfw as bfw

SHAPES = ["bowl", "peak", "ridge", "waves"]
MORE_SHAPES = [*SHAPES, "plateau", "rugged", "steep", "hills", "synergy"]
TROUBLES = ["none", "none", "days", "drift", "typos", "heavy tails", "uneven noise", "collapses"]
MORE_TROUBLES = [*TROUBLES, "settling", "wandering"]
SEASONS = ["none", "wave", "high season", "holidays", "promotions", "weekends"]
MONDAY = datetime.date(2024, 1, 1)


@dataclass
class Surface:
    """A function of a few coordinates in 0..1, which is highest about `peak`."""

    active: np.ndarray
    shape: str
    peak: np.ndarray
    mixing: np.ndarray

    def __call__(self, x):
        z = (x - self.peak)[:, self.active] @ self.mixing
        square = (z**2).sum(axis=1)
        match self.shape:
            case "bowl":
                return -square
            case "peak":
                return np.exp(-3 * square)
            case "ridge":
                return -abs(z).sum(axis=1)
            case "waves":
                return 0.1 * np.cos(9 * z).sum(axis=1) - square
            case "needle":
                return np.exp(-14 * square)
            case "plateau":
                return expit(10 * z + 2.5).sum(axis=1) - 2 * square
            case "steep":
                return -np.expm1(4 * np.sqrt(square + 0.01))
        rng, k = np.random.default_rng(int(1e6 * abs(self.mixing).sum())), z.shape[1]
        if self.shape == "hills":
            others = (z[:, None] - rng.normal(0, 0.35, (3, k))) ** 2
            return np.exp(-6 * square) + np.exp(-4 * others.sum(axis=2)) @ rng.uniform(0.3, 0.7, 3)
        if self.shape == "synergy":  # a saddle, so the best settings lie on faces and corners
            return ((z @ np.triu(rng.normal(size=(k, k)), 1) + rng.normal(0, 0.4, k)) * z).sum(
                axis=1
            )
        ripples = np.cos(4 * z @ rng.normal(size=(k, 12)) + rng.uniform(0, 7, 12))
        return 0.08 * ripples.sum(axis=1) - square / 2


@dataclass
class Search:
    """A box or a blend with one outcome, whose truth is 80 at best and 70 at a typical setting."""

    d: int
    blend: bool  # the variables add up to 1; otherwise each is free in 0..1
    surface: Surface
    trouble: str
    noise: float  # as a share of best - typical
    batch: int
    budget: int
    current_is: str  # "best", "good" or "typical"
    seed: int

    feature = "none"

    def __post_init__(self):
        self.names = [f"v{j}" for j in range(self.d)]
        self._depth = 3 * self.surface(self.sample(200, np.random.default_rng(1))).std()

    @cached_property
    def _sorted(self):
        """Random settings from the worst to the best, which is climbed to."""
        points = self.sample(3000, np.random.default_rng(0))
        points = points[self._mean(points).argsort()]
        is_flat = not self.surface.active.size
        return np.vstack(
            [points, self.snapped(self.surface.peak) if is_flat else self.climb(points)]
        )

    @cached_property
    def _scale(self):
        *values, top = self._mean(self._sorted)
        return np.median(values), top - np.median(values) or 1.0

    @property
    def best(self):
        return self._sorted[-1]

    @property
    def current(self):
        return self._sorted[{"best": -1, "good": 2700, "typical": 1500}[self.current_is]]

    def sample(self, n, rng):
        return rng.dirichlet(np.ones(self.d), n) if self.blend else rng.random((n, self.d))

    def snapped(self, x):
        return x

    def climb(self, points):
        total = [{"type": "eq", "fun": lambda x: x.sum() - 1}] if self.blend else []
        options = {"bounds": [(0, 1)] * self.d, "constraints": total, "tol": 1e-12}
        starts = [points[self._mean(points).argmax()], self.surface.peak]
        found = [
            minimize(lambda x: -self._mean(x[None])[0], x, method="SLSQP", **options).x
            for x in starts
        ]
        points = np.vstack([starts, np.clip(found, 1e-12, 1)])
        points = points / points.sum(axis=1, keepdims=True) if self.blend else points
        return points[self._mean(points).argmax()]

    def _chance_of_collapse(self, x):
        """Runs collapse more often as the first variable grows, which lowers the true mean."""
        return 0.3 * x[:, 0] * (self.trouble == "collapses")

    def _mean(self, x):
        return self.surface(x) - self._depth * self._chance_of_collapse(x)

    def truth(self, x):
        """Return the long-run mean: 1 at the best setting and 0 at a typical one."""
        return (self._mean(x) - self._scale[0]) / self._scale[1]

    def baseline(self, done):
        """Return the lasting shift after so many runs, in standard deviations of the noise."""
        time = done / self.budget
        if self.trouble == "wandering":
            steps = np.random.default_rng([self.seed, 3]).normal(size=self.budget)
            return 3 * steps[:done].sum() / self.budget**0.5
        return {"drift": 4 * time, "settling": -5 * np.exp(-5 * time)}.get(self.trouble, 0)

    def observe(self, x, done, rng):
        """Return one batch's readings, after `done` earlier runs."""
        n, trouble = len(x), self.trouble
        errors = rng.standard_t(3, n) / 3**0.5 if trouble == "heavy tails" else rng.normal(size=n)
        errors *= 0.3 + 1.5 * x[:, 0] if trouble == "uneven noise" else 1
        errors += 1.5 * rng.normal() * (n > 1 and trouble == "days") + self.baseline(done)
        errors += (trouble == "typos") * (rng.random(n) < 0.05) * rng.choice([-30, 30], n)
        chance = self._chance_of_collapse(x)
        fall = ((rng.random(n) < chance) - chance) * self._depth / self._scale[1]
        return 70 + 10 * (self.truth(x) + self.noise * errors - fall)

    def outcomes(self):
        """Return the job that gives each goal's readings and truth."""
        return {"value": self}

    def expected(self, x):
        """Return what `predict` aims at: the truth on an ordinary day, as the baseline stands."""
        return 70 + 10 * (self.truth(x) + self.noise * self.baseline(self.budget - self.batch))

    def shortfall(self, x):
        return 1 - self.truth(x[None])[0]

    def setting(self, x):
        return dict(zip(self.names, x.tolist(), strict=True))

    def point(self, setting):
        return np.array([setting[name] for name in self.names])

    def space(self):
        return bfw.Space(dict.fromkeys(self.names, bfw.Range(0, 1)))

    def options(self):
        return {"maximize": True, "x0": self.setting(self.current)}

    def prepare(self, optimizer, rng):
        """Enter what is known before the first trial."""

    def ask(self, optimizer, done, rng):
        return optimizer.ask_many(self.batch)

    def results(self, x, done, rng):
        return self.observe(x, done, rng)

    def run(self):
        """Return the optimiser once its budget is spent."""
        rng, total = np.random.default_rng([self.seed, 2]), 1 if self.blend else None
        optimizer = bfw.Optimizer(
            self.space(), total=total, budget=self.budget or None, seed=self.seed, **self.options()
        )
        self.prepare(optimizer, rng)
        for done in range(0, self.budget, self.batch):
            trials = self.ask(optimizer, done, rng)
            results = self.results(np.array([self.point(x.x) for x in trials]), done, rng)
            for trial, result in zip(trials, results, strict=True):
                optimizer.tell(trial, result)
        return optimizer


class Needle(Search):
    feature = "near 0 but for one region"


class Discrete(Search):
    """Each variable is a choice whose options are in no order, has steps, or is continuous."""

    feature = "choices and steps"

    def __post_init__(self):
        rng = np.random.default_rng([self.seed, 4])
        self.kinds = rng.choice(["choice", "steps", "continuous"], self.d, p=[0.5, 0.3, 0.2])
        self.levels = [np.linspace(0, 1, rng.integers(2, 9)) for _ in self.kinds]
        for j in np.flatnonzero(self.kinds == "choice"):
            self.levels[j] = rng.random(self.levels[j].size)
        super().__post_init__()

    def sample(self, n, rng):
        levels = np.transpose([rng.choice(x, n) for x in self.levels])
        return np.where(self.kinds == "continuous", rng.random((n, self.d)), levels)

    def snapped(self, x):
        return self.point(self.setting(x))

    def climb(self, points):
        best = points[self._mean(points).argmax()]
        for j in [*range(self.d)] * 6:
            levels = np.linspace(0, 1, 201) if self.kinds[j] == "continuous" else self.levels[j]
            line = np.where(np.arange(self.d) == j, levels[:, None], best)
            best = max(best, line[self._mean(line).argmax()], key=lambda x: self._mean(x[None])[0])
        return best

    def setting(self, x):
        places = (int(abs(own - x[j]).argmin()) for j, own in enumerate(self.levels))
        return super().setting(np.where(self.kinds == "continuous", x, [*places]))

    def point(self, setting):
        x = super().point(setting).astype(float)
        levels = [own[int(x[j])] for j, own in enumerate(self.levels)]
        return np.where(self.kinds == "continuous", x, levels)

    def space(self):
        variables = dict.fromkeys(self.names, bfw.Range(0, 1))
        for name, kind, levels in zip(self.names, self.kinds, self.levels, strict=True):
            if kind == "choice":
                variables[name] = bfw.Choice(range(levels.size))
            elif kind == "steps":
                variables[name] = bfw.Range(0, levels.size - 1, step=1)
        return bfw.Space(variables)


class PastData(Search):
    """Undated results from about the current setting, which may lie at another level."""

    feature = "past data"

    def prepare(self, optimizer, rng):
        n, reach = rng.integers(10, 60), rng.choice([0.3, 0.6, 1])
        x = self.current + reach * (self.sample(n, rng) - self.current)
        shift = rng.choice([0, 10 * self.noise, 10]) * rng.normal(0, 3)
        optimizer.add([*map(self.setting, x)], self.observe(x, 0, rng) + shift)


class Context(Search):
    """The last coordinate is not chosen. It ends at the value that the truth is quoted for."""

    feature = "context"

    def sample(self, n, rng):
        return self.snapped(super().sample(n, rng))

    def snapped(self, x):
        return np.where(np.arange(self.d) == self.d - 1, self.surface.peak[-1], x)

    def climb(self, points):
        found = np.vstack([self.snapped(super().climb(points)), points])
        return found[self._mean(found).argmax()]

    def space(self):
        *chosen, given = ({name: bfw.Range(0, 1)} for name in self.names)
        return bfw.Space({k: v for x in chosen for k, v in x.items()}, context=given)

    def options(self):
        return {"maximize": True, "x0": dict([*self.setting(self.current).items()][:-1])}

    def ask(self, optimizer, done, rng):
        value = self.surface.peak[-1] if done + self.batch == self.budget else rng.random()
        return optimizer.ask_many(self.batch, context={self.names[-1]: value})


class Binary(Search):
    """A run succeeds or not: in 20% at a typical setting, and in 90% at the best."""

    feature = "outcomes of 0 and 1"

    def truth(self, x):
        plain = super().truth(x)
        return (expit(np.log(36) * plain - np.log(4)) - 0.2) / 0.7

    def expected(self, x):
        return 0.2 + 0.7 * self.truth(x)

    def observe(self, x, done, rng):
        return 1.0 * (rng.random(len(x)) < self.expected(x))


@dataclass
class Goals(Search):
    """Further outcomes with surfaces of their own, and with the same trouble."""

    others: list = field(default_factory=list)

    feature = "several goals"

    def outcomes(self):
        return dict(zip("abc", [self, *self.others], strict=False))

    def options(self):
        return {
            "goals": [f"maximize {x}" for x in self.outcomes()],
            "x0": self.setting(self.current),
        }

    def results(self, x, done, rng):
        columns = {name: job.observe(x, done, rng) for name, job in self.outcomes().items()}
        return pd.DataFrame(columns).to_dict("records")

    def shortfall(self, x):
        return np.nan


class Limited(Goals):
    """A second outcome has a limit, which the current setting meets with room to spare."""

    feature = "a limit"

    @property
    def _least(self):
        other = self.others[0]
        return min(other.truth(self.current[None])[0], 0.3) - 0.1 - 2 * other.noise

    def outcomes(self):
        return {"value": self}

    def options(self):
        limits = [f"b >= {70 + 10 * self._least}"]
        return {"maximize": True, "limits": limits, "x0": self.setting(self.current)}

    def results(self, x, done, rng):
        both = {"value": self.observe(x, done, rng), "b": self.others[0].observe(x, done, rng)}
        return pd.DataFrame(both).to_dict("records")

    def shortfall(self, x):
        points = np.vstack([self.sample(3000, np.random.default_rng(0)), self.best, self.current])
        best = self.truth(points)[self.others[0].truth(points) >= self._least].max()
        return best - self.truth(x[None])[0]


class Weeks(Search):
    """One to three years of weeks, and no trials. More of `v0` was bought for the good weeks.

    The `trouble` names the season, and with "weekends" the rows are days.
    """

    feature = "dated history"

    def prepare(self, optimizer, rng):
        weeks = np.arange(rng.choice([52, 104, 104, 156]))
        season = {
            "none": 0.0 * weeks,
            "wave": np.sin(2 * np.pi * weeks / 52.18),
            "high season": np.where(weeks % 52 >= 38, 1.0, -0.4),
            "holidays": np.where(np.isin(weeks % 52, rng.choice(50, 6)), 1.5, -0.2),
            "promotions": np.where(rng.random(weeks.size) < 0.07, 2.5, 0),
            "weekends": np.where(weeks % 7 > 4, 1.0, -0.4),
        }[self.trouble]
        x = 0.3 * self.current + 0.2 + rng.normal(0, 0.1, (weeks.size, self.d))
        x[:, 0] += 0.2 * season
        x = x.clip(0.01, 1) / (x.clip(0.01, 1).sum(axis=1, keepdims=True) if self.blend else 1)
        stocks, kept = x.copy(), self.kept(rng)
        for week in weeks[1:]:
            stocks[week, 0] = kept * stocks[week - 1, 0] + (1 - kept) * x[week, 0]
        size, trend = rng.uniform(0.3, 1.5), rng.normal(0, 0.3)
        shifts = size * season + trend * weeks / weeks.size
        values = self.truth(stocks) + shifts + self.noise * rng.normal(size=weeks.size) / 2
        ordinary = {"weekends": season.mean(), "promotions": 0}.get(self.trouble, season[-1])
        self._shift = size * ordinary + trend
        apart = 1 if self.trouble == "weekends" else 7
        dates = [MONDAY + datetime.timedelta(apart * int(week)) for week in weeks]
        optimizer.add([*map(self.setting, x)], 70 + 10 * values, batch=dates)

    def kept(self, rng):
        return 0.0

    def expected(self, x):
        return 70 + 10 * (self.truth(x) + self._shift)


class CarryOver(Weeks):
    feature = "carry-over"

    def kept(self, rng):
        return rng.uniform(0.4, 0.85)


FEATURES = [Search, Needle, Discrete, PastData, Context, Binary, Goals, Limited, Weeks, CarryOver]


def _traits(rng, d, blend, shapes, troubles):
    k = 0 if rng.random() < 0.15 else rng.integers(1, min(d, 4) + 1) if rng.random() < 0.65 else d
    turn = np.linalg.qr(rng.normal(size=(k, k)))[0] if k and rng.random() < 0.5 else np.eye(k)
    batch = int(rng.choice([1, 4, 6, 6, 12]))
    active, shape = np.sort(rng.choice(d, k, replace=False)), str(rng.choice(shapes))
    peak = rng.dirichlet(np.ones(d)) if blend else rng.uniform(-0.1, 1.1, d).clip(0, 1)
    mixing = turn * rng.uniform(0.5, 1.5, k) * (d / 3 if blend else 1) / max(k / 3, 1) ** 0.5
    return {
        "d": d,
        "blend": blend,
        "surface": Surface(active, shape, peak, mixing),
        "trouble": str(rng.choice(troubles)),
        "noise": float(np.exp(rng.uniform(np.log(0.03), np.log(0.5)))),
        "batch": batch,
        "budget": 12 * int(rng.integers(2, 6)),
        "current_is": str(rng.choice(["best", "good", "typical"])),
    }


def plain(seed):
    rng = np.random.default_rng([seed, 1])
    d, blend = int(rng.integers(3, 17)), bool(rng.random() < 0.3)
    return Search(**_traits(rng, d, blend, SHAPES, TROUBLES), seed=seed)


def wide(seed):
    rng, kind = np.random.default_rng([seed, 5]), FEATURES[seed % len(FEATURES)]
    d = int(
        rng.integers(2, 7) if issubclass(kind, Needle | Weeks | Binary) else rng.integers(3, 13)
    )
    blend = bool(rng.random() < 0.3) and d > 2 and kind not in (Discrete, Context)
    traits = _traits(rng, d, blend, MORE_SHAPES, MORE_TROUBLES) | {"seed": seed}
    if kind is Needle:
        peak = rng.dirichlet(np.full(d, 3)) if blend else rng.uniform(0.1, 0.9, d)
        mixing = np.diag(rng.uniform(0.7, 1.6, d)) * (d / 3 if blend else 1) / max(d / 3, 1) ** 0.5
        surface = Surface(np.arange(d), "needle", peak, mixing)
        traits |= {"surface": surface, "noise": traits["noise"] / 4, "budget": 48}
    if kind is Binary:
        traits |= {"trouble": "none", "budget": 2 * traits["budget"], "batch": 12, "noise": 0.6}
    if issubclass(kind, Weeks):
        traits |= {"trouble": str(rng.choice(SEASONS)), "budget": 0}
    if issubclass(kind, Goals):
        job, n_others = Search(**traits), 1 if kind is Limited else rng.integers(1, 3)
        surfaces = [_traits(rng, d, blend, SHAPES, TROUBLES)["surface"] for _ in range(n_others)]
        traits |= {"others": [replace(job, surface=surface) for surface in surfaces]}
    return kind(**traits)
