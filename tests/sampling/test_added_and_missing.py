"""Results that were there before, a budget that changes, and units that do not answer."""

import numpy as np
import pandas as pd
import pytest
from chance import assert_rate

import banditfw as bfw
from benchmarks import sample_jobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG, N = np.random.default_rng(0), 600
FRAME = pd.DataFrame({"kind": RNG.choice(list("abc"), N), "guess": RNG.normal(size=N)})
Y = (FRAME.guess + RNG.normal(size=N)).to_numpy()
DESIGNS = [{}, {"strata": "kind"}, {"predict": "guess"}]


def go_on(sampler, n):
    draws = sampler.ask_many(n)
    for draw in draws:
        sampler.tell(draw, Y[draw.unit])
    return [draw.unit for draw in draws]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("n_before", [0, 40])
def test_results_that_were_picked_for_their_values_bias_nothing(design, n_before):
    errors, covered = [], []
    for seed in range(150):
        sampler = bfw.StratifiedSampler.from_frame(FRAME, budget=80, seed=seed, **design)
        picked = np.setdiff1d(np.flatnonzero(Y > 0.3), go_on(sampler, n_before))
        sampler.add(picked, Y[picked])
        assert len(later := go_on(sampler, 999)) == 80 - n_before
        assert not np.isin(later, picked).any()
        errors.append((found := sampler.estimate()).mean - Y.mean())
        covered.append(found.interval[0] <= Y.mean() <= found.interval[1])
    assert abs(np.mean(errors)) < 4.5 * np.std(errors) / 150**0.5
    assert_rate(covered, 0.95)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("random", [False, True])
def test_with_added_results_a_census_is_exact(design, random):
    sampler = bfw.StratifiedSampler.from_frame(FRAME, seed=0, **design)
    some = np.setdiff1d(np.flatnonzero((FRAME.kind == "a") | (Y > 1)), go_on(sampler, 30))
    sampler.add(some, Y[some], random=random)
    assert len(go_on(sampler, 999)) == N - 30 - some.size
    assert sampler.estimate().interval == pytest.approx((Y.mean(), Y.mean()))
    assert sampler.to_frame().weight.tolist() == pytest.approx([1] * N)


def test_a_random_sample_that_is_added_counts_as_draws():
    sampler, units = (
        bfw.StratifiedSampler.from_frame(FRAME, strata="kind", budget=6),
        np.arange(0, N, 5),
    )
    sampler.add(units, pd.DataFrame({"y": Y[units]}), random=True)
    fixed = bfw.stratified_estimate(Y[units], FRAME.kind[units], FRAME.kind.value_counts())
    assert sampler.estimate().interval == pytest.approx(fixed.interval)
    assert len(sampler.ask_many(99)) == 6


def test_labelled_values_are_matched_with_their_units():
    frame, units = FRAME.set_axis(np.arange(N) + 1000), pd.Series([5, 3, 9], list("abc"))
    truth = pd.Series(Y, frame.index)
    by_units = pd.Series(Y[units], units.index)[::-1]
    for values in (truth.iloc[[3, 5, 9]], {"value": by_units}, pd.Series(Y[units])):
        sampler = bfw.StratifiedSampler.from_frame(frame)
        sampler.add(units, values, random=True)
        assert sampler.to_frame().value.to_dict() == truth.iloc[units].to_dict()


def test_a_few_random_results_give_an_estimate_though_a_stratum_is_short():
    sampler = bfw.StratifiedSampler.from_frame(FRAME, predict="guess", budget=300)
    units = np.argsort(FRAME.guess.to_numpy())[60::12]
    sampler.add(units, Y[units], random=True)
    assert sampler.estimate().strata.told.min() == 0


