"""Files that a reader could misread: each gives the clean result, or a message with the cause."""

import json
import re
import signal
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from studying import Desk, write

import banditfw as bfw

FRAME = "invoice,amount\n0001,3\n0002,4\n0003,6\n0004,12\n0005,7\n"
NEW = "new", "sample", "other", "--frame", "frame.csv", "--id", "invoice"
RATINGS = [("user", "item", "rating"), *((f"u{k % 3}", f"i{k % 4}", k % 5) for k in range(12))]


@pytest.fixture
def desk(cli):
    Path("frame.csv").write_text(FRAME)
    desk = Desk(cli)
    desk("new sample", "--frame", "frame.csv", "--id", "invoice", "--seed", 0)
    desk("ask", "-n", 5)
    return desk


def told(desk, text, *flags):
    Path("sheet.csv").write_text(text)
    desk("tell", "sheet.csv", *flags)
    return bfw.Study.open("study").history()["value"].tolist()


def workbook(path, **tabs):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in tabs.items():
        tab = book.create_sheet(title)
        for row in rows:
            tab.append(row)
    book.worksheets[-1].sheet_state = "hidden" if len(tabs) > 1 else "visible"
    book.save(path)


@pytest.mark.parametrize(
    ("text", "cause", "flags", "values"),
    [
        ("ticket,value,note\n1,1,950\n", "1,950.*--decimal", ["--decimal", "point"], [1]),
        (
            "ticket\tvalue\n1\t1.000\n2\t20.000\n",
            "'1.000'.*--decimal",
            ["--decimal", "comma"],
            [1e3, 2e4],
        ),
        (
            "ticket,value\n1,5%\n2,12.5\n3,7%\n",
            "row 3.*--percent",
            ["--percent", "all"],
            [0.05, 0.125, 0.07],
        ),
        ("ticket,value\n1,\u20ac1.234\n", "--decimal", ["--decimal", "comma"], [1234]),
        ("ticket,value\n1,5%\n2,0.2\n", "--percent", ["--percent", "marked"], [0.05, 0.2]),
    ],
)
def test_an_ambiguity_is_named_and_a_flag_settles_it(desk, refused, text, cause, flags, values):
    Path("sheet.csv").write_text(text)
    assert re.search(cause, refused("tell", "study", "sheet.csv"))
    assert told(desk, text, *flags) == values


def test_amounts_as_accountants_write_them_and_a_sheet_with_notes(desk):
    text = 'ticket,value,note\n1,\u20b9 -,\n2,\u20b91950,late\n3,"1,23,456.00",\n4,0%,\n'
    assert told(desk, text, "--percent", "marked") == [0, 1950, 123456, 0]
    assert json.loads(desk.rows("export", "--history")[2][-1]) == {"notes": {"note": "late"}}


def test_a_second_result_column_is_kept_and_named(desk, cli):
    Path("sheet.csv").write_text("ticket,value,weight in kg\n1,3,1.5\n")
    assert "'weight in kg' is no outcome" in cli("tell", "study", "sheet.csv")[2]
    assert "1.5" in desk.rows("export", "--history")[1][-1]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig", "utf-8"])
def test_excels_encodings_give_the_same_names(encoding):
    names = ["M\u00fcller", "\u20acuro \u2013 caf\u00e9", "\u00c5s"]
    Path("f.csv").write_text("\n".join(["Stra\u00dfe;n", *(f"{x};2" for x in names)]), encoding)
    study = bfw.Study.sample("s", "f.csv", id="Stra\u00dfe")
    assert set(study.ask(3)["Stra\u00dfe"]) == set(names)


def test_a_bad_first_row_does_not_become_the_header(refused):
    write("r.csv", [("item", "user", "rating"), ("tea", "ann", "n.a."), *RATINGS[1:]])
    assert "row 2: rating is 'n.a.'" in refused("complete", "r.csv")


