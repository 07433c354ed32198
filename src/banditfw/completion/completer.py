"""Matrix completion as a scikit-learn regressor."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import root_mean_squared_error
from sklearn.utils.validation import check_is_fitted

from banditfw._core import checks
from banditfw._core.alignment import matched_rows
from banditfw._core.labels import encode, plain_label
from banditfw._core.messages import progress_bar
from banditfw._core.types import Array, Seed
from banditfw.completion.ids import split_pairs
from banditfw.completion.model import Model
from banditfw.completion.offline import Ratings, hold_out
from banditfw.completion.values import read_missing, read_values
from banditfw.sets.factored.base import DEFAULT_MAX_RANK


class MatrixCompleter(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predict a rating as a mean, plus a user's and an item's offset, plus a low-rank term.

    That term is an entry of a matrix whose rank is found from the data, and which is never formed.
    Ids are any hashable values, and new ones may come at any time. Each row is one observation, so
    a repeated pair counts again and is drawn towards the mean of its ratings.

    Args:
        radius: The largest nuclear norm of the matrix; 0 leaves the offsets alone. By default there
            is no bound, and the data decide how far the matrix is shrunk.
        max_rank: The rank to which the matrix is cut back; 100 by default.
        n_steps: The most passes that `fit` makes over the table.
        missing: One or more values, such as 99, that stand for no rating; their rows are left out.
            By default a value that looks like one is refused. "none" takes every value as it is.
        seed: Picks the order of `fit`'s passes, and the ratings that it holds out; 0 by default.
        progress: Show a progress bar in `fit`.

    Examples:
        >>> pairs = [("u1", "tea"), ("u1", "cake"), ("u2", "tea"), ("u2", "soup"), ("u3", "tea")]
        >>> model = bfw.MatrixCompleter().fit(pairs, [3, 5, 3, 1, 4])
        >>> model.recommend("u3", 2)
        ['cake', 'soup']
    """

    def __init__(
        self,
        *,
        radius: float | None = None,
        max_rank: int | None = None,
        n_steps: int = 100,
        missing: float | Sequence[float] | str | None = None,
        seed: Seed = None,
        progress: bool = False,
    ) -> None:
        self.radius = radius
        self.max_rank = max_rank
        self.n_steps = n_steps
        self.missing = missing
        self.seed = seed
        self.progress = progress

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Forget everything, and fit a whole table. `X` has two columns: user and item."""
        model = Model(_headings(X), *self._limits())
        n_steps = checks.count("n_steps", self.n_steps)
        rng = np.random.default_rng(0 if self.seed is None else self.seed)
        if (ratings := self._take_in(model, X, y)) is None:
            raise ValueError("every rating is missing")
        with progress_bar("Fitting", shown=self.progress) as show:
            model.fit(ratings, n_steps, rng, show)
        self._model = model
        return self

    def partial_fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from each rating in turn. The time goes with their number, so one will do."""
        limits, headings = self._limits(), _headings(X)
        model = getattr(self, "_model", None) or Model(headings, *limits)
        model.refuse_swap(headings)
        if limits[0] == 0 and model.radius != 0:
            raise ValueError("radius cannot shrink to 0 in mid-stream: call fit")
        if (ratings := self._take_in(model, X, y)) is not None:
            model.limit(*limits)
            model.learn(ratings)
            self._model = model
        return self

    def _take_in(self, model: Model, X: Any, y: ArrayLike) -> Ratings | None:
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        users, items = split_pairs(X)
        values = read_values(matched_rows("y", y, X, "X"), len(users))
        if self.missing is not None and (gaps := np.isin(values, read_missing(self.missing))).any():
            checks.require_finite("y", values)  # while the rows still have the caller's numbers
            labels = encode(users, "user"), encode(items, "item")
            if not (rows := np.flatnonzero(~gaps)).size:
                return None
            users, items = ([names[k] for k in codes[rows].tolist()] for codes, names in labels)
            values = values[rows]
        return model.take_in(users, items, values, refuse_codes=self.missing is None)

    def predict(self, X: Any) -> Array:
        """Predict each pair, within the range of the ratings seen. An unknown id has no offset."""
        model = self._fitted
        model.refuse_swap(_headings(X))
        if len(X) == 0:
            return np.empty(0)
        users, items = split_pairs(X)
        return model.predict(model.users.look_up(users).numbers, model.items.look_up(items).numbers)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R squared. As in `fit`, pandas rows are matched by their labels."""
        y = matched_rows("y", y, X, "X")
        weights = matched_rows("sample_weight", sample_weight, X, "X")
        if codes := read_missing(self.missing):
            is_rating = ~np.isin(np.ravel(y), codes)
            weights = is_rating * (1.0 if weights is None else np.ravel(weights))
        return float(super().score(X, y, weights))

    def recommend(self, user: Hashable, n: int = 10) -> list[Hashable]:
        """Return the n unrated items that the user is most likely to take up and to like.

        That weighs the predicted rating by the chance that such a user rates the item at all. So
        on clicks, where every rating is 1, it goes by what users with the same clicks chose. To
        rank by the predicted rating alone, sort the result of `predict`.
        """
        model, user = self._fitted, plain_label(user)
        model.users.refuse_other_types([user])
        return [model.items.names[item] for item in model.best_unrated(user, checks.count("n", n))]

    @property
    def radius_(self) -> float:
        """The radius that was given, or else the matrix's nuclear norm."""
        model = self._fitted
        return model.norm(model.weights) if model.radius is None else model.radius

    @property
    def rank_(self) -> int:
        """The number of factors that count in predictions."""
        return self._fitted.rank

    @property
    def dropped_mass_(self) -> float:
        """The nuclear norm of the factors that were found, but that `max_rank` leaves out."""
        return self._fitted.dropped_mass

    @property
    def n_features_in_(self) -> int:
        """2, once it is fitted."""
        check_is_fitted(self)
        return 2

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns that it was fitted on, if they had any."""
        headings = self._fitted.headings
        if not headings or headings == ["0", "1"]:
            raise AttributeError("the model was not fitted on named columns")
        return np.array(headings, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        tags.regressor_tags.poor_score = True  # on scikit-learn's data, whose columns are no ids
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    @property
    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):  # asking scikit-learn takes longer than a prediction
            check_is_fitted(self)
        return self._model

    def _limits(self) -> tuple[float | None, int]:
        radius = None if self.radius is None else checks.non_negative("radius", self.radius)
        max_rank = DEFAULT_MAX_RANK if self.max_rank is None else self.max_rank
        max_rank = checks.count("max_rank", max_rank)
        return radius, 0 if radius == 0 else max_rank

    @property
    def _settings(self) -> dict[str, Any]:
        seed = self.seed if isinstance(self.seed, int | np.integer) else None
        return self.get_params() | {"seed": seed}

    def _snapshot(self) -> dict[str, Any]:
        return self._model.snapshot() if self.__sklearn_is_fitted__() else {}

    def _resume(self, state: dict[str, Any]) -> None:
        if state:
            self._model = Model([], *self._limits())
            self._model.resume(state)


def _headings(X: Any) -> list[str]:
    return [str(name) for name in getattr(X, "columns", [])]


def held_out_errors(model: MatrixCompleter, pairs: Any, values: Array) -> list[float]:
    """Fit four fifths. Return the RMSE on the rest, if any, of the offsets and of the model."""
    users, items = (encode(column).codes for column in split_pairs(pairs))
    # With the generator that `fit` uses, it would find its own tenth already gone.
    held = hold_out(users, items, 0.2, np.random.default_rng(model.seed).spawn(1)[0])
    if values.size < 10 or held.all():
        return []
    models = [clone(model).set_params(radius=0, progress=False), model] if held.any() else []
    fitted = (one.fit(pairs[~held], values[~held]) for one in models)
    return [root_mean_squared_error(values[held], one.predict(pairs[held])) for one in fitted]
