"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Mark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class Percentages(StrEnum):
    ALL = "all"
    MARKED = "marked"


Percent = Annotated[
    Percentages | None,
    typer.Option(help="Which are percentages, in a column where only some numbers have the sign."),
]
Tab = Annotated[
    list[str] | None, typer.Option("--sheet", help="The tab to read, if a workbook has several.")
]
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
MaxChange = Annotated[
    str | None,
    typer.Option(
        help="Keep each number within this share, such as 20%, of its value in the latest trial "
        "told, or else in the current setting."
    ),
]
Show = Annotated[
    list[str] | None, typer.Option(help="A column of the frame to put on the sheet. Repeatable.")
]
Limits = Annotated[
    str | None,
    typer.Option("--bounds", help="The least and the greatest possible value, such as 0,1."),
]
StudyFile = Annotated[Path, typer.Argument(help="The study's file.")]


def names_in(texts: list[str] | None) -> list[str]:
    return [name for text in ",".join(texts or []).split(",") if (name := text.strip())]


def bounds_in(text: str | None) -> tuple[float, float] | None:
    from banditfw.sampling.quantity import check_pair

    try:
        return None if text is None else check_pair([float(x) for x in text.split(",")])
    except ValueError:
        raise ValueError(
            f"--bounds takes the least and the most, such as 0,1, not {text!r}"
        ) from None
