"""Fill the templates. They escape every text, and a chart is an image, so nothing in it runs."""

import datetime
import re
from typing import Any

import jinja2

import banditfw
from banditfw._core import checks
from banditfw._core.display import figure, figures, span
from banditfw.studies.audit import AuditStudy
from banditfw.studies.conduct import OpenStudy, Question, make_round
from banditfw.studies.optimize import OptimizeStudy
from banditfw.studies.report import audit, experiment, sample
from banditfw.studies.sample import SampleStudy

DIGITS = 3  # at least; more where an interval is narrow


def render(
    study: OpenStudy,
    name: str,
    half_width: float | None,
    *,
    level: float = 0.95,
    where: Any = (),
    total: float | None = None,
    max_change: Any = None,
    **asked: Any,
) -> str:
    for unknown in asked.keys() - set(Question._fields):
        raise TypeError(f"write_report takes no keyword {unknown!r}")
    round, question = make_round(where, total, max_change), Question(**asked)
    found = study.findings(level, round, question)
    if isinstance(study, SampleStudy):
        wanted = None if half_width is None else checks.positive("--half-width", half_width)
        template, content = "sample", sample.content(study, found, question, wanted)
    elif half_width is not None:
        raise ValueError("--half-width is for a sample that is no audit")
    elif isinstance(study, AuditStudy):
        template, content = "audit", audit.content(study, found)
    else:
        assert isinstance(study, OptimizeStudy)
        template, content = "experiment", experiment.content(study, found, round)
    page = _environment().get_template(f"{template}.html")
    today, confidence = datetime.date.today(), f"{100 * found['level']:g}%"
    return page.render(found | content, name=name, today=today, confidence=confidence)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = banditfw.__version__
    environment.filters.update(
        exact=lambda value: figure(value, digits=6),
        figure=lambda value, near=(): _grouped(figure(value, *(near or ()), digits=DIGITS)),
        figures=figures,
        money=lambda value: f"{value:,.2f}",
        span=lambda ends: _grouped(span(ends, digits=DIGITS)) if ends else "",
    )
    return environment


def _grouped(figures: str) -> str:
    return re.sub(r"(?<![.\d])\d{5,}", lambda digits: f"{int(digits[0]):,}", figures)
