"""Intervals on the populations that once misled them."""

import numpy as np
import pandas as pd
import pytest
from chance import assert_rate
from scipy import stats

import banditfw as bfw
from benchmarks import populations, sample_jobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

JOBS = sample_jobs.tails() | sample_jobs.cases() | sample_jobs.judges() | sample_jobs.hidden()


def covers(job, repeats=120):
    """Chance alone fails a sound interval in one such count of 100, so a longer one decides."""
    return job.run(repeats)[0] > 0.9 or job.run(8 * repeats, seed=1)[0] > 0.92


def last_sampler(job):
    return [*job.waves_of(np.random.default_rng(0))][-1]


@pytest.mark.parametrize(
    "name",
    [
        "Pareto, index 1.5",
        "the same, 50 draws",
        "recall of a rare class",
        "F1",
        "five codes of -999999",
        "a region of 5% of the firms",
        "non-response, adjusted",
        "the young and the old answer less",
        "new firms with a 0",
        "median, by size",
        "by size, 150 draws raised to 400",
    ],
)
def test_the_interval_covers(name):
    assert covers(JOBS[name])


def test_swiss_towns_are_covered_without_a_warning(data):
    job = sample_jobs.tables(data)["Swiss `POPTOT`, at random"]
    assert covers(job)
    assert last_sampler(job).estimate().warnings == ()


@pytest.mark.parametrize("law", [stats.norm(), stats.uniform(), stats.gamma(4)])
def test_a_light_tail_gets_students_interval(law):
    values = law.ppf((np.arange(200) + 0.5) / 200)
    found = bfw.stratified_estimate(values, [0] * 200, {0: 1e9})
    student = stats.ttest_1samp(values, 0).confidence_interval()
    assert np.ptp(found.interval) == pytest.approx(np.ptp(student), rel=0.04)


def test_two_draws_that_happen_to_agree_do_not_hide_a_variable_stratum():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [500, 2])
    samples = rng.normal(size=(1000, labels.size)) * np.array([1, 150])[labels]
    ends = np.array([bfw.stratified_estimate(x, labels, [99_700, 300]).interval for x in samples])
    assert_rate((ends[:, 0] <= 0) & (ends[:, 1] >= 0), 0.95)


def test_the_last_size_class_may_hold_large_values_that_its_few_draws_missed(data):
    towns = populations.published(data)["Swiss, 6 cuts"]
    assert populations.score(populations.proportional, towns, 400)[1] > 0.93


def test_a_long_tail_is_allowed_for_on_its_own_side():
    values = stats.lognorm(1.5).ppf((np.arange(200) + 0.5) / 200)
    gains, losses = (bfw.stratified_estimate(x, [0] * 200, {0: 1e9}) for x in (values, -values))
    assert gains.interval == pytest.approx(np.negative(losses.interval)[::-1])
    low, high = (np.subtract(gains.interval, gains.mean)) / gains.std_error
    assert (low, high > 4) == (pytest.approx(-1.97, abs=0.01), True)


def test_models_that_never_differ_get_the_rule_of_three():
    sampler = bfw.StratifiedSampler([1], bounds=(0, 1))
    for draw in sampler.ask_many(300):
        sampler.tell(draw, {"a": draw.id % 2, "b": draw.id % 2})
    assert sampler.estimate(difference=("a", "b")).interval == pytest.approx(
        (-0.01, 0.01), rel=0.05
    )


def test_a_stratum_that_is_all_alike_is_not_taken_for_certain():
    values, labels = [1] * 60 + [0] * 40 + [0] * 100, ["flagged"] * 100 + ["other"] * 100
    found = bfw.stratified_estimate(values, labels, {"flagged": 200, "other": 9800})
    assert found.total_interval[1] > 120 + 0.025 * 9800


@pytest.mark.parametrize("design", [{}, {"predict": "sure"}])
@pytest.mark.parametrize("grades", [1.0, 0.9 + np.sin(np.arange(5000)) / 20])
def test_neither_a_sure_judge_nor_steady_grades_rule_out_rare_zeros(design, grades):
    frame = pd.DataFrame({"sure": np.linspace(0.999, 0.9999, 5000), "y": grades})
    found = last_sampler(sample_jobs.Job("", frame, design | {"bounds": (0, 1)}, {})).estimate()
    assert found.interval[0] < found.mean * (1 - 2.5 / 300)


def test_a_sub_group_whose_labels_all_agree_may_be_flawless():
    frame = sample_jobs.classified(0.3, 0.8, 1.0)
    sampler = last_sampler(sample_jobs.Job("", frame, {"predict": "score"}, {}))
    assert sampler.estimate(where=frame.verdict == 1).interval[1] == 1
    assert sampler.scores("verdict").loc["precision", ["mean", "high"]].tolist() == [1, 1]


