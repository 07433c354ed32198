"""The columns from which other software gives the same estimates and standard errors."""

from typing import Any

import numpy as np

from banditfw.sampling.questions import Results


def design_columns(results: Results, adjust: Any = None) -> dict[str, Any]:
    """Return them with an entry for each told draw."""
    basis = results.basis((), adjust)
    sample, plan = basis.sample, basis.sample.plan
    # Other software sees that known units add no error from a size that equals their count.
    sizes = np.where(np.arange(sample.n.size) == sample.known, sample.n, plan.sizes)
    sizes = sizes.astype(np.int64) if plan.finite and not (sizes % 1).any() else sizes
    design: dict[str, Any] = {
        "stratum": [plan.labels[k] for k in sample.codes],
        "stratum size": sizes[sample.codes],
        "weight": sample.unit_weights,
    }
    for name, values in results.values(basis).items():
        if (gaps := np.isnan(values)).any():
            design[f"weight for {name}"] = weights = np.zeros(gaps.size)
            weights[~gaps] = results.basis([name], adjust).sample.unit_weights
    return design | {f"regressor {j}": x for j, x in enumerate(sample.regressors.T, 1)}
