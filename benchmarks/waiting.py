"""How long a new process takes to its first result."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.measure import duration, row, side_by_side, table, the_release

RUNS = {
    "the default on a simplex, 1,000 rounds": ("AdaptiveFrankWolfe(b.Simplex(10))", (1000, 10)),
    "Algorithm 3 on an l1.5 ball, 500 rounds": (
        "PerturbedLeader(b.LpBall(10, p=1.5), horizon=500, lipschitz=1)",
        (500, 10),
    ),
    "the default on a 5 x 5 nuclear ball, 200 rounds": (
        "AdaptiveFrankWolfe(b.NuclearBall((5, 5)))",
        (200, 5, 5),
    ),
    "the default on a simplex, 100,000 rounds": (
        "AdaptiveFrankWolfe(b.Simplex(10))",
        (100_000, 10),
    ),
}


def python(*arguments, **environment):
    subprocess.check_output([sys.executable, *map(str, arguments)], env=os.environ | environment)


def cold(*arguments, **environment):
    """Return the seconds that it takes with an empty compile cache."""
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        python(*arguments, NUMBA_CACHE_DIR=cache, **environment)
        return time.perf_counter() - began


def beside_the_release(long_run):
    table("From an empty cache", "Now", "The release", "Ratio")
    with the_release() as release, tempfile.TemporaryDirectory() as out:
        python("-c", "import banditfw.cli.app", **release)
        for name, arguments in (
            ("the first long run", ["-c", long_run]),
            ("`reproduce --quick`", ["-m", "banditfw", "reproduce", "--quick", "--out", out]),
        ):
            ours, theirs = cold(*arguments), cold(*arguments, **release)
            row(name, duration(ours), duration(theirs), ours / theirs)


def main():
    table("A run and its regret, from a new process", "Empty cache", "Warm cache")
    for name, (learner, shape) in RUNS.items():
        code = (
            f"import numpy as np, banditfw as b; z = np.random.default_rng(0).normal(size={shape});"
            f"b.simulate(b.{learner}, b.QuadraticLosses(z)).regret"
        )
        (warm,) = side_by_side(partial(python, "-c", code), repeats=1)
        row(name, duration(cold("-c", code)), duration(warm))
    beside_the_release(code)

    table("Command", "Time", "To `import pandas`")
    with tempfile.TemporaryDirectory() as folder:
        banditfw, at = partial(python, "-m", "banditfw"), Path(folder)
        (at / "variables.csv").write_text("name,lower,upper\na,0,1\nb,0,1\n")
        (at / "frame.csv").write_text("id,group\n" + "".join(f"{k},{k % 3}\n" for k in range(99)))
        banditfw("new", "optimize", at / "a", "--variables", at / "variables.csv", "--budget", 30)
        banditfw("new", "sample", at / "b", "--frame", at / "frame.csv", "--id", "id")
        for study in "ab":
            banditfw("ask", at / study, "-n", 6)
        for name, words in (
            ("`--help`", ["--help"]),
            ("`pending`, an experiment", ["pending", at / "a"]),
            ("`pending`, a sample", ["pending", at / "b"]),
        ):
            times = side_by_side(partial(banditfw, *words), partial(python, "-c", "import pandas"))
            row(name, duration(times[0]), times[0] / times[1])
