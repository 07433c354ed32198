"""Numbers that describe the options of a choice."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import banditfw as bfw
from banditfw.search.space.descriptors import checked_descriptors, features

OPTIONS = [f"L{k}" for k in range(30)]
SIZE = np.linspace(0, 1, 30)
TABLE = pd.DataFrame({"size": SIZE, "other": np.sin(np.arange(30) ** 2)}, OPTIONS)
TRUTH = pd.Series(10 * np.sin(3 * SIZE), OPTIONS)


def searched(descriptors, options=OPTIONS, **more):
    """Every other option has been run."""
    space = bfw.Space({"ligand": bfw.Choice(options, descriptors=descriptors)})
    optimizer = bfw.Optimizer(space, maximize=True, seed=0, **more)
    optimizer.add({"ligand": OPTIONS[::2]}, np.random.default_rng(0).normal(TRUTH[::2], 0.1))
    return optimizer


def error(optimizer):
    return abs(optimizer.predict({"ligand": OPTIONS[1::2]})["mean"] - TRUTH[1::2].array).mean()


def test_one_option_informs_its_like():
    assert error(searched(TABLE)) < 0.3 < 2 < error(searched(None))


def test_hundreds_of_columns_are_reduced():
    rng = np.random.default_rng(0)
    blends = TABLE @ rng.normal(0, [[3], [1]], (2, 300)) + rng.normal(0, 0.02, (30, 300))
    assert features(checked_descriptors(blends, OPTIONS), OPTIONS, 30).shape == (30, 2)
    assert error(searched(blends)) < 1


def test_each_group_of_like_columns_becomes_one_coordinate():
    rng = np.random.default_rng(0)
    hidden = np.linalg.qr(np.c_[np.ones(30), rng.normal(size=(30, 3))])[0][:, 1:]
    table = pd.DataFrame(hidden.repeat(20, axis=1) + rng.normal(0, 0.02, (30, 60)), OPTIONS)
    found = features(checked_descriptors(table, OPTIONS), OPTIONS, 30)
    assert abs(np.corrcoef(hidden.T, found.T)[:3, 3:]).max(axis=1).min() > 0.99


def test_units_and_the_order_of_rows_do_not_matter():
    plain, other = (checked_descriptors(x, OPTIONS) for x in (TABLE, 1e6 * TABLE[::-1] + 5))
    assert_allclose(features(plain, OPTIONS, 30), features(other, OPTIONS, 30), atol=1e-9)


def test_results_of_options_that_are_only_described_inform_those_on_offer():
    optimizer = searched(TABLE, OPTIONS[1::2])
    assert error(optimizer) < 0.3
    assert optimizer.recommend()["ligand"] in ("L15", "L17")
    assert {trial.x["ligand"] for trial in optimizer.ask_many(4)} <= set(OPTIONS[1::2])


def test_a_context_may_have_descriptors():
    lines = bfw.Choice(OPTIONS[1:], descriptors=TABLE)
    optimizer = bfw.Optimizer(bfw.Space({"a": bfw.Range(0, 1)}, context={"line": lines}), seed=0)
    optimizer.add({"a": np.arange(15) % 2, "line": OPTIONS[::2]}, TRUTH[::2].array)
    found = optimizer.predict({"a": [0] * 14, "line": OPTIONS[1:-1:2]})["mean"]
    assert_allclose(found, TRUTH[1:-1:2], atol=0.7)


def test_descriptors_are_saved_and_amended():
    bfw.save(optimizer := searched(TABLE), "search.bfw")
    assert error(bfw.load("search.bfw")) == error(optimizer)
    said = optimizer.amend(domain={"ligand": bfw.Choice(OPTIONS, descriptors=TABLE[["size"]])})
    assert said == ["The options of 'ligand' now have 1 descriptor."]
    optimizer.amend(domain={"ligand": bfw.Choice(OPTIONS[1:])})
    assert error(optimizer) > 2


def test_text_and_constant_columns_are_left_out_and_a_blank_is_filled():
    table = TABLE.assign(smiles="CCP", one=1, twice=2 * SIZE, empty=np.nan)
    table.loc["L27", "twice"] = np.nan
    with pytest.warns(UserWarning, match="descriptors") as said:
        kept = checked_descriptors(table, OPTIONS)
    assert "'smiles' are text" in str(said[0].message)
    assert "'L27' lacks 'twice'" in str(said[1].message)
    assert kept["columns"] == ["size", "other", "twice"]
    assert features(kept, OPTIONS, 30)[27, 2] == pytest.approx(SIZE[27], abs=0.15)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE.drop("L7"), "no row for 'L7'"),
        (TABLE.rename({"L7": "l7"}), "is 'l7' meant"),
        (TABLE.reset_index(), "no row for 'L0'"),
        (pd.concat([TABLE, TABLE[3:4]]), "two rows for 'L3'"),
        (TABLE.replace(1.0, np.inf), "'size' of 'L29' is inf"),
        (TABLE.astype(object).replace(1.0, "big"), "'size' of 'L29' is 'big'"),
        (0 * TABLE, "no column of numbers that differ"),
        (pd.DataFrame(np.zeros((30, 40_000)), OPTIONS), "up to 1,000,000 cells"),
        (TABLE.to_numpy(), "a DataFrame"),
    ],
)
def test_bad_descriptors_are_refused_by_name(table, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        bfw.Choice(OPTIONS, descriptors=table)
