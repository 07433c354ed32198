"""A study's trials as a search: the space that they show, and a row for each."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, json_to_distribution
from optuna.trial import TrialState

from banditfw.integration.optuna_conditions import Conditions, resting_value
from banditfw.integration.optuna_results import TrialResults, has_reports
from banditfw.integration.optuna_space import (
    Distributions,
    Translation,
    alias,
    constrained_names,
    share_of,
)
from banditfw.search.campaign import Campaign
from banditfw.search.methods import MODEL_BUDGET
from banditfw.search.problem import Problem
from banditfw.search.trials import TrialRecord

# A trial's system attributes, which are in users' storages.
PLANNED, SHARES, UNMET = "banditfw:params", "banditfw:shares", "banditfw:distribution"
_OFTEN = 4  # a range that moves in one trial of so many follows another parameter


def all_trials(study: Any) -> list[Any]:
    """Under `HyperbandPruner` a sampler is shown a study whose own method hides other brackets."""
    return optuna.Study.get_trials(study, deepcopy=False)


def known_distributions(trials: Sequence[Any], declared: Distributions) -> dict[str, Any]:
    """Return the latest distribution of each parameter that any trial has met."""
    known = dict(declared)
    for trial in trials:
        if unmet := trial.system_attrs.get(UNMET):
            known[unmet[0]] = json_to_distribution(unmet[1])
        known |= trial.distributions
    return known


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
        self.dependent = {name for name in free if _moves(name, self.trials)}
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
    """A row's id is one more than its trial's number."""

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
        self._conditions = Conditions(translation.variables, self._optional, settings, finished)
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
            planned = self.translation.inward(
                *notes
            )  # it may have ended early, or not be there yet
            left_out = self._conditions.left_out(planned | own)
            setting = {name: resting_value(variables[name]) for name in self._optional}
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


def _moves(name: str, trials: Sequence[Any]) -> bool:
    """A range that someone changes by hand does so seldom, and does not come back."""
    given = [x.distributions[name] for x in trials if name in x.params]
    if not given or isinstance(given[-1], CategoricalDistribution):
        return False
    spells = [distribution for distribution, _ in itertools.groupby(given)]
    return len(spells) > 2 and (len(set(spells)) < len(spells) or _OFTEN * len(spells) > len(given))
