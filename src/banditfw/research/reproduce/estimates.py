"""Ding and Lavaei's estimate from two points, beside the default learner's, which remembers."""

from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from banditfw._core.types import Array
from banditfw.online.adaptive import AdaptiveFrankWolfe
from banditfw.online.baselines import ProjectedGradient
from banditfw.online.learner import OnlineLearner
from banditfw.online.player import DensePlayer
from banditfw.reports.drawing import draw_bands
from banditfw.research.reproduce.experiment import FEW_RUNS, Claim, Effort, Reproduction
from banditfw.sets.norm_balls import LpBall

_DIM, _SCATTER, _BLOCK = 30, 0.1, 50
_PAPERS, _OURS = "the paper's, in projected gradient", "the remembering one, in the default"
_ERROR, _REGRET = "Squared error of the estimate", "Regret"


def _run(learner: OnlineLearner, targets: Array) -> dict[str, Array]:
    """Play the losses |x - z_t|^2 / 2, whose best point is on the boundary."""
    best, player = learner.domain.lmo(-targets.mean(axis=0)), cast(DensePlayer, learner._player)
    errors, regrets = [], []
    for target in targets:
        query = learner.ask()
        values = ((query.points - target) ** 2).sum(axis=1) / 2
        learner.tell(query, values)
        errors.append(np.sum((player.estimate - (query.points.mean(axis=0) - target)) ** 2))
        regrets.append(values.mean() - np.sum((best - target) ** 2) / 2)
    error, regret = np.reshape([errors, regrets], (2, -1, _BLOCK))
    return {_ERROR: error.mean(axis=1), _REGRET: regret.sum(axis=1).cumsum()}


def two_estimates(effort: Effort) -> Reproduction:
    horizon, seeds = effort.pick(600, 3000), effort.pick(2, 20)
    frames, rounds = [], np.arange(_BLOCK, horizon + 1, _BLOCK)
    for seed in effort.counted("Two estimates", range(seeds)):
        targets = np.random.default_rng(seed).normal(2, _SCATTER, (horizon, _DIM)) / _DIM**0.5
        for name, make in ((_PAPERS, ProjectedGradient), (_OURS, AdaptiveFrankWolfe)):
            for panel, values in _run(make(LpBall(_DIM), seed=seed), targets).items():
                row = {"panel": panel, "estimate": name, "seed": seed}
                frames.append(pd.DataFrame(row | {"round": rounds, "value": values}))
    table = pd.concat(frames)
    late = table[(table["panel"] == _ERROR) & (table["round"] > horizon / 2)]
    papers, ours = late.groupby("estimate")["value"].mean()[[_PAPERS, _OURS]]
    expected = (_DIM - 1) * (1 + _SCATTER**2)
    claims = [
        Claim(
            "At an optimum on the boundary, the variance of the paper's estimate stays at m - 1 "
            "times the squared gradient",
            f"{papers:.3g} in the second half, against {expected:.3g}",
            abs(papers / expected - 1) < 0.25,
            FEW_RUNS,
        ),
        Claim(
            "Remembering earlier probes removes most of it. This claim is ours, not the paper's",
            f"{ours:.3g}, which is {papers / ours:.0f} times less",
            ours < papers / 10,
            FEW_RUNS,
        ),
    ]
    setting = (
        f"Distances to targets that lie 1 outside the unit ball in {_DIM} dimensions, and scatter "
        f"by {_SCATTER}. There are {seeds} seeds, and errors are means over {_BLOCK} rounds. The "
        "learners also differ in their steps, which accounts for part of the gap in regret."
    )
    return Reproduction(setting, table, _draw, claims)


def _draw(ax: Axes, rows: pd.DataFrame) -> None:
    is_error = rows["panel"].iloc[0] == _ERROR
    name = "squared error" if is_error else "regret"
    draw_bands(ax, rows.rename(columns={"value": name}), "estimate", "round", name)
    ax.set_yscale("log" if is_error else "linear")
