"""Points along a curve, and its exponent."""

from typing import Any

import numpy as np

from banditfw._core.types import Indices

SLOPE_MARGIN = 0.1  # by which a fit over a few decades may miss an asymptotic exponent


def spaced(last: int, n: int, *, log: bool = False, first: int = 1) -> Indices:
    """Return up to n whole numbers that end at the last."""
    return np.unique((np.geomspace if log else np.linspace)(first, last, n).round().astype(int))


def fitted_slope(x: Any, y: Any) -> float:
    """Return the exponent of the power law that fits best."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])
