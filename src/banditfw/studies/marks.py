"""The mark by which a sheet says whose it is, such as cream#kdpabfme."""

import re
import secrets
import string
from pathlib import Path

HEADING = "study"
MARK = re.compile(r"\w[\w-]*#[a-z]{8}", re.IGNORECASE)


def new_mark(path: Path) -> str:
    """It has no digits of its own, which a spreadsheet would count up when it fills a column.

    It does not follow from the seed, since two studies may share that.
    """
    name = "-".join(re.findall(r"[A-Za-z0-9]+", path.stem))[:24] or HEADING
    return f"{name}#{''.join(secrets.choice(string.ascii_lowercase) for _ in range(8))}"
