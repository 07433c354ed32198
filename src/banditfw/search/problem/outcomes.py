"""A search's outcomes, measured or given by formulas, and the results that callers tell."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import ALIKE, keyword, listing, misspelt, nearest, quoted, warn
from banditfw._core.types import Array
from banditfw.search.problem.formulas import Formulas
from banditfw.search.problem.goals import VALUE, Goal, Limit, read_goals, read_limits
from banditfw.search.problem.options import Options
from banditfw.search.space.arithmetic import name_tokens
from banditfw.search.space.constraints import Constraint
from banditfw.search.space.layout import Layout, Setting
from banditfw.search.space.variables import Choice, Variable

_AGREEMENT = 0.01  # the share by which a told figure may differ from its formula's, as if rounded


class Outcomes:
    """The goals, the limits and the formulas of a problem, checked against each other.

    Attributes:
        limits: The outcome constraints, which need a model.
        constraints: The limits on exact formulas, as constraints on the variables.
        essential: The measured outcomes behind the goals, or all measured ones if every goal is
            exact. A run has failed if it lacks every one of them.
        measured: The essential outcomes, and then all others that the options name.
        limited: The measured outcomes that only the limits need.
        primary: The first outcome that is modelled: that of a goal, if any goal needs a model.
    """

    def __init__(self, options: Options, layout: Layout) -> None:
        self._layout, self.goals = layout, read_goals(options.goals, options.maximize)
        for name in [*options.formulas, *options.outcomes]:
            self.check_name(name)
        self.formulas = formulas = Formulas(options.formulas, layout)
        limits = read_limits(options.limits)
        declared = [*options.outcomes, *(x.outcome for x in self.goals)]
        declared += [x.outcome for x in limits]
        self._check_inputs(declared)
        self._check_goals(declared)
        _check_interval_names(declared)
        self._check_limits(limits, options.outcomes)
        self.limits = tuple(x for x in limits if not formulas.is_exact(x.outcome))
        self.constraints = self.as_constraints(x for x in limits if x not in self.limits)
        wanted = self._measured_for(goal.outcome for goal in self.goals)
        self.measured = self._measured_for([*wanted, *declared, *formulas])
        self.essential = wanted or self.measured
        self.limited = [x for x in self._measured_for(x.outcome for x in limits) if x not in wanted]
        if not self.measured:
            advice = f"name what a trial measures in a goal or in {keyword('limits')}"
            raise ValueError(f"every goal is known without a trial: {advice}")
        has_noise_sd = not isinstance(options.noise, str) and options.noise
        if len(self.essential) > 1 and has_noise_sd:
            raise ValueError(f"one number cannot be the {keyword('noise')} of several outcomes")
        self.modelled_goals = [x for x in self.goals if not formulas.is_exact(x.outcome)]
        self.primary = self.modelled_goals[0].outcome if self.modelled_goals else self.measured[0]

    @property
    def has_plain_goal(self) -> bool:
        """Whether all that is wanted is the least or the most of one modelled outcome."""
        return len(self.goals) == 1 and bool(self.modelled_goals) and self.goals[0].target is None

    def sign(self, outcome: str) -> float:
        """Return the factor that makes low values of an outcome the good ones."""
        return next((goal.sign for goal in self.goals if goal.outcome == outcome), 1.0)

    def as_constraints(self, limits: Iterable[Limit]) -> list[Constraint]:
        return [self.formulas.as_constraint(*limit) for limit in limits]

    def check_name(self, name: Any) -> None:
        checks.instance("an outcome's name", name, str, "a text")
        if name in self._layout.recorded:
            raise ValueError(f"{quoted(name)} is a variable, not an outcome")
        if name in ("ticket", "status"):
            raise ValueError(f"an outcome cannot be named {name!r}")

    def status_of(self, told: Mapping[str, float]) -> str:
        is_missing = all(math.isnan(told.get(name, math.nan)) for name in self.essential)
        return "failed" if is_missing else "told"

    def column(
        self, name: str, settings: Sequence[Setting], results: Sequence[Mapping[str, float]]
    ) -> Array:
        """Return an outcome of some runs, measured or by formula, with NaN where it has none."""

        def given(needed: str) -> Array:
            if (variable := self._layout.recorded.get(needed)) is None:
                return np.array([result.get(needed, math.nan) for result in results], float)
            if not isinstance(variable, Variable):  # it is a coordinate of a set
                return np.array([x[self._layout.system.place[needed]] for x in settings])
            encode = variable._encode
            found = [encode(needed, x[needed]) if needed in x else math.nan for x in settings]
            return np.array(found)

        return self.formulas.evaluate(name, given) + np.zeros(len(results))

    def _measured_for(self, names: Iterable[str]) -> tuple[str, ...]:
        inputs = (x for name in names for x in self.formulas.inputs(name))
        return tuple(dict.fromkeys(x for x in inputs if x not in self._layout.recorded))

    def _check_inputs(self, declared: list[str]) -> None:
        """Check the names in formulas. An unknown one is measured, unless it looks misspelt."""
        layout = self._layout
        for formula in self.formulas:
            subject = f"the formula {quoted(formula)} names"
            for name in self.formulas.inputs(formula):
                if name in layout.recorded:
                    if name not in layout.variables and name not in getattr(layout, "context", ()):
                        raise ValueError(f"{subject} {quoted(name)}, which is no longer a variable")
                elif name not in declared and (
                    meant := misspelt(name, [*layout.recorded, *declared])
                ):
                    advice = f"if it is measured, list it in {keyword('outcomes')}"
                    raise ValueError(f"{subject} {quoted(name)}: is that {quoted(meant)}? {advice}")
                else:
                    self.check_name(name)

    def _check_goals(self, declared: list[str]) -> None:
        variables, unused = self._layout.variables, [x for x in self.formulas if x not in declared]
        for name, text in ((goal.outcome, goal.text) for goal in self.goals):
            is_number = name in variables and not isinstance(variables[name], Choice)
            if is_number or name in self.formulas:
                continue
            self._check_named_in(f"goal {quoted(text)}", name)
            words = {token.text for token in name_tokens(name)}
            known = {*variables, *self.formulas}
            has_operator = words & known and set(name) & set("+*/^")
            is_difference = len(words) > 1 and words <= known and "-" in name
            if has_operator or is_difference:
                advice = f"give the arithmetic a name in {keyword('formulas')}"
                raise ValueError(f"goal {quoted(text)}: {advice}")
            if meant := misspelt(name, unused) or misspelt(name, known, likeness=1):
                warn(f"the goal {quoted(name)} is to be measured: did you mean {quoted(meant)}?")

    def _check_limits(self, limits: Iterable[Limit], listed: Sequence[str]) -> None:
        known = [*listed, *self.formulas, *(goal.outcome for goal in self.goals)]
        for text, name, least, most in limits:
            self._check_named_in(f"limit {quoted(text)}", name)
            if least > most or (least == most and not self.formulas.is_exact(name)):
                raise ValueError(f"limit {quoted(text)}: it leaves no range for a measured value")
            if name not in (VALUE, *known) and misspelt(name, known, ALIKE):
                hint = nearest(name, known)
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
    """Tell whether the only goal is the default one: to minimise or maximise `value`."""
    return len(goals) == 1 and goals[0].outcome == VALUE and goals[0].target is None


def read_result(outcomes: Outcomes, given: Any, name: str = "value") -> dict[str, float]:
    """Return a result by outcome. Anything that is not finite becomes NaN, for a missing value."""
    essential = outcomes.essential
    is_series = hasattr(given, "keys") and any(x in given for x in essential)
    if not (isinstance(given, Mapping) or is_series):
        # Of several outcomes, a bare number can only be the NaN of a failed run.
        is_several = len(essential) > 1
        if is_several and (not np.isscalar(given) or math.isfinite(checks.real(name, given))):
            wanted = f"give {listing(map(quoted, essential))} by name, in a mapping"
            raise ValueError(f"several outcomes are wanted: {wanted}")
        number = checks.real(name, given)
        return dict.fromkeys(essential, number if math.isfinite(number) else math.nan)
    told = {}
    for key, number in dict(given).items():
        outcomes.check_name(key)
        # None for the only outcome is more likely a missing `return` than a failed run.
        is_blank = number is None and (key,) != essential
        real = math.nan if is_blank else checks.real(key, number)
        told[key] = real if math.isfinite(real) else math.nan
    return told


def require_complete(
    outcomes: Outcomes, told: Mapping[str, float], limited: Collection[str]
) -> None:
    """Refuse a result that names no goal's outcome, or that worked and omits a limited one."""
    essential, advice = outcomes.essential, ""
    absent = [x for x in essential if x not in told]
    unknown = told.keys() - {*outcomes.measured}
    if len(absent) == len(essential):
        kind = "outcome" if len(absent) == 1 else "outcomes"
        lacking = f"{listing(map(quoted, absent))}, the {kind} to optimise"
    elif misspelt_names := [x for x in absent if misspelt(x, unknown - {*outcomes.formulas})]:
        lacking = quoted(misspelt_names[0])
    elif (unnamed := [x for x in limited if x not in told]) and outcomes.status_of(told) == "told":
        lacking = f"{quoted(unnamed[0])}, which has a limit"
        advice = ". Give NaN where it was not measured"
    else:
        return
    has = f"; it has {', '.join(map(quoted, told))}" if told else ""
    raise ValueError(f"the result lacks {lacking}{has}{advice}")


