"""What a search is to do: its domain and its options, checked against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from banditfw._core.messages import keyword, nearest, quoted, warn
from banditfw._core.types import Array, Mask, Seed
from banditfw.search.local.schedule import Assumptions
from banditfw.search.problem.formulas import require_finite_formulas
from banditfw.search.problem.goals import VALUE, read_limits
from banditfw.search.problem.methods import plan_methods
from banditfw.search.problem.options import Options, check_options
from banditfw.search.problem.outcomes import Outcomes, is_value_alone
from banditfw.search.space.constraints import Constraint, total_of
from banditfw.search.space.descriptors import features
from banditfw.search.space.layout import Layout, Setting
from banditfw.search.space.named_layout import NamedLayout
from banditfw.search.space.parsing import listed, names_in
from banditfw.search.space.space import Space, layout_of
from banditfw.search.space.variables import (
    Variable,
    describe,
    descriptors_of,
    numbers_among,
    variables_from,
)
from banditfw.sets.domain import ConvexSet


class Retired(NamedTuple):
    """What amendments have taken out of a space, and earlier trials may still hold."""

    variables: Mapping[str, Variable] = {}  # those dropped, and each choice's retired options
    held: Mapping[str, Any] = {}  # the value at which each dropped variable is taken to stay

    def stored(self) -> dict[str, Any]:
        return {"variables": describe(self.variables), "held": dict(self.held)}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(variables_from(stored["variables"]), stored["held"])


NOTHING_RETIRED = Retired()


class Problem:
    """A domain and its checked options.

    It never changes. An amendment makes another.

    Attributes:
        options: With the budget, the noise and the outcomes worked out. Where they name goals,
            their outcomes are all that are measured, and otherwise those besides the value.
        current: The user's present setting, if there is one.
        allows_current: Whether that is feasible, as it must be to be asked or recommended.
        by_hand: Whether people run the trials, on a `Space`.
        entropy: What every random choice follows from.
    """

    def __init__(
        self,
        domain: ConvexSet | Space,
        options: Options,
        entropy: int,
        *,
        retired: Retired = NOTHING_RETIRED,
        by_hand: bool = True,
        is_new: bool = False,
    ) -> None:
        self.domain, self.entropy, self.retired = domain, entropy, retired
        layout = _layout(domain, options, (), retired)
        self.outcomes = outcomes = Outcomes(options, layout)
        if outcomes.constraints:
            layout = _layout(domain, options, outcomes.constraints, retired)
        self.layout = layout
        if is_new:
            require_finite_formulas(outcomes.formulas, layout)
        if is_value_alone(outcomes.goals):
            options = replace(options, goals=(), maximize=outcomes.goals[0].sign < 0)
        self.current: Array | None = None
        x0, self.allows_current, costly = None, False, by_hand and isinstance(domain, Space)
        self.by_hand = costly
        if options.x0 is not None:
            self.current, is_feasible = _read_current(layout, options.x0, is_new, costly)
            x0 = layout.stored(self.current)
            if retired.held and hasattr(options.x0, "keys"):
                x0 = {k: x for k, x in dict(options.x0).items() if k in retired.held} | x0
            self.allows_current = is_feasible and self.matches_dropped(x0)
        noise = options.noise if options.noise is not None else "noisy" if costly else "auto"
        self.assumed = Assumptions(
            noise=0.0 if noise == "exact" else None if isinstance(noise, str) else noise,
            detect=noise == "auto",
            drifting=options.drifting,
            tol=1e-12 if options.tol is None else options.tol,
            warm=self.allows_current,
        )
        self.methods = plan_methods(layout, options, self.assumed, costly)
        self.budget = self.methods.budget
        self.options = replace(
            options,
            budget=self.budget,
            x0=x0,
            noise=noise,
            maximize=options.maximize and not options.goals,
            outcomes=tuple(x for x in outcomes.measured if options.goals or x != VALUE),
        )

    @classmethod
    def new(
        cls, domain: Any, options: Mapping[str, Any], seed: Seed, *, by_hand: bool = True
    ) -> Self:
        """Check a user's arguments. `by_hand` is false where the library itself runs the trials."""
        entropy = int(np.random.default_rng(seed).integers(2**62))
        return cls(domain, check_options(options), entropy, by_hand=by_hand, is_new=True)

    @cached_property
    def start(self) -> Array:
        """The current setting if that is feasible, and otherwise a point in the middle."""
        if self.current is not None and self.allows_current:
            return self.current
        return self.layout.start(None)

    def matches_dropped(self, setting: Setting) -> bool:
        """Tell whether a setting has each dropped variable where that is now taken to stay."""
        return all(setting.get(name, x) == x for name, x in self.retired.held.items())

    @property
    def sign(self) -> float:
        """Turns a value of the first goal into a loss, and back, unless that has a target."""
        return self.outcomes.goals[0].sign

    @cached_property
    def per_batch(self) -> Mask:
        """Which variables all trials of a batch share."""
        shared = [name for name, x in self.variables.items() if x.per_batch]
        return np.isin(self.layout.names, shared)

    @cached_property
    def features(self) -> dict[int, Array]:
        """The coordinates of each option ever offered, for the choices that have descriptors.

        A choice's key is its place among the variables and then the context.
        """
        found = {}
        for j, (name, variable) in enumerate((self.variables | self.context_variables).items()):
            if table := descriptors_of(variable):
                offered, ever = (x._settings["options"] for x in (variable, self.recorded[name]))
                found[j] = features(table, ever, len(offered))
        return found

    def parse(self, where: Any) -> list[Constraint]:
        """Read a round's constraints. One that bounds an exact formula is such a limit."""
        formulas, found = self.outcomes.formulas, []
        for text in listed(where, "constraint"):
            names = names_in(text) if isinstance(text, str) else []
            if len(names) == 1 and names[0] in formulas and formulas.is_exact(names[0]):
                found += self.outcomes.as_constraints(read_limits(text))
            elif len(names) == 1 and names[0] in (*self.outcomes.measured, *formulas):
                advice = f"an outcome that needs a trial is bounded in {keyword('limits')}"
                raise ValueError(f"{quoted(names[0])} is no variable: {advice}")
            else:
                found += self.layout.parse(text)
        return found

    def stored(self) -> dict[str, Any]:
        """Return it in the types of JSON. Of a set, only its description is kept."""
        if isinstance(self.domain, Space):
            domain = self.domain._settings | {"variables": describe(self.variables)}
            domain["context"] = describe(self.context_variables)
        else:
            domain = {"set": repr(self.domain)}
        more = {"options": vars(self.options), "retired": self.retired.stored()}
        return domain | more | {"entropy": self.entropy}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        rules = {name: stored[name] for name in ("constraints", "candidates")}
        variables, context = (variables_from(stored[name]) for name in ("variables", "context"))
        space = Space(variables, **rules, context=context)
        retired = Retired.from_stored(stored["retired"])
        return cls(space, check_options(stored["options"]), stored["entropy"], retired=retired)

    @property
    def variables(self) -> dict[str, Variable]:
        """Those of a `Space`. A set has none."""
        return self.domain._settings["variables"] if isinstance(self.domain, Space) else {}

    @property
    def ingredients(self) -> list[str]:
        """The variables that the total adds up, if there is one."""
        return [] if self.options.total is None else ingredients_among(self.variables, self.options)

    @property
    def context_variables(self) -> dict[str, Variable]:
        """Those that are recorded but not chosen."""
        return self.layout.context if isinstance(self.layout, NamedLayout) else {}

    @property
    def recorded(self) -> dict[str, Variable]:
        """Both kinds, with all that is retired."""
        return self.layout.recorded if isinstance(self.layout, NamedLayout) else {}

    @property
    def constraints(self) -> tuple[str, ...]:
        """Their texts, without the total."""
        return self.domain._settings["constraints"] if isinstance(self.domain, Space) else ()

    @property
    def candidates(self) -> list[dict[str, Any]] | None:
        rows = self.domain._settings["candidates"] if isinstance(self.domain, Space) else None
        return rows and [dict(zip(self.variables, cells, strict=True)) for cells in rows]


