"""Studies that change, from the shell."""

import html
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import CREAM, REGISTER, Desk, cream

import banditfw as bfw

STORED = Path(__file__).parents[1] / "stored"
OLD_SUM = "water + oil + `soap A` + `soap B` == 100"
LATER = """Name;Lower;Upper;Step;Choices;Current
Water;30;80;0,5;;
oil;0;50;0,5;;
soap a;0;12;0,5;;
soap B;0;12;0,5;;
wax;0;8;0,5;;
temperature;20;90;;;
mixer;;;;Rotor, blade;
"""
FLAGS = (
    *("--variables", "later.csv", "--fill", "wax=0", "--budget", 60),
    *("--drop", OLD_SUM.replace(" + ", "+"), "--constraint", f"wax + {OLD_SUM}"),
)


def frame(text):
    return pd.read_csv(io.StringIO(text))


def tell(desk, sheet, *options):
    sheet.to_csv("sheet.csv", index=False)
    return desk("tell", "sheet.csv", *options)


def with_wax(recipes):
    made = cream(recipes)
    return made.assign(value=made.value + recipes.get("wax", 0) / 4)


@pytest.fixture
def desk(cli):
    Path("later.csv").write_text(LATER)
    desk = Desk(cli).recipe()
    tell(desk, cream(frame(desk("ask", "-n", 6))))
    desk("ask", "-n", 3, "--out", "open.csv")
    return desk


@pytest.mark.parametrize("version", [2, 3, 4])
def test_an_old_study_is_amended_with_tickets_open_and_goes_on(cli, version):
    Path("later.csv").write_text(LATER)
    desk = Desk(cli, shutil.copy(STORED / f"study-{version}/recipe.study", "."))
    printed_sheet = pd.read_csv(STORED / f"study-{version}/recipe-pending.csv")
    results = pd.read_csv(STORED / f"study-{version}/recipe-export.csv")
    said = desk("amend", *FLAGS)
    for change in ("'oil' is now from 0 to 50", "Added 'wax'", "Retired 'paddle'", "is now 60"):
        assert change in said
    assert "Told 1 result; 0 pending" in tell(desk, cream(printed_sheet))
    for _ in range(4):
        asked = frame(desk("ask", "-n", 6))
        assert "paddle" not in set(asked.mixer)
        assert (asked[["water", "oil", "soap A", "soap B", "wax"]].sum(axis=1) == 100).all()
        tell(desk, with_wax(asked))
    exported = frame(desk("export")).set_index("ticket").loc[results.ticket].reset_index()
    pd.testing.assert_frame_equal(exported[list(results)], results, check_dtype=False)
    assert not exported.wax.any()
    best = with_wax(pd.DataFrame([desk.report()["recommended"]])).iloc[0]
    assert best.value > results.value[results.viscosity <= 5000].max() + 1
    assert best.viscosity <= 5000


def test_the_history_and_the_reports_show_what_was_amended_and_when(desk):
    printed = desk("amend", *FLAGS).splitlines()
    said = printed[: printed.index("The budget is now 60; it was 24.") + 1]  # advice follows
    tell(desk, cream(pd.read_csv("open.csv")))
    entries = frame(desk("export", "--history"))
    assert entries.status.tolist() == ["told"] * 14 + ["amended"] * len(said) + ["told"] * 3
    amended = entries[entries.status == "amended"]
    assert amended.typed.tolist() == said
    (amendment,) = desk.report()["amendments"]
    assert amendment == {"entered": amended.entered.iloc[0], "next_ticket": 18, "changes": said}
    text = " ".join(desk("report", "--out", "r.html").split())
    for shown in (text, html.unescape(Path("r.html").read_text())):
        assert all(x in shown for x in (said[0], amendment["entered"]))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (FLAGS[:2], "'wax' is new: say what it was in the earlier trials, as in --fill wax=0"),
        ((*FLAGS[:2], "--fill", "wax"), "--fill takes pairs"),
        ((*FLAGS[:2], "--fill", "wax=none"), "'wax' takes a plain number"),
        ((*FLAGS[:2], "--fill", "wax=1,250"), "'wax' takes a plain number"),
        (("--budget", 8), "a budget of 8 is below what is spent: 6 trials run and 3 pending"),
        (("--constraint", "oil >= 41"), "no setting meets 'oil >= 41'"),
        (("--total", 1000), "no setting meets '--total 1000'"),
        (("--limit", "viscosity >= 6000"), "leaves no range"),
        (("--drop", "viscosity <= 500"), "did you mean 'viscosity <= 5000'"),
        (("--outcomes", "Water"), "cannot tell 'Water' from 'water'"),
        (("--variables", "none.csv"), "none.csv"),
    ],
)
def test_a_senseless_amendment_takes_one_line_and_changes_nothing(desk, refused, flags, cause):
    before = Path("study").read_bytes()
    assert cause in refused("amend", "study", *flags)
    assert Path("study").read_bytes() == before


