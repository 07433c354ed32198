"""The contract of a stream."""

import numpy as np

from banditfw.contracts.verdict import as_breach, require, shown
from banditfw.sets.box import Box
from banditfw.sets.domain import Domain
from banditfw.sets.view import SetView
from banditfw.simulation.stream import Losses, game_of, natural_shape

_TRIES = 40
_STEP = 1e-3  # of a chord, for the slope along it


def check_losses(losses: Losses, domain: Domain | None = None) -> None:
    """Raise `AssertionError`, naming the rule, unless a stream keeps the contract.

    Its losses must be finite and convex inside the set, and the same each time. Its gradients, if
    it has any, must be those of its losses. The search is seeded, and is no proof.

    Args:
        losses: The stream.
        domain: Where it will be played. By default the unit cube, for a stream with a `shape`.

    Examples:
        >>> hinge = bfw.FunctionLosses(lambda t, x: max(0, x[0]), horizon=9)
        >>> bfw.extend.check_losses(hinge, bfw.LpBall(2))
    """
    if domain is None:
        domain = Box(np.zeros(natural_shape(losses)), 1)
    view, game, rng = SetView(domain), game_of(losses, domain), np.random.default_rng(0)
    center = domain.center.ravel()
    for t in rng.permutation(np.linspace(0, game.horizon - 1, _TRIES).round().astype(int)).tolist():
        x, y = (
            center + rng.uniform(0.05, 0.95) * (view.lmo(rng.standard_normal(center.size)) - center)
            for _ in range(2)
        )
        with as_breach(f"{type(losses).__name__}, round {t}, from {shown(x)} to {shown(y)}"):
            shares = (0, 0.5, 1, -_STEP, _STEP)
            here, midway, there, behind, ahead = (game.value(t, x + s * (y - x)) for s in shares)
            require(np.isfinite(here + midway + there), "the loss is not finite")
            require(game.value(t, x) == here, "the loss must be the same each time: seed it by t")
            is_single = all(float(np.float32(value)) == value for value in (here, midway, there))
            rounding = (1e-6 if is_single else 1e-11) * max(abs(here), abs(there))
            require(midway <= (here + there) / 2 + rounding, "the loss is not convex")
            if game.total_gradient is not None:
                slope = game.gradient(t, x) @ (y - x)
                low, high = (here - behind) / _STEP, (ahead - here) / _STEP
                slack = 1e-4 * abs(slope) + rounding / _STEP
                complaint = f"the gradient gives the slope {slope:.6g}, but the values {high:.6g}"
                require(low - slack <= slope <= high + slack, complaint)
