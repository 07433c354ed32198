"""The tuned values of the default learner, of its filter, and of `LinearBandit`.

A learner reads them when it is built. So a benchmark can put another instance in this module, to
change a value or to switch a rule off: see `benchmarks/ablation.py`.
"""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class AdaptiveTuning:
    fast_bound: float = 0.03  # of the radius: how far outside the set the fast target may lie
    mixing_step: float = 0.25  # the AdaGrad step on the fast tracker's share
    level_decay: float = 0.9  # of the running mean that one-point feedback subtracts

    clip: float = 3.0  # a gradient is clipped to this multiple of the longest so far
    opening: int = 8  # so many first gradients have too little to be compared with, and pass whole
    opening_outlier: float = 5.0  # one of those is an outlier if it is this much the longest
    steepest: float = 10.0  # a true loss may be this much steeper than its last change suggests

    min_distance: float = 0.05  # of the radius: DoWG's first distance, for a whole-matrix gradient
    max_distance: float = 0.5  # and its largest
    first_move: float = 1e-5  # of an entry, as a share of the entries that the radius allows
    min_change: float = 0.25  # of the first slopes; a smaller change cannot be told from noise
    secant_block: int = 64  # the least number of entries from which a step size is judged


class FilterTuning(NamedTuple):
    """It is a tuple, so that compiled code can read it."""

    first_mean: float = 0.2  # the size of new random factors, in standard deviations of their prior
    block: int = 512  # entries between two estimates of the noise, the inflation and the weights
    huber: float = 25.0  # the squared z-score from which an error may be clipped
    inflation: float = 5.0  # the growth of the variances, over the errors' correlation with trends
    significance: float = 4.0  # the squared z-score below which a factor has no weight
    max_gain: float = 0.75  # the share of the errors that may be put down to the factors
    jump: float = 8.0  # noise that has grown so much since the last refit shows a change
    refit_growth: float = 0.5  # a refit is due once the entries have grown by this share
    min_prior: float = 0.3  # of the size at which a factor could just be told from noise
    established: float = 0.25  # the largest relative variance of a factor that is not spare


@dataclass(frozen=True)
class LinearBanditTuning:
    totals_per_parts: int = 10  # a round with its parts teaches about as much as so many without
    huber: float = 1.5  # predictive sds above the mean, at which a cost is split
    outer_clip: float = 2.0  # no cost counts for more sds than this times the root of the count
    excess_period: int = 32  # rounds between two tests of whether the excesses matter
    excess_errors: float = 1.0  # standard errors suffice there, since a mistake is soon played out

    prior_degrees: float = 3.0  # of freedom that a coordinate's noise borrows from all the others
    draw_inflation: float = 2.0  # of the posterior variance, since the noise is itself uncertain
    first_values: int = 3  # a coordinate with so few may rest on an outlier
    outlier_sds: float = 6.0  # it is forgotten once, if it lies so many prior sds away
    cusum: tuple[float, float, float] = 2.0, 1.25, 5.0  # Page's clip, slack and threshold, in sds
    change_spread: float = 4.0  # prior variances that the others gain, if all played ones changed

    opening: int = 16  # so many first totals are kept, and screened again as the others come
    # Usual deviations above and below, from which one of those is an outlier. A low one that is
    # dropped by mistake may be the best vertex, so that takes far more.
    opening_outlier: tuple[float, float] = 10.0, 1000.0
    rows_to_clip: tuple[int, int] = 4, 16  # before high totals are clipped, and likewise low ones
    refit_growth: float = 1.2  # in the rows, before the prior and the noise are chosen again
    prior_rows: float = 1.0  # imagined rows with the values' own spread, so that ties leave noise
    signal: float = 4.0  # the diagonal prior: the variance between vertices over that of the noise
    change_windows: tuple[int, ...] = 8, 32, 128  # of moving averages, for sudden and small changes
    change_clip: float = 2.5  # no one error counts for more sds in them
    change_alarm: float = 5.5  # in sds of a moving average
    change_settling: int = 30  # errors pass before any alarm, since a young model errs differently


ADAPTIVE = AdaptiveTuning()
FILTER = FilterTuning()
LINEAR_BANDIT = LinearBanditTuning()
