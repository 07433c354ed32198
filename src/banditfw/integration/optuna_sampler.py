"""The model of costly experiments as a sampler of Optuna."""

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from banditfw._core.checks import require_extra
from banditfw._core.messages import nearest, quoted, warn
from banditfw._core.types import Seed
from banditfw.search.campaign import Campaign
from banditfw.search.methods import MODEL_BUDGET
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Comparison, listed
from banditfw.search.space.space import layout_of
from banditfw.search.trials import VALUE, TrialRecord

require_extra("optuna")
import optuna  # noqa: E402
from optuna.distributions import distribution_to_json, json_to_distribution  # noqa: E402
from optuna.trial import TrialState  # noqa: E402

from banditfw.integration.optuna_opening import opening_value  # noqa: E402
from banditfw.integration.optuna_space import (  # noqa: E402
    Distributions,
    Translation,
    constrained_names,
)

_PLANNED, _UNMET = "banditfw:params", "banditfw:distribution"  # a trial's system attributes
_CHOOSING = threading.Lock()  # so that each thread sees the trials that the others have opened


class OptunaSampler(optuna.samplers.BaseSampler):  # type: ignore[misc]
    """The model of `Optimizer`, for Optuna studies with one objective and some dozens of trials.

    It keeps no state but its seed, so a study resumes from any storage. Running trials count as
    pending, and failed and pruned ones as places to avoid. A parameter that only some trials have
    is drawn at random.

    Args:
        constraints: As for `Space`, in the parameters' names.
        seed: What `numpy.random.default_rng` takes.
        search_space: The constrained parameters' distributions. Without it they are learnt from
            the first trial, which is pruned before it runs if a late range leaves no way to meet
            the constraints.

    Examples:
        >>> import optuna
        >>> def cost(trial):
        ...     oil, wax = (trial.suggest_float(name, 0, 1) for name in ("oil", "wax"))
        ...     return (oil - 0.7) ** 2 + wax / 10
        >>> sampler = bfw.integration.OptunaSampler(constraints=["oil + wax == 1"], seed=0)
        >>> study = optuna.create_study(sampler=sampler)
        >>> study.optimize(cost, n_trials=20)
        >>> round(sampler.recommend(study)["wax"], 2)
        0.25
    """

    def __init__(
        self,
        *,
        constraints: Iterable[str] = (),
        seed: Seed = None,
        search_space: Distributions | None = None,
    ) -> None:
        self._constraints = listed(constraints, "constraint")
        self._declared = dict(search_space or {})
        self._entropy = int(np.random.default_rng(seed).integers(2**32))
        self._random = optuna.samplers.RandomSampler(self._entropy)
        if self._declared:
            Translation(self._declared, self._constraints)

    def recommend(self, study: Any) -> dict[str, Any]:
        """Return the best parameters by the model. Under noise, `best_params` are the luckiest."""
        if not study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
            raise ValueError("there is nothing to recommend: no trial is complete")
        if not (shared := self._shared(study)):
            return dict(study.best_params)
        translation = Translation(shared, self._constraints)
        campaign = self._campaign(study, translation, None)
        found = campaign.recommend()
        if found.doubt:
            raise ValueError(f"there is nothing to recommend: {found.doubt}")
        layout, sign = campaign.problem.layout, campaign.problem.sign
        there = [
            trial
            for trial in study.get_trials(False, [TrialState.COMPLETE])
            if (point := translation.inward(trial.params))
            and (layout.vector("a trial", point) == found.point).all()
        ]
        if there:  # with the parameters that only some trials have
            return dict(min(there, key=lambda trial: sign * trial.value).params)
        return translation.outward(layout.point(found.point))

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, Any]:
        """Called by Optuna."""
        self._raise_error_if_multi_objective(study)
        shared = self._shared(study)
        tied = constrained_names(self._constraints, shared)
        return {name: x for name, x in shared.items() if name in tied or not x.single()}

    def sample_relative(
        self, study: Any, trial: Any, search_space: Distributions
    ) -> dict[str, Any]:
        """Called by Optuna."""
        self._raise_error_if_multi_objective(study)
        if not search_space:
            return {}
        translation = Translation(search_space, self._constraints)
        enqueued = trial.system_attrs.get("fixed_params", {})
        tied = constrained_names(self._constraints, search_space) & search_space.keys()
        where = [
            Comparison(f"{name} == {value:g}, as enqueued", {name: 1.0}, value, value)
            for name in sorted(tied)
            if isinstance(value := enqueued.get(name), int | float)
            and hasattr(search_space[name], "low")
        ]
        with _CHOOSING:
            campaign = self._campaign(study, translation, trial.number)
            layout, rows = campaign.problem.layout, campaign.ask(1, where)
            # Optuna wants a trial even when every setting has been tried.
            point = rows[0].point if rows else campaign.recommend(where).point
            params = translation.outward(layout.point(point))
            _note(study, trial, _PLANNED, params)
        return params

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: Any
    ) -> Any:
        """Called by Optuna."""
        self._raise_error_if_multi_objective(study)
        known = self._known(study) | trial.distributions | {param_name: param_distribution}
        if param_name not in constrained_names(self._constraints, known):
            return self._random.sample_independent(study, trial, param_name, param_distribution)
        rng = np.random.default_rng([self._entropy, trial.number])
        share = 1.0 if trial.number == 0 else rng.random()
        chosen = trial.system_attrs.get("fixed_params", {}) | trial.params
        if found := opening_value(param_name, known, chosen, self._constraints, share):
            return found[0]
        _note(study, trial, _UNMET, [param_name, distribution_to_json(param_distribution)])
        Translation(known, self._constraints)  # raises if no trial at all could meet them
        raise optuna.TrialPruned(
            f"the range of {quoted(param_name)} leaves this trial no way to meet the constraints. "
            "Later trials allow for it; pass search_space= to spare this one"
        )

    def after_trial(self, study: Any, trial: Any, state: Any, values: Any) -> None:
        """Called by Optuna. A constraint that could not act must not pass in silence."""
        if state == TrialState.COMPLETE:
            for text in self._constraints:
                _check_met(text, trial, self._known(study))

    def reseed_rng(self) -> None:
        """Called by Optuna, for each of several jobs."""
        self._random.reseed_rng()

    def _known(self, study: Any) -> dict[str, Any]:
        """Return the latest distribution of each parameter that any trial has met."""
        known = dict(self._declared)
        for trial in study.get_trials(deepcopy=False):
            if unmet := trial.system_attrs.get(_UNMET):
                known[unmet[0]] = json_to_distribution(unmet[1])
            known |= trial.distributions
        return known

    def _shared(self, study: Any) -> dict[str, Any]:
        """Return what all complete trials have; the constrained ones only once all are known."""
        known, done = self._known(study), study.get_trials(False, [TrialState.COMPLETE])
        tied = constrained_names(self._constraints, known)
        common = {name for name in known if all(name in trial.params for trial in done)}
        names = common | tied if tied <= known.keys() else common - tied
        return {name: known[name] for name in sorted(names)}

    def _campaign(self, study: Any, translation: Translation, own: int | None) -> Campaign:
        trials = [x for x in study.get_trials(deepcopy=False) if x.number != own]
        options = {
            "budget": len(trials) + MODEL_BUDGET,
            "method": "model",
            "maximize": study.direction == optuna.study.StudyDirection.MAXIMIZE,
        }
        problem = Problem.new(translation.space, options, self._entropy, by_hand=False)
        return Campaign(problem, _rows(trials, translation))


