"""What is wanted of the outcomes: goals to optimise, and limits to stay within."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted
from banditfw._core.types import Array
from banditfw.search.space.arithmetic import tokens_of
from banditfw.search.space.constraints import Comparison
from banditfw.search.space.parsing import parse_all

VALUE = "value"  # the outcome of a search that names no goal
MAX_GOALS = 6  # with more, nearly every setting is on the front
_EXTREME = re.compile(r"(max|min)(?:imi[sz]e)?\s+(\S.*)", re.IGNORECASE | re.DOTALL)
_NEAR = re.compile(r"(.*\S)\s+near\s+(\S.*?)(?:\s+within\s+(\S.*))?", re.IGNORECASE | re.DOTALL)
MAX_LIMITS = 20  # each is a process to fit


class Goal(NamedTuple):
    outcome: str
    sign: float = 1.0  # -1 where higher is better
    target: float | None = None
    tolerance: float = 0.0  # all that lies so near to the target is equally good

    @property
    def text(self) -> str:
        if self.target is not None:
            within = f" within {self.tolerance:.15g}" if self.tolerance else ""
            return f"{self.outcome} near {self.target:.15g}{within}"
        return f"{'maximize' if self.sign < 0 else 'minimize'} {self.outcome}"

    def losses(self, values: Array) -> Array:
        """Return values as losses: in the sign that makes lower better, or as distances."""
        if self.target is None:
            return self.sign * values
        return np.maximum(abs(values - self.target) - self.tolerance, 0)

    def slopes(self, values: Array) -> Array:
        """Return the derivatives of `losses`."""
        if self.target is None:
            return np.full_like(values, self.sign)
        return np.sign(values - self.target) * (self.losses(values) > 0)


def read_goal(text: Any) -> Goal:
    checks.instance("a goal", text, str, "a text such as 'maximize gloss'")
    near = _NEAR.fullmatch(text.strip())
    extreme = _EXTREME.fullmatch(text.strip())
    if near and not (extreme and extreme[2].startswith("`")):
        target, within = _number(near[2]), near[3] or "0"
        unit = abs(target) / 100 if within.endswith("%") else 1.0
        tolerance = _number(within.removesuffix("%")) * unit
        if not math.isfinite(target):
            advice = f"write its target as a plain number such as 2500, not {quoted(near[2])}"
        elif not 0 <= tolerance < math.inf:
            advice = f"write its tolerance as in 'within 100' or 'within 5%', not {quoted(within)}"
        else:
            return Goal(_unquoted(near[1]), target=target, tolerance=tolerance)
    elif extreme and not re.search("[<>=]", extreme[2].split("`")[-1]):
        return Goal(_unquoted(extreme[2]), -1.0 if extreme[1].lower() == "max" else 1.0)
    elif re.search("[<>]", text):
        advice = f"a bound goes in {keyword('limits')}"
    else:
        advice = "write it as 'maximize gloss', 'minimize cost' or 'viscosity near 2500'"
    raise ValueError(f"goal {quoted(text)}: {advice}")


def _number(text: str) -> float:
    try:
        return float(text.replace("\u2212", "-"))
    except ValueError:
        return math.nan


def read_goals(texts: Sequence[str], maximize: bool) -> tuple[Goal, ...]:
    if not texts:
        return (Goal(VALUE, -1.0 if maximize else 1.0),)
    goals: dict[str, Goal] = {}
    for goal in map(read_goal, texts):
        if earlier := goals.get(goal.outcome):
            both = f"{quoted(earlier.text)} and {quoted(goal.text)}"
            raise ValueError(f"{quoted(goal.outcome)} is a goal twice, in {both}: keep one")
        goals[goal.outcome] = goal
    if len(goals) > MAX_GOALS:
        advice = "make limits of some"
        raise ValueError(f"there may be up to {MAX_GOALS} goals, not {len(goals)}: {advice}")
    if maximize and any(goal.sign > 0 for goal in goals.values()):
        raise needless_maximize()
    return tuple(goals.values())


def needless_maximize() -> ValueError:
    return ValueError(f"each goal has its own direction: leave {keyword('maximize')} out")


def goal_named(goals: Sequence[Goal], outcome: Any) -> Goal:
    """None stands for the first."""
    for goal in goals:
        if outcome in (None, goal.outcome):
            return goal
    hint = nearest(outcome, [x.outcome for x in goals])
    raise ValueError(f"{quoted(outcome)} is no goal: {hint}")


def read_weights(goals: Sequence[Goal], given: Any) -> Array | None:
    """Return one for each goal. A goal that is not named has the weight 1."""
    if given is None:
        return None
    checks.instance(keyword("weights"), given, Mapping, "a mapping such as {'gloss': 2}")
    weights = dict.fromkeys(goals, 1.0)
    for name, weight in given.items():
        goal = goal_named(goals, str(name))
        weights[goal] = checks.non_negative(f"the weight of {quoted(name)}", weight)
    if not 0 < sum(weights.values()) < math.inf:
        raise ValueError("some goal must have a weight above 0")
    return np.array([*weights.values()]) if given else None


def _unquoted(name: str) -> str:
    first, *others = tokens_of(name)
    return name if others or first.kind != "name" else first.text


class Limit(NamedTuple):
    text: str
    outcome: str
    least: float
    most: float


def read_limits(texts: Any) -> tuple[Limit, ...]:
    """Return one limit for each outcome."""
    limits: dict[str, Limit] = {}
    for given in parse_all(texts, None, "limit"):
        assert isinstance(given, Comparison)
        (outcome, weight), *others = given.weights.items()
        if others:
            raise ValueError(f"limit {quoted(given.text)}: it must bound one outcome by a number")
        least, most = sorted((given.least / weight, given.most / weight))
        text = given.text
        if earlier := limits.get(outcome):
            text = text if text == earlier.text else f"{earlier.text} and {text}"
            least = max(least, earlier.least)
            most = min(most, earlier.most)
        limits[outcome] = Limit(text, outcome, least, most)
    if len(limits) > MAX_LIMITS:
        raise ValueError(f"up to {MAX_LIMITS} outcomes may have limits, not {len(limits)}")
    return tuple(limits.values())
