"""Optimisers for the laboratory jobs. Each takes a job and a seed, and returns its final point."""

import logging

import numpy as np

import banditfw as bfw

BUDGET, BATCH = 48, 6


def space_of(job):
    names = [f"x{j}" for j in range(job.lower.size)]
    variables = {
        name: bfw.Choice(range(int(high) + 1))
        if job.choices
        else bfw.Range(low, high, step=job.step)
        for name, low, high in zip(names, job.lower, job.upper, strict=True)
    }
    constraints = [] if job.total is None else [f"{' + '.join(names)} == {job.total}"]
    if job.max_nonzero:
        constraints.append(f"nonzero({', '.join(names)}) <= {job.max_nonzero}")
    return bfw.Space(variables, constraints=constraints)


def as_array(point):
    return np.array(list(point.values()), float)


def searched(job, seed):
    """Return our optimiser once its budget is spent. It is told nothing about the noise."""
    optimizer = bfw.Optimizer(space_of(job), budget=BUDGET, seed=seed)
    rng = np.random.default_rng([seed, 1])
    while trials := optimizer.ask_many(BATCH):
        for trial in trials:
            optimizer.tell(trial, job.observe(as_array(trial.x), rng))
    return optimizer


def ours(job, seed):
    return as_array(searched(job, seed).recommend())


def random_search(job, seed):
    rng = np.random.default_rng([seed, 1])
    return min(job.sample(BUDGET, rng), key=lambda x: job.observe(x, rng))


def _made_feasible(job, x):
    """Optuna has no equalities. Rescale to the total, as its FAQ does, within the bounds."""
    if job.total is None:
        return x
    spare = job.total - job.lower.sum()
    shares = -np.log(np.clip((x - job.lower) / (job.upper - job.lower), 1e-12, 1 - 1e-12))
    x = job.lower + spare * shares / shares.sum()
    if job.discrete:
        return job.known[((job.known - x) ** 2).sum(axis=1).argmin()]
    while (over := np.maximum(x - job.upper, 0).sum()) > 1e-12:
        x = np.minimum(x, job.upper)
        room = (x - job.lower) * (x < job.upper)
        x = x + over * room / room.sum()
    return x


def _optuna(job, seed, sampler):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    rng, points = np.random.default_rng([seed, 1]), []

    def suggest(trial, j):
        if job.choices:
            return trial.suggest_categorical(str(j), range(int(job.upper[j]) + 1))
        return trial.suggest_float(str(j), job.lower[j], job.upper[j])

    for _ in range(BUDGET // BATCH):
        trials = []
        for _ in range(BATCH):
            trials.append(study.ask())
            x = np.array([suggest(trials[-1], j) for j in range(job.lower.size)], float)
            points.append(_made_feasible(job, x))
        for trial in trials:
            study.tell(trial, job.observe(points[trial.number], rng))
    return points[study.best_trial.number]


def ours_in_optuna(job, seed):
    """Return Optuna's best trial, and the sampler's recommendation. Jobs keep their constraints."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = space_of(job)
    sampler = bfw.integration.OptunaSampler(constraints=space._settings["constraints"], seed=seed)
    study, rng = optuna.create_study(sampler=sampler), np.random.default_rng([seed, 1])
    distributions = {
        name: optuna.distributions.CategoricalDistribution(x.options)
        if job.choices
        else optuna.distributions.FloatDistribution(x.lower, x.upper, step=x.step)
        for name, x in space._settings["variables"].items()
    }
    for _ in range(BUDGET // BATCH):
        for trial in [study.ask(distributions) for _ in range(BATCH)]:
            study.tell(trial, job.observe(as_array(trial.params), rng))
    found = study.best_params, sampler.recommend(study)
    return [np.array([params[name] for name in space.names], float) for params in found]


def optuna_tpe(job, seed):
    return _optuna(job, seed, "TPESampler")


def botorch(job, seed):
    """The closed loop of BoTorch's tutorials: 12 starts, 10 restarts and 512 raw samples.

    A batch is chosen point by point, as Ax does: jointly, 17 shares took over 20 minutes a run.
    Like ours, it recommends by its model among the measured points. Choices are one-hot.
    """
    import torch
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf, optimize_acqf_discrete
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    rng, width, dim = np.random.default_rng([seed, 1]), job.upper - job.lower, job.lower.size

    def encoded(x):
        if job.choices:
            columns = [x[:, [j]] == np.arange(job.upper[j] + 1) for j in range(dim)]
            return torch.tensor(np.hstack(columns), dtype=torch.double)
        return torch.tensor((x - job.lower) / width)

    def fitted():
        model = SingleTaskGP(encoded(x), -torch.tensor(y)[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        return model

    def batch():
        gain = qLogNoisyExpectedImprovement(fitted(), encoded(x))
        if job.discrete:
            listed = encoded(job.known)
            chosen, _ = optimize_acqf_discrete(gain, BATCH, listed, X_avoid=encoded(x))
            return job.known[torch.cdist(chosen, listed).argmin(dim=1).numpy()]
        sums = job.total and [(torch.arange(dim), torch.tensor(width), job.total - job.lower.sum())]
        cube = torch.tensor([[0.0] * dim, [1.0] * dim], dtype=torch.double)
        chosen, _ = optimize_acqf(
            gain, cube, BATCH, 10, 512, equality_constraints=sums, sequential=True
        )
        return job.lower + width * chosen.numpy()

    if job.total is None and not job.discrete:
        sobol = torch.quasirandom.SobolEngine(dim, scramble=True, seed=seed)
        x = job.lower + width * sobol.draw(12, dtype=torch.double).numpy()
    else:
        x = job.sample(12, rng)
    y = np.array([job.observe(point, rng) for point in x])
    while len(x) < BUDGET:
        new = batch()
        x, y = np.vstack([x, new]), np.append(y, [job.observe(point, rng) for point in new])
    if not job.noise:
        return x[y.argmin()]
    return x[int(fitted().posterior(encoded(x)).mean.argmax())]


def ax(job, seed):
    """Ax at its defaults, with its own recommendation. It takes only boxes here."""
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig

    logging.getLogger("ax").setLevel(logging.ERROR)
    client, rng = Client(random_seed=seed), np.random.default_rng([seed, 1])
    names = [f"x{j}" for j in range(job.lower.size)]
    ranges = zip(names, job.lower.tolist(), job.upper.tolist(), strict=True)
    client.configure_experiment([RangeParameterConfig(x, (a, b), "float") for x, a, b in ranges])
    client.configure_optimization(objective="-loss")
    n_told = 0
    while n_told < BUDGET:
        for index, x in client.get_next_trials(min(BATCH, BUDGET - n_told)).items():
            client.complete_trial(index, {"loss": job.observe(np.array([*map(x.get, names)]), rng)})
            n_told += 1
    return np.array([*map(client.get_best_parameterization()[0].get, names)])
