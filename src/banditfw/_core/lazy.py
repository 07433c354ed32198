"""Public names that load on first use (PEP 562), so that the command line starts at once."""

import ast
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def exports(module_name: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """Return `__all__`, `__getattr__` and `__dir__` for the imports in a module's stub.

    The stub is the one list of public names, for type checkers and for us.
    """
    module = sys.modules[module_name]
    stub = Path(str(module.__file__)).with_suffix(".pyi")
    homes = {
        alias.name: str(statement.module)
        for statement in ast.parse(stub.read_bytes()).body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        if homes[name] == module_name:
            return importlib.import_module(f"{module_name}.{name}")
        value = getattr(importlib.import_module(homes[name]), name)
        setattr(module, name, value)
        return value

    return sorted(homes), load, lambda: sorted(homes)