def test_of_two_tables_in_a_workbook_one_must_be_named(cli, refused):
    workbook("r.xlsx", May=RATINGS[:9], June=RATINGS)
    variables = [("name", "lower", "upper"), ("a", 0, 1)]
    workbook("v.xlsx", New=variables, Old=[("name", "min", "max"), ("a", 0, 2), ("b", 0, 2)])
    new = "new", "optimize", "study", "--variables", "v.xlsx"
    assert re.search("'May' and 'June'.*--sheet", refused("complete", "r.xlsx"))
    assert re.search("'New' and 'Old'.*--sheet", refused(*new))
    assert "did you mean 'June'" in refused("complete", "r.xlsx", "--sheet", "Jun")
    assert "8 ratings" in cli("complete", "r.xlsx", "--sheet", "may", "--radius", 0)[1]
    assert "1 variable," in cli(*new, "--sheet", "New")[1]


def test_a_formula_without_a_saved_value_is_named(desk, refused):
    workbook("s.xlsx", Sheet=[("ticket", "value"), (1, 5), (2, "=70+6")])
    assert "B3 holds the formula =70+6" in refused("tell", "study", "s.xlsx")


@pytest.mark.parametrize(
    "last", ["Total (5 invoices),32", "Summe,25", "Alles,32", "Invoice,Amount"]
)
def test_a_sum_or_a_header_does_not_become_a_unit(cli, last):
    Path("frame.csv").write_text(FRAME + last)
    status, out, complaint = cli(*NEW)
    assert "row 7" in complaint
    assert status == 1 or "5 units" in out


def test_subtotals_are_refused_and_a_firm_named_total_is_not(refused, cli):
    Path("frame.csv").write_text("invoice,v\na,10\nb,20\nNorth Total,30\nc,35\nd,5\n")
    assert "row 4: its v is the sum" in refused(*NEW)
    Path("frame.csv").write_text("invoice\nAcme Ltd\nTotal\nCrane & Sons\nDyno Corp\n")
    assert cli(*NEW)[0] == 0
    assert "Crane & Sons" in set(bfw.Study.open("other").ask(4).invoice)


def test_the_usual_names_find_the_ratings_below_a_title_and_among_tabs(cli):
    workbook("r.xlsx", Data=[("Export", "Q1", "final"), *RATINGS], Summary=[("mean", 2), ("n", 12)])
    assert "12 ratings" in cli("complete", "r.xlsx", "--radius", 0)[1]


@pytest.mark.parametrize("part", ["xl/styles.xml", "stream"])
def test_a_damaged_workbook_takes_one_line(refused, part):
    workbook("good.xlsx", Sheet=RATINGS * 9)
    with (
        zipfile.ZipFile("good.xlsx") as good,
        zipfile.ZipFile("r.xlsx", "w", zipfile.ZIP_DEFLATED) as bad,
    ):
        for name in good.namelist():
            text = good.read(name)
            bad.writestr(
                name, re.sub(b"<fill>.*?</fill>", b"<fill/>", text) if name == part else text
            )
        start = bad.getinfo("xl/worksheets/sheet1.xml").header_offset + 60
    if part == "stream":
        with Path("r.xlsx").open("r+b") as file:
            file.seek(start), file.write(b"\xff" * 40)
    assert "r.xlsx is not a readable workbook" in refused("complete", "r.xlsx")


@pytest.mark.parametrize("id", ["x" * 40_000, "a\uffffb"], ids=["long", "no XML"])
def test_an_id_that_a_workbook_cannot_hold_is_refused(id):
    study = bfw.Study.sample("s", pd.DataFrame({"id": [id, "b"]}), id="id")
    with pytest.raises(ValueError, match="workbook cannot hold"):
        study.ask(2, out="s.xlsx")
    assert study.pending().empty


