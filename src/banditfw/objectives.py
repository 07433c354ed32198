"""Losses of the proportions of draws, for `UCBFrankWolfe`."""

from banditfw.allocation.objectives.cobb_douglas import CobbDouglas
from banditfw.allocation.objectives.estimation_error import EstimationError
from banditfw.allocation.objectives.linear import Linear
from banditfw.allocation.objectives.mean_variance import MeanVariance
from banditfw.allocation.objectives.optimal_design import OptimalDesign
from banditfw.allocation.objectives.squared_distance import SquaredDistance
from banditfw.allocation.objectives.user_defined import Custom, Separable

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
