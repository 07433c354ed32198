"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Mark(StrEnum):
    POINT = "point"
    COMMA = "comma"


Decimal = Annotated[
    Mark | None,
    typer.Option(help="The decimal mark, for numbers such as 1,234.", case_sensitive=False),
]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether the file names its columns, if unclear."),
]
Out = Annotated[
    Path | None, typer.Option(help="A .csv, .tsv or .xlsx file. Default: CSV on standard output.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Local processes. Default: one for each core.")
]
Where = Annotated[
    list[str] | None, typer.Option(help="A constraint for this command alone. Repeatable.")
]
Total = Annotated[float | None, typer.Option(help="Another total, for this command alone.")]
StudyFile = Annotated[Path, typer.Argument(help="The study's file.")]


def mark(decimal: Mark | None) -> str | None:
    return None if decimal is None else {Mark.POINT: ".", Mark.COMMA: ","}[decimal]


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output is not None and output.exists():
        for source in inputs:
            if source is not None and source.exists() and output.samefile(source):
                raise ValueError(f"{output} is an input, and would be overwritten")
