"""The tuned values of `MatrixCompleter`. Those of its filter are in `online/tuning.py`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FitTuning:
    max_held_out: int = 20_000  # the most ratings held out; of a smaller table it is a tenth
    max_patience: int = 12  # the most passes without a gain before the fit stops
    # The relative fall in error that counts as a gain, times the patience squared.
    min_gain: float = 0.01
    # The first passes take this share of the held-out error as the noise. Most of that error is
    # still signal then, and on a sparse table all of it would shrink the factors to 0 for good.
    first_noise: float = 0.1
    # The fraction of variational Bayes's ridge that is used; all of it would switch off real but
    # weak factors.
    ridge: float = 0.2
    negligible: float = 1e-3  # a factor is dropped if its mean square is under this times the error
    pooling: float = 0.5  # how far the factors' log prior variances are drawn towards their mean


@dataclass(frozen=True)
class AffinityTuning:
    max_rank: int = 64  # the largest rank of the SVD of who rated what
    popularity: float = 0.1  # the share of an item's probability that comes from popularity alone
    n_test_users: int = 300  # the users whose held-out pairs decide how far the SVD is trusted
    min_evidence: float = 3.0  # the gain in their log likelihood from which it is used at all


@dataclass(frozen=True)
class UnitsTuning:
    """Items count as measured in different units if any of the last three tests holds."""

    max_values: int = 20_000  # the values of a stream after which the decision stands
    min_count: int = 5  # the values that an item needs to be tested
    variance_ratio: float = 20.0  # the table's variance over the typical item's
    mean_distance: float = 5.0  # an item's distance from the table's mean, in the item's own sds
    sd_ratio: float = 8.0  # the table's standard deviation over one item's, among few items


FIT, AFFINITY, UNITS = FitTuning(), AffinityTuning(), UnitsTuning()
