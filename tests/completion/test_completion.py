import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import banditfw as bfw
from benchmarks import ratings
from benchmarks.ratings import rmse, split, streamed

PAIRS, VALUES = ratings.planted((30, 20), 400, rank=2, offsets=1)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_radius_and_a_rank_hold_and_what_they_cut_is_counted(method):
    small, thin = bfw.MatrixCompleter(radius=9), bfw.MatrixCompleter(max_rank=1)
    for _ in range(9):
        models = [getattr(model, method)(PAIRS, VALUES)._model for model in (small, thin)]
    x, y = (np.asarray(model._filter.factors(model.weights)) for model in models)
    assert 8 < np.linalg.norm(x, "nuc") <= 9 + 1e-9
    assert np.linalg.matrix_rank(y) == thin.rank_ == 1
    assert thin.radius_ == pytest.approx(np.linalg.norm(y, "nuc"))
    assert thin.dropped_mass_ > 0 == small.dropped_mass_


def test_a_stream_of_noise_does_no_harm_and_one_row_does_not_undo_a_fit():
    train, held = split(*ratings.pure_noise())
    assert rmse(streamed(*train), *held) < 1.001 * rmse(streamed(*train, radius=0), *held)
    model = bfw.MatrixCompleter(seed=0).fit(PAIRS, VALUES)
    before = rmse(model, PAIRS, VALUES)
    assert rmse(model.partial_fit(PAIRS[:1], VALUES[:1]), PAIRS, VALUES) < 1.02 * before


@pytest.mark.parametrize("load", [ratings.movielens, ratings.filmtrust])
def test_real_ratings_beat_the_offsets(data, load):
    train, held = split(*load(data))
    ours, offsets = (bfw.MatrixCompleter(radius=r, seed=0).fit(*train) for r in (None, 0))
    assert rmse(ours, *held) <= 0.988 * rmse(offsets, *held)
    assert rmse(streamed(*train), *held) < rmse(streamed(*train, radius=0), *held)


@pytest.mark.parametrize(("make", "limit"), [(ratings.planted, 0.3), (ratings.pure_noise, 1.003)])
def test_the_radius_suits_the_data(make, limit):
    train, held = split(*make())
    ours, offsets = (bfw.MatrixCompleter(radius=r, seed=0).fit(*train) for r in (None, 0))
    assert rmse(ours, *held) <= limit * rmse(offsets, *held)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_units_do_not_matter(scale):
    def predictions(scale):
        model = bfw.MatrixCompleter(seed=0, n_steps=10).fit(PAIRS[:300], scale * VALUES[:300])
        return model.partial_fit(PAIRS[300:], scale * VALUES[300:]).predict(PAIRS) / scale

    assert_allclose(predictions(scale), predictions(1), atol=1e-5)


def test_repeated_rows_do_not_pass_for_structure():
    pairs, values = ratings.planted((60, 40), 1000, rank=0)
    assert bfw.MatrixCompleter(seed=0).fit(np.tile(pairs, (2, 1)), np.tile(values, 2)).radius_ == 0


def test_swapped_columns_are_refused():
    frame = pd.DataFrame(PAIRS, columns=["user", "item"])
    with pytest.raises(ValueError, match="columns"):
        bfw.MatrixCompleter(radius=0).fit(frame, VALUES).predict(frame[["item", "user"]])


def test_ids_are_any_hashable_values():
    named = [(f"0{user}", (item, None)) for user, item in PAIRS]
    numbered, *others = (
        bfw.MatrixCompleter(seed=0).fit(X, VALUES).predict(X)
        for X in (PAIRS, named, pd.DataFrame(named), pd.DataFrame(PAIRS).astype("category"))
    )
    for other in others:
        assert_array_equal(other, numbered)


def test_recommendations_beat_the_svd_and_the_most_popular(data):
    found = ratings.precisions(*ratings.movielens(data), liked=4)
    assert found["ours"] > 1.03 * max(found["rank-20 SVD"], found["most popular"])


@pytest.mark.parametrize("n_users", [12, 300])
def test_clicks_are_ranked_by_what_such_users_clicked(n_users):
    rng = np.random.default_rng(0)
    is_alike = np.equal.outer(np.arange(n_users) % 2, np.arange(20) % 2)
    clicks = np.argwhere(rng.random(is_alike.shape) < np.where(is_alike, 0.6, 0.02))
    model = bfw.MatrixCompleter().fit(clicks, np.ones(len(clicks)))
    assert np.mean([is_alike[u, model.recommend(u, 1)] for u in range(n_users)]) > 0.9
    assert model.recommend("stranger", 1)[0] in np.argsort(np.bincount(clicks[:, 1]))[-3:]


