"""Base classes for a set, a rule or a stream of your own, and checks of their contracts."""

from banditfw.online.user_rule import Learner
from banditfw.research.contracts import check_domain, check_learner, check_losses
from banditfw.research.streams.user import Losses
from banditfw.sets.user_set import Domain

__all__ = ["Domain", "Learner", "Losses", "check_domain", "check_learner", "check_losses"]
