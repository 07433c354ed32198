"""The learners play the same points as the NumPy transcriptions in the manual."""

import copy
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import banditfw as bfw

PAGE = Path(__file__).parents[2] / "docs/online/reference/papers.md"
M, T = 4, 150

# Each set with its own oracle, and its inner and outer radius.
SETS = {
    "l2 ball": (lambda: bfw.LpBall(M, radius=2), lambda g: -2 * g / np.linalg.norm(g), 2, 2),
    "l1 ball": (
        lambda: bfw.LpBall(M, p=1),
        lambda g: -np.sign(g) * (abs(g) == abs(g).max()),
        M**-0.5,
        1,
    ),
}


@pytest.fixture
def manual():
    *definitions, _ = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    exec("\n".join(definitions), namespace := {"__name__": "manual"})
    return namespace


@pytest.fixture
def losses():
    targets = np.random.default_rng(0).normal(0.3, 0.5, (T, M))
    return [lambda x, z=z: np.sum((x - z) ** 2) for z in targets]


def play(learner, losses):
    """Return the point that the learner holds in each round, and the points that it probes."""
    held, probed = [], []
    for f in losses:
        held.append(learner.x)
        probed.append((query := learner.ask()).points.copy())
        learner.tell(query, [f(x) for x in query.points])
    return np.array(held), np.array(probed)


def share_directions(manual, probed):
    directions = (probed[:, 0] - probed[:, 1]) * T / 2
    assert_allclose(np.linalg.norm(directions, axis=1), 1)
    remaining = iter(directions)
    manual["on_sphere"] = lambda m: next(remaining)


@pytest.mark.parametrize("name", SETS)
def test_algorithm_1(manual, losses, name):
    domain, lmo, r, R = SETS[name]
    held, probed = play(bfw.OnlineFrankWolfe(domain(), horizon=T, lipschitz=0.5, seed=0), losses)
    share_directions(manual, probed)
    assert_allclose(held, list(manual["algorithm_1"](losses, lmo, M, r, R, 0.5)), atol=1e-8)


@pytest.mark.parametrize("name", SETS)
def test_algorithm_2(manual, losses, name):
    domain, lmo, r, _ = SETS[name]
    learner = bfw.StronglyConvexFrankWolfe(domain(), horizon=T, strong_convexity=2, seed=0)
    held, probed = play(learner, losses)
    share_directions(manual, probed)
    assert_allclose(held, list(manual["algorithm_2"](losses, lmo, M, r, 2)), atol=1e-8)


@pytest.mark.parametrize("name", SETS)
def test_algorithm_3(manual, losses, name):
    domain, lmo, r, _ = SETS[name]
    learner = bfw.PerturbedLeader(domain(), horizon=T, lipschitz=3, seed=0)
    stream = copy.deepcopy(learner._stream)

    class SameNumbers:
        random = stream.uniform

        def normal(self, size):
            stream.fill_normal(numbers := np.zeros(size))
            return numbers

    manual["rng"] = SameNumbers()
    with np.errstate(over="ignore"):  # the stream's counter wraps round
        expected = list(manual["algorithm_3"](losses, lmo, M, r, 3))
    assert_allclose(play(learner, losses)[0], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("objective", "gradient"),
    [
        (bfw.objectives.Linear(M), lambda means, p: means),
        (bfw.objectives.SquaredDistance(M), lambda means, p: p - means),
        (
            bfw.objectives.Custom(M, lambda means, p: p**3 - means),
            lambda means, p: p**3 - means,
        ),
    ],
)
def test_ucb_frank_wolfe(manual, objective, gradient):
    def source():
        rng = np.random.default_rng(0)
        return lambda arm: rng.normal([0.1, 0.2, 0.3, 0.4][arm], 0.3)

    allocator, draw, arms = bfw.UCBFrankWolfe(objective, noise_scale=0.3), source(), []
    for _ in range(2000):
        arms.append((ticket := allocator.ask()).arm)
        allocator.tell(ticket, draw(ticket.arm))
    assert arms == list(manual["ucb_frank_wolfe"](source(), gradient, M, 2000, 0.3))
