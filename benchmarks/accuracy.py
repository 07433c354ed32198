"""`minimize` alone, with the regime declared and found."""

from benchmarks import peers
from benchmarks.blackbox import JOBS, cell, runs
from benchmarks.measure import row, table


def main(seeds=10):
    table("Job", "Declared, 20d", "Declared, 200d", "Auto, 20d", "Auto, 200d")
    for name in JOBS:
        ways = [(way, per_dim) for way in (peers.ours, peers.ours_auto) for per_dim in (20, 200)]
        row(name, *(cell(runs(way, name, per_dim, seeds)) for way, per_dim in ways))
