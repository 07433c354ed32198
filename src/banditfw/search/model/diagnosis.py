"""How the readings behave: what moves them besides the setting, and how well they are foreseen."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search.model.beliefs import MIN_ROWS, Beliefs
from banditfw.search.model.prediction import Prediction
from banditfw.search.trials import TrialRecord

_MAX_REFITS = 60  # rows, up to which each is left out of the choice of the covariance too


class Validation(NamedTuple):
    """Each trusted reading, less any baseline, beside what the other readings predict."""

    measured: Array
    predicted: Prediction
    refitted: bool  # otherwise the covariance was chosen from all readings, which flatters it
    explained: float  # the share of their variance, which is negative where their mean does better

    @property
    def covered(self) -> int:
        _, low, high = self.predicted
        return int(np.sum((low <= self.measured) & (self.measured <= high)))


class Course(NamedTuple):
    """What one setting would have given at the time of each trusted reading."""

    rows: list[TrialRecord]
    expected: Array
    measured: Array  # the reading, less what its own setting is thought to have changed


class Diagnosis:
    def __init__(self, beliefs: Beliefs, outcome: str) -> None:
        self._beliefs, self._model = beliefs, beliefs.model(outcome)
        self._sign, self._read = (
            beliefs.outcomes.sign(outcome),
            np.isfinite(beliefs.readings(outcome)),
        )
        self._trusted = ~self._model.likeliest.wild

    def course(self, point: Array) -> Course:
        beliefs, model, kept = self._beliefs, self._model, self._trusted
        average = model.likeliest.at_mean_baseline()
        level = average.predict(beliefs.units.of(point[None]))[0]
        own = model.squeeze(model.readings.values) - average.predict(model.readings.points)[0]
        found = model.squeeze.undo(level + np.array([sum(model.baselines().values()), own]))
        rows = [beliefs.rows[k] for k in np.flatnonzero(self._read)[kept]]
        return Course(rows, *self._sign * found[:, kept])

    def validation(self, level: float) -> Validation:
        model, kept = self._model, self._trusted
        refitted = MIN_ROWS < kept.size <= _MAX_REFITS
        errors, sds = (x[kept] for x in model.left_out(refitted=refitted))
        values = (model.squeeze(model.readings.values) - sum(model.causes.values()))[kept]
        predicted = Prediction.in_sign(self._sign, model.central(values - errors, sds, level))
        explained = 1 - np.mean(errors**2) / values.var() if np.ptp(values) else math.nan
        measured = model.squeeze.undo(values) if model.causes else model.readings.values[kept]
        return Validation(self._sign * measured, predicted, refitted, float(explained))
