"""Searches with informative descriptors, with useless ones and with plain names, beside BayBE."""

import importlib.util
import warnings

import numpy as np
import pandas as pd

import banditfw as bfw
from benchmarks.descriptor_jobs import BUDGET, N_LEVELS, Screen
from benchmarks.measure import in_parallel, row, table

SEEDS = range(101_000, 102_000)


def ours(job, descriptors):
    """Return the shortfall of the recommendation."""
    variables = dict.fromkeys(job.numbers, bfw.Range(0, 1, step=1 / (N_LEVELS - 1)))
    space = bfw.Space({"ligand": bfw.Choice(job.options, descriptors=descriptors)} | variables)
    optimizer = bfw.Optimizer(space, budget=BUDGET, maximize=True, seed=job.seed)
    rng = np.random.default_rng([job.seed, 7])
    while trials := optimizer.ask_many(job.batch):
        for trial in trials:
            optimizer.tell(trial, job.observe(trial.x, rng))
    return 1 - job.truth(optimizer.recommend())


def baybe(job, n_initial=4):
    """Return the shortfalls of its best predicted setting: of those that were run, and of all.

    It begins with 4 farthest points, which did better than 8, and otherwise has its defaults.
    """
    from baybe import Campaign, Settings, parameters, recommenders, searchspace, targets

    Settings(random_seed=job.seed).activate()
    levels = np.linspace(0, 1, N_LEVELS)
    variables = [parameters.CustomDiscreteParameter("ligand", job.descriptors)]
    variables += [parameters.NumericalDiscreteParameter(name, levels) for name in job.numbers]
    phases = recommenders.TwoPhaseMetaRecommender(
        recommenders.FPSRecommender(), switch_after=n_initial
    )
    space = searchspace.SearchSpace.from_product(variables)
    campaign = Campaign(space, targets.NumericalTarget("value"), phases)
    rng = np.random.default_rng([job.seed, 7])
    for _ in range(BUDGET // job.batch):
        sheet = campaign.recommend(job.batch)
        sheet["value"] = [job.observe(x, rng) for x in sheet.to_dict("records")]
        campaign.add_measurements(sheet)
    tables = campaign.measurements[list(job.settings)], job.settings
    best = (x.iloc[campaign.posterior_stats(x)["value_mean"].argmax()] for x in tables)
    return [1 - job.truth(x) for x in best]


def of_ours(seed):
    job = Screen(seed)
    given = {"Plain names": None, "Informative": job.descriptors, "Useless": job.useless}
    return {"kind": job.kind} | {name: ours(job, x) for name, x in given.items()}


def of_baybe(seed):
    with warnings.catch_warnings(action="ignore"):
        return baybe(Screen(seed))


def by_kind(title, runs):
    figures = runs.drop(columns="kind")
    table(title, "Jobs", *figures)
    for kind, own in [("**all**", figures), *figures.groupby(runs["kind"])]:
        row(kind, len(own), *(f"{x.mean():.3f} ± {x.sem():.3f}" for _, x in own.items()))


def main():
    runs = pd.DataFrame(in_parallel(of_ours, SEEDS), SEEDS)
    if importlib.util.find_spec("baybe"):
        names = ["BayBE, best run", "BayBE, best of all"]
        runs[names] = in_parallel(of_baybe, SEEDS)
    by_kind("Descriptors", runs)
