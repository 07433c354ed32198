"""Encodings, formats and ledgers' spellings: each gives what a clean CSV gives."""

import gzip
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.styles import Font

import banditfw as bfw

NEW = "new", "sample", "s", "--frame"
FRAME = pd.DataFrame({"id": [f"{k:03}" for k in range(12)], "city": ["a", "b", "c"] * 4})


def strata():
    return {x["stratum"]: x["size"] for x in bfw.Study.open("s").report()["strata"]}


def book_total(cli, *flags):
    status, _, complaint = cli(*NEW, "f.csv", "--audit", "amount", "--budget", 2, *flags)
    assert status == 0, complaint
    return bfw.Study.open("s").report()["book_total"]


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("shift-jis", ["東京", "福岡"]),
        ("cp1250", ["Łódź", "Kraków", "Poznań", "Gdańsk", "Wrocław", "Białystok", "Częstochowa"]),
        ("cp1251", ["Москва", "Казань", "Самара"]),
        ("gbk", ["北京市", "上海市", "广州市", "深圳市", "重庆市", "天津市"]),
        ("mac-roman", ["Zürich", "Genève", "Neuchâtel"]),
        ("cp1252", ["Zürich", "Genève", "Neuchâtel"]),
        ("utf-16", ["東京", "Zürich"]),
    ],
)
def test_an_encoding_is_found_and_named(cli, encoding, cities):
    pd.DataFrame({"city": cities * 4}).to_csv("f.csv", index_label="id", encoding=encoding)
    status, _, said = cli(*NEW, "f.csv", "--strata", "city")
    assert (status, strata()) == (0, dict.fromkeys(cities, 4))
    assert "is read as" in said
    assert "--encoding" in said


def test_a_byte_that_the_encoding_lacks_is_refused_by_line(refused, cli):
    Path("f.csv").write_bytes(b"id,city\n1,K\xf6ln\n2,A\x81\n3,A\x8d\n")
    flags = *NEW, "f.csv", "--strata", "city"
    assert "line 3: the byte 0x81 is not cp1252" in refused(*flags, "--encoding", "cp1252")
    assert "is unknown" in refused(*flags, "--encoding", "klingon")
    assert cli(*flags)[0] != 0 or len(strata()) == 3


def write_ods(path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [FRAME.columns, *FRAME.to_numpy()]
    body = "".join(
        f"<table:table-row>{''.join(map(cell.format, x))}</table:table-row>" for x in rows
    )
    spaces = (
        f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"'
        for x in ("office", "table", "text")
    )
    table = (
        f'<office:spreadsheet><table:table table:name="a">{body}</table:table></office:spreadsheet>'
    )
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        content = f"<office:document-content {' '.join(spaces)}><office:body>{table}</office:body>"
        book.writestr("content.xml", content + "</office:document-content>")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("f.parquet", FRAME.to_parquet),
        ("f.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("f.jsonl.gz", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("f.json", lambda path: FRAME.to_json(path, orient="records")),
        ("f.csv.gz", lambda path: FRAME.to_csv(path, index=False)),
        ("f.ods", write_ods),
    ],
)
def test_other_formats_give_the_same_study(cli, name, save):
    save(name)
    assert cli(*NEW, name, "--id", "id", "--strata", "city")[0] == 0
    assert strata() == dict.fromkeys("abc", 4)
    assert sorted(bfw.Study.open("s").ask(12)["id"]) == FRAME["id"].tolist()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("f.xls", b"\xd0\xcf\x11\xe0" + bytes(99), "not a readable workbook"),
        ("f.parquet", b"id\n1\n", "not a table in Parquet"),
        ("f.jsonl", b'{"id": 1}\n{"id"', "JSON Lines: line 2"),
        ("f.csv.gz", gzip.compress(b"id\n1\n" * 99, mtime=0)[:-9], "not a readable gzip"),
    ],
)
def test_a_damaged_file_is_refused_by_its_formats_name(refused, name, content, cause):
    Path(name).write_bytes(content)
    assert cause in refused(*NEW, name)


def test_a_formatted_empty_cell_far_away_takes_no_room(cli):
    book = openpyxl.Workbook()
    for row in [("id", "city"), *((k, "ab"[k % 2]) for k in range(2000))]:
        book.active.append(row)
    book.active["XFD1"].font = Font(bold=True)
    book.save("f.xlsx")
    bfw.Study.sample("warm", FRAME, strata="city")
    tracemalloc.start()
    assert cli(*NEW, "f.xlsx", "--id", "id", "--strata", "city")[0] == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert strata() == {"a": 1000, "b": 1000}
    assert peak < 50e6  # a pointer for each cell up to XFD would take 260 MB


@pytest.mark.parametrize(
    ("amounts", "comma", "point"),
    [("1.234 12.567 987 45 3.411", 18_244, 1049.212), ("1.234 12.567 3.411", 17_212, 17.212)],
)
def test_a_ledger_with_points_before_three_digits_asks(cli, refused, amounts, comma, point):
    Path("f.csv").write_text("\n".join(["amount", *amounts.split()]))
    assert "--decimal" in refused(*NEW, "f.csv", "--audit", "amount", "--budget", 2)
    assert book_total(cli, "--decimal", "comma") == comma
    Path("s").unlink()
    assert book_total(cli, "--decimal", "point") == pytest.approx(point)


