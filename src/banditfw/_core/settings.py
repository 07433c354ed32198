"""Arguments that an object remembers, and keywords that several functions share."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from banditfw._core.messages import nearest

F = TypeVar("F", bound=Callable[..., Any])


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


def takes_fields_of(*declarations: Callable[..., Any], unset: bool = False) -> Callable[[F], F]:
    """Show the keywords of these in place of a function's `**keywords`, to `help` and notebooks.

    With `unset`, each has the default None.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        shared = [x for each in declarations for x in inspect.signature(each).parameters.values()]
        shared = [x.replace(default=None) if unset else x for x in shared]
        function.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
        return function

    return decorate


def require_fields(keywords: Mapping[str, Any], *declarations: Callable[..., Any]) -> None:
    known = [name for each in declarations for name in inspect.signature(each).parameters]
    if unknown := [name for name in keywords if name not in known]:
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}: {nearest(unknown[0], known)}")
