"""The cost of a wave in a small study and in a large one."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from banditfw.cli.app import run
from benchmarks.measure import duration, row, side_by_side, table


def command(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert run([str(word) for word in words]) == 0
    return out.getvalue()


def wave(study, n=100):
    header, *rows = command("ask", study, "-n", n).splitlines()
    sheet = study.with_suffix(".csv")
    sheet.write_text(
        "\n".join([header, *(x.replace(",,", f",{i % 17}.5,") for i, x in enumerate(rows))])
    )
    command("tell", study, sheet)


def prepared(folder, n_units, n_told):
    study, frame = folder / f"{n_units}.study", folder / "frame.csv"
    pd.DataFrame({"group": np.arange(n_units) % 10}).rename_axis("id").to_csv(frame)
    command("new", "sample", study, "--frame", frame, "--id", "id", "--strata", "group")
    wave(study, n_told)
    return partial(wave, study)


def main():
    with tempfile.TemporaryDirectory() as name:
        waves = prepared(Path(name), 5000, 100), prepared(Path(name), 10**6, 10**5)
        small, large = side_by_side(*waves, repeats=20)
    table("Work", "5,000 units, 100 results", "1e6 units, 1e5 results", "Ratio")
    row("ask and tell 100", duration(small), duration(large), large / small)
