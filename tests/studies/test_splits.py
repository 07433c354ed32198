"""A split test as a study: sheets, exports, logs and reports."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import Desk

import banditfw as bfw

ARMS = ["control", "=short form", "10%"]
DAY = "arm,visitors,conversions\ncontrol,1000,100\n=short form,1010,120\n10%,990,90\n"


@pytest.fixture
def desk(cli):
    desk = Desk(cli)
    desk("new split", "--arms", ",".join(ARMS), "--visitors", 84_000, "--seed", 0)
    return desk


def tell(desk, text, *flags):
    Path("day.csv").write_text(text)
    return desk("tell", "day.csv", *flags)


def dated(*days):
    rows = [
        f"2027-03-{day:02},{arm},{1000 + day},{100 + k}"
        for day in days
        for k, arm in enumerate(ARMS)
    ]
    return "\n".join(["Date,Arm,Visitors,Conversions", *rows])


def log(n=900, seed=0):
    rng = np.random.default_rng(seed)
    values = (rng.lognormal(3, 1, n) * (rng.random(n) < 0.2)).round(2)
    return pd.DataFrame({"user": range(n), "arm": rng.choice(ARMS, n), "value": values})


def test_a_study_gives_the_shares_and_answers_of_the_class(desk):
    test, rng, waiting = bfw.SplitTest(ARMS, visitors=84_000), np.random.default_rng(0), []
    for day in range(9):
        if day == 3:
            assert "Added the arm 'late'" in desk(
                "amend", "--add", "late", "--lower", "control=20%"
            )
            test.amend(add="late", lower={"control": 0.2})
        sheet, wave = pd.read_csv(io.StringIO(desk("ask"))), test.ask()
        assert sheet.share.tolist() == pytest.approx(wave.shares.tolist())
        sheet["visitors"] = rng.multinomial(9000, wave.shares)
        sheet["conversions"] = rng.binomial(sheet.visitors, [0.1, 0.14, 0.09, 0.1][: len(sheet)])
        waiting.append((wave, sheet))
        if day:
            wave, sheet = waiting.pop(0)
            tell(desk, sheet.to_csv(index=False))
            test.tell(wave, sheet[["visitors", "conversions"]].set_axis(wave.shares.index))
    found = desk.report()
    assert (found["winner"], found["told"], found["pending"]) == ("=short form", 8, 1)
    lifts = pd.DataFrame(found["arms"]).set_index("arm")
    pd.testing.assert_frame_equal(lifts[list(test.estimate())], test.estimate())
    assert desk("report").startswith("'=short form' is the winner, with a lift of +")
    assert "8 already told" in tell(desk, desk("export"))


@pytest.mark.parametrize("form", ["frame", "csv", "xlsx", "objects", "renamed"])
def test_a_log_is_kept_as_its_sums(form):
    study, visits = bfw.Study.split("study", ARMS), log()
    given, options = (
        visits.assign(arm=visits.arm.mask(visits.user % 2 == 0, visits.arm.str.upper())),
        {},
    )
    if form == "renamed":
        given, options = given.rename(columns={"value": "Spent"}), {"columns": {"spent": "value"}}
    elif form == "objects":
        given = given.astype(object)
    elif form == "csv":
        given.to_csv(given := "log.csv", sep=";", decimal=",", index=False)
    elif form == "xlsx":
        given.assign(arm=" " + given.arm).to_excel(given := "log.xlsx", index=False)
    study.ask()
    assert study.tell(given, **options).new == 1
    study.ask()
    assert study.tell(given, **options).repeated == 1
    sums = visits.groupby("arm").value.agg(["size", "mean", "std"]).loc[ARMS]
    np.testing.assert_allclose(study.history()[["visitors", "mean", "sd"]], sums)
    assert study.tell(study.history()).repeated == 1


def test_a_study_grows_with_its_waves_and_not_its_visitors():
    for n in (90, 90_000):
        study = bfw.Study.split(f"{n}", ARMS)
        study.ask()
        study.tell(log(n))
    assert Path("90").stat().st_size == Path("90000").stat().st_size


def test_dates_take_the_open_waves_in_order_and_never_count_twice(desk):
    desk("amend", "--lower", 1 / 3)
    desk("ask", "-n", 2)
    assert tell(desk, dated(1)) == "Told 1 result; 1 pending.\n"
    desk("ask")
    assert "Told 2 results, 1 already told" in tell(desk, dated(4, 1, 3, 2))
    assert "3 already told" in tell(desk, dated(1, 2, 3, 4))
    assert "1 completed" in tell(desk, dated(4, 5))
    assert days() == {1: [1], 2: [2], 3: [3, 4, 5]}
    assert desk.report()["visitors"] == 3 * (1001 + 1002 + 1003 + 1004 + 1005)


def days():
    history = bfw.Study.open("study").history().drop_duplicates(["ticket", "date"])
    return pd.to_datetime(history.date).dt.day.groupby(history.ticket).agg(list).to_dict()


def test_days_follow_the_shares_through_a_weekend_and_a_wave_that_was_never_used(desk):
    study, rows = bfw.Study.open("study"), []
    for first, n_days in ((0.4, 1), (0.5, 3), (0.6, 0), (0.7, 1)):
        study.amend(lower={"control": first})
        rows += [study.ask()[["arm", "share"]]] * n_days
    for day, row in enumerate(rows, 1):
        figures = row.assign(visitors=(4000 * row.share).round(), conversions=50)
        study.tell(figures.drop(columns="share"), date=f"2027-03-0{day}")
    assert days() == {1: [1], 2: [2, 3, 4], 4: [5]}
    assert study.report()["mismatch"] is None


def test_an_export_does_not_count_again_what_a_sheet_without_dates_has_told(desk):
    desk("ask")
    sums = pd.read_csv(io.StringIO(dated(1, 2))).groupby("Arm")[["Visitors", "Conversions"]].sum()
    tell(desk, sums.to_csv())
    desk("ask")
    assert "Told 1 result, 1 completed" in tell(desk, dated(1, 2, 3))
    assert days() == {1: [1, 2], 2: [3]}


def test_a_ticket_overrules_dates_and_can_correct_them(desk, refused):
    desk("ask", "-n", 2)
    tell(desk, DAY, "--date", "2027-03-02")
    tell(desk, dated(2), "--ticket", 2)
    assert "1 corrected" in tell(desk, DAY, "--date", "2027-03-01", "--ticket", 1, "--correct")
    assert days() == {1: [1], 2: [2]}
    Path("day.csv").write_text(dated(1, 2))
    assert "in the waves 1 and 2" in refused("tell", "study", "day.csv", "--ticket", 2, "--correct")


def test_running_totals_under_an_even_split_draw_a_warning():
    study = bfw.Study.split("study", ["a", "b"], lower=0.5)
    for day in range(1, 4):
        study.tell(study.ask().assign(visitors=1000 * day, conversions=50 * day))
    with pytest.warns(UserWarning, match="running totals"):
        study.tell(study.ask().assign(visitors=4000, conversions=200))
    assert study.report()["warnings"]


def test_counts_with_thousands_and_shares_in_percent_are_read(desk):
    desk("ask")
    tell(
        desk,
        "arm;share;visitors;conversions\ncontrol;34;1,020;9\n=short form;33;990;9\n10%;33;990;9",
        "--as-made",
    )
    assert bfw.Study.open("study").history().loc[0, ["share", "visitors"]].tolist() == [
        pytest.approx(0.34),
        1020,
    ]


@pytest.mark.parametrize(("heading", "date"), [("timestamp", None), ("seen at", "Seen at")])
@pytest.mark.parametrize("n", [900, 9000])
def test_a_logs_times_are_split_by_day(n, heading, date):
    study, visits = bfw.Study.split("study", ARMS), log(n)
    study.ask(2)
    times = pd.Timestamp("2027-03-01") + pd.to_timedelta(visits.user * 172_800 // n, "s")
    assert study.tell(visits.assign(**{heading: times}), date=date).new == 2
    assert study.history().groupby("date").visitors.sum().tolist() == [n / 2] * 2


def test_a_total_row_is_left_out_and_notes_are_kept(desk):
    desk("ask")
    tell(
        desk,
        DAY.replace("conversions", "conversions,note").replace("120", "120,cached")
        + "Total,3000,310",
    )
    assert desk.report()["visitors"] == 3000
    assert "cached" in desk("export", "--history")


def test_a_mismatch_opens_the_report_until_the_shares_are_corrected(desk):
    desk("ask")
    Path("day.csv").write_text(DAY.replace("1000,100", "2000,20"))
    assert "do not fit the shares" in desk.cli("tell", "study", "day.csv")[2]
    first = "The assignment looks broken, so no winner is named: in wave 1, 'control' had 2,000"
    assert desk("report", "--out", "page.html").startswith(first)
    assert desk.report()["winner"] is None
    used = pd.read_csv(io.StringIO(desk("export"))).assign(share=["50%", "25%", "25%"])
    assert "1 corrected" in tell(desk, used.to_csv(index=False), "--correct", "--as-made")
    assert desk.report()["mismatch"] is None
    assert "'control', is ruled out" in desk("report")


def test_the_first_sentence_is_the_decision(desk):
    assert desk("report", "--out", "page.html").startswith("There is no winner yet: no visitors")
    desk("ask")
    tell(desk, "arm,visitors,conversions\n" + "".join(f"{arm},28000,2800\n" for arm in ARMS))
    tie = desk("report", "--plot", "lifts.png")
    assert tie.startswith("There is no winner after the planned 84,000 visitors")
    assert "too small to say when" in tie
    assert Path("lifts.png").exists()
    worse = "arm,visitors,mean,sd\ncontrol,28000,-1,9\n=short form,28000,-2,9\n10%,28000,-3,9"
    tell(desk, worse, "--ticket", 1, "--correct")
    assert desk("report").startswith("The control, 'control', is the winner")
    assert [x["lift"] for x in desk.report()["arms"]] == [0, -1, -2]
    assert json.loads(desk("report", "--json", "--relative"))["arms"][1]["lift"] is None


def test_a_sheet_is_not_overwritten_before_it_is_told(desk, refused):
    desk("ask", "--out", "sheet.csv")
    pd.read_csv("sheet.csv").assign(visitors=50, conversions=5).to_csv("sheet.csv", index=False)
    assert "not told" in refused("ask", "study", "--out", "sheet.csv")
    desk("tell", "sheet.csv")
    desk("ask", "--out", "sheet.csv")
    assert "Discarded 1" in desk("discard", 2)
    assert "Reopened 1" in desk("discard", 2, "--undo")
    assert desk("pending") == Path("sheet.csv").read_text()


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (DAY.replace("control", "contorl"), [], "row 2: 'contorl' is no arm.*mean 'control'"),
        (DAY.replace("120", "1200"), [], "row 3: there are more conversions"),
        (DAY.replace("120", "12%"), ["--percent", "marked"], "row 3: conversions must be a whole"),
        (DAY.replace("120", "121"), ["--ticket", 1], "ticket 1 was told with other figures"),
        (DAY.replace("120", "121"), [], "the waves 2 and 3 are open"),
        (DAY, ["--ticket", 9], "ticket 9 is unknown"),
        (DAY.replace("990,90", ","), ["--ticket", 2], "no figures for '10%'"),
        (DAY + "control,5,1", ["--ticket", 2], "'control' has the rows 2 and 5"),
        (DAY.replace("arm,", "page,"), [], "no column 'arm'"),
        ("ticket,arm,share,visitors,conversions\n2,control,0.9,9,1", [], "pass --as-made"),
        ("arm,value\ncontrol,1\n10%,\n", ["--ticket", 2], "row 3: value is empty"),
        ("arm,value\ncontrol,1\nzoo,1\n", ["--ticket", 2], "row 3: 'zoo' is no arm"),
        (DAY.replace("visitors", "users"), ["--ticket", 2], "more than one conversion in a row"),
        ("arm,users,value\ncontrol,90,5\n10%,80,7", ["--ticket", 2], "--column users=visitors"),
        (
            "user_id,arm,value\n1,10%,0\n2,10%,1\n1,10%,0",
            ["--ticket", 2],
            "row 4: .*one row for each visitor",
        ),
        ("arm,spent\ncontrol,1\n", ["--ticket", 2], "no column 'value'"),
    ],
)
def test_a_bad_table_gets_one_line_and_changes_nothing(desk, refused, text, flags, cause):
    desk("ask")
    tell(desk, DAY)
    desk("ask", "-n", 2)
    before = Path("study").read_bytes()
    Path("day.csv").write_text(text)
    assert pd.Series(refused("tell", "study", "day.csv", *flags)).str.contains(cause).all()
    assert Path("study").read_bytes() == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("new split other --arms a,A", "cannot tell the arm 'A' from 'a'"),
        ("new split other --arms a,b --lower 60%", "the bounds leave no shares"),
        ("new split other --arms a,b --upper c=0.5", "--upper names 'c'"),
        ("amend study --add CONTROL", "arm 'control' already"),
        ("amend study --budget 9", "--budget does not apply to a split test"),
        ("ask study --total 9", "--total does not apply"),
        ("ask study -n 5000", "a whole wave"),
        ("report study --by region", "--by does not apply"),
    ],
)
def test_a_bad_command_gets_one_line_and_changes_nothing(desk, refused, command, cause):
    before = Path("study").read_bytes()
    assert cause in refused(*command.split())
    assert Path("study").read_bytes() == before
    assert not Path("other").exists()
