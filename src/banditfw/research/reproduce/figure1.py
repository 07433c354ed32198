"""Ding and Lavaei's matrix completion: their Figure 1, and a size at which an SVD is dear."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from threadpoolctl import threadpool_limits

from banditfw.online.adaptive import AdaptiveFrankWolfe
from banditfw.online.baselines import ProjectedGradient
from banditfw.online.feedback.kinds import Gradient, TwoPoint
from banditfw.reports.drawing import draw_bands
from banditfw.research.compare import COSTS
from banditfw.research.plots import plot_comparison
from banditfw.research.problems import (
    RaceProblem,
    completion,
    enter,
    from_matrices,
    planted_completion,
)
from banditfw.research.reproduce.experiment import Claim, Effort, Reproduction, are_tied
from banditfw.research.simulate import start_run
from banditfw.sets.domain import ConvexSet
from banditfw.sets.nuclear_ball import NuclearBall
from banditfw.sets.spectrahedron import Spectrahedron

A1, A3, OFW, OSPF, PFBCO = "Algorithm 1", "Algorithm 3", "OFW", "OSPF", "PFBCO"
DEFAULT, EXACT_DEFAULT, STILL = "default, two points", "default, gradients", "never move"
_ENTRIES = {
    A1: ("algorithm1", None),
    A3: ("algorithm3", None),
    OFW: ("algorithm1", Gradient()),
    OSPF: ("algorithm3", Gradient()),
    PFBCO: ("scheduled", TwoPoint()),
    DEFAULT: ("adaptive", None),
    EXACT_DEFAULT: ("adaptive", Gradient()),
}
_SETS = {
    "nuclear ball": NuclearBall((20, 20), radius=18),
    "spectrahedron": Spectrahedron(20, trace=18),
}
_APART = 0.1  # a fraction of the spread of the five printed curves
_TOO_SLOW = (
    "Algorithm 1's step size is the dimension times smaller than OFW's, under each one's own "
    "theorem, so it has hardly moved by the end. The paper gives no horizon or tuning."
)
_STARTS_AT_BEST = (
    "The matrices' mean is a multiple of the identity, so the spectrahedron's centre, where all "
    "start, is about the best point. There is nothing to learn, and moving only costs."
)
FACTORED, DENSE, PROJECTED = "default, factored", "default, dense", "projected gradient"
_RANK, _SEEN_IN_A_ROW = 5, 10
_LOSS = "loss over the first round's"


def as_printed(effort: Effort) -> Reproduction:
    table = _race(_fresh_matrices, effort)
    table = table[table["learner"].isin([A1, A3, OFW, OSPF, PFBCO])]
    setting = (
        "Each of 1,000 rounds shows half of a fresh 20 x 20 Gram matrix; the radius is 18. Curves "
        f"overlap if they end within {_APART:.0%} of the spread of all five."
    )
    claims = [c for ends in _last(table, "average loss") for c in _printed_claims(*ends)]
    return _explained(Reproduction(setting, table, _drawing("average loss"), claims))


def as_regret(effort: Effort) -> Reproduction:
    setting = "The same runs as regret, since some 95% of the loss cannot be removed."
    return _explained(_regret_findings(setting, _race(_fresh_matrices, effort)))


def well_posed(effort: Effort) -> Reproduction:
    setting = "Each of 2,000 rounds shows half of one rank-2 matrix, of nuclear norm 16.2."
    return _regret_findings(setting, _race(_one_matrix, effort))


def _explained(findings: Reproduction) -> Reproduction:
    claims = [
        claim._replace(why_not=_STARTS_AT_BEST) if "spectrahedron" in claim.statement else claim
        for claim in findings.claims
    ]
    return findings._replace(claims=claims)


def _fresh_matrices(domain: ConvexSet) -> RaceProblem:
    return completion(1000, np.random.default_rng(0), domain)


def _one_matrix(domain: ConvexSet) -> RaceProblem:
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((20, 2))
    matrix = 16.2 * factor @ factor.T / np.sum(factor**2)
    return from_matrices(domain, np.tile(matrix, (2000, 1, 1)), rng)


@cache
def _race(pose: Callable[[ConvexSet], RaceProblem], effort: Effort) -> pd.DataFrame:
    panels = []
    for panel, domain in _SETS.items():
        problem = pose(domain)
        learners = {name: partial(enter, kind, problem, f) for name, (kind, f) in _ENTRIES.items()}
        race = effort.race(learners, problem.losses, effort.pick(2, 20))
        run = race[(race["learner"] == A1) & (race["seed"] == 0)]
        stream = problem.losses._on(domain)
        idle = stream.values(domain.center.ravel(), 0, stream.horizon).cumsum()[run["round"] - 1]
        still = run.assign(learner=STILL, loss=idle, regret=idle - (run["loss"] - run["regret"]))
        panels += [race.assign(panel=panel), still.assign(panel=panel, **dict.fromkeys(COSTS, 0))]
    table = pd.concat(panels, ignore_index=True)
    table["average loss"] = table["loss"] / table["round"]
    table["regret a round"] = table["regret"] / table["round"]
    return table


def _drawing(y: str) -> Any:
    # The first rounds' averages swing with the matrices, and would hide the rest.
    return lambda ax, rows: draw_bands(ax, rows[rows["round"] >= 50], "learner", "round", y)


def _last(table: pd.DataFrame, column: str) -> Iterator[tuple[str, Any, dict[Any, Any]]]:
    """Yield each panel, its learners' medians in the last round, and their values by seed."""
    for panel, rows in table[table["round"] == table["round"].max()].groupby("panel", sort=False):
        groups = rows.groupby("learner", sort=False)[column]
        yield panel, groups.median(), dict(iter(groups))


