"""How many draws a job takes, worked out before the first."""

import math

import numpy as np
from scipy.special import bdtr, ndtri

from banditfw._core import checks
from banditfw._core.messages import keyword

MAX_AUDIT = 100_000


def sample_size(
    half_width: float,
    *,
    sd: float | None = None,
    proportion: float | None = None,
    population: int | None = None,
    level: float = 0.95,
) -> int:
    """Return the simple random draws that estimate a mean to within a margin, by Cochran's formula.

    Strata, a size or predictions usually need fewer: give the `sd` of what they leave unexplained.
    Divide by the response rate that you expect.

    Args:
        half_width: The margin on either side of the estimate, in the outcome's units.
        sd: The outcome's standard deviation, from a pilot or from last year.
        proportion: Or, for a share, about what it is. 0.5 is the safe choice.
        population: The number of units, if the sample would be a fair part of them.
        level: The confidence level.

    Examples:
        >>> bfw.sample_size(0.05, proportion=0.5), bfw.sample_size(2, sd=15, population=1000)
        (385, 178)
    """
    margin, level = checks.positive("half_width", half_width), checks.probability("level", level)
    size = math.inf if population is None else checks.count("population", population)
    if (sd is None) == (proportion is None):
        raise ValueError("give either sd, or for a share its proportion; 0.5 is the safe one")
    if proportion is None:
        spread, spare = checks.positive("sd", sd), 0
    else:
        share = checks.probability("proportion", proportion)
        spread, spare = math.sqrt(share * (1 - share)), 1
        if margin >= 1:
            raise ValueError(f"a share's half_width is a share too, such as 0.03, not {margin:g}")
    endless = float(ndtri((1 + level) / 2) * spread / margin) ** 2
    return int(min(max(math.ceil(endless / (1 + (endless - spare) / size)), 2), size))


def audit_size(tolerable: float, *, expected: float = 0.0, level: float = 0.95) -> int:
    """Return the items to examine, so that an audit passes if it finds the expected errors.

    As in the binomial tables of audit guides, the expected number of errors is rounded up.

    Args:
        tolerable: The tolerable misstatement, as a share of the book total.
        expected: The misstatement that you expect, likewise.
        level: The confidence level of the bound.

    Examples:
        >>> bfw.audit_size(0.05), bfw.audit_size(0.01), bfw.audit_size(0.05, expected=0.01)
        (59, 299, 93)
    """
    limit, rate = (
        checks.probability("tolerable", tolerable),
        checks.non_negative("expected", expected),
    )
    risk = 1 - checks.probability("level", level)
    if rate >= limit:
        raise ValueError(
            f"{keyword('expected')} must be below {keyword('tolerable')}, or no audit can pass"
        )
    sizes = np.arange(2, MAX_AUDIT + 1)
    errors = np.ceil((sizes * rate).round(9)).astype(np.int64)
    if not (enough := bdtr(errors, sizes, limit) <= risk).any():
        shares = f"a tolerable {limit:.4%} and an expected {rate:.4%}"
        raise ValueError(f"{shares} would take over {MAX_AUDIT:,} items")
    return int(sizes[enough.argmax()])
