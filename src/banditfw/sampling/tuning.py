"""The tuned values of the design and of the intervals.

A benchmark can put another instance in this module before it builds a sampler, to change a value or
to switch a rule off: see `benchmarks/ablation.py`.
"""

from dataclasses import dataclass

# A rule's weight changes linearly between these two values of a statistic.
Ramp = tuple[float, float]


@dataclass(frozen=True)
class DesignTuning:
    # A stratum's sd is raised by this times the pooled sd, over the root of its count.
    optimism: float = 3.0
    # The defensive weight on proportional allocation, beside Neyman's.
    proportional_share: float = 0.25
    usual_budget: int = 300  # the number of draws that a plan assumes where no budget is given
    # The defensive weight on equal probabilities, beside predicted variances.
    even_share: float = 0.1
    # The powers of the measure of size that a unit's sd may follow. The first is used until the
    # data choose.
    size_powers: tuple[float, ...] = 0.75, 0, 0.25, 0.5, 1
    # Likewise the powers of p (1 - p), for a predicted probability p.
    variance_powers: tuple[float, ...] = 0.5, 0, 0.25
    # A predictor with more skewness than this serves as the measure of size.
    size_skewness: float = 3.0
    max_strata: int = 12  # the most strata that one group is cut into
    draws_per_stratum: int = 15  # the draws that each of those should get
    min_size_strata: int = 3  # the fewest strata by size, even in a small group
    min_size_draws: int = 4  # the draws that each of those needs, or the group gets fewer
    # The first sd of a unit whose size is missing or 0, over that of others.
    unsized_sd: float = 3.0
    max_unsized_share: float = 0.3  # the most of the draws that this caution may give to such units
    # At most one draw in this many goes to a certainty unit with an extreme prediction.
    draws_per_outlier: int = 20


@dataclass(frozen=True)
class CalibrationTuning:
    # The degrees of freedom that the regression estimator needs for each covariate.
    degrees_per_covariate: int = 5
    # If the draws miss a predictor's known total by more standard errors than this, some units lie
    # far beyond those drawn, and a slope says nothing of them.
    max_imbalance: float = 6.0
    # Calibration leaves each value at least this fraction of its design weight.
    min_weight: float = 0.1
    # An adjustment variable counts as a size if its mean over its median passes this.
    skewed_mean: float = 1.5
    size_offset: float = 0.1  # added to such sizes, whose mean is 1, so that none is 0
    # The ridge of the response model, which keeps probabilities off 0 and 1.
    response_ridge: float = 1.0


@dataclass(frozen=True)
class IntervalTuning:
    """The rules of `intervals/interval.py` in their order, and then those for repeated looks."""

    skew_correction: bool = True  # whether Johnson's term lengthens the margin on the skewed side
    # The ratio of the noisiest stratum's variance per draw to that of the rest, over which
    # Banerjee's t replaces Satterthwaite's.
    banerjee: Ramp = 15, 30

    heavy_tails: bool = True  # whether a margin allows for a value beyond the largest seen
    return_period: float = 12.0  # that value is the largest to expect in this many times the draws
    # Hill's index over that of an exponential tail, over which that allowance comes in.
    tail_index_ratio: Ramp = 1.12, 1.62
    max_tail_index: float = 0.6  # the cap on Hill's index in the extrapolation
    # A stratum's share of the variance, over which its own tail comes to count.
    dominant_stratum: Ramp = 0.35, 0.6

    clopper_pearson: bool = True  # whether values at two extremes get the binomial interval

    # Whether a margin allows for exceptions, which are values that differ from their stratum's
    # mode, and that no draw has met.
    rare_values: bool = True
    # The unseen exceptions that are added; it gives the rule of three for none.
    pseudo_count: float = 0.75
    enough_exceptions: Ramp = 10, 30  # the exceptions seen, over which the allowance fades out
    tied_share: Ramp = 0.7, 0.9  # the share of equal values, over which the allowance comes in
    # The distance of a declared bound in sds, over which it stops counting.
    distant_bound: Ramp = 50, 200
    # Rates of errors that predicted probabilities do not foresee, all equally likely a priori.
    unforeseen_rates: tuple[float, ...] = 0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5
    # A stratum's allowance is weighted by this times its expected number of exceptions, up to 1.
    distrust: float = 0.5
    # The cap on the width of a sub-group's interval, relative to Clopper and Pearson's without
    # predictors.
    max_group_width: float = 0.95

    # Alpha spending: the shares of alpha at the first three budgets. Each later one gets half the
    # last, which makes 0.9 in all.
    spending: tuple[float, ...] = 0.6, 0.22, 0.04
    # The conditional power that a verdict needs before its budget is spent. This curtailment raises
    # the 0.9 to 0.9 / 0.95.
    conditional_power: float = 0.95
    # The rest of alpha, for a confidence sequence that decides clear cases.
    sequence_share: float = 0.05
    sequence_scale: float = 8.0  # the scale that makes that sequence narrowest at the first budget
    # The most of its capital that the betting confidence sequence stakes at once.
    max_bet: float = 0.75


DESIGN = DesignTuning()
CALIBRATION = CalibrationTuning()
INTERVALS = IntervalTuning()
