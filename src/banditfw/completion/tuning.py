"""The tuned values of `MatrixCompleter`. Those of its filter are in `online/tuning.py`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FitTuning:
    max_held_out: int = 20_000  # ratings; of a smaller table a tenth is held out
    max_patience: int = 12  # passes without a gain, before the fit stops
    min_gain: float = 0.01  # share of the squared error; it is divided by the patience squared
    # The first passes take this share of the held-out error as the noise. Most of that error is
    # still signal then, and on a sparse table all of it would shrink the factors to 0 for good.
    first_noise: float = 0.1
    ridge: float = 0.2  # of variational Bayes's, which in full switches off real but weak factors
    negligible: float = 1e-3  # a factor's mean square over the held-out error, below which it goes
    pooling: float = 0.5  # how far the factors' log prior variances are drawn towards their mean


@dataclass(frozen=True)
class AffinityTuning:
    max_rank: int = 64  # of the SVD of who rated what
    popularity: float = 0.1  # the share of an item's probability that comes from popularity alone
    n_test_users: int = 300  # whose held-out pairs decide how far the SVD is trusted
    min_evidence: float = 3.0  # the gain in their log likelihood from which it is used at all


@dataclass(frozen=True)
class UnitsTuning:
    """Items count as measured in different units if any of the last three tests holds."""

    max_values: int = 20_000  # of a stream, after which the decision stands
    min_count: int = 5  # values that an item needs to be tested
    variance_ratio: float = 20.0  # the table's variance over the typical item's
    mean_distance: float = 5.0  # of an item's mean from the table's, in its standard deviations
    sd_ratio: float = 8.0  # the table's standard deviation over one item's, among few items


FIT, AFFINITY, UNITS = FitTuning(), AffinityTuning(), UnitsTuning()
