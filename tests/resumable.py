"""One of everything that can be saved, and a way to drive each."""

from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse
from catalogue import FEEDBACK, LEARNERS, SETS, answer, build

import banditfw as bfw
from banditfw import objectives
from benchmarks.routes import grid

SAMPLERS = bfw.StratifiedSampler | bfw.MonetaryUnitSampler
LABELS = ["a", 2, "=c"] * 30
OBJECTIVES = {
    "linear": objectives.Linear(3),
    "cobb douglas": objectives.CobbDouglas(3),
    "estimation error": objectives.EstimationError(3, weights=[1, 2, 3], costs=[4, 1, 1]),
    "mean variance": objectives.MeanVariance(np.eye(3) + 0.1, risk_tolerance=2),
    "design": objectives.OptimalDesign([[1, -1], [1, 0], [1, 1]], criterion="A"),
    "distance": objectives.SquaredDistance(3),
    "separable": objectives.Separable(3, lambda theta, p: theta + p),
    "custom": objectives.Custom(3, lambda means, p: p - means),
}
SIMPLEX, BOX = SETS["simplex"][0], SETS["box"][0]
RECIPES = bfw.Space(
    {"a": bfw.Range(0, 1, step=0.1), "b": bfw.Range(0, 1), "kind": bfw.Choice(["x", 2, None])},
    constraints=["a + b <= 1.5"],
)
CANDIDATES = bfw.Space.from_table(pd.DataFrame({"dose": range(90), "kind": list("abb") * 30}))
REGISTER = pd.DataFrame(
    {
        "size": np.arange(120) % 17 + 900 * (np.arange(120) == 5),
        "guess": np.where(np.arange(120) % 7, np.sin(np.arange(120)), np.nan),
        "name": pd.Categorical(["=a", None, "c"] * 40),
        "since": pd.date_range("2020-01-01", periods=120, tz="UTC"),
    },
    [f"unit {k}" for k in range(120)],
)


def amended():
    """A search that has gained a variable, lost one and retired an option, with dated results."""
    variables = {"a": bfw.Range(0, 0.5), "gone": bfw.Range(0, 1), "kind": bfw.Choice(["x", "old"])}
    current = {"a": 0.2, "gone": 0.5, "kind": "old"}
    optimizer = bfw.Optimizer(bfw.Space(variables), x0=current, budget=9, seed=0)
    for trial in optimizer.ask_many(4)[:3]:
        optimizer.tell(trial, trial.x["a"], date=f"2026-03-0{trial.id}")
    optimizer.add([current], [0.3], batch="pilot")
    optimizer.amend(domain=RECIPES, fill={"b": 0, "gone": 0.25}, budget=200)
    return optimizer


def in_context():
    """A search on a log scale and in a context, with history and a pair of confirmation runs."""
    space = bfw.Space({"a": bfw.Range(0.01, 1, log=True)}, context={"room": bfw.Range(10, 40)})
    optimizer = bfw.Optimizer(space, x0={"a": 1}, seed=0)
    past = {"a": [0.01, 0.1, 0.3, 0.3, 1, 1], "room": [20, 30] * 3}
    optimizer.add(past, [1, 0.4, 0.1, 0, 2, 2.1])
    for trial in optimizer.ask_many(2, confirm=True):
        optimizer.tell(trial, 2.0 * (trial.x["a"] == 1))
    return optimizer


def with_goals():
    """A search for three goals, with a formula, a condition, a shared setting and a gap."""
    variables = {"a": bfw.Range(0, 1), "b": bfw.Range(0, 1, per_batch=True)}
    space = bfw.Space(variables, constraints=["if b > 0.5 then a <= 0.5"])
    goals = ["minimize value", "maximize twice", "size near 1"]
    optimizer = bfw.Optimizer(space, goals=goals, formulas={"twice": "2 * a"}, budget=200, seed=0)
    past = {"a": [0.1, 0.4, 0.9, 0.6], "b": [0.9, 0.6, 0.1, 0.3]}
    optimizer.add(past, {"value": [0.4, 0.1, 0.4, 0.1], "size": [1, 1.1, np.nan, 0.9]})
    return optimizer


def described():
    """A search with descriptors, one of an option that is not on offer, and a named total."""
    table = pd.DataFrame({"size": [1, 2, 4, 3], "charge": [0, 1, 1, 5]}, ["x", "y", "z", "old"])
    variables = {"a": bfw.Range(0, 1), "b": bfw.Range(0, 1), "c": bfw.Range(0, 1)}
    space = bfw.Space(variables | {"kind": bfw.Choice(["x", "y", "z"], descriptors=table)})
    optimizer = bfw.Optimizer(space, total=1, ingredients=["a", "b"], seed=0)
    optimizer.add([{"a": 0.5, "b": 0.5, "c": 0.2, "kind": "old"}], [1])
    return optimizer


