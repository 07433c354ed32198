"""Ours and other optimisers, each as a function of a metered job that returns its final point."""

import time
import warnings

import numpy as np
import scipy.optimize

import banditfw as bfw
from benchmarks.jobs import CappedSimplex, L1Ball


class Stop(Exception):
    pass


class Meter:
    """Counts readings and the processor time spent between them, and ends a run at its limits."""

    def __init__(self, job, budget, seed, seconds=np.inf):
        self.job, self.budget, self.seed, self.seconds = job, budget, seed, seconds
        self.points, self.values, self.incumbent, self.cut_off = [], [], None, False
        self.began, self.reading_time = time.process_time(), 0.0

    def __call__(self, x):
        now = time.process_time()
        self.cut_off = now - self.began > self.seconds
        if self.cut_off or len(self.points) == self.budget:
            raise Stop
        self.values.append(float(self.job.observe(np.ravel(x), len(self.points))))
        self.points.append(np.array(x).ravel())
        self.reading_time += time.process_time() - now
        return self.values[-1]

    def run(self, optimiser):
        """Return the score, the share of infeasible points, the time a point, and if cut off."""
        try:
            with warnings.catch_warnings(action="ignore"):
                self.incumbent = optimiser(self)
        except Stop:
            pass
        own = time.process_time() - self.began - self.reading_time
        job, points = self.job, np.array(self.points)
        if job.name == "drifting_budget":
            # A run that ends early is charged for staying at its last point.
            last = points[-1] if self.incumbent is None else np.ravel(self.incumbent)
            played = [*points, *[last] * (self.budget - len(points))]
            score = job.regret(np.array([job.domain.project(x) for x in played]))
        else:
            final = points[np.argmin(self.values)] if self.incumbent is None else self.incumbent
            score = job.suboptimality(job.domain.project(np.ravel(final)))
        outside = np.mean(job.domain.violation(points) > 1e-9)
        return max(score, 0.0), outside, own / len(points), self.cut_off


def ours(meter, noise=None, method="auto"):
    job = meter.job
    options = {"noise": noise or job.noise, "drifting": job.name == "drifting_budget"}
    options["method"] = method
    return bfw.minimize(meter, job.domain.ours, budget=meter.budget, seed=meter.seed, **options).x


def ours_auto(meter):
    return ours(meter, "auto")


def _scipy(meter, method, options):
    """Give SciPy the constraints in their smooth form; the l1 ball by splitting signs."""
    domain, dim = meter.job.domain, meter.job.dim
    lift, start, bounds = np.eye(dim), domain.centre, None
    if isinstance(domain, CappedSimplex):
        bounds = scipy.optimize.Bounds(0, domain.caps)
        constraint = scipy.optimize.LinearConstraint(np.ones(dim), 1, 1)
    elif isinstance(domain, L1Ball):
        lift, start = np.hstack([lift, -lift]), np.zeros(2 * dim)
        bounds = scipy.optimize.Bounds(0, domain.radius)
        constraint = scipy.optimize.LinearConstraint(np.ones(2 * dim), ub=domain.radius)
    else:
        constraint = scipy.optimize.NonlinearConstraint(
            lambda x: np.linalg.norm(x.reshape(domain.n, -1), "nuc"), -np.inf, domain.radius
        )

    def keep(x):
        meter.incumbent = lift @ x

    arguments = {"bounds": bounds, "constraints": constraint, "callback": keep, "options": options}
    found = scipy.optimize.minimize(lambda x: meter(lift @ x), start, method=method, **arguments)
    return lift @ found.x


def cobyqa(meter):
    radius = 3 * meter.job.domain.inner_radius
    options = {"maxfev": meter.budget, "initial_tr_radius": radius, "final_tr_radius": 1e-9}
    return _scipy(meter, "COBYQA", options)


def slsqp(meter, step=None):
    """`step` is the length of a difference, as a share of the inner radius; for noisy jobs."""
    eps = {} if step is None else {"eps": step * meter.job.domain.inner_radius}
    return _scipy(meter, "SLSQP", {"maxiter": meter.budget, "ftol": 1e-16} | eps)


def pycma(meter, popsize_factor=1):
    """A sample is read at its projection, with a penalty on the distance that follows the values.

    That is pycma's advice for constraints. The first steps are half of the vertices' spread.
    """
    import cma

    domain, dim = meter.job.domain, meter.job.dim
    vertices = np.array([domain.lmo(g) for g in np.random.default_rng(0).normal(size=(64, dim))])
    options = {"seed": meter.seed + 1, "verbose": -9, "popsize_factor": popsize_factor}
    if isinstance(domain, CappedSimplex):
        options["CMA_stds"] = vertices.std(axis=0) / vertices.std(axis=0).mean()
    sigma = np.sqrt(np.mean((vertices - domain.centre) ** 2)) / 2
    strategy = cma.CMAEvolutionStrategy(domain.centre, sigma, options)
    while True:
        samples = strategy.ask()
        repaired = np.array([domain.project(x) for x in samples])
        values = np.array([meter(x) for x in repaired])
        weight = np.ptp(np.percentile(values, [25, 75])) / (
            strategy.sigma**2 * strategy.sm.variances.sum()
        )
        strategy.tell(samples, list(values + weight * ((samples - repaired) ** 2).sum(axis=1)))
        meter.incumbent = strategy.result.xfavorite


def optuna_tpe(meter):
    """Over the bounding box, behind a projection."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    domain, study = (
        meter.job.domain,
        optuna.create_study(sampler=optuna.samplers.TPESampler(seed=meter.seed)),
    )
    high = (
        domain.caps if isinstance(domain, CappedSimplex) else np.full(meter.job.dim, domain.radius)
    )
    low = 0 * high if isinstance(domain, CappedSimplex) else -high
    while True:
        trial = study.ask()
        x = [
            trial.suggest_float(str(i), *ends) for i, ends in enumerate(zip(low, high, strict=True))
        ]
        study.tell(trial, meter(domain.project(np.array(x))))


def spsa(meter, gain, width):
    """Spall's schedules, with projected probes and steps. The first step has length gain r."""
    domain, rng = meter.job.domain, np.random.default_rng(meter.seed)
    x, squares, stability = domain.centre, 0.0, 0.05 * meter.budget
    for k in range(meter.budget // 2):
        signs = domain.tangent(rng.choice([-1.0, 1.0], x.size))
        reach = width * domain.inner_radius / (k + 1) ** 0.101
        up, down = (meter(domain.project(x + side * reach * signs)) for side in (1, -1))
        gradient = (up - down) / (2 * reach) * signs
        if k < 10:
            squares += (gradient @ gradient - squares) / (k + 1)
        length = gain * domain.inner_radius * ((1 + stability) / (k + 1 + stability)) ** 0.602
        meter.incumbent = x = domain.project(x - length * gradient / (np.sqrt(squares) or 1))
    return x
