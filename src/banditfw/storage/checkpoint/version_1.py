"""Checkpoints of version 1, which stored state under the attributes that the code had then."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

_NAMES = {
    "landmarks": "centre and ranges",
    "rounds": "rounds",
    "tickets/next_id": "next ticket",
    "memory/x": "decision",
    "memory/start": "start",
    "memory/gradient_sum": "sum of gradients",
    "memory/centre_sum": "sum of centres",
    "memory/anchor_sum": "sum of anchors",
    "memory/root_sum_squares": "gradients' norm",
    "memory/regulariser.root_sum_squares": "regulariser's norm",
    "memory/regulariser.weight": "regulariser's weight",
    "memory/level": "level of the losses",
    "memory/watch": "tally of readings",
    "memory/random": "probes' generator",
    "memory/stream.counter": "generator",
    "memory/evidence.draws": "draws",
    "memory/evidence.counts": "draws by arm",
    "memory/evidence.narrowing": "narrowing",
    "memory/evidence.sums": "sums",
    "memory/evidence.means": "means",
    "memory/evidence.moments.n": "values by arm",
    "memory/evidence.moments.average": "running means",
    "memory/evidence.moments.squares": "sums of squares",
    "memory/evidence.moments.sd": "standard deviations",
    "memory/scores": "scores",
    "memory/n_short": "arms short of values",
    "memory/optimism.covariance": "covariance",
    "memory/optimism.white": "whitened design points",
    "memory/optimism.metric": "design metric",
    "memory/optimism.opening": "opening arms",
    "memory/optimism.shares": "arms' shares",
    "memory/optimism.worth": "arms' worth",
    "memory/optimism.plan": "planned draws",
    "memory/optimism.third_phase.shares": "third phase's shares",
    "memory/optimism.third_phase.worth": "third phase's worth",
    "memory/shares": "shares",
    "memory/per_cost": "inverse root costs",
    "memory/capacity": "capacities",
    "memory/issued": "issued",
    "memory/credit": "weights issued",
    "memory/rates": "rates",
    "memory/moments.n": "values by stratum",
    "memory/moments.average": "running means",
    "memory/moments.squares": "sums of squares",
    "memory/moments.sd": "standard deviations",
    "users": "users",
    "items": "items",
    "model.headings": "headings",
    "model.rated": "rated",
    "model.lowest": "lowest rating",
    "model.highest": "highest rating",
    "model.residual_norm": "residuals' norm",
    "model.radius": "radius",
    "offsets.mean": "mean",
    "user_offsets.sums": "users' sums",
    "user_offsets.counts": "users' counts",
    "item_offsets.sums": "items' sums",
    "item_offsets.counts": "items' counts",
    "leader.gradient_sum": "sum of gradients",
    "leader.overlap": "overlap",
    "regulariser": "regulariser's norm and weight",
    "x.left": "left factor",
    "x.right": "right factor",
    "x.core": "core",
    "x.companion": "companion core",
    "x.dropped": "norm dropped",
    "told": "stratum, weight and value of told draws",
    "terms": "stratum and weight of open draws",
    "missing": "missing by stratum",
    "sequence/capitals": "capitals",
    "urn": "frame",
    "tickets/open": "open tickets",
    "sequence/standing": "standing means",
    "sequence/outcomes": "outcomes of bets",
    "sequence/unsettled": "unsettled bets",
}
_TUPLES = {
    "frame": ("units", "sizes", "starts"),
    "standing means": ("first", "last"),
    "outcomes of bets": ("n", "mean", "squares", "sd"),
}
_QUERY = ("id", "shape", "points", "anchor", "directions", "share")
_DRAW = ("id", "arm", "unit")
_BET = ("stratum", "weight", "offset", "gain", "least", "most", "ticket", "outcome")


def as_version_2(name: str, state: dict[str, Any]) -> dict[str, Any]:
    if name == "banditfw.Optimizer":
        return _table_from_batches(state)
    named = dict(_leaves("", state))
    if "rounds" in named and "generator" in named:
        named["perturbations' generator"] = named.pop("generator")
    for key, fields in _TUPLES.items():
        if named.get(key) is not None:
            named[key] = dict(zip(fields, named[key], strict=True))
    if "open tickets" in named:
        ticket = _QUERY if "rounds" in named else _DRAW
        named["open tickets"] = [dict(zip(ticket, x, strict=True)) for x in named["open tickets"]]
    if "unsettled bets" in named:
        bets = named["unsettled bets"]
        named["unsettled bets"] = [dict(zip(_BET, x.values(), strict=True)) for x in bets]
    return named


def _leaves(prefix: str, branch: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in branch.items():
        if isinstance(value, dict) and prefix + key not in _NAMES:
            yield from _leaves(f"{prefix}{key}/", value)
        elif value is not None or prefix + key in _NAMES:
            yield _NAMES[prefix + key], value


def _table_from_batches(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept no ids of closed trials, so those take the free ones in order."""
    next_id, waiting = state["tickets"]["next_id"], state["tickets"]["open"]
    open_ids = {position: id for id, _, position in waiting}
    free_ids = (id for id in range(1, next_id) if id not in open_ids.values())
    batches = [*state["record"], state["batch"]] if state["batch"] else state["record"]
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
