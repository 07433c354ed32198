"""The time and the size of a report on 500 trials of 15 variables, from a new process."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import banditfw as bfw
from benchmarks.measure import duration, row, side_by_side, table
from benchmarks.waiting import python

NAMES = [f"x{j}" for j in range(15)]
TOTAL = [f"{' + '.join(NAMES)} == 100"]


def main():
    rng = np.random.default_rng(0)
    past = pd.DataFrame(rng.multinomial(100, rng.dirichlet(np.ones(15), 500)), columns=NAMES)
    past["value"] = np.log1p(past) @ rng.random(15) + rng.normal(0, 0.1, 500)
    table("A report on 500 trials of 15 variables with", "Time", "Size")
    for name, step, constraints in (
        ("bounds", None, []),
        ("a total", None, TOTAL),
        ("steps and a total", 1, TOTAL),
    ):
        space = bfw.Space(
            dict.fromkeys(NAMES, bfw.Range(0, 100, step=step)), constraints=constraints
        )
        with tempfile.TemporaryDirectory() as folder:
            study, page = Path(folder, "study"), Path(folder, "report.html")
            bfw.Study.optimize(study, space, data=past, maximize=True, seed=0)
            times = side_by_side(
                partial(python, "-m", "banditfw", "report", study, "--out", page), repeats=1
            )
            row(name, duration(*times), f"{page.stat().st_size / 1e6:.2f} MB")
