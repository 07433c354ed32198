"""The tuned values of our variant of UCB Frank-Wolfe, and of the arms' intervals."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BanditTuning:
    values_for_noise: int = 4  # from each arm, before their spread stands in for `noise_scale`
    remeasure_growth: float = 1 + 1 / 64  # in the draws, before the noise is measured again

    min_values: int = 8  # an arm with fewer has an endless interval
    prior_draws: float = 3.0  # more would narrow the late intervals, and widen the early ones
    prior_degrees: int = 10  # are added to Student's, since early looks spend little of the risk
    chance_skew: float = 1.5  # so many standard errors of an arm's skewness are put down to chance
    unseen_tail: int = 200  # n values hide some of a tail, so their skew is scaled by 1 + this / n


BANDIT = BanditTuning()
