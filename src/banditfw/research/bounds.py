"""Ding and Lavaei's Theorems 1 to 6, with the hull's dimension m in place of d."""

import math

from banditfw._core import checks
from banditfw._core.tickets import Asker
from banditfw.online.algorithm1 import OnlineFrankWolfe
from banditfw.online.algorithm2 import StronglyConvexFrankWolfe
from banditfw.online.algorithm3 import PerturbedLeader
from banditfw.online.feedback.kinds import Feedback, ForwardDifference, TwoPoint
from banditfw.online.learner import FixedHorizonLearner, OnlineLearner


def regret_bound(
    learner: OnlineLearner,
    *,
    lipschitz: float | None = None,
    smoothness: float | None = None,
    confidence: float | None = None,
) -> float:
    """Return the proved bound on a learner's regret over its horizon.

    The theorems take the losses to be convex, read without noise and told without delay.

    Args:
        learner: Algorithm 1, 2 or 3, with the paper's feedback and constants.
        lipschitz: A bound on the norm of the gradients. Algorithm 2 needs it; the others have one.
        smoothness: A Lipschitz constant of the gradients. Algorithm 3 needs it.
        confidence: The probability with which the bound must hold (Theorems 2, 4 and 6). Without
            it the bound is on the expected regret (Theorems 1, 3 and 5). Theorem 6 is given only
            for linear losses, with `smoothness=0`. Its printed term for curved ones grows as
            T^(1/3), and can put it below Theorem 5's bound on the mean.

    Raises:
        ValueError: No theorem covers the learner. The message names the assumption that fails.

    Examples:
        >>> learner = bfw.OnlineFrankWolfe(bfw.LpBall(10), horizon=10_000, lipschitz=1.0)
        >>> round(bfw.regret_bound(learner))
        44518
    """
    checks.instance("learner", learner, Asker, "an online learner")
    if not isinstance(learner, OnlineFrankWolfe | StronglyConvexFrankWolfe | PerturbedLeader):
        raise ValueError(
            f"no regret bound is proved here for {type(learner).__name__}: the theorems cover "
            "OnlineFrankWolfe, StronglyConvexFrankWolfe and PerturbedLeader"
        )
    lipschitz = _lipschitz(learner, lipschitz)
    risk = None if confidence is None else 1 - checks.probability("confidence", confidence)
    if isinstance(learner, PerturbedLeader):
        _require_feedback(learner, ForwardDifference(), "Theorems 5 and 6")
        if learner._settings["block"] or learner._settings["perturbation"]:
            raise ValueError("Theorems 5 and 6 assume their own block and perturbation")
        if smoothness is None:
            raise ValueError("Theorems 5 and 6 assume smooth losses: give smoothness=")
        smoothness = checks.non_negative("smoothness", smoothness)
        if risk is not None and smoothness > 0:
            raise ValueError(
                "Theorem 6 is given only for linear losses, with smoothness=0: its printed term "
                "for curved ones grows too slowly, and can put it below the bound on the mean. "
                "Leave confidence out to get that bound, from Theorem 5"
            )
        return _theorems_5_and_6(learner, lipschitz, smoothness, risk)

    theorems = "Theorems 1 and 2" if isinstance(learner, OnlineFrankWolfe) else "Theorems 3 and 4"
    _require_feedback(learner, TwoPoint(), theorems)
    if _curvature(learner) == 0:
        raise ValueError(f"{theorems} assume a strongly convex set, but {learner.domain!r} is not")
    if isinstance(learner, OnlineFrankWolfe):
        expected = _theorem_1(learner, lipschitz)
    else:
        expected = _theorem_3(learner, lipschitz)
    if risk is None:
        return expected
    T, m, _, R = _constants(learner)
    return expected + 2 * lipschitz * (1 + m) * R * math.sqrt(2 * T * math.log(1 / risk))


def _lipschitz(learner: OnlineLearner, given: float | None) -> float:
    tuned_for: float | None = learner._settings.get("lipschitz")
    if given is None:
        if tuned_for is None:
            raise ValueError("Theorems 3 and 4 assume bounded gradients: give lipschitz=")
        return tuned_for
    given = checks.positive("lipschitz", given)
    if tuned_for is not None and given > tuned_for:
        raise ValueError(
            f"the theorems assume that the learner's lipschitz, {tuned_for:g}, bounds the "
            f"gradients, but lipschitz={given:g} is larger"
        )
    return tuned_for or given


def _require_feedback(learner: OnlineLearner, assumed: Feedback, theorems: str) -> None:
    feedback = learner._settings["feedback"]
    if feedback._settings != assumed._settings:
        raise ValueError(
            f"{theorems} assume {assumed!r} feedback with a probe radius of 1/T, not {feedback!r}"
        )


def _curvature(learner: OnlineLearner) -> float:
    return learner.domain._strong_convexity


def _constants(learner: FixedHorizonLearner) -> tuple[int, int, float, float]:
    geometry = learner.domain._euclidean
    horizon = learner._settings["horizon"]
    return horizon, geometry.dim, geometry.inner_radius, geometry.outer_radius


def _theorem_1(learner: OnlineFrankWolfe, L: float) -> float:
    if learner._settings["step_size"] is not None:
        raise ValueError("Theorems 1 and 2 assume their own step size: leave step_size out")
    T, m, r, R = _constants(learner)
    C = max(16 * R**2, 4096 / (3 * _curvature(learner) ** 2))
    leading = (4 * R * m + 1.5 * math.sqrt(C)) * (T + 2) ** (2 / 3)
    return float(L * (leading + R * m * (T + 2) ** (1 / 3) + 3 + R / r))


def _theorem_3(learner: StronglyConvexFrankWolfe, L: float) -> float:
    T, m, r, R = _constants(learner)
    curvature, alpha = learner._settings["strong_convexity"], _curvature(learner)
    surrogate = (L * m + 2 * curvature * R) ** 2 / curvature
    C = max(4 * surrogate, 288 * curvature / alpha**2)
    return 2 * L * math.sqrt(2 * C * T / curvature) + 2 * surrogate * math.log(T) + L * (3 + R / r)


def _theorems_5_and_6(learner: PerturbedLeader, L: float, ell: float, risk: float | None) -> float:
    T, m, r, R = _constants(learner)
    root = math.cbrt(T)
    common = L + L * R / r + R * L * math.sqrt(m) * root**2 + m * R * ell / 2 * root
    if risk is None:
        return common + 4 * ell * R**2 * root**2
    return common + 2 * L * R * math.sqrt(2 * math.log(2 / risk)) * root**2
