"""The HTML reports: their figures against the truth, and their pages in a browser."""

import html
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studying import REGISTER, Desk, cream, paint

import banditfw as bfw
from banditfw.search.problem.goals import Goal
from banditfw.search.recommend.explanation import Diagnosis, Explanation

ODD = ["<b>x</b>", "$a_1$", "{{7*7}}"]
WORTH = np.array([3.0, 2, 1, 0.1])


def words(path):
    body = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", Path(path).read_text())
    return " ".join(html.unescape(body).split())


def budget(*totals):
    """A concave return on four channels, of which the first is capped."""
    variables = {name: bfw.Range(0, 30 if name == "a" else 100) for name in "abcd"}
    optimizer = bfw.Optimizer(
        bfw.Space(variables, constraints=["a + b + c + d == 100"]), maximize=True, seed=0
    )
    rng = np.random.default_rng(0)
    points = rng.dirichlet(np.ones(4), 150) * rng.choice(totals, (150, 1))
    optimizer.add(points, 20 * np.log1p(points / 20) @ WORTH + rng.normal(0, 0.1, 150))
    campaign = optimizer._campaign
    best = np.array([30.0, 45, 20, 5])
    return optimizer, Explanation(campaign.problem, campaign.posterior(), best, (), 0.95), best


def test_curves_stay_feasible_and_margins_follow_the_true_slopes():
    optimizer, why, best = budget(80, 100, 120)
    slopes = WORTH / (1 + best / 20)
    for j, points, values, _ in why.curves("value", range(4)):
        assert all(
            optimizer._settings["domain"].contains(dict(zip("abcd", x, strict=True)))
            for x in points
        )
        assert np.ptp(points[:, j]) == (30 if j == 0 else 100)
        assert_allclose(values.mean, 20 * np.log1p(points / 20) @ WORTH, atol=4)
    margins = why.marginal_gains(Goal("value"))
    assert [margin.variable for margin in margins] == list(np.argsort(-slopes))
    assert_allclose([margin.added.mean for margin in margins], np.sort(slopes)[::-1], atol=0.12)
    assert list(why.active_bounds()) == [(0, "upper")]
    assert Diagnosis(optimizer._campaign.posterior(), "value").validation(0.95).explained > 0.99


@pytest.mark.parametrize("sign", [1, -1], ids=["maximize", "minimize"])
def test_the_gain_and_one_more_unit_are_the_true_ones(sign):
    """Each is far enough from 0 and from its rivals that a wrong sign, unit or row would show."""
    rng, names, current = np.random.default_rng(0), list("abcd"), np.array([5.0, 5, 30, 60])

    def truth(points):
        return 20 * np.log1p(np.asarray(points) / 20) @ WORTH

    past = pd.DataFrame(rng.dirichlet(np.ones(4), 200) * rng.choice([80, 100, 120], (200, 1)))
    past = past.set_axis(names, axis=1).assign(value=sign * truth(past) + rng.normal(0, 0.1, 200))
    space = bfw.Space({name: bfw.Range(0, 30 if name == "a" else 100) for name in names})
    options = {"x0": current, "total": 100, "maximize": sign > 0, "seed": 0}
    study = bfw.Study.optimize("s", space, data=past, **options)
    found = study.report()
    best = np.array(list(found["recommended"].values()))
    assert found["gain"] == pytest.approx(truth(best) - truth(current), rel=0.05)
    assert found["expected"]["value"]["mean"] == pytest.approx(sign * truth(best), rel=0.01)

    study.write_report("r.html")
    number = r"(-?[\d.]+) \(\S+ to \S+\)"
    table = words("r.html").partition("the total growing")[2]
    shown = {x[0]: x[1:] for x in re.findall(rf"\b([abcd]) {number} {number}", table)}
    slopes = WORTH / (1 + best / 20)
    assert_allclose([float(shown[name][1]) for name in names], slopes, atol=0.15)
    making_way = slopes[0] - np.average(slopes[1:], weights=best[1:])
    assert float(shown["a"][0]) == pytest.approx(making_way, abs=0.15)


def test_one_total_says_nothing_of_a_larger_one():
    assert [margin.added for margin in budget(100)[1].marginal_gains(Goal("value"))] == [None] * 4


def experiment(cli):
    Desk(cli, "experiment").recipe()
    study = bfw.Study.open("experiment")
    while len(sheet := study.ask(6)):
        study.tell(cream(sheet))
    return study


