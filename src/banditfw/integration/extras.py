"""Name the extra that is missing."""

import importlib.util


def require_extra(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise ModuleNotFoundError(f"this needs {name}: pip install 'banditfw[{name}]'", name=name)
