"""An Optuna study's trials as a search: the space that they show, and each one's result."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, json_to_distribution
from optuna.study import StudyDirection
from optuna.trial import TrialState

from banditfw._core.types import Array
from banditfw.integration.optuna_conditions import ConditionalParameters, inactive_value
from banditfw.integration.optuna_space import (
    Distributions,
    Translation,
    alias,
    constrained_names,
    share_of,
)
from banditfw.search.campaign import Campaign
from banditfw.search.problem.goals import MAX_GOALS, MAX_LIMITS, VALUE
from banditfw.search.problem.methods import MODEL_BUDGET
from banditfw.search.problem.problem import Problem
from banditfw.search.trials import TrialRecord

# A trial's system attributes, which are in users' storages.
PLANNED, SHARES, UNMET = "banditfw:params", "banditfw:shares", "banditfw:distribution"
_OFTEN = 4  # a range that moves in one trial of so many follows another parameter


def all_trials(study: Any) -> list[Any]:
    """Return every trial. Under `HyperbandPruner`, the study's own method hides other brackets."""
    return optuna.Study.get_trials(study, deepcopy=False)


def known_distributions(trials: Sequence[Any], declared: Distributions) -> dict[str, Any]:
    """Return the latest distribution of each parameter that any trial has met."""
    known = dict(declared)
    for trial in trials:
        if unmet := trial.system_attrs.get(UNMET):
            known[unmet[0]] = json_to_distribution(unmet[1])
        known |= trial.distributions
    return known


class TrialResults:
    """The trials' outcomes. With `forecasts`, a pruned trial gets a predicted final value."""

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
        """Return a trial's outcomes, which are empty if it has no result."""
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
        """Map its last report to a final value, by quantile matching with the complete trials."""
        step, sign = trial.last_step, self._signs[0]
        pairs = [(x.intermediate_values.get(step, math.nan), x.value) for x in self._complete]
        if not (pairs := [pair for pair in pairs if math.isfinite(pair[0])]):
            return math.nan
        (then, finally_) = np.sort(sign * np.array(pairs), axis=0).T
        report = sign * trial.intermediate_values[step]
        slope = np.ptp(finally_) / np.ptp(then) if np.ptp(then) and np.ptp(finally_) else 1.0
        return sign * float(np.interp(report, then, finally_) + slope * max(report - then[-1], 0))


class StudyHistory:
    """What the trials so far show of the parameters.

    Attributes:
        distributions: Those that the model takes; the constrained ones only once all are known.
        dependent: The parameters whose range follows another's, as in `suggest_float("y", 0, x)`.
            Each is searched as a share of whatever range it has.
        optional: The parameters that only some trials have.
    """

    def __init__(self, study: Any, known: Distributions, constraints: Sequence[str]) -> None:
        self._study, self._constraints, self.trials = study, constraints, all_trials(study)
        known = known_distributions(self.trials, known)
        self.tied = tied = constrained_names(constraints, known)
        free = [name for name in sorted(known) if name not in tied]
        self.dependent = {name for name in free if _range_varies(name, self.trials)}
        free = [name for name in free if name in self.dependent or not known[name].single()]
        names = [*free, *tied] if tied <= known.keys() else free
        self.distributions = {name: known[name] for name in sorted(names)}
        finished = list(filter(_is_finished, self.trials))
        self.optional = [name for name in free if any(name not in x.params for x in finished)]

    def search(self, entropy: int, trials: Sequence[Any], *, forecasts: bool) -> "StudySearch":
        translation = Translation(
            self.distributions, self._constraints, self.dependent, self.optional
        )
        results = TrialResults(self._study, trials, forecasts=forecasts)
        return StudySearch(translation, results, trials, self.optional, entropy)


