"""The posterior of each coordinate's cost, where only their total is seen."""

import numpy as np

from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Mask
from banditfw.online import tuning
from banditfw.online.linear.regression import BayesianRegression, DiagonalRegression, Regression
from banditfw.sets.domain import ConvexSet

MAX_DIM = 2000  # the exact regression keeps square matrices of this side


class TotalCosts:
    """A regression of the totals on the vertices, which starts again when the costs change.

    Where costs must be positive, the mean cost of a route's edges is regressed instead. The
    intercept is then what an unknown edge costs.
    """

    def __init__(self, domain: ConvexSet) -> None:
        self._chart, hull, dim, *_ = domain._rescaled
        self._is_positive, self._is_exact = not domain._takes_negative_costs, dim <= MAX_DIM
        has_basis = self._is_exact and not self._is_positive
        self._features = hull.basis() * self._chart.per_unit if has_basis else None
        self._size = dim if has_basis else self._chart.center.size
        self._regression = self._new_regression()
        self._first_rows = np.zeros(
            (tuning.LINEAR_BANDIT.n_warm_up, self._size + 1)
        )  # features, and then the value
        self._n_kept = np.zeros(1, np.int64)
        self._detector = ChangeDetector()

    def arrays(self) -> dict[str, np.ndarray]:
        own = {
            "opening": self._first_rows,
            "n_kept": self._n_kept,
            "detector": self._detector.state,
        }
        basis = {} if self._features is None else {"features": self._features}
        return own | basis | self._regression.arrays()

    def expected(self, *, with_excess: bool) -> Array:
        mean = self._regression.coefficients(with_excess=with_excess)
        return self._regression.alone(mean).clip(0) if self._is_positive else self._costs(mean[1:])

    def draw(self, stream: RandomStream, *, with_excess: bool) -> Array:
        mean = self._regression.coefficients(with_excess=with_excess)
        if self._is_positive:
            return self._regression.draw_positive(mean, stream.normals(mean.size))
        return self._costs(self._regression.draw(mean, stream.normals(mean.size)))

    def z_score(self, vertex: Array, other: Array) -> float:
        if self._is_positive:
            return self._regression.significance(np.append(sum(vertex - other), vertex - other))
        difference = self._row(vertex, 0.0)[0] - self._row(other, 0.0)[0]
        return self._regression.significance(np.append(0.0, difference))

    def learn(self, vertex: Array, total: float) -> None:
        features, value = self._row(vertex, total)
        self._regression.require_in_proportion(value)
        if self._n_kept[0] < tuning.LINEAR_BANDIT.n_warm_up:
            self._learn_in_warm_up(features, value)
        elif self._detector.is_change(self._regression.learn(features, value)):
            self._regression, self._n_kept[0] = self._new_regression(), 0

    def _learn_in_warm_up(self, features: Array, value: float) -> None:
        """Learn one of the first totals, and refit if it shows an earlier one to be an outlier.

        An outlier among the first would pass for the scale of the costs from then on.
        """
        self._n_kept += 1
        rows = self._first_rows[: self._n_kept[0]]
        rows[-1, :-1], rows[-1, -1] = features, value
        is_sound = _are_sound(rows[:, -1])
        if (is_sound[:-1] == _are_sound(rows[:-1, -1])).all():
            is_sound[:-1] = False  # those are learnt already
        else:
            self._regression = self._new_regression()
        for row in rows[is_sound]:
            self._regression.learn(row[:-1], float(row[-1]))

    def _new_regression(self) -> Regression:
        return (BayesianRegression if self._is_exact else DiagonalRegression)(self._size)

    def _row(self, vertex: Array, total: float) -> tuple[Array, float]:
        if self._is_positive:
            return vertex / vertex.sum(), total / float(vertex.sum())
        if self._features is None:
            return self._chart.coordinates(vertex), total
        return self._features @ (vertex - self._chart.center), total

    def _costs(self, slopes: Array) -> Array:
        return slopes * self._chart.per_unit if self._features is None else slopes @ self._features


def _are_sound(values: Array) -> Mask:
    if values.size < 3 or not np.ptp(values):
        return np.ones(values.size, bool)
    deviations = values - np.median(values)
    usual = np.quantile(abs(deviations[deviations != 0]), 0.75, method="lower")
    high, low = tuning.LINEAR_BANDIT.warm_up_outlier
    return (-low * usual <= deviations) & (deviations <= high * usual)


class ChangeDetector:
    """Notices from moving averages that a model's errors no longer centre where they did."""

    def __init__(self) -> None:
        self._rates = 1 / np.array(tuning.LINEAR_BANDIT.change_windows)
        self.state = np.zeros((3, self._rates.size))

    def is_change(self, error: float) -> bool:
        """Take in a standardised error. After an alarm, start afresh."""
        tuned = tuning.LINEAR_BANDIT
        tally, averages, powers = self.state
        count, mean, lifetime = tally[0] + 1, tally[1], tally[2] + 1
        deviation = min(max(error, -tuned.change_clip), tuned.change_clip) - mean
        tally[:] = count, mean + deviation / count, lifetime
        averages += self._rates * (deviation - averages)
        # Days that resemble each other, as in a spell of rain, make the averages swing further than
        # independent errors would. Their own mean squares show that, and outlast an alarm.
        variances = np.maximum(self._rates / (2 - self._rates) + 1 / count, powers)
        is_alarm = (
            count > tuned.change_burn_in and (averages**2 > tuned.change_alarm**2 * variances).any()
        )
        powers += (averages**2 - powers) / max(lifetime, tuned.change_burn_in)
        if is_alarm:
            tally[:2] = averages[:] = 0
        return bool(is_alarm)
