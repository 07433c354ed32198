"""`TorchOptimizer` against a grid of MeZO (Malladi and others, 2023) and its variant with Adam."""

import itertools
from functools import partial

import numpy as np
import torch

from banditfw.integration import TorchOptimizer
from benchmarks.measure import (
    duration,
    in_a_fresh_process,
    in_parallel,
    peak_megabytes,
    row,
    side_by_side,
    table,
)
from benchmarks.networks import HELD_OUT, mlp

SEEDS = range(100_000, 100_005)


class MeZO:
    """Steps along a Gaussian direction, which it draws anew from a seed for each use."""

    def __init__(self, weights, rate, width=1e-3, adam=False):
        self.weights, self.rate, self.width = weights, rate, width
        self.adam = torch.optim.Adam(weights, rate) if adam else None
        self.generator, self.seed = torch.Generator(), int(torch.randint(2**31, ()))

    def directions(self):
        self.generator.manual_seed(self.seed)
        for x in self.weights:
            yield x, torch.randn(x.shape, dtype=x.dtype, generator=self.generator)

    def move(self, length):
        for x, direction in self.directions():
            x.add_(direction, alpha=length)

    @torch.no_grad()
    def step(self, closure):
        self.seed, state = self.seed + 1, torch.get_rng_state()
        self.move(self.width)
        above = float(closure())
        self.move(-2 * self.width)
        torch.set_rng_state(state)
        slope = (above - float(closure())) / (2 * self.width)
        self.move(self.width)
        if not abs(slope) < 1e15:
            raise OverflowError
        if self.adam is None:
            self.move(-self.rate * slope)
            return
        for x, direction in self.directions():
            x.grad = slope * direction
        self.adam.step()


def final_loss(name, make_optimizer, seed):
    """Return the loss on all the examples, after the task's steps or with no optimizer before."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    task, rng = HELD_OUT[name](), np.random.default_rng(seed)
    optimizer = make_optimizer and make_optimizer(task.weights)
    try:
        for _ in range(task.steps if optimizer else 0):
            rows = torch.from_numpy(rng.permutation(task.n_examples)[: task.batch])
            optimizer.step(partial(task.loss, rows))
    except OverflowError:
        return np.inf
    task.model.eval()
    with torch.no_grad():
        return float(task.loss(torch.arange(task.n_examples)).nan_to_num(np.inf))


def grid(name):
    """Rates lie half a decade apart. A score that moves in steps needs wider probes too."""
    is_costly = "MiniLM" in name
    plain, adam = (range(-7, -2), range(-7, -3)) if is_costly else (range(-14, -1), range(-7, 0))
    widths = (1e-2, 1e-1) if "F1" in name else (1e-3,)
    rates = [(10 ** (k / 2), False) for k in plain] + [(10 ** (k / 2), True) for k in adam]
    return [
        partial(MeZO, rate=rate, width=width, adam=uses_adam)
        for (rate, uses_adam), width in itertools.product(rates, widths)
    ]


def ours(name):
    return np.median([final_loss(name, partial(TorchOptimizer, seed=s), s) for s in SEEDS])


def theirs(name):
    """The grid's winner is chosen on a seed of its own, and then run on ours."""
    best = min(grid(name), key=lambda make: final_loss(name, make, 0))
    return np.median([final_loss(name, best, seed) for seed in SEEDS]), best.keywords


def a_million_weights():
    torch.set_num_threads(1)
    weights = list(mlp(500, 700, 700, 230).parameters())
    return weights, lambda: weights[0][0, :9].square().sum()


def bytes_for_each_weight():
    small = TorchOptimizer([x := torch.ones(60_000)])  # so that all the code is loaded before
    for _ in range(9):
        small.step(x.norm)
    (weights, closure), before = a_million_weights(), peak_megabytes()
    optimizer = TorchOptimizer(weights)
    for _ in range(50):
        optimizer.step(closure)
    return (peak_megabytes() - before) * 1e6 / sum(x.numel() for x in weights)


def costs():
    def steps(optimizer, closure):
        for _ in range(32):
            optimizer.step(closure)

    table("A million weights", "Our step", "MeZO's", "Ratio")
    for name, radius in (("no radius", None), ("a radius that binds", 0.01)):
        (first, one), (second, other) = a_million_weights(), a_million_weights()
        jobs = (TorchOptimizer(first, radius=radius), one), (MeZO(second, 1e-6), other)
        own, peer = side_by_side(*(partial(steps, *job) for job in jobs))
        row(name, duration(own / 32), duration(peer / 32), own / peer)
    size = in_a_fresh_process(bytes_for_each_weight)
    print(f"\nThe peak memory grows by {size:.0f} bytes a weight.")


def main():
    costs()
    table("Model", "Before", "Ours", "The grid's best", "Its settings", "Its runs", "Ratio")
    found = zip(HELD_OUT, in_parallel(ours, HELD_OUT), in_parallel(theirs, HELD_OUT), strict=True)
    for name, own, (peer, best) in found:
        before = np.median([final_loss(name, None, seed) for seed in SEEDS])
        settings = f"{'Adam' if best['adam'] else 'plain'}, {best['rate']:.0e}"
        row(name, *map(float, (before, own, peer)), settings, len(grid(name)), float(own / peer))