def without_formula_values(
    outcomes: Outcomes, setting: Setting, told: dict[str, float]
) -> dict[str, float]:
    """Drop told values of formulas, after checking that they agree with the formulas."""
    formulas = outcomes.formulas
    if clash := disagreement(outcomes, setting, told):
        raise ValueError(f"{clash}: leave it out, or change the formula")
    for name in formulas:
        inputs, by_formula = _worked_out(outcomes, name, setting, told)
        if math.isnan(by_formula) and not any(map(math.isnan, inputs)):
            problem = "divides by zero or has no finite value at a result"
            warn(f"the formula {quoted(name)} {problem}, which is kept without it")
        elif math.isnan(by_formula) and not math.isnan(told.get(name, math.nan)):
            advice = "tell the outcomes that it is worked out from"
            warn(f"{quoted(name)} is a formula, so its told value is not kept: {advice}")
    return {name: number for name, number in told.items() if name not in formulas}


def disagreement(outcomes: Outcomes, setting: Setting, told: Mapping[str, float]) -> str | None:
    """Say where a told figure is not what its formula gives."""
    for name in (name for name in outcomes.formulas if name in told):
        inputs, by_formula = _worked_out(outcomes, name, setting, told)
        # Where terms cancel, a formula gives their rounding error in place of 0.
        rounding = 1e-12 * max(map(abs, inputs), default=0) if told[name] == 0 else 0
        if abs(told[name] - by_formula) > _AGREEMENT * abs(by_formula) + rounding:
            return f"{quoted(name)} is {told[name]:.6g}, but its formula gives {by_formula:.6g}"
    return None


