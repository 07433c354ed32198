"""Objects that remember what they were built from."""

import reprlib
from typing import Any

import numpy as np


class Configured:
    """Keeps its checked constructor arguments, from which an equal object can be built."""

    _settings: dict[str, Any]

    def __repr__(self) -> str:
        given = (
            f"{name}={_brief(value)}" for name, value in self._settings.items() if value is not None
        )
        return f"{type(self).__name__}({', '.join(given)})"


def _brief(value: Any) -> str:
    if isinstance(value, Configured):
        return repr(value)
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray) else value)


def settings_of(configured: Any) -> dict[str, Any]:
    return configured._settings  # noqa: SLF001, kept off the public classes
