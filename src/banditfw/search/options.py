"""The options of a search. `Optimizer`, `minimize`, `Study` and the commands all take these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from banditfw._core import checks
from banditfw._core.messages import keyword, quoted
from banditfw._core.settings import require_fields
from banditfw.search.space.parsing import listed


@dataclass(frozen=True, kw_only=True)
class Options:
    """`Optimizer` describes each. Where None is the default, `Problem` works the value out."""

    budget: int | None = None
    x0: Any = None
    noise: str | float | None = None
    drifting: bool = False
    max_step: float | None = None
    tol: float | None = None
    method: str = "auto"
    maximize: bool = False
    limits: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    total: float | None = None


def check_options(given: Mapping[str, Any]) -> Options:
    """Return the options in plain types. Those that depend on the domain are checked with it."""
    require_fields(given, Options)
    return Options(**{name: _checked(name, value) for name, value in given.items()})


def _checked(name: str, value: Any) -> Any:
    if value is None:
        return getattr(Options, name)
    match name:
        case "budget":
            return checks.count(keyword(name), value)
        case "noise" if not isinstance(value, str | bool):
            return checks.non_negative(keyword(name), value)
        case "noise" if value not in ("auto", "exact", "noisy"):
            allowed = "'auto', 'exact', 'noisy' or a standard deviation"
            raise ValueError(f"{keyword(name)} must be {allowed}, not {quoted(value)}")
        case "method" if value not in ("auto", "model", "local"):
            allowed = "'auto', 'model' or 'local'"
            raise ValueError(f"{keyword(name)} must be {allowed}, not {quoted(value)}")
        case "drifting" | "maximize" if isinstance(value, str):
            raise TypeError(f"{keyword(name)} must be True or False, not {quoted(value)}")
        case "drifting" | "maximize":
            return bool(value)
        case "max_step":
            return checks.share(keyword(name), value)
        case "tol":
            return checks.non_negative(keyword(name), value)
        case "limits":
            return listed(value, "limit")
        case "outcomes":
            return tuple(checks.names(keyword(name), value))
        case "total":
            return checks.finite(keyword(name), value)
    return value
