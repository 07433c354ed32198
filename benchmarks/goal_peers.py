"""Optimisers for the jobs with several goals. Each returns the settings that it ran."""

import itertools

import numpy as np
import pandas as pd

import banditfw as bfw
from benchmarks.lab_peers import BATCH, BUDGET


def space_of(job):
    if job.table is not None:
        return bfw.Space.from_table(job.table)
    variables = {
        name: bfw.Choice(x) if isinstance(x, list) else bfw.Range(*x)
        for name, x in job.variables.items()
    }
    total = " + ".join(f"`{name}`" for name in variables)
    return bfw.Space(variables, constraints=[f"{total} == {job.total}"] if job.total else [])


def searched(job, seed):
    """Return our optimiser once its budget is spent. It is told nothing about the noise."""
    names, rng = [f"y{k}" for k in range(job.spread.size)], np.random.default_rng([seed, 1])
    goals = [f"minimize {name}" for name in names]
    optimizer = bfw.Optimizer(space_of(job), goals=goals, budget=BUDGET, seed=seed)
    while trials := optimizer.ask_many(BATCH):
        readings = job.observe(pd.DataFrame([dict(trial.x) for trial in trials]), rng)
        for trial, values in zip(trials, readings, strict=True):
            optimizer.tell(trial, dict(zip(names, values, strict=True)))
    return optimizer


def random_search(job, seed):
    return job.sample(BUDGET, np.random.default_rng([seed, 1]))


def _encoded(job, points):
    """Ranges become [0, 1], and choices are one-hot."""
    columns = [
        points[name].to_numpy()[:, None] == np.array(x)
        if isinstance(x, list)
        else (points[name] - x[0]) / (x[1] - x[0])
        for name, x in job.variables.items()
    ]
    return np.column_stack(columns).astype(float)


def _decoded(job, encoded):
    columns, blocks = {}, iter(encoded.T)
    for name, x in job.variables.items():
        if isinstance(x, list):
            columns[name] = np.array(x)[np.argmax([next(blocks) for _ in x], axis=0)]
        else:
            columns[name] = x[0] + (x[1] - x[0]) * next(blocks).clip(0, 1)
    return pd.DataFrame(columns)


def _nearest_rows(job, encoded):
    gaps = encoded[:, None] - _encoded(job, job.table)
    return job.table.iloc[(gaps**2).sum(axis=2).argmin(axis=1)]


def in_optuna(job, seed, sampler, *, keeps_total=False):
    """A point becomes the nearest row of a table. A total is met as in Optuna's FAQ."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=sampler, directions=["minimize"] * job.spread.size)
    rng, runs = np.random.default_rng([seed, 1]), []
    distributions = {
        name: optuna.distributions.CategoricalDistribution(x)
        if isinstance(x, list)
        else optuna.distributions.FloatDistribution(*x)
        for name, x in job.variables.items()
    }
    for _ in range(BUDGET // BATCH):
        trials = [study.ask(distributions) for _ in range(BATCH)]
        points = pd.DataFrame([trial.params for trial in trials])[list(job.variables)]
        if job.table is not None:
            points = _nearest_rows(job, _encoded(job, points))
        elif job.total and not keeps_total:
            shares = -np.log((points / job.total).clip(1e-12, 1 - 1e-12))
            points = job.total * shares.div(shares.sum(axis=1), axis=0)
        for trial, values in zip(trials, job.observe(points, rng), strict=True):
            study.tell(trial, values.tolist())
        runs.append(points)
    return pd.concat(runs)


def optuna_tpe(job, seed):
    import optuna

    return in_optuna(job, seed, optuna.samplers.TPESampler(seed=seed))


def ours_in_optuna(job, seed):
    rules = space_of(job)._settings["constraints"]
    sampler = bfw.integration.OptunaSampler(constraints=rules, seed=seed)
    return in_optuna(job, seed, sampler, keeps_total=True)


def botorch(job, seed):
    """The loop of BoTorch's tutorial on several goals: 12 starts, 10 restarts, 512 raw samples.

    A batch is chosen point by point. The reference point is inferred from the readings' front, as
    Ax does where none is given.
    """
    import torch
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import ModelListGP, SingleTaskGP
    from botorch.optim import optimize_acqf, optimize_acqf_discrete, optimize_acqf_mixed
    from botorch.utils.multi_objective import infer_reference_point, is_non_dominated
    from gpytorch.mlls import SumMarginalLogLikelihood

    torch.manual_seed(seed)
    rng = np.random.default_rng([seed, 1])

    def batch():
        x, y = torch.tensor(_encoded(job, points)), -torch.tensor(readings)
        model = ModelListGP(*(SingleTaskGP(x, column[:, None]) for column in y.T))
        fit_gpytorch_mll(SumMarginalLogLikelihood(model.likelihood, model))
        reference = infer_reference_point(y[is_non_dominated(y)])
        gain = qLogNoisyExpectedHypervolumeImprovement(model, reference, x, prune_baseline=True)
        if job.table is not None:
            listed = torch.tensor(_encoded(job, job.table))
            chosen, _ = optimize_acqf_discrete(gain, BATCH, listed, X_avoid=x)
            return _nearest_rows(job, chosen.numpy())
        dim = x.shape[1]
        cube = torch.tensor([[0.0] * dim, [1.0] * dim], dtype=torch.double)
        if fixed := _one_hot_settings(job):
            chosen, _ = optimize_acqf_mixed(gain, cube, BATCH, 10, fixed, 512)
        else:
            sums = job.total and [(torch.arange(dim), torch.ones(dim, dtype=torch.double), 1.0)]
            more = {"equality_constraints": sums, "sequential": True}
            chosen, _ = optimize_acqf(gain, cube, BATCH, 10, 512, **more)
        return _decoded(job, chosen.numpy())

    points = job.sample(12, rng)
    readings = job.observe(points, rng)
    while len(points) < BUDGET:
        new = batch()
        points, readings = pd.concat([points, new]), np.vstack([readings, job.observe(new, rng)])
    return points


def _one_hot_settings(job):
    """Return the values of the choices' columns for each combination of options, if any."""
    choices, first = [], 0
    for x in job.variables.values():
        width = len(x) if isinstance(x, list) else 1
        if isinstance(x, list):
            choices.append([list(enumerate(row, first)) for row in np.eye(width).tolist()])
        first += width
    return [dict(itertools.chain(*each)) for each in itertools.product(*choices) if each]
