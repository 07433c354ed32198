"""Estimates and standard errors against R's survey 4.1.1, by the calls that the manual gives."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditfw as bfw

K = np.arange(3000)
FIRMS = pd.DataFrame({"staff": np.ceil(4000 / (K + 8) * (2 + np.sin(K))), "region": K * K % 3})
SALES = FIRMS.staff * (9 + 4 * np.sin(K * K)) + 3 * np.cos(K)
TRUTH = pd.DataFrame({"sales": SALES, "exports": SALES * np.sin(7 * K) ** 2})
FIRMS["last"] = (SALES * (1 + np.cos(K * K) / 8)).where(K % 9 > 0)
DESIGNS = {
    "at random": {},
    "strata": {"strata": "region"},
    "calibrated": {"strata": "region", "size": "staff", "predict": "last"},
}
# The total of sales, the ratio of exports to it, and its median, each with its standard error.
ANSWERS = {
    "at random": [
        1601011.5005,
        187859.4429,
        0.47678533297,
        0.03715682099,
        84.125021642,
        7.982842165,
    ],
    "strata": [1600922.5244, 188089.7633, 0.47682439784, 0.03717986881, 85.424765155, 8.203925383],
    "calibrated": [
        447855.820524,
        2281.091718,
        0.49452728482,
        0.01298535873,
        52.830629582,
        2.182666438,
    ],
}


APISTRAT = {  # a quantile of api00, its interval and its standard error
    0.25: (565, 535, 597, 15.71945113),
    0.5: (668, 642, 694, 13.18405579),
    0.9: (836, 806, 865, 14.95883253),
}


def fixed(design):
    """The units are given, so no seed matters."""
    sampler = bfw.StratifiedSampler.from_frame(FIRMS, budget=240, **DESIGNS[design])
    units = K[(K < 60) | (K % 11 == 0) | ((K < 400) & (K % 4 == 0))]
    sampler.add(units, TRUTH.loc[units], random=True)
    return sampler


@pytest.mark.parametrize("design", DESIGNS)
def test_our_figures_are_those_that_r_gave(design):
    sampler = fixed(design)
    mean, ratio = sampler.estimate(), sampler.estimate(ratio=("exports", "sales"))
    median = sampler.estimate(quantile=0.5)
    ours = [mean.total, mean.std_error * K.size, ratio.mean, ratio.std_error]
    assert [*ours, median.mean, median.std_error] == pytest.approx(ANSWERS[design], rel=1e-6)


def by_r(design):
    manual = (Path(__file__).parents[2] / "docs/sampling/reference/r.md").read_text()
    calls, questions = re.search(r"```r\n(.*)\n\n(.*?)\n```", manual, re.DOTALL).groups()
    fixed(design).to_frame().to_csv("rows.csv")
    shown = (
        f"x <- {call}; cat(format(c(coef(x), SE(x)), digits = 10), '')"
        for call in questions.splitlines()
    )
    Path("check.R").write_text("\n".join([calls, *shown]))
    return [*map(float, subprocess.check_output(["Rscript", "check.R"]).split())]


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("design", DESIGNS)
def test_the_manuals_calls_still_give_them(design):
    if subprocess.run(["Rscript", "-e", "library(survey)"], capture_output=True).returncode:
        pytest.skip("R lacks the package survey")
    assert by_r(design) == pytest.approx(ANSWERS[design], rel=1e-6)


def test_the_quantiles_of_apistrat(data):
    schools, sizes = pd.read_csv(data / "strata/apistrat.csv"), {"E": 4421, "H": 755, "M": 1018}
    for p, (value, low, high, error) in APISTRAT.items():
        found = bfw.stratified_estimate(schools.api00, schools.stype, sizes, quantile=p)
        assert (found.mean, found.std_error) == pytest.approx((value, error), rel=1e-6)
        assert found.interval == pytest.approx((low, high), abs=0.2 * (high - low))
