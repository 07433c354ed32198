"""The evaluator's, the statistician's and the auditor's jobs from the shell."""

import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studying import REGISTER, Desk

import banditfw as bfw
from benchmarks import sample_jobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LABELS = (
    pd.DataFrame({"a": REGISTER.big ^ (REGISTER.index % 9 == 0), "b": REGISTER.index % 10 == 0}) * 1
)


def asked(desk, n=999, *options):
    return pd.read_csv(io.StringIO(desk("ask", "-n", n, *options)))


def tell(desk, sheet, *options):
    sheet.to_csv("sheet.csv", index=False)
    return desk("tell", "sheet.csv", *options)


def report(desk, *options):
    def refuse(constant):
        raise ValueError(f"JSON has no {constant}")

    return json.loads(desk("report", "--json", *options), parse_constant=refuse)


def labelled(sheet):
    return sheet.assign(**LABELS.loc[sheet.id].reset_index(drop=True))


@pytest.mark.parametrize("random", [False, True])
def test_an_evaluators_study_is_the_librarys(cli, random):
    LABELS[::-1].mask(pd.Series(LABELS.index % 7 > 0), axis=0).to_csv("had.csv", index_label="ID")
    design = "--predict", "guess", "--outcomes", "a,b", "--bounds", "0,1", "--budget", 60
    desk = Desk(cli).register(*design, "--data", "had.csv", *["--random"] * random)
    sampler = bfw.StratifiedSampler.from_frame(
        REGISTER, predict="guess", bounds=(0, 1), budget=60, seed=3
    )
    sampler.add(range(399, -1, -7), LABELS[::-7], random=random)
    for budget in (60, 100):
        desk("amend", "--budget", budget)
        sampler.amend(budget=budget)
        sheet, draws = asked(desk), sampler.ask_many(999)
        assert sheet[["ticket", "id"]].to_numpy().tolist() == [[x.id, x.unit] for x in draws]
        tell(desk, labelled(sheet))
        for draw in draws:
            sampler.tell(draw, LABELS.loc[draw.unit])
    found, wanted = (
        report(desk, "--difference", "a,b", "--anytime"),
        sampler.estimate(difference=("a", "b"), anytime=True),
    )
    assert (found["interval"], found["verdict"]) == (pytest.approx(wanted.interval), wanted.verdict)
    assert (found["told"], found["added"]) == (100, 58)
    ranking = pd.DataFrame(report(desk, "--rank", "--minimize")["ranking"]).set_index("outcome")
    pd.testing.assert_frame_equal(ranking, sampler.rank(maximize=False))
    found = report(desk, "--classifier", "BIG", "--by", "region", "--out", "scores.html")
    for part, where in ((found, None), (found["groups"][0], REGISTER.region == "=large")):
        scores = pd.DataFrame(part["scores"]).set_index("score").astype(float)
        pd.testing.assert_frame_equal(scores, sampler.scores("big", where=where))
    assert "total" not in desk("report") + desk("report", "--difference", "a,b", "--by", "region")
    assert "guess 3" in desk("report")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("id,a,b\n1,0,1\n999,1,1", "row 3: the frame has no id '999'"),
        ("id,a,b\n1,0,1\n01,1,1", "row 3: id '01' is also in row 2"),
        ("id,a,b\n1,0,", "row 2: 'b' has no value"),
        ("id,a,b\n1,0,7", "row 2: b 7 is outside the bounds"),
        ("id,a,b\n1,,", "has no value under 'a'"),
        ("name,a,b\n1,0,1", "no column 'id'"),
    ],
)
def test_bad_existing_results_make_no_study(refused, rows, cause):
    REGISTER.to_csv("frame.csv", index_label="id")
    Path("had.csv").write_text(rows)
    design = "--id", "id", "--outcomes", "a,b", "--bounds", "0,1", "--data", "had.csv"
    assert cause in refused("new", "sample", "study", "--frame", "frame.csv", *design)
    assert not Path("study").exists()


def test_an_outcome_may_go_unanswered_and_come_later(cli):
    desk = Desk(cli).register("--outcomes", "sales,exporter")
    sheet = asked(desk, 40).assign(sales=lambda x: 100 + x.id, exporter=lambda x: x.id % 2)
    gappy = sheet.astype(object)
    gappy.loc[0, "sales"], gappy.loc[1, "sales"], gappy.loc[2, "exporter"] = "missing", None, None
    assert "Told 40 results" in tell(desk, gappy)
    found = report(desk, "--outcome", "exporter", "--bounds", "0,1")
    assert found["mean"] == pytest.approx(sheet.exporter.drop(2).mean())
    assert found["outcomes"]["sales"]["mean"] == pytest.approx(sheet.sales[2:].mean())
    assert "2 that answered left out sales" in desk("report")
    assert "40 already told" in tell(desk, gappy)
    assert "2 completed" in tell(desk, sheet[:2].assign(exporter=None))
    assert report(desk)["mean"] == pytest.approx(sheet.sales.mean())
    assert pd.read_csv(io.StringIO(desk("export"))).exporter.isna().tolist()[:4] == [0, 0, 1, 0]


