"""Matrix completion as a scikit-learn regressor."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import root_mean_squared_error
from sklearn.utils.validation import check_is_fitted

from banditfw._core import checks
from banditfw._core.alignment import matched_rows
from banditfw._core.display import progress_bar
from banditfw._core.labels import Labels, plain_label
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, Seed
from banditfw.completion.model import Model
from banditfw.completion.offline import LeastSquares, choose_multiple
from banditfw.completion.ratings import Ratings, read_values, split_pairs
from banditfw.completion.streaming import Interactions
from banditfw.sets.factored.face import DEFAULT_MAX_RANK


class MatrixCompleter(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predict a rating as a mean, plus a user's and an item's offset, plus a low-rank term.

    That term is an entry of a matrix in a nuclear ball, which is never formed. Ids are any
    hashable values, and new ones may come at any time. Each row is one observation, so a repeated
    pair counts again and is drawn towards the mean of its ratings.

    Args:
        radius: The ball's radius; 0 leaves the offsets alone. By default `fit` chooses it on a
            held-out tenth, and `partial_fit` takes twice the norm of the residuals so far.
        max_rank: The rank to which the matrix is cut back; 100 by default.
        n_steps: The Frank-Wolfe steps of `fit`.
        seed: Picks the held-out tenth.
        progress: Show progress bars in `fit`.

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
        seed: Seed = None,
        progress: bool = False,
    ) -> None:
        self.radius = radius
        self.max_rank = max_rank
        self.n_steps = n_steps
        self.seed = seed
        self.progress = progress

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Forget everything, and fit a whole table. `X` has two columns: user and item."""
        (radius, max_rank), n_steps = self._limits(), checks.count("n_steps", self.n_steps)
        model = Model(_headings(X))
        batch, residuals = model.take_in(*_read(X, y))

        def solve(
            problem: LeastSquares, radius: float, verb: str = "Trying"
        ) -> tuple[LowRank, float]:
            with progress_bar(f"{verb} radius {radius:.4g}", shown=self.progress) as show:
                return problem.solve(radius, n_steps, max_rank, show)

        if radius is None:
            rng = np.random.default_rng(self.seed)
            radius = choose_multiple(batch, model.shape, rng, solve) * model.residual_norm
        x, dropped = solve(LeastSquares(residuals, model.shape), radius, "Fitting")
        model.interactions, model.radius = Interactions(x, dropped), radius
        self._model = model
        return self

    def partial_fit(self, X: Any, y: ArrayLike) -> Self:
        """Update the offsets with a batch, and take one round of `AdaptiveFrankWolfe`."""
        _, max_rank = self._limits()
        model = getattr(self, "_model", None) or Model(_headings(X))
        model.refuse_swap(_headings(X))
        if self._streaming_radius(model) < model.radius:
            raise ValueError(f"radius cannot shrink below {model.radius:g} in mid-stream: call fit")
        _, residuals = model.take_in(*_read(X, y))
        model.radius = self._streaming_radius(model)
        if model.radius > 0:
            model.interactions.learn(residuals, model.radius, max_rank)
        self._model = model
        return self

    def predict(self, X: Any) -> Array:
        """Predict each pair, within the range of the ratings seen. An unknown id has no offset."""
        model = self._fitted
        model.refuse_swap(_headings(X))
        if len(X) == 0:
            return np.empty(0)
        users, items = split_pairs(X)
        model.refuse_other_types(users.names, items.names)
        return model.predict(model.users.find(users), model.items.find(items))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R squared. As in `fit`, pandas rows are matched by their labels."""
        weights = matched_rows("sample_weight", sample_weight, X, "X")
        return float(super().score(X, matched_rows("y", y, X, "X"), weights))

    def recommend(self, user: Hashable, n: int = 10) -> list[Hashable]:
        """Return the n unrated items that the user is most likely to take up and to like.

        That weighs the predicted rating by the chance that such a user rates the item at all. So
        on clicks, where every rating is 1, it goes by what users with the same clicks chose. To
        rank by the predicted rating alone, sort the result of `predict`.
        """
        model, user = self._fitted, plain_label(user)
        model.refuse_other_types([user], [])
        return [model.items.names[item] for item in model.best_unrated(user, checks.count("n", n))]

    @property
    def radius_(self) -> float:
        """The radius in use."""
        return self._fitted.radius

    @property
    def rank_(self) -> int:
        """The number of factors that are kept."""
        return self._fitted.interactions.rank

    @property
    def dropped_mass_(self) -> float:
        """The nuclear norm that cuts to `max_rank` have taken off, in all."""
        return self._fitted.interactions.dropped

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
        check_is_fitted(self)
        return self._model

    def _limits(self) -> tuple[float | None, int]:
        radius = None if self.radius is None else checks.non_negative("radius", self.radius)
        max_rank = DEFAULT_MAX_RANK if self.max_rank is None else self.max_rank
        return radius, checks.count("max_rank", max_rank)

    def _streaming_radius(self, model: Model) -> float:
        given, _ = self._limits()
        return max(model.radius, 2 * model.residual_norm) if given is None else given

    @property
    def _settings(self) -> dict[str, Any]:
        seed = self.seed if isinstance(self.seed, int | np.integer) else None
        return self.get_params() | {"seed": seed}

    def _snapshot(self) -> dict[str, Any]:
        return self._model.snapshot() if self.__sklearn_is_fitted__() else {}

    def _resume(self, state: dict[str, Any]) -> None:
        if state:
            self._model = Model([])
            self._model.resume(state)


def _headings(X: Any) -> list[str]:
    return [str(name) for name in getattr(X, "columns", [])]


def _read(X: Any, y: ArrayLike) -> tuple[Labels, Labels, Array]:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    users, items = split_pairs(X)
    return users, items, read_values(matched_rows("y", y, X, "X"), users.codes.size)


def held_out_errors(model: MatrixCompleter, pairs: Any, values: Array) -> list[float]:
    """Fit four fifths. Return the RMSE on the rest, if any, of the offsets and of the model."""
    users, items = split_pairs(pairs)
    held = Ratings(users.codes, items.codes, values).hold_out(5, np.random.default_rng(model.seed))
    models = [clone(model).set_params(radius=0, progress=False), model] if held.any() else []
    fitted = (one.fit(pairs[~held], values[~held]) for one in models)
    return [root_mean_squared_error(values[held], one.predict(pairs[held])) for one in fitted]