@pytest.mark.parametrize(
    ("units", "values", "cause"),
    [
        ([5, 5], [0, 0], "unit 5 is given twice"),
        ([5, 0], [0, 0], "unit 0 has been drawn or added already"),
        ([5, N], [0, 0], "no unit 600"),
        ([5.5], [0], "list of positions"),
        ([5, 6], [0], "2 units, but 1 values"),
        ([5, 6], [0, np.nan], "unit 6: value must be finite"),
        ([5, 6], [0, 99], "99 is outside the bounds"),
        ([5], {"other": [0]}, "earlier draws have no 'other'"),
    ],
)
def test_a_refused_addition_changes_nothing(units, values, cause):
    samplers = [bfw.StratifiedSampler.from_frame(FRAME, bounds=(-9, 9), seed=0) for _ in range(2)]
    for sampler in samplers:
        sampler.add([0], [1])
    with pytest.raises(ValueError, match=cause):
        samplers[0].add(units, values)
    assert samplers[0].ask_many(N) == samplers[1].ask_many(N)


def test_a_budget_is_changed_by_amend_alone():
    sampler = bfw.StratifiedSampler.from_frame(FRAME, strata="kind", budget=20)
    go_on(sampler, 99)
    with pytest.raises(AttributeError, match=r"amend\(budget=40\)"):
        sampler.budget = 40
    with pytest.raises(ValueError, match="below what is spent: 20 draws made"):
        sampler.amend(budget=10)
    assert sampler.amend() == sampler.amend(budget=20) == []
    assert sampler.amend(budget=40) == ["The budget is now 40; it was 20."]
    assert (sampler.done, len(go_on(sampler, 99)), sampler.done) == (False, 20, True)


def test_an_unanswered_outcome_is_missing_for_that_outcome_alone():
    with_gaps, full, without = (bfw.StratifiedSampler.from_frame(FRAME, seed=0) for _ in range(3))
    for draw, *_ in zip(*(x.ask_many(60) for x in (with_gaps, full, without)), strict=True):
        first = Y[draw.unit] if draw.id % 4 else None
        with_gaps.tell(draw, {"first": first, "second": draw.unit})
        full.tell(draw, draw.unit)
        without.discard(draw, missing=True) if first is None else without.tell(draw, first)
    assert with_gaps.estimate(outcome="second").interval == pytest.approx(full.estimate().interval)
    assert str(with_gaps.estimate()) == str(without.estimate())
    rows = with_gaps.to_frame()
    assert rows["weight for first"] @ rows["first"].fillna(0) == pytest.approx(
        without.estimate().total
    )
    with pytest.raises(ValueError, match="missing=True"):
        with_gaps.tell(with_gaps.ask(), {"first": None, "second": np.nan})


def surveyed(frame, seed=0, draws=600):
    job = sample_jobs.Job("", frame, {"strata": "region"}, {}, draws, 2)
    return [*job.waves_of(np.random.default_rng(seed))][-1]


def test_a_difference_among_those_who_answered_is_named_and_adjusted_for():
    frame = sample_jobs.reluctant(sample_jobs.firms())[["staff", "region", "y", "answers"]]
    sampler = surveyed(frame, draws=1500)
    (warning,) = sampler.estimate().warnings
    assert "differ in 'staff'" in warning
    assert "adjust='staff'" in warning
    adjusted, rows = sampler.estimate(adjust="staff"), sampler.to_frame(adjust="staff")
    assert (adjusted.warnings, rows.weight.min() > 0) == ((), True)
    assert "adjust=['region', 'staff']" in sampler.estimate(adjust="region").warnings[0]
    totals = rows.weight.sum(), rows.weight @ rows.staff, rows.weight @ rows.y
    assert totals == pytest.approx((len(frame), frame.staff.sum(), adjusted.total))


def test_groups_can_be_adjusted_for():
    frame = sample_jobs.firms().assign(form=lambda x: np.where(x.exporter, "ltd", None))
    frame = frame.assign(y=frame.exporter, answers=0.9 - 0.6 * frame.exporter).drop(
        columns="exporter"
    )
    sampler = surveyed(frame)
    assert sampler.estimate().mean < 0.75 * frame.y.mean()
    assert sampler.estimate(adjust=["form", "region"]).mean == pytest.approx(frame.y.mean())


def test_non_response_that_the_strata_explain_raises_few_alarms():
    frame = sample_jobs.firms()
    frame = frame.assign(answers=np.where(frame.region == "a", 0.4, 0.8), north=frame.region == "a")
    assert sum(bool(surveyed(frame, seed, 200).estimate().warnings) for seed in range(60)) <= 11
