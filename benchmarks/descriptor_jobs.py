"""Searches among 60 options with descriptors, drawn at random. A higher value is better.

One to three hidden properties of an option decide its worth, with up to two numbers such as a
temperature. Each option also has an effect of its own, which no descriptor explains.
"""

import itertools

import numpy as np
import pandas as pd

from benchmarks.search_jobs import SHAPES, Surface

N_OPTIONS, BUDGET, N_LEVELS = 60, 24, 5


class Screen:
    """The truth is 80 at the best setting, and 70 at a typical one."""

    def __init__(self, seed):
        rng, self.seed = np.random.default_rng([seed, 6]), seed
        self.options = [f"L{k}" for k in range(N_OPTIONS)]
        self.numbers = [f"v{j}" for j in range(rng.integers(3))]
        self.noise, self.batch = rng.uniform(0.02, 0.15), int(rng.choice([1, 4, 4, 6]))
        self.kind = str(rng.choice(["few", "few", "mixed", "hundreds"]))
        n_matter, n_idle = rng.integers(1, 4), rng.integers(0, 6)
        hidden = rng.beta(2, 2, (N_OPTIONS, n_matter + n_idle))
        self.descriptors = self._measured(hidden, rng)
        self.useless = self.descriptors.set_axis(rng.permutation(self.options)).loc[self.options]
        levels = [np.linspace(0, 1, N_LEVELS)] * len(self.numbers)
        rows = list(itertools.product(range(N_OPTIONS), *levels))
        self.settings = pd.DataFrame(rows, columns=["ligand", *self.numbers])
        places, d = self.settings["ligand"].to_numpy(), n_matter + len(self.numbers)
        turn = np.linalg.qr(rng.normal(size=(d, d)))[0] if rng.random() < 0.5 else np.eye(d)
        scales = np.r_[rng.uniform(1, 2, n_matter), rng.uniform(0.2, 0.7, len(self.numbers))]
        shape = str(rng.choice(SHAPES))
        surface = Surface(np.arange(d), shape, rng.random(d), scales[:, None] * turn)
        values = surface(np.c_[hidden[places, :n_matter], self.settings[self.numbers]])
        own = rng.uniform(0, 0.1) * rng.normal(size=N_OPTIONS)[places]
        values = values + own * (values.max() - np.median(values))
        values = (values - np.median(values)) / (values.max() - np.median(values))
        self.settings["ligand"] = np.array(self.options)[places]
        self._truth = dict(zip(self.settings.itertuples(index=False), values, strict=True))

    def _measured(self, hidden, rng):
        """Return the properties themselves, or noisy blends of them, each in units of its own."""
        n = {"few": hidden.shape[1], "mixed": 12, "hundreds": 200}[self.kind]
        if self.kind != "few":
            weights = rng.normal(size=(hidden.shape[1], n)) ** 3
            hidden = hidden @ (weights / np.linalg.norm(weights, axis=0))
            hidden += 0.2 * hidden.std(axis=0) * rng.normal(size=hidden.shape)
        values = hidden[:, rng.permutation(n)] * 10 ** rng.uniform(-1, 3, n)
        return pd.DataFrame(values, self.options, [f"d{j}" for j in range(n)])

    def truth(self, setting):
        return self._truth[tuple(setting[name] for name in self.settings)]

    def observe(self, setting, rng):
        return 70 + 10 * rng.normal(self.truth(setting), self.noise)
