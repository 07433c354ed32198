import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from studying import GROUPS, SIZES, VARIABLES, Desk, outcome, write

import banditfw as bfw


@pytest.fixture
def desk(cli):
    return Desk(cli)


@pytest.mark.parametrize(
    ("how", "labels"),
    [((), GROUPS), (("--stratify-by", "size", "--n-strata", 4), bfw.stratify(SIZES, 4))],
)
@pytest.mark.filterwarnings("ignore:rare huge values")
def test_a_sample_is_the_librarys(desk, how, labels):
    desk.sample(*how)
    assert desk.report()["mean"] is None
    sampler = bfw.StratifiedSampler.from_labels(labels, seed=3)
    for _ in range(4):
        (header, *rows), draws = desk.filled(30), sampler.ask_many(30)
        assert [row[:2] for row in rows] == [[str(d.id), f"{d.unit:05}"] for d in draws]
        typo = [*rows[3][:2], 1e6]
        rows[0][2], rows[1][2], rows[2][2] = "", "Missing", ""
        desk.tell([header, *rows[:3:-1], *rows[:3], typo])
        desk.tell([header, *rows], "--correct")
        desk("discard", rows[0][0])
        sampler.discard(draws[0])
        sampler.discard(draws[1], missing=True)
        for draw in draws[3:]:
            sampler.tell(draw, SIZES[draw.unit])
    report, estimate = desk.report(), sampler.estimate()
    found = [report["mean"], report["std_error"], *report["interval"]]
    assert found == pytest.approx([estimate.mean, estimate.std_error, *estimate.interval], 1e-12)
    assert [report[key] for key in ("told", "pending", "missing")] == [108, 4, 4]
    assert [int(row[0]) for row in desk.rows("pending")[1:]] == [d.id for d in sampler.pending]
    desk("export", "--out", "all.csv")
    results = pd.read_csv("all.csv")
    assert len(results) == 112
    assert (results.value * results.weight).sum() / SIZES.size == pytest.approx(estimate.mean)
    assert [row[1] for row in desk.rows("export", "--history") if row[0] == "4"] == [
        "1000000.0",
        str(SIZES[int(results["Unit id"][1])]),
    ]


@pytest.mark.parametrize("noise", ["auto", 0.01])
def test_an_optimisation_is_the_librarys(desk, noise):
    desk.optimize("--budget", 70, "--noise", noise, "--method", "local")
    domain = bfw.Simplex(3, total=100, lower=[10, 10, 0], upper=[60, 60, 40])
    optimizer = bfw.Optimizer(
        domain, x0=[40, 30, 30], budget=70, noise=noise, method="local", seed=3
    )
    desk("discard", desk.filled(1)[1][0])
    optimizer.discard(optimizer.ask())
    while trials := optimizer.ask_many(5):
        header, *rows = desk.filled(5)
        for trial, row in zip(trials, rows, strict=True):
            assert [trial.id, *trial.x] == [float(cell) for cell in row[:4]]
            optimizer.tell(trial, np.nan if trial.id == 20 else -row[4])
            row[4] = "FAILED" if trial.id == 20 else row[4]
        desk.tell([header, *rows])
    report = desk.report()
    assert list(report["recommended"].values()) == optimizer.recommend().tolist()
    assert (report["done"], report["failed"], len(desk.filled(5))) == (True, 1, 1)
    assert report["change"] == pytest.approx(-optimizer.result().fun - outcome([0, 40, 30, 30]))
    assert "better" in desk("report", "--plot", "progress.png")
    assert Path("progress.png").read_bytes().startswith(b"\x89PNG")


