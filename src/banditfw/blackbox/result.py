"""SciPy's result, which a notebook shows as tables."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import OptimizeResult

from banditfw._core import checks
from banditfw._core.display import notebook_table

_SHOWN = 50  # coordinates


class Result(OptimizeResult):  # type: ignore[misc]
    def _repr_html_(self) -> str:
        if isinstance(self.x, Mapping):
            point = list(self.x.items())
        else:
            point = [(checks.entry("x", at), float(x)) for at, x in np.ndenumerate(self.x)]
        caption = "The best point" + f", its first {_SHOWN} entries" * (len(point) > _SHOWN)
        facts = [(name, x) for name, x in self.items() if isinstance(x, str | int | float)]
        return notebook_table(caption, point[:_SHOWN]) + notebook_table("The search", facts)
