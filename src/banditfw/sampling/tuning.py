"""The tuned values of the design and of the intervals.

Code reads them as `tuning.INTERVALS.heavy_tails`, at the time of use. So a benchmark can put
another instance here, to change a value or to switch a rule off: see `benchmarks/ablation.py`.
"""

from dataclasses import dataclass

# A rule does nothing below the first number, acts in full from the second, and in part between.
Ramp = tuple[float, float]


@dataclass(frozen=True)
class DesignTuning:
    optimism: float = 3.0  # a stratum's sd is raised by this times the pooled one, over sqrt(n)
    proportional_share: float = 0.25  # of the draws ignore Neyman's rule, in case an sd is wrong
    usual_budget: int = 300  # a plan assumes so many draws where no budget is given
    even_share: float = 0.1  # of the draws ignore predicted variances, in case those are wrong
    # A unit's sd may be one of these powers of its size, or of p (1 - p). The first is the start.
    size_powers: tuple[float, ...] = 0.75, 0, 0.25, 0.5, 1
    variance_powers: tuple[float, ...] = 0.5, 0, 0.25
    size_skewness: float = 3.0  # a predictor that is more skewed than this is taken for a size
    max_cuts: int = 12  # the most strata that one group is cut into
    draws_per_cut: int = 15  # the draws that are wanted in each of those
    min_size_cuts: int = 3  # by size, even a small group gets so many strata
    min_size_draws: int = 4  # as long as each then has so many draws
    unsized_sd: float = 3.0  # a unit without a size starts with this times the others' usual sd
    max_unsized_share: float = 0.3  # of the draws go to such units
    draws_per_outlier: int = 20  # one draw in so many may go to a unit with an extreme prediction


@dataclass(frozen=True)
class CalibrationTuning:
    rows_per_slope: int = 5  # with fewer degrees of freedom, a slope adds more error than it saves
    # If the draws miss a predictor's known total by more standard errors than this, some units lie
    # far beyond those drawn, and a slope says nothing of them.
    max_imbalance: float = 6.0
    min_weight: float = 0.1  # calibration leaves a value at least this share of its design weight
    skewed_mean: float = 1.5  # a column that is adjusted for is a size if mean / median passes this
    min_size: float = 0.1  # such a size counts as at least this share of the average one
    response_ridge: float = 1.0  # keeps a logistic regression's probabilities away from 0 and 1


@dataclass(frozen=True)
class IntervalTuning:
    """The rules, in the order of `intervals/interval.py`."""

    skew_correction: bool = True  # whether Johnson's term lengthens the margin on the skewed side
    banerjee: Ramp = 15, 30  # one stratum's variance for a draw over the others', for Banerjee's t

    heavy_tails: bool = True  # whether a margin allows for a value beyond the largest seen
    return_period: float = 12.0  # that is the largest one to expect in so many times the draws
    tail_index: Ramp = 1.12, 1.62  # Hill's index, over that of an exponential tail
    max_tail_index: float = 0.6  # a larger index is not extrapolated
    dominant_stratum: Ramp = 0.35, 0.6  # a stratum's share of the variance, for its own tail

    clopper_pearson: bool = True  # whether values at two extremes get the binomial interval

    rare_values: bool = True  # whether a margin allows for exceptions that no draw has met
    pseudo_count: float = 0.75  # of one exception is added, which gives the rule of three for none
    enough_exceptions: Ramp = 10, 30  # the allowance fades once so many have been seen
    tied_share: Ramp = 0.7, 0.9  # the share of a stratum's values that must be equal
    distant_bound: Ramp = 50, 200  # sds, from which a declared bound says nothing of the values
    # Rates of errors that predicted probabilities do not foresee, all equally likely a priori.
    unforeseen_rates: tuple[float, ...] = 0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5
    distrust: float = 0.5  # a stratum that should show 1 / this many exceptions gets it in full
    max_group_width: float = 0.95  # of the width that a sub-group's labels alone would give

    # The shares of the risk that are spent at the first three budgets. Each later one halves it.
    spending: tuple[float, ...] = 0.6, 0.22, 0.04
    conditional_power: float = 0.95  # for stopping early, so budgets cost 0.9 / 0.95 of the risk
    sequence_share: float = 0.05  # of the risk buys a confidence sequence, for clear cases early
    sequence_scale: float = 8.0  # makes that sequence narrowest at the planned size
    max_bet: float = 0.75  # of the capital can be lost in one bet, where a half-width is given


DESIGN = DesignTuning()
CALIBRATION = CalibrationTuning()
INTERVALS = IntervalTuning()
