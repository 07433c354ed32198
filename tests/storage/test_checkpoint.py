import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catalogue import SETS
from resumable import MAKERS, OBJECTIVES, SAMPLERS, drive, numbers, own_parts, view

import banditfw as bfw
from banditfw.storage.checkpoint import schema


@pytest.mark.parametrize("name", [name for name in MAKERS if name != "on point"])
def test_a_loaded_object_carries_on_as_if_unbroken(name):
    obj = MAKERS[name]()
    before = drive(obj, range(25))
    bfw.save(obj, "saved")
    twin = bfw.load("saved", **own_parts(obj))
    assert view(twin) == before
    assert drive(twin, range(25, 60)) == drive(obj, range(25, 60)) != before
    if isinstance(obj, bfw.Optimizer):
        assert np.array_equal(numbers(twin.recommend()), numbers(obj.recommend()))
        assert twin.history().equals(obj.history())
    if isinstance(obj, SAMPLERS):
        pd.testing.assert_frame_equal(twin.to_frame(), obj.to_frame())


def test_state_that_the_schema_lacks_is_never_dropped(monkeypatch):
    monkeypatch.delitem(schema.LEARNER, "sum of gradients")
    with pytest.raises(LookupError, match="gradient_sum"):
        bfw.save(MAKERS["adaptive"](), "saved")


def test_every_cut_or_flipped_file_is_refused_or_sound():
    learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), x0=[0.1, 0.2, 0.7])
    bfw.save(learner, "whole")
    whole = Path("whole").read_bytes()
    for place in range(0, len(whole), 37):
        Path("cut").write_bytes(whole[:place])
        with pytest.raises(ValueError, match="cut is cut off"):
            bfw.load("cut")
        Path("bad").write_bytes(whole[:place] + bytes([whole[place] ^ 9]) + whole[place + 1 :])
        try:
            loaded = bfw.load("bad")
        except ValueError:
            continue
        assert np.array_equal(loaded.x, learner.x)


def test_a_newer_version_is_refused():
    with zipfile.ZipFile("newer", "w") as archive:
        manifest = {"format": "banditfw checkpoint", "version": 99}
        archive.writestr("manifest.json", json.dumps(manifest))
    with pytest.raises(ValueError, match="newer has format version 99"):
        bfw.load("newer")


@pytest.mark.parametrize(
    ("obj", "cause"),
    [
        (bfw.StratifiedSampler({("a", 1): 1, "b": 2}), r"stratum \('a', 1\) is a tuple"),
        (bfw.MatrixCompleter().fit([(1, 2.5)], [3]), "item 2.5 is a float"),
        (bfw.Simplex(3), "not a Simplex"),
    ],
)
def test_a_refused_save_leaves_the_old_file(obj, cause):
    Path("saved").write_text("old")
    with pytest.raises((ValueError, TypeError), match=cause):
        bfw.save(obj, "saved")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "parts", "cause"),
    [
        ("learner on an oracle", {}, "pass domain="),
        ("learner on an oracle", {"domain": SETS["declared oracle"][0]}, "domain differs"),
        ("custom", {}, "pass objective="),
        ("custom", {"objective": OBJECTIVES["separable"]}, "was a Custom"),
        ("custom", {"objective": bfw.objectives.Custom(4, max)}, "shape"),
    ],
)
def test_a_users_part_must_come_back(name, parts, cause):
    bfw.save(MAKERS[name](), "saved")
    with pytest.raises(ValueError, match=cause):
        bfw.load("saved", **parts)
