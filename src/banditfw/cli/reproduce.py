"""banditfw reproduce"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from banditfw.cli.options import Workers
from banditfw.cli.terminal import note, say


def reproduce(
    names: Annotated[
        list[str] | None,
        Argument(
            help="figure1, figure1-regret, well-posed, regret-rates, quantiles, ucb-rates or "
            "three-phases. Default: all."
        ),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Few seeds and short horizons.")] = False,
    out: Annotated[Path, Option(help="The folder for the figures, tables and summary.")] = Path(
        "results"
    ),
    workers: Workers = None,
) -> None:
    """Run the two sources' experiments, and set each claim beside what is measured."""
    from banditfw.experiments.reproduce.experiment import Effort
    from banditfw.experiments.reproduce.run import EXPERIMENTS, run_experiment, write_summary

    chosen = list(dict.fromkeys(name.lower() for name in names or EXPERIMENTS))
    for name in chosen:
        if name not in EXPERIMENTS:
            raise ValueError(
                f"there is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}"
            )
    out.mkdir(parents=True, exist_ok=True)
    effort, found = Effort(quick, workers), {}
    for number, name in enumerate(chosen, 1):
        note(f"Running {name} ({number} of {len(chosen)}; a first run compiles)")
        found[name] = run_experiment(name, effort, out)
        write_summary(found, effort, out / "summary.md")
        for claim in found[name].claims:
            say(f"  {'yes' if claim.holds else 'NO '}  {claim.statement}: {claim.measured}")
    say(f"Wrote {out / 'summary.md'}, and a PNG and a CSV for each experiment.")
