"""Online problems: a set, a stream, and the constants that the paper's learners ask for."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from banditfw._core.types import Array
from banditfw.sets.domain import Domain
from banditfw.sets.lp_ball import LpBall
from banditfw.sets.nuclear_ball import NuclearBall
from banditfw.sets.simplex import Simplex
from banditfw.sets.view import SetView
from banditfw.simulation.linear import LinearLosses
from banditfw.simulation.matrix_completion import MatrixCompletionLosses
from banditfw.simulation.portfolio import PortfolioLosses
from banditfw.simulation.quadratic import QuadraticLosses
from banditfw.simulation.stream import Losses

_DIM = 10
_PULL = np.array([(-1) ** i * i for i in range(1, _DIM + 1)]) / math.sqrt(385)  # of length 1


@dataclass(frozen=True)
class Problem:
    domain: Domain
    losses: Losses
    lipschitz: float
    loss_bound: float
    strong_convexity: float | None = None


def _longest(rows: Array) -> float:
    return float(np.linalg.norm(rows, axis=1).max()) or 1.0


def _reach(domain: Domain) -> float:
    """Return a bound on the norm of the set's points."""
    return float(np.linalg.norm(domain.center)) + SetView(domain).euclidean.outer_radius


def from_costs(domain: Domain, costs: Array) -> Problem:
    lipschitz = _longest(costs)
    return Problem(domain, LinearLosses(costs), lipschitz, lipschitz * _reach(domain))


def from_targets(domain: Domain, targets: Array) -> Problem:
    distance = _longest(targets - domain.center) + SetView(domain).euclidean.outer_radius
    return Problem(domain, QuadraticLosses(targets), distance, distance**2 / 2, 1.0)


def from_relatives(relatives: Array) -> Problem:
    """Take the constants at the uniform portfolio: near a vertex they may have no bound."""
    growth = relatives.mean(axis=1, keepdims=True)
    tangents = relatives / growth - 1
    loss_bound = float(abs(np.log(growth)).max()) or 1.0
    losses = PortfolioLosses(relatives, prices=False)
    return Problem(Simplex(relatives.shape[1]), losses, _longest(tangents), loss_bound)


def _signs(horizon: int, rng: np.random.Generator) -> Array:
    return rng.choice([-1.0, 1.0], (horizon, _DIM)) / math.sqrt(_DIM)


def linear(horizon: int, rng: np.random.Generator) -> Problem:
    """Noisy linear losses on the Euclidean ball."""
    return Problem(LpBall(_DIM), LinearLosses(0.5 * _PULL + 0.5 * _signs(horizon, rng)), 1.0, 1.0)


def quadratic(horizon: int, rng: np.random.Generator) -> Problem:
    """Targets that scatter about a point inside the l1.5 ball."""
    losses = QuadraticLosses(0.4 * _PULL + 0.3 * _signs(horizon, rng))
    return Problem(LpBall(_DIM, p=1.5), losses, 1.7, 1.7**2 / 2, 1.0)


def shift(horizon: int, rng: np.random.Generator) -> Problem:
    """Linear losses whose mean changes sign after a quarter of the rounds."""
    sign = np.where(np.arange(horizon) < horizon / 4, 0.5, -0.5)[:, None]
    losses = LinearLosses(sign * _PULL + 0.5 * _signs(horizon, rng))
    return Problem(LpBall(_DIM, p=1.5), losses, 1.0, 1.0)


def simplex(horizon: int, rng: np.random.Generator) -> Problem:
    """Targets that scatter about a point outside the simplex."""
    mean = np.pad([0.6, 0.4, 0.3], (0, _DIM - 3))
    losses = QuadraticLosses(mean + 0.3 * _signs(horizon, rng))
    return Problem(Simplex(_DIM), losses, 1.7, 1.7**2 / 2, 1.0)


def completion(horizon: int, rng: np.random.Generator, domain: Domain | None = None) -> Problem:
    """Ding and Lavaei's Figure 1: half the entries of a fresh 20 x 20 Gram matrix each round."""
    factors = rng.standard_normal((horizon, 18, 20))
    return from_matrices(domain or NuclearBall((20, 20), radius=18), factors.mT @ factors, rng)


def from_matrices(domain: Domain, matrices: Array, rng: np.random.Generator) -> Problem:
    """Show a random half of each round's matrix."""
    order = rng.random((len(matrices), matrices[0].size)).argsort(axis=1)
    masks = (order < order.shape[1] // 2).reshape(matrices.shape)
    seen = np.where(masks, matrices - domain.center, 0).reshape(len(matrices), -1)
    distance = _longest(seen) + SetView(domain).euclidean.outer_radius
    return Problem(domain, MatrixCompletionLosses(matrices, masks), distance, distance**2 / 2)


def digits(horizon: int, rng: np.random.Generator) -> Problem:
    """Learn the typical handwritten digit from its distance to one real image each round.

    The 8 x 8 images are Alpaydin and Kaynak's, from the UCI repository, as scikit-learn ships them.
    """
    from sklearn.datasets import load_digits

    images = load_digits().data / 16
    return from_targets(LpBall(64, radius=3.0), images[rng.integers(len(images), size=horizon)])


BUILT_IN: dict[str, Callable[[int, np.random.Generator], Problem]] = {
    build.__name__: build for build in (digits, linear, quadratic, shift, simplex, completion)
}
