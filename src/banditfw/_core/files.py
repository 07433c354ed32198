"""Write a file whole or not at all, and refuse one from a later release."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, *, new: bool = False) -> Iterator[Path]:
    """Yield a draft beside the path, which takes its place only once it is safely on disk.

    With `new`, a file that is there by then is an error.
    """
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        if target.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        draft.touch()
        yield draft
        _flush(draft, os.O_RDWR)
        if new:
            target.touch(exist_ok=False)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
        with suppress(OSError):  # not every system can flush a folder
            _flush(target.parent, os.O_RDONLY)
    except OSError as error:
        if error.filename not in (None, str(draft), str(target)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def newer_format(path: Path, version: int, known: int) -> ValueError:
    return ValueError(
        f"{path} has format version {version}, which is newer than this release's {known}: "
        "upgrade banditfw"
    )


def _flush(path: Path, mode: int) -> None:
    handle = os.open(path, mode)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
