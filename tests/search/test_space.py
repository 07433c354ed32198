"""Named variables, constraints from text, and the regions that a search moves in."""

import itertools
import pickle
from decimal import Decimal
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import banditfw as bfw
from banditfw.search.space import programmes
from banditfw.search.space.space import layout_of

VARIABLES = {
    "water": bfw.Range(40, 80, step=0.5),
    "oil": bfw.Range(0, 40),
    "soap A": bfw.Range(0, 12, step=0.1),
    "µ`": bfw.Range(-1, 1),
    "lambda": bfw.Range(1, 9, step=2),
    "mixer": bfw.Choice(["paddle", "high shear", 3]),
}
SETTING = {"water": 60, "oil": 10, "soap A": 0.3, "µ`": 0, "lambda": 3, "mixer": "paddle"}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("water + oil = 70", True),
        ("water + oil == 70.001", False),
        ("water - 2*(oil - 1)/4 <= 55.5", True),
        ("water - (oil - 1)*2/4 ≤ 55.4", False),
        ("-oil >= -1e1", True),
        ("11 <= oil + lambda <= 12.5", False),
        ("oil <= 0.2 * (water + `soap A`)", True),
        ("`µ``` >= 0.5", False),
        ("nonzero(oil, `soap A`, `µ```) <= 2", True),
        ("nonzero(oil, `soap A`) <= 1", False),
        ("nonzero(oil, `soap A`, `µ```) == 2", True),
        ("nonzero(oil, `soap A`, `µ```) >= 3", False),
        ("if mixer == paddle then oil <= 5", False),
        ("If mixer == high shear Then oil <= 5", True),
        ("if oil >= 10 then mixer != paddle", False),
        ("if oil > 10 then mixer != paddle", True),
        ("if oil == 10 and lambda != 3 then water <= 50", True),
        ("if 5 <= oil <= 15 then water + oil <= 70 and `µ``` > 0", False),
        ("mixer == paddle", True),
        ("mixer = 'high shear'", False),
        ("mixer != high shear", True),
        ("mixer == 3.0", False),
    ],
)
def test_a_constraint_means_what_it_says(text, holds):
    assert bfw.Space(VARIABLES, constraints=[text]).contains(SETTING) == holds


