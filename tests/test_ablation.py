"""A benchmark can switch a rule off, and it is back afterwards."""

import numpy as np
import pytest

import banditfw as bfw
from banditfw.sampling import tuning as sampling
from banditfw.search import tuning as search
from banditfw.search.gp import baseline
from benchmarks import ablation, search_rules


@pytest.mark.parametrize("rule", search_rules.RULES)
def test_each_rule_of_a_search_can_be_switched_off(rule):
    """The context fails to open if what it replaces has gone."""
    before = search.GP, search.BATCH, search.INFERENCE, dict(baseline.TERMS)
    with search_rules.RULES[rule][0]():
        pass
    assert before == (search.GP, search.BATCH, search.INFERENCE, baseline.TERMS)


def test_the_control_runs_can_be_switched_off():
    def runs_the_current_setting():
        optimizer = bfw.Optimizer(bfw.Space({"a": bfw.Range(0, 1)}), x0={"a": 0.93}, seed=0)
        past = np.linspace(0, 0.8, 14)
        optimizer.add([{"a": a} for a in past], (past - 0.2) ** 2 + 0.01 * np.cos(99 * past))
        return {"a": 0.93} in [trial.x for trial in optimizer.ask_many(5)]

    with search_rules.RULES["controls"][0]():
        assert not runs_the_current_setting()
    assert runs_the_current_setting()


@pytest.mark.filterwarnings("ignore:.*cannot be trusted")
@pytest.mark.parametrize(
    ("switch", "values"),
    [
        ("skew_correction", np.arange(40.0) ** 2),
        ("heavy_tails", np.linspace(0.005, 1, 200) ** -0.8),
        ("clopper_pearson", np.arange(60) % 3 == 0),
        ("rare_values", np.r_[np.zeros(60), 0.3, 0.6, 1]),
    ],
)
def test_each_rule_of_an_interval_can_be_switched_off(switch, values):
    def upper_end():
        return bfw.stratified_estimate(values, np.zeros(values.size), [10**6]).interval[1]

    with ablation.changed(sampling, "INTERVALS", {switch: False}):
        without = upper_end()
    assert without < upper_end()


def test_the_suite_of_intervals_names_only_values_that_exist():
    for name, values in ablation.INTERVAL_RULES.values():
        with ablation.changed(sampling, name, values):
            assert vars(getattr(sampling, name)).items() >= values.items()
