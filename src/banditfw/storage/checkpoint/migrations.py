"""Bring a checkpoint's arguments and state from each older version to the next.

A step maps one stored form to another. It reads nothing of today's classes or schema, so it never
has to change.
"""

import itertools
from typing import Any

import numpy as np

from banditfw._core.low_rank import LowRank
from banditfw.storage.checkpoint.version_1 import as_version_2
from banditfw.storage.checkpoint.version_10 import as_version_11, learner_as_version_11

Stored = dict[str, Any]

_OPTIMIZER = "banditfw.Optimizer"
UNAMENDED_PLAN = {"earlier budgets": [], "added at random": 0, "added otherwise": 0}


def migrated(name: str, version: int, settings: Stored, state: Stored) -> tuple[Stored, Stored]:
    """Return a checkpoint's settings and state in today's version.

    Objects within the settings are not built yet: each has a `name` and `settings`.
    """
    if version < 2:
        state = as_version_2(name, state)
    if version < 3 and name == "banditfw.StratifiedSampler":
        state = _table_of_draws(state)
    if version < 5 and name == _OPTIMIZER:
        settings, state = settings | {"x0": None}, _trials_by_name(settings, state)
    if version < 6 and name == _OPTIMIZER:
        state = _with_roles(state)
    if version < 8:
        state = _amendable(state)
    if version < 9:
        state = _robust(name, state)
    if version < 10 and "narrowing" in state:
        state = _with_a_review_due(state)
    if version < 11 and "face's target" in state:
        state = as_version_11(settings, state)
    if len(state.get("tally of readings", ())) == 6:
        state = learner_as_version_11(name, settings, state)
    if name == "banditfw.UCBFrankWolfe" and "waves' first and next tickets" not in state:
        state = _with_waves(state)
    return settings, state


def _with_waves(state: Stored) -> Stored:
    """To version 11: it is not known which values came together, so each arm's form a wave."""
    (arms,) = state["values by arm"].nonzero()
    moments = (state[x][arms] for x in ("values by arm", "running means", "sums of squares"))
    waves = -(2.0**36) - arms  # numbers that no later wave will have
    return state | {
        "waves' first and next tickets": np.zeros(0, np.int64),
        "wave, arm, count, mean and squares": np.array([waves, arms, *moments]),
    }


def _with_a_review_due(state: Stored) -> Stored:
    """To version 10: an allocator measures its noise again before its next draw."""
    noise = np.ones_like(state["narrowing"])
    return {"measured noise": noise, "next review of the noise": np.zeros(1)} | state


def _robust(name: str, state: Stored) -> Stored:
    """To version 9: learners gain an empty state for detecting outliers and changes."""
    if name == "banditfw.AdaptiveFrankWolfe":
        state = state | {"guard of the gradients": np.array([0, 0, 0, 1.0, 0, 0])}
    if "level of the losses" in state:
        return state | {"last two losses": np.full(2, state["level of the losses"][0])}
    if name == "banditfw.LinearBandit":
        size, n_rows = state["posterior mean"].size, int(state["moments"][0, 0])
        return state | {
            "excesses": np.zeros(size),
            "excesses' squares": np.zeros(1),
            "excesses are heeded": np.zeros(1, bool),
            "rounds without and with parts": np.array([n_rows, 0]),
            "first rows": np.zeros((16, size)),
            "first rows kept": np.array([16 if n_rows else 0]),
            "change detector": np.zeros((3, 3)),
        }
    return _with_a_face(state) if "core" in state else state


def _with_a_face(state: Stored) -> Stored:
    """A completer keeps its matrix, as if it had just been fitted.

    The sums that its earlier rule kept were only its way to that matrix.
    """
    left, core, right = (state.pop(name) for name in ("left factor", "core", "right factor"))
    p, values, q = np.linalg.svd(core, full_matrices=False)
    for name in ("sum of gradients", "overlap", "regulariser's norm and weight", "companion core"):
        del state[name]
    x = LowRank(left @ p, values, right @ q.T)
    return state | {
        "fitted matrix": x,
        "descent's matrix": x,
        "face's target": x,
        "factors wanted": x.rank + 8,
        "farthest distance": 0.0,
        "size of the gradients' entries": 0.0,
        "gradients' norm": 0.0,
        "factors' generator": np.zeros(1, np.uint64),
        "move's norm and best share": [0.0, 0.0],
    }


