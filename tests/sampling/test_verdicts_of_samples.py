"""Verdicts, rankings and scores, and the level that makes them safe under repeated looks."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import banditfw as bfw
from banditfw.sampling.design.plan import plain_plan
from banditfw.sampling.intervals.sequential import safe_level
from benchmarks import looks, sample_jobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ENDLESS = plain_plan([0], np.ones(1), False, np.ones(1))


def crossed(budgets, drift=0.0, runs=40_000):
    """Look at a random walk every 5 draws. Return the share that cross ever, and at the end."""
    steps = np.random.default_rng(0).normal(drift * 5**0.5, 1, (runs, (budgets[-1] or 1500) // 5))
    scores, limits = steps.cumsum(axis=1) / np.sqrt(np.arange(steps.shape[1]) + 1), []
    for n in range(5, 5 * steps.shape[1] + 1, 5):
        k = next(k for k, budget in enumerate(budgets) if budget is None or n <= budget)
        plan = ENDLESS._replace(budget=budgets[k], earlier_budgets=budgets[:k])
        limits.append(stats.norm.ppf((1 + safe_level(0.95, plan, n)) / 2))
    beyond = abs(scores) > limits
    return beyond.any(axis=1).mean(), beyond[:, -1].mean()


@pytest.mark.parametrize(
    "budgets", [[None], [300], [300, 600], [100, 1000], [300, 305, 310, 400, 800, 1200]]
)
def test_a_false_verdict_is_rare_however_one_looks_and_extends(budgets):
    assert crossed(budgets)[0] < 0.05


@pytest.mark.parametrize(("budgets", "power"), [([300], 0.5), ([300], 0.8), ([300, 600], 0.8)])
def test_the_verdict_at_the_end_keeps_most_of_the_power_of_one_look(budgets, power):
    drift = (stats.norm.ppf(0.975) + stats.norm.ppf(power)) / budgets[-1] ** 0.5
    assert crossed(budgets, drift)[1] > 0.8 * power


def told(frame, n, **design):
    sampler = bfw.StratifiedSampler.from_frame(frame[["chance"]], seed=0, **design)
    values = frame.drop(columns="chance")
    for draw in sampler.ask_many(n):
        sampler.tell(draw, values.iloc[draw.unit])
    return sampler


def test_lowering_the_budget_to_a_lucky_moment_earns_nothing():
    sampler = told(looks.models(), 200, budget=300)
    before = sampler.estimate(anytime=True).interval
    sampler.amend(budget=200)
    assert sampler.estimate(anytime=True).interval == pytest.approx(before, rel=0.02)
    planned = told(looks.models(), 200, budget=200).estimate(anytime=True).interval
    assert np.ptp(planned) < 0.7 * np.ptp(before)


def test_a_budget_that_changes_before_any_result_is_the_first():
    late = bfw.StratifiedSampler.from_frame(pd.DataFrame(index=range(9000)), seed=0)
    late.amend(budget=50)
    early = bfw.StratifiedSampler.from_frame(pd.DataFrame(index=range(9000)), budget=50, seed=0)
    for sampler in (late, early):
        for draw in sampler.ask_many(99):
            sampler.tell(draw, np.sin(draw.unit))
    assert late.estimate(anytime=True).interval == early.estimate(anytime=True).interval


def test_a_verdict_names_the_side_and_only_a_difference_has_one():
    sampler = told(looks.models(0.2), 300, budget=300)
    verdicts = [
        sampler.estimate(difference=x).verdict for x in (("new", "model 1"), ("model 1", "new"))
    ]
    assert (verdicts, sampler.estimate().verdict) == (["higher", "lower"], None)
    assert "the verdict is higher" in str(sampler.estimate(difference=("new", "model 1")))


def test_equal_models_seldom_get_a_winner():
    runs = [looks.looked(looks.models(n=5000), {}, seed)[3] for seed in range(40)]
    assert (
        np.mean(runs) <= 0.2
    )  # ordinary intervals give 0.3; the walk above holds the level itself


def test_a_ranking_keeps_the_equals_and_drops_the_beaten():
    frame = looks.models(0.2).assign(twin=lambda x: x.new)
    sampler = told(frame, 300, budget=300)
    ranking = sampler.rank()
    assert ranking.could_be_best.to_dict() == {"new": True, "twin": True, "model 1": False}
    assert ranking.loc["new", ["low", "high"]].tolist() == list(sampler.estimate().interval)
    least = sampler.rank(["new", "model 1"], maximize=False)
    assert list(least.could_be_best.items()) == [("model 1", True), ("new", False)]
    with pytest.raises(ValueError, match="did you mean 'twin'"):
        sampler.rank(["new", "twim"])


@pytest.mark.parametrize("budget", [300, 3000])
def test_scores_are_scikit_learns_on_the_weighted_rows(budget):
    frame = sample_jobs.classified(0.3, 0.8, n=3000)
    job = sample_jobs.Job("", frame, {"strata": "verdict"}, {}, budget, 3)
    sampler = [*job.waves_of(np.random.default_rng(0))][-1]
    rows, scores = sampler.to_frame(), sampler.scores("verdict")
    theirs = metrics.precision_score, metrics.recall_score, metrics.f1_score, metrics.accuracy_score
    wanted = [score(rows.y, rows.verdict, sample_weight=rows.weight) for score in theirs]
    assert scores["mean"].tolist() == pytest.approx(wanted)
    assert ((scores.high - scores.low > 0.05) == (budget < 3000)).all()


def test_a_score_without_positives_is_left_open():
    frame = pd.DataFrame({"flag": np.arange(900) < 300, "chance": 0.5})
    sampler = bfw.StratifiedSampler.from_frame(frame, strata="flag")
    for draw in sampler.ask_many(60):
        sampler.tell(draw, 0)
    with pytest.warns(UserWarning, match="too few draws .* to estimate the recall"):
        assert sampler.scores("flag").loc["recall"].fillna(-1).tolist() == [-1, 0, 1]
    with pytest.raises(ValueError, match=r"must be 0 or 1 for every unit, but one is 0\.5"):
        sampler.scores("chance")
