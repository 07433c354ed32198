"""The tuned values of each method of search.

Code reads them as `tuning.GP.warm_up`, at the time of use. So a benchmark can put another instance
in this module, to change a value or to switch a rule off: see `benchmarks/search_rules.py`.
"""

from dataclasses import dataclass
from typing import NamedTuple


class LogNormal(NamedTuple):
    """A prior on a number that is positive with some chance, and otherwise 0."""

    median: float
    sd: float  # of its logarithm
    chance: float = 1.0


@dataclass(frozen=True)
class GaussianProcessTuning:
    """The model's prior and its sampler. Inputs and values are standardised."""

    # The mean and sd of the shift in all relevances. A variable matters if its own is then above 0.
    sparsity: tuple[float, float] = 0.5, 1.4
    variance: LogNormal = LogNormal(0.4, 1.6)  # of each term of the kernel
    signal: LogNormal = LogNormal(1.0, 1.0)  # a factor on all of those, so that all can be small
    rate: LogNormal = LogNormal(1.0, 0.8)  # how fast a term's correlation falls with distance
    noise: LogNormal = LogNormal(0.06, 2.2)  # its variance in the outcome's own units
    nugget: LogNormal = LogNormal(0.003, 2.0)  # its further variance in warped units
    degrees: float = 6  # intervals have Student's tails, since no kernel is quite the true one

    baseline: LogNormal = LogNormal(0.1, 2.2, 0.4)  # the variance of each of its terms
    notable: float = 0.3  # a baseline is reported if it exceeds this times the noise sd
    carry_over: float = 0.1  # the chance that a variable in dated history acts through a stock
    season_days: float = 2.5  # the sd of the window that averages past choices by time of year
    running_dates: int = 5  # the length of their running median, which keeps three in a row intact
    mundlak_length: float = 0.4  # the length scale of the baseline in a Mundlak term, in its sds
    significance: float = 2.0  # the z-score of a special occasion, or of choices that follow time

    warp_widths: tuple[float, ...] = 3, 0.8, 0.2, 0.05  # in widths of the values
    amount_offset: float = 0.02  # the log offset that is tried for the ingredients of a mixture
    # More descriptors of a choice than this are replaced by their principal components: at most as
    # many, and only those that it takes to explain the next share of their variance.
    max_descriptors: int = 8
    explained: float = 0.93
    typo_rate: tuple[float, float] = 1.0, 20.0  # the beta prior on the rate of outliers
    collapse_rate: tuple[float, float] = 2.0, 10.0  # and on that of collapses, if there are any
    outlier_sd: float = 3.0  # the least sd of an outlier, and the z-score of a hit

    warm_up: int = 20  # the chain's sweeps before its first sample
    n_samples: int = 96  # the sweeps that a claim is averaged over
    # Beyond this many rows, the samples fall as the rows' inverse square, and a new chain starts
    # only once the rows have grown by the next factor.
    fully_sampled: int = 64
    refit_growth: float = 1.15
    max_fitted: int = 200  # the most rows that the chain sees, at cubic cost
    max_inducing: int = 600  # with more rows, the posterior is approximated from so many


@dataclass(frozen=True)
class BatchTuning:
    """The parts that choose a batch, in the order of `acquisition/rules.py`."""

    # A trial within this fraction of each range of another counts as a repeat.
    min_spacing: float = 1e-3
    design_size: int = 12  # trials in the initial design, or a third of the budget if that is less
    control_every: int = 12  # the least gap between runs of the current setting
    n_samples: int = 8  # the sweeps of the chain that a batch is averaged over
    exploration: float = 2.0  # inflates the posterior sd, or searches settle in local optima
    locality: float = 0.75  # the log odds against an optimum a length scale from the best setting

    trade_off: float = 0.05  # a gain in one goal is worth at most 1 / this in the others
    # The distance from the nadir to the reference point, in widths of the front. That width is at
    # least this share of the goal's spread.
    margin: float = 0.25

    n_screened: int = 200  # the raw samples that are scored, beside as many near the best settings
    n_starts: int = 6  # the number of those settings, and of the points that a descent starts from
    n_steps: int = 12  # the Frank-Wolfe steps in a descent


@dataclass(frozen=True)
class InferenceTuning:
    """What is concluded from the trials: failures, predictions and the recommendation."""

    lone_penalty: float = 1e6  # a loss this many times the size of all lesser ones is a failure
    # The same factor for a worst loss that several settings gave, or in a local descent.
    penalty: float = 100.0
    elasticity: float = 0.6  # the prior sd of an outcome's elasticity in a total that never varied

    confidence: float = 0.9  # the probability that a recommendation must have of meeting the limits
    switching: float = 0.6  # and of beating the setting that it replaces
    negligible_effect: float = 0.1  # a variable does not matter under this share of the largest
    # A variable leaves its current value if it is likely to gain more than is negligible. It also
    # does if that is only plausible, and the expected gain is worthwhile. Gains are in standard
    # deviations of the results, or for a negligible one in ten times the noise if that is less.
    negligible_gain: float = 0.01
    plausible: float = 0.35
    worthwhile: float = 0.01
    risky: float = 0.05  # nor does it go back if the cautious prediction loses this much
    # In standard deviations of the results: a search can stop once the headroom is surely little,
    # and should go on while it is expected to be much.
    little: float = 0.8
    much: float = 0.4
    negligible_noise: float = 2e-4  # under this variance, readings count as free of noise
    # A candidate's probability of success must be this share of the highest among them. 0 switches
    # that rule off.
    min_reliability: float = 0.8
    n_front_points: int = 16  # the most settings on a front that were never run
    # The head start of a setting under confirmation, in widths of the front.
    confirming_bonus: float = 0.1
    # The shares of a confirmation's risk: the first sheet, later ones, and unfinished ones.
    risks: tuple[float, float, float] = 0.85, 0.12, 0.03
    # A total, or a confirmation run, counts as unchanged within this share of it or of each range.
    tolerance: float = 0.05
    same_context: float = 0.2  # and a context within this share of each range


@dataclass(frozen=True)
class LocalTuning:
    """The local rules. A probe's reach is the share of the way to a vertex that it goes."""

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