def _worked_out(
    outcomes: Outcomes, name: str, setting: Setting, told: Mapping[str, float]
) -> tuple[list[float], float]:
    """Return a formula's inputs at one result, and its value."""
    names = [*outcomes.formulas.inputs(name), name]
    *inputs, value = (outcomes.column(x, [setting], [told])[0] for x in names)
    return inputs, value


def read_many(
    outcomes: Outcomes, y: Any, n: int, limited: Collection[str]
) -> list[dict[str, float]]:
    """Take a DataFrame, a mapping to columns, or a sequence of results."""
    if hasattr(y, "notna"):
        y = y.astype(object).where(y.notna(), math.nan)
    if hasattr(y, "columns"):
        if y.columns.has_duplicates:
            raise ValueError("y has two columns of one name")
        is_named = limited or len(outcomes.essential) > 1 or {*y.columns} & {*outcomes.measured}
        results = y.to_dict("records") if is_named or y.shape[1] != 1 else y.iloc[:, 0].tolist()
    elif isinstance(y, Mapping):
        columns = [np.atleast_1d(np.array(column, object)) for column in y.values()]
        if len({len(column) for column in columns}) > 1:
            raise ValueError("the columns of y differ in length")
        results = [dict(zip(y, row, strict=True)) for row in zip(*columns, strict=True)]
    else:
        results = list(y) if np.iterable(y) and not isinstance(y, str) else [y]
    if len(results) != n:
        raise ValueError(f"X has {n} points, but y has {len(results)} results")
    read = [read_result(outcomes, result, "y") for result in results]
    for told in read:
        require_complete(outcomes, told, limited)
    return read
