"""Options that several commands share."""

from enum import StrEnum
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


def mark(decimal: Mark | None) -> str | None:
    return None if decimal is None else {Mark.POINT: ".", Mark.COMMA: ","}[decimal]
