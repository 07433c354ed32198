"""Notice that a model's errors no longer centre where they did."""

import numpy as np

_RATES = 1 / np.array([8, 32, 128])  # of the moving averages: for sudden changes, and small ones
_LIMIT = 2.5  # no one error counts for more standard deviations
_ALARM = 5.5  # in standard deviations of a moving average
_SETTLING = 30  # errors that pass before any alarm, since a young model's are unlike its later ones


class ChangeDetector:
    def __init__(self) -> None:
        self.state = np.zeros((3, _RATES.size))

    def is_change(self, error: float) -> bool:
        """Take in a standardised error. After an alarm, start afresh."""
        tally, averages, powers = self.state
        count, mean, lifetime = tally[0] + 1, tally[1], tally[2] + 1
        deviation = min(max(error, -_LIMIT), _LIMIT) - mean
        tally[:] = count, mean + deviation / count, lifetime
        averages += _RATES * (deviation - averages)
        # Days that resemble each other, as in a spell of rain, make the averages swing further than
        # independent errors would. Their own mean squares show that, and outlast an alarm.
        variances = np.maximum(_RATES / (2 - _RATES) + 1 / count, powers)
        is_alarm = count > _SETTLING and (averages**2 > _ALARM**2 * variances).any()
        powers += (averages**2 - powers) / max(lifetime, _SETTLING)
        if is_alarm:
            tally[:2] = averages[:] = 0
        return bool(is_alarm)
