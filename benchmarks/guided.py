"""Sampling with predictions and sizes beside peers, and audits."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy import stats

import banditfw as bfw
from benchmarks.measure import data_folder, duration, peak_megabytes, row, side_by_side, table

DRAWS, WAVES, REPEATS = 300, 6, 1000


def judged(n=20_000, disagreement=0.006):
    """Synthetic: a model's accuracy, two judges of it, and an older model that seldom differs."""
    rng = np.random.default_rng(0)
    chance = rng.beta(0.28, 0.12, n)
    new = rng.random(n) < chance
    verdict = new ^ (rng.random(n) < 0.09)
    old = new ^ (rng.random(n) < disagreement)
    worse = new & (rng.random(n) > disagreement / new.mean())
    columns = {"new": new, "old": old, "worse": worse, "verdict": verdict, "chance": chance}
    return pd.DataFrame(columns).astype(float).assign(topic=rng.integers(8, size=n))


def frames(folder):
    names = "mmlu_pro_correct", "apipop", "swissmunicipalities"
    answers, schools, towns = (pd.read_csv(folder / f"strata/{name}.csv") for name in names)
    return answers, schools.dropna(subset=["enroll", "api.stu"]), towns


def populations(folder):
    """Map a name to a frame, its outcome and what guides the draws."""
    answers, schools, towns = frames(folder)
    others = ["Llama-2-7b-hf", "Meta-Llama-3-8B", "Qwen1.5-72B-Chat"]
    return {
        "MMLU-Pro, three other models": (answers, "Meta-Llama-3-70B", {"predict": others}),
        "accuracy, a 0/1 judge": (judged(), "new", {"predict": "verdict"}),
        "accuracy, a calibrated judge": (judged(), "new", {"predict": "chance"}),
        "`api00`, `api99`": (schools, "api00", {"predict": "api99"}),
        "Swiss `Airbat`, by size": (towns, "Airbat", {"size": "POPTOT"}),
        "Swiss `H00PTOT`, by size": (towns, "H00PTOT", {"size": "POPTOT"}),
        "Swiss woodland, by size": (towns, "Surfacesbois", {"size": "POPTOT"}),
    }


