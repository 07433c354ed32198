"""Earlier methods, to compare against."""

from banditfw.bandits.three_phase import ThreePhaseAllocator
from banditfw.online.blocked import BlockedFrankWolfe
from banditfw.online.projected import ProjectedGradient
from banditfw.online.scheduled import ScheduledFrankWolfe

__all__ = ["BlockedFrankWolfe", "ProjectedGradient", "ScheduledFrankWolfe", "ThreePhaseAllocator"]
