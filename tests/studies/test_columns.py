"""Columns as users have them: under other headings, with dates, and without ids."""

import io
from pathlib import Path

import pandas as pd
import pytest
from studying import REGISTER, Desk

import banditfw as bfw

SPACE = bfw.Space({"oil": bfw.Range(0, 40)})
MARCH = pd.to_datetime(["2026-03-02", "2026-03-09", "2026-03-16"]).tolist()


def exported(desk):
    return pd.read_csv(io.StringIO(desk("export")))


def new(cli, data, *flags):
    Path("v.csv").write_text("name,lower,upper\noil,0,40\n")
    Path("past.csv").write_text(data)
    return cli("new", "optimize", "study", "--variables", "v.csv", "--data", "past.csv", *flags)


def test_headings_are_mapped_in_past_data_and_on_sheets(cli):
    flags = "--column", "gloss (gu)=value", "--column", "Oil (% w/w) = oil"
    assert not new(cli, "Lab book 7\n\nOil (% w/w);Gloss (GU)\n10;71,5\n20;80\n", *flags)[0]
    desk = Desk(cli)
    sheet = pd.read_csv(io.StringIO(desk("ask")))
    sheet.assign(**{"Gloss (GU)": 75}).to_excel("sheet.xlsx", index=False)
    desk("tell", "sheet.xlsx", *flags[:2])
    assert exported(desk).value.tolist() == [71.5, 80, 75]


@pytest.mark.parametrize(
    ("data", "pairs", "cause"),
    [
        ("oil,Gloss\n1,2\n", ["Glos=value"], "no column 'Glos': did you mean 'Gloss'"),
        ("oil,Gloss,value\n1,2,3\n", ["Gloss=value"], "values under both 'value' and 'Gloss'"),
        ("oil,A,B\n1,2,3\n", ["A=value", "B=value"], "cannot both stand for 'value'"),
        ("Oil (%),value\n25%,2\n", ["Oil (%)=oil"], "0.25, but its range is 0 to 40"),
        ("oil,A\n1,2\n", ["A"], "--column takes pairs"),
    ],
)
def test_a_mapping_that_does_not_fit_is_refused(cli, data, pairs, cause):
    status, _, complaint = new(cli, data, *(x for pair in pairs for x in ("--column", pair)))
    assert status == 1
    assert cause in complaint
    assert not Path("study").exists()


@pytest.mark.parametrize(
    "dates",
    [
        "2026-03-02|2026-03-09|2026-03-16",
        "2026/3/2|2026/3/9|2026/3/16",
        "2.3.2026|09.03.26|16.03.2026",
        "02.03.2026.|9. 3. 2026.|16.03.2026 00.00",
        "02 03 2026|09 03 2026|16 03 2026",
        "02/03/2026|09/03/2026|16/03/2026",
        "3/2/26|3/9/26|3/16/26",
        "2 March 2026|Mar 9, 2026|16-Mar-26",
        "2026-03-02T00:00:00+01:00|2026-03-09 00:00|16/03/2026 00:00:00",
        "2026-W10|2026-W11|2026-W12",
    ],
)
def test_a_lone_column_of_dates_is_taken_and_named(cli, dates):
    rows = "".join(f'"{date}",5,7\n' for date in dates.split("|"))
    _, said, _ = new(cli, f"Made on,oil,value\n{rows}")
    assert "take their dates from the column 'Made on'" in said
    assert bfw.Study.open("study").history()["date"].tolist() == MARCH


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        ("02/03/2026|09/03/2026", "2026-03-02 or 2026-02-03: pass --day-first or --month-first"),
        ("13/03/2026|03/14/2026", "row 3: date is '03/14/2026', which is not a date with the day"),
        ("2026-03-02|2026-13-02", "row 3: date is '2026-13-02', which is not a date"),
        ("26-03-04|26-03-05", "row 2: date is '26-03-04', which is not a date such as 2026-03-31"),
        ("2026-03-02|04.03.0226", "row 3: date is '04.03.0226', which is not a date"),
        ("2026-03-02|04_03_2026", "row 3: date is '04_03_2026', which is not a date"),
        ("2026-03-02|9 March", "row 3: date is '9 March', which is not a date"),
    ],
)
def test_a_doubtful_date_is_refused(cli, dates, cause):
    assert cause in new(cli, "date,oil,value\n" + dates.replace("|", ",5,7\n") + ",5,7\n")[2]


