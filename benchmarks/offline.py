"""`minimize` with a gradient beside cvxpy: traffic, the lasso and D-optimal design."""

import ast
import itertools
import math
import re
import time
import warnings
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import cvxpy as cp
import numpy as np

import banditfw as bfw
from benchmarks.measure import ROOT, data_folder, duration, row, table

FIRST_SEED = 100_000  # the solver was tuned on seeds below 10,000
COLUMNS = ("independent", "chained", "one factor", "mixed units")
ACCURACY = 1e-6  # a peer counts if its loss is within this share of ours
LOOSE = 1e-4  # our tolerance for that accuracy; where it falls short, the default's time counts
# Each solver's name for its time limit, and what it needs to reach that accuracy.
SOLVERS = {
    "SCS": ("time_limit_secs", {"eps": 1e-6}),
    "HIGHS": ("time_limit", {}),
    "CLARABEL": ("time_limit", {}),
    "OSQP": ("time_limit", {"eps_abs": 1e-7, "eps_rel": 1e-7}),
}


class Job(NamedTuple):
    ours: Callable  # takes the keywords of `minimize`, and returns its result
    theirs: Callable  # takes the keywords of cvxpy's `solve`, and returns the loss at its point
    floor: float = 0.0  # a difference that is negligible even where the least loss is 0


def traffic_guide():
    """Return the functions of the manual's page, without running its examples."""
    page, names = (ROOT / "docs/online/traffic.md").read_text(), {}
    code = ast.parse("".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)))
    kinds = ast.Import | ast.ImportFrom | ast.FunctionDef
    code.body = [statement for statement in code.body if isinstance(statement, kinds)]
    exec(compile(code, "traffic.md", "exec"), names)
    return SimpleNamespace(**names)


def sioux_falls(data):
    """The network of LeBlanc, Morlok and Pierskalla (1975). cvxpy gets a flow for each origin."""
    guide = traffic_guide()
    links, first_through = guide.read_links(data / "network/SiouxFalls_net.tntp")
    trips = guide.read_trips(data / "network/SiouxFalls_trips.tntp")

    def theirs(**options):
        nodes, unit = np.eye(len(trips)), trips.max()  # its solvers need numbers near 1
        flows = cp.Variable((len(trips), len(links)), nonneg=True)
        free_time, b, capacity = links[["free_time", "b", "capacity"]].to_numpy().T / [
            [1],
            [1],
            [unit],
        ]
        flow, incidence = flows.sum(axis=0), nodes[links["head"]] - nodes[links["tail"]]
        loss = free_time @ flow + (free_time * b * capacity / 5) @ (flow / capacity) ** 5
        arrivals = (trips - np.diag(trips.sum(axis=1))) / unit
        cp.Problem(cp.Minimize(loss), [flows @ incidence == arrivals]).solve(**options)
        return guide.beckmann(links)(unit * flow.value)[0]

    return Job(partial(guide.equilibrium, links, trips, first_through), theirs)


