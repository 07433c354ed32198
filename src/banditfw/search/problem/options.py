"""The options of a search. `Optimizer`, `minimize`, `Study` and the commands all take these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from banditfw._core import checks
from banditfw._core.messages import keyword, quoted
from banditfw._core.settings import require_fields
from banditfw.search.space.parsing import listed

MAX_FORMULAS = 100


@dataclass(frozen=True, kw_only=True)
class Options:
    """A search's options, which `Optimizer` describes. `Problem` works out those that are None."""

    budget: int | None = None
    x0: Any = None
    noise: str | float | None = None
    drifting: bool = False
    max_step: float | None = None
    tol: float | None = None
    method: str = "auto"
    maximize: bool = False
    goals: Sequence[str] = ()
    formulas: Mapping[str, str] = field(default_factory=dict)
    limits: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    total: float | None = None
    ingredients: Sequence[str] = ()


def check_options(given: Mapping[str, Any]) -> Options:
    """Return the options in plain types. Those that depend on the domain are checked with it."""
    require_fields(given, Options)
    return Options(**{name: _checked(name, value) for name, value in given.items()})


def _checked(name: str, value: Any) -> Any:
    if value is None:
        return getattr(Options(), name)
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
        case "limits" | "goals":
            return listed(value, name.removesuffix("s"))
        case "formulas":
            return _formulas(value)
        case "outcomes" | "ingredients":
            return tuple(checks.names(keyword(name), value))
        case "total":
            return checks.finite(keyword(name), value)
    return value


def _formulas(given: Any) -> dict[str, str]:
    wanted = "a mapping such as {'cost': '3 * resin + 9 * pigment'}"
    checks.instance(keyword("formulas"), given, Mapping, wanted)
    if len(given) > MAX_FORMULAS:
        raise ValueError(f"there may be up to {MAX_FORMULAS} formulas, not {len(given)}")
    for name, text in given.items():
        checks.instance("a formula's name", name, str, "a text")
        checks.instance(f"the formula {quoted(name)}", text, str, "a text such as '3 * resin'")
    return dict(given)
