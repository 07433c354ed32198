"""Which items a user is likely to take up, from who rated what.

People rate what they chose to try, so the pattern of ratings says much about taste, and for clicks
it is all that there is. The pattern is smoothed by a truncated SVD, as in Cremonesi, Koren and
Turrin's PureSVD. Busy users and popular items are weighed down first, or they would fill it.
"""

from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from banditfw._core.types import Array, Indices

_MAX_RANK = 64
_POPULAR = 0.1  # the share of the chances that goes by popularity alone
_TESTED_USERS = 300
_EVIDENCE = 3.0  # the gain in log likelihood from which the pattern is believed
_TIE_BREAK = 1e-9


class Affinity:
    """The smoothed pattern, mixed with equal chances as far as a held-out tenth asks for that."""

    def __init__(self, rated: Any) -> None:
        self._pattern = _Pattern(rated.astype(float))
        self._belief = max(_belief_in(rated.astype(float)), _TIE_BREAK)

    def chances(self, own: Indices) -> Array:
        """Return the chance that each item is the next of a user who has rated these."""
        chances = self._pattern.chances(own)
        return self._belief * chances + (1 - self._belief) / chances.size


class _Pattern:
    def __init__(self, rated: Any) -> None:
        by_user, by_item = rated.sum(axis=1).clip(1), rated.sum(axis=0)
        self._popularity, self._scales = by_item + 0.5, by_item.clip(1) ** 0.25
        weighed = (rated / np.sqrt(by_user)[:, None] / self._scales).tocsr()
        rank = min(_MAX_RANK, max(min(rated.shape) // 4, 2))
        _, values, right = randomized_svd(weighed, rank + 1, n_iter=4, random_state=0)
        # The first value that is left out stands for the noise, and those near it fade.
        noise = values[rank] if values.size > rank else 0.0
        is_kept = values > max(noise, 1e-9 * values[0])
        self._factors = right[is_kept].T * np.sqrt(1 - (noise / values[is_kept]) ** 2)

    def chances(self, own: Indices) -> Array:
        taste = (1 / self._scales[own]) @ self._factors[own]
        smoothed, popular = (self._factors @ taste * self._scales).clip(0), self._popularity.copy()
        smoothed[own] = popular[own] = 0
        shares = (x / max(x.sum(), 1e-9) for x in (smoothed, popular))
        chances = (1 - _POPULAR) * next(shares) + _POPULAR * next(shares)
        return chances / (chances.sum() or 1.0)


def _belief_in(rated: Any) -> float:
    """Return the weight on the pattern, against equal chances, that best foretells hidden pairs."""
    rng, hidden = np.random.default_rng(0), rated.copy()
    hidden.data[rng.random(hidden.nnz) >= 0.1] = 0
    hidden.eliminate_zeros()
    shown = rated - hidden
    if not (hidden.nnz and shown.nnz):
        return 0.0
    pattern, lifts = _Pattern(shown), []
    for user in rng.permutation(np.flatnonzero(np.diff(hidden.indptr)))[:_TESTED_USERS]:
        own = items_of(shown, user)
        lifts.append(pattern.chances(own)[items_of(hidden, user)] * (rated.shape[1] - own.size))
    beliefs = np.linspace(0, 0.99, 100)
    gains = np.log1p(np.outer(beliefs, np.concatenate(lifts) - 1)).sum(axis=1)
    return float(beliefs[gains.argmax()]) if gains.max() > _EVIDENCE else 0.0


def items_of(rated: Any, user: int) -> Indices:
    return rated.indices[rated.indptr[user] : rated.indptr[user + 1]]
