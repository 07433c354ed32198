"""The conversation with an `Optimizer`."""

import copy
import pickle

import numpy as np
import pytest

import banditfw as bfw

DOMAIN = bfw.Simplex(5, total=10, upper=[4, 4, 6, 6, 10])
RANGES = np.array([4, 4, 6, 6, 10])
TARGET = np.array([3.5, 0.5, 3, 2, 1])


def reading(trial, noise):
    return np.sum((trial.x - TARGET) ** 2) + noise * np.random.default_rng(trial.id).normal()


def finish(optimizer, noise, order=list):
    while trials := optimizer.pending or optimizer.ask_many(100):
        for trial in order(trials):
            optimizer.tell(trial.id, reading(trial, noise))
    assert optimizer.done
    return optimizer.recommend()


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_with_open_trials_carries_on_alike_in_any_order(noise, duplicate):
    optimizer = bfw.Optimizer(DOMAIN, budget=200, seed=0)
    for _ in range(30):
        trial = optimizer.ask()
        optimizer.tell(trial, reading(trial, noise))
    assert optimizer.ask_many(2)
    twin = duplicate(optimizer)
    twin.ask_many(100), optimizer.ask_many(100)
    assert np.array_equal(finish(twin, noise, reversed), finish(optimizer, noise))
    assert np.allclose(twin.recommend(), TARGET, atol=0.2 if noise else 1e-4)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("max_step", [0.2, 0.02])
def test_no_trial_is_beyond_max_step(noise, max_step):
    start = np.array([0, 4, 0, 0, 6.0])
    optimizer = bfw.Optimizer(DOMAIN, budget=400, x0=start, max_step=max_step, seed=0)
    while not optimizer.done:
        current, trial = optimizer.recommend(), optimizer.ask()
        assert (abs(trial.x - current) <= max_step * RANGES).all()
        optimizer.tell(trial, reading(trial, noise))
    assert np.linalg.norm(optimizer.recommend() - TARGET) < 0.8 * np.linalg.norm(start - TARGET)


def test_a_start_at_the_optimum_is_kept_under_noise():
    kept = [
        np.array_equal(finish(bfw.Optimizer(DOMAIN, budget=200, x0=TARGET, seed=s), 2), TARGET)
        for s in range(5)
    ]
    assert sum(kept) >= 3


def test_a_failure_counts_before_its_batch_is_complete():
    optimizer = bfw.Optimizer(DOMAIN)
    optimizer.tell(optimizer.ask(), np.nan)
    with pytest.raises(ValueError, match="nothing to recommend"):
        optimizer.recommend()


def test_waiting_discarding_and_finishing():
    optimizer = bfw.Optimizer(DOMAIN, budget=40, noise="exact", seed=0)
    first = optimizer.ask()
    with pytest.raises(bfw.Waiting):
        optimizer.ask()
    with pytest.raises(TypeError):
        optimizer.tell(first, None)
    optimizer.discard(first)
    again = optimizer.ask()
    assert again.id != first.id
    assert np.array_equal(again.x, first.x)
    with pytest.raises(ValueError, match="already told or discarded"):
        optimizer.tell(first, 1.0)
    finish(optimizer, 0)
    with pytest.raises(bfw.Finished):
        optimizer.ask()


@pytest.mark.parametrize(
    ("domain", "arguments", "cause"),
    [
        (bfw.Simplex(501), {}, "AdaptiveFrankWolfe"),
        (DOMAIN, {"budget": 18, "noise": "exact", "method": "local"}, "it takes 19"),
        (DOMAIN, {"noise": "some"}, "'auto', 'exact'"),
        (DOMAIN, {"max_step": 2}, "max_step"),
        (DOMAIN, {"x0": [5, 5, 0, 0, 0]}, "above its upper bound"),
    ],
)
def test_bad_settings_are_refused(domain, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        bfw.Optimizer(domain, **arguments)
