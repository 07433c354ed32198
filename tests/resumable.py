"""One of everything that can be saved, and a way to drive each."""

from functools import partial

import numpy as np
from catalogue import FEEDBACK, LEARNERS, SETS, answer, build

import banditfw as bfw
from banditfw import objectives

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

MAKERS = {
    **{name: partial(build, name, SIMPLEX, 100) for name in LEARNERS},
    **{name: partial(build, "adaptive", SIMPLEX, 0, feedback=x) for name, x in FEEDBACK.items()},
    **{f"on {name}": partial(bfw.Optimizer, x, noise=0.1, seed=0) for name, (x, _) in SETS.items()},
    **{name: partial(bfw.UCBFrankWolfe, x, noise_scale=0.2) for name, x in OBJECTIVES.items()},
    "learner on an oracle": partial(build, "adaptive", SETS["bare oracle"][0], 0, half_life=9),
    "exact optimizer": partial(bfw.Optimizer, BOX, x0=[1, 2, 0], max_step=0.02, seed=0),
    "three phases": partial(bfw.baselines.ThreePhaseAllocator, 3, horizon=70),
    "sampler": partial(bfw.StratifiedSampler, {"a": 2, 7: 1}, costs={"a": 1, 7: 3}, seed=0),
    "frame": partial(bfw.StratifiedSampler.from_labels, LABELS, seed=0),
    "stopping": partial(
        bfw.StratifiedSampler.from_labels, LABELS, bounds=(0, 1), half_width=0.3, seed=0
    ),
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
            obj.tell(ticket, answer(obj, ticket, np.sin(t + np.arange(obj.x.size))))
            obj.ask(), len(obj.pending) > 1 or obj.ask()
            continue
        if isinstance(ticket, bfw.Trial):
            obj.tell(ticket, np.sum((ticket.x - 0.3) ** 2))
        elif t == 9 and isinstance(obj, bfw.StratifiedSampler):
            obj.discard(ticket, missing=True)
        else:
            obj.tell(ticket, np.sin(t) ** 2)
        obj.ask_many(2 - len(obj.pending))
        if getattr(obj, "done", False) and isinstance(obj, bfw.Optimizer):
            break
    return view(obj)


def view(obj):
    """Return, as numbers, what a user sees."""
    if isinstance(obj, bfw.MatrixCompleter):
        return drive(obj, ())
    if isinstance(obj, bfw.StratifiedSampler):
        estimate = obj.estimate()
        seen = [estimate.mean, *estimate.interval, *estimate.strata[["told", "missing"]].sum()]
        seen += [draw.unit or 0 for draw in obj.pending]
    elif isinstance(obj, bfw.Optimizer):
        seen = [*obj.result().readings, *(x for t in obj.pending for x in t.x.ravel())]
    else:
        seen = obj.counts if hasattr(obj, "counts") else obj.x
    return [*map(float, seen), *(ticket.id for ticket in obj.pending)]
