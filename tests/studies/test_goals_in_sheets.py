"""Several goals from the shell."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import Desk, paint

import banditfw as bfw


@pytest.fixture
def desk(cli):
    return Desk(cli).paints()


def test_the_whole_job_works_with_workbooks(desk):
    for _ in range(4):
        desk("ask", "-n", 6, "--out", "wave.xlsx")
        sheet = pd.read_excel("wave.xlsx")
        assert list(sheet)[-4:] == ["supplier", "gloss", "viscosity", "study"]
        assert sheet.oven.nunique() == 1
        assert (sheet.pigment[sheet.supplier == "south"] <= 20).all()
        paint(sheet).rename(columns=str.title).to_excel("wave.xlsx", index=False)
        desk("tell", "wave.xlsx")
    report = desk.report()
    front = pd.DataFrame(report["front"])
    np.testing.assert_allclose(front.gloss, paint(front).gloss, atol=3)
    assert front.loc[report["choices"]["recommended"], "resin"] == report["recommended"]["resin"]
    assert [goal["outcome"] for goal in report["goals"]] == ["gloss", "cost", "viscosity"]
    cheap = json.loads(desk("report", "--json", "--weight", "Cost=20", "--outcome", "cost"))
    assert cheap["expected"]["cost"]["mean"] < report["expected"]["cost"]["mean"]
    assert cheap["gain"] == pytest.approx(3.59 - cheap["expected"]["cost"]["mean"])
    printed = desk("report", "--plot", "progress.png")
    assert "balances high gloss, low cost and viscosity near 2500" in printed
    assert "bring viscosity nearer to 2500 by" in printed
    assert "It will lower cost by" in printed
    assert "is expected to lower gloss by" in desk("report", "--weight", "cost=20")
    desk("export", "--out", "all.csv")
    assert "24 already told" in desk("tell", "all.csv")


def test_an_outcome_may_come_later_and_a_change_still_takes_a_correction(desk, refused):
    study = bfw.Study.open("study")
    sheet = paint(study.ask(4)).astype(object)
    early = sheet.assign(viscosity=[None, "missing", "failed", None])
    early.loc[2:, "gloss"] = None
    assert study.tell(early) == (3, 0, 0, 0, 1)
    assert study.history().status.tolist() == ["told", "told", "failed"]
    study.tell(sheet.loc[:1, ["ticket", "viscosity"]])
    assert study.history()[:2][["gloss", "viscosity"]].values.tolist() == (
        sheet[:2][["gloss", "viscosity"]].values.tolist()
    )
    sheet[:1].assign(viscosity=7).to_csv("wave.csv", index=False)
    assert "told with another viscosity" in refused("tell", "study", "wave.csv")


def test_a_late_outcome_is_not_overwritten_and_may_come_on_a_sheet_of_its_own(cli, refused):
    desk = Desk(cli).paints("--outcomes", "haze")
    desk("ask", "-n", 2, "--out", "day.csv")
    sheet = paint(pd.read_csv("day.csv"))
    sheet.assign(viscosity=None).to_csv("day.csv", index=False)
    desk("tell", "day.csv")
    sheet.to_csv("day.csv", index=False)
    assert "values that are not told" in refused("ask", desk.study, "--out", "day.csv")
    assert "2 completed" in desk("tell", "day.csv")
    assert "1 completed" in desk.tell([["ticket", "haze"], [2, 0.5]])
    desk("export", "--out", "all.csv")
    kept = pd.read_csv("all.csv")
    assert kept.viscosity.tolist() == sheet.viscosity.tolist()
    assert kept.haze.fillna(0).tolist() == [0, 0.5]


def test_past_data_may_have_a_title_gaps_and_an_outdated_cost(cli):
    past = "Paint trials\n\nResin;Pigment;Solvent;Oven;Supplier;Gloss;Viscosity;Cost\n"
    past += "50;20;30;80;north;75,5;;9,5\n40;10;50;90;South;;1650;9,5\n"
    Path("past.csv").write_text(past)
    Desk(cli).paints()
    status, _, complaint = cli("tell", "study", "past.csv")
    assert (status, "'cost' is 9.5, but its formula gives 3.59" in complaint) == (0, True)
    history = bfw.Study.open("study").history()[["gloss", "viscosity", "cost"]].fillna(0)
    np.testing.assert_allclose(history, [[75.5, 0, 3.59], [0, 1650, 2.54]])


def test_a_study_of_one_value_gains_a_goal_and_loses_it_again(cli, refused):
    desk = Desk(cli).optimize("--budget", 30)
    desk.tell(desk.filled(12))
    before = desk.report()["recommended"]
    changed = desk("amend", "--goal", "minimize risk", "--formula", "risk=search^2 / 100")
    assert "Added the goal 'minimize risk'." in changed
    assert len(desk.report()["front"]) > 1
    assert desk.rows("ask")[0][-2:] == ["print", "value"]
    assert "a goal twice" in refused("amend", "study", "--goal", "minimize value")
    desk("amend", "--drop", "minimize risk", "--drop", "risk")
    assert desk.report()["recommended"] == before


def test_bad_flags_are_named(desk, refused):
    assert "'haze' is no goal" in refused("report", "study", "--weight", "haze=2")
    assert "plain number" in refused("report", "study", "--weight", "gloss=much")
    assert "goes with --confirm" in refused("ask", "study", "--weight", "gloss=2")
    assert "a name and its formula" in refused("amend", "study", "--formula", "3*resin")
    assert "--limit" in refused("amend", "study", "--constraint", "cost <= 3")
    study = bfw.Study.open("study")
    study.tell(study.ask(6).assign(gloss=range(6)))
    assert "'viscosity' is a goal, but was never told" in desk("report", "--out", "r.html")
