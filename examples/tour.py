"""The main jobs, on simulated results: `python examples/tour.py [FOLDER] [--picture FILE]`.

The picture needs Playwright and Chromium.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import banditfw as bfw

rng = np.random.default_rng(0)


def experiment(folder):
    """Find a cream that is soft but not too thick, in six days of six batches."""
    amounts = {"water": (40, 80), "oil": (0, 40), "wax": (0, 15)}
    space = bfw.Space(
        {name: bfw.Range(*ends, step=0.5) for name, ends in amounts.items()}
        | {"heat": bfw.Range(20, 90, step=1), "mixer": bfw.Choice(["paddle", "rotor", "whisk"])},
        constraints=["water + oil + wax == 100"],
    )
    current = {"water": 75, "oil": 20, "wax": 5, "heat": 45, "mixer": "paddle"}
    study = bfw.Study.optimize(
        folder / "cream.study",
        space,
        x0=current,
        budget=36,
        maximize=True,
        limits="thickness <= 50",
        seed=0,
    )
    while len(sheet := study.ask(6)):
        softness = sheet.oil / 8 + np.sqrt(sheet.wax) / 2 - ((sheet.heat - 65) / 25) ** 2
        study.tell(
            sheet.assign(
                value=(softness + (sheet.mixer == "rotor") + rng.normal(0, 0.2, 6)).round(2),
                thickness=(1.2 * sheet.oil + 1.5 * sheet.wax + rng.normal(0, 1, 6)).round(1),
            )
        )
    found = study.report()
    print(f"Experiment: {found['recommended']} gains about {found['gain']:.1f}")
    return study, {}


def goals(folder):
    """Trade a paint's gloss against its cost, with its viscosity near a target."""
    amounts = {"resin": (20, 70), "pigment": (5, 30), "solvent": (10, 70)}
    study = bfw.Study.optimize(
        folder / "paint.study",
        bfw.Space({name: bfw.Range(*ends, step=0.5) for name, ends in amounts.items()}),
        total=100,
        goals=["maximize gloss", "minimize cost", "viscosity near 2500"],
        formulas={"cost": "(3.1 * resin + 9 * pigment + 0.8 * solvent) / 100"},
        budget=24,
        seed=0,
    )
    while len(sheet := study.ask(6)):
        gloss = rng.normal(40 + 0.6 * sheet.resin + 0.5 * sheet.pigment, 1)
        viscosity = rng.normal(300 * np.exp(0.03 * sheet.resin + 0.05 * sheet.pigment), 60)
        study.tell(sheet.assign(gloss=gloss.round(1), viscosity=viscosity.round(-1)))
    found = study.report()
    print(f"Several goals: of {len(found['front'])} trade-offs, it picks {found['recommended']}")
    return study, {}


def split_test(folder):
    """Find the best of three pages in four weeks, in which weekends convert better."""
    lifts = pd.Series({"control": 0, "short form": 0.12, "video": -0.05})
    study = bfw.Study.split(folder / "signup.study", lifts.index, visitors=140_000, lower=0.02)
    for day in pd.date_range("2027-01-04", periods=28):
        sheet = study.ask()
        visitors = rng.multinomial(5000, sheet.share)
        conversions = rng.binomial(visitors, (0.11 if day.day_of_week > 4 else 0.08) * (1 + lifts))
        study.tell(sheet.assign(visitors=visitors, conversions=conversions), date=day)
    found = study.report()
    share = found["arms"][1]["visitors"] / found["visitors"]
    print(
        f"Split test: the winner is {found['winner']!r}; the best had {share:.0%} of the visitors"
    )
    return study, {}


def survey(folder):
    """Estimate 5,000 firms' spending from 300 calls, of which a tenth go unanswered."""
    staff = np.ceil(rng.lognormal(2, 1.2, 5000))
    firms = pd.DataFrame({"staff": staff, "region": rng.choice(["north", "coast", "city"], 5000)})
    spending = staff * rng.gamma(6, 1 / 6, 5000) * np.where(firms.region == "city", 1.3, 1)
    study = bfw.Study.sample(
        folder / "firms.study",
        firms.rename_axis("firm"),
        id="firm",
        size="staff",
        budget=300,
        seed=0,
    )
    while len(sheet := study.ask(50)):
        answers = pd.Series(spending[sheet.firm].round(1), dtype=object)
        study.tell(sheet.assign(value=answers.mask(rng.random(50) < 0.1, "missing")))
    low, high = study.report()["total_interval"]
    print(f"Survey: a total of {low:,.0f} to {high:,.0f}; the truth is {spending.sum():,.0f}")
    return study, {"by": "region"}


def audit(folder):
    """Bound the overstatement of 8,000 invoices from 200 of them."""
    booked = rng.lognormal(6, 1.3, 8000).round(2)
    errors = (booked * rng.random(8000) * (rng.random(8000) < 0.02)).round(2)
    ledger = pd.DataFrame({"booked": booked}).rename_axis("invoice")
    study = bfw.Study.sample(
        folder / "ledger.study", ledger, id="invoice", audit="booked", budget=200, seed=0
    )
    sheet = study.ask(200)
    study.tell(sheet.assign(value=errors[sheet.invoice]))
    print(f"Audit: at most {study.report()['upper_bound']:,.0f}; the truth is {errors.sum():,.0f}")
    return study, {"tolerable": "5%"}


def large_matrix(n=20_000):
    """Learn a matrix that would take 3 GB from a stream of its entries, on thin factors."""
    truth = bfw.LowRank(rng.normal(size=(n, 2)), [1, 1], rng.normal(size=(n, 2)))
    ball = bfw.NuclearBall((n, n), radius=3 * n, factored=True)
    learner = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0)
    for _ in range(50):
        entries, query = tuple(rng.integers(n, size=(2, 8 * n))), learner.ask()
        errors = query.points[0][entries] - truth[entries]
        learner.tell(query, scipy.sparse.coo_array((errors, entries), shape=(n, n)))
    left = np.mean(errors**2) / np.mean(truth[entries] ** 2)
    print(f"Factored learner: on a {n:,} x {n:,} matrix, the relative squared error is {left:.0e}")


def allocation():
    """Spread 5,000 draws over three sources, by upper-confidence Frank-Wolfe."""
    best = np.array([0.5, 0.3, 0.2])
    allocator = bfw.UCBFrankWolfe(bfw.objectives.CobbDouglas(3))
    for _ in range(5000):
        draw = allocator.ask()
        allocator.tell(draw, rng.normal(best[draw.arm], 0.1))
    print(f"Allocation: the shares are {allocator.proportions.round(2)}; the best are {best}")


def photograph(report, picture):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1040, "height": 1090})
        page.goto(report.resolve().as_uri())
        page.screenshot(path=picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("results"))
    parser.add_argument("--picture", type=Path, help="Also photograph the experiment's report.")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for job in (experiment, goals, survey, audit, split_test):
            study, question = job(Path(scratch))
            study.write_report(report := arguments.folder / f"{job.__name__}.html", **question)
            print(f"  see {report}")
    large_matrix()
    allocation()
    if arguments.picture:
        photograph(arguments.folder / "experiment.html", arguments.picture)
