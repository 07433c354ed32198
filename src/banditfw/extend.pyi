from banditfw.contracts.domain import check_domain as check_domain
from banditfw.contracts.learner import check_learner as check_learner
from banditfw.contracts.losses import check_losses as check_losses
from banditfw.online.user_rule import Learner as Learner
from banditfw.sets.user_set import Domain as Domain
from banditfw.simulation.user_stream import Losses as Losses
