"""Open a study of either kind."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from banditfw._core.errors import warn
from banditfw.studies.sheet import Sheet
from banditfw.studies.store import read_setup, transaction
from banditfw.studies.study import Study


@contextmanager
def open_study(path: Path, *, writing: bool = False) -> Iterator[Study]:
    with transaction(path, writing=writing) as db:
        setup = read_setup(db)
        # Each kind loads its own part of SciPy, which takes longer than most commands.
        if setup["kind"] == "sample":
            from banditfw.studies.sample import SampleStudy

            yield SampleStudy(db, setup)
        else:
            from banditfw.studies.optimize import OptimizeStudy

            yield OptimizeStudy(db, setup)


def protect(path: Path | None, study: Study) -> None:
    """Make sure that nothing is lost when a sheet replaces this file."""
    if path is None or not path.is_file() or not path.stat().st_size:
        return
    try:
        sheet = Sheet(path)
    except ValueError:
        raise ValueError(f"{path} is not a sheet: remove it, or use another name") from None
    try:
        untold = study.check(sheet, correct=False).new
    except ValueError:  # another study's, perhaps, so there is no telling what it is worth
        copies = (path.with_stem(f"{path.stem}.old{n}") for n in itertools.count(1))
        copy = shutil.copy(path, next(copy for copy in copies if not copy.exists()))
        warn(f"{path} does not agree with this study, so it is kept as {copy}")
    else:
        if untold:
            raise ValueError(f"{path} has values that are not told: tell it, or use another name")