def sampled(frame, outcomes, guides, rng, waves=WAVES):
    guiding = list(dict.fromkeys(np.hstack(list(guides.values())))) if guides else []
    sampler = bfw.StratifiedSampler.from_frame(frame[guiding], budget=DRAWS, seed=rng, **guides)
    values = frame[outcomes].to_numpy(float)
    for _ in range(waves):
        for draw in sampler.ask_many(DRAWS // WAVES):
            sampler.tell(draw, dict(zip(outcomes, values[draw.unit], strict=True)))
    return sampler


def ours(frame, outcome, guides, rng, waves=WAVES):
    estimate = sampled(frame, [outcome], guides, rng, waves).estimate()
    return estimate.mean, *estimate.interval


def _simple_random(frame, outcome, guides, rng):
    x = frame[list(np.hstack(list(guides.values())))].to_numpy(float)
    return frame[outcome].to_numpy(float), x, rng.choice(len(frame), DRAWS, replace=False)


def regression(frame, outcome, guides, rng):
    """The textbook estimator, on a simple random sample."""
    y, x, drawn = _simple_random(frame, outcome, guides, rng)
    design = np.column_stack([np.ones(DRAWS), x[drawn] - x.mean(axis=0)])
    fit, (squares,), *_ = np.linalg.lstsq(design, y[drawn])
    freedom = DRAWS - design.shape[1]
    arm = stats.t.ppf(0.975, freedom) * np.sqrt(squares / freedom * (1 / DRAWS - 1 / y.size))
    return fit[0], fit[0] - arm, fit[0] + arm


def ppi(frame, outcome, guides, rng):
    """PPI++ takes one prediction on the outcome's scale: several are averaged, a size rescaled."""
    from ppi_py import ppi_mean_ci

    y, x, drawn = _simple_random(frame, outcome, guides, rng)
    guess = x.mean(axis=1)
    if "size" in guides:
        guess = guess * y[drawn].sum() / guess[drawn].sum()
    low, high = np.ravel(ppi_mean_ci(y[drawn], guess[drawn], np.delete(guess, drawn), alpha=0.05))
    return (low + high) / 2, low, high


def score(design, population, repeats):
    """Return the squared error over that of simple random sampling, and the coverage."""
    rng, y = np.random.default_rng(0), population[0][population[1]]
    mean, low, high = np.array([design(*population, rng) for _ in range(repeats)]).T
    simple = y.var() * (1 / DRAWS - 1 / y.size)
    return np.mean((mean - y.mean()) ** 2) / simple, np.mean((low <= y.mean()) & (y.mean() <= high))


def questions(folder):
    """Map a name to a frame, what guides the draws, and the arguments of `estimate`."""
    (answers, schools, towns), models = frames(folder), judged()
    judge, size, last = {"predict": "chance"}, {"size": "POPTOT"}, {"predict": "api99"}
    return {
        "difference, 0.6% either way": (models, judge, {"difference": ("new", "old")}),
        "difference, 0.6% one way": (models, judge, {"difference": ("new", "worse")}),
        "the same, simple random": (models, {}, {"difference": ("new", "worse")}),
        "difference, 3% one way": (
            judged(disagreement=0.03),
            judge,
            {"difference": ("new", "worse")},
        ),
        "accuracy, a judge wrong on 0.6%": (models, {"predict": "old"}, {"outcome": "new"}),
        "ratio, pupils tested to enrolled": (
            schools,
            {"strata": "stype"},
            {"ratio": ("api.stu", "enroll")},
        ),
        "ratio, Swiss industry to buildings": (towns, size, {"ratio": ("Airind", "Airbat")}),
        "sub-group, a topic's accuracy": (
            models,
            judge,
            {"outcome": "new", "where": models.topic == 0},
        ),
        "sub-group, MMLU-Pro's maths": (
            answers,
            {"predict": "Meta-Llama-3-8B"},
            {"outcome": "Meta-Llama-3-70B", "where": answers.category == "math"},
        ),
        "sub-group, high schools": (
            schools,
            last,
            {"outcome": "api00", "where": schools.stype == "H"},
        ),
        "sub-group, a Swiss region": (towns, size, {"outcome": "Airbat", "where": towns.REG == 4}),
    }


def audited(rate, repeats):
    """Return the bound's coverage, and its median over the truth and over Stringer's by SciPy."""
    rng = np.random.default_rng(0)
    books = rng.lognormal(6, 1.5, 20_000).round(2)
    taints = np.where(rng.random(books.size) < 0.3, 1, rng.random(books.size))
    errors, runs = books * taints * (rng.random(books.size) < rate), []
    for _ in range(repeats):
        sampler = bfw.MonetaryUnitSampler(books, budget=DRAWS, seed=rng)
        for draw in sampler.ask_many(DRAWS):
            sampler.tell(draw, errors[draw.unit])
        items = sampler.to_frame()
        whole, rest = (items[(items.stratum == "sampled") == side] for side in (False, True))
        found = np.sort((rest.value / rest.book)[rest.value > 0])[::-1]
        limits = stats.beta.ppf(
            0.95, np.arange(found.size + 1) + 1, len(rest) - np.arange(found.size + 1)
        )
        theirs = whole.value.sum() + (books.sum() - whole.book.sum()) * (
            limits[0] + np.diff(limits) @ found
        )
        runs.append((sampler.upper_bound(), theirs))
    bounds, theirs = np.transpose(runs)
    return (
        np.mean(bounds >= errors.sum()),
        np.median(bounds) / errors.sum(),
        (bounds / theirs).max(),
    )


def large_frame():
    rng, n = np.random.default_rng(0), 10**6
    turnover = rng.lognormal(3, 2, n)
    frame = pd.DataFrame({"turnover": turnover, "last": turnover * rng.lognormal(0, 0.3, n)})
    frame["region"], frame["sector"] = rng.choice(list("abcd"), n), rng.integers(5, size=n)
    guides = {"strata": ["region", "sector"], "predict": "last", "size": "turnover"}
    make = partial(bfw.StratifiedSampler.from_frame, frame, budget=DRAWS, **guides)
    sampler = make()
    for draw in sampler.ask_many(DRAWS):
        sampler.tell(draw, turnover[draw.unit] * rng.lognormal(0, 0.2))
    with warnings.catch_warnings(action="ignore"):
        times = side_by_side(sampler.estimate, partial(sampler.estimate, where=frame.sector == 1))
    peak = peak_megabytes()
    (set_up,) = side_by_side(make, repeats=2)
    return duration(set_up), f"{peak:.0f} MB", *map(duration, times)


def main(repeats=REPEATS):
    table("A million rows: `from_frame`", "Peak of the process", "`estimate`", "With `where`")
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        row(*fresh.submit(large_frame).result())
    warnings.simplefilter("ignore")
    table("Items in error", "The bound covers", "Median over the truth", "Most over Stringer's")
    for rate in (0.002, 0.005, 0.02, 0.05):
        share, median, excess = audited(rate, repeats)
        row(f"{rate:.1%}", f"{share:.1%}", f"{median:.1f}", f"{excess:.3f}")
    if folder := data_folder():
        table("Outcome, given", "Ours", "After 100 draws", "Regression", "PPI++")
        for name, population in populations(folder).items():
            designs = ours, partial(ours, waves=2), regression, ppi
            scores = (score(design, population, repeats) for design in designs)
            row(name, *(f"{error:.3g} ({share:.1%})" for error, share in scores))
