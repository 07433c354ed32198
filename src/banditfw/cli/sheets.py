"""What the commands that write a study's sheets share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from banditfw.cli.options import refuse_overwrite

if TYPE_CHECKING:
    from banditfw.studies.study import Study


@contextmanager
def sheet_from(
    study: Path, out: Path | None, *, writing: bool = False
) -> Iterator[tuple["Study", Any]]:
    """Yield the open study, and a function that writes a sheet.

    The sheet is drafted before the study is committed, and appears only after.
    """
    from banditfw.studies.opening import open_study, protect
    from banditfw.tables.write import drafting

    refuse_overwrite(out, study)
    with drafting(out) as write, open_study(study, writing=writing) as opened:
        protect(out, opened)
        yield opened, write
