"""Carry settings over from one `Space` to the next, when variables and options come and go."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted
from banditfw._core.settings import settings_of
from banditfw.search.problem import Problem, Retired
from banditfw.search.space.layout import Setting
from banditfw.search.space.parsing import names_in, parse_all
from banditfw.search.space.space import Space, check_variables
from banditfw.search.space.variables import Choice, Range, Variable, codec_of, with_retired
from banditfw.search.trials import TrialRecord


class RevisedSpace:
    """The next space, and what becomes of the settings of the last.

    Attributes:
        fills: What each variable that comes was in the settings that lack it.
        candidates: Those of the next space.
    """

    def __init__(
        self,
        old: Problem,
        variables: dict[str, Variable],
        constraints: Sequence[str],
        fill: Mapping[str, Any],
        rows: Sequence[TrialRecord],
    ) -> None:
        check_variables(variables)
        self._old, self._variables, self._constraints = old, variables, constraints
        self._settings = [row.setting for row in rows]
        self.candidates: Any = None
        recorded = with_retired(old.variables, old.retired.variables)
        self._recorded = with_retired(variables, recorded)
        coming = [name for name in variables if name not in old.variables]
        going = [name for name in old.variables if name not in variables]
        _require_same_kinds(recorded, variables)
        _require_no_outcomes(coming, old, rows)
        given = self._checked_fill(fill, coming + going)
        held = dict(old.retired.held)
        self.fills = {x: (held | given)[x] for x in coming if x in held or x in given}
        self._require_fills(coming)
        self.retired = Retired(
            {name: x for name in recorded if (x := self._retired_part(name, recorded[name]))},
            {name: x for name, x in held.items() if name not in variables}
            | {name: given[name] if name in given else self._held(name) for name in going},
        )

    def built(self) -> Space:
        for text in set(self._constraints) & set(settings_of(self._old.domain)["constraints"]):
            try:
                parse_all(text, self._variables, "constraint")
            except ValueError:
                advice = f"remove it with {keyword('drop')}, and add what holds now"
                problem = f"the constraint {quoted(text)} names what the variables no longer have"
                raise ValueError(f"{problem}: {advice}") from None
        return Space(self._variables, constraints=self._constraints, candidates=self.candidates)

    def filled(self, setting: Setting | None) -> Setting | None:
        return None if setting is None else self.fills | setting

    def current(self, given: Any) -> Setting | None:
        """Return the current setting. A new one needs only the variables that differ."""
        earlier = self.filled(self._old.options.x0)
        if given is None:
            current = earlier
        elif hasattr(given, "keys"):
            current = (earlier or {}) | {x: self._checked(x, given[x]) for x in dict(given)}
            if set(self._variables) <= set(dict(given)) and not self._is_same(current, earlier):
                current = {name: current[name] for name in self._variables}
        else:
            return given
        if current is not None and (lacking := [x for x in self._variables if x not in current]):
            advice = "give it" if earlier is None else f"give {keyword('fill', {lacking[0]: 0})}"
            raise ValueError(f"the current setting has no {quoted(lacking[0])}: {advice}")
        return current

    def earlier_candidates(self) -> list[dict[str, Any]]:
        """Return them without the variables that go, and without those with a retired option."""
        if coming := [name for name in self._variables if name not in self._old.variables]:
            advice = f"give new {keyword('candidates')}, or {keyword('drop', 'candidates')}"
            raise ValueError(f"the candidates have no {quoted(coming[0])}: {advice}")
        listed = settings_of(self._old.domain)["candidates"]
        rows = [dict(zip(self._old.variables, cells, strict=True)) for cells in listed]
        choices = {
            name: set(x.options) for name, x in self._variables.items() if isinstance(x, Choice)
        }
        if not (kept := [x for x in rows if all(x[name] in choices[name] for name in choices)]):
            raise ValueError("every candidate has an option that is retired")
        return kept

    def _is_same(self, current: Setting, earlier: Setting | None) -> bool:
        """A setting that is only repeated keeps its values of the variables that have gone."""
        staying = (name for name in self._variables if name in self._old.variables)
        return earlier is not None and all(current[name] == earlier[name] for name in staying)

    def _checked(self, name: str, value: Any) -> Any:
        if name not in self._recorded:
            hint = nearest(name, self._variables)
            raise ValueError(f"there is no variable {quoted(name)}: {hint}")
        codec = codec_of(self._recorded[name])
        return codec.decode(codec.encode(name, value))

    def _checked_fill(self, fill: Any, moving: list[str]) -> dict[str, Any]:
        """A fill that was needed once is harmless when the same amendment is made again."""
        checks.instance(keyword("fill"), fill, Mapping, "a mapping such as {'wax': 0}")
        given = {name: self._checked(name, value) for name, value in fill.items()}
        for name, value in given.items():
            earlier = [setting[name] for setting in self._settings if name in setting]
            if name not in moving and earlier and earlier[0] != value:
                problem = f"{keyword('fill')} is for variables that come or go"
                raise ValueError(f"{problem}, and {quoted(name)} does neither")
        return given

    def _require_fills(self, coming: list[str]) -> None:
        for name in coming:
            if name not in self.fills and any(name not in setting for setting in self._settings):
                example = keyword("fill", {name: getattr(self._variables[name], "options", [0])[0]})
                problem = f"{quoted(name)} is new: say what it was in the earlier trials"
                raise ValueError(f"{problem}, as in {example}")

    def _retired_part(self, name: str, earlier: Variable) -> Variable | None:
        if name not in self._variables:
            return earlier
        if not isinstance(earlier, Choice):
            return None
        kept = set(getattr(self._variables[name], "options", ()))
        options = [option for option in earlier.options if option not in kept]
        return Choice(options) if options else None

    def _held(self, name: str) -> Any:
        """An ingredient that goes is left out. Any other variable stays where it has been."""
        old, variable = self._old, self._old.variables[name]
        sums = (names_in(text) for text in settings_of(old.domain)["constraints"])
        starts_at_zero = isinstance(variable, Range) and variable.lower == 0
        is_in_total = old.layout.amounts[old.layout.names.index(name)]
        if is_in_total or (starts_at_zero and any(name in x and len(x) > 1 for x in sums)):
            return self._checked(name, 0)
        if old.options.x0 is not None:
            return old.options.x0[name]
        values = [x[name] for x in self._settings] or [old.layout.decode(old.start)[name]]
        return (
            statistics.mode(values)
            if isinstance(variable, Choice)
            else statistics.median_low(values)
        )


def _require_same_kinds(old: Mapping[str, Variable], new: Mapping[str, Variable]) -> None:
    for name, variable in new.items():
        if name in old and isinstance(old[name], Choice) != isinstance(variable, Choice):
            kind = "a choice" if isinstance(old[name], Choice) else "a number"
            raise ValueError(f"{quoted(name)} was {kind}, and must stay one: use another name")


def _require_no_outcomes(coming: list[str], old: Problem, rows: Sequence[TrialRecord]) -> None:
    outcomes = {*old.options.outcomes, *(name for row in rows for name in row.outcomes)}
    if taken := [name for name in coming if name in outcomes]:
        raise ValueError(f"{quoted(taken[0])} is an outcome, so it cannot become a variable")
