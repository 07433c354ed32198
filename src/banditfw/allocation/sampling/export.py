"""The drawn rows of a frame, with what other software needs to analyse them."""

from collections.abc import Collection
from typing import Any

import pandas as pd


def beside(name: Any, taken: Collection[Any]) -> Any:
    """Rename a frame's column that has the name of a result."""
    return f"{name} (frame)" if name in taken else name


def with_results(rows: pd.DataFrame, results: dict[str, Any]) -> pd.DataFrame:
    return rows.rename(columns=lambda name: beside(name, results)).assign(**results)
