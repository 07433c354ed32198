import itertools
import json

import numpy as np
import pandas as pd
import pytest
from chance import assert_rate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import banditfw as bfw
from benchmarks import populations

LABELS = np.repeat(["b", "c", "a"], [600, 300, 100])
VALUES = np.random.default_rng(0).normal(0, np.repeat([1, 3, 20], [600, 300, 100]))


def sample(values=VALUES, labels=LABELS, waves=8, **options):
    sampler, units = bfw.StratifiedSampler.from_labels(labels, seed=0, **options), []
    for _ in range(waves):
        for draw in sampler.ask_many(20):
            sampler.tell(draw, values[draw.unit])
            units.append(draw.unit)
    return sampler, units


def test_the_rule_and_the_interval_follow_their_formulas():
    """A direct transcription, one stratum at a time."""
    share, size = np.array([0.6, 0.3, 0.1]), np.array([600, 300, 100])
    # Skewed, but with no tail heavy enough for an allowance.
    values = np.random.default_rng(0).random(1000) ** 2 * np.repeat([1, 1.5, 2], size)
    sampler = bfw.StratifiedSampler.from_labels(LABELS, seed=0)
    seen, weights, credit = [[], [], []], [[], [], []], np.zeros(3)
    for t in range(150):
        rate, k = (share + 1 / 3) / 2, t % 3
        if t >= 6:
            sd = np.array([np.std(y, ddof=1) for y in seen])
            upper = sd + 3 * np.sqrt(share @ sd**2 / [len(y) for y in seen])
            rate = share / 4 + 0.75 * share * upper / (share @ upper)
            k = np.argmin(credit + 0.5 / rate)
        draw = sampler.ask()
        assert draw.arm == LABELS[draw.unit] == "bca"[k]
        sampler.tell(draw, values[draw.unit])
        seen[k].append(values[draw.unit])
        weights[k].append(1 / rate[k])
        credit[k] += 1 / rate[k]
    mean, third, parts, freedom = 0, 0, [], []
    for k, y in enumerate(map(np.array, seen)):
        a, n = np.divide(weights[k], sum(weights[k])), y.size
        f, e = n / size[k], a @ a
        mean += share[k] * (f * y.mean() + (1 - f) * a @ y)
        spread = n / (n - 1) * a**2 @ (y - a @ y) ** 2
        parts.append(share[k] ** 2 * spread * ((1 - f) / n + (1 - f) ** 2 * (e - 1 / n)) / e)
        freedom.append(parts[k] ** 2 / (n - 1))
        third += (share[k] * (1 - f)) ** 3 * sum(a**3) * stats.kstat(y, 3)
    error, t = np.sqrt(sum(parts)), stats.t.ppf(0.95, sum(parts) ** 2 / sum(freedom))
    lean = third / error**3 * (2 * t**2 + 1) / 6
    estimate = sampler.estimate(0.9)
    assert lean > 0
    assert_allclose([estimate.mean, estimate.std_error], [mean, error])
    assert_allclose(estimate.interval, [mean - t * error, mean + (t + lean) * error])


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_and_offsets_change_nothing(scale, shift):
    (plain, units), (moved, moved_units) = sample(), sample(scale * VALUES + shift)
    assert units == moved_units
    assert moved.estimate().std_error == pytest.approx(scale * plain.estimate().std_error, rel=1e-6)


def test_the_type_of_the_labels_changes_nothing():
    numbers = pd.Series(LABELS).map({"a": 10, "b": 9, "c": 2.5})
    for labels in (list(LABELS), pd.Categorical(LABELS, ["z", "a", "b", "c"]), numbers):
        assert sample(labels=labels)[1] == sample()[1]


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, " "])
def test_a_missing_label_is_refused_by_row(gap):
    with pytest.raises(ValueError, match="row 2 is missing"):
        bfw.StratifiedSampler.from_labels(["a", "b", gap, "a"])


def test_a_census_draws_each_unit_once_and_is_exact():
    sampler = bfw.StratifiedSampler.from_labels(LABELS, seed=0)
    for draw in sampler.ask_many(300)[::2]:
        sampler.discard(draw)
    wave = sampler.pending + sampler.ask_many(5000)
    assert sorted(draw.unit for draw in wave) == list(range(1000))
    with pytest.raises(bfw.Waiting):
        sampler.ask()
    for draw in wave:
        sampler.tell(draw, VALUES[draw.unit])
    assert sampler.done
    assert_allclose(sampler.estimate().interval, VALUES.mean())


def test_every_unit_is_as_likely_to_be_drawn():
    # At a level of 1e-6, these runs detect what 1,200 would at a level of 0.01.
    samplers = (bfw.StratifiedSampler.from_labels([0] * 4, seed=seed) for seed in range(3200))
    pairs = pd.Series([tuple(draw.unit for draw in one.ask_many(2)) for one in samplers])
    assert pairs.nunique() == 12
    assert stats.chisquare(pairs.value_counts()).pvalue > 1e-6


def test_a_single_unit_is_taken_whole_and_adds_no_variance():
    labels = np.r_[LABELS, ["largest"]]
    small, huge = (sample(np.r_[VALUES, largest], labels)[0].estimate() for largest in (0, 1e6))
    assert huge.std_error == pytest.approx(small.std_error)
    assert huge.mean - small.mean == pytest.approx(1e6 / 1001)


def test_a_stratum_of_zeros_is_still_sampled():
    sampler, _ = sample(np.where(LABELS == "c", 0, VALUES), waves=10)
    assert sampler.estimate().strata.told["c"] > 200 * 0.3 / 4


