"""Ding and Lavaei's Theorems 1 to 6, on instances that meet their assumptions."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from banditfw._core.types import Array
from banditfw.reports.drawing import COLOURS, draw_bands, labelled
from banditfw.research.bounds import regret_bound
from banditfw.research.problems import BUILT_IN, enter
from banditfw.research.reproduce.experiment import Claim, Effort, Reproduction
from banditfw.research.simulate import SLOPE_MARGIN, fitted_slope, spaced


class Case(NamedTuple):
    number: int  # of the algorithm; its theorems are 2n - 1 and 2n
    problem: str
    exponent: float

    @property
    def panel(self) -> str:
        return f"Algorithm {self.number}, {self.problem} losses"

    def run(self, horizon: int, seeds: int, effort: Effort) -> tuple[Array, Any]:
        """Return each seed's regret, and the bound as a function of the confidence."""
        problem = BUILT_IN[self.problem](horizon, np.random.default_rng(0))
        build = partial(enter, f"algorithm{self.number}", problem, None)
        race = effort.race({self.panel: build}, problem.losses, seeds)
        constants = {"lipschitz": problem.lipschitz, "smoothness": problem.strong_convexity or 0}
        regrets = race.loc[race["round"] == horizon, "regret"].to_numpy()
        return regrets, partial(regret_bound, build(0), **constants)


_CASES = Case(1, "linear", 2 / 3), Case(2, "quadratic", 1 / 2), Case(3, "linear", 2 / 3)
_WRONG = "The bound, or this implementation, is at fault."


def regret_rates(effort: Effort) -> Reproduction:
    longest, seeds = effort.pick(10**5, 10**6), effort.pick(3, 20)
    horizons = spaced(longest, effort.pick(5, 7), log=True, first=1000).tolist()
    frames, claims = [], []
    for case in _CASES:
        # The longest goes first. It compiles at once, so the short ones are not interpreted.
        runs = [case.run(horizon, seeds, effort) for horizon in reversed(horizons)][::-1]
        means, bounds = np.array([(regrets.mean(), bound()) for regrets, bound in runs]).T
        for horizon, (regrets, _), bound in zip(horizons, runs, bounds, strict=True):
            row = {"panel": case.panel, "horizon": horizon, "seed": range(seeds)}
            frames.append(pd.DataFrame(row | {"regret": regrets, "bound": bound}))
        whole, late = (fitted_slope(horizons[i:], means[i:]) for i in (0, -3))
        claims += [
            Claim(
                f"Theorem {2 * case.number - 1} bounds the mean regret at every horizon",
                f"at most {(means / bounds).max():.2%} of the bound",
                (means <= bounds).all(),
                _WRONG,
            ),
            Claim(
                f"Algorithm {case.number}'s regret grows no faster than T^{case.exponent:.2f}",
                f"exponent {late:.2f} over the last decade, {whole:.2f} over all",
                late <= case.exponent + SLOPE_MARGIN,
                "The rate is asymptotic, and these horizons are too short for its step size.",
            ),
        ]
    setting = (
        f"Synthetic losses in 10 dimensions, {seeds} seeds, and T from 1,000 to {longest:,}. "
        f"An exponent may exceed its claim by {SLOPE_MARGIN}."
    )
    return Reproduction(setting, pd.concat(frames), _draw_rate, claims)


def _draw_rate(ax: Axes, rows: pd.DataFrame) -> None:
    draw_bands(ax, rows.assign(curve="median over seeds"), "curve", "horizon", "regret")
    ax.loglog(rows["horizon"], rows["bound"], ":", color="black", label="the theorem's bound")
    ax.legend(frameon=False)


def quantiles(effort: Effort) -> Reproduction:
    horizon, seeds = 10_000, effort.pick(20, 1000)
    levels = np.array([0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99])
    frames, claims = [], []
    for case in _CASES:
        regrets, bound = case.run(horizon, seeds, effort)
        found = np.quantile(regrets, levels)
        bounds = np.array([bound(confidence=p) for p in levels])
        row = {"panel": case.panel, "confidence": levels}
        frames.append(pd.DataFrame(row | {"quantile": found, "bound": bounds}))
        statement = f"Theorem {2 * case.number} bounds the regret's quantiles"
        measured = f"at 99%, {found[-1]:,.4g} against {bounds[-1]:,.0f}"
        claims.append(Claim(statement, measured, (found <= bounds).all(), _WRONG))
    setting = (
        f"{seeds} seeds on one stream of {horizon:,} rounds. Theorem 6 is for linear losses. With "
        "fixed losses, Algorithm 3's only randomness is its perturbations."
    )
    return Reproduction(setting, pd.concat(frames), _draw_quantiles, claims)


def _draw_quantiles(ax: Axes, rows: pd.DataFrame) -> None:
    labelled(ax, "confidence", "regret")
    ax.semilogy(rows["confidence"], rows["quantile"], "o-", color=COLOURS[0], label="quantile")
    ax.plot(rows["confidence"], rows["bound"], ":", color="black", label="the theorem's bound")
    ax.legend(frameon=False)
