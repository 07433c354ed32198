"""No writer destroys what it did not write."""

import os
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.comments import Comment
from studying import Desk

import banditfw as bfw

RATINGS = "user,item,rating\na,x,1\na,y,2\nb,x,3\nb,z,4\n"
WRITERS = {
    "complete r.csv --radius 0 --out f.csv": "f.csv",
    "complete r.csv --radius 0 --out f.xlsx": "f.xlsx",
    "report study --out f.html": "f.html",
    "report study --plot f.png": "f.png",
    "report study --plot f.svg": "f.svg",
    "export study --out f.csv": "f.csv",
    "export study --history --out f.csv": "f.csv",
    "ask study --out f.xlsx": "f.xlsx",
    "pending study --out f.tsv": "f.tsv",
    "compare --problem linear --horizon 9 --seeds 1 --workers 1 --out .": "regret.csv",
}


@pytest.fixture
def desk(cli):
    Path("r.csv").write_text(RATINGS)
    desk = Desk(cli).sample()
    desk.tell(desk.filled(9))
    return desk


def copies():
    return sorted(path.name for path in Path().glob("*.old*"))


@pytest.mark.parametrize(("command", "name"), WRITERS.items())
def test_a_writer_refuses_another_file_and_replaces_its_own(desk, cli, refused, command, name):
    Path(name).write_text("thesis,chapter\n1,2\n")
    assert "would be overwritten" in refused(*command.split())
    assert Path(name).read_text() == "thesis,chapter\n1,2\n"
    assert desk.report()["pending"] == 0
    Path(name).unlink()
    assert cli(*command.split())[0] == 0
    desk.tell(desk.filled(3))
    assert (cli(*command.split())[0], copies()) == (0, [])


def test_reproduce_looks_before_it_runs(refused):
    Path("summary.md").write_text("My own summary")
    assert "would be overwritten" in refused("reproduce", "--out", ".")


@pytest.mark.parametrize("command", [x for x, name in WRITERS.items() if name[-4:] in ".csv html"])
def test_its_own_file_is_copied_once_someone_has_edited_it(desk, cli, command):
    path = Path(WRITERS[command])
    cli(*command.split())
    path.write_text(edited := path.read_text() + "my own line\n")
    assert cli(*command.split())[0] == 0
    assert [Path(name).read_text() for name in copies()] == [edited]


def test_a_half_filled_sheet_survives_every_writer(desk, refused):
    desk("ask", "-n", 2, "--out", "f.csv")
    Path("f.csv").write_text(sheet := Path("f.csv").read_text().replace(",,", ",about 7,", 1))
    for command in ("ask study --out f.csv", *(x for x in WRITERS if WRITERS[x] == "f.csv")):
        refused(*command.split())
    assert Path("f.csv").read_text() == sheet


def test_a_workbook_with_a_comment_is_kept_and_a_spent_one_is_not(desk):
    for comment in (None, Comment("check this", "")):
        desk("ask", "--out", "f.xlsx")
        book = openpyxl.load_workbook("f.xlsx")
        book.active["C2"], book.active["C2"].comment = 5, comment
        book.save("f.xlsx")
        desk("tell", "f.xlsx")
        assert copies() == []
    desk("ask", "--out", "f.xlsx")
    assert openpyxl.load_workbook("f.old1.xlsx").active["C2"].comment.text == "check this"


def test_save_replaces_any_checkpoint_and_nothing_else(desk):
    learner, before = bfw.AdaptiveFrankWolfe(bfw.Simplex(3)), Path("study").read_bytes()
    with pytest.raises(ValueError, match="study is not a checkpoint"):
        bfw.save(learner, "study")
    assert Path("study").read_bytes() == before
    for old in (Path(__file__).parents[1] / "stored").glob("checkpoint-*/*.bfw"):
        Path("x.bfw").write_bytes(old.read_bytes())
        bfw.save(learner, "x.bfw")
    assert copies() == []


def test_a_sheet_that_excel_holds_open(desk, refused, monkeypatch):
    def denied(draft, target):
        raise PermissionError(13, "Access is denied", os.fspath(draft))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", denied)
        complaint = refused("ask", "study", "-n", 2, "--out", "f.csv")
    assert all(part in complaint for part in ("f.csv", "The tickets are open", "pending"))
    desk("pending", "--out", "f.csv")
    assert len(pd.read_csv("f.csv")) == 2
