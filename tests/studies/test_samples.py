"""Samples with predictions, and audits, from the shell."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import REGISTER, Desk

import banditfw as bfw

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GUIDED = "--size", "value", "--predict", "guess", "--strata", "region,big", "--budget", 120
TRUTH = pd.DataFrame(
    {"sales": REGISTER.value * (2 + np.sin(REGISTER.index)), "staff": REGISTER.index % 7}
)


def table(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def tell(desk, sheet):
    sheet.to_csv("sheet.csv", index=False)
    return desk("tell", "sheet.csv")


def report(desk, *options):
    return json.loads(desk("report", "--json", *options))


def test_a_guided_study_is_the_librarys(cli):
    desk = Desk(cli).register(*GUIDED, "--outcomes", "sales,staff")
    guides = {"size": "value", "predict": "guess", "strata": ["region", "big"]}
    sampler = bfw.StratifiedSampler.from_frame(REGISTER, budget=120, seed=3, **guides)
    while draws := sampler.ask_many(45):
        sheet = table(desk("ask", "-n", 45, "--show", "Region", "--show", "value"))
        assert list(sheet) == ["ticket", "id", "region", "value (frame)", "sales", "staff", "study"]
        assert sheet.id.tolist() == [draw.unit for draw in draws]
        assert sheet["value (frame)"].tolist() == REGISTER.value[sheet.id].tolist()
        tell(desk, sheet.assign(**TRUTH.loc[sheet.id].reset_index(drop=True))[::-1])
        for draw in draws:
            sampler.tell(draw, TRUTH.loc[draw.unit])
    assert len(desk.rows("ask")) == 1
    for flags, question in (
        ((), {}),
        (("--outcome", "STAFF"), {"outcome": "staff"}),
        (("--difference", "sales,staff"), {"difference": ("sales", "staff")}),
        (("--ratio", "sales,staff"), {"ratio": ("sales", "staff")}),
    ):
        found = report(desk, "--by", "region", *flags)
        assert found["interval"] == pytest.approx(sampler.estimate(**question).interval)
        for group in found["groups"]:
            wanted = sampler.estimate(**question, where=REGISTER.region == group["group"])
            assert [*group["interval"], group["total"]] == pytest.approx(
                [*wanted.interval, wanted.total]
            )
        assert f"{found['mean']:.6g}" in desk("report", "--by", "region", *flags)
    export = table(desk("export"))
    assert export.weight.tolist() == pytest.approx(sampler.to_frame().weight.tolist())
    assert export.big.tolist() == REGISTER.big[export.id].tolist()


def test_an_audit_is_the_librarys(cli):
    desk = Desk(cli).register("--audit", "value", "--budget", 60)
    sampler = bfw.MonetaryUnitSampler(REGISTER.value, budget=60, seed=3)
    assert report(desk)["upper_bound"] == pytest.approx(REGISTER.value.sum())
    desk("discard", table(desk("ask")).ticket[0])
    sampler.discard(sampler.ask())
    sheet, draws = table(desk("ask", "-n", 99)), sampler.ask_many(99)
    assert sheet.id.tolist() == [draw.unit for draw in draws]
    errors = sheet["value (frame)"] / 2 * (sheet.ticket % 20 == 0)
    tell(desk, sheet.assign(value=errors))
    for draw, error in zip(draws, errors, strict=True):
        sampler.tell(draw, error)
    bound = sampler.upper_bound(0.9)
    assert report(desk, "--level", 0.9)["upper_bound"] == pytest.approx(bound)
    assert "is within" in desk(
        "report", "--level", 0.9, "--tolerable", round(bound + 1), "--plot", "a.png"
    )
    assert "may exceed" in desk("report", "--level", 0.9, "--tolerable", round(bound - 1))
    assert report(desk, "--tolerable", "2%")["tolerable"] == pytest.approx(
        REGISTER.value.sum() / 50
    )
    export = table(desk("export"))
    assert export.weight @ export.value == pytest.approx(sampler.estimate().total)


def test_zeros_warn_until_bounds_are_given(cli):
    desk = Desk(cli).register()
    tell(desk, table(desk("ask", "-n", 300)).assign(value=0))
    assert "cannot be trusted" in cli("report", "study")[2]
    bounded = report(desk, "--bounds", "0,1000")
    assert (bounded["warnings"], bounded["interval"][1] > 10) == ([], True)


def test_a_sub_group_without_draws_is_named(cli):
    desk = Desk(cli).register()
    tell(desk, table(desk("ask", "-n", 20)).assign(value=range(20)))
    assert "the sub-group guess '94.9' has no draws" in report(desk, "--by", "guess")["warnings"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s.assign(a=[None, 1], b=[2, 1]), "row 2: b 2 is outside the bounds 0 to 1"),
        (lambda s: s.assign(a=1).drop(columns="b"), "no column 'b'"),
        (lambda s: s.assign(a=1, b=[1, 2]), "row 3: b 2 is outside the bounds 0 to 1"),
    ],
)
def test_a_bad_sheet_changes_nothing(cli, refused, change, cause):
    desk = Desk(cli).register("--outcomes", "a,b", "--bounds", "0,1")
    change(table(desk("ask", "-n", 2))).to_csv("bad.csv", index=False)
    before = Path("study").read_bytes()
    assert cause in refused("tell", "study", "bad.csv")
    assert Path("study").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("new", "--predict", "gues"), "did you mean 'guess'"),
        (("new", "--size", "value"), "needs --budget"),
        (("new", "--size", "big", "--budget", 50), "row 2: big is"),
        (("new", "--audit", "guess", "--budget", 50), "row 2: guess is empty"),
        (("new", "--outcomes", "a,Weight"), "cannot be named"),
        (("ask", "--show", "regoin"), "did you mean 'region'"),
        (("ask", "--total", 5), "for an optimisation"),
        (("report", "--difference", "value"), "two outcomes"),
        (("report", "--tolerable", 5), "no audit"),
        (("new", "--random"), "--random goes with --data"),
        (("new", "--audit", "value"), "or --tolerable to choose it"),
        (("new", "--audit", "value", "--tolerable", "2%", "--expected", "3%"), "no audit can pass"),
        (("new", "--outcomes", "a,b", "--bounds", "c=0,1"), "no outcome 'c'"),
        (("report", "--quantile", 50), "between 0 and 1"),
        (("report", "--rank"), "two outcomes or more"),
        (("report", "--minimize"), "goes with --rank"),
        (("report", "--adjust", "regoin"), "did you mean 'region'"),
        (("report", "--classifier", "guess"), "must be 0 or 1"),
    ],
)
def test_a_bad_flag_is_named(cli, refused, words, cause):
    Desk(cli).register()
    start = ("new", "sample", "other", "--frame", "frame.csv", "--id", "id")
    assert cause in refused(*(start if words[0] == "new" else (words[0], "study")), *words[1:])
    assert not Path("other").exists()
