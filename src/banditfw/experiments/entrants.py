"""Each learner by its name on the command line, set up for a problem."""

from typing import Any

from banditfw.experiments.problems import Problem
from banditfw.feedback.kind import Feedback
from banditfw.online.adaptive import AdaptiveFrankWolfe
from banditfw.online.blocked import BlockedFrankWolfe
from banditfw.online.learner import Learner
from banditfw.online.online_frank_wolfe import OnlineFrankWolfe
from banditfw.online.perturbed_leader import PerturbedLeader
from banditfw.online.projected import ProjectedGradient
from banditfw.online.scheduled import ScheduledFrankWolfe
from banditfw.online.strongly_convex import StronglyConvexFrankWolfe

# With each class, the problem's constants that it takes.
ENTRANTS: dict[str, tuple[type[Any], tuple[str, ...]]] = {
    "adaptive": (AdaptiveFrankWolfe, ()),
    "algorithm1": (OnlineFrankWolfe, ("horizon", "lipschitz")),
    "algorithm2": (StronglyConvexFrankWolfe, ("horizon", "strong_convexity")),
    "algorithm3": (PerturbedLeader, ("horizon", "lipschitz")),
    "scheduled": (ScheduledFrankWolfe, ("horizon", "lipschitz", "loss_bound")),
    "blocked": (BlockedFrankWolfe, ("horizon", "loss_bound")),
    "projected": (ProjectedGradient, ()),
}


def default_entrants(problem: Problem) -> list[str]:
    """Return our default, and those of the paper's learners that the losses allow."""
    second = ["algorithm2"] if problem.strong_convexity else []
    return ["adaptive", "algorithm1", *second, "algorithm3"]


def enter(name: str, problem: Problem, feedback: Feedback | None, seed: int) -> Learner:
    """Build a learner. Without a feedback it takes its own default."""
    if name == "algorithm2" and problem.strong_convexity is None:
        raise ValueError("algorithm2 needs strongly convex losses, such as distances to targets")
    cls, takes = ENTRANTS[name]
    known = {"horizon": problem.losses.horizon, **vars(problem)}
    constants = {constant: known[constant] for constant in takes}
    return cls(problem.domain, feedback=feedback, seed=seed, **constants)
