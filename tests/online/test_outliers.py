"""The default learner, where a reading is far off."""

import numpy as np
import pytest

import banditfw as bfw
from benchmarks.robustness import OUTLIERS, budget_regret


@pytest.mark.parametrize("mess", list(OUTLIERS)[1:])
def test_outliers_cost_little(mess):
    clean, messy = (
        np.median([budget_regret(OUTLIERS[name], seed) for seed in range(15)])
        for name in ("clean", mess)
    )
    assert messy < 1.5 * clean


def test_a_true_rise_in_scale_is_followed():
    costs = np.vstack([[[1.0, 0]] * 300, [[0, 1000.0]] * 300])
    learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(2), seed=0)
    assert bfw.simulate(learner, bfw.LinearLosses(costs)).losses[400:].mean() < 50
