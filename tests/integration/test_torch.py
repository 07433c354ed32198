"""`TorchOptimizer`. These tests skip without PyTorch."""

import copy
import io

import numpy as np
import pytest

import banditfw as bfw

torch = pytest.importorskip("torch")
nn = torch.nn


def regression(dtype=torch.float32, dropout=0.0, **options):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 3), nn.Dropout(dropout), nn.Linear(3, 1)).to(dtype)
    inputs = torch.randn(50, 4).to(dtype)
    targets = inputs @ torch.tensor([[1.0], [-2], [0.5], [0]]).to(dtype)
    optimizer = bfw.integration.TorchOptimizer(model.parameters(), seed=0, **options)
    return model, optimizer, lambda: (model(inputs) - targets).square().mean()


def weights(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach().clone()


def train(optimizer, closure, steps):
    return [float(optimizer.step(closure)) for _ in range(steps)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_it_fits_a_regression_with_nothing_tuned(dtype):
    model, optimizer, closure = regression(dtype)
    first = closure().item()
    train(optimizer, closure, 500)
    assert closure().item() < 0.02 * first
    assert all(x.dtype == dtype and x.grad is None for x in model.parameters())


def test_both_calls_see_the_same_random_numbers_and_steps_see_new_ones():
    _, optimizer, _ = regression()
    draws = []

    def closure():
        draws.append((float(torch.rand(())), np.random.rand()))  # noqa: NPY002
        return 1.0

    train(optimizer, closure, 2)
    assert draws[0] == draws[1] != draws[-2] == draws[-1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_weights_are_restored_exactly_after_flat_or_failed_probes(dtype):
    model, optimizer, closure = regression(dtype)
    before = weights(model)
    train(optimizer, lambda: 1.0, 5)
    assert torch.equal(weights(model), before)
    train(optimizer, closure, 30)
    before = weights(model)
    for bad, error, cause in [
        (lambda: closure() * np.nan, ValueError, "finite"),
        (lambda: torch.ones(2), ValueError, "one loss"),
        (lambda: None, TypeError, "closure's loss"),
        (lambda: 1 / 0, ZeroDivisionError, "division"),
        (None, TypeError, "closure"),
    ]:
        with pytest.raises(error, match=cause):
            optimizer.step(bad)
        assert torch.equal(weights(model), before)


def test_a_saved_or_copied_run_goes_on_alike():
    model, optimizer, closure = regression(dropout=0.1, radius=5)
    train(optimizer, closure, 40)
    torch.save([model.state_dict(), optimizer.state_dict()], file := io.BytesIO())
    twin, loaded, twins_closure = regression(dropout=0.1)
    states = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    loaded.load_state_dict(states[1]), twin.load_state_dict(states[0])
    copied = copy.deepcopy(optimizer)
    for run in ((optimizer, closure), (loaded, twins_closure)):
        torch.manual_seed(1)
        train(*run, 20)
    assert torch.equal(weights(model), weights(twin))
    assert copied.step(lambda: 2.0) == 2
    with pytest.raises(ValueError, match="19 weights, not 2"):
        bfw.integration.TorchOptimizer([torch.ones(2)]).load_state_dict(states[1])


def test_each_group_stays_in_its_ball_and_frozen_weights_stay_put():
    near, free, frozen = nn.Parameter(torch.ones(3)), nn.Parameter(torch.ones(2)), torch.ones(2)
    groups = [{"params": [near], "radius": 0.5}, {"params": [free, frozen]}]
    optimizer, distances = bfw.integration.TorchOptimizer(groups, seed=0), []

    def closure():
        distances.append(float((near - 1).norm()))
        return sum((x - 5).square().sum() for x in (near, free, frozen))

    train(optimizer, closure, 400)
    assert max(distances) < 0.5 + 1e-6
    np.testing.assert_allclose(near.detach(), 1 + 0.5 / 3**0.5, atol=0.1)
    np.testing.assert_allclose(free.detach(), 5, atol=0.2)
    assert frozen.tolist() == [1, 1]


def test_a_change_between_steps_is_taken_over():
    model, optimizer, closure = regression()
    train(optimizer, closure, 20)
    model[0].bias.data.fill_(7)
    before = weights(model)
    optimizer.step(lambda: 1.0)
    assert (weights(model) - before).abs().max() < 1
    assert model[0].bias.min() > 6


def test_noise_that_cannot_be_rewound_is_overcome():
    x, rng = torch.ones(4), np.random.default_rng(0)
    optimizer = bfw.integration.TorchOptimizer([x], seed=0)
    train(optimizer, lambda: (x - 3).square().sum() + rng.normal(), 800)
    assert (x - 3).square().sum() < 1


def test_a_later_radius_or_freeze_is_heeded():
    x, y = nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(2))
    optimizer = bfw.integration.TorchOptimizer([x, y], seed=0)
    optimizer.param_groups[0]["radius"], y.requires_grad = 0.1, False
    train(optimizer, lambda: (x + y - 9).square().sum(), 50)
    optimizer.param_groups[0]["radius"] = 0.2
    train(optimizer, lambda: (x + y - 9).square().sum(), 50)
    assert (x - 1).norm().item() == pytest.approx(0.2, abs=1e-3)
    assert y.tolist() == [1, 1]


def test_a_score_that_moves_in_steps_is_learnt():
    torch.manual_seed(0)
    inputs, line = torch.randn(200, 3), torch.ones(3)
    labels = inputs @ torch.tensor([1.0, -2, 0.5]) > 0
    optimizer = bfw.integration.TorchOptimizer([line], seed=0)
    errors = train(optimizer, lambda: ((inputs @ line > 0) != labels).float().mean(), 400)
    assert ((inputs @ line > 0) != labels).float().mean() < 0.4 * errors[0]


@pytest.mark.parametrize(
    ("params", "radius", "cause"),
    [
        ([torch.ones(2)], -1, "radius"),
        ([torch.ones(2).long()], None, "real"),
        ([], None, "empty"),
        ([{"params": [torch.ones(2)], "lr": 0.1}], None, "no 'lr'"),
    ],
)
def test_bad_arguments_are_refused(params, radius, cause):
    with pytest.raises(ValueError, match=cause):
        bfw.integration.TorchOptimizer(params, radius=radius)