def test_an_optimisation_recovers_from_a_correction(desk):
    first = desk.optimize("--budget", 120, "--noise", "auto", "--method", "local").filled(9)
    desk.tell([*first[:2], [*first[2][:4], 3500]])
    desk.tell(desk.filled(99))
    desk.tell(first, "--correct")
    while len(rows := desk.filled(99)) > 1:
        desk.tell(rows)
    assert list(desk.report()["recommended"].values()) == pytest.approx(
        [50.5, 29.9, 19.6], abs=0.01
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (lambda rows: [99, "00001", 1], "row 5: ticket 99 is unknown"),
        (lambda rows: [*rows[1][:2], 123.456], "row 5: ticket 1 was told as"),
        (lambda rows: [rows[5][0], rows[6][1], 1], "row 5: ticket 5 is for Unit id"),
        (lambda rows: [*rows[3][:2], 123.456], "row 5: ticket 3 has another value in row 3"),
        (lambda rows: [*rows[5][:2], "n/a"], "row 5: value is 'n/a'"),
        (lambda rows: [*rows[5][:2], "failed"], "or 'missing'"),
        (lambda rows: [*rows[5][:2], "inf"], "row 5"),
        (lambda rows: ["", rows[5][1], 1], "row 5: ticket is empty"),
        (lambda rows: rows[6], "row 5: ticket 6 was discarded"),
    ],
)
def test_a_sheet_is_told_whole_or_not_at_all(desk, refused, row, cause):
    rows = desk.sample().filled(6)
    desk.tell(rows[:2])
    desk("discard", 6)
    before = Path("study").read_bytes()
    assert "Told 0 results, 1 already told" in desk.tell(rows[:2])
    write("bad.csv", [rows[0], *rows[2:5], row(rows)])
    assert cause in refused("tell", "study", "bad.csv")
    assert Path("study").read_bytes() == before


def european(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize("kind", [Desk.sample, Desk.optimize])
@pytest.mark.parametrize(
    "respell",
    [
        european,
        lambda text: "\ufeffWave 1, returned\r\n\r\n" + text.upper().replace("\n", "\r\n\r\n"),
        lambda text: text.replace(",", "\t").replace("\t00", "\t").replace("'", ""),
        lambda text: text.replace("\n", ",a note\n") + "Total,,9\n",
    ],
)
def test_files_as_people_save_them(cli, kind, respell):
    clean = kind(Desk(cli))
    rows = clean.filled(8)
    clean.tell(rows)
    for name in {"frame.csv", "variables.csv"} & {path.name for path in Path().iterdir()}:
        Path("input.csv").write_text(respell(Path(name).read_text()).removesuffix("Total,,9\n"))
        flags = ["--frame", "--id", "Unit id", "--stratify-by", "size"]
        words = ["sample", *flags] if name == "frame.csv" else ["optimize", "--variables"]
        assert cli("new", words[0], "third", words[1], "input.csv", *words[2:])[0] == 0
    other = kind(Desk(cli, "other"))
    other.filled(8)
    Path("sheet.csv").write_text(respell(Path("sheet.csv").read_text()))
    other("tell", "sheet.csv")
    assert other.report() == clean.report()


def test_an_ambiguous_value_names_the_flag(desk, refused):
    header, row = desk.sample().filled(1)
    write("sheet.csv", [header, [*row[:2], "1,234"]])
    assert "--decimal" in refused("tell", "study", "sheet.csv")
    desk("tell", "sheet.csv", "--decimal", "comma")
    assert desk.rows("export")[1][4] == "1.234"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ticket,value\n1,12,5 €\n", "more cells"),
        ("ticket,value,note\n1,1,250,checked\n", "more cells"),
        ("ticket\tvalue\n1\t950\n2\t1.250\n", "--decimal"),
        ('ticket,value,note\n1,5,"about\n2,6,\n3,7,a pipe of 5"\n', "quotation mark"),
    ],
)
def test_a_sheet_that_could_be_misread_is_refused(desk, refused, text, cause):
    desk.sample().filled(3)
    Path("sheet.csv").write_text(text)
    assert cause in refused("tell", "study", "sheet.csv")


def test_a_workbook_with_typed_text_and_two_tabs(desk, refused):
    desk.sample().filled(3)
    book = openpyxl.Workbook()
    for row in (("ticket", "value"), (1, 1.125), (2, "2,5"), (3, "1.250")):
        book.active.append(row)
    notes = book.create_sheet("notes")
    notes.append(["the value of a ticket", 5])
    book.save("wave.xlsx")
    desk("tell", "wave.xlsx")
    assert [row[4] for row in desk.rows("export")[1:]] == ["1.125", "2.5", "1250.0"]
    desk("ask", "--out", "wave.xlsx")
    assert "notes" in openpyxl.load_workbook("wave.old1.xlsx").sheetnames
    notes.append(["ticket", "value"])
    book.save("wave.xlsx")
    assert "'Sheet' and 'notes'" in refused("tell", "study", "wave.xlsx")


