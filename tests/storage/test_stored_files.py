"""The second promise: the files in `stored`, one set for each format version, open whole."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from catalogue import answer
from resumable import MAKERS, SAMPLERS, drive, numbers, own_parts, view
from studying import REGISTER, Desk

import banditfw as bfw
from banditfw.storage.checkpoint import schema as checkpoint
from banditfw.storage.study import schema as study
from banditfw.storage.study.migrations import migrate

pytestmark = pytest.mark.fixed_seeds

STORED = Path(__file__).parents[1] / "stored"
# The format version with which each of these got today's method. All other files go on exactly as
# an object that was never saved.
METHOD_SINCE = {
    "completer": 11,
    "factored": 11,
    "factored-entries": 11,
    "linear-bandit": 9,
    **dict.fromkeys(["adaptive", "forward", "gradient", "learner-on-an-oracle"], 11),
    **dict.fromkeys(["noisy-pairs", "one-point", "two-points"], 11),
}


def test_every_version_has_its_files():
    for name, newest in (("checkpoint", checkpoint.VERSION), ("study", study.VERSION)):
        assert all((STORED / f"{name}-{version + 1}").is_dir() for version in range(newest))


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def has_an_older_method(path):
    return int(path.parent.name.split("-")[1]) < METHOD_SINCE.get(path.stem, 0)


def stored(suffix):
    paths = sorted(STORED.glob(f"*/*.{suffix}"))
    return pytest.mark.parametrize("path", paths, ids=name_of)


def pinned(path, what):
    return json.loads(path.with_name(f"{what}.json").read_text())[path.stem.replace("-", " ")]


def assert_no_narrower(ends, then):
    """An interval is worked out anew, and may allow for more than it did."""
    slack = 0.02 * (then[1] - then[0])
    assert ends[0] <= then[0] + slack < then[1] - slack <= ends[1]


@stored("bfw")
def test_a_stored_checkpoint_opens_and_goes_on(path):
    obj = bfw.load(path, **own_parts(MAKERS[path.stem.replace("-", " ")]()))
    found, wanted = view(obj), pinned(path, "expected")
    if isinstance(obj, SAMPLERS):
        assert_no_narrower(found[1:3], wanted[1:3])
        del found[1:3], wanted[1:3]
    assert found == pytest.approx(wanted)
    if isinstance(obj, bfw.Optimizer):
        if obj.result().method != "model":  # which is not stored, and may now prefer another trial
            assert numbers(obj.recommend()) == pytest.approx(pinned(path, "recommended"), abs=1e-9)
        earlier = obj.result().readings
        drive(obj, range(14, 40))
        assert len(obj.result().readings) >= len(earlier) + 24
        np.testing.assert_array_equal(obj.result().readings[: len(earlier)], earlier)
    elif not has_an_older_method(path):
        drive(never_saved := MAKERS[path.stem.replace("-", " ")](), range(14))
        assert drive(obj, range(14, 40)) == pytest.approx(drive(never_saved, range(14, 40)))


@pytest.mark.parametrize(
    "path", sorted(filter(has_an_older_method, STORED.glob("*/*.bfw"))), ids=name_of
)
def test_a_checkpoint_of_an_older_method_goes_on_to_learn(path):
    obj = bfw.load(path, **own_parts(MAKERS[path.stem.replace("-", " ")]()))
    if isinstance(obj, bfw.MatrixCompleter):
        pairs = [(f"u{user}", item) for user in range(7) for item in range(5)]
        ratings = np.add.outer(np.linspace(-0.4, 0.4, 7), np.linspace(-0.3, 0.3, 5)).ravel()
        for _ in range(300):
            obj.partial_fit(pairs, ratings)
        assert obj.predict(pairs) == pytest.approx(ratings, abs=0.05)
        return
    for query in obj.pending:
        obj.discard(query)
    domain = obj.domain
    costs = 2 + np.cos(np.arange(np.prod(domain.shape))).reshape(domain.shape)
    best, worst = (np.sum(costs * np.asarray(domain.lmo(sign * costs))) for sign in (1, -1))
    for _ in range(5000):
        query = obj.ask()
        values = [np.sum(costs * np.asarray(point)) for point in query.points]
        obj.tell(
            query, costs if isinstance(obj._settings.get("feedback"), bfw.Gradient) else values
        )
    assert np.sum(costs * np.asarray(obj.x)) < best + 0.1 * (worst - best)


@stored("study")
def test_a_stored_study_opens_and_goes_on(cli, path):
    desk = Desk(cli, shutil.copy(path, "."))
    for command in ("pending", "export"):
        expected = pd.read_csv(path.with_name(f"{path.stem}-{command}.csv"))
        pd.testing.assert_frame_equal(
            pd.read_csv(io.StringIO(desk(command)))[list(expected)], expected
        )
    assert "999" in [row[1] for row in desk.rows("export", "--history")]
    report, wanted = desk.report(), pinned(path, "reports")
    if report.get("method") == "model" and (then := wanted.pop("recommended", None)):
        trials = pd.read_csv(io.StringIO(desk("export")))[list(then)].to_dict("records")
        assert pytest.approx(then) in trials
    if "interval" in wanted:
        assert_no_narrower(report["interval"], wanted.pop("interval"))
    if "upper_bound" in wanted:
        assert_no_narrower([0, report["upper_bound"]], [0, wanted.pop("upper_bound")])
    assert {key: report[key] for key in wanted} == {k: pytest.approx(x) for k, x in wanted.items()}
    assert Path(path.name).read_bytes() == path.read_bytes()

    header, *rows = desk.rows("pending")
    width = -2 if report["kind"] == "split" else None  # conversions, without a mean and an sd
    for _ in range(2):
        desk.tell([header[:width], *([cell or 1 for cell in row[:width]] for row in rows)])
        header, *rows = desk.rows("ask")
    assert desk.report()["told"] == report["told"] + 2


@pytest.mark.parametrize(
    "name", ["factored-entries", "decayed/nuclear", "decayed/spectrahedron", "completer"]
)
def test_an_old_matrix_goes_on_learning_and_a_decayed_one_is_made_feasible(name):
    obj, rng = bfw.load(STORED / f"checkpoint-10/{name}.bfw"), np.random.default_rng(0)
    factor = np.sin(np.arange(1, 25)[:, None] * [1, 2])
    truth, errors = factor @ factor.T, []
    for _ in range(300):
        rows, columns = seen = tuple(rng.integers(24, size=(2, 60)))
        noise = rng.normal(0, 0.1, 60)
        if name == "completer":
            pairs = [(f"u{row}", column) for row, column in zip(rows, columns, strict=True)]
            misses = obj.predict(pairs) - 3 - truth[seen]
            obj.partial_fit(pairs, 3 + truth[seen] + noise)
        else:
            assert obj.domain.contains(obj.x)
            query = (obj.pending or [obj.ask()])[0]
            misses = query.points[0][seen] - truth[seen]
            obj.tell(query, scipy.sparse.coo_array((misses + noise, seen), shape=(24, 24)))
        errors.append(np.mean(misses**2))
    assert np.mean(errors[:10]) < 1.5 * errors[0] or "decayed" in name
    assert np.mean(errors[-20:]) < (0.02 if "spectrahedron" in name else 0.002)


def test_an_old_learner_with_one_tracker_goes_on_to_the_optimum():
    learner = bfw.load(STORED / "checkpoint-1/gradient.bfw")
    best = np.eye(learner.x.size)[0] * 0.4 + 0.6 / learner.x.size
    for query in learner.pending:
        learner.discard(query)
    for _ in range(3000):
        query = learner.ask()
        learner.tell(query, answer(learner, query, best))
    np.testing.assert_allclose(learner.x, best, atol=0.02)


def test_stored_amendments_batches_and_dates_are_whole():
    optimizer = bfw.load(STORED / "checkpoint-5/amended.bfw")
    history = optimizer.history()[:5]
    assert history["batch"].tolist() == [1, 1, 1, 1, "pilot"]
    assert history["date"].dt.day.dropna().tolist() == [1, 2, 3]
    assert history.loc[0, ["a", "b", "gone", "kind"]].tolist() == [0.2, 0, 0.5, "old"]
    assert optimizer.amend(x0={"kind": "old", "gone": 0.5}) == []
    (amendment,) = bfw.Study.open(STORED / "study-5/amended.study").report()["amendments"]
    assert "Retired 'paddle' as a choice of 'mixer'." in amendment["changes"]


def test_stored_descriptors_labels_and_tolerances_are_whole():
    optimizer = bfw.load(STORED / "checkpoint-11/described.bfw")
    assert optimizer.amend(domain=MAKERS["described"]()._settings["domain"]) == []
    assert optimizer.amend(ingredients=["a", "b"]) == []
    study = bfw.Study.open(shutil.copy(STORED / "study-10/described.study", "."))
    assert study.report()["tolerance"] == 0.5
    assert study.pending()["name"].str.startswith("lot ").all()
    table = pd.DataFrame({"size": [1, 2, 4]}, ["x", "y", "z"])
    assert study.amend(descriptors={"kind": table}, ingredients=["a", "b"]) == []


def test_stored_contexts_scales_and_confirmation_runs_are_whole():
    optimizer = bfw.load(STORED / "checkpoint-6/in-context.bfw")
    assert optimizer.history()["room"][:6].tolist() == [20, 30] * 3
    assert [row.role for row in optimizer._campaign.trials.confirming] == ["control", "candidate"]
    assert optimizer._settings["domain"]._settings["variables"]["a"].log
    report = bfw.Study.open(STORED / "study-6/context.study").report()
    assert report["context"] == {"room": 25}
    assert report["confirmed"]["pairs"] == 2


def test_stored_goals_formulas_conditions_and_shared_settings_are_whole():
    optimizer = bfw.load(STORED / "checkpoint-7/goals.bfw")
    np.testing.assert_array_equal(optimizer.history()["size"][:4], [1, 1.1, np.nan, 0.9])
    front = optimizer.front()
    assert len(front) > 1
    assert front["twice"].tolist() == pytest.approx((2 * front["a"]).tolist())
    batch = pd.DataFrame([dict(trial.x) for trial in optimizer.ask_many(4, where="b >= 0.6")])
    assert batch["b"].nunique() == 1
    assert batch["a"].max() <= 0.5
    report = bfw.Study.open(STORED / "study-7/goals.study").report()
    assert [goal["outcome"] for goal in report["goals"]] == ["gloss", "cost", "viscosity"]


def test_an_old_audit_has_its_ledger_as_numbers_and_takes_a_second_stage():
    old = bfw.Study.open(shutil.copy(STORED / "study-3/audit.study", "."))
    new = bfw.Study.sample("new", REGISTER[:90].rename_axis("id"), id="id", audit="value", budget=9)
    assert old.report()["fingerprint"] == new.report()["fingerprint"]
    old.amend(budget=70)
    assert len(old.ask(999)) == 70 - 31


def test_an_old_study_knows_that_its_budget_was_raised():
    with closing(sqlite3.connect(shutil.copy(STORED / "study-5/numbered.study", "."))) as db:
        (before,) = db.execute("SELECT json_extract(problem, '$.budget') FROM revisions").fetchone()
        db.execute("UPDATE revisions SET last_entry = 1")
        migrate(db, 5)
        assert study.read_setup(db)["plan"]["earlier budgets"] == [before]


def test_stored_added_results_gaps_and_budgets_are_whole():
    sampler = bfw.load(STORED / "checkpoint-8/with-added.bfw")
    assert sampler._plan[-4:] == (70, [30], 6, 4)
    assert sampler.to_frame().weight[:4].tolist() == [1] * 4
    report = bfw.Study.open(STORED / "study-8/added.study").report(outcome="b")
    assert (report["added"], sum(x["missing"] for x in report["strata"])) == (12, 2)
    report = bfw.Study.open(STORED / "study-8/extended.study").report()
    assert (report["extensions"], report["within_tolerable"]) == (1, False)


def test_stored_notes_sheets_and_retired_past_options_are_whole():
    search = bfw.Study.open(shutil.copy(STORED / "study-9/noted.study", "."))
    assert "on order" in search.history(entries=True)["details"].dropna().sum()
    assert search.history()["mixer"][1] == "whisk"
    again = pd.DataFrame({"dose": [100], "mixer": "paddle", "value": 5})
    with pytest.warns(UserWarning, match="told like this before"):
        assert search.tell(again, new_runs=True).repeated == 1
    assert len(bfw.Study.open(STORED / "study-9/cased.study").report(by="city")["groups"]) == 3


def test_an_old_study_knows_on_which_sheet_its_past_results_came():
    search = bfw.Study.open(shutil.copy(STORED / "study-5/amended.study", "."))
    past = search.history().query("batch.isna() and `asked water`.isna()").drop(columns="ticket")
    with pytest.warns(UserWarning, match="taken for a copy from"):
        assert search.tell(past).repeated == len(past) > 2


def test_an_old_studys_sheet_has_the_mark_that_the_study_then_takes(cli):
    desk = Desk(cli, shutil.copy(STORED / "study-8/added.study", "."))
    sheet = pd.read_csv(io.StringIO(desk("pending")))
    sheet.fillna(1).to_csv("sheet.csv", index=False)
    assert "Told 1 result" in desk("tell", "sheet.csv")
    assert desk("ask").endswith(f",{sheet['study'][0]}\n")


def test_a_bandit_on_two_way_streets_goes_on_where_ties_are_broken_otherwise(monkeypatch):
    learner = drive_to(MAKERS["two way"](), 20)
    bfw.save(learner, "saved.bfw")
    town, lmo = learner.domain, bfw.PathPolytope.lmo
    assert (lmo(town, 1 + town.center / 100) != town.center).any()
    with monkeypatch.context() as patch:
        patch.setattr(bfw.PathPolytope, "lmo", lambda own, x: lmo(own, x + town.center / 100))
        loaded = bfw.load("saved.bfw")
    np.testing.assert_array_equal(
        drive_to(loaded, 9).ask().points, drive_to(learner, 9).ask().points
    )


def drive_to(learner, n):
    for _ in range(n):
        query = learner.ask()
        learner.tell(query, query.points[0] @ np.arange(1, 1 + query.points.size))
    return learner


def test_an_old_allocator_keeps_its_intervals_and_compares_only_new_draws():
    allocator = bfw.load(STORED / "checkpoint-10/measured-noise.bfw")
    for draw in allocator.pending:
        allocator.discard(draw)
    assert allocator._waves.closed([]).cells.n.sum() == allocator.counts.sum()
    assert allocator.estimate(bounds=(0, 1)).could_be_best.all()


def test_an_old_sampler_says_that_it_kept_no_units():
    sampler = bfw.load(STORED / "checkpoint-1/frame.bfw")
    with pytest.raises(ValueError, match="did not keep"):
        sampler.to_frame()


def test_a_refused_command_does_not_even_migrate(refused):
    path = Path(shutil.copy(STORED / "study-1/optimize.study", "."))
    assert "no setting meets" in refused("ask", path, "--total", 999)
    assert path.read_bytes() == (STORED / "study-1/optimize.study").read_bytes()
