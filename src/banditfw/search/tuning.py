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

    length: LogNormal = LogNormal(0.5, 0.8, 0.7)  # of the joint term, times sqrt(dimension)
    joint_variance: LogNormal = LogNormal(0.7, 1.5)  # of the Matern 5/2 in all coordinates
    rough_variance: LogNormal = LogNormal(0.002, 2.5)  # of the exponential term, for kinks
    additive_length: LogNormal = LogNormal(0.6, 0.9)  # of the terms in one coordinate each
    additive_variance: LogNormal = LogNormal(0.7, 1.5, 0.4)  # of those terms together
    noise_variance: LogNormal = LogNormal(0.05, 2.0)  # where the noise is unknown
    misfit_variance: LogNormal = LogNormal(0.003, 1.5)  # the nugget, where the noise is declared
    signal_sd: float = 2.0  # of a log factor on all three signal variances, so all can vanish
    signal_lower_tail: float = 2.0  # z sds below that factor's median count as z + this z²
    # A term of the baseline that is left out here is switched off.
    baseline: Mapping[str, LogNormal] = field(default_factory=_BASELINE_PRIORS.copy)
    baseline_start: float = 0.5  # the fit starts so many sds above those medians, to have a slope
    notable_by_noise: float = 0.5  # a baseline is reported once it passes this share of the noise
    notable_by_spread: float = 0.1  # and this share of the readings' standard deviation

    season_days: float = 2.5  # the sd of the window that averages past choices by time of year
    running_dates: int = 5  # the length of their running median, which keeps a run of three whole
    mundlak_length: float = 0.4  # the length scale of the baseline in a Mundlak term, in its sds
    occasion_sds: float = 3.5  # a variable had special occasions if some choices lie so far out
    occasion_share: float = 0.2  # and those are at most this share of the dates
    unusual_sds: float = 2.0  # a date then counts as an occasion from so far out
    moran_errors: float = 2.0  # choices depend on time if Moran's I passes so many standard errors

    warp_onset: float = 3.0  # asinh compresses values this times (median - least) above the median
    log_span: float = 10.0  # values of one sign that span this factor are also tried in logs
    amount_offset: float = 0.05  # the log offset that is tried for the ingredients of a mixture
    max_single_warps: int = 4  # so many ranges are tried in logs one by one, and more all together

    outlier_prior: tuple[float, float] = 1.0, 20.0  # the beta prior on the rate of outliers
    outlier_sd: float = 3.0  # the least standard deviation of an outlier
    outlier_rounds: int = 3  # of classifying the readings and fitting again
    suspect_sds: float = 3.0  # the first round tries leave-one-out errors this large as outliers
    extreme_sds: float = 6.0  # and values that are this far from the median
    agreement: float = 0.25  # replicates agree within this share of their distance from the median

    max_fitted: int = 300  # rows choose the hyperparameters, since each step costs their cube
    always_refitted: int = 64  # up to so many rows, each new one causes a new fit
    refit_growth: float = 1.15  # beyond that, the rows must have grown by this factor
    n_samples: int = 32  # of the hyperparameters, over which a claim is averaged
    fully_sampled: int = 110  # rows; with more, the samples fall as the inverse square of the rows
    min_samples: int = 6  # with fewer, the most probable hyperparameters stand alone
    thinning: int = 2  # steps of Hamiltonian Monte Carlo for each sample
    leapfrog_steps: int = 4  # in each of those
    leapfrog_size: float = 0.4  # at first, in sds of the Laplace approximation


@dataclass(frozen=True)
class BatchTuning:
    """The parts that choose a batch, in the order of `acquisition/rules.py`."""

    min_spacing: float = 1e-3  # of a range: a trial that is nearer to another counts as a repeat
    design_size: int = 12  # trials in the initial design, or a third of the budget if that is less
    shared_levels: int = 3  # that the design gives the variables which a batch shares
    reruns: bool = True  # whether a promising outlier or a rare success is run a second time
    rare_successes: int = 4  # where most readings tie, up to so many better ones may be luck
    max_thompson_settings: int = 200  # a batch that outnumbers so short a list is shared out
    thompson_floor: float = 0.1  # of such a batch is shared evenly, so a bad start can recover
    controls: bool = True  # whether the current setting is run again from time to time
    control_after: int = 3  # its first run waits for so many open trials
    control_every: int = 12  # the least gap between its runs, which grows to half of all trials
    max_unexplained: float = 1.0  # with a larger leave-one-out error, half the trials fill space
    n_sampled_models: int = 3  # posterior samples that alternate with the most probable model
    exploration: float = 2.5  # inflates the posterior sd, or searches settle in local optima

    exploit_sd: float = 0.7  # the factor on the sd in the hypervolume trials that exploit
    exploit_caution: float = 0.5  # sds that those trials add to each loss
    explore_until: float = 0.75  # of the budget; what is found later cannot be built on
    trade_off: float = 0.05  # a gain in one goal is worth at most 1 / this of the others
    reference_margin: float = 0.2  # of the front's width, from its nadir to the reference point
    min_front_width: float = 0.3  # of a goal's spread over the region
    min_spread: float = 0.3  # that spread counts as at least this share of the readings'

    n_screened: int = 200  # random points are scored, and as many near the best settings
    n_anchors: int = 4  # those best settings, at least
    n_starts: int = 6  # of the screened points start a descent
    n_steps: int = 12  # Frank-Wolfe steps in a descent
    first_reach: float = 0.12  # of each range: the trust region of its first step
    move_rounds: int = 6  # of random moves follow, where the region is not convex
    n_moves: int = 200  # in each of those rounds
    shortlist: int = 600  # of a long list, a batch goes on with so many best and as many others