def _amendable(state: Stored) -> Stored:
    """Samples gain a history of budgets and added results, and allocators their third moments.

    Those are known where all values were 0 or 1, and are otherwise taken to be 0.
    """
    if "plan" in state:
        return state | {"plan": state["plan"] | UNAMENDED_PLAN}
    if "audit" in state:
        return state | {"audit": state["audit"] | {"extensions": 0}}
    if "values by arm" not in state:
        return state
    mean, squares = state["running means"], state["sums of squares"]
    is_binary = np.allclose(squares, state["values by arm"] * mean * (1 - mean))
    return state | {"sums of cubes": squares * (1 - 2 * mean) * is_binary}


def _table_of_draws(state: Stored) -> Stored:
    """Rebuild a sampler's table of draws, for version 3.

    A sampler kept no id or unit of a closed draw, and only a count of the missing ones.
    """
    next_id, waiting = state.pop("next ticket"), state.pop("open tickets")
    told = state.pop("stratum, weight and value of told draws")
    terms, missing = state.pop("stratum and weight of open draws"), state.pop("missing by stratum")
    lost = np.repeat(np.arange(missing.size), missing)
    closed = [(k, weight, "told") for k, weight, _ in told] + [(k, 0.0, "missing") for k in lost]
    free_ids = (id for id in range(1, next_id) if id not in terms)
    rows = [(next(free_ids), *row, -1) for row in closed]
    for x in waiting:
        rows.append((x["id"], *terms[x["id"]], "pending", -1 if x["unit"] is None else x["unit"]))
    ids, strata, weights, statuses, units = ([row[j] for row in rows] for j in range(5))
    return state | {
        "next ticket": next_id,
        "outcomes": ["value"] if len(told) else [],
        "draws' ids": np.array(ids, np.int64),
        "draws' strata": np.array(strata, np.int64),
        "draws' weights": np.array(weights, float),
        "draws' units": np.array(units, np.int64),
        "draws' statuses": statuses,
        "told values": told[:, 2:],
        "plan": {
            "predictors' means": np.empty((missing.size, 0)),
            "allocations": np.empty((0, missing.size)),
            "stratum taken whole": None,
            "by size": False,
            "budget": None,
        },
        "rows of the frame": None,
        "predictors": None,
    }


def _trials_by_name(settings: Stored, state: Stored) -> Stored:
    """Store an optimizer's settings by their variables' names, for version 5.

    Points were rows of two matrices, with each option as its place. No batch was kept.
    """
    domain, trials = settings.get("domain"), state["trials"]
    variables = domain.settings.get("variables") if domain else None

    def column(which: str) -> list[Any]:
        points = (_setting(variables, point) for point in state[f"points {which}"])
        return [next(points) if trial[which] else None for trial in trials]

    return {key: state[key] for key in ("centre and ranges", "entropy", "next ticket")} | {
        "current setting": settings["x0"],
        "retired": {"variables": [], "held": {}},
        "revisions": [],
        "trials": {
            "ticket": [trial["id"] for trial in trials],
            "status": [trial["status"] for trial in trials],
            "asked": column("asked"),
            "made": column("made"),
            "outcomes": [trial["outcomes"] for trial in trials],
            "batch": [None] * len(trials),
            "date": [None] * len(trials),
            "slot": [trial["batch, position and size"] for trial in trials],
            "where": [trial["where"] for trial in trials],
        },
    }


def _with_roles(state: Stored) -> Stored:
    trials = state["trials"]
    roles = {"role": roles_of(trials["asked"])} if trials else {}
    revisions = [x | {"problem": x["problem"] | {"context": []}} for x in state["revisions"]]
    return state | {"trials": trials | roles, "revisions": revisions}


def roles_of(asked: list[Any]) -> list[str | None]:
    """Version 6 tells history from a run that was entered without a ticket.

    Past results before the first trial are history, and so are several in a row.
    """
    roles: list[str | None] = []
    for is_past, rows in itertools.groupby(x is None for x in asked):
        count = len(list(rows))
        roles += ["history" if is_past and (count > 1 or not roles) else None] * count
    return roles


def _setting(variables: Stored | None, point: np.ndarray) -> Any:
    if variables is None:
        return point
    pairs = zip(variables.items(), point.tolist(), strict=True)
    return {name: _value(variable.settings, number) for (name, variable), number in pairs}


def _value(variable: Stored, number: float) -> Any:
    if "options" in variable:
        return variable["options"][int(number)]
    return whole_if_counted(variable, number)


def whole_if_counted(variable: Stored, value: Any) -> Any:
    """Version 5 has integers where a range has whole steps from a whole number."""
    step = variable.get("step")
    is_whole = step and all(x % 1 == 0 for x in (variable["lower"], step, value))
    return int(value) if is_whole else value