def lasso(n_rows, n_columns, columns, share, seed):
    """A twentieth of the true weights are not 0, and the radius is a share of their l1 norm."""
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(n_rows, n_columns))
    if columns == "chained":
        for j in range(1, n_columns):
            A[:, j] = 0.95 * A[:, j - 1] + math.sqrt(1 - 0.95**2) * A[:, j]
    elif columns == "one factor":
        A = math.sqrt(0.3) * A + math.sqrt(0.7) * rng.normal(size=(n_rows, 1))
    elif columns == "mixed units":
        A *= rng.lognormal(size=n_columns)
    truth = rng.normal(size=n_columns) * (rng.permutation(n_columns) < n_columns // 20)
    b = A @ truth + 0.2 * np.std(A @ truth) * rng.normal(size=n_rows)
    radius = share * abs(truth).sum()

    def loss(x):
        misses = A @ x - b
        return misses @ misses / 2, A.T @ misses

    def theirs(**options):
        x = cp.Variable(n_columns)
        least_squares = cp.Minimize(cp.sum_squares(A @ x - b) / 2)
        cp.Problem(least_squares, [cp.norm1(x) <= radius]).solve(**options)
        return loss(x.value / max(abs(x.value).sum() / radius, 1))[0]

    ball = bfw.LpBall(n_columns, p=1, radius=radius)
    return Job(partial(bfw.minimize, loss, ball, jac=True), theirs, 1e-9 * b @ b)


def d_optimal(A):
    def loss(p):
        information = A.T @ (p[:, None] * A)
        return -np.linalg.slogdet(information)[1], -(A @ np.linalg.inv(information) * A).sum(axis=1)

    def theirs(**options):
        p, size = cp.Variable(len(A), nonneg=True), A.shape[1]
        products = np.einsum("ni,nj->ijn", A, A).reshape(size**2, -1)
        information = cp.reshape(products @ p, (size, size), order="C")
        cp.Problem(cp.Maximize(cp.log_det(information)), [p.sum() == 1]).solve(**options)
        return loss(p.value.clip(0) / p.value.clip(0).sum())[0]

    return Job(partial(bfw.minimize, loss, bfw.Simplex(len(A)), jac=True), theirs)


def timed(job, **options):
    """Return the answer and its processor time, the least of up to three runs."""
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 0.5:
        began = time.process_time()
        answer = job(**options)
        seconds.append(time.process_time() - began)
    return answer, min(seconds)


def race(job):
    """Return our times at both tolerances, and the time and name of the quickest exact solver."""
    job.ours()  # the first calls load modules and compiled code
    (found, ours), (rough, ours_loose) = timed(job.ours), timed(job.ours, tol=LOOSE)
    allowed = ACCURACY * abs(found.fun) + job.floor
    assert found.success
    if rough.fun - found.fun > allowed:
        ours_loose = ours
    best, winner = 60.0, "none in 60 s"
    for name, (limit, options) in SOLVERS.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                loss, seconds = timed(job.theirs, solver=name, **{limit: best}, **options)
        except (cp.SolverError, TypeError):  # it does not take the job, or gave no point in time
            continue
        if abs(loss - found.fun) <= allowed and seconds < best:
            best, winner = seconds, name
    return ours, ours_loose, best, winner


def report(name, jobs):
    ours, ours_loose, theirs, winners = zip(*map(race, jobs), strict=True)
    medians = duration(np.median(ours)), duration(np.median(theirs))
    ratios = (np.divide(theirs, times) for times in (ours, ours_loose))
    cells = (f"{np.median(x):.1f}x, {x.min():.1f}x, {np.sum(x > 1)} of {x.size}" for x in ratios)
    row(name, *medians, ", ".join(sorted(set(winners))), *cells)


def main():
    data, seeds = data_folder(), itertools.count(FIRST_SEED)
    table("Work", "Ours", "cvxpy", "Its best solvers", "Median ratio, worst, wins", "At `tol=1e-4`")
    race(lasso(10, 20, "independent", 1, 0))  # cvxpy loads its solvers
    if data:
        report("Sioux Falls", [sioux_falls(data)])
    for shape in ((100, 10), (2000, 20)):
        points = (np.random.default_rng(next(seeds)).normal(size=shape) for _ in range(3))
        report("D-optimal, {:,} random points in {}".format(*shape), map(d_optimal, points))
    grids = (np.vander(np.linspace(-1, 1, n), 6) for n in (41, 201, 1001))
    report("D-optimal, a quintic on grids of 41 to 1,001", map(d_optimal, grids))
    for shape in ((100, 400), (800, 400), (200, 2000), (2500, 2000)):
        kinds = itertools.product(COLUMNS, (0.2, 0.6, 1, 2.5))
        if math.prod(shape) > 1e6:  # cvxpy takes minutes over each of these
            kinds = [("independent", 0.2), ("chained", 1)]
        jobs = (lasso(*shape, *kind, next(seeds)) for kind in kinds)
        report("lasso, {:,} x {:,}".format(*shape), jobs)