def test_an_early_estimate_names_the_stratum():
    sampler = bfw.StratifiedSampler({"x": 1, "y": 1})
    for draw in sampler.ask_many(3):
        sampler.tell(draw, draw.id)
    with pytest.raises(ValueError, match="'y' has 1"):
        sampler.estimate()


def test_non_response_stays_out_and_is_reported():
    sampler, units = sample()
    absent = sampler.ask()
    sampler.discard(absent, missing=True)
    assert absent.unit not in [draw.unit for draw in sampler.ask_many(1000)]
    estimate = sampler.estimate()
    assert "1 missing" in str(estimate)
    totals = estimate.strata[["size", "told", "pending", "missing"]].sum()
    assert totals.tolist() == [1000, len(units), 999 - len(units), 1]


def test_costs_shift_draws_to_cheap_strata():
    told = [sample(costs=c)[0].estimate().strata.told for c in (None, [25, 1, 1])]
    assert told[1]["a"] < 0.6 * told[0]["a"]
    with pytest.raises(ValueError, match="no entry for the stratum 'c'"):
        sample(costs={"a": 1, "b": 1})


def test_zero_one_data_gets_clopper_pearson():
    estimate = bfw.stratified_estimate([0] * 30, ["a"] * 30, {"a": 1e9}, bounds=(0, 1))
    assert_allclose(estimate.interval, stats.binomtest(0, 30).proportion_ci())
    assert not estimate.warnings


def test_values_that_never_vary_warn():
    with pytest.warns(UserWarning, match="no width"):
        sample(np.full(1000, 0.1))[0].estimate()


@pytest.mark.parametrize(("name", "ratio"), [("apipop", 0.9), ("Swiss, 6 cuts", 0.02)])
def test_the_sampler_beats_proportional_allocation_and_covers(data, name, ratio):
    population = populations.published(data)[name]
    error, covered, warned = populations.score(populations.adaptive, population, 400)
    assert error < ratio * populations.score(populations.proportional, population, 400)[0]
    assert_rate(np.arange(400) < round(400 * covered), 0.95)
    assert warned < 0.1


def test_stopping_when_precise_enough_covers():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [900, 90, 10])
    values = rng.random(1000) < np.take([0.02, 0.5, 1], labels)
    runs = [populations.stop_when_precise(values, labels, 0.06, rng) for _ in range(150)]
    covered, draws = np.mean(runs, axis=0)
    assert covered >= 0.95
    assert draws < 500


def test_a_confidence_sequence_replaces_lost_draws_and_keeps_its_bounds():
    sampler = bfw.StratifiedSampler([1] * 50, bounds=(0, 10), half_width=1, seed=0)
    lost = sampler.ask()
    with pytest.raises(ValueError, match="outside the bounds"):
        sampler.tell(lost, 11)
    sampler.discard(lost, missing=True)
    assert sampler.ask().arm == lost.arm


def test_apistrat_matches_the_survey_package(data):
    schools = pd.read_csv(data / "strata/apistrat.csv")
    estimate = bfw.stratified_estimate(
        schools.api00, schools.stype, {"E": 4421, "H": 755, "M": 1018}
    )
    assert (round(estimate.mean, 2), round(estimate.std_error, 4)) == (662.29, 9.4089)


def test_published_allocations(data):
    for case in json.loads((data / "reference/allocation.json").read_text()):
        options = {key: case.get(key) for key in ("n", "budget", "lower", "upper")}
        options |= {"costs": case.get("cost"), "integer": "integer" in case["id"]}
        found = bfw.optimal_allocation(case["N"], case["S"], **options)
        assert_allclose(found, case["published_allocation"], atol=1e-6)


@given(
    st.lists(
        st.tuples(st.integers(1, 9), st.floats(0, 9).map(round), st.sampled_from([1, 1.5, 2, 7])),
        min_size=1,
        max_size=4,
    ),
    st.floats(0, 50),
)
def test_whole_numbers_match_brute_force(strata, spare):
    sizes, sds, costs = np.array(strata, float).T
    plans = np.array(list(itertools.product(*(range(1, int(size) + 1) for size in sizes))))
    variances, budget = ((sizes * sds) ** 2 / plans).sum(axis=1), costs.sum() + spare
    n = int(min(sizes.size + spare / 3, sizes.sum()))
    for options, allowed in (
        ({"budget": budget, "costs": costs}, plans @ costs <= budget * (1 + 1e-12)),
        ({"n": n}, plans.sum(axis=1) == n),
    ):
        found = (plans == bfw.optimal_allocation(sizes, sds, integer=True, **options)).all(axis=1)
        assert allowed[found].all()
        assert variances[found] == pytest.approx(variances[allowed].min())


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "either n"), ({"n": 31}, "sizes allow only 30"), ({"n": 5, "lower": 3}, "need 6")],
)
def test_an_impossible_allocation_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        bfw.optimal_allocation([10, 20], [1, 1], **options)


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=40), st.integers(1, 8))
def test_strata_are_ordered_and_never_empty(values, n_strata):
    labels = bfw.stratify(values, n_strata)
    assert_array_equal(np.unique(labels), np.arange(min(n_strata, len(set(values)))))
    assert (np.diff(labels[np.argsort(values)]) >= 0).all()


def test_an_outlier_gets_its_own_stratum():
    counts = np.bincount(bfw.stratify(np.r_[np.random.default_rng(0).random(5000), 1e5], 6))
    assert_allclose(counts, [1000] * 5 + [1], rtol=0.1)


def test_an_allocation_matches_series_by_label():
    sizes, sds = pd.Series({"a": 800, "b": 200}), pd.Series({"b": 6, "a": 1})
    assert bfw.optimal_allocation(sizes, sds, n=100).tolist() == pytest.approx([40, 60])
