"""Jobs like those of a laboratory, drawn at random. They are for tuning; `lab_jobs` are not."""

import itertools

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.special import expit

from benchmarks import lab_jobs, lab_peers
from benchmarks.lab_jobs import Job
from benchmarks.measure import in_parallel, row, table

SEEDS = range(100_000, 100_180)


def _box(d, loss, **options):
    return Job(np.zeros(d), np.ones(d), loss, **options)


def bells(rng):
    d = rng.integers(3, 7)
    return lab_jobs.peak(d, rng, width=rng.uniform(0.03, 0.045) * d, noise=rng.uniform(0.01, 0.04))


def mixture(rng):
    return lab_jobs.scheffe(rng.integers(4, 9), rng)


def budget(rng):
    return lab_jobs.channels(rng.integers(5, 11), rng.uniform(1, 2.5), rng.uniform(0.05, 0.2), rng)


def bowl(rng):
    return lab_jobs.tilted_bowl(rng.integers(5, 11), rng)


def wells(rng):
    """A few overlapping wells of different depths."""
    d = rng.integers(4, 7)
    centres, depths = rng.uniform(0.1, 0.9, (4, d)), rng.uniform(1, 3, 4)
    sharpness = 17 * rng.random((4, d)) ** 1.5

    def loss(x):
        return -np.exp(-(sharpness * (x[:, None] - centres) ** 2).sum(axis=2)) @ depths

    return _box(d, loss, noise=0.02, known=centres)


def ridge(rng):
    """A yield that needs enough conversion and not too much, with idle variables."""
    d = rng.integers(4, 7)
    made = np.r_[rng.uniform(1, 9, 3), np.zeros(d - 3)]
    lost = made * rng.uniform(0.4, 1.4, d)

    def loss(x):
        x = x - 0.4
        return np.expm1(-np.exp(x @ made)) * np.exp(-np.exp(x @ lost))

    return _box(d, loss, noise=0.03)


def ripples(rng):
    """A sum over the variables, each with more than one dip."""
    d = rng.integers(3, 7)
    centre, waves, phases = rng.uniform([[0.2], [7], [0]], [[0.8], [12], [7]], (3, d))
    return _box(d, lambda x: (8 * (x - centre) ** 2 + 0.5 * np.cos(waves * x + phases)).sum(1))


def measurements(rng):
    """An interpolant of a few hundred noisy measurements, in a box or a blend."""
    d, is_blend = rng.integers(4, 7), rng.random() < 0.5
    x = rng.dirichlet(np.full(d, 0.7), 250) if is_blend else rng.random((250, d))
    waves = np.cos(x @ (rng.normal(0, 2.5, (d, 20)) * rng.random((d, 1))) + rng.uniform(0, 7, 20))
    y = np.exp(rng.uniform(0.1, 0.8) * (waves.sum(axis=1) / 2 + rng.normal(0, 0.15, 250)))
    surface = RBFInterpolator(x, rng.choice([-1, 1]) * y, kernel="linear", smoothing=0.05)
    return _box(d, surface, total=1.0 if is_blend else None, known=x)


def reagents(rng):
    """The exact yields of every combination of four choices. Some pairs of options matter."""
    sizes = rng.integers(3, 11, 4)
    x = np.array([*itertools.product(*map(range, sizes))])
    z = rng.normal(-0.5, 0.3, len(x))
    for j, k in itertools.combinations_with_replacement(range(4), 2):
        sd = rng.uniform(0.2, 1.5) * (1 if j == k else 0.5)
        z += rng.normal(0, sd, sizes[[j, k]])[x[:, j], x[:, k]]

    def loss(points):
        return -100 * expit(z[np.ravel_multi_index(points.astype(int).T, sizes)])

    return Job(np.zeros(4), sizes - 1.0, loss, choices=True, known=x * 1.0, noise=0.0)


FAMILIES = [bells, mixture, budget, bowl, wells, ridge, ripples, measurements, reagents]


def draw(seed):
    return FAMILIES[seed % len(FAMILIES)](np.random.default_rng([seed, 7]))


def scores(seed):
    job = draw(seed)
    entrants = lab_peers.ours, lab_peers.random_search
    return [job.score(optimiser(job, seed)) for optimiser in entrants]


def main():
    found, kinds = np.array(in_parallel(scores, SEEDS)), np.array(SEEDS) % len(FAMILIES)
    table("Family", "Ours", "Random")
    for k, family in enumerate(FAMILIES):
        row(family.__name__, *(f"{x:.3f}" for x in found[kinds == k].mean(axis=0)))
    row("**mean**", *(f"{x:.3f}" for x in found.mean(axis=0)))