def paints(cli, name, *flags):
    Desk(cli, name).paints("--budget", 18, *flags)
    study = bfw.Study.open(name)
    while len(sheet := study.ask(6)):
        study.tell(paint(sheet).assign(**{x: sheet.oven / 9 for x in sheet if x == ODD[0]}))
    return study


def test_goals_that_do_not_conflict_are_reported_without_a_trade_off():
    space = bfw.Space({"a": bfw.Range(0, 1)})
    past = pd.DataFrame({"a": [0, 0.5, 1] * 4, "haze": np.repeat([4, 5, 6, 7], 3)})
    goals = ["minimize haze", "minimize a"]
    bfw.Study.optimize("s", space, goals=goals, x0={"a": 1}, data=past).write_report("r.html")
    text = words("r.html")
    assert "The goals show no trade-off so far" in text
    assert "It is about level with the current one in haze" in text
    assert "It will lower a by 1 against" in text


def test_the_report_of_several_goals(cli):
    study = paints(cli, "paint")
    study.write_report("r.html", weights={"gloss": 3})
    text, found = words("r.html"), study.report(weights={"gloss": 3})
    assert re.findall(r"How (\w+) responds", text) == ["gloss", "viscosity"]  # cost is a formula
    assert re.findall(r"The map of (\w+)", text) == ["gloss", "viscosity"]
    assert Path("r.html").read_text().count('alt="The trade-off of') == 3
    table = text.partition("best trade-offs")[2]
    resins = (f"{found['front'][row]['resin']:g}" for row in found["choices"].values())
    assert table.startswith(f" choice {' '.join(found['choices'])} gloss")
    assert f"resin {' '.join(resins)} pigment" in table


