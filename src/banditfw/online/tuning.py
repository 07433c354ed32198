"""The tuned values of the default learner, of its filter, and of `LinearBandit`.

A benchmark can put another instance in this module before it builds a learner, to change a value or
to switch a rule off: see `benchmarks/ablation.py`.
"""

from dataclasses import dataclass
from typing import NamedTuple


class StepTuning(NamedTuple):
    """The dense rule's values, as a tuple so that compiled code can read them."""

    first_step: float = 0.01  # in radii; the first searches lengthen it e times each
    first_noisy_step: float = 0.2  # noisy probes are wide, so a short one would spare nothing
    longest_step: float = 0.5  # the most that a typical step may be, in radii
    search_step: float = 0.5  # the most that a later search changes the logarithm of the step size
    noisy_search_step: float = 0.2  # noisy slopes say little, and would only make it wander
    least_rate: float = 1 / 16  # the least share of tickets that probe the path
    downhill_urgency: float = 8.0  # the factor on that share after a slope that leads downhill
    path_window: float = 0.15  # the share of the run that the path spans
    slopes_window: float = 0.5  # the share of the run whose slopes a new one is compared with
    recent_rounds: float = 16.0  # the rounds over which the gradients' present scale is taken
    inner_steps: int = 2  # the Frank-Wolfe steps a round while the target may lie in the set
    leeway: float = 1.0  # how far outside the set the target may lie, in radii


@dataclass(frozen=True)
class AdaptiveTuning:
    remembers: bool = True  # whether the estimate from two points uses the remembered gradient
    memory_step: float = 0.7  # the share of a slope's surprise that the memory takes in
    memory_cycles: float = 8.0  # the cycles over which the memory's weight is fitted
    widest_probe: float = 1e-3  # of exact values, as a share of the inner radius
    probe_narrowing: float = 0.1  # and that share is at most this over the round's number
    # A model's weights are first probed at this share of their root mean square, and never closer.
    weights_probe: float = 0.01
    trust: float = 0.06  # a typical step is at most this share of the weights' size
    weights_window: float = 0.4  # their path spans this share of the run, since nothing drifts
    tie_widening: float = 2.0  # the factor on the probes' width after two equal values
    tie_share: float = 0.01  # the share of ties at which that width stays as it is
    noise_widening: float = 1.07  # the same two values, for a difference that lies within the noise
    noise_share: float = 0.3
    baseline_decay: float = 0.9  # the decay of the running mean that one-point feedback subtracts

    clip: float = 3.0  # a gradient is clipped to this multiple of the longest so far
    rise: float = 1.25  # and raises that longest by at most this factor
    outlier_ratio: float = 20.0  # first gradients were outliers if the others are so much shorter
    n_warm_up: int = 8  # the number of first gradients that are never clipped
    # A round's values are credible if their spread is at most this times the probes' width times
    # the loss's change since the last round.
    steepest: float = 10.0

    min_distance: float = 0.05  # DoWG's first distance for a whole-matrix gradient, in radii
    max_distance: float = 0.5  # DoWG's largest distance, in radii
    # The mean move that the secant step size assumes at first, relative to the size of entries that
    # the radius allows.
    first_move: float = 1e-5
    # The floor on the secant's change in slope, relative to the first slopes.
    min_change: float = 0.25
    secant_block: int = 64  # the least number of entries from which a step size is estimated


class FilterTuning(NamedTuple):
    """The Kalman filter's values, as a tuple so that compiled code can read them."""

    initial_scale: float = 0.2  # the sd of new random factors, relative to their prior sd
    block: int = 512  # the entries between updates of the noise, the inflation and the weights
    huber_z_squared: float = 25.0  # the squared z-score from which an error may be clipped
    # The gain of the adaptive covariance inflation, which is this times the correlation of the
    # innovations with their recent trend.
    inflation: float = 5.0
    significance: float = 4.0  # the squared z-score below which a factor has no weight
    max_gain: float = 0.75  # above this mean Kalman gain, the estimate of the noise may not fall
    jump: float = 8.0  # a refit is due once the noise variance has grown by this factor
    refit_share: float = 0.5  # or once the number of entries has grown by this fraction
    min_prior: float = 0.3  # the floor on a factor's prior, relative to the least detectable size
    # A factor is in use once the relative variances of its two sides add up to less than this.
    established: float = 0.25


@dataclass(frozen=True)
class LinearBanditTuning:
    # The rounds of full-bandit feedback that teach as much as one of semi-bandit feedback.
    totals_per_parts: int = 10
    # A cost is clipped this many predictive sds above its mean, and the rest is kept as its excess.
    huber_z: float = 1.5
    # No cost counts for more than this many sds, times the root of its count.
    outer_clip: float = 2.0
    # The rounds between tests of whether the excesses differ between vertices.
    excess_period: int = 32
    # The z-score of that test, which is low since further play mends a false alarm.
    excess_z: float = 1.0

    prior_degrees: float = 3.0  # the weight of the pooled noise variance in each coordinate's own
    # The factor on the posterior variance in a Thompson draw, since the noise is itself uncertain.
    draw_inflation: float = 2.0
    first_values: int = 3  # a coordinate with at most this many costs may rest on an outlier
    outlier_sds: float = 6.0  # it is then reset, once, if its mean is this many prior sds out
    # The clip, slack and threshold of Page's CUSUM test, in sds.
    cusum: tuple[float, float, float] = 2.0, 1.25, 5.0
    # The prior variances that unplayed coordinates gain if all played ones have changed.
    change_spread: float = 4.0

    # The number of first totals that are kept, and screened again as others come.
    n_warm_up: int = 16
    # The deviations above and below from which such a total is an outlier, as multiples of their
    # upper quartile. A low total may be the best vertex, so dropping one takes far more.
    warm_up_outlier: tuple[float, float] = 10.0, 1000.0
    # The rows needed before high totals are clipped, and before low ones are.
    min_rows_to_clip: tuple[int, int] = 4, 16
    refit_growth: float = 1.2  # the factor in the rows between fits of the prior and the noise
    prior_rows: float = 1.0  # the pseudo-observations that keep the noise above 0 when values tie
    prior_snr: float = 4.0  # the prior variance between vertices, over the noise variance
    # The lengths of the moving averages of errors that detect a change.
    change_windows: tuple[int, ...] = 8, 32, 128
    change_clip: float = 2.5  # each error is clipped to this many sds in those averages
    change_alarm: float = 5.5  # the z-score of a moving average that signals a change
    change_burn_in: int = 30  # the rounds before any alarm, since a young model errs differently


STEP = StepTuning()
ADAPTIVE = AdaptiveTuning()
FILTER = FilterTuning()
LINEAR_BANDIT = LinearBanditTuning()
