"""A search's outcomes: which are measured and which worked out, and what is wanted of each."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import ALIKE, keyword, misspelt, nearest, quoted, warn
from banditfw._core.types import Array
from banditfw.search.formulas import Formulas
from banditfw.search.goals import VALUE, Goal, read_goals
from banditfw.search.limits import Limit, read_limits
from banditfw.search.options import Options
from banditfw.search.space.arithmetic import name_tokens
from banditfw.search.space.constraints import Constraint
from banditfw.search.space.layout import Layout, Setting
from banditfw.search.space.variables import Choice, Variable, codec_of


class Outcomes:
    """The goals, the limits and the formulas of a problem, checked against each other.

    Attributes:
        limits: Those that a model has to judge.
        constraints: The other limits, on exact formulas, which no trial breaks.
        essential: The measured outcomes that the goals need. A run without any has failed.
        measured: Those first, and then the others that are known from the start.
        limited: Those that only the limits need.
        lead: The first outcome that is modelled: that of a goal, if any goal needs a model.
    """

    def __init__(self, options: Options, layout: Layout) -> None:
        self._layout, self.goals = layout, read_goals(options.goals, options.maximize)
        for name in [*options.formulas, *options.outcomes]:
            self.check_name(name)
        self.formulas = formulas = Formulas(options.formulas, layout)
        limits = read_limits(options.limits)
        stated = [*options.outcomes, *(x.outcome for x in self.goals), *(x.outcome for x in limits)]
        self._check_inputs(stated)
        self._check_goals(stated)
        _check_interval_names(stated)
        self._check_limits(limits, options.outcomes)
        self.limits = tuple(x for x in limits if not formulas.is_exact(x.outcome))
        self.constraints = self.as_constraints(x for x in limits if x not in self.limits)
        wanted = self._measured_for(goal.outcome for goal in self.goals)
        self.measured = self._measured_for([*wanted, *stated, *formulas])
        self.essential = wanted or self.measured
        self.limited = [x for x in self._measured_for(x.outcome for x in limits) if x not in wanted]
        if not self.measured:
            advice = f"name what a trial measures in a goal or in {keyword('limits')}"
            raise ValueError(f"every goal is known without a trial: {advice}")
        if len(self.essential) > 1 and not isinstance(options.noise, str | None) and options.noise:
            raise ValueError(f"one number cannot be the {keyword('noise')} of several outcomes")
        self.modelled_goals = [x for x in self.goals if not formulas.is_exact(x.outcome)]
        self.lead = self.modelled_goals[0].outcome if self.modelled_goals else self.measured[0]

    @property
    def has_plain_goal(self) -> bool:
        """Whether all that is wanted is the least or the most of one modelled outcome."""
        return [*self.goals] == self.modelled_goals[:1] and self.goals[0].target is None

    def sign(self, outcome: str) -> float:
        """Return the factor that makes low values of an outcome the good ones."""
        return next((goal.sign for goal in self.goals if goal.outcome == outcome), 1.0)

    def as_constraints(self, limits: Iterable[Limit]) -> list[Constraint]:
        return [self.formulas.bounded(*limit) for limit in limits]

    def check_name(self, name: Any) -> None:
        checks.instance("an outcome's name", name, str, "a text")
        if name in self._layout.recorded:
            raise ValueError(f"{quoted(name)} is a variable, not an outcome")
        if name in ("ticket", "status"):
            raise ValueError(f"an outcome cannot be named {name!r}")

    def status_of(self, told: Mapping[str, float]) -> str:
        is_lost = all(math.isnan(told.get(name, math.nan)) for name in self.essential)
        return "failed" if is_lost else "told"

    def column(
        self, name: str, settings: Sequence[Setting], results: Sequence[Mapping[str, float]]
    ) -> Array:
        """Return an outcome of some runs, measured or worked out, with NaN where it has none."""

        def given(part: str) -> Array:
            if (variable := self._layout.recorded.get(part)) is None:
                return np.array([result.get(part, math.nan) for result in results], float)
            if not isinstance(variable, Variable):
                return np.array([x[self._layout.system.place[part]] for x in settings])
            encode = codec_of(variable).encode
            return np.array([encode(part, x[part]) if part in x else math.nan for x in settings])

        return self.formulas.of(name, given) + np.zeros(len(results))

    def _measured_for(self, names: Iterable[str]) -> tuple[str, ...]:
        inputs = (x for name in names for x in self.formulas.inputs(name))
        return tuple(dict.fromkeys(x for x in inputs if x not in self._layout.recorded))

    def _check_inputs(self, stated: list[str]) -> None:
        """A name that is nothing else is a measured outcome, unless it looks like a slip."""
        layout = self._layout
        for formula in self.formulas:
            subject = f"the formula {quoted(formula)} names"
            for name in self.formulas.inputs(formula):
                if name in layout.recorded:
                    if name not in layout.variables and name not in getattr(layout, "context", ()):
                        raise ValueError(f"{subject} {quoted(name)}, which is no longer a variable")
                elif name not in stated and (meant := misspelt(name, [*layout.recorded, *stated])):
                    advice = f"if it is measured, list it in {keyword('outcomes')}"
                    raise ValueError(f"{subject} {quoted(name)}: is that {quoted(meant)}? {advice}")
                else:
                    self.check_name(name)

    def _check_goals(self, stated: list[str]) -> None:
        variables, unused = self._layout.variables, [x for x in self.formulas if x not in stated]
        for name, text in ((goal.outcome, goal.text) for goal in self.goals):
            is_number = name in variables and not isinstance(variables[name], Choice)
            if is_number or name in self.formulas:
                continue
            self._check_named_in(f"goal {quoted(text)}", name)
            words = {token.text for token in name_tokens(name)}
            known = {*variables, *self.formulas}
            if (words & known and set(name) & set("+*/^")) or (
                len(words) > 1 and words <= known and "-" in name
            ):
                advice = f"give the arithmetic a name in {keyword('formulas')}"
                raise ValueError(f"goal {quoted(text)}: {advice}")
            if meant := misspelt(name, unused) or misspelt(name, known, 1):
                warn(f"the goal {quoted(name)} is to be measured: did you mean {quoted(meant)}?")

    def _check_limits(self, limits: Iterable[Limit], listed: Sequence[str]) -> None:
        known = [VALUE, *listed, *self.formulas, *(goal.outcome for goal in self.goals)]
        for text, name, least, most in limits:
            self._check_named_in(f"limit {quoted(text)}", name)
            if least > most or (least == most and not self.formulas.is_exact(name)):
                raise ValueError(f"limit {quoted(text)}: it leaves no range for a measured value")
            if name not in known and misspelt(name, known[1:], ALIKE):
                hint = nearest(name, known[1:])
                warn(f"{quoted(name)} has a limit, but is not among {keyword('outcomes')}: {hint}")

    def _check_named_in(self, subject: str, name: str) -> None:
        try:
            self.check_name(name)
        except ValueError as error:
            raise ValueError(f"{subject}: {error}") from None


def _check_interval_names(names: list[str]) -> None:
    for name in names:
        if {f"{name} low", f"{name} high"} & {*names}:
            ends = f"'{name} low' and '{name} high'"
            raise ValueError(f"{ends} are the ends of an interval: rename them")


def is_value_alone(goals: Sequence[Goal]) -> bool:
    """Tell whether these goals say no more than `maximize` can."""
    return len(goals) == 1 and goals[0].outcome == VALUE and goals[0].target is None