def test_a_code_in_a_size_does_not_attract_the_draws():
    frame = pd.DataFrame({"staff": sample_jobs.firms().staff.mask(np.arange(8000) < 400, 999_999)})
    with pytest.warns(UserWarning, match="999999 in 400 rows"):
        sampler = bfw.StratifiedSampler.from_frame(frame, size="staff", budget=300)
    assert sum(draw.unit < 400 for draw in sampler.ask_many(300)) < 100


@pytest.mark.parametrize("code", [-999999, -1, 0, 9999, 99998])
def test_a_code_in_a_predictor_is_a_blank(code):
    with pytest.warns(UserWarning, match=f"'last' has {code} in 5 rows"):
        coded = last_sampler(JOBS["no codes"]._replace(frame=sample_jobs.scored(code)))
    blank = last_sampler(JOBS["no codes"]._replace(frame=sample_jobs.scored(np.nan)))
    assert coded.estimate().interval == blank.estimate().interval
    assert "no last" in coded.estimate().strata.index


@pytest.mark.parametrize(
    "values",
    [
        np.arange(3000) % 2,
        np.take([1, 5, 20, 100, 1000], np.arange(3000) % 5),
        np.where(np.arange(3000) % 3, np.linspace(500, 900, 3000), 0),
        np.arange(3000) % 40 - 5,
        np.take([0.1, 0.8, 0.85, 0.9, 0.95, 1], np.arange(3000) % 6),
    ],
)
def test_real_values_are_not_taken_for_codes(values, recwarn):
    bfw.StratifiedSampler.from_frame(pd.DataFrame({"x": values}), predict="x", budget=200)
    assert not recwarn


@pytest.mark.parametrize("strays", [[-65_000], [65_000, 7_000], -np.geomspace(1e4, 1e6, 25)])
def test_stray_predictions_leave_the_weights_positive_and_the_estimate_sound(strays):
    frame = sample_jobs.scored(0, 0)
    frame.loc[: len(strays) - 1, "last"] = strays
    sampler = last_sampler(JOBS["no codes"]._replace(frame=frame))
    low, high = sampler.estimate(0.99999).interval
    assert high - 40 < low < frame.y.mean() < high
    assert sampler.to_frame().weight.min() > 0


@pytest.mark.parametrize("design", [{"size": "staff"}, {"strata": "region"}])
def test_a_groups_mean_and_total_agree(design):
    job = JOBS["firms by region and size"]._replace(design=design)
    sampler, regions = last_sampler(job), job.frame.region
    parts = {name: sampler.estimate(where=regions == name) for name in "abcde"}
    for name, part in parts.items():
        assert part.total == pytest.approx(part.mean * (regions == name).sum())
    assert sum(part.total for part in parts.values()) == pytest.approx(sampler.estimate().total)


def test_a_topic_is_no_wider_with_a_judge_than_from_its_labels_alone():
    job, rng, ours, exact = JOBS["a topic of a 95% model"], np.random.default_rng(0), 0, 0
    for _ in range(40):
        sampler = [*job.waves_of(rng)][-1]
        labels = sampler.to_frame().query("topic == 0").new
        ours += np.ptp(job.answer(sampler)[1:])
        exact += np.ptp(stats.binomtest(int(labels.sum()), labels.size).proportion_ci())
    assert ours < exact


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_a_random_samples_quantile_has_the_interval_of_its_order_statistics(p):
    values = np.arange(1.0, 202)
    found = bfw.stratified_estimate(values[::-1], [0] * 201, {0: 1e9}, quantile=p)
    ranks = np.add(stats.binom.ppf([0.025, 0.975], 201, p), [0, 1])
    assert found.mean == np.quantile(values, p, method="inverted_cdf")
    assert found.interval == pytest.approx(ranks, abs=1)
    assert found.total is None


def test_a_quantile_of_ties_and_one_beyond_the_draws():
    ratings = np.repeat([1, 2, 3, 4, 5], [10, 20, 30, 100, 40])
    assert bfw.stratified_estimate(ratings, [0] * 200, {0: 1e6}, quantile=0.5).interval == (4, 4)
    found = bfw.stratified_estimate(np.arange(50), [0] * 50, {0: 1e6}, quantile=0.99)
    assert (found.interval[1], "too few values" in found.warnings[0]) == (np.inf, True)


def test_sample_sizes_are_the_published_ones():
    """From Krejcie and Morgan's table, and Cochran's formula for an endless population."""
    sizes = [bfw.sample_size(0.05, proportion=0.5, population=n) for n in (100, 1000, 10_000, None)]
    assert sizes == [80, 278, 370, 385]
    assert bfw.sample_size(1, sd=5, level=0.99) == 166
    for arguments, cause in (({}, "either sd"), ({"proportion": 0.5}, "such as 0.03")):
        with pytest.raises(ValueError, match=cause):
            bfw.sample_size(3, **arguments)
