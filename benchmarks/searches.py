"""What a search finds and claims on generated jobs, as a whole and by trait."""

import warnings

import numpy as np
import pandas as pd

from benchmarks import search_jobs
from benchmarks.measure import in_parallel, row, table

FIGURES = ["false better", "covers", "predict covers", "found", "shortfall"]
PLAIN_SEEDS, WIDE_SEEDS = range(124_000, 126_000), range(124_000, 125_000)
_LEAST_JOBS = 100  # a trait with fewer is left out


def judged(job, optimizer):
    """Return the traits and the figures of each goal. NaN stands for one that does not apply."""
    try:
        chosen = job.point(optimizer.recommend())
    except ValueError:  # no setting is likely enough to meet the limit
        return []
    anywhere = np.vstack([job.sample(4, np.random.default_rng(job.seed)), chosen])
    rows = []
    for outcome, own in job.outcomes().items():
        gain, active = optimizer.gain(outcome=outcome), own.surface.active.size
        true_gain = np.subtract(*own.expected(np.array([chosen, job.current])))
        predicted = optimizer.predict([*map(job.setting, anywhere)], outcome=outcome)
        truth = own.expected(anywhere)
        can_gain = bool(active) and (own is not job or job.current_is != "best")
        is_clear = can_gain and job.shortfall(job.current) > 2 * job.noise
        traits = {
            "feature": job.feature,
            "variables": "up to 7" if job.d < 8 else "8 to 16",
            "matter": "none" if not active else "all" if active == job.d else "some",
            "trouble": job.trouble,
            "blend": job.blend,
            "shape": own.surface.shape,
            "batch": job.batch,
        }
        figures = {
            "false better": np.nan if can_gain else gain.verdict == "better" and true_gain <= 0,
            # The interval of a current setting that stays is [0, 0], which says nothing.
            "covers": gain.low <= true_gain <= gain.high if gain.high > gain.low else np.nan,
            "predict covers": np.mean((predicted["low"] <= truth) & (truth <= predicted["high"])),
            "found": (gain.verdict == "better" and true_gain > 0) if is_clear else np.nan,
            "shortfall": job.shortfall(chosen) if can_gain else np.nan,
        }
        rows.append(traits | {name: float(x) for name, x in figures.items()})
    return rows


def played(case):
    draw, seed = case
    with warnings.catch_warnings(action="ignore"):
        return judged(job := draw(seed), job.run())


def cells(runs):
    means = runs[FIGURES].mean()
    *shares, shortfall = (x if np.isfinite(x) else None for x in means)
    texts = ["" if x is None else f"{x:.1%}" for x in shares]
    return len(runs), *texts, "" if shortfall is None else f"{shortfall:.3f}"


def by_trait(title, runs):
    table(
        title, "Goals", "False “better”", "Gain covered", "`predict` covered", "Found", "Shortfall"
    )
    row("**all**", *cells(runs))
    for trait in runs.columns.drop(FIGURES):
        for value, own in runs.groupby(trait):
            if _LEAST_JOBS <= len(own) < len(runs):
                row(f"{trait}: {value}", *cells(own))


def main():
    for title, draw, seeds in (
        ("Plain jobs", search_jobs.plain, PLAIN_SEEDS),
        ("Wide jobs", search_jobs.wide, WIDE_SEEDS),
    ):
        found = in_parallel(played, ((draw, seed) for seed in seeds))
        by_trait(title, pd.DataFrame([goal for goals in found for goal in goals]))
