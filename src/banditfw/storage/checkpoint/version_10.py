"""Version 11 replaced the rules of the default learner and of the completer.

Each keeps its decision or its matrix, and goes on from it. The rest of the earlier rule's state was
only its way there.
"""

import math
from typing import Any

import numpy as np

from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array

Stored = dict[str, Any]

_OF_THE_FACE = "face's target", "factors wanted", "size of the gradients' entries"


def as_version_11(settings: Stored, state: Stored) -> Stored:
    if "users" in state:
        return _completer(settings, state)
    x = _feasible(state["decision"], settings["domain"].settings)
    kept = {name: value for name, value in state.items() if name not in _OF_THE_FACE}
    return kept | {"decision": x, "decision with its spare factors": None}


def learner_as_version_11(name: str, settings: Stored, state: Stored) -> Stored:
    """Dense learners gain a certificate, which cannot vouch for the rounds already played."""
    state = state | {"tally of readings": np.append(state["tally of readings"], 0.0)}
    x = state["decision"]
    if isinstance(x, np.ndarray):
        state |= {
            "certificate's gradients": np.zeros(x.size),
            "certificate's mean point": np.zeros(x.size),
            "certificate's sums": np.array([math.nan if state["rounds"] else 0.0, 0, 0, 0, 0]),
        }
    if name != "banditfw.AdaptiveFrankWolfe":
        return state
    # The guard used to lengthen all gradients after an early outlier.
    count, longest, second, lengthening, was_cut, value = state["guard of the gradients"]
    state["guard of the gradients"] = np.array([count, was_cut, value, longest, *[second] * 4])
    if isinstance(x, np.ndarray):
        return _dual_averaging(settings["feedback"], state, lengthening)
    return state | {"gradients' norm": state["gradients' norm"] / lengthening}


def _dual_averaging(feedback: Any, state: Stored, lengthening: float) -> Stored:
    """Start from the decision, with the step size that the earlier rule had reached."""
    x, rounds = state["decision"], state["rounds"]
    root, weight = state["regulariser's norm"][0], state["regulariser's weight"][0]
    widest = np.ptp(state["centre and ranges"][1:], axis=0).max()
    gain = root / weight if weight > 1e-300 else 0.005 * min(widest or 1.0, 1.0)
    root /= lengthening
    step = [gain, root, root / math.sqrt(rounds or 1), 0, rounds, root == 0, 1, 0, 0, 0]
    is_noisy = feedback.name == "banditfw.OnePoint" or feedback.settings.get("noisy")
    earlier = "slow tracker", "fast tracker", "regulariser's", "sum of centres"
    state = {name: value for name, value in state.items() if not name.startswith(earlier)} | {
        "target": x,
        "average of the targets": x,
        "gain and line search": np.array(step, float),
        "sum of gradients": state["sum of gradients"] / lengthening if is_noisy else np.zeros(0),
    }
    if feedback.name != "banditfw.TwoPoint":
        return state
    return state | {
        "remembered gradient": np.zeros(x.size),
        "cycle's signs": np.ones(x.size, np.int8),
        "memory's weight and next row": np.zeros(3),
    }


def _feasible(x: LowRank, domain: Stored) -> LowRank:
    """Move a matrix back into its set, which the factors of a long run could have left."""
    if "radius" in domain:
        norm = x.truncated().values.sum()
        return x * (domain["radius"] / norm) if norm > domain["radius"] * (1 + 1e-10) else x
    basis, coordinates = np.linalg.qr(x.left)
    values, axes = np.linalg.eigh(coordinates * x.values @ coordinates.T)
    shift = max(x.shift, 0.0)
    x = LowRank(basis @ axes, np.maximum(values, -shift), basis @ axes, shift=shift)
    return x * (domain["trace"] / x.trace())


def _completer(settings: Stored, state: Stored) -> Stored:
    share = min(max(state["move's norm and best share"][1], 0.0), 1.0)
    x = ((1 - share) * state["fitted matrix"] + share * state["descent's matrix"]).truncated()
    counts = state["items' counts"]
    lowest = state["lowest rating"]
    highest = state["highest rating"]
    n, width = counts.sum(), ((2 + x.rank) // 8 + 1) * 8
    noise = state["residuals' norm"] ** 2 / n
    users, items = (
        _side(
            state[f"{who}' sums"], state[f"{who}' counts"], shrinkage, factor, place, width, noise
        )
        for who, shrinkage, factor, place in (
            ("users", 5, x.left * np.sqrt(x.values), 0),
            ("items", 3, x.right * np.sqrt(x.values), 1),
        )
    )
    weights, totals, extremes = np.zeros((3, width)), np.zeros(15), np.zeros((2, 2, 6))
    weights[0, : 2 + x.rank], weights[1:, : 2 + x.rank] = 1, 1e9
    totals[:8] = noise, noise, state["mean"], n / (noise or 1), sum(x.shape), n, n, n / 4
    extremes[:, 0, 1:], extremes[:, 0, 0], extremes[:, 1, 0] = -np.inf, (highest, -lowest), 1
    if (radius := settings["radius"]) == 0:
        for side in (users, items):
            side["factors"][..., 2:] = side["priors and inflation"][:, 2:] = 0
    return {name: state[name] for name in ("users", "items", "headings", "rated")} | {
        "limits": {
            "radius": radius if radius is None else max(radius, x.values.sum()),
            "max rank": 0 if radius == 0 else max(settings["max_rank"] or 100, x.rank),
            "ratings since": 0,
        },
        "extreme ratings": extremes,
        "units": {
            "items' sums": np.zeros((0, 4)),
            "differ": False,
            "ratings": int(n),
            "next look": math.inf,
        },
        **{f"rows' {name}": array for name, array in users.items()},
        **{f"columns' {name}": array for name, array in items.items()},
        "factors' weights": weights,
        "filter's totals": totals,
        "factors' generator": np.zeros(1, np.uint64),
    }


def _side(
    sums: Array, counts: Array, shrinkage: int, factor: Array, place: int, width: int, noise: float
) -> dict[str, Array]:
    """Build the filter's state for the rows or the columns of a matrix.

    Each row is as sure of itself as its count suggests. Spare factors are small and random.
    """
    rows, shared = np.zeros((counts.size + 1, 3, width)), np.zeros((4, width))
    means, spare = rows[:-1, 0], 2 + factor.shape[1]
    least = 0.3 * math.sqrt(noise / counts.mean()) or 1e-100
    means[:] = np.random.default_rng(place).normal(0, 0.2 * math.sqrt(least), means.shape)
    means[:, place], means[:, 2:spare] = sums / (counts + shrinkage), factor
    rows[:, 0, 1 - place] = 1
    shared[0] = np.maximum(np.mean(means**2, axis=0), least)
    shared[0, place] = noise / shrinkage or 1e-200
    shared[1] = 1 / shared[0]
    others = np.where(np.arange(width) < spare, shared[0], 0)  # the other side's mean squares
    others[place] = 1
    rows[:-1, 1] = 1 / (shared[1] + np.outer(counts, others) / (noise or 1e-200))
    rows[:, 1, 1 - place] = shared[:2, 1 - place] = 0
    return {"factors": rows, "counts": np.append(counts, 0.0), "priors and inflation": shared}