def survey(n_strata=3, waves=4):
    names = [f"{ODD[k % 3]} {'long name ' * 9 * (n_strata > 3)}{k}" for k in range(n_strata)]
    frame = pd.DataFrame({"id": range(4000), ODD[0]: np.resize(names, 4000)})
    study = bfw.Study.sample(
        f"survey{n_strata}", frame, id="id", strata=ODD[0], outcomes=ODD[1:], seed=0
    )
    for _ in range(waves):
        sheet = study.ask(50 * (1 + n_strata // 50))
        told = sheet.assign(**{ODD[1]: np.sin(sheet.id), ODD[2]: sheet.id % 2}).astype(object)
        told.loc[::25, ODD[1:]] = "missing"
        study.tell(told)
    return study


def audit():
    study = bfw.Study.sample(
        "audit", REGISTER.rename_axis("id"), id="id", audit="value", budget=60, seed=7
    )
    sheet = study.ask(60)
    study.tell(sheet.assign(value=sheet["value (frame)"] / 2 * (sheet.ticket % 20 == 0)))
    return study


def test_the_report_of_an_experiment(cli):
    found = experiment(cli).report()
    assert cli("report", "experiment", "--out", "r.html")[0] == 0
    text = words("r.html")
    gain = float(re.search(r"expected to gain ([\d.]+)", text)[1])
    # A narrow interval takes more than three digits.
    assert gain in {float(f"{found['gain']:.{n}g}") for n in (3, 4, 5)}
    assert f"water 70 {found['recommended']['water']:g} 40 to 80" in text
    assert "The limit viscosity <= 5000 shuts out" in text
    assert "The model predicts well" in text
    slopes = re.findall(r"(-?[\d.]+) \(\S+ to \S+\)", text.partition("the others making way")[2])
    assert 0 < max(abs(float(slope)) for slope in slopes) < 1  # the truth is under 0.4
    sizes = [*found["effects"].values(), *found["effects_on_limits"]["viscosity"].values()]
    n_curves = sum(effect["matters"] != "no" for effect in sizes)
    assert Path("r.html").read_text().count("<figure>") == n_curves < 2 * 6


def test_the_report_of_noise_says_not_to_trust_the_model():
    study = bfw.Study.optimize("s", bfw.Space({name: bfw.Range(0, 1) for name in ODD}), seed=0)
    study.tell(study.ask(30).assign(value=np.random.default_rng(0).normal(size=30)))
    study.write_report("r.html")
    assert "hardly predicts" in words("r.html")
    assert all(name in words("r.html") for name in ODD)


def test_a_current_setting_that_breaks_a_limit_is_not_called_better(cli):
    space = bfw.Space({"a": bfw.Range(0, 10)})
    study = bfw.Study.optimize("s", space, x0={"a": 9}, maximize=True, limits="cost <= 5", seed=0)
    sheet = study.ask(12)
    study.tell(sheet.assign(value=sheet.a, cost=sheet.a))
    printed = cli("report", "s", "--out", "r.html")[1]
    assert all("but the current one breaks cost <= 5" in x for x in (printed, words("r.html")))


def test_the_draws_that_the_report_asks_for_give_that_precision():
    study = survey()
    study.write_report("r.html", half_width=0.04, by=ODD[0])
    text = words("r.html")
    assert all(name in text for name in ODD)
    assert "8 of the 200 units that were tried gave no value" in text
    sheet = study.ask(int(re.search(r"± 0.04 about ([\d,]+)", text)[1].replace(",", "")))
    study.tell(sheet.assign(**{ODD[1]: np.sin(sheet.id), ODD[2]: 0}))
    assert np.ptp(study.report()["interval"]) / 2 == pytest.approx(0.04, rel=0.1)


def test_the_report_of_an_audit():
    study = audit()
    study.write_report("r.html", tolerable="1%")
    text, found = words("r.html"), study.report()
    assert f"at most {found['upper_bound']:,.2f}" in text
    assert "exceeds the tolerable" in text
    assert text.count("50.0%") == found["errors"] == 3
    assert "--budget 60 --seed 7" in text


def test_a_report_overwrites_no_study_and_needs_no_results(cli, refused):
    frame = REGISTER.rename_axis("id")
    for study, sentence in (
        (
            bfw.Study.optimize("a.html", bfw.Space({"a": bfw.Range(0, 1)})),
            "nothing to recommend yet",
        ),
        (bfw.Study.sample("b", frame, id="id"), "no estimate yet"),
        (bfw.Study.sample("c", frame, id="id", audit="value", budget=9), "still to examine: 9"),
    ):
        study.write_report("r.html")
        assert sentence in words("r.html")
    assert "overwritten" in refused("report", "a.html", "--out", "a.html")
    assert ".html" in refused("report", "b", "--out", "r.csv")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("no Chromium is installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def split_test():
    study = bfw.Study.split("split", ["control", *ODD])
    for day in range(1, 6):
        sheet = study.ask()
        visitors = (9000 * sheet.share).round()
        study.tell(
            sheet.assign(visitors=visitors, mean=day + sheet.index / 9, sd=5),
            date=f"2027-01-0{day}",
        )
    return study


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_browser_loads_each_report_alone_and_without_error(cli, browser):
    searches = experiment(cli), paints(cli, "paint", "--goal", f"minimize `{ODD[0]}`")
    for number, study in enumerate([*searches, survey(), survey(200), audit(), split_test()]):
        study.write_report(path := Path(f"{number}.html").resolve())
        for width in (1200, 768, 360):
            page, events = browser.new_page(viewport={"width": width, "height": 800}), []
            for kind in ("console", "pageerror", "request"):
                page.on(
                    kind, lambda event, events=events: events.append(getattr(event, "url", event))
                )
            page.goto(path.as_uri())
            assert [x for x in events if not str(x).startswith("data:")] == [path.as_uri()]
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            boxes = "[...document.querySelectorAll('.table')]"
            assert page.evaluate(f"{boxes}.every(box => box.scrollWidth <= box.clientWidth)")
            assert page.locator("b").count() == 0
            page.close()


@pytest.mark.parametrize(
    ("constraint", "n_gains"), [("a + b <= 10", 2), ("10 >= a + b", 2), ("10 <= a + b", 0)]
)
def test_a_cap_gives_marginal_gains_however_it_is_written(constraint, n_gains):
    space = bfw.Space(dict.fromkeys("ab", bfw.Range(0, 10)), constraints=[constraint])
    optimizer, points = bfw.Optimizer(space), np.random.default_rng(0).uniform(0, 10, (20, 2))
    optimizer.add(points, points @ [1, 2])
    campaign = optimizer._campaign
    why = Explanation(campaign.problem, campaign.posterior(), np.array([4.0, 6]), (), 0.95)
    assert len(why.marginal_gains(Goal("value"))) == n_gains
