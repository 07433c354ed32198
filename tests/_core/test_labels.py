"""Labelled input is matched by label or refused. A start off by rounding is moved in."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import estimator_checks, get_tags

import banditfw as bfw

LOWER = pd.Series({"tv": 50, "search": 5, "radio": 0})
UPPER = pd.Series({"radio": 60, "search": 30, "tv": 90})
START = pd.Series({"search": 20, "radio": 10, "tv": 70})
ROW = pd.DataFrame([[1, 1, 1]], columns=LOWER.index)
SETS = {
    "simplex": lambda upper: bfw.Simplex(3, total=100, lower=LOWER, upper=upper),
    "box": lambda upper: bfw.Box(LOWER, upper),
    "polytope": lambda upper: bfw.Polytope(
        A_eq=ROW,
        b_eq=[100],
        bounds=pd.DataFrame({"low": LOWER.reindex(upper.index), "high": upper}),
    ),
}


@pytest.mark.parametrize("name", SETS)
def test_bounds_starts_and_points_are_paired_by_label(name):
    domain = SETS[name](UPPER)
    assert domain.lmo([-1, 0, 0])[0] == 90
    assert domain.lmo(pd.Series({"search": -1, "tv": 0, "radio": 0}))[1] == 30
    assert domain.contains(START)
    assert_allclose(bfw.AdaptiveFrankWolfe(domain, x0=START).x, [70, 20, 10])
    bfw.save(bfw.Optimizer(domain, x0=START.to_dict(), method="model"), "a.bfw")
    optimizer = bfw.load("a.bfw")
    optimizer.add(START.to_frame().T, [1.0])
    optimizer.tell(optimizer.ask(), 2, x=START + 1)
    assert_array_equal(optimizer.history().iloc[:, 1:4], [[70, 20, 10], [71, 21, 11]])
    with pytest.raises(ValueError, match="'tv'"):
        SETS[name](UPPER.rename({"tv": "print"}))
    with pytest.raises(ValueError, match="x0 lacks the label 'tv'"):
        bfw.minimize(sum, domain, x0=START.rename({"tv": "TV"}))


def test_a_set_without_labels_takes_the_order_of_the_first_it_sees():
    optimizer = bfw.Optimizer(
        bfw.Box([0, 0], 1), x0=pd.Series({"a": 0.1, "b": 0.9}), method="model"
    )
    bfw.save(optimizer, "a.bfw")
    optimizer, backwards = (
        bfw.load("a.bfw"),
        pd.DataFrame({"b": [0.8, 0.7], "a": [0.2, 0.3]}, list("pq")),
    )
    optimizer.add(backwards, {"value": pd.Series({"q": 2, "p": 1})})
    optimizer.add([backwards.iloc[0]], [3])
    assert_array_equal(optimizer.history()[["x[0]", "value"]], [[0.2, 1], [0.3, 2], [0.2, 3]])


def test_a_streams_columns_follow_the_sets_labels():
    costs = pd.DataFrame({"radio": [3, 3], "tv": [2, 2], "search": [1, 1]})
    trace = bfw.simulate(bfw.AdaptiveFrankWolfe(SETS["simplex"](UPPER)), bfw.LinearLosses(costs))
    assert_allclose(trace.best_point, [70, 30, 0])
    assert trace.regret_against(START) == pytest.approx(trace.losses.sum() - 2 * 190)


def test_weights_costs_and_covariances_are_paired_by_label():
    def counts(objective):
        allocator = bfw.UCBFrankWolfe(objective)
        return bfw.simulate_allocation(
            allocator, [[-1, 1]] * 3, horizon=200, seed=0
        ).counts.tolist()

    make, costs = bfw.objectives.EstimationError, UPPER[LOWER.index].to_numpy()
    assert counts(make(3, weights=LOWER + 1, costs=UPPER)) == counts(
        make(3, weights=LOWER + 1, costs=costs)
    )
    covariance = pd.DataFrame(np.diag([1, 2, 9]), LOWER.index, LOWER.index)
    make = bfw.objectives.MeanVariance
    assert counts(make(covariance[UPPER.index])) == counts(make(covariance.to_numpy()))
    by_label, by_place = (
        bfw.optimal_allocation([900] * 3, LOWER + 1, budget=999, costs=x) for x in (UPPER, costs)
    )
    assert_array_equal(by_label, by_place)


def test_two_columns_are_paired_by_their_rows_labels():
    table = pd.DataFrame({"user": list("aabb"), "item": list("xyxy"), "value": [1.0, 3, 5, 9]})
    with pytest.raises(ValueError, match="different orders"):  # or is only one of them reset?
        bfw.stratified_estimate(table.value, table.user[::-1], {"a": 30, "b": 10})
    table.index = list("pqrs")
    assert bfw.stratified_estimate(table.value, table.user[::-1], {"a": 30, "b": 10}).mean == 3.25
    pairs = table[["user", "item"]]
    fits = (bfw.MatrixCompleter(radius=0).fit(pairs, y) for y in (table.value, table.value[::-1]))
    assert_array_equal(*(fit.predict(pairs) for fit in fits))


@pytest.mark.parametrize("dtype", ["str", "datetime64[ns]"])
def test_ids_of_another_type_are_found_or_named(dtype):
    ids = np.array(["2021", "2022"]).astype(dtype)
    pairs = np.column_stack([ids[[0, 0, 1, 1]], ids[[0, 1, 0, 1]]])
    model = bfw.MatrixCompleter(radius=9).fit(pairs, [1, 1, 5, 5])
    framed = pd.DataFrame(pairs)
    assert_array_equal(model.predict(framed), model.predict(pairs))
    assert model.predict(framed)[0] < 2 < model.predict(framed)[3]
    assert model.recommend(ids[0]) == []
    other = [(2021, 2022)] if dtype == "str" else [("2021-01-01", "2022-01-01")]
    with pytest.raises(ValueError, match=r"is a (int|str), but the model knows .*(str|Timestamp)"):
        model.predict(other)


def test_the_completer_keeps_scikit_learns_conventions():
    model, pairs = bfw.MatrixCompleter(), pd.DataFrame({"who": [1, 2], "what": [3, 4]})
    assert not hasattr(model, "n_features_in_")
    assert get_tags(model).input_tags.string
    for check in (
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "estimators_unfitted",
    ):
        getattr(estimator_checks, f"check_{check}")("MatrixCompleter", model)
    model.fit(pairs, [1, 2])
    assert (model.n_features_in_, list(model.feature_names_in_)) == (2, ["who", "what"])


THIRDS = bfw.Space({name: bfw.Range(0, 100) for name in "abc"}, constraints=["a + b + c == 100"])


@pytest.mark.parametrize(
    ("domain", "x0"),
    [
        (bfw.Simplex(3), [0.16666667, 0.16666667, 0.66666667]),
        (bfw.Simplex(3, total=100), [33.33] * 3),
        (bfw.Simplex(7), np.full(7, 1 / 7, "f4")),
        (bfw.LpBall(2), [0.7072, 0.7071]),
        (bfw.Birkhoff(3), np.full((3, 3), 0.3333)),
        (bfw.Polytope(A_eq=[[3, 7]], b_eq=[1]), [0.16667, 0.07143]),
        (THIRDS, dict.fromkeys("abc", 33.33)),
        (bfw.Space({"a": bfw.Range(0, 1, step=0.1)}), {"a": np.float32(0.3)}),
    ],
)
def test_a_start_that_is_off_by_rounding_is_moved_in(domain, x0):
    start = bfw.Optimizer(domain, x0=x0).ask().x
    assert domain.contains(start)
    assert_allclose(*(list(x.values()) if hasattr(x, "keys") else x for x in (start, x0)), 2e-4)


@pytest.mark.parametrize(
    ("domain", "x0"),
    [
        (bfw.Simplex(3), [0.3] * 3),
        (bfw.Box([0], [1]), [1.001]),
        (THIRDS, {"a": 333, "b": 33, "c": 33}),
    ],
)
def test_a_start_that_is_off_by_more_is_refused(domain, x0):
    with pytest.raises(ValueError, match="x0 lies outside"):
        bfw.Optimizer(domain, x0=x0)


def test_a_lone_value_gets_a_cautious_variance():
    sizes = {"a": 30, "b": 10, "c": 20}
    with pytest.warns(UserWarning, match="'c'"):
        estimate = bfw.stratified_estimate([1, 3, 5, 9, 4], list("aabbc"), sizes)
    variance = (
        (1 / 2) ** 2 * 2 / 2 * 28 / 30
        + (1 / 6) ** 2 * 8 / 2 * 8 / 10
        + (1 / 3) ** 2 * 8.8 * 19 / 20
    )
    assert (estimate.mean, estimate.std_error) == pytest.approx((3.5, variance**0.5))
