from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from banditfw.research.problems import read_series
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import read_table
from banditfw.tables.spelling import parse_number

CLEAN = "date,a,b\n2024-01-30,1.5,1200.25\n2024-01-31,0.25,-3\n2024-02-01,2,4.5\n"
VALUES = [[1.5, 1200.25], [0.25, -3], [2, 4.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def series(text, **options):
    Path("t.csv").write_bytes(text.encode())
    return read_series(read_table(Path("t.csv"), ReadOptions(**options)))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        CLEAN.replace("1200.25", '"$1,200.25"').replace("-3", "\u22123"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        "Prices, daily\nExported,2024\n\n" + CLEAN,
        "sep=;\nKurse;;\n" + EUROPEAN,
        CLEAN.upper(),
        CLEAN.partition("\n")[2],
        CLEAN.replace("2024-01-30", "30/01/2024").replace("2024-01-31", "31 Jan 2024"),
        CLEAN.replace("2024-0", "20240").replace("1-3", "13").replace("2-0", "20"),
        "date,7203,6758" + CLEAN[8:],
        ",a,b\n0,1.5,1200.25\n1,0.25,-3\n2,2,4.5\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_numbers(text):
    read = series(text)
    assert_array_equal(read.values, VALUES)
    assert not read.newest_first


def test_a_workbook_gives_the_same_numbers():
    book = openpyxl.Workbook()
    for row in (["Report"], [], ["a", "b"], *VALUES):
        book.active.append(row)
    book.save("t.xlsx")
    assert_array_equal(read_series(read_table(Path("t.xlsx"), ReadOptions())).values, VALUES)


@pytest.mark.parametrize(
    ("title", "label"),
    [
        ("step", lambda i: 980 + i),
        ("timestamp", lambda i: 1_700_000_000 + 86_400 * i),
        ("stamp", lambda i: 20240101 + 2 * i),
        ("name,date", lambda i: f"fund,2024-03-{i + 1}"),
        ("year,month", lambda i: f"{2020 + i // 12},{i % 12 + 1}"),
    ],
)
def test_counters_and_dates_are_labels_that_give_the_order(title, label):
    rows = [f"{label(i)},{i}.5,7" for i in range(14)]
    for step in (1, -1):
        read = series("\n".join([f"{title},a,b", *rows[::step]]))
        assert [column.name for column in read.columns] == ["a", "b"]
        assert read.newest_first == (step == -1)


def test_dates_that_run_backwards_are_noticed():
    header, *rows = CLEAN.splitlines()
    assert series("\n".join([header, *rows[::-1]])).newest_first


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,1.1\n1,1,2,3\n1,0.9", "row 3: it has more cells"),
        (CLEAN.replace("0.25", ""), "row 3: a is empty"),
        (CLEAN.replace("1.5", "n/a"), "row 2: a is 'n/a'"),
        (CLEAN.replace("0.25", "inf"), "row 3: a is 'inf'"),
        (CLEAN.replace(",0.25", ",0,25"), "row 3: it has more cells"),
        (CLEAN + "Mean,3.75,1201.75\n", "row 5: 'Mean' may sum up"),
        (CLEAN.replace("01-31", "03-31"), "out of order"),
        (EUROPEAN.replace("0,25", "0.25"), "another decimal mark"),
        ("a;b\n1,234;5\n2,500;6\n", "row 2: a is '1,234', which could be 1234 or 1.234.*decimal="),
        ("7203,6758\n" + "1.5,2.5\n" * 12, "header=True or header=False"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        series(text)


def test_a_flag_or_another_column_settles_the_decimal_mark():
    assert series("a;b\n1,234;5\n2,500;6\n", decimal=".").values[0, 0] == 1234
    assert series("a;b\n1,234;5\n2,500;6,5\n").values[0, 0] == 1.234


def test_binary_and_huge_files_are_refused():
    path = Path("t.csv")
    path.write_bytes(bytes(range(256)))
    with pytest.raises(ValueError, match="not text"):
        read_table(path, ReadOptions())
    with path.open("wb") as file:
        file.truncate(501 * 10**6)
    with pytest.raises(ValueError, match="limit of 500 MB"):
        read_table(path, ReadOptions())


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_survive_either_mark(number):
    assert parse_number(repr(number).replace(".", ","), ",") == number
    assert parse_number(f"{number:,.2f}", ".") == float(f"{number:.2f}")
    assert np.isnan(parse_number(f"{number}x", "."))