@pytest.mark.parametrize("saving", [{}, {"sep": ";", "decimal": ","}])
def test_a_survey_shows_who_answered_and_is_adjusted(cli, saving):
    frame = sample_jobs.reluctant(sample_jobs.firms()).assign(staff=lambda x: x.staff / 4)
    frame[["region", "staff"]].to_csv("frame.csv", index_label="id", **saving)
    desk = Desk(cli)
    desk("new sample", "--frame", "frame.csv", "--id", "id", "--strata", "region", "--seed", 3)
    sampler = bfw.StratifiedSampler.from_frame(frame[["region", "staff"]], strata="region", seed=3)
    sheet, rng = asked(desk, 900), np.random.default_rng(0)
    answered = rng.random(900) < frame.answers[sheet.id].to_numpy()
    tell(desk, sheet.assign(value=np.where(answered, frame.y[sheet.id].astype(str), "missing")))
    for draw, has_value in zip(sampler.ask_many(900), answered, strict=True):
        sampler.tell(draw, frame.y[draw.unit]) if has_value else sampler.discard(draw, missing=True)
    found = report(desk)
    assert [(x["column"], x["differs"]) for x in found["non_response"]] == [
        ("staff", True),
        ("region", False),
    ]
    assert "--adjust staff" in found["warnings"][0]
    assert "those who answered" in desk("report")
    for flags, question in (((), {}), (("--quantile", 0.9), {"quantile": 0.9})):
        found = report(desk, "--adjust", "Staff", "--by", "region", *flags, "--out", "r.html")
        wanted = sampler.estimate(adjust="staff", where=frame.region == "a", **question)
        assert found["groups"][0]["interval"] == pytest.approx(wanted.interval)
    assert report(desk, "--quantile", 0.9999, "--out", "r.html")["interval"][1] is None


def test_strata_are_named_in_the_users_terms(cli):
    assert "size from " in Desk(cli).sample("--stratify-by", "size")("report")
    assert "region, big" in Desk(cli, "crossed").register("--strata", "region,big")("report")


@pytest.mark.parametrize("heading", ["value", "audited"])
@pytest.mark.parametrize("typed", ["value", "audited"])
def test_an_audit_from_its_size_to_its_second_stage(cli, heading, typed):
    desk = Desk(cli).register(
        "--audit", "value", "--tolerable", "5%", "--expected", "1%", "--outcomes", heading
    )
    sampler = bfw.MonetaryUnitSampler(REGISTER.value, budget=93, seed=3)
    for budget in (93, 200):
        desk("amend", "--budget", budget)
        sampler.amend(budget=budget)
        sheet, draws = asked(desk), sampler.ask_many(999)
        assert sheet.id.tolist() == [draw.unit for draw in draws]
        books = sheet["value (frame)"]
        errors = (books * np.select([sheet.ticket % 25 == 0, sheet.ticket == 40], [1, -0.5])).round(
            2
        )
        filled = sheet.drop(columns=heading).assign(
            **{typed: errors if typed == "value" else books - errors}
        )
        tell(desk, filled[errors == 0])
        while_open = report(desk)["upper_bound"]
        tell(desk, filled)
        for draw, error in zip(draws, errors, strict=True):
            sampler.tell(draw, error)
        found = report(desk)
        bounds = sampler.upper_bound(), sampler.understatement_bound()
        assert (found["upper_bound"], found["understatement_bound"]) == pytest.approx(bounds)
        assert while_open >= found["upper_bound"] * (1 - 1e-12)
    assert (found["extensions"], found["tolerable"]) == (
        1,
        pytest.approx(REGISTER.value.sum() / 20),
    )


def test_an_understated_ledger_does_not_pass(cli):
    desk = Desk(cli).register("--audit", "value", "--budget", 100)
    tell(desk, asked(desk).assign(value=lambda x: -x["value (frame)"] * (x.ticket % 5 == 0)))
    found, text = report(desk, "--tolerable", "5%"), desk("report", "--tolerable", "5%")
    assert found["upper_bound"] < found["tolerable"] < found["understatement"]
    assert (found["within_tolerable"], found["budget_to_pass"]) == (False, None)
    assert "does not pass" in text
    assert "so the understatement may exceed it" in text


def test_two_columns_that_disagree_are_refused(cli, refused):
    sheet = asked(Desk(cli).register("--audit", "value", "--budget", 9))
    sheet.assign(value=1, audited=sheet["value (frame)"] - (sheet.ticket != 3)).to_csv(
        "bad.csv", index=False
    )
    assert "row 4: value is 1 and audited is" in refused("tell", "study", "bad.csv")


def test_the_work_paper_has_every_item_its_notes_and_the_ledgers_fingerprint(cli):
    desk = Desk(cli).register("--audit", "value", "--budget", 40)
    sheet = asked(desk).assign(
        value=lambda x: 2.0 * (x.ticket % 9 == 0), why=lambda x: "<seen> " + x.id.astype(str)
    )
    tell(desk, sheet[:-1])
    found = report(desk, "--out", "paper.html")
    page = Path("paper.html").read_text()
    assert all(f"why: &lt;seen&gt; {id}<" in page for id in sheet.id[:-1])
    assert page.count(">open<") == 1
    lines = "".join(f"{id},{book:.15g}\n" for id, book in REGISTER.value.items())
    assert hashlib.sha256(lines.encode()).hexdigest() in page
    parts = found["build_up"]["overstatement"]
    amounts = [x for name, x in parts.items() if name not in ("level", "items")]
    assert (sum(amounts), min(amounts) >= 0) == (pytest.approx(found["upper_bound"]), True)
