"""The tuned values of our variant of UCB Frank-Wolfe, and of the arms' intervals."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BanditTuning:
    values_for_noise: int = 4  # the values that each arm gives before its noise is estimated
    remeasure_growth: float = 1 + 1 / 64  # the factor in the draws between two such estimates

    min_values: int = 8  # an arm with fewer values has an infinite interval
    # The mixture's scale: more narrows late intervals and widens early ones.
    prior_draws: float = 3.0
    # Added to Student's degrees of freedom, since early looks spend little alpha.
    prior_degrees: int = 10
    chance_skew: float = 1.5  # the standard errors of an arm's skewness that are put down to chance
    # The skewness of n values is scaled by 1 + this / n, for the unseen tail.
    unseen_tail: int = 200


BANDIT = BanditTuning()