@pytest.mark.parametrize(
    "amounts",
    [
        "EUR 100,00|40,00-|25,50 EUR|7,-",
        "100.00 DR|40.00 CR|25.50|7",
        "€100|(40)|\uff12\uff15\uff0e\uff15|7",
    ],
)
def test_a_ledgers_signs_and_currencies(cli, amounts):
    rows = (f"i{k};{amount}" for k, amount in enumerate(amounts.split("|")))
    Path("f.csv").write_text("\n".join(["id;amount", *rows]), encoding="utf-8")
    assert book_total(cli) == 132.5
    assert bfw.Study.open("s").report()["excluded"] == 1


@pytest.mark.parametrize(
    ("rows", "named", "kept"),
    [
        ("a,100.4|b,120.3|c,57.2|Total amount,278", [5], 555.9),
        ("a,10|b,20|North,30|c,35|d,5|e,7|South,47", [4, 8], 154),
        ("a,100|b,120|c,57|Total,260", [5], 537),
        ("1,100|2,250|3,70|South Total,70|4,5|5,6", [5], 501),
        ("1,100|2,250|Subtotal,340|3,70|4,90", [4], 850),
        ("1,100|2,250|Carried forward,350|Brought forward,350|4,90", [4, 5], 1140),
    ],
)
def test_rows_that_may_be_sums_are_refused_and_a_flag_keeps_them(cli, refused, rows, named, kept):
    Path("f.csv").write_text("id,amount\n" + rows.replace("|", "\n"))
    complaint = refused(*NEW, "f.csv", "--id", "id", "--audit", "amount", "--budget", 2)
    assert [row for row in range(2, 9) if f"row {row}:" in complaint] == named
    assert "--keep-totals" in complaint
    assert book_total(cli, "--keep-totals") == pytest.approx(kept)


def test_a_last_total_that_is_the_sum_is_left_out(cli):
    Path("f.csv").write_text("id,amount\na,100\nb,120\nc,57\nTotal,277\n")
    assert book_total(cli) == 277


def test_so_is_one_whose_id_is_not_its_first_cell(cli):
    Path("f.csv").write_text("year,id,amount\nFY26,a,100\nFY26,b,120\nFY26,c,57\nFY26,Total,277\n")
    assert book_total(cli, "--id", "id") == 277


def test_names_that_only_resemble_sums_are_records(cli):
    names = "Total Fitness", "Total", "Max", "Acme", "Stone Developments"
    pd.DataFrame({"id": names, "amount": [7, 19, 31, 47, 5]}).to_csv("f.csv", index=False)
    assert book_total(cli) == 109


def test_a_ledgers_split_number_and_mixed_currencies_come_with_its_other_problems(refused):
    Path("f.csv").write_text("id,amount,note\n1,abc,ok\n2,1,950\n3,$5,\n4,EUR 7,\n")
    complaint = refused(*NEW, "f.csv", "--audit", "amount", "--budget", 2)
    assert all(part in complaint for part in ("row 2:", "one number 1,950", "row 5:", "mixes"))


def test_near_equal_labels_are_one_in_strata_and_in_groups(cli):
    cities = ["New York", "New\u00a0York", "NEW YORK", "New York", "Bern", "Bern"]
    frame = pd.DataFrame({"city": cities})
    with pytest.warns(UserWarning, match="is taken for 'New York'.*match_case"):
        study = bfw.Study.sample("s", frame, strata="city")
    assert strata() == {"New York": 4, "Bern": 2}
    study.tell(study.ask(6).assign(value=range(6)))
    with pytest.warns(UserWarning, match="is taken for"):
        assert [x["size"] for x in study.report(by="city")["groups"]] == [2, 4]
    with pytest.warns(UserWarning, match="is taken for"):
        apart = bfw.Study.sample("t", frame, strata="city", match_case=True)
    assert len(apart.report()["strata"]) == 3


def test_near_equal_users_are_one_in_ratings(cli):
    Path("r.csv").write_text("user,item,rating\nanna,a,1\nANNA,b,2\nanna,c,3\nbo,a,4\nbo,b,2\n")
    _, out, said = cli("complete", "r.csv", "--radius", 0)
    assert "2 users" in out
    assert "'ANNA' is taken for 'anna'" in said
    assert "3 users" in cli("complete", "r.csv", "--radius", 0, "--match-case")[1]


def test_all_of_a_frames_problems_come_in_one_message(refused):
    Path("f.csv").write_text("id,city,staff\na,x,1\na,x,2\nb,,9\nc,y,many\nd,y,-4\n")
    flags = "--id", "id", "--strata", "city", "--size", "staff", "--budget", 2
    complaint = refused(*NEW, "f.csv", *flags)
    assert all(f"row {row}:" in complaint for row in (3, 4, 5, 6))
