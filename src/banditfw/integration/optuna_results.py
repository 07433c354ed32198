"""What a study's trials gave, as the outcomes of a search."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.study import StudyDirection
from optuna.trial import TrialState

from banditfw._core.types import Array
from banditfw.search.goals import MAX_GOALS, VALUE
from banditfw.search.limits import MAX_LIMITS


def signs_of(study: Any) -> list[int]:
    """Return the factors that turn a trial's values into losses."""
    return [-1 if x == StudyDirection.MAXIMIZE else 1 for x in study.directions]


class TrialResults:
    """With `forecasts`, a pruned trial counts by where its reports were heading."""

    def __init__(self, study: Any, trials: Sequence[Any], *, forecasts: bool) -> None:
        if (n := len(study.directions)) > MAX_GOALS:
            raise ValueError(f"the sampler takes up to {MAX_GOALS} objectives, not {n}")
        self.names = [VALUE] if n == 1 else [f"objective #{k}" for k in range(n)]
        self._signs = signs_of(study)
        self._complete = [x for x in trials if x.state == TrialState.COMPLETE and _is_finite(x)]
        self._forecasts, self._violations = forecasts, _violations(trials)

    @property
    def options(self) -> dict[str, Any]:
        words = ("maximize" if sign < 0 else "minimize" for sign in self._signs)
        return {
            "goals": [f"{word} {name}" for word, name in zip(words, self.names, strict=True)],
            "limits": [f"`{name}` <= 0" for name in self._violations],
        }

    def of(self, trial: Any) -> dict[str, float]:
        """Return nothing for a trial that has no result."""
        if trial.state == TrialState.COMPLETE and _is_finite(trial):
            values = trial.values
        elif self._forecasts and has_reports(trial):
            values = [self._forecast(trial)]
        else:
            return {}
        limited = {name: x.get(trial.number, math.nan) for name, x in self._violations.items()}
        return (
            dict(zip(self.names, values, strict=True)) | limited
            if np.isfinite(values).all()
            else {}
        )

    def _forecast(self, trial: Any) -> float:
        """Map its last report to a result, rank by rank, as the complete trials' at that step."""
        step, sign = trial.last_step, self._signs[0]
        pairs = [(x.intermediate_values.get(step, math.nan), x.value) for x in self._complete]
        if not (pairs := [pair for pair in pairs if math.isfinite(pair[0])]):
            return math.nan
        (then, finally_), report = (
            np.sort(sign * np.array(pairs), axis=0).T,
            sign * trial.intermediate_values[step],
        )
        slope = np.ptp(finally_) / np.ptp(then) if np.ptp(then) and np.ptp(finally_) else 1.0
        return sign * float(np.interp(report, then, finally_) + slope * max(report - then[-1], 0))


def has_reports(trial: Any) -> bool:
    """Tell whether it was pruned on its way, and not turned down at the outset."""
    return trial.state == TrialState.PRUNED and bool(trial.intermediate_values)


def constraints_of(trial: Any) -> dict[str, float]:
    """Before `set_constraint` there was only a list, which other samplers left."""
    if hasattr(trial, "constraints"):
        return trial.constraints
    return {str(k): x for k, x in enumerate(trial.system_attrs.get("constraints") or ())}


def _is_finite(trial: Any) -> bool:
    return all(map(math.isfinite, trial.values))


def _violations(trials: Sequence[Any]) -> dict[str, dict[int, float]]:
    """Return each constraint's values by trial. Of too many, the worst stands for all."""
    given = {trial.number: found for trial in trials if (found := constraints_of(trial))}
    if len(keys := sorted({key for found in given.values() for key in found})) > MAX_LIMITS:
        given, keys = {number: {"": max(found.values())} for number, found in given.items()}, [""]
    violations = {}
    for k, key in enumerate(keys):
        numbers = [number for number, found in given.items() if key in found]
        values = np.array([given[number][key] for number in numbers], float)
        if (values > 0).any():
            violations[f"constraint #{k}"] = dict(
                zip(numbers, _graded(values).tolist(), strict=True)
            )
    return violations


def _graded(values: Array) -> Array:
    """Where all that is feasible is given 0, that is well inside and not on the edge."""
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    usual, most = (np.median(sizes), sizes.max()) if sizes.size else (1.0, 1.0)
    values = np.clip(values, -2 * most, 2 * most)
    return values if (values < 0).any() else np.where(values == 0, -usual, values)
