"""Losses of the proportions of draws, for `UCBFrankWolfe`."""

from banditfw.bandits.objectives.estimation_error import EstimationError
from banditfw.bandits.objectives.mean_variance import MeanVariance
from banditfw.bandits.objectives.of_means import CobbDouglas, Linear, SquaredDistance
from banditfw.bandits.objectives.optimal_design import OptimalDesign
from banditfw.bandits.objectives.user_defined import Custom, Separable

__all__ = [
    "CobbDouglas",
    "Custom",
    "EstimationError",
    "Linear",
    "MeanVariance",
    "OptimalDesign",
    "Separable",
    "SquaredDistance",
]
