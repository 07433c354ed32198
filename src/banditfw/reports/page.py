"""Fill the templates. They escape every text, and a chart is an image, so nothing in it runs."""

import datetime
import re
from typing import Any

import jinja2

import banditfw
from banditfw._core.messages import figure, figures, span
from banditfw.reports.summary import DIGITS, Findings


def render(name: str, found: Findings, details: dict[str, Any]) -> str:
    page = _environment().get_template(f"{found.template}.html")
    today = datetime.date.today()
    return page.render(details, name=name, found=found, summary=found.summary(), today=today)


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
        figure=lambda value, near=(): _grouped(figure(value, *(near or ()), digits=DIGITS)),
        figures=figures,
        span=lambda ends: _grouped(span(ends, digits=DIGITS)) if ends else "",
    )
    return environment


def _grouped(figures: str) -> str:
    return re.sub(r"(?<![.\d])\d{5,}", lambda digits: f"{int(digits[0]):,}", figures)
