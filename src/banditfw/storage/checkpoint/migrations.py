"""Bring stored state from each older version to the next."""

import math
from typing import Any

import numpy as np

from banditfw.storage.checkpoint.schema import ALLOCATOR, PLAN, fields_of, to_stored

_SAMPLER = "banditfw.StratifiedSampler"
_SAMPLER_UNTIL_VERSION_2 = {
    "next ticket": ALLOCATOR["next ticket"],
    "open tickets": ALLOCATOR["open tickets"],
    "stratum, weight and value of told draws": "told",
    "stratum and weight of open draws": "terms",
    "missing by stratum": "missing",
}
_RENAMED_SINCE_VERSION_1 = {
    "landmarks": "fingerprint",
    "watch": "monitor",
    "optimism": "bounds",
    "urn": "undrawn",
}


def migrated(public_name: str, version: int, state: dict[str, Any]) -> dict[str, Any]:
    for migrate in (_from_version_1, _from_version_2, _from_version_3)[version - 1 :]:
        state = migrate(public_name, state)
    return state


def _from_version_1(public_name: str, state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored a snapshot under the paths that the schema lists."""
    if public_name == "banditfw.Optimizer":
        return _table_from_batches(state)
    if sequence := state.get("sequence"):
        sequence["unsettled"] = [bet.values() for bet in sequence["unsettled"]]
    dropped = _SAMPLER_UNTIL_VERSION_2 if public_name == _SAMPLER else {}
    return to_stored({**fields_of(public_name), **dropped}, _respelt(state))


def _respelt(branch: dict[str, Any]) -> dict[str, Any]:
    def today(key: Any) -> Any:
        head, dot, rest = str(key).partition(".")
        return (
            _RENAMED_SINCE_VERSION_1[head] + dot + rest if head in _RENAMED_SINCE_VERSION_1 else key
        )

    return {today(k): _respelt(x) if isinstance(x, dict) else x for k, x in branch.items()}


def _from_version_2(public_name: str, state: dict[str, Any]) -> dict[str, Any]:
    """A sampler kept no id or unit of a closed draw, and only a count of the missing ones."""
    if public_name != _SAMPLER:
        return state
    next_id, waiting, told, terms, missing = map(state.pop, _SAMPLER_UNTIL_VERSION_2)
    lost = np.repeat(np.arange(missing.size), missing)
    closed = [(k, weight, "told") for k, weight, _ in told] + [(k, 0.0, "missing") for k in lost]
    free_ids = (id for id in range(1, next_id) if id not in terms)
    rows = [(next(free_ids), *row, -1) for row in closed]
    rows += [
        (x["id"], *terms[x["id"]], "pending", -1 if x["unit"] is None else x["unit"])
        for x in waiting
    ]
    ids, strata, weights, statuses, units = ([row[j] for row in rows] for j in range(5))
    plan = np.empty((missing.size, 0)), np.empty((0, missing.size)), None, False, None
    return state | {
        "next ticket": next_id,
        "outcomes": ["value"] * bool(len(told)),
        "draws' ids": np.array(ids, np.int64),
        "draws' strata": np.array(strata, np.int64),
        "draws' weights": np.array(weights, float),
        "draws' units": np.array(units, np.int64),
        "draws' statuses": statuses,
        "told values": told[:, 2:],
        "plan": dict(zip(PLAN, plan, strict=True)),
        "rows of the frame": None,
        "predictors": None,
    }


def _from_version_3(public_name: str, state: dict[str, Any]) -> dict[str, Any]:
    """A default learner needs no step: without the trackers' names, it keeps its one tracker."""
    return state | {"wary local rules": False} if public_name == "banditfw.Optimizer" else state


def _table_from_batches(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept no ids of closed trials, so those take the free ones in order."""
    next_id, waiting = state["tickets"]["next_id"], state["tickets"]["open"]
    open_ids = {position: id for id, _, position in waiting}
    free_ids = (id for id in range(1, next_id) if id not in open_ids.values())
    batches = state["record"] + [state["batch"]] * bool(state["batch"])
    trials: list[tuple[dict[str, Any], Any]] = []
    for batch, (points, values) in enumerate(batches):
        for position, value in enumerate(values.tolist()):
            if not math.isinf(value):
                status = "failed" if math.isnan(value) else "told"
                trial = {"id": next(free_ids), "status": status, "outcomes": {"value": value}}
            elif position in open_ids:
                trial = {"id": open_ids[position], "status": "pending", "outcomes": {}}
            else:
                continue
            trial |= {"batch, position and size": (batch, position, values.size), "where": ()}
            trials.append((trial | {"asked": True, "made": False}, points[position]))
    trials.sort(key=lambda pair: pair[0]["id"])
    return {
        "centre and ranges": state["landmarks"],
        "entropy": state["entropy"],
        "opening rule": "local",
        "next ticket": next_id,
        "trials": [trial for trial, _ in trials],
        "points asked": np.array([point for _, point in trials]),
        "points made": np.empty(0),
    }