def test_where_who_rated_what_is_random_the_best_rated_items_are_recommended():
    model = bfw.MatrixCompleter(seed=0).fit(PAIRS, VALUES)
    unrated = sorted(set(range(20)) - set(PAIRS[PAIRS[:, 0] == 3, 1]))
    best_first = np.array(unrated)[np.argsort(-model.predict([(3, i) for i in unrated]))].tolist()
    assert model.recommend(3, 2) == best_first[:2]
    assert model.recommend(3, 99) == best_first
    assert len(model.recommend("stranger", 99)) == 20
    assert model.predict([("stranger", "novelty")]) == pytest.approx(VALUES.mean())


def test_it_is_a_scikit_learn_regressor():
    search = GridSearchCV(bfw.MatrixCompleter(n_steps=30), {"radius": [0, 40]}, cv=3)
    model = search.fit(pd.DataFrame(PAIRS), VALUES).best_estimator_
    assert model.radius_ == 40
    with pytest.raises(NotFittedError):
        clone(model).predict(PAIRS)


def test_a_pickle_carries_on_in_mid_stream():
    model = bfw.MatrixCompleter().partial_fit(PAIRS[:50], VALUES[:50])
    twin = pickle.loads(pickle.dumps(model))
    assert_array_equal(*(m.partial_fit(PAIRS, VALUES).predict(PAIRS) for m in (model, twin)))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([("new", 1), (2, 2)], [1, np.nan], "row 1 is nan"),
        ([("new", 1), (2, None)], [1, 2], "item in row 1 is missing"),
        ([("new", 1), (2, 2, 3)], [1, 2], "row 1 of X"),
        (np.ones((2, 3)), [1, 2], "two columns"),
        ([("new", 1)], [1, 2], "1 rows"),
    ],
)
def test_bad_ratings_change_nothing(method, X, y, cause):
    model = bfw.MatrixCompleter().partial_fit(PAIRS, VALUES)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=cause):
        getattr(model, method)(X, y)
    assert pickle.dumps(model) == before


TABLE = pd.DataFrame(
    {"userId": [f"00{u}" for u in PAIRS[:, 0]], "movieId": PAIRS[:, 1], "rating": VALUES.round(1)}
)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: TABLE.to_csv(path, index=False),
        lambda path: TABLE.to_csv(path, index=False, header=False, sep=" "),
        lambda path: TABLE.iloc[:, ::-1].to_csv(path, sep=";", decimal=","),
        lambda path: TABLE.set_axis(["who", "what", "mark"], axis=1).to_csv(path),
    ],
)
def test_the_command_predicts_as_the_library_does(cli, save):
    save("ratings.csv")
    Path("asked.csv").write_text("003,4\n=1+1,7\n")
    status, out, _ = cli("complete", "ratings.csv", "--pairs", "asked.csv", "--out", "out.csv")
    assert status == 0
    assert "offsets alone" in out
    model = bfw.MatrixCompleter(seed=0).fit(TABLE.iloc[:, :2], TABLE.rating)
    written = pd.read_csv("out.csv", dtype={"user": str})
    assert written.user.tolist() == ["003", "'=1+1"]
    assert_allclose(written.prediction, model.predict([("003", 4), ("=1+1", 7)]), atol=1e-8)


def test_a_first_pair_of_strangers_is_no_header(cli):
    Path("ratings.csv").write_text("ann,tea,4\nbob,cake,2\n")
    Path("asked.csv").write_text("newcomer,pie\nann,cake\n")
    _, out, notes = cli("complete", "ratings.csv", "--pairs", "asked.csv")
    assert out.splitlines()[1] == "newcomer,pie,3.0"
    assert "no ratings for 1 of its users" in notes


def test_the_command_lists_top_items(cli):
    TABLE.to_csv("ratings.csv", index=False)
    assert cli("complete", "ratings.csv", "--top", 2, "--out", "top.xlsx")[0] == 0
    top = pd.read_excel("top.xlsx", dtype={"user": str, "item": int})
    assert len(top) == 60
    assert top.merge(TABLE, left_on=["user", "item"], right_on=["userId", "movieId"]).empty


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("userId,movieId,timestamp\n1,2,964982703\n", "--rating none"),
        ("movieId,rating,timestamp\n1,2,964982703\n", "no user column"),
        ("id,who,what,rating\n1,2,3,4\n", "--user"),
        ("user,rating\n1,2\n", "no item column"),
        ("user,item,rating\n1,2,3\n1,3,NaN\n", "row 3"),
        ("user,item,rating\n1,2,3\n,3,4\n", "row 3: user is empty"),
    ],
)
def test_the_command_refuses_by_row_or_name(refused, text, cause):
    Path("ratings.csv").write_text(text)
    assert cause in refused("complete", "ratings.csv", "--out", "top.csv")
    assert not Path("top.csv").exists()