def test_text_never_becomes_a_formula(desk):
    ids = ["=1+1", "+a", "-b", "@c", "007", "7", "-5", "'=d", "x'; DROP TABLE frame; --"]
    write("frame.csv", [("=id", "group"), *((text, "[red]") for text in ids)])
    desk("new sample", "--frame", "frame.csv", "--id", "=id", "--strata", "group")
    desk("ask", "-n", 99, "--out", "wave.xlsx")
    book = openpyxl.load_workbook("wave.xlsx")
    assert {(cell.value, cell.data_type) for cell in book.active["B"]} == {
        (text, "s") for text in ["=id", *ids]
    }
    header, *rows = desk.rows("pending")
    assert {row[1] for row in [header, *rows] if row[1][0] in "=+-@"} == {"-5"}
    write("sheet.csv", [header, *([t, "7" if unit == "007" else unit, 1] for t, unit, _ in rows)])
    assert "'007', not '7'" in desk.cli("tell", "study", "sheet.csv")[2]
    assert "Told 9" in desk.tell([header, *([*row[:2], 2.5] for row in rows)])
    for cell in book.active["C"][1:]:
        cell.value = 2.5
    book.save("wave.xlsx")
    assert "9 already told" in desk("tell", "wave.xlsx")
    assert "[red]" in desk("report", "--plot", "plot.png")


def test_a_changed_setting_is_refused_but_a_rounded_one_is_not(desk, refused):
    desk.optimize("--noise", 1).tell(desk.filled(1))
    header, row = desk.filled(1)
    write("bad.csv", [header, [row[0], float(row[1]) + 0.7, *row[2:]]])
    assert "row 2: ticket 2 has search at" in refused("tell", "study", "bad.csv")
    desk.tell([header, [row[0], *(round(float(x), 1) for x in row[1:])]])


def test_no_output_replaces_what_was_entered(desk, refused):
    rows = desk.sample().filled(3)
    write("wave.csv", rows)
    for target, cause in (
        ("wave.csv", "not told"),
        ("frame.csv", "not a sheet"),
        ("study", "input"),
    ):
        assert cause in refused("ask", "study", "--out", target)
    assert "No such file" in refused("ask", "study", "--out", "nowhere/wave.csv")
    assert "never overwrites" in refused(
        "new", "optimize", "study", "--variables", write_variables()
    )
    assert desk.report()["pending"] == 3
    desk("tell", "wave.csv")
    desk("ask", "--out", "wave.csv")
    write("wave.csv", [rows[0], [77, "00001", 5]])
    desk("ask", "--out", "wave.csv")
    assert "77" in Path("wave.old1.csv").read_text()


def write_variables(text=VARIABLES):
    Path("variables.csv").write_text(text)
    return "variables.csv"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("name,lower\na,0\n", (), "no column 'upper'"),
        ("name,lower,upper\na,0,1\nA,0,1\n", (), "row 3: name 'A' is also in row 2"),
        ("name,lower,upper\nvalue,0,1\n", (), "rename 'value'"),
        ("name,lower,upper\na,2,1\n", (), "row 2: the lower bound"),
        ("name,lower,upper,current\na,0,1,2\n", (), "row 2: the current value"),
        ("name,lower,upper,current\na,0,1,1\nb,0,1,\n", (), "row 3: current is empty"),
        (VARIABLES, ("--total", 90), "add up to 100"),
        (VARIABLES, ("--budget", 5, "--method", "local"), "too small"),
    ],
)
def test_bad_variables_create_nothing(refused, text, options, cause):
    assert cause in refused("new", "optimize", "s", "--variables", write_variables(text), *options)
    assert [path.name for path in Path().iterdir()] == ["variables.csv"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,g\n1,a\n1,b\n", "row 3: id '1' is also in row 2"),
        ("id,g\n1,a\n2,\n", "row 3: g is empty"),
    ],
)
def test_a_bad_frame_is_refused_by_row(refused, text, cause):
    Path("frame.csv").write_text(text)
    assert cause in refused(
        "new", "sample", "s", "--frame", "frame.csv", "--id", "id", "--strata", "g"
    )


@pytest.mark.parametrize("kind", [Desk.sample, Desk.optimize])
def test_pending_loads_no_heavy_library(desk, kind):
    kind(desk).filled(2)
    command = [sys.executable, "-X", "importtime", "-m", "banditfw", "pending", "study"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len(ran.stdout.splitlines()) == 3
    assert not {"pandas", "scipy", "numba"} & set(ran.stderr.split())
