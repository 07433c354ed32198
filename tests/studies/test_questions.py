"""What a study says of its variables and of going on, predictions, totals and described options."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import Desk

import banditfw as bfw

VARIABLES = """name,lower,upper,step,current
resin,20,70,1,50
water,30,80,1,50
mixing minutes,5,30,1,5
"""
LIGANDS = pd.DataFrame({"ligand": list("ABCDEF"), "cone": [120.5, 130, 140, 150, 160, 170]})


def new(cli, variables, *flags):
    Path("variables.csv").write_text(variables)
    desk = Desk(cli)
    return desk, desk("new optimize", "--variables", "variables.csv", "--seed", 0, *flags)


@pytest.fixture
def paint(cli):
    rng, resin = np.random.default_rng(0), np.arange(20, 71, 2)
    past = pd.DataFrame({"resin": resin, "water": 100 - resin})
    past["mixing minutes"] = rng.integers(5, 31, resin.size)
    past["gloss"] = rng.normal(90 - (resin - 60) ** 2 / 20, 0.3)
    past.assign(viscosity=rng.normal(50 * resin, 10)).to_csv("past.csv", index=False)
    flags = "--goal", "maximize gloss", "--limit", "viscosity <= 3300", "--data", "past.csv"
    flags += "--formula", "cost=resin / 10", "--budget", 4
    return new(cli, VARIABLES, "--total", "Resin + water = 100", *flags)[0]


def test_the_report_opens_with_the_outcomes_and_says_what_matters_and_to_stop(paint):
    text, found = paint("report", "--out", "page.html"), paint.report()
    page, study = Path("page.html").read_text(), bfw.Study.open("study")
    titles = "What to expect", "What matters", "Whether to go on", "The map of gloss"
    assert sorted(titles[:3], key=page.index) == list(titles[:3])
    assert titles[3] not in page  # the two that matter are tied together
    assert "mixing minutes" not in page.partition("What holds it there")[2].partition("Every")[0]
    assert "You can stop" in text
    assert found["expected_at_current"]["gloss"]["mean"] == pytest.approx(85, abs=0.5)
    assert found["recommended"]["mixing minutes"] == 5
    assert found["effects"] == study.effects().to_dict("index")
    assert found["effects"]["mixing minutes"]["matters"] == "no"
    assert found["headroom"] == vars(study.headroom())


def test_the_advice_is_to_go_on_while_much_is_left():
    space, a = bfw.Space({"a": bfw.Range(0, 1)}), np.linspace(0, 0.3, 14)
    past = pd.DataFrame({"a": a, "value": np.random.default_rng(0).normal(a, 0.002)})
    early, late = (
        bfw.Study.optimize(f"s{n}", space, data=past[:n], maximize=True) for n in (6, 14)
    )
    assert (early.report()["advice"], late.report()["advice"]) == ("too early", "go on")


def test_noise_alone_is_no_reason_to_go_on(cli):
    rng, names = np.random.default_rng(0), list("abcdefghijkl")
    space, found = bfw.Space(dict.fromkeys(names, bfw.Range(0, 1))), []
    for k in range(5):
        past = pd.DataFrame(rng.random((24, 12)), columns=names).assign(value=rng.normal(size=24))
        found.append(bfw.Study.optimize(f"s{k}", space, data=past).report()["advice"])
    assert found.count("go on") <= 1
    assert "No variable has a clear effect" in cli("report", f"s{found.index('undecided')}")[1]


def test_predictions_have_intervals_gains_and_remarks(paint):
    rows = "=today;50;50;5\nrich;32;68;9\nodd;50;60,5;40\n"
    Path("ideas.csv").write_text(f"My ideas\n\nidea;Water;Resin;mixing minutes\n{rows}")
    found = pd.read_csv(io.StringIO(paint("predict", "ideas.csv")), index_col="idea")
    assert found.index.tolist() == ["'=today", "rich", "odd"]
    assert found["gloss"].tolist()[:2] == pytest.approx([85, 86.8], abs=0.7)
    assert found["gain"].tolist()[:2] == pytest.approx([0, 1.8], abs=0.7)
    assert (
        found.loc["rich", "gain low"] < found.loc["rich", "gain"] < found.loc["rich", "gain high"]
    )
    assert found["cost"].tolist() == [5, 6.8, 6.05]
    today, rich, odd = found["remark"].fillna("")
    assert (today, rich) == ("", "it is expected to miss 'viscosity <= 3300'")
    assert all(x in odd for x in ("steps of 1", "range of 5 to 30", "sum of 110.5"))


def test_a_sheet_that_cannot_be_predicted_is_refused_and_kept(paint, refused):
    Path("ideas.csv").write_text("resin,water,minutes\n50,50,5\n")
    assert "no column 'mixing minutes'" in refused("predict", "study", "ideas.csv")
    Path("ideas.csv").write_text(typed := "resin,water,mixing minutes\n50,,5\n")
    assert "row 2: water is empty" in refused("predict", "study", "ideas.csv")
    refused("predict", "study", "ideas.csv", "--out", "ideas.csv")
    assert Path("ideas.csv").read_text() == typed
    bfw.Study.split("split", ["a", "b"])
    assert "is for an optimisation" in refused("predict", "split", "ideas.csv")


def test_each_row_is_predicted_in_its_own_context():
    space = bfw.Space({"a": bfw.Range(0, 1)}, context={"heat": bfw.Range(0, 1)})
    past = pd.DataFrame(np.random.default_rng(0).random((25, 2)), columns=["a", "heat"])
    study = bfw.Study.optimize("s", space, data=past.assign(value=past.a * past.heat), x0=[0.9])
    found = study.predict(pd.DataFrame({"a": 0.1, "heat": [0.2, 0.8, None]}))
    assert found["gain"].tolist() == pytest.approx([0.16, 0.64, 0.8 * past.heat[24]], abs=0.05)


def test_the_count_of_runs_adds_up(paint):
    study = bfw.Study.open("study")
    sheet = study.ask(4).assign(gloss=[80, 81, 82, "failed"], viscosity=2000)
    study.tell(pd.concat([sheet, sheet[:1].assign(ticket=None, gloss=79)]), new_runs=True)
    study.tell(study.ask(2, confirm=True).assign(gloss=85, viscosity=2000))
    assert paint("report").startswith(
        "6 runs have been made, on a budget of 4, including 2 to confirm a gain and 1 that failed. "
        "The study also has 26 past results and 1 run made without a ticket."
    )


def test_a_total_says_what_it_adds_up(cli, refused):
    variables = VARIABLES.replace("80,1,50", "80,1,45")
    assert "adds up resin, water and mixing minutes." in new(cli, variables, "--total", 100)[1]
    for total, cause in {
        "95": "resin, water and mixing minutes are not all ingredients",
        "resin + watr = 95": "did you mean 'water'",
        "resin + resin = 100": "'resin' twice",
        "resin + water": "a sum such as",
    }.items():
        assert cause in refused(
            "new", "optimize", "other", "--variables", "variables.csv", "--total", total
        )


@pytest.mark.parametrize("flag", ["--total", "--constraint"])
def test_an_ingredient_joins_a_sum_that_is_not_typed_again(cli, flag):
    desk, _ = new(cli, VARIABLES, flag, "resin + water == 100")
    Path("variables.csv").write_text(VARIABLES + "wax,0,9,1,0\n")
    assert "add it with --ingredient wax" in desk("amend", "--variables", "variables.csv")
    assert "adds up 'resin', 'water' and 'wax'" in desk("amend", "--ingredient", "WAX")
    desk("amend", "--rename", "water=solvent", "--total", 90)
    sheet = bfw.Study.open("study").ask(6)
    assert (sheet[["resin", "solvent", "wax"]].sum(axis=1) == 90).all()
    assert sheet["wax"].any()
    Path("variables.csv").write_text(VARIABLES.replace("water", "solvent"))
    desk("amend", "--variables", "variables.csv")
    sheet = bfw.Study.open("study").ask(2, total=80)
    assert (sheet["resin"] + sheet["solvent"] == 80).all()


def test_sheets_and_reports_show_the_candidates_further_columns(cli):
    Path("stock.csv").write_text("Name,grain,value\n=fine,0.2,x\nmid,0.5,y\ncoarse,0.8,z\n")
    desk, said = new(cli, "name,lower,upper\ngrain,0,1\n", "--candidates", "stock.csv")
    assert "Sheets show Name and value" in said
    desk("amend", "--rename", "grain=size")
    header, *rows = desk.rows("ask", "-n", 3)
    assert header == ["ticket", "Name", "value (candidates)", "size", "value"]
    assert {(row[1], row[3]) for row in rows} == {
        ("'=fine", "0.2"),
        ("mid", "0.5"),
        ("coarse", "0.8"),
    }
    desk.tell([header, *([*row[:-1], row[3]] for row in rows)])
    assert bfw.Study.open("study").history(entries=True)["details"].isna().all()
    assert desk.report()["labels"]["recommended"]["Name"] == "=fine"
    desk("amend", "--drop", "candidates")
    assert desk.rows("ask")[0] == ["ticket", "size", "value"]


def described(study="study"):
    with bfw.Study.open(study)._opened() as opened:
        return opened.campaign.problem.variables["ligand"]._settings


@pytest.mark.parametrize(
    "text",
    [
        LIGANDS.to_csv(),
        "Our ligands\n\n" + LIGANDS.to_csv(sep=";", decimal=",", index=False),
        LIGANDS[["cone", "ligand"]].to_csv(index=False, header=["cone", "Name"]),
        LIGANDS.assign(ligand=list("abcdef"), n=1).to_csv(index=False, sep="\t"),
    ],
)
def test_descriptors_are_read_as_people_save_them(cli, text):
    Path("a=b.csv").write_text(text)
    new(cli, "name,choices\nligand,A;B;C\n", "--descriptors", "Ligand=a=b.csv")
    table = described()["descriptors"]
    assert (table["index"][:3], table["columns"]) == (list("ABC"), ["cone"])
    assert table["data"] == LIGANDS[["cone"]].to_numpy().tolist()


def test_descriptors_give_the_options_and_outlive_an_amendment(cli, refused):
    Path("ligands.csv").write_text(LIGANDS.to_csv(index=False) + "From the catalogue,\n")
    desk, said = new(cli, "name,choices\nligand,\n", "--descriptors", "ligand=ligands.csv")
    assert "'ligand' has 6 options with 1 descriptor: cone." in said
    assert desk.rows("ask")[0] == ["ticket", "ligand", "value"]
    Path("variables.csv").write_text("name,choices\nligand,A;B;G\n")
    assert "no row for 'G'" in refused("amend", "study", "--variables", "variables.csv")
    assert "no choice" in refused("amend", "study", "--descriptors", "base=ligands.csv")
    Path("bad.csv").write_text(LIGANDS.to_csv(index=False).replace("140.0", "14O"))
    assert "row 4: cone is '14O'" in refused("amend", "study", "--descriptors", "ligand=bad.csv")
    Path("variables.csv").write_text("name,choices\nligand,A;B\n")
    desk("amend", "--variables", "variables.csv")
    assert described()["descriptors"]["columns"] == ["cone"]
    table = LIGANDS.set_index("ligand").rename_axis(None).assign(charge=range(6, 0, -1))
    assert "2 descriptors" in bfw.Study.open("study").amend(descriptors={"ligand": table})[0]


@pytest.mark.parametrize("command", ["report", "ask", "amend"])
def test_help_lists_the_flags_by_kind_of_study(cli, command):
    common, _, kinds = cli(command, "--help")[1].partition("For an optimisation:")
    assert "For every study:" in common
    assert "--total" in kinds.partition("For a")[0]
    assert "--total" not in common
    assert "For a sample:" in kinds