def with_added():
    """A sampler with added results of both kinds, and a budget that was raised."""
    sampler = bfw.StratifiedSampler.from_frame(REGISTER, size="size", budget=30, seed=0)
    sampler.add([0, 1, 2, 3], [0.5, 0.1, 0.9, 0.2])
    sampler.add(range(10, 120, 20), np.linspace(0, 1, 6), random=True)
    sampler.amend(budget=70)
    return sampler


def extended():
    sampler = bfw.MonetaryUnitSampler(REGISTER["size"] + 40, budget=9, seed=0)
    for draw in sampler.ask_many(9):
        sampler.tell(draw, draw.id % 3 - 1)
    sampler.amend(budget=70)
    return sampler


def amended_split():
    """A split test with other shares than were asked, a new arm and a retired one."""
    test = bfw.SplitTest(["old", 2, "=c"], visitors=9000, lower={"old": 0.2}, upper=0.9, seed=0)
    table = pd.DataFrame({"visitors": [50, 25, 25], "conversions": [5, 4, 1]}, ["old", 2, "=c"])
    test.tell(test.ask(), table, shares=[0.5, 0.25, 0.25])
    test.amend(add="new", retire="=c")
    return test


def on_entries(domain):
    return build("adaptive", domain, 0, feedback=bfw.Gradient())


MAKERS = {
    **{name: partial(build, name, SIMPLEX, 100) for name in LEARNERS},
    **{name: partial(build, "adaptive", SIMPLEX, 0, feedback=x) for name, x in FEEDBACK.items()},
    **{f"on {name}": partial(bfw.Optimizer, x, noise=0.1, seed=0) for name, (x, _) in SETS.items()},
    **{name: partial(bfw.UCBFrankWolfe, x, noise_scale=0.2) for name, x in OBJECTIVES.items()},
    "learner on an oracle": partial(build, "adaptive", SETS["bare oracle"][0], 0, half_life=9),
    "linear bandit": partial(bfw.LinearBandit, SETS["paths"][0], seed=0),
    "two way": partial(bfw.LinearBandit, grid(3, two_way=True), seed=0),
    "factored": partial(build, "adaptive", bfw.NuclearBall((3, 2), factored=True), 0),
    "factored sums": partial(
        build, "algorithm 1", bfw.Spectrahedron(3, factored=True), 100, feedback=bfw.Gradient()
    ),
    "factored entries": partial(on_entries, bfw.NuclearBall((4, 3), radius=9, factored=True)),
    "symmetric entries": partial(on_entries, bfw.Spectrahedron(3, factored=True)),
    "measured noise": partial(bfw.UCBFrankWolfe, OBJECTIVES["linear"]),
    "bounded shares": partial(
        bfw.UCBFrankWolfe, objectives.Linear(3, maximize=True), shares=bfw.Simplex(3, lower=0.1)
    ),
    "polytope of shares": partial(
        bfw.UCBFrankWolfe,
        OBJECTIVES["estimation error"],
        shares=bfw.Polytope(A_ub=[[1, 1, 0]], b_ub=[0.3], A_eq=[[1, 1, 1]], b_eq=[1]),
    ),
    "split test": amended_split,
    "exact optimizer": partial(bfw.Optimizer, BOX, x0=[1, 2, 0], max_step=0.02, seed=0),
    "recipe": partial(bfw.Optimizer, RECIPES, maximize=True, limits=["cost <= 9"], seed=0),
    "amended": amended,
    "in context": in_context,
    "goals": with_goals,
    "described": described,
    "candidates": partial(
        bfw.Optimizer, CANDIDATES, x0={"dose": 2, "kind": "b"}, noise=0.1, seed=0
    ),
    "model on a ball": partial(bfw.Optimizer, SETS["l1"][0], budget=70, method="model", seed=0),
    "three phases": partial(bfw.baselines.ThreePhaseAllocator, 3, horizon=70),
    "sampler": partial(bfw.StratifiedSampler, {"a": 2, 7: 1}, costs={"a": 1, 7: 3}, seed=0),
    "frame": partial(bfw.StratifiedSampler.from_labels, LABELS, seed=0),
    "stopping": partial(
        bfw.StratifiedSampler.from_labels, LABELS, bounds=(0, 1), half_width=0.3, seed=0
    ),
    "guided": partial(
        bfw.StratifiedSampler.from_frame, REGISTER, size="size", predict="guess", budget=70, seed=0
    ),
    "audit": partial(bfw.MonetaryUnitSampler, [-1, *REGISTER["size"] + 40], budget=70, seed=0),
    "with added": with_added,
    "extended": extended,
    "completer": partial(bfw.MatrixCompleter, max_rank=3),
}


