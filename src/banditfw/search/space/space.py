"""Named variables with constraints."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from banditfw._core import checks
from banditfw._core.messages import quoted
from banditfw._core.settings import Configured
from banditfw.search.space.layout import Layout
from banditfw.search.space.named_layout import NamedLayout
from banditfw.search.space.parsing import listed
from banditfw.search.space.set_layout import SetLayout
from banditfw.search.space.variables import Choice, Range, Variable
from banditfw.sets.domain import ConvexSet

if TYPE_CHECKING:
    import pandas as pd

MAX_VARIABLES = 500  # a local step costs O(d^3)
MAX_CANDIDATES = 100_000
TAKEN_NAMES = ("ticket", "value")  # by the table of trials


class Space(Configured):
    """The settings that may be tried: a domain for `minimize` and `Optimizer`.

    Its points are read-only mappings from names to values.

    Args:
        variables: A `Range` or a `Choice` for each name; up to 500.
        constraints: Texts such as "a + 2*b <= 10", "nonzero(a, b, c) <= 2" or "mixer != rotor".
            They are parsed, never evaluated. Backticks quote a name. Up to 1,000 texts of up to
            20,000 characters.
        candidates: Allow only the rows of this table, as in `from_table`.
        context: A `Range` or a `Choice` for each variable that is recorded but not chosen, such as
            the humidity. Results from one context inform another.

    Raises:
        ValueError: A constraint is not linear or names no variable, or some conflict.

    Examples:
        >>> space = bfw.Space(
        ...     {"oil": bfw.Range(0, 40, step=0.5), "soap A": bfw.Range(0, 12)},
        ...     constraints=["oil + `soap A` <= 45"],
        ... )
        >>> space.contains({"oil": 39.5, "soap A": 6})
        False
    """

    def __init__(
        self,
        variables: Mapping[str, Variable],
        *,
        constraints: Iterable[str] = (),
        candidates: "pd.DataFrame | list[Any] | None" = None,
        context: Mapping[str, Variable] | None = None,
    ) -> None:
        check_variables(variables)
        check_variables(context := {} if context is None else context, "context")
        if both := [name for name in context if name in variables]:
            raise ValueError(f"{quoted(both[0])} is among both the variables and the context")
        _check_size(
            len(variables) and len(variables) + len(context),
            0 if candidates is None else len(candidates),
        )
        constraints = listed(constraints, "constraint")
        self._layout = layout = NamedLayout(dict(variables), constraints, candidates, dict(context))
        layout.region(())
        cells = None if layout.candidates is None else list(map(layout.cells, layout.candidates))
        self._settings = {"variables": layout.variables, "constraints": constraints}
        self._settings |= {"candidates": cells, "context": layout.context or None}

    @classmethod
    def from_table(cls, candidates: "pd.DataFrame", *, constraints: Iterable[str] = ()) -> Self:
        """Allow only the rows of a table, of which there may be 100,000.

        A column of numbers becomes a `Range`; any other, or a categorical one, a `Choice`.

        Examples:
            >>> import pandas as pd
            >>> stock = pd.DataFrame({"grade": ["fine", "coarse"], "grams": [5, 20]})
            >>> bfw.Space.from_table(stock).contains({"grade": "fine", "grams": 20})
            False
        """
        import pandas as pd

        checks.instance("candidates", candidates, pd.DataFrame, "a DataFrame")
        _check_size(*candidates.shape[::-1])
        if candidates.empty or candidates.columns.has_duplicates:
            raise ValueError("candidates needs a row, and a name of its own for each column")
        variables: dict[str, Range | Choice] = {}
        for name, column in candidates.items():
            if column.isna().any():
                row = column.isna().argmax()
                raise ValueError(f"candidates, row {row}: {quoted(name)} is empty")
            if column.dtype.kind in "iuf":
                whole = column.dtype.kind != "f" and column.abs().max() < 1e9
                variables[name] = Range(column.min(), column.max(), step=1 if whole else None)
            else:
                variables[name] = Choice(column.unique().tolist())
        return cls(variables, constraints=constraints, candidates=candidates)

    @property
    def names(self) -> tuple[str, ...]:
        """The variables' names, in order."""
        return self._layout.names

    def contains(self, x: Mapping[str, Any]) -> bool:
        """Tell whether a setting may be tried."""
        for name, variable in self._layout.variables.items():
            if isinstance(variable, Choice) and name in x and x[name] not in variable.options:
                return False
        return self._layout.violation(self._layout.vector("x", x)) is None


def check_variables(variables: Any, what: str = "variables") -> None:
    checks.instance(what, variables, Mapping, "a mapping such as {'a': Range(0, 1)}")
    for name, variable in variables.items():
        checks.instance("a variable's name", name, str, "a text")
        checks.instance(quoted(name), variable, Variable, "a Range or a Choice")
        if not name.strip() or name in TAKEN_NAMES:
            raise ValueError(f"a variable cannot be named {name!r}")


def _check_size(n_variables: int, n_candidates: int) -> None:
    if not 0 < n_variables <= MAX_VARIABLES:
        raise ValueError(f"a Space takes 1 to {MAX_VARIABLES} variables, not {n_variables}")
    if n_candidates > MAX_CANDIDATES:
        raise ValueError(f"a Space takes up to {MAX_CANDIDATES} candidates, not {n_candidates}")


def layout_of(domain: Any) -> Layout:
    if isinstance(domain, Space):
        return domain._layout
    checks.instance("domain", domain, ConvexSet, "a Space, or a set such as Simplex(3)")
    if (size := math.prod(domain.shape)) > MAX_VARIABLES:
        problem = f"minimising from values takes up to {MAX_VARIABLES} coordinates, not {size}"
        raise ValueError(f"{problem}: use AdaptiveFrankWolfe, or give gradients")
    return SetLayout(domain)
