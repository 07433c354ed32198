"""Why Ding and Lavaei avoid projections: loss against time, where a full SVD is dear."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from threadpoolctl import threadpool_limits

from banditfw.online.adaptive import AdaptiveFrankWolfe
from banditfw.online.feedback.kind import Gradient
from banditfw.online.projected import ProjectedGradient
from banditfw.research.plots import plot_comparison
from banditfw.research.problems import planted_completion
from banditfw.research.reproduce.experiment import Claim, Effort, Reproduction, are_tied
from banditfw.research.simulate import start_run
from banditfw.sets.nuclear_ball import NuclearBall

FACTORED, DENSE, PROJECTED = "default, factored", "default, dense", "projected gradient"
_RANK, _SEEN_IN_A_ROW = 5, 10
_LOSS = "loss over the first round's"


def against_time(effort: Effort) -> Reproduction:
    n, horizon, seeds = effort.pick(250, 1000), effort.pick(60, 150), effort.pick(2, 5)
    kinds: dict[str, tuple[Callable[..., Any], bool]] = {
        FACTORED: (AdaptiveFrankWolfe, True),
        DENSE: (AdaptiveFrankWolfe, False),
        PROJECTED: (ProjectedGradient, False),
    }
    frames, rounds = [], np.arange(1, horizon + 1)
    # The runs take turns in this process, on one thread, so that their times can be compared.
    for name, seed in effort.counted("Timing", [(x, s) for s in range(seeds) for x in kinds]):
        losses, radius = planted_completion(n, _RANK, _SEEN_IN_A_ROW * n, horizon, seed)
        kind, factored = kinds[name]
        ball = NuclearBall((n, n), radius=radius, factored=factored)
        learner = kind(ball, feedback=Gradient(), seed=seed)
        run = start_run(learner, losses, None, 0.0, seed, keep_points=False)
        with threadpool_limits(1):
            seconds, _ = run.finish(rounds.tolist())
        columns = {"learner": name, "seed": seed, "round": rounds, "seconds": seconds}
        frames.append(pd.DataFrame(columns | {_LOSS: run.losses / run.losses[0]}))
    table = pd.concat(frames, ignore_index=True).assign(panel=f"{n} x {n}, rank {_RANK}")
    setting = (
        f"Each of {horizon} rounds gives the gradient on {_SEEN_IN_A_ROW * n:,} fresh entries of "
        f"one {n} x {n} matrix of rank {_RANK}, in the nuclear ball that just holds it. Projected "
        f"gradient takes a full SVD each round. There are {seeds} seeds."
    )
    return Reproduction(setting, table, _draw, list(map(partial(_claim, table), (DENSE, FACTORED))))


def _claim(table: pd.DataFrame, name: str) -> Claim:
    """Compare the two at the time when the quicker one ends."""
    rows = table[table["learner"].isin([name, PROJECTED])]
    time = rows.groupby(["learner", "seed"])["seconds"].max().min()
    by_then = rows[(rows["seconds"] <= time) | (rows["round"] == 1)]
    ends = by_then.groupby(["learner", "seed"])[_LOSS].last()
    ours, theirs = ends[name], ends[PROJECTED]
    return Claim(
        f"In equal time, the {name.split()[-1]} default ends below {PROJECTED}",
        f"{ours.median():.2g} against {theirs.median():.2g} of the first loss, after {time:.2g} s",
        ours.median() < theirs.median(),
        "At this size a full SVD is still cheap.",
        are_tied(ours, theirs),
    )


def _draw(ax: Axes, rows: pd.DataFrame) -> None:
    plot_comparison(rows, ax, x="seconds", y=_LOSS).set(xscale="log", yscale="log")
