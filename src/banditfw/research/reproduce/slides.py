"""Berthet and Perchet's rates, and their original problem."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import norm

from banditfw._core.types import Array, Indices
from banditfw.bandits.objectives.objective import (
    CobbDouglas,
    Linear,
    Objective,
    SquaredDistance,
    Truth,
)
from banditfw.bandits.objectives.variances import EstimationError
from banditfw.bandits.three_phase import ThreePhaseAllocator
from banditfw.bandits.ucb import Allocator, UCBFrankWolfe
from banditfw.reports.drawing import draw_bands
from banditfw.research.reproduce.experiment import FEW_RUNS, Claim, Effort, Reproduction, are_tied
from banditfw.research.simulate import SLOPE_MARGIN, fitted_slope, spaced
from banditfw.research.simulate_allocation import simulate_allocation

_RATES: dict[str, Callable[[Any], Array]] = {
    "sqrt(log N / N)": lambda n: np.sqrt(np.log(n) / n),
    "log² N / N": lambda n: np.log(n) ** 2 / n,
    "(log N / N)^(1/4)": lambda n: (np.log(n) / n) ** 0.25,
}
_SLOW, _FAST, _QUARTER = _RATES
# Each instance, its width exponent and the rate that is claimed for it.
_CASES = (
    ("linear, close arms", 0.5, _SLOW),
    ("boundary optimum", 0.5, _SLOW),
    ("interior optimum", 0.5, _FAST),
    ("boundary optimum with a gap", 0.5, _FAST),
    ("linear, close arms", 0.25, _QUARTER),
    ("interior optimum", 0.25, _SLOW),
)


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
    return np.array([run._errors_at(draws - 1) for run in runs])


def ucb_rates(effort: Effort) -> Reproduction:
    draws, seeds = _draws(effort, 4), effort.pick(10, 100)
    frames, claims = [], []
    for instance, exponent, rate in effort.counted("Drawing", _CASES):
        objective, sources = INSTANCES[instance]()
        make = partial(UCBFrankWolfe, objective, noise_scale=1, width_exponent=exponent)
        errors = errors_by_seed(make, sources, draws, seeds)
        curve = _RATES[rate](draws)
        panel = f"{instance}, width exponent 1/4" if exponent == 0.25 else instance
        frames.append(_tidy(draws, errors, "error").assign(panel=panel, rate=rate))
        means = errors.mean(axis=0)
        found, claimed = fitted_slope(draws, means), fitted_slope(draws, curve)
        measured = (
            f"slope {found:.2f} against {claimed:.2f}; at most {max(means / curve):.2g} times it"
        )
        why = (
            "The rate bounds the worst case up to a constant; these draws are too few to reach it."
        )
        statement = f"{panel}: the error falls at least like {rate}"
        claims.append(Claim(statement, measured, found <= claimed + SLOPE_MARGIN, why))
    setting = (
        f"Unit Gaussian noise, the mean of {seeds} seeds, and N from 1,000 to {draws[-1]:,}. "
        f"A slope may exceed its curve's by {SLOPE_MARGIN}."
    )
    return Reproduction(setting, pd.concat(frames), _draw_rate, claims)


def _draw_rate(ax: Axes, rows: pd.DataFrame) -> None:
    draw_bands(ax, rows.assign(curve="median over seeds"), "curve", "draws", "error")
    draws, rate = np.unique(rows["draws"]), rows["rate"].iloc[0]
    ax.loglog(draws, _RATES[rate](draws), ":", color="black", label=rate)
    ax.legend(frameon=False)


def three_phases(effort: Effort) -> Reproduction:
    draws, seeds = _draws(effort, 2), effort.pick(10, 100)
    frames, claims = [], []
    panels = ("1, 2, 4", "estimation error"), ("0.1, 1, 10", "unequal spreads")
    for panel, instance in effort.counted("Drawing", panels):
        objective, sources = INSTANCES[instance]()
        truth = Truth(np.zeros(3), np.array([source.std() for source in sources]))
        least, even = objective._loss(truth, np.array([objective._optimum(truth), [1 / 3] * 3]))
        makers = [(partial(ThreePhaseAllocator, 3, horizon=n), n[None]) for n in draws]
        plain = partial(UCBFrankWolfe, objective)
        excess = {
            "three phases": np.hstack([errors_by_seed(m, sources, n, seeds) for m, n in makers]),
            "UCB Frank-Wolfe": errors_by_seed(plain, sources, draws, seeds),
            "equal allocation": np.full((1, draws.size), even - least),
            "oracle": np.zeros((1, draws.size)),
        }
        for name, errors in excess.items():
            rows = _tidy(draws, 1 + errors / least, "loss over the oracle's")
            frames.append(rows.assign(panel=f"standard deviations {panel}", allocator=name))
        relative = {name: errors / least for name, errors in excess.items()}
        claims += _three_phase_claims(panel, draws, relative)
    setting = (
        f"Three Gaussian arms, the mean of {seeds} seeds, and N from 1,000 to {draws[-1]:,}. "
        "The oracle knows the standard deviations."
    )
    return Reproduction(setting, pd.concat(frames), _draw_phases, claims)


def _three_phase_claims(panel: str, draws: Indices, excess: dict[str, Array]) -> list[Claim]:
    ours, plain, even, _ = (errors.mean(axis=0) for errors in excess.values())
    our_ends, plain_ends, even_ends, _ = (errors[:, -1] for errors in excess.values())
    found, claimed = fitted_slope(draws, ours), fitted_slope(draws, _RATES[_FAST](draws))
    return [
        Claim(
            f"sd {panel}: three phases near the oracle like {_FAST}",
            f"slope {found:.2f} against {claimed:.2f}",
            found <= claimed + SLOPE_MARGIN,
            "The first phase and the confidence widths still weigh on the calmest arm at these N.",
        ),
        Claim(
            f"sd {panel}: three phases beat equal allocation",
            f"{100 * ours[-1]:.2g}% over the oracle, against {even[-1]:.0%}",
            ours[-1] < even[-1],
            FEW_RUNS,
            are_tied(our_ends, even_ends),
        ),
        Claim(
            f"sd {panel}: the first two phases gain a tenth on plain UCB Frank-Wolfe",
            f"{100 * ours[-1]:.2g}% over the oracle, against {100 * plain[-1]:.2g}%",
            ours[-1] < 0.9 * plain[-1],
            "The phases serve the proof, and the slides claim no gain. Our bound on each standard "
            "deviation already keeps the plain rule off the boundary.",
            are_tied(our_ends, plain_ends),
        ),
    ]


def _draw_phases(ax: Axes, rows: pd.DataFrame) -> None:
    draw_bands(ax, rows, "allocator", "draws", "loss over the oracle's").set_xscale("log")


def _draws(effort: Effort, per_decade: int) -> Indices:
    decades = effort.pick(2, 3)
    return spaced(1000 * 10**decades, per_decade * decades + 1, log=True, first=1000)


def _tidy(draws: Indices, values: Array, name: str) -> pd.DataFrame:
    seeds, places = np.indices(values.shape).reshape(2, -1)
    return pd.DataFrame({"seed": seeds, "draws": draws[places], name: values.ravel()})
