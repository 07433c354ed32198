from banditfw.allocation.objectives.cobb_douglas import CobbDouglas as CobbDouglas
from banditfw.allocation.objectives.estimation_error import EstimationError as EstimationError
from banditfw.allocation.objectives.linear import Linear as Linear
from banditfw.allocation.objectives.mean_variance import MeanVariance as MeanVariance
from banditfw.allocation.objectives.optimal_design import OptimalDesign as OptimalDesign
from banditfw.allocation.objectives.squared_distance import SquaredDistance as SquaredDistance
from banditfw.allocation.objectives.user_defined import Custom as Custom
from banditfw.allocation.objectives.user_defined import Separable as Separable
