"""Carry settings over from one `Space` to the next, when variables and options come and go."""

import difflib
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from banditfw._core import checks
from banditfw._core.messages import keyword, quoted
from banditfw.search.campaign import Campaign
from banditfw.search.problem.problem import Retired
from banditfw.search.space.constraints import plain_sums
from banditfw.search.space.layout import Setting
from banditfw.search.space.parsing import names_in, parse_all
from banditfw.search.space.space import check_variables
from banditfw.search.space.variables import (
    Choice,
    Range,
    Variable,
    checked_value,
    with_retired,
)
from banditfw.search.trials import TrialRecord


class RevisedSpace:
    """What becomes of a search's settings under other variables.

    Attributes:
        fills: What each variable that comes was in the settings that lack it.
        corrections: A sentence for each earlier fill that is stated anew.
    """

    def __init__(
        self,
        campaign: Campaign,
        variables: dict[str, Variable],
        context: dict[str, Variable],
        fill: Any,
    ) -> None:
        check_variables(variables)
        checks.instance(keyword("fill"), fill, Mapping, "a mapping such as {'wax': 0}")
        self._campaign, self._old, self.variables = campaign, campaign.problem, variables
        self._rows, old = list(campaign.trials.rows.values()), campaign.problem
        self.context, self._named = context, variables | context
        named, were = self._named, old.variables | old.context_variables
        recorded = with_retired(were, old.retired.variables)
        self._recorded = with_retired(named, recorded)
        coming = [name for name in variables if name not in old.variables]
        coming += [name for name in context if name not in were]
        going = [name for name in were if name not in named]
        _require_same_kinds(recorded, named)
        if taken := sorted(campaign.outcome_names().intersection(coming)):
            raise ValueError(f"{quoted(taken[0])} is an outcome, so it cannot become a variable")
        given = {name: self._checked(name, value) for name, value in fill.items()}
        known = dict(old.retired.held) | given
        self.fills = {name: known[name] for name in coming if name in known}
        self._require_fills(coming, going)
        staying = (name for name in given if name in named and name not in coming)
        self._restated = {x: (self._earlier_fill(x, given[x]), given[x]) for x in staying}
        self.corrections = [
            f"Before it was added, {quoted(name)} was {quoted(new)}, not {quoted(wrong)}."
            for name, (wrong, new) in self._restated.items()
            if wrong != new
        ]
        gone = [name for name in recorded if name not in named]
        self.retired = Retired(
            {name: x for name in recorded if (x := self._retired_part(name, recorded[name]))},
            {name: known[name] if name in known else self._default_held(name) for name in gone},
        )

    def require_names(self, constraints: Sequence[str]) -> None:
        """Explain a constraint that names an outcome, or a variable or an option that has gone."""
        outcomes = self._campaign.outcome_names()
        for text in constraints:
            try:
                parse_all(text, self.variables, "constraint")
            except ValueError:
                if text in self._old.constraints:
                    advice = f"remove it with {keyword('drop')}, and add what holds now"
                    problem = "names what the variables no longer have"
                elif outcomes.intersection(names_in(text)):
                    problem, advice = "is on an outcome", f"give it as {keyword('add_limits')}"
                else:
                    raise
                raise ValueError(f"the constraint {quoted(text)} {problem}: {advice}") from None

    def filled(self, row: TrialRecord) -> TrialRecord:
        had = self._campaign.variables_of(row.id) if self._restated else ()
        return replace(row, asked=self._filled(row.asked, had), made=self._filled(row.made, had))

    def _filled(self, setting: Setting | None, had: Collection[str]) -> Setting | None:
        """Complete an old setting with the fill values of the new variables.

        `had` names the variables whose values are the setting's own, and no earlier fill.
        """
        if setting is None:
            return None
        restated = self._restated.items()
        mended = {
            x: new for x, (wrong, new) in restated if x not in had and setting.get(x) == wrong
        }
        return self.fills | setting | mended

    def current(self, given: Any) -> Setting | None:
        """Return the current setting. A new one needs only the variables that differ."""
        earlier = self._filled(self._old.options.x0, ())
        if given is None:
            current = earlier
        elif hasattr(given, "keys"):
            current = (earlier or {}) | {x: self._checked(x, given[x]) for x in dict(given)}
            if set(self.variables) <= set(dict(given)) and not self._is_same(current, earlier):
                current = {name: current[name] for name in self.variables}
        else:
            return given
        if current is not None and (lacking := [x for x in self.variables if x not in current]):
            advice = "give it" if earlier is None else f"give {keyword('fill', {lacking[0]: 0})}"
            raise ValueError(f"the current setting has no {quoted(lacking[0])}: {advice}")
        return current

    def earlier_candidates(self) -> list[dict[str, Any]] | None:
        """Return them without those that have a retired option."""
        if (rows := self._old.candidates) is None:
            return None
        if coming := [name for name in self.variables if name not in self._old.variables]:
            advice = f"give new {keyword('candidates')}, or {keyword('drop', 'candidates')}"
            raise ValueError(f"the candidates have no {quoted(coming[0])}: {advice}")
        choices = {k: set(x.options) for k, x in self.variables.items() if isinstance(x, Choice)}
        if not (kept := [x for x in rows if all(x[name] in choices[name] for name in choices)]):
            raise ValueError("every candidate has an option that is retired")
        return kept

    def _is_same(self, current: Setting, earlier: Setting | None) -> bool:
        """Tell whether two settings agree in the variables that both spaces have."""
        staying = (name for name in self.variables if name in self._old.variables)
        return earlier is not None and all(current[name] == earlier[name] for name in staying)

    def _checked(self, name: str, value: Any) -> Any:
        return checked_value(name, value, self._recorded, self._named)

    def _earlier_fill(self, name: str, default: Any) -> Any:
        """Return what an earlier amendment said of a variable that it added."""
        for row in reversed(self._rows):
            if name not in self._campaign.variables_of(row.id):
                return (row.asked or row.made or {})[name]
        if self._campaign.revisions and name not in self._campaign.variables_of(0):
            return (self._old.options.x0 or {}).get(name, default)
        problem = f"{keyword('fill')} is for a variable that is added or dropped"
        raise ValueError(f"{problem}, and {quoted(name)} was there from the start")

    def _require_fills(self, coming: list[str], going: list[str]) -> None:
        for name in coming:
            if name not in self.fills and any(name not in row.setting for row in self._rows):
                example = keyword("fill", {name: getattr(self._named[name], "options", [0])[0]})
                advice = f"say what it was in the earlier trials, as in {example}"
                if other := difflib.get_close_matches(name, going, 1, cutoff=0):
                    renaming = keyword("rename", {other[0]: name})
                    advice = f"if it is {quoted(other[0])}, pass {renaming}; otherwise {advice}"
                raise ValueError(f"{quoted(name)} is new: {advice}")

    def _retired_part(self, name: str, earlier: Variable) -> Variable | None:
        if name not in self._named:
            return earlier
        if not isinstance(earlier, Choice):
            return None
        kept = set(getattr(self._named[name], "options", ()))
        options = [option for option in earlier.options if option not in kept]
        return Choice(options) if options else None

    def _default_held(self, name: str) -> Any:
        """Return a dropped variable's value: 0 for an ingredient, or else where it has been."""
        old, variable = self._old, self._recorded[name]
        starts_at_zero = isinstance(variable, Range) and variable.lower == 0
        for blend in plain_sums(old.layout.system.constraints):
            if name in blend.weights and (blend.least == blend.most or starts_at_zero):
                return self._checked(name, 0)
        if name in (old.options.x0 or ()):
            return old.options.x0[name]
        values = [row.setting[name] for row in self._rows if name in row.setting]
        if not values:
            least = variable._decode(variable._grid[0])
            return old.layout.decode(old.start).get(name, least)
        return (statistics.mode if isinstance(variable, Choice) else statistics.median_low)(values)


def _require_same_kinds(old: Mapping[str, Variable], new: Mapping[str, Variable]) -> None:
    for name, variable in new.items():
        if name in old and isinstance(old[name], Choice) != isinstance(variable, Choice):
            kind = "a choice" if isinstance(old[name], Choice) else "a number"
            raise ValueError(f"{quoted(name)} was {kind}, and must stay one: use another name")
