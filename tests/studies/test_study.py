"""`Study`: DataFrames in and out, on the same files as the commands."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import REGISTER, Desk, cream

import banditfw as bfw

SPACE = bfw.Space(
    {
        "dose": bfw.Range(0, 1),
        "n": bfw.Range(1, 9, step=2),
        "kind": bfw.Choice(["=a", 2, 0.5, True]),
    },
    constraints=["dose + n <= 8"],
)
FRAME = REGISTER.rename(columns={"value": "turnover"}).rename_axis("firm")


def test_an_optimisation_asks_what_optimizer_asks():
    x0 = {"dose": 0.1, "n": 3, "kind": 2}
    options = {"budget": 20, "x0": x0, "maximize": True, "seed": 5}
    study = bfw.Study.optimize("s", SPACE, **options)
    twin = bfw.Optimizer(SPACE, noise="noisy", **options)
    while len(sheet := study.ask(5)):
        trials = twin.ask_many(5)
        assert sheet[list(SPACE.names)].to_dict("records") == [dict(trial.x) for trial in trials]
        sheet["value"] = np.sin(sheet.dose * sheet.n) + (sheet.kind == 2)
        assert study.tell(sheet[::-1]) == (5, 0, 0, 0, 0)
        for trial, value in zip(trials, sheet.value, strict=True):
            twin.tell(trial, value)
    assert study.report()["recommended"] == dict(twin.recommend())
    assert study.history().value.tolist() == twin.history().value.tolist()


def test_python_and_the_shell_take_turns(cli):
    desk = Desk(cli).recipe()
    study = pickle.loads(pickle.dumps(bfw.Study.open("study")))
    sheet = cream(pd.read_csv(io.StringIO(desk("ask", "-n", 4)))).astype({"value": object})
    sheet.loc[1, "value"], sheet.loc[2, ["value", "viscosity"]] = "failed", np.nan
    assert study.tell(sheet).pending == 1
    cream(study.ask(2, where="mixer == rotor")).to_csv("sheet.csv", index=False)
    assert "Told 2 results; 1 pending" in desk("tell", "sheet.csv")
    assert study.report(level=0.9) == json.loads(desk("report", "--json", "--level", 0.9))
    assert study.history().status.value_counts().to_dict() == {"told": 12, "failed": 1}
    assert study.pending().ticket.tolist() == [sheet.ticket[2]]


@pytest.mark.parametrize(
    "ids",
    [
        np.arange(400),
        np.arange(400).astype(str),
        [f"{k:04}" for k in range(400)],
        pd.date_range("2020", periods=400),
        pd.date_range("2020", periods=400, freq="12h", tz="Europe/Paris"),
        pd.date_range("2020-01-01T00:00-05:30", periods=400, freq="12h"),
    ],
)
def test_a_sample_draws_what_the_sampler_draws_and_its_ids_come_back_as_they_were(ids):
    frame, how = (
        FRAME.set_axis(pd.Index(ids, name="firm")),
        {"strata": "region", "predict": "guess", "seed": 1},
    )
    study, twin = (
        bfw.Study.sample("s", frame, id="firm", **how),
        bfw.StratifiedSampler.from_frame(frame, **how),
    )
    for _ in range(3):
        sheet, draws = study.ask(20, show=["big", "guess"]), twin.ask_many(20)
        assert sheet.firm.tolist() == frame.index[[draw.unit for draw in draws]].tolist()
        np.testing.assert_array_equal(
            sheet[["big", "guess"]].astype(float),
            frame.loc[sheet.firm, ["big", "guess"]].astype(float),
        )
        study.tell(sheet.assign(value=np.log(frame.turnover[sheet.firm].to_numpy())))
        for draw in draws:
            twin.tell(draw, np.log(frame.turnover.iloc[draw.unit]))
    results = study.history()
    assert study.report()["interval"] == pytest.approx(twin.estimate().interval)
    assert results.weight @ results.value == pytest.approx(twin.estimate().total)


@pytest.mark.parametrize("how", [{"strata": "region"}, {"audit": "turnover", "budget": 30}, None])
def test_a_discard_that_is_undone_leaves_no_trace(how, cli):
    def run(path, undone):
        if how is None:
            study = bfw.Study.optimize(path, SPACE, budget=30, seed=0)
        else:
            study = bfw.Study.sample(path, FRAME[:30], id="firm", seed=0, **how)
        sheet = study.ask(12)
        if undone:
            assert study.discard(sheet[3:9]) == 6
            assert "Reopened 2 tickets" in cli("discard", path, 9, 4, "--undo")[1]
            study.discard([5, 6, 7, 8], undo=True)
        pd.testing.assert_frame_equal(study.pending(), sheet)
        study.tell(sheet.assign(value=sheet.ticket % 3))
        return study.report(), pd.concat([sheet, study.ask(99)]).iloc[:, 1].sort_values().tolist()

    assert run("a", True) == run("b", False)


def test_a_history_starts_a_new_study_with_its_failures():
    old = bfw.Study.optimize("a", SPACE, seed=0)
    old.tell(old.ask(3).assign(value=[1, "failed", 2]))
    assert bfw.Study.optimize("b", SPACE, data=old.history()).history().status.tolist() == [
        "told",
        "failed",
        "told",
    ]


def test_a_discard_cannot_be_undone_once_its_place_is_taken():
    sample = bfw.Study.sample("a", FRAME[:4], id="firm")
    search = bfw.Study.optimize("b", SPACE, budget=4)
    for study, cause in ((sample, "drawn again as 5"), (search, "no room")):
        study.discard(study.ask(4).ticket[0])
        study.ask()
        with pytest.raises(ValueError, match=cause):
            study.discard(1, undo=True)
        with pytest.raises(ValueError, match="not discarded"):
            study.discard(2, undo=True)
        assert study.pending().ticket.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: bfw.Study.open("s"), ValueError, "no study"),
        (lambda: bfw.Study.optimize("s", bfw.Simplex(3)), TypeError, "Space"),
        (lambda: bfw.Study.optimize("s", SPACE, budget=0), ValueError, "budget"),
        (
            lambda: bfw.Study.optimize("s", bfw.Space({"a": bfw.Choice(["2", 2])})),
            ValueError,
            "option",
        ),
        (lambda: bfw.Study.sample("s", FRAME.to_numpy(), id="firm"), TypeError, "DataFrame"),
        (lambda: bfw.Study.sample("s", FRAME, id="region"), ValueError, "also in row"),
        (lambda: bfw.Study.sample("s", FRAME, id="firm", size="turnover"), ValueError, "budget"),
    ],
)
def test_a_bad_start_leaves_no_file(make, error, cause):
    with pytest.raises(error, match=cause):
        make()
    assert not list(Path().iterdir())


def test_a_notebook_gets_tables_in_which_names_stay_text():
    space = bfw.Space({"<b>x</b>": bfw.Range(0, 1)})
    shown = [
        bfw.Study.optimize("a", space),
        bfw.Study.sample("b", FRAME, id="firm", outcomes="<b>x</b>"),
        bfw.minimize(lambda x: x["<b>x</b>"], space, budget=9),
        bfw.stratified_estimate([1, 3], ["<b>x</b>"] * 2, {"<b>x</b>": 9}),
    ]
    for html in (x._repr_html_() for x in shown):
        assert "<td>&lt;b&gt;x&lt;/b&gt;</td>" in html