def test_an_id_like_a_formula_survives_the_round_trip(cli):
    write("r.csv", [*RATINGS, ("=1+1", "i0", 9), ("=1+1", "i1", 9)])
    cli("complete", "r.csv", "--radius", 0, "--out", "top.csv")
    _, out, complaint = cli("complete", "r.csv", "--radius", 0, "--pairs", "top.csv")
    assert "'=1+1" in out
    assert out == Path("top.csv").read_text()
    assert "no ratings" not in complaint


def test_strata_are_crossed_but_not_made_of_amounts(refused):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"invoice": range(9000), "amount": rng.random(9000).round(5)})
    frame.assign(a=frame.invoice % 2, b=frame.invoice % 3).to_csv("frame.csv", index=False)
    assert "--size" in refused(*NEW, "--strata", "amount")
    assert (
        len(bfw.Study.sample("s", "frame.csv", id="invoice", strata=["a", "b"]).report()["strata"])
        == 6
    )


def test_a_frame_too_large_for_the_memory_is_refused_at_once():
    resource = pytest.importorskip("resource", reason="Windows has no such limits")
    Path("frame.csv").write_bytes(b"invoice\n" + b"1\n" * 19_000_000)
    ran = subprocess.run(
        [sys.executable, "-m", "banditfw", *NEW],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3_500_000_000,) * 2),
    )
    assert re.search(r"19,000,001 rows, which need about \d\.\d GB", ran.stderr)


def test_a_plot_of_many_long_names_keeps_its_axes():
    sizes = {f"the {'very ' * 20}long name {k}": 9 + k for k in range(200)}
    ax = bfw.plot_allocation(bfw.stratified_estimate(np.arange(400) % 7, [*sizes] * 2, sizes))
    ax.figure.draw_without_rendering()
    assert ax.get_position().height > 0.4
    assert "25 largest of 200" in ax.get_xlabel()


def test_large_results_keep_the_digits_that_differ(desk):
    told(desk, "ticket,value\n" + "".join(f"{k},{10**9 + 3 * k}\n" for k in (1, 2, 3)))
    assert re.search(r"at 1000000006 \(95% interval (\S+) to (?!\1)1000000", desk("report"))
    assert "1e+09" not in desk("report") + str(
        bfw.stratified_estimate([1e9, 1e9 + 4], [0, 0], {0: 9})
    )


def test_a_locked_study_says_that_it_waits_and_hears_ctrl_c(desk):
    with sqlite3.connect("study", isolation_level=None) as other:
        other.execute("BEGIN EXCLUSIVE")
        waiting = subprocess.Popen(
            [sys.executable, "-m", "banditfw", "pending", "study"],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        assert "waiting for another program" in waiting.stderr.readline()
        waiting.send_signal(signal.SIGINT)
        assert waiting.wait(20) == 130


@pytest.mark.parametrize("name", ["file:a?mode=ro#b", ":memory:", "50%25 share"])
def test_a_studys_path_is_never_read_as_an_address(desk, name):
    Path("study").rename(name)
    assert len(bfw.Study.open(name).pending()) == 5


def test_changed_settings_need_as_made_and_rounded_results_stay_noisy():
    space = bfw.Space({"a": bfw.Range(0, 10), "b": bfw.Range(0, 10)}, constraints=["a + b == 10"])
    study = bfw.Study.optimize("s", space, x0={"a": 5.26, "b": 4.74}, budget=35, seed=0)
    sheet = study.ask()
    for a in (5.5, 5):
        with pytest.raises(ValueError, match=r"a at 5.26.*as_made=True"):
            study.tell(sheet.assign(a=a, b=10 - a, value=1))
    study.tell(sheet.assign(a=5, b=5, value=9), as_made=True)
    while len(sheet := study.ask(6)):
        study.tell(sheet.assign(value=((sheet.a - 8) ** 2).round()))
    trials = study.history()
    assert trials.loc[0, ["a", "asked a"]].tolist() == [5, 5.26]
    assert (abs(trials.a - 5.26) < 0.005).sum() < 5
    assert study.report()["recommended"]["a"] == pytest.approx(8, abs=0.7)
