"""The sampler's error and coverage beside fixed designs."""

import numpy as np

from benchmarks import populations as p
from benchmarks.measure import data_folder, row, table

REPEATS = 2000


def main():
    folder = data_folder()
    populations = p.synthetic() | (p.published(folder) if folder else {})
    table("Population", "Ours", "Simple random", "Proportional", "Pilot", "Oracle")
    for name, population in populations.items():
        designs = p.adaptive, p.simple_random, p.proportional, p.pilot_then_neyman, p.oracle
        scores = [p.score(design, population, REPEATS) for design in designs]
        cells = (f"{error / scores[2][0]:.3g} ({covered:.1%})" for error, covered, _ in scores)
        row(name, *cells)

    table("Population", "Coverage with costs of 1, 4 and 25", "With a fifth missing")
    for name in ("audit", "apipop")[: 2 if folder else 1]:
        trials = ({"costs": [1, 4, 25]}, {"missing": 0.2})
        scores = (p.score(p.adaptive, populations[name], REPEATS, **trial) for trial in trials)
        row(name, *(f"{covered:.1%}" for _, covered, _ in scores))

    if folder:
        rng, (values, labels, _) = np.random.default_rng(0), populations["MMLU-Pro"]
        runs = [p.stop_when_precise(values, labels, 0.05, rng) for _ in range(REPEATS)]
        covered, draws = np.mean(runs, axis=0)
        table("Stopping when precise enough", "Coverage", "Mean draws")
        row("MMLU-Pro, half-width 0.05", f"{covered:.1%}", round(draws))
