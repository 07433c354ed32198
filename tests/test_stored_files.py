"""The second promise: the files in `stored`, one set for each format version, open whole."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from resumable import MAKERS, drive, own_parts, view
from studying import Desk, outcome

import banditfw as bfw
from banditfw.checkpoint import archive
from banditfw.studies import store

STORED = Path(__file__).with_name("stored")


def test_every_version_has_its_files():
    for name, newest in (("checkpoint", archive.VERSION), ("study", store.VERSION)):
        assert all((STORED / f"{name}-{version + 1}").is_dir() for version in range(newest))


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.bfw")), ids=lambda path: path.stem)
def test_a_stored_checkpoint_opens_and_goes_on(path):
    name = path.stem.replace("-", " ")
    obj = bfw.load(path, **own_parts(MAKERS[name]()))
    before = view(obj)
    assert before == pytest.approx(json.loads(path.with_name("expected.json").read_text())[name])
    assert drive(obj, range(14, 40)) != before


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.study")), ids=lambda path: path.stem)
def test_a_stored_study_opens_and_goes_on(cli, path):
    desk = Desk(cli, shutil.copy(path, "."))
    for command in ("pending", "export"):
        expected = pd.read_csv(path.with_name(f"{path.stem}-{command}.csv"))
        pd.testing.assert_frame_equal(
            pd.read_csv(io.StringIO(desk(command)))[list(expected)], expected
        )
    assert "999" in [row[1] for row in desk.rows("export", "--history")]
    told, (header, row) = desk.report()["told"], desk.rows("pending")
    desk.tell([header, [*row[:-1], outcome(row)]])
    desk.tell(desk.filled(1))
    assert desk.report()["told"] == told + 2
