"""A study's findings, as a notebook shows them."""

from typing import Any

from banditfw._core.display import figure, notebook_table, span
from banditfw.studies.answers import answers


def summary(name: str, found: dict[str, Any]) -> str:
    statuses = [status for status in ("told", "failed", "missing", "pending") if status in found]
    caption = f"{name}: " + ", ".join(f"{found[status]} {status}" for status in statuses)
    if found["kind"] == "optimize":
        best = found["recommended"] or {}
        rows = [(key, figure(x), figure(best.get(key))) for key, x in found["start"].items()]
        return notebook_table(caption, rows, ["variable", "start", "recommended"])
    if "upper_bound" in found:
        amounts = [
            ("most likely overstatement", found["total"]),
            ("upper bound", found["upper_bound"]),
        ]
        return notebook_table(caption, amounts)
    rows = [
        (what, figure(x["mean"], *x["interval"]), span(x["interval"]))
        if x["interval"]
        else (what, "", "")
        for what, x in answers(found).items()
    ]
    return notebook_table(caption, rows, ["outcome", "mean", "interval"])
