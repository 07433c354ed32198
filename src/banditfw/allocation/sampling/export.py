"""The drawn rows of a frame, with what other software needs to analyse them."""

from typing import Any

import pandas as pd

from banditfw._core.naming import beside


def with_results(rows: pd.DataFrame, results: dict[str, Any]) -> pd.DataFrame:
    return rows.rename(columns=lambda name: beside(name, results)).assign(**results)