def _layout(
    domain: Any, options: Options, limits: Sequence[Constraint], retired: Retired
) -> Layout:
    """Return the domain's layout, constrained by the total and the limits on exact formulas."""
    if (total := options.total) is None and options.ingredients:
        raise ValueError(f"{keyword('ingredients')} goes with {keyword('total')}")
    if total is None and not limits and not retired.variables:
        return layout_of(domain)
    if not isinstance(domain, Space):
        what = "a limit on a formula of the coordinates" if limits else keyword("total")
        raise ValueError(f"{what} is for a Space: among the sets, take a Simplex or a Polytope")
    variables, constraints, candidates, context = domain._settings.values()
    if total is not None:
        constraints = (*constraints, total_of(ingredients_among(variables, options), total))
    constraints = (*constraints, *limits)
    layout = NamedLayout(variables, constraints, candidates, context or {}, retired.variables)
    layout.region(())
    return layout


def ingredients_among(variables: Mapping[str, Variable], options: Options) -> list[str]:
    """Return the variables that the total adds up: those that are named, or else all numbers."""
    numbers, named = numbers_among(variables), list(options.ingredients)
    for name in named:
        if name not in numbers:
            problem = f"names {quoted(name)}, which is no variable with a range"
            raise ValueError(f"{keyword('total')} {problem}: {nearest(name, numbers)}")
        if named.count(name) > 1:
            raise ValueError(f"{keyword('total')} names {quoted(name)} twice")
    return named or numbers


def _read_current(layout: Layout, x0: Any, is_new: bool, by_hand: bool) -> tuple[Array, bool]:
    """Return the current setting, and whether it is feasible.

    What people run today may break a constraint. But in a new search, a value outside its own
    variable's range is more likely a typing error, and is refused.
    """
    try:
        return layout.start(x0), True
    except ValueError as error:
        current = layout.vector(keyword("x0"), x0)
        if is_new and not (by_hand and layout.system.on_levels(current).all()):
            raise
        if is_new:
            warn(f"{error}. Gains are counted from it, but it is never asked or recommended")
        return current, False
