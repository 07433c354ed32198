"""The default learner, where a reading is far off."""

import numpy as np
import pytest

import banditfw as bfw
from benchmarks.robustness import OUTLIERS, budget_regret


def median_regret(name):
    return np.median([budget_regret(OUTLIERS[name], seed) for seed in range(15)])


@pytest.mark.parametrize("mess", list(OUTLIERS)[1:])
def test_outliers_cost_little(mess):
    # One in the warm-up also spoils the first search for a step size.
    most = 1.5 if "first" in mess else 1.3
    assert median_regret(mess) < most * median_regret("clean")


def test_a_true_rise_in_scale_is_followed():
    costs = np.vstack([[[1.0, 0]] * 300, [[0, 1000.0]] * 300])
    learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(2), seed=0)
    assert bfw.simulate(learner, bfw.LinearLosses(costs)).losses[400:].mean() < 50
