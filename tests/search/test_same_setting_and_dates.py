"""One rule says when two trials are the same setting, and one reader takes every date."""

import datetime

import numpy as np
import pandas as pd
import pytest

import banditfw as bfw

LINE = bfw.Space({"a": bfw.Range(0, 1)})


def after_three_failures(success, failures):
    optimizer = bfw.Optimizer(LINE, maximize=True, seed=0)
    others = np.linspace(0, 1, 12)
    settings = [success, *failures, *others]
    optimizer.add(
        pd.DataFrame({"a": settings}), [1, *[np.nan] * 3, *(1 - 4 * (others - success) ** 2)]
    )
    return optimizer.recommend()["a"]


@pytest.mark.parametrize("at", [0.5, 0.3])
@pytest.mark.parametrize(
    "nudge", [lambda x, k: x + 1e-9, lambda x, k: x + k * 1e-9, lambda x, k: float(np.float32(x))]
)
def test_failures_that_differ_by_rounding_count_against_the_setting(at, nudge):
    found = after_three_failures(at, [nudge(at, k) for k in (1, 2, 3)])
    assert found == after_three_failures(at, [at] * 3) != pytest.approx(at)


def test_settings_are_the_same_in_any_units_and_steps_stay_apart():
    variables = {
        "large": bfw.Range(0, 1e9),
        "rate": bfw.Range(1e-12, 1, log=True),
        "count": bfw.Range(0, 10**8, step=1),
    }
    system = bfw.Optimizer(bfw.Space(variables))._campaign.problem.layout.system
    point = np.array([1e9 / 3, 1e-11, 9e7])
    others = [np.float32(point), point * [1.0001, 1, 1], point * [1, 2, 1], point + np.eye(3)[2]]
    assert system.first_of_same(np.array([point, *others])).tolist() == [0, 0, 2, 3, 4]


@pytest.mark.parametrize(
    "date", ["31.03.2026", "31/03/2026", "3/31/2026", "31 March 2026", datetime.date(2026, 3, 31)]
)
def test_python_takes_a_date_as_a_sheet_does(date):
    optimizer = bfw.Optimizer(LINE, seed=0)
    optimizer.tell(optimizer.ask(), 1.0, date=date)
    optimizer.add([{"a": 0.1}], [2.0], batch=date)
    study = bfw.Study.optimize("study", LINE, seed=0)
    study.tell(study.ask().assign(value=1.0, date=date))
    found = [*optimizer.history()["date"], *study.history()["date"]]
    assert list(map(pd.Timestamp, found)) == [pd.Timestamp("2026-03-31")] * 3


@pytest.mark.parametrize(
    ("date", "cause"),
    [("03/04/2026", "could be 2026-04-03 or 2026-03-04"), ("31.02.2026", "not a date")],
)
def test_an_unclear_date_is_refused_and_the_trial_stays_open(date, cause):
    optimizer = bfw.Optimizer(LINE, seed=0)
    with pytest.raises(ValueError, match=cause):
        optimizer.tell(trial := optimizer.ask(), 1.0, date=date)
    assert list(optimizer.pending) == [trial]


def test_each_separator_shows_its_own_order_of_day_and_month():
    def dates(*texts):
        optimizer = bfw.Optimizer(LINE)
        optimizer.add([{"a": 0.1}] * len(texts), range(len(texts)), batch=texts)
        return [f"{x:%m-%d}" for x in optimizer.history()["date"]]

    found = dates("02.04.2026", "4/13/2026", "4/5/2026", "31.03.2026", "1 May 2026")
    assert found == ["04-02", "04-13", "04-05", "03-31", "05-01"]
    with pytest.raises(ValueError, match="'03/04/2026', which could be"):
        dates("31.03.2026", "03/04/2026")
    with pytest.raises(ValueError, match=r"'31\.02\.2026', which is not a date"):
        dates("31.03.2026", "31.02.2026")


@pytest.mark.parametrize("rounded", [7.12346, 7.1235, 7.12])
def test_failures_at_a_rounded_setting_count_against_it(rounded):
    optimizer = bfw.Optimizer(bfw.Space({"a": bfw.Range(0, 10)}), maximize=True, seed=0)
    settings = [1, 2, 3, 4, 5, 7.123456, *[rounded] * 3]
    optimizer.add([{"a": a} for a in settings], [1, 2, 3, 4, 5, 9, *[np.nan] * 3])
    assert optimizer.recommend()["a"] <= 5
