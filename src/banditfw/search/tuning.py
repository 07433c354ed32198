"""The tuned values of each method of search.

Code reads them as `tuning.GP.thinning`, at the time of use. So a benchmark can put another instance
in this module, to change a value or to switch a rule off: see `benchmarks/ablation.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class LogNormal(NamedTuple):
    """A prior on one positive number, or on one for each coordinate."""

    median: float
    shared: float  # the sd of the logarithm that all coordinates have in common
    own: float = 0.0  # the sd of each coordinate's departure from that


# Each term's variance, as a share of the readings'. With so wide a prior, a term is either
# negligible or plain to see. The data cannot tell Mundlak terms from the season behind them, so
# that one is never negligible.
_BASELINE_PRIORS = {
    "shift": LogNormal(2e-4, 4.6),
    "weekday": LogNormal(2e-4, 4.6),
    "era": LogNormal(5e-4, 4.6),
    "trend": LogNormal(1e-4, 4.6),
    "settling": LogNormal(5e-5, 4.6),
    "wander": LogNormal(3e-5, 4.6),
    "wave": LogNormal(0.03, 4.6),
    "holidays": LogNormal(0.01, 4.6),
    "mundlak": LogNormal(30.0, 0.2),
}


@dataclass(frozen=True)
class GaussianProcessTuning:
    """Variances are for standardised values, and lengths for inputs that span 1."""

    # The length scale of the joint Matern term, over the root of the dimension.
    length: LogNormal = LogNormal(0.5, 0.8, 0.7)
    joint_variance: LogNormal = LogNormal(0.7, 1.5)  # the variance of the joint Matern term
    # The variance of the exponential term, which allows for kinks.
    rough_variance: LogNormal = LogNormal(0.002, 2.5)
    # The length scale of the terms in one coordinate each.
    additive_length: LogNormal = LogNormal(0.6, 0.9)
    additive_variance: LogNormal = LogNormal(0.7, 1.5, 0.4)  # the variance of those terms together
    noise_variance: LogNormal = LogNormal(0.05, 2.0)  # the noise variance, where it is not declared
    misfit_variance: LogNormal = LogNormal(0.003, 1.5)  # the nugget, where the noise is declared
    # The prior sd of a log factor on all three signal variances, so that all can vanish together.
    signal_sd: float = 2.0
    # That prior's long lower tail: z sds below its median stand for z + this z².
    signal_lower_tail: float = 2.0
    # A term of the baseline that is left out here is switched off.
    baseline: Mapping[str, LogNormal] = field(default_factory=_BASELINE_PRIORS.copy)
    # The fit starts this many sds above those medians, where it has a slope.
    baseline_start: float = 0.5
    notable_by_noise: float = 0.5  # a baseline is reported if it exceeds this times the noise sd
    notable_by_spread: float = 0.1  # and also this times the readings' sd

    season_days: float = 2.5  # the sd of the window that averages past choices by time of year
    running_dates: int = 5  # the length of their running median, which keeps three in a row intact
    mundlak_length: float = 0.4  # the length scale of the baseline in a Mundlak term, in its sds
    # A variable had special occasions if some values lie this many sds out.
    occasion_sds: float = 3.5
    occasion_share: float = 0.2  # and those are at most this share of the dates
    unusual_sds: float = 2.0  # a date then counts as an occasion from this many sds out
    moran_errors: float = 2.0  # past choices count as following time if Moran's I has this z-score

    warp_onset: float = 3.0  # asinh compresses values this times (median - least) above the median
    log_span: float = 10.0  # values of one sign that span this factor are also tried in logs
    amount_offset: float = 0.05  # the log offset that is tried for the ingredients of a mixture
    # Up to this many ranges are tried in logs one by one; more, all together.
    max_single_warps: int = 4

    outlier_prior: tuple[float, float] = 1.0, 20.0  # the beta prior on the rate of outliers
    outlier_sd: float = 3.0  # the least standard deviation of an outlier
    outlier_rounds: int = 3  # the rounds of classifying the readings and fitting again
    # The first round marks leave-one-out errors of this many sds as outliers.
    suspect_sds: float = 3.0
    extreme_sds: float = 6.0  # and values that lie this many sds from the median
    agreement: float = 0.25  # replicates agree within this share of their distance from the median

    max_fitted: int = 300  # the most rows that the hyperparameters are fitted to, at cubic cost
    always_refitted: int = 64  # up to this many rows, each new one causes a new fit
    refit_growth: float = 1.15  # beyond that, the rows must have grown by this factor
    n_samples: int = 32  # the samples of the hyperparameters that a claim is averaged over
    # Beyond this many rows, their number falls as the rows' inverse square.
    fully_sampled: int = 110
    min_samples: int = 6  # with fewer samples than this, the posterior mode is used alone
    thinning: int = 2  # the steps of Hamiltonian Monte Carlo between two samples
    leapfrog_steps: int = 4  # the leapfrog steps in each of those
    leapfrog_size: float = 0.4  # their first length, in sds of the Laplace approximation


@dataclass(frozen=True)
class BatchTuning:
    """The parts that choose a batch, in the order of `acquisition/rules.py`."""

    # A trial within this fraction of each range of another counts as a repeat.
    min_spacing: float = 1e-3
    design_size: int = 12  # trials in the initial design, or a third of the budget if that is less
    shared_levels: int = 3  # the values that the design gives to variables which a batch shares
    reruns: bool = True  # whether a promising outlier or a rare success is run a second time
    rare_successes: int = 4  # where most readings tie, up to this many better ones are run again
    # A batch that outnumbers a list of at most this many settings is shared out by Thompson
    # sampling.
    max_thompson_settings: int = 200
    # The fraction of such a batch that is shared evenly, so a bad start can recover.
    thompson_floor: float = 0.1
    controls: bool = True  # whether the current setting is run again from time to time
    control_after: int = 3  # the open trials that come before its first run
    control_every: int = 12  # the least gap between its runs, which grows to half of all trials
    # If leave-one-out error over variance exceeds this, half the trials fill the space.
    max_unexplained: float = 1.0
    n_sampled_models: int = 3  # posterior samples that alternate with the most probable model
    exploration: float = 2.5  # inflates the posterior sd, or searches settle in local optima

    exploit_sd: float = 0.7  # the factor on the sd in the hypervolume trials that exploit
    exploit_caution: float = 0.5  # the sds that those trials add to each loss
    # The fraction of the budget after which all hypervolume trials exploit.
    explore_until: float = 0.75
    trade_off: float = 0.05  # a gain in one goal is worth at most 1 / this in the others
    # The distance from the nadir to the reference point, in widths of the front.
    reference_margin: float = 0.2
    # The floor on that width, relative to the goal's spread in the region.
    min_front_width: float = 0.3
    min_spread: float = 0.3  # the floor on that spread, relative to the spread of the readings

    n_screened: int = 200  # the raw samples that are scored, beside as many near the best settings
    n_anchors: int = 4  # the least number of those best settings
    n_starts: int = 6  # the restarts: the best scored points, from which a descent starts
    n_steps: int = 12  # the Frank-Wolfe steps in a descent
    first_reach: float = 0.12  # the trust region of its first step, as a fraction of each range
    move_rounds: int = 6  # the rounds of random moves that follow, where the region is not convex
    n_moves: int = 200  # the moves in each of those rounds
    # A batch on a long list goes on with this many of the best, and as many others.
    shortlist: int = 600


@dataclass(frozen=True)
class InferenceTuning:
    """What is concluded from the trials: failures, predictions and the recommendation."""

    lone_penalty: float = 1e6  # a loss this many times the size of all lesser ones is a failure
    # The same factor for the worst loss, if several settings gave it.
    recurring_penalty: float = 50.0
    # Equal replicates show that there is no noise only if this share of all values are distinct.
    varied_share: float = 0.9
    # Settings with missing outcomes are avoided if a model of those gaps leaves less than this
    # unexplained.
    predictable_gaps: float = 0.6
    varied_total: float = 0.05  # totals that vary by a smaller share say nothing of their effect
    elasticity: float = 0.6  # the prior sd of an outcome's elasticity in a total that never varied

    # The probability that a recommendation must have of meeting the limits, and of beating the
    # setting that it replaces.
    confidence: float = 0.9
    caution: float = 1.0  # the sds that are added to a candidate's predicted loss
    # A candidate's probability of success must be this share of the highest among them. 0 switches
    # that rule off.
    min_reliability: float = 0.8
    classifier_variances: tuple[float, ...] = 1, 10, 100, 1000  # tried for the log odds of success
    classifier_lengths: tuple[float, ...] = 0.1, 0.3, 1  # tried, times the root of the dimension
    n_unmeasured: int = 200  # the most candidates that were never run
    # The good infeasible rows for each goal whose nearest feasible points are candidates.
    n_repaired: int = 3
    n_front_points: int = 4  # the new points for each goal that are added to a front, one by one
    max_unmeasured_front: int = 30  # the most settings on a front that were never run
    n_front_worst: int = 3  # a goal varies along a front if its best beats one of this many worst
    # The head start of a setting under confirmation, in widths of the front.
    confirming_bonus: float = 0.1
    # A confirmation run counts if it was made within this fraction of each range.
    as_asked: float = 0.05
    same_context: float = 0.2  # and if its context was within this fraction of each range


@dataclass(frozen=True)
class LocalTuning:
    """The local rules. A probe's reach is the share of the way to a vertex that it goes."""

    penalty: float = 100  # a reading that tops the others by this times their range is a failure
    comparison_parts: int = 10  # one reading in this many compares the result with the user's start

    jump: float = 1e-4  # a failed step that promised this share of the decrease so far met a jump
    real_gain: float = 1e-7  # a gain under this share of the loss is not worth another descent
    compass_step: float = 0.1  # the compass search's first step, as a fraction of each range
    finest_step: float = 1e-4  # its smallest step, below which the descent takes over
    off_centre: float = 0.02  # a parabola's minimum is read if it is this share of a step away
    # The loss counts as flat once probes of this many lengths leave it unchanged.
    flat_lengths: int = 3
    # The reaches of the probes towards vertices that escape a kink.
    vertex_reaches: tuple[float, ...] = 0.3, 0.03, 0.003
    min_vertex_pairs: int = 6  # the fewest pairs of such probes at each reach

    # The least and the greatest reach: a shorter probe drowns in rounding, and a longer one cannot
    # be centred.
    reach: tuple[float, float] = 0.01, 0.7
    drift_reach: float = 0.3  # the factor on the reach under drift, where every probe's loss counts
    # Past this many pairs for each coordinate, the reach falls as their fourth root.
    narrowing: int = 10
    pilot_reach: float = 0.5  # the pilot probes widely, so that the loss shows above the noise
    # The pilot's pairs with a small budget, and with an ample one.
    pilot_pairs: tuple[int, int] = 3, 8
    ample_budget: int = 198  # the least budget that is ample: the larger pilot then takes a sixth
    misfit: float = 0.01  # even without noise, the regression errs by this share of the reach
    recency: float = 1.25  # epoch t weighs t to this power: more tracks x, less averages noise
    # Under drift, the share of the weight that is forgotten for each d pairs, and the most in one
    # epoch.
    forgetting: tuple[float, float] = 0.4, 0.5
    # The ridges on the slopes, on each coordinate's curvature, and on the shared curvature.
    ridges: tuple[float, ...] = 0.01, 0.1, 0.01
    # The floor on a curvature, relative to their mean, so that noise cannot cause a leap.
    curvature_floor: float = 0.3
    floor_errors: int = 3  # that floor lies at most this many standard errors above an estimate
    # The half-life in epochs of a second floor, which keeps early steps short.
    trust_epochs: int = 8
    # The fraction of the model's step that is taken, since it rests on few readings.
    damping: float = 0.3
    oracle_calls: int = 10  # the oracle calls for each model, which is too rough to repay more
    averaging: int = 4  # the recommendation weighs epoch t as t ** (this - 1), to forget the start
    lag: float = 0.25  # it may trail the iterate by this share of max_step; probes get the rest


GP = GaussianProcessTuning()
BATCH = BatchTuning()
INFERENCE = InferenceTuning()
LOCAL = LocalTuning()
