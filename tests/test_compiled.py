import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import banditfw as bfw
from banditfw._core.compiled import part


def test_two_parts_cannot_share_a_name():
    bfw.LpBall(1)
    with pytest.raises(TypeError, match="already has a part named LpOracle"):
        part(NamedTuple("LpOracle", [("p", float)]))


def test_editing_a_callee_in_another_file_refreshes_the_cache(tmp_path):
    copy = tmp_path / "banditfw"
    shutil.copytree(Path(bfw.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))

    def vertex():
        code = "import banditfw; print(banditfw.Box([1], [2]).lmo([1]))"
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)

    assert vertex() == "[1.]\n"
    box = copy / "sets/box.py"
    box.write_text(box.read_text().replace("direction[i] < 0", "direction[i] > 0"))
    assert vertex() == "[2.]\n"
