"""The tuned values of our variant of UCB Frank-Wolfe, of the arms' intervals and of split tests."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BanditTuning:
    values_for_noise: int = 4  # the values that each arm gives before its noise is estimated
    remeasure_growth: float = 1 + 1 / 64  # the factor in the draws between two such estimates
    programme_growth: float = 1 + 1 / 128  # the same between two calls of a polytope's oracle

    min_values: int = 8  # an arm with fewer values has an infinite interval
    # The mixture's scale: more narrows late intervals and widens early ones.
    prior_draws: float = 3.0
    # Added to Student's degrees of freedom, since early looks spend little alpha.
    prior_degrees: int = 10
    chance_skew: float = 1.5  # the standard errors of an arm's skewness that are put down to chance
    # The skewness of n values is scaled by 1 + this / n, for the unseen tail.
    unseen_tail: int = 200


@dataclass(frozen=True)
class ComparisonTuning:
    overshoot: float = 0.5826  # a Gaussian walk's mean overshoot of a far bound, in steps
    # The weight of the variance at equal means, against an arm's own. With two thirds, the z of
    # skewed values agrees with the root of the likelihood ratio to first order.
    pooling: float = 2 / 3
    constant_values: int = 1000  # from which an arm that has never varied is taken at its word
    wave_length: float = 2.0  # single draws form waves of this times sqrt(arms * draws so far)
    prior_weight: float = 20.0  # the mixture's scale for an allocator, which has no planned size


@dataclass(frozen=True)
class SplitTuning:
    planned_waves: int = 28  # without `visitors`, the plan is so many waves like the first
    prior_share: float = 1 / 16  # the mixture's scale, as a share of the plan's weight
    moment_prior: bool = True  # whether the mixture is that of `confidence_sequence(moment=True)`
    # With one variant, Bonferroni's correction leaves no slack for the approximations. So the risk
    # is divided by at least this.
    least_claims: float = 1.5
    last_share: float = 1 / 7  # of an arm that is about to be ruled out, beside the leader's
    anticipates: bool = True  # whether the shares allow for what open waves will add
    keeps_control: bool = True  # whether the control keeps that share until there is a winner
    release: float = 0.5  # a lead that was once a whole margin counts until it falls below this
    mismatch_risk: float = 1e-4  # the chance of a false alarm, for each of the two tests of counts


BANDIT, COMPARISON, SPLIT = BanditTuning(), ComparisonTuning(), SplitTuning()
