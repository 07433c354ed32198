"""How a broken contract is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def require(holds: Any, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


@contextmanager
def as_breach(context: str) -> Iterator[None]:
    """What the library refuses in a user's part is a breach too."""
    try:
        yield
    except (AssertionError, TypeError, ValueError) as error:
        raise AssertionError(f"{context}: {error}") from error


def shown(array: Any) -> str:
    return np.array2string(np.ravel(array), precision=4, threshold=8)