def test_the_user_settles_the_order_and_the_column(cli):
    data = "made,measured,oil,value\n02/03/2026,2026-04-01,5,7\n"
    assert "name the one that says when a run was made with --date" in new(cli, data)[2]
    for flag, date in (("--day-first", "2026-03-02"), ("--month-first", "2026-02-03")):
        Path("study").unlink()
        new(cli, data, "--date", "Made", flag)
        assert exported(Desk(cli)).date.tolist() == [date]
    Path("study").unlink()
    assert "did you mean 'made'" in new(cli, data, "--date", "mad")[2]
    assert "oil is '5', which is not a date" in new(cli, data, "--date", "oil")[2]


def test_codes_and_amounts_are_not_taken_for_dates(cli):
    _, said, _ = new(cli, "lot,order,app,note,oil,value\n20260302,2026-17,1.2.10,May be dry,5,7\n")
    assert "dates" not in said


def test_a_date_is_filled_in_but_replaced_only_as_a_correction():
    study = bfw.Study.optimize("s", SPACE, seed=0)
    sheet = study.ask(3).assign(value=1)
    study.tell(sheet[:1], date=MARCH[0])
    study.tell(sheet[1:])
    assert study.tell(sheet.assign(Date=MARCH)).corrected == 2
    assert study.tell(sheet).repeated == 3
    with pytest.raises(ValueError, match=r"told with another date.*correct=True"):
        study.tell(sheet, date="2026-04-01")
    assert study.history()["date"].tolist() == MARCH
    with pytest.warns(UserWarning, match="'date' holds no dates"):
        study.tell(study.ask().assign(value=1, date="Monday"))


def test_equal_runs_on_other_dates_are_other_runs():
    weeks = pd.DataFrame({"oil": 5, "value": 7, "date": MARCH})
    study = bfw.Study.optimize("s", SPACE, data=weeks[:2])
    assert study.tell(weeks)[1:4] == (1, 0, 2)
    assert study.tell(weeks.drop(columns="date")).repeated == 3


def test_batches_and_dates_pass_through_an_export():
    study = bfw.Study.optimize("s", SPACE, seed=0)
    extra = pd.DataFrame({"oil": [39.5], "value": [2]})
    study.tell(pd.concat([study.ask(2).assign(value=1), extra]), date=MARCH[0])
    study.tell(extra.assign(oil=1, Batch="pilot"))
    history = study.history(out="all.xlsx")
    assert history["batch"].tolist() == [1, 1, 1, "pilot"]
    again = bfw.Study.optimize("t", SPACE, data="all.xlsx").history()
    assert again[["batch", "date"]].equals(history[["batch", "date"]])


def test_a_variable_named_batch_or_date_stays_a_variable():
    space = bfw.Space({"Batch": bfw.Range(0, 9), "date": bfw.Choice(["medjool", "deglet"])})
    study = bfw.Study.optimize("s", space, seed=0)
    study.tell(study.ask(2).assign(value=1), date=MARCH[0])
    history = study.history(out="all.csv")
    assert history["date (trial)"].tolist() == MARCH[:1] * 2
    assert bfw.Study.optimize("t", space, data="all.csv").history()[list(history)].equals(history)


@pytest.mark.parametrize("how", [(), ("--strata", "region"), ("--size", "value")], ids=str)
def test_a_frame_without_ids_has_its_rows_numbered(cli, how):
    REGISTER.to_csv("frame.csv", index=False)
    desk = Desk(cli)
    assert "numbered by their rows" in desk(
        "new sample", "--frame", "frame.csv", "--budget", 400, *how
    )
    sheet = pd.read_csv(io.StringIO(desk("ask", "-n", 400, "--show", "value")))
    assert sheet["value (frame)"].tolist() == REGISTER.value[sheet.row - 1].tolist()
    sheet.assign(value=sheet["value (frame)"]).to_csv("sheet.csv", index=False)
    desk("tell", "sheet.csv")
    assert desk.report()["mean"] == pytest.approx(REGISTER.value.mean())


def test_row_numbers_give_way_to_a_column_of_that_name():
    seats = pd.DataFrame({"Row": list("ABCD"), "Price (EUR)": [1, 2, 3, 4]})
    study = bfw.Study.sample("s", seats, columns={"Price (EUR)": "price"})
    sheet = study.ask(4, show=["Row", "price"])
    assert sheet["row number"].tolist() == sheet["price"].tolist()


def test_a_frame_without_ids_is_still_searched_for_its_sum(refused):
    Path("frame.csv").write_text("amount,weight\n10,1\n20,2\n30,7\n40,3\n50,2\n150,\n")
    assert "sum of the rows above" in refused("new", "sample", "s", "--frame", "frame.csv")
