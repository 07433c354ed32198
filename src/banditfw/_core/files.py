"""Write files safely: whole or not at all, and never over someone's own work.

A file that the same writer left, and nobody has touched, is replaced. One that only looks like its
work is first copied. Any other is refused.
"""

import errno
import filecmp
import itertools
import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from banditfw._core.messages import quietly, warn

_TICK, _WINDOW = 100, 10**7  # nanoseconds: the finest time of Windows, and the most that we shift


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


class Output(NamedTuple):
    """A kind of file that we write."""

    name: str  # such as "a report"
    resembles: Callable[[Path], bool]
    is_spare: Callable[[Path], bool] = lambda path: False  # whether overwriting it loses nothing


def holding(mark: bytes, within: int = 200) -> Callable[[Path], bool]:
    """Recognise a file by a mark among its first bytes."""

    def resembles(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(within).lower()

    return resembles


@contextmanager
def writing(path: Path, output: Output) -> Iterator[Path]:
    """Yield a draft, which takes the path's place if the block ends well."""
    needs_copy = claim(path, output)
    with replacing(path) as draft:
        yield draft
        if needs_copy and not filecmp.cmp(path, draft, shallow=False):
            copies = (path.with_stem(f"{path.stem}.old{n}") for n in itertools.count(1))
            copy = shutil.copy2(path, next(copy for copy in copies if not copy.exists()))
            warn(f"{path} may hold someone's own work, so it is kept as {copy}")
        with suppress(OSError):  # without a stamp, the next run keeps a copy
            os.utime(draft, ns=(draft.stat().st_atime_ns, _stamp(draft, output)))


def claim(path: Path, output: Output) -> bool:
    """Refuse a path that holds another kind of file. Tell whether its file needs a backup."""
    if not path.is_file():
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is not an ordinary file: use another name")
        return False
    try:
        path.open("r+b").close()
    except PermissionError as error:
        cause = f"{error.strerror}: it is read-only, or open in another program"
        raise PermissionError(error.errno, cause, str(path)) from None
    if not path.stat().st_size or path.stat().st_mtime_ns == _stamp(path, output):
        return False
    with quietly():  # nobody has asked how this file is read
        if not output.resembles(path):
            advice = "remove it, or use another name"
            raise ValueError(f"{path} is not {output.name}, and would be overwritten: {advice}")
        return not output.is_spare(path)


def _stamp(path: Path, output: Output) -> int:
    """Return the modification time that marks a file as ours: its last digits are a checksum.

    A CSV has no other place for a mark. Editing or copying the file sets another time, and it then
    counts as edited.
    """
    status = path.stat()
    start = status.st_mtime_ns - status.st_mtime_ns % _WINDOW
    checksum = zlib.crc32(f"{output.name} {status.st_size} {start}".encode())
    return start + _TICK * (checksum % (_WINDOW // _TICK))


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output is not None and output.exists():
        for source in inputs:
            if source is not None and source.exists() and output.samefile(source):
                raise ValueError(f"{output} is an input, and would be overwritten")
