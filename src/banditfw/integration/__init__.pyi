from .optuna_sampler import OptunaSampler as OptunaSampler
from .river_policy import RiverPolicy as RiverPolicy
from .torch_optimizer import TorchOptimizer as TorchOptimizer
