"""Tables that are text: their bytes, their encoding and their cells."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import chardet
import pandas as pd

from banditfw._core.messages import keyword, listing, quoted, warn
from banditfw.tables.layout import HEAD, find_separator, split

MAX_TEXT_BYTES = 500 * 10**6
# What spreadsheets save. A few foreign words would fit some rarer encoding by chance.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "euc-jp", "gb18030", "big5"),
)
_ODDS = {"cp1252": 1.14}  # the most common of them wins a close call


def blocks_of(path: Path) -> Iterator[bytes]:
    """Yield a file's megabytes, unpacked if it is gzipped."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            for number, block in enumerate(iter(lambda: file.read(10**6), b"")):
                if number == MAX_TEXT_BYTES // 10**6:
                    raise ValueError(f"{path} unpacks to over the limit of {number} MB")
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a readable gzip file: {error}") from None


def read_bytes(path: Path) -> bytes:
    return b"".join(blocks_of(path))


def read_text(path: Path, given: str | None) -> str:
    """Decode strictly, so that two names never become one."""
    raw = read_bytes(path)
    encoding = given or _likely_encoding(raw)
    advice = f"name another encoding with {keyword('encoding')}"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        text = raw[: error.start].decode(encoding)
        if "\0" not in text:
            where = f"{path}, line {len(f'{text}.'.splitlines())}"
            problem = f"the byte {raw[error.start]:#04x} is not {encoding}"
            raise ValueError(f"{where}: {problem}: retype it, or {advice}") from None
    if "\0" in text:
        raise ValueError(f"{path} is not text: its name must end as its format does, as in .xlsx")
    if not (given or encoding.startswith(("ascii", "utf-8"))):
        example = f", which gives {listing(words)}" if (words := _foreign_words(text)) else ""
        warn(f"{path} is read as {encoding}{example}: if that is wrong, {advice}")
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _foreign_words(text: str) -> list[str]:
    """Return a few words with non-ASCII characters, odd ones first, to show a wrong decoding."""
    found = itertools.islice(
        re.finditer(r"\b\w{0,20}[^\0-\x7f]+\w{0,20}|[^\0-\x7f]\w*", text), 10**4
    )
    words = {max(word[0]): word[0] for word in found}.values()
    return [quoted(word) for word in sorted(words, key=str.isalnum)[:5]]


def _likely_encoding(raw: bytes) -> str:
    guesses = chardet.detect_all(
        raw,
        ignore_threshold=True,
        max_bytes=len(raw) + 1,
        include_encodings=_ENCODINGS,
        compat_names=False,
    )
    best = max(guesses, key=lambda x: x["confidence"] * _ODDS.get(x["encoding"] or "", 1))
    return best["encoding"] or "utf-8"


def read_cells(
    path: Path, encoding: str | None, names: Sequence[str]
) -> tuple[str, list[int], pd.DataFrame]:
    """Return the separator, the number of cells in each of the first rows, and all cells."""
    # As UTF-8 again, since a stream of text would take four bytes for each character.
    file = io.TextIOWrapper(io.BytesIO(read_text(path, encoding).encode()), "utf-8", newline="")
    try:
        lines = list(itertools.islice(file, HEAD))
        separator = find_separator(lines or [""], names)
        head = split(lines, separator)
        if not any(map(any, head)):
            return separator, [], pd.DataFrame()
        file.seek(0)
        cells = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=range(max(map(len, head)) + 1),  # one spare, for stray trailing separators
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(f"{path} is not a regular table: {cause}") from None
    return separator, list(map(len, head)), cells
