"""What the report of an audit shows."""

from typing import Any

from banditfw.studies.audit import AuditStudy
from banditfw.studies.report import charts


def content(study: AuditStudy, found: dict[str, Any]) -> dict[str, Any]:
    design = study.setup["audit"]
    n_sampled = found["budget"] - design["whole"]
    return {
        "chart_address": charts.bound(found["total"], found["upper_bound"], found["tolerable"]),
        "misstated": study.misstated(),
        "left": found["budget"] - found["told"] - found["missing"],
        "id_column": study.setup["id_column"],
        "book_column": study.setup["book_column"],
        "n_whole": design["whole"],
        "n_sampled": n_sampled,
        "sampling_interval": design["rest's book"] / n_sampled if n_sampled else None,
    }
