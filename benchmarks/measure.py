"""Timing and reporting."""

import contextlib
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

RELEASE, ROOT = "16086c9", Path(__file__).parents[1]


@contextlib.contextmanager
def the_release(commit=RELEASE):
    """Yield the environment in which Python imports the latest release, or another commit."""
    with tempfile.TemporaryDirectory() as folder:
        sources = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", folder], input=sources, check=True)
        yield {"PYTHONPATH": str(Path(folder, "src"))}


def of_the_release(suite, commit=RELEASE):
    """Run a suite's module on the latest release, and return what it prints for it."""
    with the_release(commit) as environment:
        command = [sys.executable, "-m", f"benchmarks.{suite}"]
        return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | environment))


def print_for_the_release(figures):
    print(json.dumps(figures))


def side_by_side(*jobs, repeats=5):
    """Warm each job up, run them in turn, and return the least seconds that each took."""
    best = [float("inf")] * len(jobs)
    for attempt in range(repeats + 1):
        for i, job in enumerate(jobs):
            began = time.perf_counter()
            job()
            if attempt:
                best[i] = min(best[i], time.perf_counter() - began)
    return best


def in_parallel(job, inputs):
    """Return the job's result for each input. It is not for timing."""
    inputs = list(inputs)
    with ProcessPoolExecutor() as pool:
        return list(pool.map(job, inputs, chunksize=len(inputs) // 100 + 1))


def in_a_fresh_process(job, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(job, arguments)


def peak_megabytes():
    """Unlike `ru_maxrss`, this does not start from the parent's peak."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def table(*header):
    print()
    row(*header)
    row(*["---"] * len(header))


def row(*cells):
    print(
        "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )


def speed_table():
    table("Work", "Against", "Ours", "Theirs", "Ratio")


def speed_row(work, peer, ours, theirs):
    row(work, peer, duration(ours), duration(theirs), f"{theirs / ours:.1f}x")


def data_folder():
    """Return the folder of published data, or say why some rows are left out."""
    if "BANDITFW_DATA" in os.environ:
        return Path(os.environ["BANDITFW_DATA"])
    print("\nBANDITFW_DATA is not set, so the rows on published data are skipped.")
    return None