@pytest.mark.parametrize(
    ("constraints", "cause"),
    [
        (["watr <= 50"], "did you mean 'water'"),
        (["soap A <= 5"], "backticks"),
        (["water * oil <= 5"], "not linear"),
        (["oil / water <= 5"], "not linear"),
        (["oil^2 <= 5"], "not linear"),
        (["__import__('os').getcwd() <= 5"], "not linear"),
        (["2 oil <= 5"], r"write \*"),
        (["oil <= 5,5"], "1234.5"),
        (["oil < 5"], "write <="),
        (["oil + water"], "compares nothing"),
        (["oil - oil <= 1"], "no variable"),
        (["oil / 0 <= 1"], "divides by 0"),
        (["1e999 * oil <= 1"], "too large"),
        (["mixer <= 1"], "is a choice"),
        (["mixer == padle"], "did you mean 'paddle'"),
        (["mixer != paddle and mixer != 3"], "of its own"),
        (["nonzero(oil) > 1"], "write it as"),
        (["nonzero(oil, lambda) >= 3"], "no setting meets 'nonzero"),
        (["nonzero(oil, `soap A`) == 2", "oil <= 0"], "no setting meets 'nonzero.* and 'oil <= 0'"),
        (["if oil >= 5"], "lacks a then"),
        (["if oil >= 5 then"], "ends too soon"),
        (["if oil >= 5 then water <= 50 else water >= 60"], "one if and one then"),
        (["if oil >= 5 or mixer == 3 then water <= 50"], "by itself"),
        (["if mixer == padle then oil <= 5"], "did you mean 'paddle'"),
        (["if oil * water >= 5 then oil <= 5"], "not linear"),
        (
            ["if mixer == 3 then oil >= 41", "lambda <= 5", "if mixer != 3 then water <= 39"],
            "no setting meets 'if mixer == 3 .*' and 'if mixer != 3 [^']*' together",
        ),
        (["(" * 999 + "oil" + ")" * 999 + " <= 1"], "nested"),
        (["oil + " * 10**5 + "oil <= 1"], "limit of 20000"),
        (["oil <= 50"] * 1001, "up to 1000"),
        (["lambda == 4"], "no setting meets 'lambda == 4' within the variables' ranges and steps"),
        (
            ["lambda <= 5", "water + oil >= 100", "`soap A` <= 3", "oil <= 5", "mixer != 3"],
            r"no setting meets 'water \+ oil >= 100' and 'oil <= 5' together",
        ),
        (["oil + `soap A` >= 45", "nonzero(oil, `soap A`) <= 1"], "'oil .*' and 'nonzero"),
    ],
)
def test_a_bad_constraint_is_refused_in_one_line(constraints, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        bfw.Space(VARIABLES, constraints=constraints)
    assert len(str(raised.value)) < 300


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bfw.Range(2, 1), "above the upper"),
        (lambda: bfw.Range(0, 1, step=5), "longer than"),
        (lambda: bfw.Range(0, np.inf), "finite"),
        (lambda: bfw.Choice("ab"), "must be a list"),
        (lambda: bfw.Choice(["a", "b", "a"]), "'a' is listed twice"),
        (lambda: bfw.Space({"a": (0, 1)}), "a Range or a Choice"),
        (lambda: bfw.Space({"value": bfw.Range(0, 1)}), "cannot be named"),
        (lambda: bfw.Space({f"v{j}": bfw.Range(0, 1) for j in range(501)}), "1 to 500"),
        (lambda: bfw.Space.from_table(pd.DataFrame({"a": [1, None]})), "row 1: 'a' is empty"),
        (lambda: bfw.Space.from_table(pd.DataFrame({"a": range(10**5 + 1)})), "up to 100000"),
    ],
)
def test_bad_variables_are_refused(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make()


def test_a_point_is_a_read_only_mapping_of_plain_values():
    point = bfw.Optimizer(bfw.Space(VARIABLES), seed=0).ask().x
    assert list(point) == list(VARIABLES)
    assert (type(point["lambda"]), type(point["oil"])) == (int, float)
    assert pickle.loads(pickle.dumps(point)) == point == dict(point)
    with pytest.raises(TypeError):
        point["oil"] = 1


def test_a_small_space_is_listed_as_by_brute_force():
    space = bfw.Space(
        {name: bfw.Range(-0.2, 0.7, step=0.1) for name in "abcd"},
        constraints=["a + b + c + d == 1", "a - 2*b <= 0.3", "nonzero(a, b, c) <= 2"],
    )
    wanted = {
        tuple(k / 10 for k in x)
        for x in itertools.product(range(-2, 8), repeat=4)
        if sum(x) == 10 and x[0] - 2 * x[1] <= 3 and 0 in x[:3]
    }
    assert set(map(tuple, layout_of(space).whole.pool)) == wanted


@pytest.mark.parametrize(
    "constraints",
    [["a - 3*b + 0.5*d == 1"], ["2 <= a + 2*c"], ["a + b + c + d == 4", "a - b <= 1", "c >= d"]],
)
def test_the_oracle_agrees_with_cvxpy(constraints):
    space = bfw.Space(dict.fromkeys("abcd", bfw.Range(-1, 3)), constraints=constraints)
    system, x = layout_of(space).system, cp.Variable(4)
    directions = np.random.default_rng(0).normal(size=(5, 4))
    found = programmes.vertices(system, directions, np.full((5, 4), -1.0), np.full((5, 4), 3.0))
    rules = [
        x >= -1,
        x <= 3,
        *(eval(text, dict(zip("abcd", x, strict=True))) for text in constraints),
    ]
    least = [cp.Problem(cp.Minimize(direction @ x), rules).solve() for direction in directions]
    assert (found * directions).sum(axis=1) == pytest.approx(least, abs=1e-6)
    assert system.contains(found).all()


SIGNS = {
    "==": lambda excess: abs(excess) < 1e-8,
    "!=": lambda excess: abs(excess) >= 1e-8,
    "<=": lambda excess: excess < 1e-8,
    ">": lambda excess: excess >= 1e-8,
    ">=": lambda excess: excess > -1e-8,
    "<": lambda excess: excess <= -1e-8,
}


def random_space(rng):
    """Return variables, and constraints and limits that a hidden point meets, each with a test."""
    variables, hidden = {}, {}
    for j in range(rng.integers(2, 9)):
        step, unit = (
            Decimal(rng.choice(["1", "0.1", "0.25", "5"])),
            Decimal(10) ** int(rng.choice([0, 0, -4, 3])),
        )
        low, count = int(rng.choice([0, 0, 0, -3, 2])), int(rng.choice([4, 20, 200]))
        level = 0 if low <= 0 and rng.random() < 0.3 else int(rng.integers(low, low + count + 1))
        step *= unit
        kinds = {
            "step": float(step) if rng.random() < 0.6 else None,
            "per_batch": rng.random() < 0.15,
        }
        variables[f"v {j}"] = bfw.Range(low * step, (low + count) * step, **kinds)
        hidden[f"v {j}"] = level * step, unit
    variables["kind"] = bfw.Choice(["a", "b", "c"], per_batch=rng.random() < 0.2)
    at = {name: float(x) for name, (x, _) in hidden.items()} | {"kind": "a"}
    constraints, limits = dict([option(rng, "!=", "b")][: rng.integers(2)]), {}
    for sign in rng.choice(["==", "<=", ">=", "nonzero", "if", "if", "formula"], rng.integers(5)):
        if sign == "nonzero":
            constraints.update([count_of(rng, hidden)])
        elif sign == "if":
            constraints.update([implication(rng, hidden, at)])
        elif sign == "formula":
            limits.update([formula(rng, hidden, at)])
        else:
            constraints.update([comparison(rng, hidden, sign, 2)])
    return variables, constraints, limits


def some_of(rng, hidden, least):
    size = rng.integers(least, len(hidden) + 1) if least > 1 else rng.integers(1, 3)
    return rng.choice(list(hidden), size, replace=False).tolist()


def option(rng, sign, wanted):
    return f"kind {sign} {wanted}", lambda x: (x["kind"] == wanted) == (sign == "==")


def count_of(rng, hidden):
    names, sign = some_of(rng, hidden, 2), rng.choice(["<=", ">=", "=="])
    n = sum(hidden[name][0] != 0 for name in names)
    text = f"nonzero({', '.join(f'`{name}`' for name in names)}) {sign} {n}"
    return text, lambda x: SIGNS[sign](sum(x[name] != 0 for name in names) - n)


def comparison(rng, hidden, sign, least, shift=0):
    names = some_of(rng, hidden, least)
    weights = {name: int(rng.choice([1, 1, 1, 2, -1, 3])) / hidden[name][1] for name in names}
    bound = sum(weight * hidden[name][0] for name, weight in weights.items()) + shift

    def holds(x):
        return SIGNS[sign](sum(w * Decimal(repr(x[name])) for name, w in weights.items()) - bound)

    return " + ".join(f"{w}*`{n}`" for n, w in weights.items()) + f" {sign} {bound}", holds


def implication(rng, hidden, at):
    def side():
        if rng.random() < 0.35:
            return option(rng, rng.choice(["==", "!="]), rng.choice(["a", "b", "c"]))
        return comparison(rng, hidden, rng.choice(list(SIGNS)), 1, int(rng.integers(-2, 3)))

    while True:
        (premise, is_met), (consequence, follows) = side(), side()
        if follows(at) or not is_met(at):
            break
    return f"if {premise} then {consequence}", lambda x: follows(x) or not is_met(x)


def formula(rng, hidden, at):
    """Return a formula and the most that it may give, and the test of that."""
    a, b = rng.choice(list(hidden), 2, replace=False).tolist()
    text = rng.choice(["A + 2*B", "A*B", "A**2 + B**2", "-abs(A - B)", "A + 3*(kind == 'c')"])

    def value(x):
        scaled = {"A": x[a] / float(hidden[a][1]), "B": x[b] / float(hidden[b][1])}
        return eval(text, scaled | {"kind": x["kind"]})

    most = value(at) + 0.5 + abs(value(at)) / 10
    spelt = text.replace("A", f"(`{a}`/{hidden[a][1]})").replace("B", f"(`{b}`/{hidden[b][1]})")
    return (spelt, most), lambda x: value(x) <= most + 1e-8


def asked_points_are_feasible(seed):
    rng = np.random.default_rng(seed)
    variables, constraints, limits = random_space(rng)
    optimizer = bfw.Optimizer(
        bfw.Space(variables, constraints=[*constraints]),
        goals=["minimize value", "maximize `v 1`"][: rng.integers(1, 3)],
        formulas={f"f{k}": text for k, (text, _) in enumerate(limits)},
        limits=[f"f{k} <= {most}" for k, (_, most) in enumerate(limits)],
        budget=12,
        seed=seed,
    )
    points = []
    for _ in range(3):
        trials = optimizer.ask_many(4)
        assert len(trials) == 4
        for name, variable in variables.items():
            assert not variable.per_batch or len({trial.x[name] for trial in trials}) == 1
        for trial in trials:
            optimizer.tell(
                trial, rng.normal() + 3 * np.sin(trial.x["v 0"] / variables["v 0"].upper)
            )
            points.append(trial.x)
    for x in [*points, optimizer.recommend()]:
        assert [text for text, holds in (constraints | limits).items() if not holds(x)] == []
        for name, variable in variables.items():
            if isinstance(variable, bfw.Range):
                assert variable.lower <= x[name] <= variable.upper
                assert (
                    not variable.step or Decimal(repr(x[name])) % Decimal(repr(variable.step)) == 0
                )


@settings(max_examples=24)
@given(st.integers(0, 10**6))
@example(513)  # a sum that is only just within the tolerance must still be mended
@example(264)  # its rows leave one point, which rounding can shut out
@example(38429)  # a shared value leaves very little within a curved limit
def test_no_asked_point_breaks_a_constraint(seed):
    asked_points_are_feasible(seed)


def test_rounding_in_a_narrowed_range_does_not_shut_out_zero():
    variables = {"a": bfw.Range(0.0002, 0.0022), "b": bfw.Range(0, 50)}
    space = bfw.Space(variables, constraints=["nonzero(a, b) <= 1", "1e4*a + 2*b == 12"])
    assert bfw.Optimizer(space, seed=0).ask().x == pytest.approx({"a": 0.0012, "b": 0})


def test_an_error_in_presolve_is_not_taken_for_an_empty_space(monkeypatch):
    solve, errors = programmes.milp, []

    def failing(*arguments, options, **programme):
        if not options.get("presolve", True):
            return solve(*arguments, options=options, **programme)
        errors.append(SimpleNamespace(x=None, status=4, message="Solve error"))
        return errors[-1]

    monkeypatch.setattr(programmes, "milp", failing)
    variables = dict.fromkeys("abc", bfw.Range(0, 900, step=1)) | {"d": bfw.Range(0, 1)}
    x = bfw.Optimizer(bfw.Space(variables, constraints=["97*a + 89*b + 83*c == 9001"])).ask().x
    assert errors
    assert 97 * x["a"] + 89 * x["b"] + 83 * x["c"] == 9001


def test_a_small_space_with_conditions_is_listed_as_by_brute_force():
    variables = {name: bfw.Range(-1, 3, step=1) for name in "abc"} | {"k": bfw.Choice(["x", "y"])}
    rules = ["if k == y then a + b < 2", "if a > 0 and c != 1 then k == y", "nonzero(a, b, c) >= 2"]
    wanted = {
        (a, b, c, k)
        for a, b, c, k in itertools.product(*[range(-1, 4)] * 3, range(2))
        if (not k or a + b < 2) and (k or not (a > 0 and c != 1)) and [a, b, c].count(0) <= 1
    }
    assert set(map(tuple, layout_of(bfw.Space(variables, constraints=rules)).whole.pool)) == wanted


@pytest.mark.parametrize(
    ("rules", "limits", "least"),
    [
        (["if k == y then a == 0", "if k == x then a >= 0.9 and b <= 0.1"], [], 0.25),
        (["if a > 0 then b >= 0.9", "if b > 0 then a >= 0.8"], [], 0.25),
        ([], ["disc <= 0.18"], 0.08),
    ],
)
def test_the_search_reaches_the_best_piece_of_a_region(rules, limits, least):
    variables = {"a": bfw.Range(0, 1), "b": bfw.Range(0, 1), "k": bfw.Choice(["x", "y"])}
    options = {"formulas": {"disc": "a^2 + b^2"}, "limits": limits, "budget": 30, "seed": 0}
    space = bfw.Space(variables, constraints=rules)
    found = bfw.minimize(lambda x: (x["a"] - 0.5) ** 2 + (x["b"] - 0.5) ** 2, space, **options)
    assert found.fun == pytest.approx(least, abs=0.005)


def test_a_least_count_is_not_made_up_with_traces():
    rules = ["a + b + c + d == 100", "nonzero(a, b, c, d) >= 3"]
    space, asked = bfw.Space(dict.fromkeys("abcd", bfw.Range(0, 100)), constraints=rules), []
    found = bfw.minimize(lambda x: asked.append(sorted(x.values())) or -x["a"], space, budget=24)
    assert min(x[1] for x in asked) >= 1 - 1e-6
    assert found.x["a"] == pytest.approx(98, abs=0.5)
