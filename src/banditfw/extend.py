"""Base classes for a set, a rule or a stream of your own, and checks of their contracts."""

from banditfw.contracts.domain import check_domain
from banditfw.contracts.learner import check_learner
from banditfw.contracts.losses import check_losses
from banditfw.online.user_rule import Learner
from banditfw.sets.user_set import Domain
from banditfw.simulation.user_stream import Losses

__all__ = ["Domain", "Learner", "Losses", "check_domain", "check_learner", "check_losses"]
