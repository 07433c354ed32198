"""Help that lists the commands by job, and a command's flags by kind of study."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

_JOBS = {
    "Run a study": "new ask tell report predict pending discard amend export",
    "Predict ratings": "complete",
    "Try the papers' learners": "compare reproduce",
}
_ROUND = "where total max-change context weight"
_KINDS = {  # a flag that is not named here is for every kind
    "report": {
        "an optimisation": f"{_ROUND} outcome",
        "a split test": "relative",
        "a sample": "outcome by difference ratio quantile adjust anytime rank maximize classifier "
        "bounds decimal half-width",
        "an audit": "tolerable",
    },
    "ask": {"an optimisation": f"{_ROUND} confirm", "a sample": "show"},
    "amend": {
        "an optimisation": "budget variables fill rename constraint limit drop total ingredient "
        "candidates descriptors outcomes goal formula maximize max-step noise drifting method "
        "column decimal percent sheet encoding keep-totals",
        "a split test": "add retire lower upper",
        "a sample": "budget",
    },
}


class ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, names in _JOBS.items():
            with formatter.section(job):
                commands = ((name, self.commands[name]) for name in names.split())
                formatter.write_dl([(name, x.get_short_help_str(68)) for name, x in commands])


class ByKind(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        if not (kinds := _KINDS.get(str(self.name))):
            return super().format_options(ctx, formatter)
        records: Any = {x.opts[0].lstrip("-"): x.get_help_record(ctx) for x in self.get_params(ctx)}
        sections = {f"For {kind}": flags.split() for kind, flags in kinds.items()}
        common = [x for x in records if not any(x in flags for flags in sections.values())]
        for title, flags in ({"For every study": common} | sections).items():
            with formatter.section(title):
                formatter.write_dl([records[flag] for flag in flags])
        return None
