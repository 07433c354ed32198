"""How much a completer gains on the offsets."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error

from banditfw._core.types import Array
from banditfw.completion.completer import MatrixCompleter
from banditfw.completion.ratings import Ratings, split_pairs


def held_out_errors(model: MatrixCompleter, pairs: Any, values: Array) -> list[float]:
    """Fit four fifths. Return the RMSE on the rest, if any, of the offsets and of the model."""
    users, items = split_pairs(pairs)
    held = Ratings(users.codes, items.codes, values).hold_out(5, np.random.default_rng(model.seed))
    models = [clone(model).set_params(radius=0, progress=False), model] if held.any() else []
    fitted = (one.fit(pairs[~held], values[~held]) for one in models)
    return [root_mean_squared_error(values[held], one.predict(pairs[held])) for one in fitted]
