"""Test a rate by the binomial distribution, so that no threshold is picked to make a test pass."""

import numpy as np
from scipy import stats

RISK = 2e-4  # that a sound method fails one such test, with any seed


def assert_rate(hits, at_least):
    """Fail if independent runs hit significantly less often than promised."""
    n, n_hits = len(hits), int(np.sum(hits))
    fewest = stats.binom.ppf(RISK, n, at_least)
    assert fewest / n > at_least - 0.1, f"{n} runs are too few to tell"
    assert n_hits >= fewest, f"{n_hits} of {n} is too few for a rate of {at_least}"
