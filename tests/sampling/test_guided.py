"""`from_frame`, its questions and its intervals, against samplics, statsmodels and the truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from chance import assert_rate
from numpy.testing import assert_allclose
from scipy import stats

import banditfw as bfw
from benchmarks import guided
from benchmarks.sample_jobs import RARE, Job

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG, N = np.random.default_rng(0), 4000
FIRMS = pd.DataFrame({"staff": RNG.lognormal(2, 1.5, N), "region": RNG.choice(list("abc"), N)})
FIRMS["sales"] = FIRMS.staff * RNG.lognormal(0, 0.3, N)
FIRMS["last"] = FIRMS.sales * RNG.lognormal(0, 0.1, N)
FIRMS["score"] = RNG.normal(size=N)
FIRMS["costs"] = 10 + 2 * FIRMS.score + RNG.normal(size=N)
FIRMS["old"] = RNG.random(N) < 0.3
FIRMS["last, with gaps"] = FIRMS["last"].where(np.arange(N) % 10 > 0)
FIRMS.index = RNG.permutation(N) + 10


def sampled(outcomes=("sales", "costs"), n=300, frame=FIRMS, **guides):
    sampler = bfw.StratifiedSampler.from_frame(frame, **{"budget": 300, "seed": 0} | guides)
    for draw in sampler.ask_many(n):
        sampler.tell(draw, frame.iloc[draw.unit][list(outcomes)])
    return sampler


def simple(values, **options):
    return bfw.stratified_estimate(values, [0] * len(values), {0: 1e9}, **options)


def test_ratios_and_sub_groups_agree_with_samplics():
    from samplics import PopParam, TaylorEstimator

    sampler = sampled(strata="region")
    rows = sampler.to_frame()
    unseen = (1 - rows.groupby("stratum").size() / FIRMS.groupby("region").size()).to_dict()
    design = {"samp_weight": rows.weight, "stratum": rows.stratum.to_numpy(str), "fpc": unseen}

    def theirs(parameter, y, **more):
        estimator = TaylorEstimator(parameter)
        estimator.estimate(rows[y], **design, **more)
        return estimator.point_est, estimator.stderror

    ratio = sampler.estimate(ratio=("sales", "costs"))
    assert_allclose([ratio.mean, ratio.std_error], theirs(PopParam.ratio, "sales", x=rows.costs))
    assert ratio.total is None
    part = sampler.estimate(outcome="costs", where=FIRMS.old.sort_index())
    found = theirs(PopParam.mean, "costs", domain=rows.old.to_numpy(int))
    assert_allclose([part.mean, part.std_error], [by_group[1] for by_group in found])
    assert part.total == pytest.approx(part.mean * FIRMS.old.sum())
    assert_allclose(sampler.estimate().total, theirs(PopParam.total, "sales")[0])


def test_the_regression_estimator_is_statsmodels_prediction_of_the_frame():
    frame = FIRMS.assign(other=FIRMS.staff.rank())
    sampler = sampled(["costs"], frame=frame, predict=["score", "other"])
    rows, estimate = sampler.to_frame(), sampler.estimate()
    strata = estimate.strata.loc[rows.stratum]
    unseen, weights = (1 - strata.told / strata["size"]).to_numpy(), strata["size"] / strata.told
    design = pd.get_dummies(rows.stratum)[estimate.strata.index].join(rows[["score", "other"]])
    model = sm.WLS(rows.costs, design.astype(float), weights.to_numpy() ** 2 * unseen)
    whole = [*estimate.strata["size"] / N, frame.score.mean(), frame.other.mean()]
    theirs = model.fit(cov_type="HC1").t_test(whole)
    assert estimate.mean == pytest.approx(theirs.effect.item(), rel=1e-12)
    assert estimate.std_error == pytest.approx(theirs.sd.item() * np.sqrt(unseen.mean()), rel=1e-2)


def test_exported_weights_give_the_estimates_and_the_known_totals():
    sampler = sampled(strata=["region", "old"], size="staff", predict="last")
    rows = sampler.to_frame()
    assert rows["sales (frame)"].equals(rows.sales)
    assert rows.region.equals(FIRMS.region[rows.index])
    sums = rows.weight @ rows[["staff", "last", "sales"]]
    assert_allclose(
        [*sums, rows.weight.sum()], [*FIRMS[["staff", "last"]].sum(), sampler.estimate().total, N]
    )
    gap = sampler.estimate(difference=("costs", "sales"))
    assert gap.total == pytest.approx(rows.weight @ (rows.costs - rows.sales))
    parts = [sampler.estimate(where=FIRMS.region == name).total for name in "abc"]
    assert sum(parts) == pytest.approx(sums.sales)


def test_the_largest_units_go_out_first_and_the_budget_ends_the_sample():
    sampler = bfw.StratifiedSampler.from_frame(FIRMS, size="staff", budget=300, seed=1)
    draws = sampler.ask_many(1000)
    whole = [draw.unit for draw in draws if draw.arm == "taken whole"]
    assert len({draw.unit for draw in draws}) == len(draws) == 300
    assert sorted(whole) == sorted(np.argsort(-FIRMS.staff.to_numpy())[: len(whole)])
    assert [draw.unit for draw in draws[: len(whole)]] == whole != []
    for draw in draws[:0:-1]:
        sampler.tell(draw, FIRMS.sales.iloc[draw.unit])
    assert "1 of the largest units" in sampler.estimate().warnings[0]
    sampler.discard(draws[0])
    sampler.tell(last := sampler.ask(), FIRMS.sales.iloc[last.unit])
    assert (last.unit, sampler.done, sampler.estimate().warnings) == (draws[0].unit, True, ())


@pytest.mark.parametrize(
    ("outcome", "guides", "limit"),
    [
        ("sales", {"size": "staff"}, 0.02),
        ("sales", {"size": "staff", "predict": "last", "strata": "region"}, 0.002),
        ("sales", {"size": "staff", "predict": "last, with gaps"}, 0.003),
        ("sales", {"predict": "last"}, 0.003),
        ("costs", {"predict": "score"}, 0.26),
        ("costs", {"size": "staff"}, 1.45),
    ],
)
def test_known_columns_cut_the_error_and_keep_the_coverage(outcome, guides, limit):
    error, covered = guided.score(guided.ours, (FIRMS, outcome, guides), 500)
    assert error < limit
    assert_rate(np.arange(500) < round(500 * covered), 0.95)


def test_a_size_that_says_nothing_is_given_up():
    sampler = guided.sampled(FIRMS, ["costs"], {"size": "staff"}, np.random.default_rng(0))
    told = sampler.estimate().strata.told
    assert told.iloc[1] > 3 * told.iloc[-1]


def test_a_rare_difference_is_covered():
    job = Job(RARE, guided.judged(4000), {}, {"difference": ("new", "worse")})
    assert job.run(100)[0] > 0.95


@pytest.mark.parametrize(
    "guides",
    [
        {},
        {"predict": "gappy"},
        {"predict": ["gappy", "score", "flat", "twice"]},
        {"predict": ["verdict", "old"]},
        {"size": "holes", "costs": "staff"},
        {"strata": ["region", "old"], "costs": {(r, o): 1 + o for r in "abc" for o in (0, 1)}},
    ],
)
def test_awkward_columns_give_a_sound_estimate_and_a_census_the_truth(guides):
    some = np.arange(N) % 5 > 0
    frame = FIRMS.assign(
        gappy=FIRMS.score.where(some).astype("Float64"),
        flat=7,
        twice=2 * FIRMS.score,
        verdict=np.where(some, np.where(FIRMS.score > 0, "yes", "no"), None),
        holes=FIRMS.staff.round(-1).where(some),
    )
    low, high = sampled(["costs"], frame=frame, **guides).estimate(0.999).interval
    assert high - 2 < low < frame.costs.mean() < high
    census = sampled(["costs"], frame=frame[:60], **guides)
    assert_allclose(census.estimate().interval, frame.costs[:60].mean())
    assert census.done


def test_strata_that_non_response_empties_are_pooled_with_a_warning():
    frame, totals = FIRMS.assign(town=np.arange(N) % 100), []
    for seed in range(10):
        sampler = bfw.StratifiedSampler.from_frame(
            frame, strata="town", size="staff", budget=300, seed=seed
        )
        for draw in sampler.ask_many(300):
            if draw.id % 4 or draw.arm == "taken whole":
                sampler.tell(draw, frame.sales.iloc[draw.unit])
            else:
                sampler.discard(draw, missing=True)
        estimate, rows = sampler.estimate(), sampler.to_frame()
        assert "pooled" in estimate.warnings[0]
        assert rows.weight.sum() == pytest.approx(N)
        assert rows.weight @ rows.sales == pytest.approx(estimate.total)
        totals.append(estimate.total)
    # One total has a standard error of 4.4%, so this is five standard errors of the mean of ten.
    assert np.mean(totals) == pytest.approx(frame.sales.sum(), rel=0.07)


def test_no_part_is_called_exact_unless_it_is():
    frame = FIRMS.assign(flagged=FIRMS.old * 1.0, right=FIRMS.old * 1.0, none=0.0)
    sampler = sampled(["flagged", "right", "none"], frame=frame, size="staff", bounds=(0, 1))
    low, high = sampler.estimate(ratio=("right", "flagged")).interval
    assert 0.7 < low < 0.97 < high == 1
    assert sampler.estimate(outcome="none", where=frame.old).total_interval[1] > 10
    largest = frame.staff > frame.staff.nlargest(3).min()
    assert sampler.estimate(where=largest).interval == (frame.old[largest].mean(),) * 2
    with pytest.raises(ValueError, match="besides those taken whole"):
        sampler.estimate(where=largest | (frame.staff == frame.staff.min()))


def test_loose_bounds_do_not_shorten_a_long_tail():
    loose, free = (sampled(["sales"], bounds=x).estimate() for x in ((0, 1e9), None))
    assert loose.interval[1] >= free.interval[1] > free.mean + 3 * free.std_error


def test_extreme_values_of_a_predictor_are_taken_even_without_a_budget():
    first = bfw.StratifiedSampler.from_frame(FIRMS, predict="last").ask()
    assert first.arm == "taken whole"


def test_a_frame_of_any_cells_can_be_saved():
    frame = FIRMS.assign(band=pd.cut(FIRMS.score, 3), options=[["a", "b"]] * N)
    bfw.save(sampled(frame=frame, strata="band", n=9), "saved")
    rows = bfw.load("saved").to_frame()
    assert (set(rows.options), rows.band.cat.ordered) == ({"['a', 'b']"}, True)


def test_zeros_alone_warn_unless_bounds_are_declared():
    with pytest.warns(UserWarning, match="'value' is 0 in all 300 draws"):
        assert simple([0] * 300).warnings
    declared = simple([0] * 300, bounds=(0, 5000))
    assert_allclose(declared.interval, np.multiply(5000, stats.binomtest(0, 300).proportion_ci()))
    assert not declared.warnings
    assert "all but 3" in simple([0] * 297 + [20, 35, 900]).warnings[0]


@pytest.mark.parametrize("ones", [1, 4, 40])
def test_one_value_never_changes_the_kind_of_interval(ones):
    zeros = [0] * (300 - ones)
    exact = stats.binomtest(ones, 300).proportion_ci()
    assert_allclose(simple(zeros + [1] * ones).interval, exact, rtol=0.02)
    assert_allclose(
        simple(zeros + [1] * (ones - 1) + [1.01]).interval, exact, atol=0.02 * np.ptp(exact)
    )
    assert_allclose(simple(zeros + [70] * ones).interval, np.multiply(70, exact), rtol=0.02)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sampled(size="staf"), "did you mean 'staff'"),
        (lambda: sampled(size="score"), "'score' is negative in row"),
        (lambda: sampled(size="staff", budget=None), "size needs a budget"),
        (lambda: sampled(size="region"), "'region' is '.' in row 0"),
        (lambda: sampled(strata="staff"), "too small for 4000 strata"),
        (lambda: sampled(bounds={"costs": (0, 1)}), "costs .* is outside the bounds"),
        (lambda: sampled(bounds={"cost": (0, 99)}), "did you mean 'costs'"),
        (lambda: sampled().estimate(outcome="sale"), "did you mean 'sales'"),
        (lambda: sampled().estimate(ratio="sales"), "two outcomes"),
        (lambda: sampled().estimate(1.5), "between 0 and 1"),
        (lambda: sampled().estimate(where=FIRMS.region == "z"), "by 'region' .* has no draws"),
        (
            lambda: sampled().estimate(where=FIRMS.old.reset_index(drop=True)),
            "different row labels",
        ),
        (lambda: sampled().estimate(where=[1, 2]), "True or False for each"),
        (lambda: (s := sampled(n=5)).tell(s.ask(), {"sales": 1}), "'costs' must be told for every"),
        (
            lambda: (s := sampled(n=5)).tell(s.ask(), {"sales": 1, "costs": np.inf}),
            "'costs' must be finite",
        ),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_probability_outside_its_range_is_named():
    frame = pd.DataFrame({"judge": np.r_[np.linspace(0, 1, 200), 1.7]})
    with pytest.warns(UserWarning, match="'judge' looks like a probability, but is 1.7 in row 200"):
        bfw.StratifiedSampler.from_frame(frame, predict="judge")
