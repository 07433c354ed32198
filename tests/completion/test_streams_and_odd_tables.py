"""`partial_fit` as a stream, and tables that are not plain ratings."""

import itertools
import pickle
import string
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import banditfw as bfw
from benchmarks import ratings
from benchmarks.ratings import rmse, split

PAIRS, VALUES = ratings.planted((60, 40), 1500, rank=2, offsets=0.5)
STARS = (3 + VALUES).round().clip(1, 5)


def streamed(pairs, values, size, **settings):
    model = bfw.MatrixCompleter(**settings)
    for start in range(0, len(values), size):
        model.partial_fit(pairs[start : start + size], values[start : start + size])
    return model


def test_the_size_of_the_batches_does_not_matter():
    one, *others = (streamed(PAIRS, VALUES, size).predict(PAIRS) for size in (1, 37, 1500))
    for other in others:
        assert_allclose(other, one, atol=1e-6)


@pytest.mark.parametrize(("size", "limit"), [(1, 0.860), (100, 0.915)])
def test_movielens_in_time_order_beats_a_tuned_sgd(data, size, limit):
    assert ratings.predicted_in_turn(*ratings.movielens_in_time_order(data), size) < limit


def test_a_stream_goes_on_from_a_fit_with_new_users_and_items():
    train, held = split(*ratings.planted((300, 200), 40_000))
    is_early = (train[0] < [200, 150]).all(axis=1)
    model = bfw.MatrixCompleter().fit(train[0][is_early], train[1][is_early])
    assert rmse(model.partial_fit(train[0][~is_early], train[1][~is_early]), *held) < 0.37


@pytest.mark.parametrize(
    "spell",
    [lambda x: x * 2**40 - 2**50, lambda x: x.astype("i2"), lambda x: x.astype("u8"), np.float32],
)
def test_any_kind_of_whole_number_is_one_id(spell):
    found = streamed(spell(PAIRS), VALUES, 100).predict(spell(PAIRS))
    assert_array_equal(found, streamed(PAIRS, VALUES, 100).predict(PAIRS))


def test_who_rated_what_is_kept_however_it_is_joined(monkeypatch):
    monkeypatch.setattr("banditfw.completion.affinity._MAX_BUFFERED", 100)
    model = streamed(PAIRS, VALUES, 3)
    for user in range(60):
        assert set(model.recommend(user, 99)) == set(range(40)) - set(PAIRS[PAIRS[:, 0] == user, 1])


def test_factors_can_be_switched_on_in_mid_stream_but_not_off():
    model = bfw.MatrixCompleter(radius=0).fit(PAIRS, VALUES).set_params(radius=None)
    for _ in range(10):
        model.partial_fit(PAIRS, VALUES)
    assert rmse(model, PAIRS, VALUES) < 0.5
    with pytest.raises(ValueError, match="call fit"):
        model.set_params(radius=0).partial_fit(PAIRS, VALUES)


def test_the_command_finds_the_factors_of_a_full_table(cli):
    pairs, values = ratings.planted((40, 5), 200, rank=1, noise=0.01)
    pd.DataFrame(pairs, columns=["user", "item"]).assign(rating=values).sort_values(
        ["user", "item"]
    ).to_csv("ratings.csv", index=False)
    assert "rank 0" not in cli("complete", "ratings.csv")[1]


def test_a_radius_bounds_a_stream_at_every_moment():
    model = bfw.MatrixCompleter(radius=5)
    for start in range(0, 1500, 7):
        own = model.partial_fit(PAIRS[start : start + 7], VALUES[start : start + 7])._model
        norm = np.linalg.norm(np.asarray(own._filter.factors(own.weights)), "nuc")
        assert norm <= 5 + 1e-9
    assert norm > 4


@pytest.mark.parametrize("counts", [[2], [2] * 30 + [3] * 9 + [5, 6, 9, 14, 40]])
def test_counts_are_recommended_as_clicks_are(counts):
    rng = np.random.default_rng(0)
    is_alike = np.equal.outer(np.arange(50) % 2, np.arange(20) % 2)
    clicks = np.argwhere(rng.random(is_alike.shape) < np.where(is_alike, 0.6, 0.02))
    values = rng.permutation(np.append(counts, np.ones(len(clicks) - len(counts))))
    model = bfw.MatrixCompleter().fit(clicks, values)
    assert np.mean([is_alike[u, model.recommend(u, 1)] for u in range(50)]) > 0.9


@pytest.mark.parametrize("learn", ["fit", "one at a time"])
@pytest.mark.parametrize(
    ("means", "spreads"),
    [
        ([1.7, 70, 5e4], [0.1, 12, 2e4]),
        ([0, 0, 0], [0.01, 1, 300]),
        ([0] * 8, [0.01] + [1] * 7),
        ([0.2] + [3] * 9, [0.01] + [1] * 9),
    ],
)
def test_items_in_different_units_are_no_worse_than_their_means(learn, means, spreads):
    rng = np.random.default_rng(0)
    scores = 0.7 * rng.normal(size=(300, 1)) + 0.7 * rng.normal(size=(300, len(means)))
    table, is_seen = scores * spreads + means, rng.random(scores.shape) > 0.15
    pairs, values = np.argwhere(is_seen), table[is_seen]
    model = (
        bfw.MatrixCompleter().fit(pairs, values) if learn == "fit" else streamed(pairs, values, 1)
    )
    gaps = np.argwhere(~is_seen)
    ours = (model.predict(gaps) - table[~is_seen]) / np.take(spreads, gaps[:, 1])
    errors = (
        pd.DataFrame({"ours": ours**2, "mean": scores[~is_seen] ** 2}).groupby(gaps[:, 1]).mean()
    )
    assert (errors["ours"] < 1.1 * errors["mean"]).all()
    assert errors["ours"].mean() < 0.9 * errors["mean"].mean()


