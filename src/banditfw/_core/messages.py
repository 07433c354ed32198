"""The words of errors and warnings."""

import difflib
import inspect
import reprlib
import warnings
from collections.abc import Collection, Iterable
from typing import Any

_QUOTER = reprlib.Repr()
_QUOTER.maxstring = 100


def quoted(text: Any) -> str:
    return _QUOTER.repr(text)


def nearest(name: Any, known: Iterable[Any]) -> str:
    """Return the end of a message: the known name that was probably meant, or the first few."""
    folded = {str(other).casefold(): other for other in known}
    for match in difflib.get_close_matches(str(name).casefold()[:200], folded, 1):
        return f"did you mean {quoted(folded[match])}?"
    listed = ", ".join(map(quoted, list(folded.values())[:8])) + ", ..." * (len(folded) > 8)
    return f"choose from {listed}"


def beside(name: Any, taken: Collection[Any]) -> Any:
    """Rename a frame's column that has the name of a result."""
    return f"{name} (frame)" if name in taken else name


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the library the cause was found."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("banditfw."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