def own_parts(obj):
    """Return the keywords that `load` needs."""
    with_code = bfw.OracleSet | objectives.Separable | objectives.Custom
    return {name: x for name, x in obj._settings.items() if isinstance(x, with_code)}


def drive(obj, rounds):
    """Take some rounds, leave tickets open, and return what then shows of the object."""
    if isinstance(obj, bfw.MatrixCompleter):
        for t in rounds:
            obj.partial_fit(
                [(f"u{(t + k) % 7}", t * k % 5) for k in range(4)], np.sin([t, 1, 2, 4])
            )
        return obj.predict([(f"u{k}", k) for k in range(6)]).tolist()
    for t in rounds:
        ticket = (obj.pending or [obj.ask()])[0]
        if isinstance(ticket, bfw.Query):
            close_query(obj, ticket, t)
            obj.ask(), len(obj.pending) > 1 or obj.ask()
            continue
        if isinstance(ticket, bfw.Wave):
            arms = ticket.assign(40)
            obj.tell(ticket, arms, np.sin(t * np.arange(40)) ** 2 + (arms == 2) / 20)
            while len(obj.pending) < 2:
                obj.ask().assign(3)
            continue
        if isinstance(ticket, bfw.Trial):
            close_trial(obj, ticket, t)
        elif t == 9 and isinstance(obj, SAMPLERS):
            obj.discard(ticket, missing=True)
        else:
            obj.tell(ticket, np.sin(t) ** 2)
        obj.ask_many(2 - len(obj.pending))
        if getattr(obj, "done", False) and isinstance(obj, bfw.Optimizer):
            break
    return view(obj)


def numbers(x):
    if isinstance(x, np.ndarray):
        return x.ravel()
    return np.array([x[name] if name != "kind" else len(str(x[name])) for name in x], float)


def close_query(learner, query, t):
    target = np.sin(t + np.arange(np.prod(learner.domain.shape))).reshape(learner.domain.shape)
    if isinstance(learner, bfw.LinearBandit) and t % 2:
        learner.tell(query, query.points[0] @ (2 + target), parts=2 + target)
    elif isinstance(query.points[0], bfw.LowRank) and len(query) == 1:
        learner.tell(query, scipy.sparse.coo_array(answer(learner, query, target)))
    else:
        learner.tell(query, answer(learner, query, target))


def close_trial(optimizer, trial, t):
    """On recipes, give the table a row of each kind."""
    value = np.sum((numbers(trial.x) - 0.3) ** 2)
    if optimizer._settings["goals"]:
        optimizer.tell(trial, {"value": value, "size": sum(trial.x.values())})
    elif not optimizer._settings["limits"]:
        optimizer.tell(trial, value)
    elif t == 3:
        optimizer.discard(trial)
        optimizer.add([{"a": 2, "b": 0, "kind": "x"}], {"value": [1], "cost": [np.nan]})
        optimizer.ask(where="b == 0.5")
    else:
        results = {"value": np.nan if t == 5 else value, "cost": 10 * trial.x["a"]}
        optimizer.tell(trial, results, x={"b": 0.25} if t == 4 else None)


def view(obj):
    """Return, as numbers, what a user sees."""
    if isinstance(obj, bfw.MatrixCompleter):
        return drive(obj, ())
    if isinstance(obj, SAMPLERS):
        estimate = obj.estimate()
        seen = [estimate.mean, *estimate.interval, *estimate.strata[["told", "missing"]].sum()]
        seen += [draw.unit or 0 for draw in obj.pending]
    elif isinstance(obj, bfw.SplitTest):
        seen = np.nan_to_num(obj.history().drop(columns="arm").to_numpy(), nan=-1).ravel()
    elif isinstance(obj, bfw.Optimizer):
        seen = [
            *np.nan_to_num(obj.result().readings, nan=-1),
            *(x for t in obj.pending for x in numbers(t.x)),
        ]
    else:
        seen = obj.counts if hasattr(obj, "counts") else np.ravel(obj.x)
    return [*map(float, seen), *(ticket.id for ticket in obj.pending)]
