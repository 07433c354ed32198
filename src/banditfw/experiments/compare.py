"""Race learners over seeds."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd

from banditfw.online.learner import Learner
from banditfw.simulation.simulate import Run
from banditfw.simulation.stream import Losses
from banditfw.simulation.trace import Comparator, Trace

MAX_ROWS = 200  # for each run


def compare(
    learners: Mapping[str, Callable[[int], Learner]],
    losses: Losses,
    *,
    seeds: Iterable[int],
    noise: float = 0.0,
    progress: Callable[[float], None] = lambda share: None,
) -> pd.DataFrame:
    runs = [(name, seed) for name in learners for seed in seeds]
    frames, comparator = [], None
    for done, (name, seed) in enumerate(runs):
        learner = learners[name](seed)
        run = Run(learner, losses, noise, seed)
        for played in run.blocks():
            progress((done + played / losses.horizon) / len(runs))
        comparator = comparator or Comparator(run.game, learner._domain)
        trace = Trace(run.losses, comparator)
        rounds = np.unique(np.linspace(1, losses.horizon, MAX_ROWS).round().astype(int))
        frame = {
            "learner": name,
            "seed": seed,
            "round": rounds,
            "loss": trace.losses.cumsum()[rounds - 1],
            "regret": trace.regret_curve[rounds - 1],
            "evaluations": rounds * learner._prober.estimator.n_points,
            "seconds": run.seconds,
        }
        frames.append(pd.DataFrame(frame))
    return pd.concat(frames, ignore_index=True)
