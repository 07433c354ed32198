"""Bayesian optimisation by `Optimizer`'s model, as a sampler of Optuna."""

import itertools
import threading
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import moocore
import numpy as np

from banditfw._core.checks import require_extra
from banditfw._core.messages import ALIKE, misspelt, nearest, quoted, warn
from banditfw._core.types import Array, Seed
from banditfw.search.problem.goals import read_weights
from banditfw.search.recommend.recommendation import recommend
from banditfw.search.space.constraints import Constraint, pinned_at
from banditfw.search.space.parsing import listed
from banditfw.search.strategy import Recommendation

require_extra("optuna")
import optuna  # noqa: E402
from optuna.distributions import distribution_to_json  # noqa: E402
from optuna.trial import TrialState  # noqa: E402

from banditfw.integration.optuna_history import (  # noqa: E402
    PLANNED,
    SHARES,
    UNMET,
    StudyHistory,
    StudySearch,
    all_trials,
    has_reports,
    known_distributions,
    signs_of,
)
from banditfw.integration.optuna_space import (  # noqa: E402
    Distributions,
    Translation,
    alias,
    at_share,
    constrained_names,
    first_value,
)

_CHOOSING = threading.Lock()  # so that each thread sees the trials that the others have opened
_MAX_AHEAD = 16  # an open trial without a plan that is older than so many others was abandoned
_ATTEMPTS = 3  # at a plan that no other trial has


