"""What a study's report says first, and its sheets with a context or confirmation runs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import Desk

import banditfw as bfw

SQUARE = bfw.Space({"a": bfw.Range(0, 1), "b": bfw.Range(0, 1)})
MIDDLE = {"a": 0.5, "b": 0.5}


def past(rng, n):
    return pd.DataFrame(rng.random((n, 2)).round(3), columns=["a", "b"])


def started(rows):
    return bfw.Study.optimize("study", SQUARE, data=rows, x0=MIDDLE, maximize=True, seed=0)


def test_a_typo_is_named_and_is_not_recommended(cli):
    rows = past(rng := np.random.default_rng(0), 25).assign(value=rng.uniform(68, 72, 25))
    rows.loc[11, "value"] = 542
    report = started(rows).report()
    assert report["suspects"] == [12]
    assert report["gain_interval"][1] < 4
    text = Desk(cli)("report", "--out", "page.html")
    assert "Ticket 12 is far from" in text
    assert "Ticket 12 is far" in Path("page.html").read_text()


def test_a_drift_is_shown_and_is_no_gain(cli):
    rows = past(rng := np.random.default_rng(0), 40).assign(value=rng.normal(np.arange(40), 1))
    report = started(rows.assign(date=pd.date_range("2026-01-01", periods=40))).report()
    assert "drift" in report["baseline"]
    assert report["gain_interval"][1] < 3
    assert "Allowing for a drift" in Desk(cli)("report", "--out", "page.html")
    assert "The baseline over time" in Path("page.html").read_text()


def test_the_report_keeps_the_models_gain_apart_from_the_confirmed_one(cli):
    rng, desk = np.random.default_rng(0), Desk(cli)
    study = started((rows := past(rng, 20)).assign(value=rng.normal(rows.a, 0.05)))
    assert "no confirmation runs have tested it" in desk("report")
    desk("ask", "-n", 8, "--confirm", "--out", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    assert (sheet.a == 0.5).sum() == 4
    assert sheet.a.nunique() == 2
    study.tell(sheet.assign(value=rng.normal(sheet.a, 0.05)))
    confirmed = desk.report()["confirmed"]
    assert confirmed["pairs"] == 4
    assert confirmed["verdict"] == "better"
    assert "which confirms that it is better" in desk("report")


def test_a_larger_total_is_no_gain_of_the_mix(cli):
    rng, space = np.random.default_rng(0), bfw.Space(dict.fromkeys("ab", bfw.Range(0, 100)))
    rows = pd.DataFrame(rng.uniform(30, 70, (40, 2)), columns=["a", "b"])
    rows["value"] = rng.normal(500 + (rows.a + rows.b) / 2, 0.3)
    bfw.Study.optimize("study", space, data=rows, total=100, x0={"a": 50, "b": 50}, maximize=True)
    report = json.loads(Desk(cli)("report", "--total", 115, "--json"))
    assert abs(report["gain"]) < 1
    assert report["rescaled"] == pytest.approx({"a": 57.5, "b": 57.5})
    assert report["gain_of_total"]["mean"] == pytest.approx(7.5, abs=1)


def test_max_change_counts_from_a_week_without_a_ticket(cli):
    Path("variables.csv").write_text("name,lower,upper,current\na,0,100,50\nb,0,100,50\n")
    desk = Desk(cli)
    desk("new optimize", "--variables", "variables.csv", "--total", 100, "--seed", 0)
    header, row = desk.rows("ask")
    desk.tell([header, [*row[:-1], 3]])
    desk.tell([header, ["", 80, 20, 4]])
    assert 76 <= float(desk.rows("ask", "--max-change", "20%")[1][1]) <= 84


VARIABLES = """name,lower,upper,choices,current,Scale,Role
dose,0.001,10,,1,Log,
humidity,20,80,,,,Context
line,,,"old, new",,,context
"""


def test_a_sheet_carries_the_context_and_takes_it_as_it_turned_out(cli, refused):
    Path("variables.csv").write_text(VARIABLES)
    (desk := Desk(cli))("new optimize", "--variables", "variables.csv", "--seed", 0)
    header, *rows = desk.rows("ask", "-n", 8, "--context", "Humidity=40", "--context", "line=NEW")
    assert header == ["ticket", "dose", "humidity", "line", "value"]
    assert {(float(row[2]), row[3]) for row in rows} == {(40, "new")}
    assert sum(float(row[1]) < 0.1 for row in rows) >= 2
    desk.tell([header, *([ticket, dose, 55, line, dose] for ticket, dose, _, line, _ in rows)])
    assert desk.report()["context"] == {"humidity": 55, "line": "new"}
    assert "hold when humidity is 30 and line is 'new'" in desk(
        "report", "--context", "humidity=30"
    )
    assert "is no variable" in refused("ask", "study", "--context", "dose=1")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("dose,0,10,log,", "above 0"),
        ("dose,1,10,cubic,", "the scale 'cubic' is unknown"),
        ("dose,1,10,,boss", "the role 'boss' is unknown"),
    ],
)
def test_a_wrong_scale_or_role_is_named(row, cause):
    Path("variables.csv").write_text(f"name,lower,upper,scale,role\na,0,1,,\n{row}\n")
    with pytest.raises(ValueError, match=cause):
        bfw.Study.optimize("study", "variables.csv")
    assert not Path("study").exists()


def test_a_variable_can_become_context():
    study = started(past(np.random.default_rng(0), 8).assign(value=np.arange(8.0)))
    assert "'b' is now context." in study.amend(context={"b": bfw.Range(0, 1)})
    assert study.ask(3, context={"b": 0.25})["b"].tolist() == [0.25] * 3


def test_a_dated_study_takes_a_sheets_lone_column_of_dates():
    rows = past(np.random.default_rng(0), 4).assign(value=1.0, week="2026-01-05")
    sheet = (study := started(rows)).ask(1).assign(value=2.0, week="2026-01-12")
    with pytest.warns(UserWarning, match="dates from the column 'week'"):
        study.tell(sheet)
    assert pd.Timestamp(study.history()["date"].iloc[-1]) == pd.Timestamp("2026-01-12")
