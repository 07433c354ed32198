"""What generated searches say of their headroom and their variables, and what a report costs.

Shortfalls and times are set beside those of the last commit without these answers.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import banditfw as bfw
from banditfw._core.messages import counted
from benchmarks import measure, search_jobs
from benchmarks.measure import duration, in_parallel, row, side_by_side, table
from benchmarks.searches import PLAIN_SEEDS, WIDE_SEEDS

BEFORE = "f186205"
SHARES = {  # each is a count over another
    "Headroom under `high`": ("is under", "searches"),
    "`high` under 3": ("is tight", "near the best"),
    "Idle: “yes”": ("idle yes", "idle"),
    "Idle: stays": ("idle stays", "idle, one goal"),
    "Idle: “no”": ("idle no", "idle, low noise"),
    "Strongest: “yes”": ("strongest yes", "few matter"),
    "Large: “no”": ("large no", "large"),
}
_LEAST = 30  # a share of fewer is left out


def true_sizes(job):
    points, columns = job.sample(200, np.random.default_rng(0)), np.arange(job.d)
    levels = getattr(job, "levels", [np.linspace(0, 1, 11)] * job.d)
    lines = ([job.truth(np.where(columns == j, x, points)) for x in levels[j]] for j in columns)
    return np.array([np.ptp(line, axis=0).mean() for line in lines])


def of_variables(job, optimizer, chosen):
    """Count on a box without collapses, where a variable that is idle has no effect at all."""
    if job.blend or job.trouble == "collapses":
        return {}
    matters, active = optimizer.effects()["matters"].to_numpy(), job.surface.active
    sizes, idle = true_sizes(job)[: matters.size], ~np.isin(np.arange(matters.size), active)
    is_large = sizes > 0.1 * sizes.max()
    counts = {"idle": idle, "idle yes": idle & (matters == "yes")}
    counts |= {"large": is_large, "large no": is_large & (matters == "no")}
    if not isinstance(job, search_jobs.Goals):
        stays = np.isclose(chosen, job.current)[: idle.size]
        counts |= {"idle, one goal": idle, "idle stays": idle & stays}
    if job.noise <= 0.1 and not idle.all():
        counts |= {"idle, low noise": idle, "idle no": idle & (matters == "no")}
    if active.size <= 3 and not idle.all():
        counts |= {"few matter": 1, "strongest yes": matters[sizes.argmax()] == "yes"}
    return {name: float(np.sum(x)) for name, x in counts.items()}


def shortfall(job, chosen):
    can_gain = job.surface.active.size and job.current_is != "best"
    return job.shortfall(chosen) if can_gain else np.nan


def judged(job, optimizer):
    from banditfw.search.decisions.advice import advice
    from banditfw.search.decisions.effects import effects
    from banditfw.search.decisions.headroom import headrooms

    campaign = optimizer._campaign
    if (found := campaign.recommend()).refusal:
        return {}
    chosen, posterior = job.point(optimizer.recommend()), campaign.posterior()
    rooms = headrooms(posterior, campaign.problem.layout.whole, found.point, 0.95)
    high = next(iter(rooms.values()))[0].high
    short = job.shortfall(chosen) if len(rooms) == 1 else 1 - job.truth(chosen[None])[0]
    left = 10 * short * bool(job.surface.active.size)
    high *= 10 / 0.7 if isinstance(job, search_jobs.Binary) else 1  # to a range of 10
    is_near = left < 0.5 and job.noise <= 0.1
    k, sizes = job.surface.active.size, {x: effects(posterior, x.outcome, 0.95) for x in rooms}
    return {
        "feature": job.feature,
        "matter": "none" if not k else "1 to 3" if k <= 3 else "4 to 7" if k <= 7 else "8 or more",
        "trouble": job.trouble,
        "shortfall": shortfall(job, chosen),
        "left": left,
        "advice": advice(posterior, {goal: free for goal, (_, free) in rooms.items()}, sizes),
        "searches": 1,
        "is under": float(left <= high + 1e-6),
        "near the best": float(is_near),
        "is tight": float(is_near and high < 3),
    } | of_variables(job, optimizer, chosen)


def played(case):
    draw, seed = case
    with warnings.catch_warnings(action="ignore"):
        return judged(job := draw(seed), job.run())


def shortfall_of(seed):
    job = search_jobs.plain(seed)
    if np.isnan(shortfall(job, job.current)):
        return np.nan
    with warnings.catch_warnings(action="ignore"):
        return shortfall(job, job.point(job.run().recommend()))


def by_trait(title, runs, traits):
    table(title, "Searches", *SHARES)
    groups = [(f"{trait}: {x}", own) for trait in traits for x, own in runs.groupby(trait)]
    for name, own in [("**all**", runs), *groups]:
        counts = ((own[x].sum(), own[n].sum()) for x, n in SHARES.values())
        row(name, len(own), *(f"{x / n:.1%}" if n >= _LEAST else "" for x, n in counts))


def by_advice(runs):
    table("Advice", "Searches", "Median true headroom", "Under 1", "Over 2")
    for advice, left in runs.groupby("advice")["left"]:
        shares = (f"{x.mean():.0%}" for x in (left < 1, left > 2))
        row(advice, len(left), f"{left.median():.2f}", *shares)


def studies(folder):
    """Make a few studies, with whichever commit is imported."""
    for draw, seed in [(search_jobs.plain, 120_000 + k) for k in range(4)] + [
        (search_jobs.wide, 120_006)
    ]:
        job, rng = draw(seed), np.random.default_rng(0)
        options = job.options() | {"total": 1 if job.blend else None, "budget": job.budget}
        what = f"{job.budget} runs of {job.d} variables, {counted(len(job.outcomes()), 'goal')}"
        study = bfw.Study.optimize(Path(folder, what), job.space(), seed=0, **options)
        while len(sheet := study.ask(12)):
            points = sheet[job.names].to_numpy()
            study.tell(
                sheet.assign(**{x: y.observe(points, 0, rng) for x, y in job.outcomes().items()})
            )


def report_times():
    table("A report from the shell on", "Text", "Before", "Ratio", "Page", "Before", "Ratio")
    with measure.the_release(BEFORE) as before, tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, check=True, capture_output=True, cwd=measure.ROOT)
        make = f"from benchmarks.decisions import studies; studies({folder!r})"
        run([sys.executable, "-c", make], env=os.environ | before)
        for study in sorted(Path(folder).iterdir()):
            cells = []
            for flags in ([], ["--out", Path(folder, "report.html")]):
                command = [sys.executable, "-m", "banditfw", "report", study, *flags]
                jobs = (partial(run, command, env=os.environ | x) for x in ({}, before))
                now, then = side_by_side(*jobs, repeats=3)
                cells += [duration(now), duration(then), f"{now / then:.2f}"]
            row(study.name, *cells)


def main():
    plain, wide = (
        pd.DataFrame(in_parallel(played, ((draw, seed) for seed in seeds)), seeds)
        for draw, seeds in ((search_jobs.plain, PLAIN_SEEDS), (search_jobs.wide, WIDE_SEEDS))
    )
    by_trait("Plain jobs", plain, ["matter", "trouble"])
    by_trait("Wide jobs", wide.dropna(subset="searches"), ["feature"])
    by_advice(plain)
    now, then = (
        plain["shortfall"],
        pd.Series(measure.of_the_release("decisions", BEFORE), PLAIN_SEEDS),
    )
    table("Jobs with something to gain", "Shortfall", "Before", "Change")
    change = f"{(now - then).mean():+.3f} ± {(now - then).sem():.3f}"
    row(now.count(), f"{now.mean():.3f}", f"{then.mean():.3f}", change)
    report_times()


if __name__ == "__main__":
    measure.print_for_the_release(in_parallel(shortfall_of, PLAIN_SEEDS))