@dataclass(frozen=True)
class InferenceTuning:
    """What is concluded from the trials: failures, predictions and the recommendation."""

    lone_penalty: float = 1e6  # a loss this many times the size of all lesser ones is a failure
    recurring_penalty: float = 50.0  # the same for the worst loss, if several settings gave it
    varied_share: float = 0.9  # agreeing replicates mean no noise if this share of values differ
    predictable_gaps: float = 0.6  # missing results are avoided if a model leaves less unexplained
    varied_total: float = 0.05  # totals that vary by a smaller share say nothing of their effect
    elasticity: float = 0.6  # the prior sd of an outcome's elasticity in a total that never varied

    confidence: float = 0.9  # that a recommendation meets the limits, and beats what it replaces
    caution: float = 1.0  # sds that are added to a candidate's predicted loss
    n_unmeasured: int = 200  # settings that were never run may be candidates
    n_repaired: int = 3  # good infeasible rows for each goal, whose nearest feasible points compete
    n_front_points: int = 4  # for each goal are added to a front, one after another
    max_unmeasured_front: int = 30  # settings on a front may never have been run
    n_front_worst: int = 3  # a goal varies along a front if its best beats one of so many worst
    confirming_bonus: float = 0.1  # of the front's width, for a setting that is being confirmed
    as_asked: float = 0.05  # a confirmation run counts within this share of each range
    same_context: float = 0.2  # and within this share of each range of the context


@dataclass(frozen=True)
class LocalTuning:
    """The local rules. A probe's reach is the share of the way to a vertex that it goes."""

    penalty: float = 100  # a reading that tops the others by this times their range is a failure
    comparison_parts: int = 10  # one reading in so many compares the result with the user's start

    jump: float = 1e-4  # a failed step that promised this share of the decrease so far met a jump
    real_gain: float = 1e-7  # a gain under this share of the loss is not worth another descent
    compass_step: float = 0.1  # of a range: the compass search's first probe to either side
    finest_step: float = 1e-4  # its probes shrink to this, and the descent does the rest
    off_centre: float = 0.02  # a parabola's minimum is read if it is this share of a step away
    flat_lengths: int = 3  # the loss is flat once probes of so many lengths have not changed it
    vertex_reaches: tuple[float, ...] = 0.3, 0.03, 0.003  # of the probes that leave a kink
    min_vertex_pairs: int = 6  # of such probes at each reach

    reach: tuple[float, float] = 0.01, 0.7  # shorter drowns in rounding; longer cannot be centred
    drift_reach: float = 0.3  # the factor on it under drift, where every probe's loss counts
    narrowing: int = 10  # past so many pairs for each coordinate, it falls as their fourth root
    pilot_reach: float = 0.5  # the pilot probes widely, so that the loss shows above the noise
    pilot_pairs: tuple[int, int] = 3, 8  # with a small budget, and with an ample one
    ample_budget: int = 198  # of which the larger pilot takes a sixth at most
    misfit: float = 0.01  # even without noise, the regression errs by this share of the reach
    recency: float = 1.25  # epoch t weighs t to this power: more tracks x, less averages noise
    forgetting: tuple[float, float] = 0.4, 0.5  # under drift: for each d pairs, and most an epoch
    ridges: tuple[float, ...] = 0.01, 0.1, 0.01  # on slopes, own curvatures and the shared one
    curvature_floor: float = 0.3  # of the mean curvature, so that noise cannot cause a leap
    floor_errors: int = 3  # that floor lies at most so many standard errors above an estimate
    trust_epochs: int = 8  # another floor, which keeps early steps short, halves in so many epochs
    damping: float = 0.3  # of the model's step is taken, since it rests on few readings
    oracle_calls: int = 10  # for each model, which is too rough to repay more
    averaging: int = 4  # the recommendation weighs epoch t as t ** (this - 1), to forget the start
    lag: float = 0.25  # it may trail the iterate by this share of max_step; probes get the rest


GP = GaussianProcessTuning()
BATCH = BatchTuning()
INFERENCE = InferenceTuning()
LOCAL = LocalTuning()