class StudySearch:
    """The trials as a `Campaign`. A row's id is one more than its trial's number."""

    def __init__(
        self,
        translation: Translation,
        results: TrialResults,
        trials: Sequence[Any],
        optional: Sequence[str],
        entropy: int,
    ) -> None:
        self.translation, self.objectives = translation, results.names
        self._optional = list(map(alias, optional))
        settings = [translation.inward(x.params, self._shares(x)) for x in trials]
        finished = np.array(list(map(_is_finished, trials)), bool)
        self._conditions = ConditionalParameters(
            translation.variables, self._optional, settings, finished
        )
        options = results.options | {"budget": len(trials) + MODEL_BUDGET, "method": "model"}
        space = translation.space(self._conditions.constraints())
        problem = Problem.new(space, options, entropy, by_hand=False)
        self.campaign = Campaign(problem, self._rows(problem, results, trials, settings))

    def outward(self, point: Any) -> tuple[dict[str, Any], dict[str, float]]:
        """Return a point's parameters and its shares, without those that have no part in it."""
        setting = self.campaign.problem.layout.decode(point)
        left_out = self._conditions.left_out(setting)
        return self.translation.outward({k: x for k, x in setting.items() if k not in left_out})

    def _shares(self, trial: Any) -> dict[str, float]:
        names = self.translation.dependent & trial.params.keys()
        return {name: share_of(trial.params[name], trial.distributions[name]) for name in names}

    def _rows(
        self, problem: Problem, results: TrialResults, trials: Sequence[Any], settings: list[Any]
    ) -> Iterator[TrialRecord]:
        variables = self.translation.variables
        for trial, own in zip(trials, settings, strict=True):
            notes = (trial.system_attrs.get(key, {}) for key in (PLANNED, SHARES))
            # The plan fills in the parameters that a trial has not asked for, or not yet.
            planned = self.translation.inward(*notes)
            left_out = self._conditions.left_out(planned | own)
            setting = {name: inactive_value(variables[name]) for name in self._optional}
            setting |= {name: x for name, x in planned.items() if name not in left_out} | own
            if setting.keys() != variables.keys():
                continue
            row = TrialRecord(trial.number + 1, problem.layout.encode(setting), setting)
            if trial.state.is_finished():
                row.outcomes = results.of(trial)
                row.status = "told" if row.outcomes else "failed"
            yield row


def _is_finished(trial: Any) -> bool:
    """Tell whether it got as far as to ask for all its parameters."""
    return trial.state == TrialState.COMPLETE or has_reports(trial)


def _range_varies(name: str, trials: Sequence[Any]) -> bool:
    """Tell whether a range depends on other parameters: it changes often, or returns.

    A range that someone edits by hand changes seldom, and does not go back.
    """
    given = [x.distributions[name] for x in trials if name in x.params]
    if not given or isinstance(given[-1], CategoricalDistribution):
        return False
    spells = [distribution for distribution, _ in itertools.groupby(given)]
    return len(spells) > 2 and (len(set(spells)) < len(spells) or _OFTEN * len(spells) > len(given))


def signs_of(study: Any) -> list[int]:
    """Return the factors that turn a trial's values into losses."""
    return [-1 if x == StudyDirection.MAXIMIZE else 1 for x in study.directions]


def has_reports(trial: Any) -> bool:
    """Tell whether a trial was pruned after it had reported a value."""
    return trial.state == TrialState.PRUNED and bool(trial.intermediate_values)


def _is_finite(trial: Any) -> bool:
    return all(map(math.isfinite, trial.values))


def _violations(trials: Sequence[Any]) -> dict[str, dict[int, float]]:
    """Return each constraint's values by trial. Of too many, the worst stands for all."""
    given = {trial.number: found for trial in trials if (found := trial.constraints)}
    if len(keys := sorted({key for found in given.values() for key in found})) > MAX_LIMITS:
        given, keys = {number: {"": max(found.values())} for number, found in given.items()}, [""]
    violations = {}
    for k, key in enumerate(keys):
        numbers = [number for number, found in given.items() if key in found]
        values = np.array([given[number][key] for number in numbers], float)
        if (values > 0).any():
            violations[f"constraint #{k}"] = dict(
                zip(numbers, _with_margin(values).tolist(), strict=True)
            )
    return violations


def _with_margin(values: Array) -> Array:
    """Clip infinite values. If every feasible trial reports 0, move those well below the limit."""
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    usual, most = (np.median(sizes), sizes.max()) if sizes.size else (1.0, 1.0)
    values = np.clip(values, -2 * most, 2 * most)
    return values if (values < 0).any() else np.where(values == 0, -usual, values)