@pytest.mark.parametrize(
    "codes", [[99], [-999], [98, 99], [-99, 99], [96, 97, 98, 99], [-9], [-1]], ids=str
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_code_for_no_rating_is_refused_or_left_out(method, codes):
    values, is_code = STARS.copy(), np.arange(1500) % 50 == 9
    values[is_code] = np.resize(codes, 30)
    model = bfw.MatrixCompleter().partial_fit(PAIRS[:99], STARS[:99])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=f"{codes[0]}.* from 1 to 5.*missing="):
        getattr(model, method)(PAIRS, values)
    assert pickle.dumps(model) == before
    without = getattr(bfw.MatrixCompleter(missing=codes), method)(PAIRS, values)
    clean = getattr(bfw.MatrixCompleter(), method)(PAIRS[~is_code], values[~is_code])
    assert_array_equal(without.predict(PAIRS), clean.predict(PAIRS))
    assert without.score(PAIRS, values) == pytest.approx(
        clean.score(PAIRS[~is_code], STARS[~is_code])
    )
    kept = getattr(bfw.MatrixCompleter(missing="none"), method)(PAIRS, values)
    assert kept._model.range == (values.min(), values.max())


def test_a_code_that_slipped_into_a_stream_blocks_no_true_rating():
    model = streamed(PAIRS, np.append(99, STARS[1:]), 1)
    with pytest.raises(ValueError, match="99"):
        model.partial_fit(PAIRS[:1], [99])


def test_rare_events_are_no_outliers():
    rng = np.random.default_rng(0)
    pairs = rng.integers(50, size=(200_000, 2))
    rates = np.where(pairs[:, 1] % 2, 0.002, 0.02)
    found = streamed(pairs, rng.random(rates.size) < rates, 1000).predict(pairs)
    assert_allclose([found[rates == x].mean() for x in (0.002, 0.02)], [0.002, 0.02], atol=0.004)


def test_a_long_tail_is_no_code():
    for seed in range(20):
        counts = np.random.default_rng(seed).zipf(2, 300)
        assert streamed(PAIRS[:300], counts, 100)._model.range == (1, counts.max())


def test_the_command_names_a_code_and_takes_its_meaning(cli, refused):
    table = pd.DataFrame(PAIRS, columns=["user", "item"]).assign(rating=STARS)
    table.loc[::50, "rating"] = 99
    table.to_csv("ratings.csv", index=False)
    assert "--missing 99" in refused("complete", "ratings.csv")
    assert "1470 ratings" in cli("complete", "ratings.csv", "--missing", 99)[1]
    assert "1500 ratings" in cli("complete", "ratings.csv", "--missing", "none")[1]
    table.astype(str).replace({"99.0": "NA", "1.0": ""}).to_csv("ratings.csv", index=False)
    assert "from 2 to 5" in cli("complete", "ratings.csv", "--missing", "NA", "--missing", "")[1]


@pytest.mark.parametrize("width", [3, 4, 12])
@pytest.mark.parametrize("cells", [STARS.astype(int), VALUES.round(2)], ids=["stars", "fractions"])
@pytest.mark.parametrize("index", [False, True])
def test_a_grid_without_a_header_is_refused(refused, width, cells, index):
    pd.DataFrame(cells[: 60 * width].reshape(60, -1)).to_csv("grid.csv", header=False, index=index)
    assert "a grid of users by items" in refused("complete", "grid.csv")


@pytest.mark.parametrize(
    ("header", "more", "flags"),
    [
        ("user,item\n", "", ()),
        ("", "", ()),
        ("user,item,date\n", ",2026-03-01", ("--rating", "none")),
    ],
)
def test_users_and_items_alone_are_clicks(cli, header, more, flags):
    Path("clicks.csv").write_text(header + "".join(f"{u},{i}{more}\n" for u, i in PAIRS))
    _, out, _ = cli("complete", "clicks.csv", "--top", 1, "--out", "top.csv", *flags)
    assert "1500 clicks, 60 users" in out
    model = bfw.MatrixCompleter().fit(PAIRS, np.ones(1500))
    top = pd.read_csv("top.csv")
    assert top["item"].tolist() == [model.recommend(user, 1)[0] for user in top["user"]]


def test_times_are_not_taken_for_ratings(refused):
    Path("clicks.csv").write_text("".join(f"{u},{i},{1_700_000_000 + u}\n" for u, i in PAIRS))
    assert "--rating none" in refused("complete", "clicks.csv")


def test_ids_that_differ_only_in_case_are_not_merged_by_the_dozen(cli, refused):
    ids = map("".join, itertools.product("abcABC", string.ascii_letters))
    Path("ratings.csv").write_text("user,item,rating\n" + "".join(f"{x},tea,3\n" for x in ids))
    assert "--match-case" in refused("complete", "ratings.csv")
    assert "312 users" in cli("complete", "ratings.csv", "--match-case")[1]
