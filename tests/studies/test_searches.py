"""Costly experiments from the shell."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import CREAM, CREAM_FLAGS, Desk, cream, past_creams, write

import banditfw as bfw


@pytest.fixture
def desk(cli):
    return Desk(cli).recipe()


def asked(desk, *options):
    desk("ask", "--out", "wave.csv", *options)
    return pd.read_csv("wave.csv")


def tell(desk, sheet, *options):
    sheet.to_csv("told.csv", index=False)
    return desk("tell", "told.csv", *options)


def test_the_study_is_the_librarys(desk):
    steps = {"water": (40, 80), "oil": (0, 40), "soap A": (0, 12), "soap B": (0, 12)}
    space = bfw.Space(
        {name: bfw.Range(*ends, step=0.5) for name, ends in steps.items()}
        | {"temperature": bfw.Range(20, 90), "mixer": bfw.Choice(["paddle", "rotor"])},
        constraints=CREAM_FLAGS[1:6:2],
    )
    current = dict(zip(space.names, [70, 25, 5, 0, 50, "paddle"], strict=True))
    optimizer = bfw.Optimizer(
        space,
        x0=current,
        budget=24,
        noise="noisy",
        maximize=True,
        limits=["viscosity <= 5000"],
        seed=3,
    )
    past = pd.read_csv("past.csv")
    optimizer.add(past, past[["value", "viscosity"]])
    for where in ([], ["temperature == 25"], [], []):
        sheet = asked(desk, "-n", 6, *(word for text in where for word in ("--where", text)))
        trials = optimizer.ask_many(6, where=where)
        pd.testing.assert_frame_equal(
            sheet[list(space.names)], pd.DataFrame(dict(t.x) for t in trials)
        )
        sheet = cream(sheet)
        for trial, results in zip(
            trials, sheet[["value", "viscosity"]].to_dict("records"), strict=True
        ):
            optimizer.tell(trial, results)
        tell(desk, sheet[::-1])
    report = desk.report()
    assert report["recommended"] == optimizer.recommend()
    assert [report[key] for key in ("told", "added", "done")] == [24, 8, True]
    best, now = cream(pd.DataFrame([report["recommended"], current])).itertuples()
    assert best.viscosity <= 5000
    low, high = report["gain_interval"]
    assert 0 < low < best.value - now.value < high
    narrow = json.loads(desk("report", "--json", "--level", 0.5))["gain_interval"]
    assert low < narrow[0] < narrow[1] < high
    assert "80% interval" in desk("report", "--level", 0.8)


def test_what_was_made_is_recorded_only_when_that_is_meant(desk, refused):
    sheet = cream(asked(desk, "-n", 3))
    made = sheet.assign(water=sheet.water + np.array([0.3, 0, 0]), mixer=sheet.mixer.str.upper())
    made.to_csv("made.csv", index=False)
    assert "has water at" in refused("tell", "study", "made.csv")
    assert "Told 3" in tell(desk, made, "--as-made")
    for again, options in ((made, ["--as-made"]), (made, []), (sheet, [])):
        assert "3 already told" in tell(desk, again, *options)
    desk("export", "--out", "all.csv")
    export = pd.read_csv("all.csv")
    assert export.water[8:].tolist() == made.water.tolist()
    assert export["asked water"][8:].tolist() == sheet.water.tolist()
    assert export["asked water"][:8].isna().all()
    assert "11 already told" in desk("tell", "all.csv")
    sheet.assign(viscosity=1).to_csv("other.csv", index=False)
    assert "--correct" in refused("tell", "study", "other.csv")
    desk("tell", "other.csv", "--correct")
    assert str(sheet.viscosity[0]) in desk("export", "--history")
    assert "3 corrected" in tell(desk, sheet.assign(viscosity="missing"), "--correct")


def test_rows_without_a_ticket_are_added_once(desk, refused):
    sheet = cream(asked(desk, "-n", 2))
    extra = past_creams(2, seed=5).iloc[[0, 1, 1]]
    sheet.drop(columns="ticket").to_csv("lost.csv", index=False)
    assert "setting of ticket 9" in refused("tell", "study", "lost.csv")
    both = pd.concat([sheet, extra])
    assert "Told 2 results, 3 added" in tell(desk, both)
    assert "Told 0 results, 5 already told" in tell(desk, both)
    assert "8 already told" in desk("tell", "past.csv")
    assert [desk.report()[key] for key in ("told", "added")] == [2, 11]


def test_a_total_and_a_largest_change_hold_for_one_round(cli, refused):
    desk = Desk(cli).optimize()
    sheet = asked(desk, "-n", 6, "--total", 110, "--max-change", "20%").iloc[:, 1:4]
    assert sheet.sum(axis=1).tolist() == pytest.approx([110] * 6)
    assert (abs(sheet / [40, 30, 30] - 1) <= 0.2 + 1e-12).all(axis=None)
    assert asked(desk, "-n", 6).iloc[:, 1:4].sum(axis=1).tolist() == pytest.approx([100] * 6)
    line = refused("ask", "study", "--total", 130, "--max-change", "20%")
    assert "'--total 130' and '--max-change 20% from the current setting' together" in line
    assert "such as 20%" in refused("ask", "study", "--max-change", 20)


def test_a_largest_change_counts_from_last_week(cli):
    desk, last = Desk(cli).optimize(), [40, 30, 30]
    for total in (105, 112, 120):
        sheet = asked(desk, "--total", total, "--max-change", "10%")
        assert (abs(sheet.iloc[0, 1:4] / last - 1) <= 0.1 + 1e-12).all()
        last = sheet.iloc[0, 1:4]
        tell(desk, sheet.assign(value=-total))


def test_a_total_for_one_round_finds_its_variables(cli):
    write("v.csv", [("name", "lower", "upper"), *((name, 0, 99) for name in "abt")])
    desk = Desk(cli)
    desk(
        "new optimize",
        "--variables",
        "v.csv",
        "--constraint",
        "t == 25",
        "--constraint",
        "50 == a + b",
    )
    (x,) = asked(desk, "--total", 80).itertuples()
    assert (x.a + x.b, x.t) == pytest.approx((80, 25))


def test_a_study_assumes_noise(cli):
    desk = Desk(cli).optimize("--budget", 36)
    for _ in range(6):
        header, *rows = desk.filled(6)
        assert len(rows) == 6
        desk.tell([header, *([*row[:-1], round(row[-1], 1)] for row in rows)])
    assert list(desk.report()["recommended"].values()) == pytest.approx([50.5, 29.9, 19.6], abs=6)


def test_only_candidates_are_asked(cli):
    write("v.csv", [("name", "choices"), ("metal", "Fe, Ni, =Co"), ("dose", "1, 2.5")])
    write("c.csv", [("Dose", "Metal"), (1.0, "fe"), (2.5, "=Co"), (1, "Ni")])
    desk = Desk(cli)
    desk("new optimize", "--variables", "v.csv", "--candidates", "c.csv", "--noise", "exact")
    header, *rows = desk.rows("ask", "-n", 9)
    assert sorted(row[1:3] for row in rows) == [["'=Co", "2.5"], ["Fe", "1"], ["Ni", "1"]]
    desk.tell([header, *([*row[:3], len(row[1])] for row in rows)])
    assert desk.report()["done"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s.drop(columns="viscosity"), "no column 'viscosity', an outcome with a limit"),
        (lambda s: s.assign(viscosity=[1, np.nan]), "row 3: viscosity is empty"),
        (lambda s: s.assign(viscosity=[1, "thick"]), "row 3: viscosity is 'thick'"),
        (lambda s: s.assign(mixer="rotr"), "did you mean 'rotor'"),
    ],
)
def test_a_bad_sheet_changes_nothing(desk, refused, change, cause):
    change(cream(asked(desk, "-n", 2))).to_csv("bad.csv", index=False)
    before = Path("study").read_bytes()
    assert cause in refused("tell", "study", "bad.csv")
    assert Path("study").read_bytes() == before


@pytest.mark.parametrize(
    ("variables", "options", "cause"),
    [
        (CREAM, ("--constraint", "watr <= 60"), "did you mean 'water'"),
        (CREAM, ("--constraint", "water * oil <= 60"), "not linear"),
        (CREAM, ("--constraint", "water + oil >= 110", "--constraint", "oil <= 25"), "together"),
        (CREAM, ("--limit", "oil <= 3"), "is a variable"),
        (CREAM, ("--limit", "viscosty <= 3", "--data", "past.csv"), "no column 'viscosty'"),
        (CREAM.replace("70", "70.2"), (), "'water' is 70.2"),
        (CREAM.replace("mixer,,", "mixer,0,"), (), "row 7: 'mixer' has choices"),
        (CREAM.replace("paddle\n", "whisk\n"), (), "row 7: 'mixer' has no option 'whisk'"),
        (CREAM.replace("oil", "fat"), ("--data", "past.csv"), "no column 'fat'"),
    ],
)
def test_a_bad_set_up_creates_nothing(refused, variables, options, cause):
    Path("variables.csv").write_text(variables)
    past_creams(3).to_csv("past.csv", index=False)
    assert cause in refused("new", "optimize", "s", "--variables", "variables.csv", *options)
    assert sorted(path.name for path in Path().iterdir()) == ["past.csv", "variables.csv"]
