"""Our sampler beside TPE, on what Optuna's users do besides one plain objective.

Each study has 40 trials, one after another, and its loss is the true one of `best_trial`.
"""

import math
import warnings

import numpy as np
import optuna
from optuna import pruners

import banditfw as bfw
from benchmarks import goal_jobs, goal_peers
from benchmarks.measure import data_folder, row, table

SEEDS, TRIALS, EPOCHS = 16, 40, 27

PRUNERS = {
    "none": pruners.NopPruner,
    "median": pruners.MedianPruner,
    "percentile": lambda: pruners.PercentilePruner(25),
    "successive halving": pruners.SuccessiveHalvingPruner,
    "Hyperband": lambda: pruners.HyperbandPruner(max_resource=EPOCHS),
    "patient": lambda: pruners.PatientPruner(pruners.MedianPruner(), patience=1),
    "threshold": lambda: pruners.ThresholdPruner(upper=2.0, n_warmup_steps=3),
    "Wilcoxon": pruners.WilcoxonPruner,
}


def training(trial, rng):
    """A learning curve, on which a low rate starts slowly, so that early reports mislead."""
    rate = math.log10(trial.suggest_float("rate", 1e-5, 1, log=True))
    dropout, width = (
        trial.suggest_float("dropout", 0, 0.8),
        trial.suggest_int("width", 8, 512, log=True),
    )
    decay = math.log10(trial.suggest_float("decay", 1e-7, 0.1, log=True))
    loss = (rate + 2.5) ** 2 / 4 + 3 * (dropout - 0.25) ** 2 + (decay - rate + 1.5) ** 2 / 20
    loss += math.log(width / 150) ** 2 / 8
    for epoch in range(EPOCHS):
        trial.report(loss + math.exp(-epoch * 2 ** (rate / 2)) + rng.normal(0, 0.01), epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


def constrained(trial, rng):
    """Gramacy and others' problem, whose least feasible sum is 0.5998."""
    a, b = trial.suggest_float("a", 0, 1), trial.suggest_float("b", 0, 1)
    trial.set_constraint("wave", 1.5 - a - 2 * b - math.sin(2 * math.pi * (a * a - 2 * b)) / 2)
    trial.set_constraint("disc", a * a + b * b - 1.5)
    return a + b - 0.5998


def dose(trial, rng):
    """The least total of four doses whose effect, which saturates, is 2; that total is 4."""
    doses = np.array([trial.suggest_float(f"dose {j}", 0, 10) for j in range(4)])
    trial.set_constraint("effect", 2 - np.sum(doses / (1 + doses)))
    return doses.sum() / 4 - 1


def model_choice(trial, rng):
    """The best kind of model is the worst of the three until it is tuned."""
    kind = trial.suggest_categorical("kind", ["linear", "forest", "kernel"])
    loss = (trial.suggest_float("features", 0, 1) - 0.7) ** 2
    if kind == "linear":
        return loss + 0.3 + math.log10(trial.suggest_float("ridge", 1e-4, 100, log=True)) ** 2 / 100
    if kind == "forest":
        return loss + 0.15 + math.log(trial.suggest_int("depth", 2, 64, log=True) / 12) ** 2 / 10
    loss += (math.log10(trial.suggest_float("C", 0.01, 1000, log=True)) - 1) ** 2 / 12
    if trial.suggest_categorical("shape", ["bell", "power"]) == "power":
        return loss + 0.1 + abs(trial.suggest_int("degree", 2, 5) - 3) / 10
    return loss + (math.log10(trial.suggest_float("gamma", 1e-5, 1, log=True)) + 2) ** 2 / 12


def layers(trial, rng):
    n = trial.suggest_int("layers", 1, 4)
    units = np.log([trial.suggest_int(f"units {k}", 4, 256, log=True) for k in range(n)])
    rate = math.log10(trial.suggest_float("rate", 1e-5, 0.1, log=True))
    wanted = np.log([128, 64, 32, 16])[:n]
    return abs(n - 3) / 10 + np.mean((units - wanted) ** 2) / 8 + (rate + 3) ** 2 / 6


def best_loss(objective, sampler, pruner, seed):
    study = optuna.create_study(study_name=str(seed), sampler=sampler(seed=seed), pruner=pruner())
    rng = np.random.default_rng(seed)
    study.optimize(lambda trial: objective(trial, rng), n_trials=TRIALS)
    complete = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    feasible = [x.value for x in complete if all(c <= 0 for c in x.constraints.values())]
    return min(feasible, default=max((x.value for x in complete), default=math.inf))


def compare(label, score):
    """`score` takes a sampler's class and a seed."""
    samplers = bfw.integration.OptunaSampler, optuna.samplers.TPESampler
    found = np.array([[score(sampler, seed) for seed in range(SEEDS)] for sampler in samplers])
    row(label, *(f"{x.mean():.4f} ± {x.std(ddof=1) / SEEDS**0.5:.4f}" for x in found))


def of_objective(objective, pruner=pruners.NopPruner):
    return lambda sampler, seed: best_loss(objective, sampler, pruner, seed)


def of_job(job):
    def score(sampler, seed):
        is_ours = sampler is bfw.integration.OptunaSampler
        return job.score(
            (goal_peers.ours_in_optuna if is_ours else goal_peers.optuna_tpe)(job, seed)
        )

    return score


def main():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    table("Study", "Ours", "TPE")
    for objective in (constrained, dose, model_choice, layers):
        compare(objective.__name__.replace("_", " "), of_objective(objective))
    for name, pruner in PRUNERS.items():
        compare(f"training, pruner: {name}", of_objective(training, pruner))
    for name, make in goal_jobs.JOBS.items() if data_folder() else ():
        if (job := make()).spread.size == 2:
            compare(f"two objectives: {name}", of_job(job))