def _check_met(text: str, trial: Any, known: Distributions) -> None:
    names, subject = constrained_names([text], known), f"trial {trial.number}"
    for name in sorted(names - known.keys()):
        problem = f"constraint {quoted(text)}: no trial has had a parameter {quoted(name)}"
        if (hint := nearest(name, known.keys() - names)).startswith("did"):
            raise ValueError(f"{problem}: {hint}")
        warn(problem)
    if not names <= trial.params.keys():
        return
    own = Translation({name: trial.distributions[name] for name in sorted(names)}, [text])
    if not own.space.contains(own.inward(trial.params) or {}):
        warn(f"{subject} breaks {quoted(text)}: its values were fixed, or a range has moved")


def _rows(trials: Sequence[Any], translation: Translation) -> Iterable[TrialRecord]:
    layout = layout_of(translation.space)
    for trial in trials:
        planned: Mapping[str, Any] = trial.system_attrs.get(_PLANNED, {})  # it may have ended early
        if (point := translation.inward({**planned, **trial.params})) is None:
            continue
        row = TrialRecord(trial.number + 1, layout.encode(point), point)
        if trial.state == TrialState.COMPLETE and math.isfinite(trial.value):
            row.status, row.outcomes = "told", {VALUE: trial.value}
        elif trial.state != TrialState.RUNNING:
            row.status = "failed"
        yield row


def _note(study: Any, trial: Any, key: str, value: Any) -> None:
    # Optuna's own samplers store their notes this way; it has no public one.
    study._storage.set_trial_system_attr(trial._trial_id, key, value)  # noqa: SLF001
