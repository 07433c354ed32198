from banditfw.online.blocked import BlockedFrankWolfe as BlockedFrankWolfe
from banditfw.online.projected import ProjectedGradient as ProjectedGradient
from banditfw.online.scheduled import ScheduledFrankWolfe as ScheduledFrankWolfe
