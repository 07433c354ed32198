"""Populations for the sampler, and the designs that it is compared with."""

import warnings

import numpy as np
import pandas as pd

import banditfw as bfw


def gaussian(sizes, sds):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(10, np.take(sds, labels)), labels


def synthetic():
    """Map a name to values, labels and the number of draws."""
    return {
        "audit": (*gaussian([50_000, 49_700, 300], [1, 2, 300]), 500),
        "equal spread": (*gaussian([4000, 3000, 2000, 1000], [1, 1, 1, 1]), 500),
    }


def published(folder):
    schools = pd.read_csv(folder / "strata/apipop.csv").dropna(subset="enroll")
    towns = pd.read_csv(folder / "strata/swissmunicipalities.csv")
    answers = pd.read_csv(folder / "strata/mmlu_pro_correct.csv")
    populations = {
        "apipop": (schools.enroll, schools.stype, 500),
        "Swiss, 6 cuts": (towns.POPTOT, bfw.stratify(towns.H00PTOT, 6), 500),
        "MMLU-Pro": (answers["Llama-2-7b-hf"], answers.category, 1000),
        "Swiss, regions": (towns.POPTOT, towns.REG, 500),
    }
    return {
        name: (np.asarray(values, float), np.unique(labels, return_inverse=True)[1], n)
        for name, (values, labels, n) in populations.items()
    }


def adaptive(values, labels, n, rng, costs=None, missing=0.0):
    sampler = bfw.StratifiedSampler.from_labels(labels, costs=costs, seed=rng)
    for _ in range(10):
        for draw in sampler.ask_many(n // 10):
            if missing and rng.random() < missing:
                sampler.discard(draw, missing=True)
            else:
                sampler.tell(draw, values[draw.unit])
    return sampler.estimate()


def fixed(values, labels, n, rng, spreads, pilot=0):
    """Allocate by the spreads that a function finds in the strata, or in a pilot of each."""
    sizes = np.bincount(labels)
    strata = [values[labels == k] for k in range(sizes.size)]
    shuffled = [rng.choice(stratum, min(n, stratum.size), replace=False) for stratum in strata]
    sds = [spreads(x[:pilot] if pilot else s) for x, s in zip(shuffled, strata, strict=True)]
    lower = np.minimum(max(pilot, 2), sizes)
    counts = bfw.optimal_allocation(sizes, sds, n=n, lower=lower, integer=True)
    drawn = np.concatenate([x[:count] for x, count in zip(shuffled, counts, strict=True)])
    return bfw.stratified_estimate(drawn, np.repeat(np.arange(sizes.size), counts), sizes)


def proportional(values, labels, n, rng):
    return fixed(values, labels, n, rng, lambda stratum: 1.0)


def simple_random(values, labels, n, rng):
    return proportional(values, 0 * labels, n, rng)


def pilot_then_neyman(values, labels, n, rng):
    """The pilot takes a fifth of the draws, evenly, and its values count in the estimate."""
    return fixed(values, labels, n, rng, np.std, pilot=n // (5 * (labels.max() + 1)))


def oracle(values, labels, n, rng):
    return fixed(values, labels, n, rng, np.std)


def score(design, population, repeats, **options):
    """Return the mean squared error, and the shares of runs that cover and that warn."""
    rng, truth, runs = np.random.default_rng(0), population[0].mean(), []
    for _ in range(repeats):
        with warnings.catch_warnings(record=True, action="always") as caught:
            estimate = design(*population, rng, **options)
        low, high = estimate.interval
        runs.append(((estimate.mean - truth) ** 2, low <= truth <= high, bool(caught)))
    return np.mean(runs, axis=0)


def stop_when_precise(values, labels, half_width, rng):
    """Return whether the interval covers, and the number of draws."""
    options = {"bounds": (0, 1), "half_width": half_width, "seed": rng}
    sampler = bfw.StratifiedSampler.from_labels(labels, **options)
    while not sampler.done:
        for draw in sorted(sampler.ask_many(20), key=lambda draw: values[draw.unit]):
            sampler.tell(draw, values[draw.unit])
    estimate = sampler.estimate()
    low, high = estimate.interval
    return low <= values.mean() <= high, estimate.strata.told.sum()
