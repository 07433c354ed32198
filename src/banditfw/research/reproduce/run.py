"""Run experiments by name, and write their files."""

from collections.abc import Callable, Iterator
from pathlib import Path

from banditfw._core.files import Output, claim, holding, writing
from banditfw.reports.drawing import PICTURE, figure_file
from banditfw.research.reproduce import estimates, figure1, slides, theorems
from banditfw.research.reproduce.experiment import Effort, Reproduction

EXPERIMENTS: dict[str, Callable[[Effort], Reproduction]] = {
    "figure1": figure1.as_printed,
    "figure1-regret": figure1.as_regret,
    "well-posed": figure1.well_posed,
    "large-matrix": figure1.against_time,
    "regret-rates": theorems.regret_rates,
    "quantiles": theorems.quantiles,
    "estimates": estimates.two_estimates,
    "ucb-rates": slides.ucb_rates,
    "three-phases": slides.three_phases,
}
_TABLE = Output("a table of reproduce", holding(b"panel"))
_SUMMARY = Output("a summary of reproduce", holding(b"# claims and measurements"))


def claim_files(names: list[str], out: Path) -> None:
    """Find a file that is in the way before the experiments run, rather than after."""
    claim(out / "summary.md", _SUMMARY)
    for name in names:
        claim(out / f"{name}.csv", _TABLE), claim(out / f"{name}.png", PICTURE)


def run_experiment(name: str, effort: Effort, out: Path) -> Reproduction:
    findings = EXPERIMENTS[name](effort)
    with writing(out / f"{name}.csv", _TABLE) as draft:
        findings.table.to_csv(draft, index=False)
    panels = findings.table.groupby("panel", sort=False)
    with figure_file(out / f"{name}.png", len(panels)) as axes:
        for ax, (title, rows) in zip(axes, panels, strict=True):
            findings.draw(ax, rows)
            ax.set_title(title)
    return findings


def write_summary(found: dict[str, Reproduction], effort: Effort, path: Path) -> None:
    lines = ["# Claims and measurements", ""]
    if effort.quick:
        lines += ["This is a quick run, with few seeds and short horizons.", ""]
    for name, findings in found.items():
        lines += _section(name, findings)
    with writing(path, _SUMMARY) as draft:
        draft.write_text("\n".join(lines), encoding="utf-8")


def _section(name: str, findings: Reproduction) -> Iterator[str]:
    yield from (f"## {name}", "", findings.setting, "", f"![{name}]({name}.png)", "")
    yield from ("| Claim | Measured | Verdict |", "|---|---|---|")
    for statement, measured, holds, why_not, is_tie in findings.claims:
        verdict = "reproduced" if holds else f"**not reproduced.** {why_not}"
        if is_tie:
            verdict = "**a tie.** The difference lies within the seeds' spread."
        yield f"| {statement} | {measured} | {verdict} |"
    yield ""
