"""Losses of the proportions of draws, for `UCBFrankWolfe`."""

from banditfw.bandits.objectives.objective import CobbDouglas, Linear, SquaredDistance
from banditfw.bandits.objectives.optimal_design import OptimalDesign
from banditfw.bandits.objectives.user_defined import Custom, Separable
from banditfw.bandits.objectives.variances import EstimationError, MeanVariance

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
