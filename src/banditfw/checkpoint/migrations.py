"""Bring stored state from each older version to the next."""

import math
from typing import Any

import numpy as np

from banditfw.checkpoint.schema import fields_of, to_stored


def migrated(public_name: str, version: int, state: dict[str, Any]) -> dict[str, Any]:
    for migrate in (_from_version_1,)[version - 1 :]:
        state = migrate(public_name, state)
    return state


def _from_version_1(public_name: str, state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored a snapshot under the paths that the schema lists."""
    if public_name == "banditfw.Optimizer":
        return _table_from_batches(state)
    if sequence := state.get("sequence"):
        sequence["unsettled"] = [bet.values() for bet in sequence["unsettled"]]
    return to_stored(fields_of(public_name), state)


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
