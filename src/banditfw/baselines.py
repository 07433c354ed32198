"""Earlier methods, to compare against."""

from banditfw.bandits.three_phase import ThreePhaseAllocator
from banditfw.online.baselines import BlockedFrankWolfe, ProjectedGradient, ScheduledFrankWolfe

__all__ = ["BlockedFrankWolfe", "ProjectedGradient", "ScheduledFrankWolfe", "ThreePhaseAllocator"]