class OptunaSampler(optuna.samplers.BaseSampler):  # type: ignore[misc]
    """The model of `Optimizer`, for Optuna studies with up to 6 objectives and dozens of trials.

    It keeps no state but its seed, so a study resumes from any storage, and processes may share
    one. Running trials count as pending, failed ones as places to avoid, and pruned ones by their
    last report. It learns the constraints that trials set, which parameters a trial leaves out,
    and which ranges follow other parameters.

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
        if self._declared:
            Translation(self._declared, self._constraints).space()

    def recommend(self, study: Any, *, weights: Sequence[float] | None = None) -> dict[str, Any]:
        """Return the best parameters by the model. Under noise, `best_params` are the luckiest.

        Of several objectives' front they are the most balanced, under a weight for each.
        """
        return dict(self._best(study, weights)[0].params)

    def front(self, study: Any) -> list[Any]:
        """Return the best trade-offs by the model. Under noise, `best_trials` are the luckiest."""
        return self._best(study, None)[1]

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, Any]:
        """Called by Optuna."""
        history = self._history(study)
        return {k: x for k, x in history.distributions.items() if k not in history.dependent}

    def sample_relative(
        self, study: Any, trial: Any, search_space: Distributions
    ) -> dict[str, Any]:
        """Called by Optuna."""
        with _CHOOSING:
            for _ in range(_ATTEMPTS):
                if not (history := self._history(study, search_space)).distributions:
                    return {}
                params, shares = self._plan(history, trial, _fixed_params(study, trial))
                _note(study, trial, SHARES, shares)
                _note(study, trial, PLANNED, params)
                if not _was_planned_meanwhile(study, trial, history.trials, params):
                    break
        return {name: value for name, value in params.items() if name in search_space}

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: Any
    ) -> Any:
        """Called by Optuna."""
        trials = all_trials(study)
        notes: Any = next(
            (x.system_attrs for x in reversed(trials) if x.number == trial.number), {}
        )
        if param_name in notes.get(SHARES, ()):
            return at_share(notes[SHARES][param_name], param_distribution)
        known = known_distributions(trials, self._declared)
        known |= trial.distributions | {param_name: param_distribution}
        rng = np.random.default_rng(
            [self._entropy, trial.number, zlib.crc32(ascii(param_name).encode())]
        )
        if param_name not in constrained_names(self._constraints, known):
            at_random = optuna.samplers.RandomSampler(int(rng.integers(2**32)))
            return at_random.sample_independent(study, trial, param_name, param_distribution)
        share = 1.0 if trial.number == 0 else rng.random()
        chosen = _fixed_params(study, trial) | trial.params
        if found := first_value(param_name, known, chosen, self._constraints, share):
            return found[0]
        _note(study, trial, UNMET, [param_name, distribution_to_json(param_distribution)])
        Translation(known, self._constraints).space()  # raises if no trial could meet them
        raise optuna.TrialPruned(
            f"the range of {quoted(param_name)} leaves this trial no way to meet the constraints. "
            "Later trials allow for it; pass search_space= to spare this one"
        )

    def after_trial(self, study: Any, trial: Any, state: Any, values: Any) -> None:
        """Called by Optuna. A constraint that could not act must not pass in silence."""
        if state == TrialState.COMPLETE:
            for text in self._constraints:
                _check_met(text, trial, known_distributions(all_trials(study), self._declared))

    def _history(self, study: Any, given: Distributions | None = None) -> StudyHistory:
        return StudyHistory(study, self._declared | dict(given or {}), self._constraints)

    def _plan(self, history: StudyHistory, trial: Any, fixed: dict[str, Any]) -> tuple[Any, Any]:
        """Return a trial's parameters, and the positions of the dependent ones in their ranges.

        An earlier running trial without a plan is being planned by another process, from the same
        results. That one will take the batch's first point, so this one takes the next.
        """
        others = [x for x in history.trials if x.number != trial.number]
        search = history.search(self._entropy, others, forecasts=True)
        campaign, where = search.campaign, _pins(history, search, fixed)
        recent = (x for x in others if 0 < trial.number - x.number <= _MAX_AHEAD)
        running = (x.number + 1 for x in recent if x.state == TrialState.RUNNING)
        rows = campaign.ask(1 + len({*running} - campaign.trials.rows.keys()), where)
        if not rows:  # Optuna wants a trial even when every setting has been tried
            return search.outward(campaign.recommend(where).point)
        # The model may ask for a replicate, which would teach nothing if the objective is exact.
        later = (row for _ in range(_ATTEMPTS) for row in campaign.ask(1, where))
        plans = (search.outward(row.point) for row in itertools.chain(rows[-1:], later))
        tried = [x.params for x in others]
        return next((x for x in plans if x[0] not in tried), search.outward(rows[-1].point))

    def _best(self, study: Any, weights: Sequence[float] | None) -> tuple[Any, list[Any]]:
        """Return the recommended trial, and the trials on the Pareto front.

        The model is fitted to the feasible trials alone if the constraints give no margins, or if a
        fit to all trials recommends none of them.
        """
        history = self._history(study)
        complete = [x for x in history.trials if x.state == TrialState.COMPLETE]
        feasible = [x for x in complete if all(c <= 0 for c in x.constraints.values())]
        if not feasible:
            lack = "has met its constraints" if complete else "is complete"
            raise ValueError(f"there is nothing to recommend: no trial {lack}")
        if not history.distributions:
            return study.best_trials[0], study.best_trials
        has_margins = any(c < 0 for x in complete for c in x.constraints.values())
        unpruned = [x for x in history.trials if not has_reports(x)]
        for trials in (unpruned if has_margins or feasible == complete else feasible, feasible):
            search = history.search(self._entropy, trials, forecasts=False)
            found = _recommended(search, weights)
            if not found.refusal and (best := _trials_at(search, feasible, found.point[None])):
                return _non_dominated(
                    study, best[0], _trials_at(search, feasible, found.trade_offs)
                )
        reason = found.refusal or "no trial lies within the present ranges and constraints"
        raise ValueError(f"there is nothing to recommend: {reason}")


def _recommended(search: StudySearch, weights: Sequence[float] | None) -> Recommendation:
    n = len(search.objectives)
    if weights is not None and (isinstance(weights, Mapping) or len(weights) != n):
        raise ValueError(f"give a list with a weight for each of the {n} objectives")
    named = None if weights is None else dict(zip(search.objectives, weights, strict=True))
    goals = search.campaign.problem.outcomes.goals
    problem, posterior = search.campaign.problem, search.campaign.posterior()
    return recommend(problem, posterior, (), read_weights(goals, named), prefers_runs=True)


def _non_dominated(study: Any, best: Any, front: list[Any]) -> tuple[Any, list[Any]]:
    """Drop trials that the model puts on the front, but whose observed values are dominated."""
    losses = np.array([x.values for x in front]) * signs_of(study)
    kept = moocore.is_nondominated(losses)
    if not kept[place := front.index(best)]:
        best = front[np.argmax(kept & (losses <= losses[place]).all(axis=1))]
    return best, list(itertools.compress(front, kept))


def _trials_at(search: StudySearch, trials: Sequence[Any], points: Array) -> list[Any]:
    """Return one of these trials for each point that has one."""
    rows, system = search.campaign.trials.rows, search.campaign.problem.layout.system
    told = [x for x in trials if (row := rows.get(x.number + 1)) and row.status == "told"]
    firsts = system.first_of_same(np.vstack([points, *(rows[x.number + 1].point for x in told)]))
    by_setting = dict(zip(firsts[len(points) :], told, strict=True))
    return [by_setting[first] for first in firsts[: len(points)] if first in by_setting]


def _fixed_params(study: Any, trial: Any) -> dict[str, Any]:
    """Return the values that are fixed by `enqueue_trial` or by a `PartialFixedSampler`."""
    wrapped = getattr(study.sampler, "_fixed_params", {})
    return wrapped | trial.system_attrs.get("fixed_params", {})


def _pins(history: StudyHistory, search: StudySearch, fixed: dict[str, Any]) -> list[Constraint]:
    """Return constraints that hold fixed parameters. Skip one out of range, unless constrained."""
    setting, system = search.translation.inward(fixed, {}), search.campaign.problem.layout.system
    pins: list[Constraint] = []
    for name in sorted(fixed.keys() - {*history.optional}):
        if (key := alias(name)) in setting:
            value = search.translation.variables[key]._encode(key, setting[key])
            if (
                name in history.tied
                or system.on_levels(system.lower * 0 + value)[system.place[key]]
            ):
                pins.append(pinned_at(f"{name} == {fixed[name]}, which is fixed", key, value))
    return pins


def _was_planned_meanwhile(study: Any, trial: Any, seen: Sequence[Any], params: Any) -> bool:
    known = {x.number for x in seen if PLANNED in x.system_attrs} | {trial.number}
    fresh = (x for x in all_trials(study) if x.number not in known)
    return bool(params) and any(x.system_attrs.get(PLANNED) == params for x in fresh)


def _check_met(text: str, trial: Any, known: Distributions) -> None:
    names, subject = constrained_names([text], known), f"trial {trial.number}"
    for name in sorted(names - known.keys()):
        problem = f"constraint {quoted(text)}: no trial has had a parameter {quoted(name)}"
        if misspelt(name, others := known.keys() - names, ALIKE):
            raise ValueError(f"{problem}: {nearest(name, others)}")
        warn(problem)
    if not names <= trial.params.keys():
        return
    own = Translation({name: trial.distributions[name] for name in sorted(names)}, [text])
    if not own.space().contains(own.inward(trial.params, {})):
        warn(f"{subject} breaks {quoted(text)}: its values were fixed, or a range has moved")


def _note(study: Any, trial: Any, key: str, value: Any) -> None:
    # Optuna's own samplers store their notes this way; it has no public one.
    study._storage.set_trial_system_attr(trial._trial_id, key, value)
