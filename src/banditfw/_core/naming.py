"""Say what is wrong with a name."""

import difflib
import reprlib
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