def _printed_claims(panel: str, last: Any, seeds: dict[str, Any]) -> Iterator[Claim]:
    margin = _APART * np.ptp(last)
    for first, second in ((A1, OFW), (A3, OSPF), (A1, A3)):
        measured = f"{last[first]:.0f} and {last[second]:.0f}"
        why = _TOO_SLOW if first == A1 else "Forward differences differ from gradients here."
        holds = abs(last[first] - last[second]) <= margin or are_tied(seeds[first], seeds[second])
        yield Claim(f"{first} overlaps {second} on the {panel}", measured, holds, why)
    for ours in (A1, A3):
        measured = f"{last[ours]:.0f} against {last[PFBCO]:.0f}"
        why = _TOO_SLOW if ours == A1 else "It has hardly moved by the end."
        holds, is_tie = last[ours] < last[PFBCO] - margin, are_tied(seeds[ours], seeds[PFBCO])
        yield Claim(f"{ours} beats {PFBCO} on the {panel}", measured, holds, why, is_tie)


def _regret_findings(setting: str, table: pd.DataFrame) -> Reproduction:
    claims = []
    for panel, last, seeds in _last(table, "regret a round"):
        figures = "; ".join(f"{name} {regret:.3g}" for name, regret in last.items())
        setting += f"\n\nRegret a round on the {panel}: {figures}."
        for name, why in (
            (A1, "Its theorem's step size is too small for this horizon."),
            (A3, "Its theorem's perturbation is too large for this horizon."),
            (DEFAULT, "Two values a round say too little about 400 entries."),
        ):
            statement = f"{name} learns on the {panel}: a tenth less regret than never moving"
            measured = f"{last[name]:.3g} against {last[STILL]:.3g}"
            holds, is_tie = last[name] < 0.9 * last[STILL], are_tied(seeds[name], seeds[STILL])
            claims.append(Claim(statement, measured, holds, why, is_tie))
    return Reproduction(setting, table, _drawing("regret a round"), claims)


def against_time(effort: Effort) -> Reproduction:
    n, horizon, seeds = effort.pick(250, 1000), effort.pick(60, 150), effort.pick(2, 5)
    kinds: dict[str, tuple[Callable[..., Any], bool]] = {
        FACTORED: (AdaptiveFrankWolfe, True),
        DENSE: (AdaptiveFrankWolfe, False),
        PROJECTED: (ProjectedGradient, False),
    }
    frames, rounds = [], np.arange(1, horizon + 1)
    # The runs take turns in this process, on one thread, so that their times can be compared.
    for name, seed in effort.counted("Timing", [(x, s) for s in range(seeds) for x in kinds]):
        losses, radius = planted_completion(n, _RANK, _SEEN_IN_A_ROW * n, horizon, seed)
        kind, factored = kinds[name]
        ball = NuclearBall((n, n), radius=radius, factored=factored)
        learner = kind(ball, feedback=Gradient(), seed=seed)
        run = start_run(learner, losses, None, 0.0, seed, keep_points=False)
        with threadpool_limits(1):
            seconds, _ = run.finish(rounds.tolist())
        columns = {"learner": name, "seed": seed, "round": rounds, "seconds": seconds}
        frames.append(pd.DataFrame(columns | {_LOSS: run.losses / run.losses[0]}))
    table = pd.concat(frames, ignore_index=True).assign(panel=f"{n} x {n}, rank {_RANK}")
    setting = (
        f"Each of {horizon} rounds gives the gradient on {_SEEN_IN_A_ROW * n:,} fresh entries of "
        f"one {n} x {n} matrix of rank {_RANK}, in the nuclear ball that just holds it. Projected "
        f"gradient takes a full SVD each round. There are {seeds} seeds."
    )
    return Reproduction(setting, table, _draw, list(map(partial(_claim, table), (DENSE, FACTORED))))


def _claim(table: pd.DataFrame, name: str) -> Claim:
    """Compare the two at the time when the quicker one ends."""
    rows = table[table["learner"].isin([name, PROJECTED])]
    time = rows.groupby(["learner", "seed"])["seconds"].max().min()
    by_then = rows[(rows["seconds"] <= time) | (rows["round"] == 1)]
    ends = by_then.groupby(["learner", "seed"])[_LOSS].last()
    ours, theirs = ends[name], ends[PROJECTED]
    return Claim(
        f"In equal time, the {name.split()[-1]} default ends below {PROJECTED}",
        f"{ours.median():.2g} against {theirs.median():.2g} of the first loss, after {time:.2g} s",
        ours.median() < theirs.median(),
        "At this size a full SVD is still cheap.",
        are_tied(ours, theirs),
    )


def _draw(ax: Axes, rows: pd.DataFrame) -> None:
    plot_comparison(rows, ax, x="seconds", y=_LOSS).set(xscale="log", yscale="log")
