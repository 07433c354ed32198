"""`python -m benchmarks.pictures` draws each benchmark page's picture from its own table."""

import itertools
from pathlib import Path

from matplotlib.figure import Figure

from banditfw.reports.drawing import COLOURS

DOCS = Path(__file__).parents[1] / "docs"
# For each page: how its table begins, the columns to draw, the axis and its scale.
PICTURES = {
    "search": (
        "| Laboratory job | Ours",
        ["Ours", "BoTorch", "TPE", "Random"],
        "distance from the best setting, where 1 is a typical setting",
        "linear",
    ),
    "black-box": (
        "| Score at 20d",
        ["Ours", "COBYQA", "SLSQP", "pycma", "Optuna", "SPSA"],
        "share of the excess loss that is left",
        "log",
    ),
    "sampling": (
        "| Outcome, given",
        ["Ours", "Regression", "PPI++"],
        "squared error, where 1 is that of a simple random sample",
        "log",
    ),
    "online": ("| Streams with", ["the learner", "SGD", "ALS at the end"], "squared error", "log"),
    "ratings": ("| RMSE", ["`fit`", "Surprise's SVD", "Offsets"], "held-out RMSE", "linear"),
}


def table(page, beginning):
    text = (DOCS / "benchmarks" / f"{page}.md").read_text(encoding="utf-8")
    lines = itertools.takewhile(bool, text[text.index(beginning) :].splitlines())
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows if row[0] != "**mean**"]


def number(cell):
    return float(cell.split()[0].rstrip("*"))


def label(row):
    return next(iter(row.values())).replace("`", "")


def draw(page, beginning, columns, axis, scale):
    rows = table(page, beginning)[::-1]
    figure = Figure(figsize=(8, 1.3 + 0.3 * len(rows)), layout="constrained")
    ax = figure.add_subplot(xscale=scale, xlabel=f"{axis} (lower is better)", ymargin=0.1)
    for k, (name, colour, marker) in enumerate(zip(columns, COLOURS, "oxs^+d", strict=False)):
        values = [number(row[name]) for row in rows]
        style = {"ms": 6, "mfc": "none", "label": name} if k else {"ms": 9, "label": "banditfw"}
        ax.plot(values, list(map(label, rows)), marker, color=colour, **style)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(columns), frameon=False)
    figure.savefig(DOCS / "images" / f"bench-{page}.png", dpi=100)


if __name__ == "__main__":
    for page, picture in PICTURES.items():
        draw(page, *picture)