def test_the_same_amendment_again_changes_nothing(desk):
    desk("amend", *FLAGS[:6])
    assert desk("amend", *FLAGS[:6]) == "Nothing changed.\n"
    assert len(desk.report()["amendments"]) == 1


def test_a_new_limit_gets_a_column_and_spares_the_sheets_before_it(desk, refused):
    desk("amend", "--limit", "cost <= 9")
    assert "Told 3 results" in tell(desk, cream(pd.read_csv("open.csv")))
    cream(frame(desk("ask"))).to_csv("next.csv", index=False)
    assert "cost is empty" in refused("tell", "study", "next.csv")


def test_a_row_without_a_ticket_is_as_old_as_its_sheet(desk):
    sheet = cream(pd.read_csv("open.csv"))
    sheet = pd.concat([sheet, sheet[:1].assign(ticket=None, temperature=33.3)])
    desk("amend", *FLAGS[:2], "--fill", "wax=1.5")
    assert "Told 3 results, 1 added" in tell(desk, sheet)
    assert "4 already told" in tell(desk, sheet)
    assert frame(desk("export")).wax.iloc[-1] == 1.5


def test_a_variable_is_renamed_from_the_shell(desk, refused):
    desk("amend", "--budget", 30)
    before = frame(desk("export"))
    Path("later.csv").write_text(CREAM.replace("soap A", "Soap-1"))
    assert "pass --rename 'soap A=Soap-1'" in refused("amend", "study", *FLAGS[:2])
    said = desk("amend", *FLAGS[:2], "--rename", "soap A=Soap-1")
    assert said == "Renamed 'soap A' to 'Soap-1'.\n"
    assert frame(desk("export")).equals(
        before.rename(columns=lambda x: x.replace("soap A", "Soap-1"))
    )
    cream(pd.read_csv("open.csv")).to_csv("old.csv", index=False)
    assert "say which with --column" in refused("tell", "study", "old.csv")
    assert "Told 3" in desk("tell", "old.csv", "--column", "soap A=Soap-1")
    assert "was there from the start" in refused("amend", "study", "--fill", "Soap-1=0")


def test_open_tickets_keep_a_dropped_ingredient(desk):
    Path("later.csv").write_text(CREAM.replace("temperature,20,90,,,50\n", ""))
    assert "Dropped 'temperature', which is taken to stay at 50" in desk(
        "amend", "--variables", "later.csv"
    )
    asked = pd.read_csv("open.csv")
    assert frame(desk("pending")).temperature.tolist() == asked.temperature.tolist()
    tell(desk, cream(asked))
    later = frame(desk("ask", "-n", 2))
    assert "temperature" not in later
    assert "Told 2 results" in tell(desk, later.assign(value=1, viscosity=1))


def test_the_gain_over_a_setting_with_a_dropped_ingredient_counts_its_loss():
    rng = np.random.default_rng(0)
    past = pd.DataFrame(rng.uniform(0, 10, (60, 2)), columns=["a", "booster"])
    past["value"] = past.a + 2 * past.booster + rng.normal(0, 0.1, 60)
    space = bfw.Space({"a": bfw.Range(0, 10), "booster": bfw.Range(0, 10)})
    study = bfw.Study.optimize("s", space, data=past, x0={"a": 4, "booster": 8}, maximize=True)
    study.amend(domain={"a": bfw.Range(0, 10)}, fill={"booster": 1})
    found = study.report()
    assert found["gain"] == pytest.approx(found["recommended"]["a"] - 4 - 2 * 7, abs=0.7)
    assert found["verdict"] == "but the current one is no longer allowed"
    assert found["value_at_recommended"] is None


@pytest.mark.parametrize("how", [("--strata", "region"), ("--size", "value")], ids=str)
def test_a_sample_takes_another_budget(cli, refused, how):
    desk = Desk(cli).register(*how, "--budget", 40)
    sheet = frame(desk("ask", "-n", 99))
    assert "below what is spent: 0 draws made and 40" in refused("amend", "study", "--budget", 39)
    assert "only --budget can change" in refused("amend", "study", "--limit", "a <= 1")
    assert desk("amend", "--budget", 400) == "The budget is now 400; it was 40.\n"
    sheet = pd.concat([sheet, frame(desk("ask", "-n", 999))])
    tell(desk, sheet.assign(value=REGISTER.value[sheet.id].to_numpy()))
    assert desk.report()["mean"] == pytest.approx(REGISTER.value.mean())
    assert "The budget is now 400" in desk("report") + desk("export", "--history")


def test_an_old_sample_without_a_budget_gets_one(cli):
    desk = Desk(cli, shutil.copy(STORED / "study-1/sample.study", "."))
    before = desk.report()
    desk("amend", "--budget", before["told"] + before["missing"] + before["pending"] + 3)
    assert desk.report()["interval"] == before["interval"]
    assert len(frame(desk("ask", "-n", 9))) == 3
